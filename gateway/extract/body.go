package extract

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/valyala/fasthttp"
)

var (
	errBodyTooLarge = fmt.Errorf("%w: its body may have %d bytes", ErrTooLarge, MaxBody)
	errCharset      = errors.New("the body's charset is not supported; send UTF-8")
	errEncoding     = errors.New("the Content-Encoding is not supported; use one of gzip, deflate, br and zstd, once")
)

// Body returns the body as it was sent. Afterwards the request can still be
// forwarded, also when the body was too large.
func (r *Request) Body() ([]byte, error) {
	if !r.body.done {
		r.body.set(r.readBody())
	}
	return r.body.value, r.body.err
}

func (r *Request) readBody() ([]byte, error) {
	switch {
	case r.NoBody:
		return nil, ErrNoBody
	case r.HTTP.Header.ContentLength() > MaxBody:
		return nil, errBodyTooLarge
	case r.HTTP.IsBodyStream():
		if err := r.bufferStream(); err != nil {
			return nil, err
		}
	}
	if body := r.HTTP.Body(); len(body) <= MaxBody {
		return body, nil
	}
	return nil, errBodyTooLarge
}

func (r *Request) bufferStream() error {
	stream, length := r.HTTP.BodyStream(), r.HTTP.Header.ContentLength()
	read := r.buffer[:0]
	var err error
	for err == nil && len(read) <= MaxBody {
		read = slices.Grow(read, 1024)
		var n int
		n, err = stream.Read(read[len(read):cap(read)])
		read = read[:len(read)+n]
	}
	if errors.Is(err, io.EOF) && len(read) >= length {
		r.buffer = read
		r.HTTP.SetBody(read)
		return nil
	}
	r.buffer = nil // the new stream owns it
	r.HTTP.SetBodyStream(io.MultiReader(bytes.NewReader(read), stream), length)
	if err == nil {
		return errBodyTooLarge
	}
	return errors.New("the request's body is incomplete")
}

// plainBody is the body without its compression, known to be readable as UTF-8.
func (r *Request) plainBody() (string, error) {
	if !r.content.done {
		body, err := r.Body()
		if r.NoBody && (r.HTTP.Header.IsGet() || r.HTTP.Header.IsHead()) {
			err = nil // no shop expects one
		}
		if err == nil {
			body, err = Decompress(body, r.HTTP.Header.PeekAll(fasthttp.HeaderContentEncoding), MaxBody)
		}
		if err == nil {
			err = checkCharset(asString(r.HTTP.Header.ContentType()), asString(body))
		}
		r.content.set(body, err)
	}
	return asString(r.content.value), r.content.err
}

// Decompress undoes what the Content-Encoding headers name, giving at most
// limit bytes.
func Decompress(body []byte, encodings [][]byte, limit int) ([]byte, error) {
	if len(encodings) == 0 || len(body) == 0 {
		return body, nil
	}
	if len(encodings) > 1 {
		return nil, errEncoding
	}
	encoding := strings.TrimPrefix(strings.ToLower(string(encodings[0])), "x-")
	if encoding == "" || encoding == "identity" {
		return body, nil
	}
	var packed fasthttp.Response
	packed.Header.SetContentEncoding(encoding)
	packed.SetBodyRaw(body)
	plain, err := packed.BodyUncompressedWithLimit(limit)
	switch {
	case errors.Is(err, fasthttp.ErrBodyTooLarge):
		return nil, fmt.Errorf("%w: its body may decompress to %d bytes", ErrTooLarge, limit)
	case errors.Is(err, fasthttp.ErrContentEncodingUnsupported):
		return nil, errEncoding
	case err != nil:
		return nil, fmt.Errorf("the body is not valid %s", encoding)
	}
	return plain, nil
}

// asciiCharsets start the names of charsets in which ASCII means what it does
// in UTF-8.
var asciiCharsets = []string{"us-ascii", "ascii", "iso-8859-", "latin1", "windows-125", "gb", "big5", "shift_jis", "euc-"}

// checkCharset refuses content that a charset in contentType would turn into
// other text than UTF-8 does.
func checkCharset(contentType, content string) error {
	for parameter := range strings.SplitSeq(contentType, ";") {
		name, charset, _ := strings.Cut(parameter, "=")
		if hasPrefixFold(strings.TrimSpace(name), "charset") && !readsAsUTF8(charset, content) {
			return errCharset
		}
	}
	return nil
}

func readsAsUTF8(charset, content string) bool {
	charset = strings.Trim(charset, "\" \t")
	if content == "" || strings.EqualFold(charset, "utf-8") || strings.EqualFold(charset, "utf8") {
		return true
	}
	return isASCII(content) && slices.ContainsFunc(asciiCharsets, func(c string) bool { return hasPrefixFold(charset, c) })
}

// bodyType is what the Content-Type says that the body is.
type bodyType uint8

const (
	otherBody   bodyType = iota
	untypedBody          // some shops read it as a form, some as JSON
	formBody
	multipartBody
	jsonBody
	graphQLBody
)

func (r *Request) bodyType() bodyType {
	mediaType, _, _ := strings.Cut(asString(r.HTTP.Header.ContentType()), ";")
	switch {
	case mediaType == "", hasPrefixFold(mediaType, "text/plain"):
		return untypedBody
	case hasPrefixFold(mediaType, "application/x-www-form-urlencoded"):
		return formBody
	case hasPrefixFold(mediaType, "multipart/"):
		return multipartBody
	case containsFold(mediaType, "json"):
		return jsonBody
	case hasPrefixFold(mediaType, "application/graphql"):
		return graphQLBody
	}
	return otherBody
}

func isASCII(s string) bool {
	for i := range len(s) {
		if s[i] >= utf8.RuneSelf {
			return false
		}
	}
	return true
}

func hasPrefixFold(s, prefix string) bool {
	return len(s) >= len(prefix) && strings.EqualFold(s[:len(prefix)], prefix)
}

func containsFold(s, part string) bool {
	for i := range len(s) {
		if s[i]|0x20 == part[0]|0x20 && hasPrefixFold(s[i:], part) {
			return true
		}
	}
	return false
}
