// Package sign makes and checks the tokens that Stockgate hands to clients.
// A token is its payload, a dot and 128 bits of HMAC-SHA256, in URL-safe
// base64. The payload is not secret, and a token has exactly one spelling.
package sign

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"hash"
	"sync"
)

const tagBytes = 16

var encoding = base64.RawURLEncoding

// Signer is safe for concurrent use.
type Signer struct {
	taggers sync.Pool
}

// New returns a Signer whose tokens are good for this purpose only, so that a
// device cookie can never be shown as a pass.
func New(secret []byte, purpose string) *Signer {
	derive := hmac.New(sha256.New, secret)
	derive.Write([]byte(purpose))
	key := derive.Sum(nil)
	return &Signer{taggers: sync.Pool{New: func() any { return &tagger{mac: hmac.New(sha256.New, key)} }}}
}

// Seal appends the token for payload to dst.
func (s *Signer) Seal(dst, payload []byte) []byte {
	t, _ := s.taggers.Get().(*tagger)
	defer s.taggers.Put(t)
	start := len(dst)
	dst = encoding.AppendEncode(dst, payload)
	return append(append(dst, '.'), t.tag(dst[start:])...)
}

// Open appends the token's payload to dst, if this Signer sealed it.
func (s *Signer) Open(dst, token []byte) ([]byte, bool) {
	t, _ := s.taggers.Get().(*tagger)
	defer s.taggers.Put(t)
	body, tag, _ := bytes.Cut(token, []byte("."))
	if !hmac.Equal(tag, t.tag(body)) {
		return dst, false
	}
	return Unverified(dst, token)
}

// Unverified appends the payload that a token claims to dst. Anyone can have written it.
func Unverified(dst, token []byte) ([]byte, bool) {
	body, _, found := bytes.Cut(token, []byte("."))
	payload, err := encoding.AppendDecode(dst, body)
	if !found || err != nil {
		return dst, false
	}
	return payload, true
}

// tagger is a keyed hash with its buffers, kept because keying one allocates.
type tagger struct {
	mac       hash.Hash
	sum, text []byte
}

// tag is valid until the next call.
func (t *tagger) tag(body []byte) []byte {
	t.mac.Reset()
	t.mac.Write(body)
	t.sum = t.mac.Sum(t.sum[:0])
	t.text = encoding.AppendEncode(t.text[:0], t.sum[:tagBytes])
	return t.text
}
