// Package middleware puts Stockgate's decision in front of a fasthttp handler,
// for a gateway or a shop that is written in Go. See the example folder.
package middleware

import (
	"bytes"
	"context"

	"github.com/valyala/fasthttp"
	"go.uber.org/zap"

	"stockgate/gateway"
	"stockgate/gateway/proxy"
	"stockgate/internal/app"
)

// ReservationHeader tells the handler which reservation covers a purchase.
const ReservationHeader = proxy.ReservationHeader

// Gate is a running Stockgate, with its stores and its admin listener.
type Gate struct{ app *app.App }

// Open starts Stockgate from a config file, which needs no listen and no upstream.
func Open(ctx context.Context, path string, log *zap.Logger) (*Gate, error) {
	config, err := app.LoadHosted(path)
	if err != nil {
		return nil, err
	}
	running, err := app.Start(ctx, config, log)
	if err != nil {
		return nil, err
	}
	return &Gate{app: running}, nil
}

// Close reports the last outcomes and closes the stores. Stop your server first.
func (g *Gate) Close() error { return g.app.Close() }

// Wrap returns a handler that calls next only for requests that may go on.
// For a purchase, the route's outcome rules then read what next answered.
func (g *Gate) Wrap(next fasthttp.RequestHandler) fasthttp.RequestHandler {
	return func(ctx *fasthttp.RequestCtx) {
		verdict := g.app.Gateway.Decide(gateway.Input{Request: &ctx.Request, Peer: proxy.Peer(ctx)}, &ctx.Response)
		switch verdict.Action {
		case gateway.Pass:
			dropOurs(&ctx.Request.Header)
			next(ctx)
		case gateway.Forward:
			g.purchase(ctx, &verdict, next)
		case gateway.Answered:
		}
		verdict.Decorate(&ctx.Request, &ctx.Response)
	}
}

func (g *Gate) purchase(ctx *fasthttp.RequestCtx, verdict *gateway.Verdict, next fasthttp.RequestHandler) {
	dropOurs(&ctx.Request.Header)
	if id := verdict.Purchase.Reservation; id != "" {
		ctx.Request.Header.Set(ReservationHeader, id)
	}
	// After a panic or a timeout there may be an order, whatever the response says.
	var answer *fasthttp.Response
	defer func() { g.app.Gateway.Settle(verdict, &ctx.Request, answer) }()
	next(ctx)
	if ctx.LastTimeoutErrorResponse() == nil {
		answer = &ctx.Response
	}
}

// dropOurs reads the raw head, since fasthttp's iteration rewrites cookies.
func dropOurs(header *fasthttp.RequestHeader) {
	for line := range bytes.Lines(header.RawHeaders()) {
		if key, _, _ := bytes.Cut(line, []byte(":")); proxy.IsOurs(key) {
			header.DelBytes(key)
		}
	}
}
