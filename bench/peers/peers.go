// Package peers holds what Stockgate is measured against: the usual ways to
// guard a sale, and the ceilings that no fasthttp program can pass.
package peers

import (
	"fmt"

	"github.com/valyala/fasthttp"
)

// The peers that Serve runs.
const (
	Constant   = "constant"    // refuses everything
	Proxy      = "proxy"       // forwards everything to the target, host:port
	ForUpdate  = "for-update"  // locks the stock row for each buyer; the target is a DSN
	SkipLocked = "skip-locked" // keeps one row for each unit; the target is a DSN
)

// Serve runs one peer until its process is ended.
func Serve(kind, listen, target string) error {
	var handler fasthttp.RequestHandler
	var err error
	switch kind {
	case Constant:
		handler = refuse
	case Proxy:
		handler = forward(target)
	case ForUpdate:
		handler, err = reserve(target, stockTable, takeFromStockRow)
	case SkipLocked:
		handler, err = reserve(target, unitTable, takeUnitRow)
	default:
		err = fmt.Errorf("no peer is called %q", kind)
	}
	if err != nil {
		return err
	}
	return fasthttp.ListenAndServe(listen, handler)
}

func refuse(ctx *fasthttp.RequestCtx) {
	ctx.SetStatusCode(fasthttp.StatusConflict)
	ctx.SetContentType("application/problem+json")
	ctx.SetBodyString(`{"code":"sold_out"}`)
}

func forward(shop string) fasthttp.RequestHandler {
	client := &fasthttp.HostClient{Addr: shop, MaxConns: 1024}
	return func(ctx *fasthttp.RequestCtx) {
		if err := client.Do(&ctx.Request, &ctx.Response); err != nil {
			ctx.Error(err.Error(), fasthttp.StatusBadGateway)
		}
	}
}
