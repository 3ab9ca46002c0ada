// Package extract reads values out of a request the way a shop would.
//
// Shops differ in how they read: which of two values wins, whether names have
// a letter case, whether the query and the body are one set of parameters. So
// a field is looked for under every reading, and a request whose readings
// disagree is an error.
package extract

import (
	"bytes"
	"errors"
	"iter"
	"strings"
	"unsafe"

	"github.com/valyala/fasthttp"
)

// The limits on a request that has to be read.
const (
	// MaxBody is the size of a body, before and after decompression.
	MaxBody = 1 << 20
	// MaxDepth is the nesting of JSON.
	MaxDepth = 64
	// MaxFields is the number of fields in a query or a form.
	MaxFields = 10_000
	// MaxValues is the number of values for one source, and so of lines.
	MaxValues = 1000
)

// Any other error of this package describes a bad request.
var (
	// ErrTooLarge is wrapped by every error about a limit.
	ErrTooLarge = errors.New("the request is too large")
	// ErrNoBody means that the body is needed and Request.NoBody is set.
	ErrNoBody = errors.New("the request's body is needed, but the proxy did not send it")
)

// A pooled Request keeps no buffer or list that has grown past these.
const (
	keptBytes = 64 << 10
	keptItems = 256
)

// Request is one HTTP request, parsed lazily and once. Reading it never
// changes what is forwarded. The bytes that it returns last until Reset.
type Request struct {
	HTTP *fasthttp.Request
	// NoBody says that the request may have had a body that is not here.
	NoBody bool

	body, content lazy[[]byte]
	query, form   lazy[[]field]
	json          lazy[string]
	calls         lazy[[]Call]
	underscored   lazy[[]string]

	path          []field
	values, spare []value
	buffer        []byte // a streamed body
	text          []byte // whatever had to be decoded; only ever appended to
}

type lazy[T any] struct {
	value T
	err   error
	done  bool
}

func (l *lazy[T]) set(value T, err error) { l.value, l.err, l.done = value, err, true }

// Reset makes r describe req, which may be nil.
func (r *Request) Reset(req *fasthttp.Request) {
	if max(cap(r.buffer), cap(r.text)) > keptBytes || max(cap(r.query.value), cap(r.form.value), cap(r.values), cap(r.spare)) > keptItems {
		*r = Request{HTTP: req}
		return
	}
	r.HTTP, r.NoBody = req, false
	r.body, r.content, r.json, r.calls = lazy[[]byte]{}, lazy[[]byte]{}, lazy[string]{}, lazy[[]Call]{}
	r.query.done, r.form.done, r.underscored.done = false, false, false
	r.path, r.text = r.path[:0], r.text[:0]
}

// Target splits the request target, as it was sent. Only a target in absolute
// form has a host.
func (r *Request) Target() (host, path, query []byte) {
	path, query, _ = bytes.Cut(r.HTTP.Header.RequestURI(), []byte("?"))
	if len(path) == 0 || path[0] == '/' {
		return nil, path, query
	}
	scheme, rest, ok := bytes.Cut(path, []byte(":"))
	if !ok || bytes.ContainsAny(scheme, `/\`) {
		return nil, path, query
	}
	if rest, ok = bytes.CutPrefix(rest, []byte("//")); !ok {
		return nil, rest, query
	}
	end := bytes.IndexAny(rest, `/\#`)
	if end < 0 {
		end = len(rest)
	}
	return rest[bytes.LastIndexByte(rest[:end], '@')+1 : end], rest[end:], query
}

// ClearPath forgets the values that BindPath gave.
func (r *Request) ClearPath() { r.path = r.path[:0] }

// BindPath gives the path variable name a copy of segments, joined by slashes.
// A path that can be read in several ways binds a name once for each.
func (r *Request) BindPath(name string, segments ...string) {
	start := len(r.text)
	for i, segment := range segments {
		if i > 0 {
			r.text = append(r.text, '/')
		}
		r.text = append(r.text, segment...)
	}
	r.path = append(r.path, field{name, asString(r.text[start:])})
}

// Cookie returns the first cookie of that name, or nil.
func (r *Request) Cookie(name string) []byte {
	for key, value := range r.cookies() {
		if key == name {
			return asBytes(value)
		}
	}
	return nil
}

// cookies scans the header itself: fasthttp's parser would rewrite it.
func (r *Request) cookies() iter.Seq2[string, string] {
	return func(yield func(name, value string) bool) {
		for _, line := range r.HTTP.Header.PeekAll(fasthttp.HeaderCookie) {
			for pair := range strings.SplitSeq(asString(line), ";") {
				name, value, _ := strings.Cut(pair, "=")
				value = strings.TrimSpace(value)
				if len(value) > 1 && value[0] == '"' && value[len(value)-1] == '"' {
					value = value[1 : len(value)-1]
				}
				if !yield(strings.TrimSpace(name), value) {
					return
				}
			}
		}
	}
}

// underscoredHeaders names the headers that CGI and its heirs cannot tell from
// ones with hyphens.
func (r *Request) underscoredHeaders() []string {
	if !r.underscored.done {
		names := r.underscored.value[:0]
		if raw := asString(r.HTTP.Header.RawHeaders()); strings.Contains(raw, "_") {
			for line := range strings.Lines(raw) {
				if name, _, _ := strings.Cut(line, ":"); strings.Contains(name, "_") {
					names = append(names, name)
				}
			}
		}
		r.underscored.set(names, nil)
	}
	return r.underscored.value
}

// asString and asBytes share memory, so that reading allocates nothing. It is
// sound because nothing writes to a request's bytes before Reset.
func asString(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

func asBytes(s string) []byte {
	if s == "" {
		return []byte{}
	}
	return unsafe.Slice(unsafe.StringData(s), len(s))
}
