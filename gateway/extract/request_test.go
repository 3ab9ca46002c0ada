package extract

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/valyala/fasthttp"
	"github.com/valyala/fasthttp/fasthttputil"
)

const (
	asForm = "Content-Type: application/x-www-form-urlencoded"
	asJSON = "Content-Type: application/json"
	asText = "Content-Type: text/plain"
	asPart = "Content-Type: multipart/form-data; boundary=b0undary"
)

// post parses a request from its bytes, as the server does.
func post(tb testing.TB, target, body string, headers ...string) *Request {
	tb.Helper()
	wire := fmt.Sprintf("POST %s HTTP/1.1\r\nHost: shop\r\nContent-Length: %d\r\n", target, len(body))
	for _, header := range headers {
		wire += header + "\r\n"
	}
	req, reader := new(fasthttp.Request), bufio.NewReaderSize(strings.NewReader(wire+"\r\n"+body), 64<<10)
	if err := req.Header.Read(reader); err != nil {
		tb.Fatal(err)
	}
	if err := req.ContinueReadBody(reader, 0, false); err != nil {
		tb.Fatal(err)
	}
	return &Request{HTTP: req}
}

// multipartOf writes a multipart body from names and values.
func multipartOf(pairs ...string) string {
	var body strings.Builder
	for i := 0; i < len(pairs); i += 2 {
		fmt.Fprintf(&body, "--b0undary\r\nContent-Disposition: form-data; name=%q\r\n\r\n%s\r\n", pairs[i], pairs[i+1])
	}
	return body.String() + "--b0undary--\r\n"
}

func source(tb testing.TB, text string) Source {
	tb.Helper()
	s, err := ParseSource(text)
	if err != nil {
		tb.Fatal(err)
	}
	return s
}

func TestReadingLeavesTheRequestAsItWas(t *testing.T) {
	body := string(fasthttp.AppendGzipBytes(nil, []byte("sku=a%2fb")))
	r := post(t, "/a//b!c?x=%7e&y", body, asForm, "Content-Encoding: gzip", `Cookie: raw={"a":"b"}; id="7"`)
	before := r.HTTP.Header.String()
	for text, want := range map[string]string{"query:x": "~", "form:sku": "a/b", "cookie:id": "7", "cookie:raw": `{"a":"b"}`} {
		if got, err := source(t, text).Value(r); string(got) != want || err != nil {
			t.Errorf("%s = %q, %v; want %q", text, got, err, want)
		}
	}
	if got := r.Cookie("id"); string(got) != "7" || r.Cookie("other") != nil {
		t.Errorf("Cookie(id) = %q, Cookie(other) = %q", got, r.Cookie("other"))
	}
	if after := r.HTTP.Header.String(); after != before || string(r.HTTP.Body()) != body {
		t.Errorf("the request changed from\n%s\nto\n%s", before, after)
	}
}

func TestAStreamedBodyCanStillBeForwarded(t *testing.T) {
	var r Request // one for all requests, as in a pool
	echo := func(ctx *fasthttp.RequestCtx) {
		r.Reset(&ctx.Request)
		body, err := r.Body()
		ctx.Response.Header.Set("X-Read", fmt.Sprint(len(body), errors.Is(err, ErrTooLarge)))
		r.Reset(nil)
		ctx.SetBody(ctx.Request.Body())
	}
	listener := fasthttputil.NewInmemoryListener()
	defer listener.Close()
	go func() { _ = (&fasthttp.Server{Handler: echo, StreamRequestBody: true}).Serve(listener) }()
	client := fasthttp.HostClient{Addr: "shop", Dial: func(string) (net.Conn, error) { return listener.Dial() }}

	for size, read := range map[int]string{0: "0 false", 10: "10 false", MaxBody: "1048576 false", MaxBody + 1: "0 true", 3 * MaxBody: "0 true"} {
		for _, length := range []int{size, -1} {
			sent := bytes.Repeat([]byte("0123456"), size/7+1)[:size]
			var req fasthttp.Request
			var resp fasthttp.Response
			req.Header.SetMethod(fasthttp.MethodPost)
			req.SetRequestURI("http://shop/")
			req.SetBodyStream(bytes.NewReader(sent), length)
			if err := client.Do(&req, &resp); err != nil {
				t.Fatal(err)
			}
			if got := resp.Header.Peek("X-Read"); string(got) != read || !bytes.Equal(resp.Body(), sent) {
				t.Errorf("%d bytes, length %d: read %s, want %s; %d bytes were left to forward", size, length, got, read, len(resp.Body()))
			}
		}
	}
}

func TestABrokenBodyIsAnError(t *testing.T) {
	for name, stream := range map[string]io.Reader{
		"short":  strings.NewReader("qty=1"),
		"failed": io.MultiReader(strings.NewReader("qty=1"), iotest.ErrReader(io.ErrClosedPipe)),
	} {
		r := &Request{HTTP: new(fasthttp.Request)}
		r.HTTP.SetBodyStream(stream, len("qty=100"))
		if body, err := r.Body(); err == nil {
			t.Errorf("%s: got %q", name, body)
		}
	}
}

func TestWithoutTheBodyOnlySourcesInItFail(t *testing.T) {
	for text, want := range map[string]error{"query:sku": nil, "form:sku": ErrNoBody, "json:sku": ErrNoBody, "graphql:add.id": ErrNoBody} {
		r := post(t, "/?sku=1", "", asForm)
		r.NoBody = true
		if _, err := source(t, text).Value(r); !errors.Is(err, want) {
			t.Errorf("%s: %v, want %v", text, err, want)
		}
	}
}

func TestResetForgetsTheLastRequest(t *testing.T) {
	all := source(t, "query:a | json:a | header:X-A | path:a | graphql:f.a")
	r := post(t, "/?a=1", `{"a":1,"query":"{f(a:1)}"}`, asJSON, "X_A: 1")
	r.BindPath("a", "1")
	if got, err := all.Value(r); string(got) != "1" {
		t.Fatalf("got %q, %v", got, err)
	}
	r.Reset(post(t, "/", "").HTTP)
	if got, err := all.Value(r); got != nil || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestTarget(t *testing.T) {
	for target, want := range map[string]string{
		"/a/b?c=d?e":             "|/a/b|c=d?e",
		"/go/http://x/y":         "|/go/http://x/y|",
		"http://shop:80/buy?x=1": "shop:80|/buy|x=1",
		"HTTPS://u@shop/buy":     "shop|/buy|",
		"http://shop?x=/buy":     "shop||x=/buy",
		"http:/buy":              "|/buy|",
	} {
		r := &Request{HTTP: new(fasthttp.Request)}
		r.HTTP.SetRequestURI(target)
		if host, path, query := r.Target(); fmt.Sprintf("%s|%s|%s", host, path, query) != want {
			t.Errorf("%s: %s|%s|%s, want %s", target, host, path, query, want)
		}
	}
}

func TestTemplateKeepsAValueInItsPlace(t *testing.T) {
	template, err := ParseTemplate("/carts/{path:id}?for={query:who}")
	if err != nil {
		t.Fatal(err)
	}
	for id, want := range map[string]string{
		"cart_1": "/carts/cart_1?for=a%26b%20c", "../admin?x#": "/carts/..%2Fadmin%3Fx%23?for=a%26b%20c", "..": "", "": "",
	} {
		r := post(t, "/?who=a%26b+c", "")
		r.BindPath("id", id)
		if got, err := template.Expand(r); string(got) != want || (err != nil) != (want == "") {
			t.Errorf("%q: %q, %v; want %q", id, got, err, want)
		}
	}
	for _, text := range []string{"/{path:id", "/path:id}", "/{id}"} {
		if _, err := ParseTemplate(text); err == nil {
			t.Errorf("%s was accepted", text)
		}
	}
}
