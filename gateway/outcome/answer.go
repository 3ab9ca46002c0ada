package outcome

import (
	"github.com/tidwall/gjson"
	"github.com/valyala/fasthttp"

	"stockgate/gateway/extract"
)

// MaxBody is the most of an answer that is read, after decompression.
const MaxBody = 8 << 20

// Answer is the shop's answer, decoded when a rule first needs it.
type Answer struct {
	response *fasthttp.Response

	body               []byte
	root               gjson.Result
	bodyRead, jsonRead bool
	hasBody, hasJSON   bool
}

// Read wraps response, which it never changes.
func Read(response *fasthttp.Response) *Answer { return &Answer{response: response} }

// Body returns the decompressed body, and whether it could be read.
func (a *Answer) Body() ([]byte, bool) {
	if !a.bodyRead && !a.response.IsBodyStream() {
		body, err := extract.Decompress(a.response.Body(), a.response.Header.PeekAll(fasthttp.HeaderContentEncoding), MaxBody)
		if err == nil && len(body) <= MaxBody {
			a.body, a.hasBody = body, true
		}
	}
	a.bodyRead = true
	return a.body, a.hasBody
}

// JSON returns the body's root, and whether the body is JSON.
func (a *Answer) JSON() (gjson.Result, bool) {
	if !a.jsonRead {
		body, _ := a.Body()
		root, err := extract.ParseJSON(body)
		a.root, a.hasJSON, a.jsonRead = root, err == nil, true
	}
	return a.root, a.hasJSON
}
