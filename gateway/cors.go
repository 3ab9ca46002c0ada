package gateway

import (
	"slices"
	"strings"

	"github.com/valyala/fasthttp"

	"stockgate/gateway/route"
)

func isPreflight(request *fasthttp.RequestHeader) bool {
	return request.IsOptions() && len(request.Peek(fasthttp.HeaderAccessControlRequestMethod)) > 0
}

// preflight spends no limit. It goes on to the shop, unless a shop that
// ignores the method could take it for the route's action.
func (c *call) preflight() {
	if !c.dry && c.route.guarded() && c.couldAct() {
		c.result = served
		c.rules.allowPreflight(c.header(), c.response)
	}
}

func (c *call) couldAct() bool {
	if c.route.step() == noCart {
		refusal := c.readItems()
		return len(c.wanted) > 0 || refusal != nil && refusal != noSKU
	}
	if c.findSteps() != nil {
		return true
	}
	onlyAdds, refusal := c.readAdditions()
	return refusal != nil || len(c.wanted) > 0 || !onlyAdds && c.couldActOnCart()
}

// couldActOnCart is true of anything that a browser's preflight does not have.
// A browser's can reach only a cart that its URL names, where a checkout needs
// nothing more, and an edit needs values.
func (c *call) couldActOnCart() bool {
	reader := c.rules.cart
	body, err := c.request.Body()
	hasCredentials := slices.ContainsFunc(reader.headers, func(name string) bool { return len(c.header().Peek(name)) > 0 })
	if err != nil || len(body) > 0 || hasCredentials || route.OverridesMethod(&c.request) {
		return true
	}
	_, _, query := c.request.Target()
	namesCart := strings.Contains(c.rules.config.Cart.Lookup, "{") || len(reader.appendQuery(nil, query)) > 0
	return namesCart && (c.route.step() >= stepReserve || len(query) > 0)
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
