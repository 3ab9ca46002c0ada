package page

import (
	"bytes"
	"net/url"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/valyala/fasthttp"

	"stockgate/gateway/extract"
)

// maxForm is the largest form that a page carries.
const maxForm = 16 << 10

// Resume is where a page sends the buyer when it is done with them.
type Resume struct {
	// URL is a path on this site.
	URL string
	// Post means that Fields are posted there.
	Post   bool
	Fields []Field
}

// Field is one field of a form.
type Field struct{ Name, Value string }

// Repeat is the way on for a page that is shown in place of the request's
// answer: the same request again or, where that cannot be, the page it came from.
func Repeat(request *extract.Request) Resume {
	header := &request.HTTP.Header
	target := string(header.RequestURI())
	if !SameSite(target) {
		return back(header)
	}
	if header.IsGet() {
		return Resume{URL: target}
	}
	// Posted again by our page, another site's form would pass for the shop's own.
	_, ours := onThisHost(header, fasthttp.HeaderOrigin)
	isForm := bytes.HasPrefix(header.ContentType(), []byte("application/x-www-form-urlencoded"))
	if !header.IsPost() || !ours || !isForm {
		return back(header)
	}
	body, err := request.Body()
	if err != nil || len(body) > maxForm {
		return back(header)
	}
	resume := Resume{URL: target, Post: true}
	var form fasthttp.Args
	form.ParseBytes(body)
	for name, value := range form.All() {
		if !utf8.Valid(name) || !utf8.Valid(value) {
			return back(header) // Our page would post it in another encoding.
		}
		resume.Fields = append(resume.Fields, Field{Name: string(name), Value: string(value)})
	}
	return resume
}

// Return is the way on for a page at a URL of its own: its `return` parameter,
// or else the page that the buyer came from.
func Return(request *extract.Request) Resume {
	_, _, query := request.Target()
	var parameters fasthttp.Args
	parameters.ParseBytes(query)
	if target := string(parameters.Peek("return")); SameSite(target) {
		return Resume{URL: target}
	}
	return back(&request.HTTP.Header)
}

func back(header *fasthttp.RequestHeader) Resume {
	if from, ours := onThisHost(header, fasthttp.HeaderReferer); ours && SameSite(from.RequestURI()) {
		return Resume{URL: from.RequestURI()}
	}
	return Resume{URL: "/"}
}

// onThisHost reads a header that holds a URL.
func onThisHost(header *fasthttp.RequestHeader, name string) (*url.URL, bool) {
	parsed, err := url.Parse(string(header.Peek(name)))
	if err != nil || parsed.Host == "" {
		return nil, false
	}
	// The browser's word holds where a proxy has rewritten Host.
	return parsed, strings.EqualFold(parsed.Host, string(header.Host())) || string(header.Peek("Sec-Fetch-Site")) == "same-origin"
}

// SameSite reports whether target is a path that no browser reads as another
// site's URL. Browsers take a backslash for a slash, and skip tabs and newlines.
func SameSite(target string) bool {
	return strings.HasPrefix(target, "/") && !strings.HasPrefix(target, "//") && !strings.HasPrefix(target, `/\`) &&
		!strings.ContainsFunc(target, unicode.IsControl)
}
