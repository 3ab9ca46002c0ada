package gateway

import (
	"slices"

	"github.com/valyala/fasthttp"
)

func isPreflight(request *fasthttp.RequestHeader) bool {
	return request.IsOptions() && len(request.Peek(fasthttp.HeaderAccessControlRequestMethod)) > 0
}

// preflight spends no limit. It goes on to the shop, unless a shop that
// ignores the method could take it for the purchase of a sale item.
func (c *call) preflight() {
	if c.dry || c.route.reserve == nil {
		return
	}
	refusal := c.readItems()
	if len(c.wanted) > 0 || refusal != nil && refusal != noSKU {
		c.result = served
		c.rules.allowPreflight(c.header(), c.response)
	}
}

// allowOrigin lets a page's script read an answer of Stockgate's own. One that
// is personal can be read with the buyer's cookies only from cors_origins.
func (r *rules) allowOrigin(request *fasthttp.RequestHeader, response *fasthttp.ResponseHeader, readers audience) {
	origin := request.Peek(fasthttp.HeaderOrigin)
	if len(origin) == 0 {
		return
	}
	if readers == anyone || slices.Contains(r.config.CORSOrigins, string(origin)) {
		response.SetBytesV(fasthttp.HeaderAccessControlAllowOrigin, origin)
		response.Set(fasthttp.HeaderAccessControlAllowCredentials, "true")
	} else {
		response.Set(fasthttp.HeaderAccessControlAllowOrigin, "*")
	}
	response.Set(fasthttp.HeaderAccessControlExposeHeaders, "Retry-After, RateLimit, RateLimit-Policy, Location")
}

// allowPreflight answers a preflight that has no shop to go to.
func (r *rules) allowPreflight(request *fasthttp.RequestHeader, response *fasthttp.Response) {
	response.SetStatusCode(fasthttp.StatusNoContent)
	r.allowOrigin(request, &response.Header, personal)
	response.Header.SetBytesV(fasthttp.HeaderAccessControlAllowMethods, request.Peek(fasthttp.HeaderAccessControlRequestMethod))
	response.Header.SetBytesV(fasthttp.HeaderAccessControlAllowHeaders, request.Peek(fasthttp.HeaderAccessControlRequestHeaders))
	response.Header.Set(fasthttp.HeaderAccessControlMaxAge, "600")
}
