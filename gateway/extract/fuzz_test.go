package extract

import (
	"encoding/json"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/valyala/fasthttp"
)

func rawPost(query, contentType, body string) *Request {
	req := new(fasthttp.Request)
	req.Header.SetMethod(http.MethodPost)
	req.SetRequestURI("/?" + query)
	req.Header.SetContentType(contentType)
	req.SetBodyString(body)
	return &Request{HTTP: req}
}

// Whatever net/http reads from a query or a form is what Lines reads, unless
// the request is refused.
func FuzzFormAgreesWithNetHTTP(f *testing.F) {
	f.Add("sku=42&qty=2", "", false)
	f.Add("s%6bu=a+b;c", "qty=3&sku=a+b", false)
	f.Add("qty=2", multipartOf("sku", "42", "x", "y"), true)
	it := items(f, "form:sku", "form:qty")
	f.Fuzz(func(t *testing.T, query, body string, multipart bool) {
		contentType := map[bool]string{false: asForm, true: asPart}[multipart][len("Content-Type: "):]
		r := rawPost(query, contentType, body)
		lines, err := it.Lines(r, nil)
		if err != nil {
			return
		}
		shop, _ := http.NewRequest(http.MethodPost, "/", strings.NewReader(body))
		_, _, sent := r.Target()
		shop.URL = &url.URL{RawQuery: string(sent)}
		shop.Header.Set("Content-Type", contentType)
		_ = shop.ParseMultipartForm(MaxBody) // handlers use what was parsed before an error
		for _, sku := range shop.Form["sku"] {
			if len(lines) != 1 || string(lines[0].ID) != sku {
				t.Fatalf("net/http reads %q, Lines reads %s", sku, describe(lines, nil))
			}
		}
		for _, text := range shop.Form["qty"] {
			if got, err := lines[0].Quantity(); err == nil && strconv.FormatInt(got, 10) != text {
				t.Fatalf("net/http reads the quantity %q, Lines reads %d", text, got)
			}
		}
	})
}

// Each line that encoding/json reads is among the Lines, for no fewer units.
func FuzzJSONAgreesWithEncodingJSON(f *testing.F) {
	f.Add(`{"items":[{"sku":"a","qty":2},{"SKU":"b"}]}`)
	f.Add(`{"items":[{"s\u006bu":"\ud83d\ude00","qty":1,"qty":null}],"itemſ":[{"qty":3}]}`)
	f.Add(`{"items":[null,{"sku":"a\n\/\ud800"}],"x":[{"sku":"b"}]}`)
	it := items(f, "json:items[].sku", "json:items[].qty")
	f.Fuzz(func(t *testing.T, body string) {
		lines, err := it.Lines(rawPost("", "application/json", body), nil)
		if err != nil {
			return
		}
		body = strings.TrimPrefix(body, "\ufeff")
		if !json.Valid([]byte(body)) {
			t.Fatalf("read %s from invalid JSON", describe(lines, nil))
		}
		var shop struct {
			Items []struct {
				SKU string
				Qty int64
			}
		}
		_ = json.Unmarshal([]byte(body), &shop) // it fills in what it can
		for _, item := range shop.Items {
			if item.SKU != "" && !strings.ContainsRune(item.SKU, utf8.RuneError) && !slices.ContainsFunc(lines, func(l Line) bool {
				quantity, err := l.Quantity()
				return string(l.ID) == item.SKU && (err != nil || quantity >= item.Qty)
			}) {
				t.Fatalf("encoding/json reads %+v, Lines reads %s", item, describe(lines, nil))
			}
		}
	})
}

// An id reads the same in a variable as in the query, whatever stands beside it.
func FuzzGraphQLVariables(f *testing.F) {
	f.Add("8", "other(id: 7) { id }")
	f.Add(`a"\`, "... on M { x: add(id: $w) }")
	it := items(f, "graphql:add.id", "")
	f.Fuzz(func(t *testing.T, id, beside string) {
		if id == "" || !utf8.ValidString(id) {
			return
		}
		literal, _ := json.Marshal(id)
		for _, argument := range []string{"$v", string(literal)} {
			body, _ := json.Marshal(map[string]any{
				"query":     "mutation($v: ID) { first: add(id: " + argument + ") { id } " + beside + "\n}",
				"variables": map[string]string{"v": id},
			})
			if lines, err := it.Lines(rawPost("", "application/json", string(body)), nil); err == nil && string(lines[0].ID) != id {
				t.Fatalf("%s: read %s", body, describe(lines, nil))
			}
		}
	})
}

// No spelling that strconv reads as a sale's number passes as another product.
func FuzzIndexAgreesWithStrconv(f *testing.F) {
	for _, id := range []string{"042", "+4.2e1", "0x_2a", "4_2", "0_1e0", "4200e-2", "0x1.5p5", "0b101010", "0000000000042e0"} {
		f.Add(id)
	}
	f.Fuzz(func(t *testing.T, id string) {
		var numbers []int64
		for _, base := range []int{0, 10} {
			if n, err := strconv.ParseInt(id, base, 64); err == nil {
				numbers = append(numbers, n)
			}
		}
		if n, err := strconv.ParseFloat(id, 64); err == nil && n == math.Trunc(n) && n < 1e15 {
			numbers = append(numbers, int64(n))
		}
		for _, n := range numbers {
			if _, how := NewIndex(map[string]string{strconv.FormatInt(n, 10): "sale"}).Find([]byte(id)); how == Absent && n > 0 {
				t.Fatalf("strconv reads %q as %d", id, n)
			}
		}
	})
}
