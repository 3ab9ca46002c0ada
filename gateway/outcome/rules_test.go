package outcome

import (
	"bytes"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"
	"github.com/valyala/fasthttp"
)

func parse(text string) (*Rules, error) {
	var rules []Rule
	if err := yaml.UnmarshalWithOptions([]byte(text), &rules, yaml.Strict()); err != nil {
		return nil, err
	}
	return New(rules)
}

func mustParse(tb testing.TB, text string) *Rules {
	tb.Helper()
	rules, err := parse(text)
	if err != nil {
		tb.Fatal(err)
	}
	return rules
}

func respond(status int, body string, headers ...string) *fasthttp.Response {
	response := new(fasthttp.Response)
	response.SetStatusCode(status)
	response.SetBodyString(body)
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		response.Header.Add(name, value)
	}
	return response
}

func check(t *testing.T, text string, want map[Is][]*fasthttp.Response) {
	t.Helper()
	rules := mustParse(t, text)
	for is, responses := range want {
		for _, response := range responses {
			if got := rules.Judge(Read(response)); got != is {
				t.Errorf("got %s, want %s for %.300q", got, is, response.String())
			}
		}
	}
}

func TestTheFirstMatchWins(t *testing.T) {
	check(t, `
- {status: 200, json: {success: true, data.id: {present: true}}, is: sold}
- {status: 200, json: {success: false, code: [500, SOLD_OUT]}, is: failed}
- {status: [302, 303], location: [/pay/, /thanks], is: ordered}
- {status: 2xx, header: {X-Result: declined}, is: failed}
- {body: Out of stock, is: failed}
- {status: 409, is: unknown}
- {status: 4xx, is: failed}`, map[Is][]*fasthttp.Response{
		Sold:    {respond(200, `{"success":true,"data":{"id":0}}`), respond(200, `{"success":"true","data":{"id":"a"}}`)},
		Ordered: {respond(303, "", "Location: https://shop.example/pay/7")},
		Failed: {
			respond(200, `{"success":false,"code":500}`), respond(200, `{"success":false,"code":500.0}`), respond(200, `{"success":false,"code":"SOLD_OUT"}`),
			respond(204, "", "x-result: declined"), respond(200, "<p>Out of stock</p>"), respond(401, "<html>"),
		},
		Unknown: {
			respond(200, `{"success":true,"data":{"id":null}}`), respond(200, `{"success":false,"code":5000}`), respond(200, `{"Success":false,"code":500}`),
			respond(200, `{"success":false,"success":true,"code":500}`), respond(204, "", "X-Result: declined", "X-Result: paid"),
			respond(302, "", "Location: /cart"), respond(409, ""), respond(500, `{"success":false,"code":500}`),
		},
	})
}

func TestFailedNeedsEveryValueToAgree(t *testing.T) {
	check(t, `
- {json: {data.*.errorCode: {not: PAYMENT_DECLINED}}, is: failed}
- {json: {data.*.code: "*", errors: null}, is: sold}`, map[Is][]*fasthttp.Response{
		Failed:  {respond(200, `{"data":{"a":{"errorCode":"X"},"b":{"errorCode":"Y"}}}`)},
		Sold:    {respond(200, `{"data":{"a":{"errorCode":"X"},"b":{"code":"ORDER"}}}`)},
		Unknown: {respond(200, `{"data":{"a":{"errorCode":"X"},"b":{}}}`), respond(200, `{"data":{}}`), respond(200, `{"data":{"a":{"errorCode":"PAYMENT_DECLINED"}}}`), respond(200, `{"data":{"a":{"code":1}},"errors":[]}`)},
	})
}

func TestAnUnreadableAnswerIsNeverAFailure(t *testing.T) {
	streamed := respond(200, "")
	streamed.SetBodyStream(strings.NewReader(`{}`), -1)
	packed := string(fasthttp.AppendGzipBytes(nil, []byte(`{}`)))
	unreadable := []*fasthttp.Response{
		respond(200, ""), respond(200, `{"order":`), respond(200, `Warning: deprecated {"order":1}`), streamed,
		respond(200, `{}`, "Content-Encoding: gzip"), respond(200, `{}`, "Content-Encoding: compress"),
		respond(200, packed[:len(packed)-4], "Content-Encoding: gzip"),
		respond(200, string(fasthttp.AppendGzipBytes(nil, append(bytes.Repeat([]byte(" "), MaxBody), "{}"...))), "Content-Encoding: gzip"),
	}
	for _, rules := range []string{
		`[{json: {order: {present: false}}, is: failed}]`,
		`[{status: 200, json: {order: "*"}, is: sold}, {status: 200, is: failed}]`,
		`[{json: {order: "*"}, is: sold}, {status: 2xx, is: failed}]`,
	} {
		check(t, rules, map[Is][]*fasthttp.Response{Unknown: unreadable, Failed: {respond(200, `{}`)}})
		check(t, strings.ReplaceAll(rules, "failed", "held"), map[Is][]*fasthttp.Response{Unknown: unreadable, Held: {respond(200, `{}`)}})
	}
	check(t, `[{json: {order: "*"}, is: sold}, {status: 401, is: failed}]`, map[Is][]*fasthttp.Response{Failed: {respond(401, "<html>")}})
}

func TestCompressedAnswersAreReadAndLeftAsTheyWere(t *testing.T) {
	rules := mustParse(t, `[{json: {ok: true}, body: ok, is: sold}]`)
	for encoding, compress := range map[string]func(dst, src []byte) []byte{
		"gzip": fasthttp.AppendGzipBytes, "deflate": fasthttp.AppendDeflateBytes, "br": fasthttp.AppendBrotliBytes, "zstd": fasthttp.AppendZstdBytes,
	} {
		response := respond(200, string(compress(nil, []byte(`{"ok":true}`))), "Content-Encoding: "+encoding)
		response.Header.SetNoDefaultContentType(true)
		before := string(response.Body())
		if got := rules.Judge(Read(response)); got != Sold || string(response.Body()) != before || string(response.Header.ContentEncoding()) != encoding {
			t.Errorf("%s: got %s, and the answer is now %q", encoding, got, response.String())
		}
	}
}

func TestFields(t *testing.T) {
	for _, c := range []struct{ field, body, header, want string }{
		{"json:data", `{"data":1234567890123456789}`, "", "1234567890123456789"},
		{"json:orders[0].id", `{"orders":[{"id":"a\u0031"},{"id":"b"}]}`, "", "a1"},
		{"json:data.*.code", `{"data":{"x":{},"y":{"code":"C1"}}}`, "", "C1"},
		{"json:orders[].id", `{"orders":[{"id":"a"},{"id":"b"}]}`, "", ""},
		{"json:data", `{"data":{"id":1}}`, "", ""},
		{"json:data", `{"data":null}`, "", ""},
		{"json:data", `{"data":1`, "", ""},
		{"header:x-order", "", "X-Order: 7", "7"},
		{"location:/received/{id}", "", "Location: https://shop.example/checkout/received/77/?key=k", "77"},
		{"location:order", "", "Location: /thanks?order=A%2F1", "A/1"},
		{"location:/received/{id}", "", "Location: /cart", ""},
		{"body", `"000000012"`, "", "000000012"},
		{"body", "ORD-1\n", "", "ORD-1"},
		{"body", "<html>", "", ""},
	} {
		field, err := ParseField(c.field)
		if err != nil {
			t.Fatal(err)
		}
		response := respond(200, c.body, c.header)
		got := field.Value(Read(response))
		if clear(response.Body()); got != c.want {
			t.Errorf("%s of %s%s: got %q, want %q", c.field, c.body, c.header, got, c.want)
		}
	}
	for _, text := range []string{"", "data", "json:", "json:a..b", "location:/orders/{order}"} {
		if _, err := ParseField(text); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}

func TestConfigMistakes(t *testing.T) {
	for text, want := range map[string]string{
		`[{status: 200}]`:                                  `[0].is: "" is not an outcome`,
		`[{status: 20, is: sold}]`:                         `[0].status: "20" is not a status`,
		`[{status: 200, is: sold}, {is: failed}]`:          "[1]: calls every answer failed",
		`[{body: "", is: failed}]`:                         "[0].body: is empty",
		`[{json: {a..b: 1}, is: sold}]`:                    "[0].json.a..b: ",
		`[{json: {a: {not: 1, present: true}}, is: sold}]`: "[0].json.a: has more than one",
	} {
		if _, err := parse(text); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", text, err, want)
		}
	}
}

func BenchmarkJudge(b *testing.B) {
	rules := mustParse(b, `[{status: 200, json: {success: false}, is: failed}, {status: 200, json: {success: true}, is: sold}]`)
	for name, lines := range map[string]int{"small": 0, "1MB": 50_000} {
		response := respond(200, `{"lines":[`+strings.Repeat(`{"id":1001,"qty":2},`, lines)+`{}],"success":true}`)
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if rules.Judge(Read(response)) != Sold {
					b.Fatal("not sold")
				}
			}
		})
	}
}
