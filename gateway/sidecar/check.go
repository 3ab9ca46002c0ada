package sidecar

import (
	"bytes"

	"github.com/valyala/fasthttp"

	"stockgate/gateway"
	"stockgate/gateway/proxy"
	"stockgate/stockd/stock"
)

const (
	methodHeader = "X-Forwarded-Method"
	targetHeader = "X-Forwarded-Uri"
	// verdictHeader is on every answer that allows, and on no other.
	verdictHeader = "Stockgate-Verdict"
)

var (
	undescribed = stock.Refuse(stock.BadRequest, "the proxy must describe the request in one %s and one %s header", methodHeader, targetHeader)
	preflight   = stock.Refuse(gateway.Misdirected, "Stockgate answers this preflight itself; have the proxy send it to the sidecar under /serve")
)

// check serves forward-auth for a request that the call's headers describe.
func (s *Sidecar) check(ctx *fasthttp.RequestCtx) gateway.Verdict {
	defer restoreMethod(ctx, ctx.IsHead())
	if !becomeDescribed(&ctx.Request) {
		return s.refuse(ctx, undescribed)
	}
	// The call's own Host may be the sidecar's.
	if host := ctx.Request.Header.Peek(fasthttp.HeaderXForwardedHost); len(host) > 0 {
		ctx.Request.Header.SetHostBytes(host)
	}
	return s.forwardAuth(ctx)
}

// checkForEnvoy serves ext_authz, which keeps the client's method and Host, and
// puts its target after a prefix. X-Forwarded-Uri is then the client's own.
func (s *Sidecar) checkForEnvoy(ctx *fasthttp.RequestCtx, target []byte) {
	ctx.Request.SetRequestURIBytes(target)
	s.forwardAuth(ctx)
	// Envoy takes a 5xx for a sidecar that is down, and may then let the request pass.
	if ctx.Response.StatusCode() >= fasthttp.StatusInternalServerError {
		ctx.SetStatusCode(fasthttp.StatusTooManyRequests)
	}
}

func (s *Sidecar) forwardAuth(ctx *fasthttp.RequestCtx) gateway.Verdict {
	header := &ctx.Request.Header
	if refusal := s.refuseForged(header, true); refusal != nil {
		return s.refuse(ctx, refusal)
	}
	// An empty body cannot be told from one that was left out.
	length := header.ContentLength()
	hasBody := (length > 0 || length == chunked) && string(header.Peek("X-Envoy-Auth-Partial-Body")) != "true"
	verdict := s.judge(ctx, gateway.Input{NoBody: !hasBody, ForwardAuth: true})
	if verdict.Action == gateway.Answered && ctx.Response.StatusCode() < fasthttp.StatusMultipleChoices {
		ctx.Response.ResetBody()
		return s.refuse(ctx, preflight)
	}
	return verdict
}

// chunked is fasthttp's Content-Length for a body of unknown length.
const chunked = -1

// judge writes the gateway's answer, or else 200 with what the proxy must pass on.
func (s *Sidecar) judge(ctx *fasthttp.RequestCtx, in gateway.Input) gateway.Verdict {
	in.Request, in.Peer = &ctx.Request, s.peerOf(ctx)
	verdict := s.gateway.Decide(in, &ctx.Response)
	switch verdict.Action {
	case gateway.Pass:
		ctx.Response.Header.Set(verdictHeader, "pass")
	case gateway.Forward:
		ctx.Response.Header.Set(verdictHeader, "forward")
	case gateway.Answered:
	}
	// Sent even when empty: some proxies keep the client's own otherwise.
	if verdict.Action != gateway.Answered {
		ctx.Response.Header.Set(proxy.ReservationHeader, verdict.Purchase.Reservation)
	}
	verdict.Decorate(&ctx.Request, &ctx.Response)
	return verdict
}

func (s *Sidecar) refuse(ctx *fasthttp.RequestCtx, refusal *stock.Refusal) gateway.Verdict {
	s.gateway.Refuse(ctx, refusal)
	return gateway.Verdict{Action: gateway.Answered, Refusal: refusal.Code}
}

// refuseForged finds a header that would deceive the shop, and that the proxy
// will not remove: most can name the headers to drop, but not their spellings.
func (s *Sidecar) refuseForged(header *fasthttp.RequestHeader, oursToo bool) *stock.Refusal {
	for line := range bytes.Lines(header.RawHeaders()) {
		key := line[:max(bytes.IndexByte(line, ':'), 0)]
		if s.gateway.MimicsIdentity(key) || oursToo && proxy.IsOurs(key) && !bytes.EqualFold(key, []byte(proxy.ReservationHeader)) {
			return stock.Refuse(stock.BadRequest, "a client may not send the header %.64s", key)
		}
	}
	return nil
}

// becomeDescribed gives a call the method and target of the client's request.
func becomeDescribed(call *fasthttp.Request) bool {
	method, target := only(&call.Header, methodHeader), only(&call.Header, targetHeader)
	if len(method) == 0 || len(target) == 0 {
		return false
	}
	call.Header.SetMethodBytes(method)
	call.SetRequestURIBytes(target)
	return true
}

// only returns nil for a header that is repeated, since one of them may be the client's.
func only(header *fasthttp.RequestHeader, name string) []byte {
	if values := header.PeekAll(name); len(values) == 1 {
		return values[0]
	}
	return nil
}

// restoreMethod lets the call's own method decide whether its answer has a body.
func restoreMethod(ctx *fasthttp.RequestCtx, wasHead bool) {
	if wasHead {
		ctx.Request.Header.SetMethod(fasthttp.MethodHead)
	} else {
		ctx.Request.Header.SetMethod(fasthttp.MethodGet)
	}
}
