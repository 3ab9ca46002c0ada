package proxy

import (
	"bytes"
	"strings"

	"github.com/valyala/fasthttp"
)

// ReservationHeader tells the shop which reservation covers a purchase.
const ReservationHeader = "Stockgate-Reservation"

var crlf = []byte("\r\n")

// isHopByHop reports whether a header, in fasthttp's spelling, concerns one
// connection only (RFC 9110, section 7.6.1). Each side gets its own framing.
func isHopByHop(name []byte) bool {
	switch string(name) {
	case "Connection", "Proxy-Connection", "Keep-Alive", "Proxy-Authenticate", "Proxy-Authorization",
		"Te", "Trailer", "Transfer-Encoding", "Upgrade", "Content-Length":
		return true
	}
	return false
}

// isForwarding reports whether a shop may take a header for its proxy's word
// on who asked, or for what.
func isForwarding(name []byte) bool {
	for _, prefix := range [...]string{
		"x-forwarded", "forwarded", "x-real-ip", "x-client-ip", "true-client-ip", "cf-connecting-ip",
		"x-original-url", "x-rewrite-url",
	} {
		if readsAs(name, prefix) {
			return true
		}
	}
	return false
}

// IsOurs reports whether a shop may take a header for one that Stockgate set.
func IsOurs(name []byte) bool { return readsAs(name, "stockgate-") }

// readsAs reports whether name starts with a lower-case prefix to a shop on
// CGI, PHP or Rack, which tell neither case nor "-" from "_" and ".".
func readsAs(name []byte, prefix string) bool {
	if len(name) < len(prefix) {
		return false
	}
	for i := range len(prefix) {
		c := name[i] | 0x20
		if name[i] == '_' || name[i] == '.' {
			c = '-'
		}
		if c != prefix[i] {
			return false
		}
	}
	return true
}

// alwaysKept are the headers that say who asks and what the request means.
// Connection cannot remove them, or the shop would see another request than the gateway did.
var alwaysKept = []string{
	"Authorization", "Cookie", "Content-Type", "Content-Encoding", "Idempotency-Key",
	"X-Http-Method-Override", "X-Http-Method", "X-Method-Override",
}

func (p *Proxy) isKept(name []byte) bool {
	for _, kept := range p.kept {
		if strings.EqualFold(kept, string(name)) {
			return true
		}
	}
	return isForwarding(name)
}

// lists reports whether one of the comma-separated values holds token.
func lists(values [][]byte, token []byte) bool {
	for _, value := range values {
		if len(value) < len(token) {
			continue
		}
		for item := range bytes.SplitSeq(value, []byte(",")) {
			if bytes.EqualFold(bytes.TrimSpace(item), token) {
				return true
			}
		}
	}
	return false
}

// copyAnswerHead adds the shop's status and end-to-end headers to dst, in their order.
func copyAnswerHead(dst, src *fasthttp.ResponseHeader) {
	dst.SetStatusCode(src.StatusCode())
	if reason := src.StatusMessage(); string(reason) != fasthttp.StatusMessage(src.StatusCode()) {
		dst.SetStatusMessage(reason)
	}
	connection := src.PeekAll(fasthttp.HeaderConnection)
	for name, value := range src.All() {
		if !isHopByHop(name) && !lists(connection, name) {
			dst.AddBytesKV(name, value)
		}
	}
}
