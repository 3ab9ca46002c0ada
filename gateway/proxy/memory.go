package proxy

import (
	"bytes"
	"errors"

	"github.com/valyala/fasthttp"
)

// What clients can make the server hold.
const (
	maxConnections = 1 << 16
	// maxRequestHead bounds the request line and headers. Every connection has a buffer of this size.
	maxRequestHead = 16 << 10
	// maxHeaders matters apart from their size: parsed, a five-byte header takes a hundred.
	maxHeaders = 128
	// smallBody is how much of a request's body fasthttp reads before the handler runs.
	smallBody = 8 << 10
	// A request that is still arriving may hold lightRequest bytes. Larger ones share heavyBudget.
	lightRequest = 6 << 10
	heavyBudget  = 32 << 20
	// crowd is the number of connections above which idle ones keep no large buffers.
	crowd = 2048
)

var errCrowded = errors.New("too many large requests are arriving at once")

// tooManyHeaders is a request target that no client can send and fasthttp refuses.
const tooManyHeaders = "\x00"

// limitHeaders runs before fasthttp waits for a body. That hook cannot refuse a
// request, so it swaps the head for one that fails on the next step.
func limitHeaders(h *fasthttp.RequestHeader) fasthttp.RequestConfig {
	if raw := h.RawHeaders(); len(raw) > 3*maxHeaders && bytes.Count(raw, []byte("\n")) > maxHeaders+1 {
		*h = fasthttp.RequestHeader{}
		h.SetRequestURI(tooManyHeaders)
	}
	return fasthttp.RequestConfig{}
}

// charge books what has arrived of a large request before waiting for more, and
// reports whether the budget covers it.
func (c *clientConn) charge() bool {
	if c.passing || c.received <= lightRequest {
		return true
	}
	received := int64(c.received)
	return c.server.heavy.Add(received-c.charged.Swap(received)) <= heavyBudget
}

func (c *clientConn) refund() {
	if c.charged.Load() != 0 {
		c.server.heavy.Add(-c.charged.Swap(0))
	}
}

// keptSize is the largest buffer that a connection keeps between requests.
// Left alone, fasthttp keeps every buffer for as long as the connection lasts.
func (s *Server) keptSize() int {
	if s.open.Load() > crowd {
		return 2 << 10
	}
	return 64 << 10
}

func (c *clientConn) trimHeader() {
	// Each header's slot keeps its longest value, so many modest heads add up too.
	size := len(c.request.Request.Header.RawHeaders())
	if c.headBytes += size; size > c.server.keptSize() || c.headBytes > 256<<10 {
		c.request.Request.Header = fasthttp.RequestHeader{}
		c.headBytes = 0
	}
}

func (c *clientConn) trimBodies() {
	c.request.Request.ReleaseBody(c.server.keptSize())
	c.request.Response.ReleaseBody(c.server.keptSize())
}
