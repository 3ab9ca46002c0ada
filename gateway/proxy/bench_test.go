package proxy

import (
	"bufio"
	"context"
	"net"
	"net/netip"
	"testing"

	"github.com/valyala/fasthttp"
	"go.uber.org/zap"
)

func shortAnswer(ctx *fasthttp.RequestCtx) { ctx.SetBodyString(`{"code":"sold_out"}`) }

func serveBare(b *testing.B, handler fasthttp.RequestHandler) string {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	b.Cleanup(func() { _ = listener.Close() })
	go func() { _ = fasthttp.Serve(listener, handler) }()
	return listener.Addr().String()
}

func serveWrapped(b *testing.B, handler fasthttp.RequestHandler) string {
	listener := must(Listen("127.0.0.1:0", TLSConfig{}))
	server := NewServer(handler, ServerOptions{})
	b.Cleanup(func() { _ = server.Shutdown(context.Background()) })
	go func() { _ = server.Serve(listener) }()
	return listener.Addr().String()
}

func roundTrips(b *testing.B, addr string) {
	conn := must(net.Dial("tcp", addr))
	defer conn.Close()
	in := bufio.NewReader(conn)
	request := []byte("GET /items?page=2 HTTP/1.1\r\nHost: shop.test\r\nAccept: */*\r\nCookie: session=1\r\n\r\n")
	var resp fasthttp.Response
	b.ReportAllocs()
	for b.Loop() {
		must(conn.Write(request))
		if err := resp.Read(in); err != nil || resp.StatusCode() != fasthttp.StatusOK {
			b.Fatalf("status %d, error %v", resp.StatusCode(), err)
		}
	}
}

func BenchmarkAnswerAtOnce(b *testing.B) {
	b.Run("fasthttp", func(b *testing.B) { roundTrips(b, serveBare(b, shortAnswer)) })
	b.Run("Server", func(b *testing.B) { roundTrips(b, serveWrapped(b, shortAnswer)) })
}

func BenchmarkPass(b *testing.B) {
	shopAddr := serveBare(b, shortAnswer)
	orFail := func(pass func(*fasthttp.RequestCtx) error) fasthttp.RequestHandler {
		return func(ctx *fasthttp.RequestCtx) {
			if pass(ctx) != nil {
				ctx.SetStatusCode(fasthttp.StatusBadGateway)
			}
		}
	}
	b.Run("fasthttp", func(b *testing.B) {
		client := &fasthttp.HostClient{Addr: shopAddr}
		roundTrips(b, serveBare(b, orFail(func(ctx *fasthttp.RequestCtx) error { return client.Do(&ctx.Request, &ctx.Response) })))
	})
	b.Run("Proxy", func(b *testing.B) {
		p := must(New(Config{Servers: URLs{"http://" + shopAddr}}, func(netip.Addr) bool { return false }, zap.NewNop()))
		defer p.Close()
		roundTrips(b, serveWrapped(b, orFail(p.Pass)))
	})
}
