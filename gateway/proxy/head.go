package proxy

import (
	"bytes"
	"strconv"

	"github.com/valyala/fasthttp"
)

// composeHead writes the head for a body of the given length into c.wire. It
// filters the serialised head, because fasthttp's own iteration rewrites cookies
// and its deletion reorders headers.
func (c *call) composeHead(u *upstream, length int) {
	h := &c.req.Header
	h.SetNoDefaultContentType(true)
	c.parsed = h.AppendBytes(c.parsed[:0])
	_, lines, _ := bytes.Cut(c.parsed, []byte("\n"))

	w := append(c.wire[:0], h.Method()...)
	w = appendTarget(append(w, ' '), h.RequestURI())
	w = append(w, " HTTP/1.1\r\nHost: "...)
	if len(h.Host()) == 0 || c.proxy.cfg.RewriteHost {
		w = append(w, u.host...)
	} else {
		w = append(w, h.Host()...)
	}
	w = append(w, crlf...)
	w = c.appendHeaders(w, lines)

	switch {
	case length == chunked:
		w = append(w, "Transfer-Encoding: chunked\r\n"...)
	case length > 0 || (!h.IsGet() && !h.IsHead()):
		w = strconv.AppendInt(append(w, "Content-Length: "...), int64(length), 10)
		w = append(w, crlf...)
	}
	if c.upgrade {
		w = append(w, "Connection: Upgrade\r\nUpgrade: websocket\r\n"...)
	}
	w = append(w, crlf...)
	c.wire = w
}

// appendTarget appends the request's target without the scheme and host of the absolute form.
func appendTarget(w, target []byte) []byte {
	if target[0] == '/' {
		return append(w, target...)
	}
	_, rest, absolute := bytes.Cut(target, []byte("://"))
	if !absolute {
		return append(w, target...)
	}
	start := bytes.IndexAny(rest, "/?#")
	if start < 0 {
		return append(w, '/')
	}
	if rest[start] != '/' {
		w = append(w, '/')
	}
	return append(w, rest[start:]...)
}

func (c *call) appendHeaders(w, lines []byte) []byte {
	var connection [][]byte
	// A purchase reaches the shop as the gateway judged it, whatever Connection names.
	if c.kind == browsing {
		connection = c.req.Header.PeekAll(fasthttp.HeaderConnection)
	}
	var hasProto, hasHost, hasReservation bool
	for line := range bytes.Lines(lines) {
		name, value, ok := bytes.Cut(line, []byte(":"))
		switch {
		case string(name) == "Te" && lists([][]byte{value}, []byte("trailers")):
			line = []byte("Te: trailers\r\n")
		case !ok, isHopByHop(name), string(name) == "Host", string(name) == "Expect", bytes.ContainsRune(name, ' '):
			continue
		case c.kind == lookup:
		case IsOurs(name):
			// The gateway's own value has replaced the first of this name.
			if c.kind != purchase || hasReservation || string(name) != ReservationHeader {
				continue
			}
			hasReservation = true
		case isForwarding(name):
			if !c.trusted || string(name) == fasthttp.HeaderXForwardedFor {
				continue
			}
			hasProto = hasProto || string(name) == fasthttp.HeaderXForwardedProto
			hasHost = hasHost || string(name) == fasthttp.HeaderXForwardedHost
		case lists(connection, name) && !c.proxy.isKept(name):
			continue
		}
		w = append(w, line...)
	}
	if c.kind == lookup {
		return w
	}
	return c.appendForwarding(w, hasProto, hasHost)
}

// appendForwarding adds the peer to X-Forwarded-For, and what a trusted proxy has not said already.
func (c *call) appendForwarding(w []byte, hasProto, hasHost bool) []byte {
	h := &c.req.Header
	w = append(w, "X-Forwarded-For: "...)
	if c.trusted {
		for _, earlier := range h.PeekAll(fasthttp.HeaderXForwardedFor) {
			if len(earlier) > 0 {
				w = append(append(w, earlier...), ", "...)
			}
		}
	}
	w = append(c.peer.AppendTo(w), crlf...)
	if !hasHost && len(h.Host()) > 0 {
		w = append(append(append(w, "X-Forwarded-Host: "...), h.Host()...), crlf...)
	}
	switch {
	case hasProto:
		return w
	case c.secure:
		return append(w, "X-Forwarded-Proto: https\r\n"...)
	default:
		return append(w, "X-Forwarded-Proto: http\r\n"...)
	}
}
