package proxy

import (
	"bytes"
	"io"
	"net/netip"
	"sync"
	"time"

	"github.com/valyala/fasthttp"
)

// call is one request on its way to the shop.
type call struct {
	proxy   *Proxy
	site    *site
	kind    kind
	req     *fasthttp.Request
	sendBy  time.Time // for a purchase
	upgrade bool      // it asks for a WebSocket
	entered bool      // it holds a place under the site's cap

	// The client's side. A lookup has none, and its peer is the zero address.
	peer    netip.Addr
	trusted bool
	secure  bool

	parsed []byte // the head as fasthttp holds it
	wire   []byte // the head as the shop gets it
	body   bytes.Buffer
}

var calls = sync.Pool{New: func() any { return new(call) }}

func (p *Proxy) newCall(k kind, req *fasthttp.Request) (*call, error) {
	if req.Header.IsConnect() {
		return nil, notSent(errConnect)
	}
	s := p.siteFor(req.Header.Host())
	if s == nil {
		return nil, notSent(errNoUpstream)
	}
	c, _ := calls.Get().(*call)
	c.proxy, c.site, c.kind, c.req = p, s, k, req
	return c, nil
}

func (p *Proxy) newClientCall(k kind, ctx *fasthttp.RequestCtx) (*call, error) {
	c, err := p.newCall(k, &ctx.Request)
	if err != nil {
		return nil, err
	}
	c.peer, c.secure = Peer(ctx), ctx.IsTLS()
	c.trusted = p.trusted(c.peer)
	return c, nil
}

// free gives up the call's place under the cap, and the call itself.
func (c *call) free() {
	if c.entered {
		c.site.gate.leave()
	}
	if c.body.Cap() <= 2*pieceSize {
		c.body.Reset()
		*c = call{parsed: c.parsed, wire: c.wire, body: c.body}
		calls.Put(c)
	}
}

// bufferBody reads a streamed body to its end, and leaves it in the request.
func (c *call) bufferBody() error {
	if !c.req.IsBodyStream() {
		return nil
	}
	length := c.req.Header.ContentLength()
	if length > maxBuffered {
		return notSent(errBodyTooLarge)
	}
	n, err := c.body.ReadFrom(io.LimitReader(c.req.BodyStream(), maxBuffered+1))
	switch {
	case n > maxBuffered:
		return notSent(errBodyTooLarge)
	case err != nil || n < int64(length):
		return notSent(clientBodyError(err))
	}
	c.req.SetBody(c.body.Bytes())
	return nil
}

// enter takes a place under the site's cap.
func (c *call) enter() bool {
	wait := c.proxy.cfg.MaxWait
	if c.kind == purchase {
		wait = min(wait, time.Until(c.sendBy))
	}
	c.entered = c.site.gate.enter(c.kind, wait)
	return c.entered
}

// fetch puts the whole answer into resp, and frees the call.
func (c *call) fetch(resp *fasthttp.Response) error {
	defer c.free()
	conn, err := c.send()
	if err != nil {
		return err
	}
	return conn.readWhole(c.req, resp)
}

// send reads the whole request before it takes a place, sends it, and reads the answer's head.
func (c *call) send() (*shopConn, error) {
	if err := c.bufferBody(); err != nil {
		return nil, err
	}
	if !c.enter() {
		return nil, errNoPlace
	}
	return c.exchange()
}

// repeatable reports whether the request changes nothing at the shop (RFC 9110, section 9.2.1).
func (c *call) repeatable() bool {
	h := &c.req.Header
	return c.kind != purchase && (h.IsGet() || h.IsHead() || h.IsOptions())
}

func (c *call) exchange() (*shopConn, error) {
	policy := reuseChecked
	if c.repeatable() {
		policy = reuseAny
	}
	sendBy := c.sendBy
	if c.kind != purchase {
		sendBy = time.Now().Add(c.proxy.cfg.Timeout)
	}
	conn, err := c.site.connect(policy, sendBy)
	if err != nil {
		return nil, err
	}
	err = c.exchangeOn(conn, sendBy)
	if err != nil && policy == reuseAny && conn.idleSince != 0 && !conn.heard && !isTimeout(conn.readErr) {
		// The shop had closed this idle connection.
		if fresh, dialErr := c.site.connect(reuseNone, sendBy); dialErr == nil {
			conn, err = fresh, c.exchangeOn(fresh, sendBy)
		}
	}
	return conn, err
}

// exchangeOn closes conn when it fails.
func (c *call) exchangeOn(conn *shopConn, sendBy time.Time) error {
	body := c.req.Body()
	c.composeHead(conn.upstream, len(body))
	if len(body) <= smallBody {
		c.wire, body = append(c.wire, body...), nil
	}
	if c.kind == purchase {
		now := time.Now()
		if !now.Before(sendBy) {
			conn.close()
			return notSent(errLate)
		}
		answerBy := now.Add(c.proxy.cfg.Timeout)
		_ = conn.conn.SetDeadline(answerBy)
		if sendBy.Before(answerBy) {
			_ = conn.conn.SetWriteDeadline(sendBy)
		}
	} else {
		_ = conn.conn.SetDeadline(sendBy)
	}
	_, err := conn.conn.Write(c.wire)
	if err == nil && len(body) > 0 {
		_, err = conn.conn.Write(body)
	}
	// A shop may answer and hang up without reading the body, so a failed write is not the end.
	conn.spoiled = err != nil
	return c.checkAnswer(conn, conn.readHead())
}

// checkAnswer closes conn unless its head was read and fits the request.
func (c *call) checkAnswer(conn *shopConn, err error) error {
	if err == nil && conn.answer.StatusCode() == fasthttp.StatusSwitchingProtocols &&
		(!c.upgrade || !bytes.EqualFold(conn.answer.Header.Peek(fasthttp.HeaderUpgrade), websocket)) {
		err = errMalformed
	}
	if err != nil {
		conn.close()
	}
	return err
}
