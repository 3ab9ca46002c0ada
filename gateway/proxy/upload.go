package proxy

import (
	"errors"
	"io"
	"net/http/httputil"
	"sync/atomic"
	"time"

	"github.com/valyala/fasthttp"
)

var errAnsweredEarly = errors.New("the shop answered before the body's end")

// upload is a request's body on its way to the shop, at the client's pace.
type upload struct {
	*stream
	call    *call
	refused atomic.Bool // the shop wants no more of it
}

// upload streams the request and reads the answer's head.
func (c *call) upload(ctx *fasthttp.RequestCtx) (*shopConn, error) {
	conn, err := c.site.connect(reuseChecked, time.Now().Add(c.proxy.cfg.Timeout))
	if err != nil {
		return nil, err
	}
	u := &upload{stream: c.proxy.streams.add(conn, clientOf(ctx.Conn())), call: c}
	if u.client != nil {
		u.client.passing = true
	}
	_ = conn.conn.SetReadDeadline(time.Time{})
	answered := make(chan error, 1)
	go func() { answered <- u.awaitAnswer() }()

	sendErr := u.send()
	u.end()
	if errors.Is(sendErr, errClientBody) || errors.Is(sendErr, ErrBusy) {
		conn.close()
		<-answered
		return nil, sendErr
	}
	if sendErr == nil {
		_ = c.req.CloseBodyStream()
	} else {
		conn.spoiled = true
		ctx.SetConnectionClose()
	}
	wait := c.proxy.cfg.Timeout
	if isTimeout(sendErr) && !u.refused.Load() {
		wait = 0 // The shop has had its time.
	}
	_ = conn.conn.SetReadDeadline(time.Now().Add(wait))
	return conn, c.checkAnswer(conn, <-answered)
}

// awaitAnswer stops the upload when the shop refuses it, since the shop may then never read again.
func (u *upload) awaitAnswer() error {
	err := u.shop.readHead()
	if err != nil || u.shop.answer.StatusCode() >= fasthttp.StatusMultipleChoices {
		u.refused.Store(true)
		_ = u.shop.conn.SetWriteDeadline(epoch)
	}
	return err
}

// send holds back the request's last bytes until there is a place under the
// cap. A slow client thus takes no place, and the shop starts no work beyond it.
func (u *upload) send() error {
	req := u.call.req
	length := max(req.Header.ContentLength(), chunked)
	u.call.composeHead(u.shop.upstream, length)
	if _, err := u.Write(u.call.wire); err != nil {
		return err
	}
	u.call.parsed, u.call.wire = nil, nil // They would be held for as long as the client takes.
	body := clientBody{req.BodyStream()}
	last := []byte("0\r\n\r\n")
	var err error
	if length == chunked {
		_, err = relay(httputil.NewChunkedWriter(u), body)
	} else if _, err = relay(u, io.LimitReader(body, int64(length-1))); err == nil {
		last = last[:1]
		if _, readErr := io.ReadFull(body, last); readErr != nil {
			err = clientBodyError(readErr)
		}
	}
	if err != nil {
		return err
	}
	if !u.call.enter() {
		return ErrBusy
	}
	_, err = u.Write(last)
	return err
}

func (u *upload) Write(p []byte) (int, error) {
	_ = u.shop.conn.SetWriteDeadline(time.Now().Add(u.call.proxy.cfg.Timeout))
	// Checked after the deadline is set, so that a refusal cannot slip in between.
	if u.refused.Load() {
		return 0, errAnsweredEarly
	}
	u.moved()
	return u.shop.conn.Write(p)
}

// clientBody marks its errors as the client's fault.
type clientBody struct{ io.Reader }

func (b clientBody) Read(p []byte) (int, error) {
	n, err := b.Reader.Read(p)
	if err != nil && err != io.EOF { //nolint:errorlint // A wrapped EOF is a body that broke off.
		err = clientBodyError(err)
	}
	return n, err
}
