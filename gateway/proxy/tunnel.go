package proxy

import (
	"bytes"
	"net"
	"time"

	"github.com/valyala/fasthttp"
)

const (
	// takeOverTimeout ends a stream whose connection failed before fasthttp could hand it over.
	takeOverTimeout = time.Minute
	// halfCloseTimeout is how long a client may go on sending after the shop has finished.
	halfCloseTimeout = 10 * time.Second
)

var websocket = []byte("websocket")

// wantsWebSocket accepts no other upgrade: a tunnel that speaks HTTP, as h2c
// does, would carry purchases past the gateway.
func wantsWebSocket(req *fasthttp.Request) bool {
	h := &req.Header
	return h.IsGet() && h.IsHTTP11() && h.ContentLength() != chunked && h.ContentLength() <= 0 &&
		bytes.EqualFold(h.Peek(fasthttp.HeaderUpgrade), websocket) &&
		lists(h.PeekAll(fasthttp.HeaderConnection), []byte("upgrade"))
}

// takeOver gets the client's connection once the handler has returned, writes
// the head of ctx.Response to it, and runs serve.
func takeOver(ctx *fasthttp.RequestCtx, s *stream, serve func(client net.Conn)) {
	finish := func() {
		if s.end() {
			s.shop.close()
		}
	}
	abandoned := time.AfterFunc(takeOverTimeout, finish)
	ctx.HijackSetNoResponse(true)
	ctx.Hijack(func(client net.Conn) {
		abandoned.Stop()
		defer finish()
		if _, err := ctx.Response.Header.WriteTo(client); err == nil {
			serve(client)
		}
	})
}

func (p *Proxy) startTunnel(ctx *fasthttp.RequestCtx, shop *shopConn) {
	s := p.streams.add(shop, clientOf(ctx.Conn()))
	s.endless, s.tunnel = true, true
	shop.stream = s
	copyAnswerHead(&ctx.Response.Header, &shop.answer.Header)
	ctx.Response.Header.Set(fasthttp.HeaderConnection, "Upgrade")
	ctx.Response.Header.SetBytesV(fasthttp.HeaderUpgrade, websocket)
	takeOver(ctx, s, s.relayBothWays)
}

// relayBothWays passes on the end of each direction, and returns when both have ended or one has failed.
func (s *stream) relayBothWays(client net.Conn) {
	if s.client != nil {
		// Silence one way is no fault in a tunnel; readShop times both ways together.
		s.client.phase = tunnelling
		_ = s.client.Conn.SetReadDeadline(time.Time{})
	}
	sent := make(chan struct{})
	go func() {
		defer close(sent)
		if _, err := relay(tunnelWriter{s}, client); err != nil {
			s.abort()
			return
		}
		closeWrite(s.shop.conn)
	}()
	if _, err := relay(client, s.shop.reader); err == nil && s.client != nil {
		closeWrite(s.client.Conn)
		select {
		case <-sent:
		case <-time.After(halfCloseTimeout):
		}
	}
	s.abort()
	<-sent
}

type tunnelWriter struct{ *stream }

func (w tunnelWriter) Write(p []byte) (int, error) {
	w.moved()
	_ = w.shop.conn.SetWriteDeadline(time.Now().Add(w.set.timeout))
	return w.shop.conn.Write(p)
}
