package proxy

import (
	"bytes"
	"errors"
	"io"
	"net"

	"github.com/valyala/fasthttp"
)

// download is an answer's body on its way to the client. fasthttp reads and
// closes it after the handler has returned.
type download struct {
	*stream
	body     io.Reader
	head     *fasthttp.ResponseHeader // the client's, for trailers
	complete bool
}

func (p *Proxy) startDownload(ctx *fasthttp.RequestCtx, shop *shopConn, length int) {
	d := &download{stream: p.streams.add(shop, clientOf(ctx.Conn())), body: shop.body(), head: &ctx.Response.Header}
	d.endless = length < 0 && bytes.HasPrefix(shop.answer.Header.ContentType(), []byte("text/event-stream"))
	shop.stream = d.stream
	copyAnswerHead(d.head, &shop.answer.Header)

	if length < 0 && !ctx.Request.Header.IsHTTP11() {
		// HTTP/1.0 has no chunks: the end of the connection ends the body.
		ctx.SetConnectionClose()
		takeOver(ctx, d.stream, func(client net.Conn) {
			_, _ = relay(client, d)
			_ = d.Close()
		})
		return
	}
	ctx.Response.SetBodyStream(d, max(length, chunked))
	ctx.Response.ImmediateHeaderFlush = shop.reader.Buffered() == 0
	if length == chunked {
		d.announceTrailers()
	}
}

func (d *download) announceTrailers() {
	for name := range d.shop.answer.Header.Trailers() {
		_ = d.head.AddTrailerBytes(name) // The parser has refused every name that this would.
	}
}

func (d *download) Read(p []byte) (int, error) {
	n, err := d.body.Read(p)
	switch {
	case err == nil:
		return n, nil
	case errors.Is(d.shop.readErr, errDraining):
		// A clean end: the browser drops a half event and reconnects.
		return n, io.EOF
	case err != io.EOF:
		return n, answerError(err, d.shop.readErr)
	}
	d.complete = true
	d.announceTrailers()
	from := &d.shop.answer.Header
	for name := range from.Trailers() {
		for _, value := range from.PeekAllTrailer(string(name)) {
			d.head.AddBytesKV(name, value)
		}
	}
	return n, io.EOF
}

// SupportsBodyWriteTo makes fasthttp call WriteTo, whose pieces grow larger than its own.
func (d *download) SupportsBodyWriteTo() bool { return true }

func (d *download) WriteTo(w io.Writer) (int64, error) { return relay(w, d) }

func (d *download) Close() error {
	if d.end() && d.complete {
		d.shop.release()
	} else {
		d.shop.close()
	}
	return nil
}
