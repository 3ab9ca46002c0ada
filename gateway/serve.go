package gateway

import (
	"bytes"
	"errors"
	"net/netip"

	"github.com/valyala/fasthttp"
	"go.uber.org/zap"

	"stockgate/gateway/proxy"
	"stockgate/stockd/stock"
)

// Handle is the reverse proxy: it carries out the verdict on one request.
func (g *Gateway) Handle(ctx *fasthttp.RequestCtx) { g.HandleFrom(ctx, proxy.Peer(ctx)) }

// HandleFrom is Handle for a request that counts as coming from peer.
func (g *Gateway) HandleFrom(ctx *fasthttp.RequestCtx, peer netip.Addr) {
	verdict := g.Decide(Input{Request: &ctx.Request, Peer: peer}, &ctx.Response)
	shop := verdict.rules.shop
	var err error
	switch {
	case verdict.Action == Answered:
	case shop == nil:
		g.answerWithoutShop(ctx, &verdict)
	case verdict.Action == Forward:
		err = g.forward(ctx, &verdict)
	default:
		err = shop.Pass(ctx)
	}
	if err != nil {
		g.deps.Log.Warn("the shop did not answer", zap.String("route", verdict.route.name), zap.Error(err))
		g.fail(ctx, verdict.route, proxy.Status(err), "")
	}
	verdict.Decorate(&ctx.Request, &ctx.Response)
}

func (g *Gateway) forward(ctx *fasthttp.RequestCtx, verdict *Verdict) error {
	err := verdict.rules.shop.Purchase(ctx, verdict.Purchase.Attempt.Deadline)
	switch {
	case err == nil:
		g.Settle(verdict, &ctx.Request, &ctx.Response)
	case errors.Is(err, proxy.ErrNotSent):
		g.Unsent(verdict)
	default:
		g.Settle(verdict, &ctx.Request, nil)
	}
	return err
}

func (g *Gateway) answerWithoutShop(ctx *fasthttp.RequestCtx, verdict *Verdict) {
	if verdict.Action == Forward {
		g.Unsent(verdict)
	}
	if isPreflight(&ctx.Request.Header) {
		verdict.rules.allowPreflight(&ctx.Request.Header, &ctx.Response)
		return
	}
	g.refuseOn(ctx, verdict.route, refusalOf(stock.NotFound), wordingOf(stock.NotFound))
}

func (g *Gateway) refuseOn(ctx *fasthttp.RequestCtx, route *rule, refusal *stock.Refusal, words *wording) {
	c := g.begin(Input{Request: &ctx.Request}, &ctx.Response)
	defer calls.Put(c)
	c.route = route
	c.refuseAs(refusal, words)
}

// fail answers with the server's or the proxy's own status, which may be more
// exact than its code's: 431 for too_large, 408 for bad_request.
func (g *Gateway) fail(ctx *fasthttp.RequestCtx, route *rule, status int, detail string) {
	code := codeOfStatus(status)
	words := *wordingOf(code)
	words.status = status
	g.refuseOn(ctx, route, &stock.Refusal{Code: code, Detail: detail}, &words)
}

// Refuse answers a request that was not judged, in the form of any other refusal.
func (g *Gateway) Refuse(ctx *fasthttp.RequestCtx, refusal *stock.Refusal) {
	g.refuseOn(ctx, g.rules.Load().unrouted, refusal, wordingOf(refusal.Code))
}

// HandleError answers a request that the server could not read.
func (g *Gateway) HandleError(ctx *fasthttp.RequestCtx, status int, detail string) {
	g.fail(ctx, g.rules.Load().unrouted, status, detail)
}

// Decorate adds the device cookie to the final response, unless a shared
// cache might store it and give one device's cookie to everyone.
func (v *Verdict) Decorate(request *fasthttp.Request, response *fasthttp.Response) {
	if v.DeviceCookie != "" && !storable(request, response) {
		response.Header.Add(fasthttp.HeaderSetCookie, v.DeviceCookie)
	}
}

func storable(request *fasthttp.Request, response *fasthttp.Response) bool {
	if !request.Header.IsGet() && !request.Header.IsHead() {
		return false
	}
	for _, value := range response.Header.PeekAll(fasthttp.HeaderCacheControl) {
		for directive := range bytes.SplitSeq(value, []byte(",")) {
			directive = bytes.TrimSpace(directive)
			if bytes.EqualFold(directive, []byte("no-store")) || bytes.EqualFold(directive, []byte("private")) {
				return false
			}
		}
	}
	return true
}
