package identity

import (
	"bytes"
	"context"
	"net/netip"
	"slices"

	"github.com/valyala/fasthttp"

	"stockgate/gateway/extract"
)

// trustedHeader is the name of a header that a trusted proxy sets. The proxy
// vouches for that header alone: another spelling of it, or a trailer of the
// same name, is the client's own.
type trustedHeader string

func (trustedHeader) connect(context.Context, Deps) error { return nil }

func (name trustedHeader) claimed(req *extract.Request, c *Client) (user []byte, known bool) {
	return name.recall(req, c), true
}

func (name trustedHeader) recall(req *extract.Request, c *Client) []byte {
	user, _ := name.verify(req, c)
	return user
}

func (name trustedHeader) verify(req *extract.Request, c *Client) ([]byte, error) {
	if !c.viaProxy {
		return nil, nil
	}
	header, trailers := &req.HTTP.Header, 0
	if len(header.PeekTrailerKeys()) > 0 {
		trailers = len(header.PeekAllTrailer(string(name)))
	}
	values := header.PeekAll(string(name))
	values = values[:len(values)-trailers]
	if len(values) == 0 {
		return nil, nil
	}
	for _, value := range values[1:] {
		if !bytes.Equal(value, values[0]) {
			return nil, ErrConflict
		}
	}
	return usable(values[0]), nil
}

// Strip removes the identity headers that no trusted proxy vouches for, so
// that a shop which believes them is not deceived either.
func (r *Resolver) Strip(header *fasthttp.RequestHeader, peer netip.Addr) {
	if len(r.trusted) == 0 {
		return
	}
	if !r.proxies.Contains(peer) {
		for _, name := range r.trusted {
			header.Del(name)
		}
	}
	// The other ways to list headers parse the cookies, which changes them.
	for line := range bytes.Lines(header.RawHeaders()) {
		if key, _, _ := bytes.Cut(line, []byte(":")); r.Mimics(key) {
			header.DelBytes(key)
		}
	}
}

// Mimics reports whether a shop could take the header key for an identity header that it is not.
func (r *Resolver) Mimics(key []byte) bool {
	return slices.ContainsFunc(r.trusted, func(name string) bool { return len(key) == len(name) && isLookalike(key, name) })
}

// isLookalike reports whether key is another header than name, and yet the
// same to a CGI shop, which reads dashes and dots as underscores.
func isLookalike(key []byte, name string) bool {
	fold := func(b byte) byte {
		if b == '-' || b == '.' {
			b = '_'
		}
		return b | 0x20
	}
	for i := range key {
		if fold(key[i]) != fold(name[i]) {
			return false
		}
	}
	return !bytes.EqualFold(key, []byte(name))
}
