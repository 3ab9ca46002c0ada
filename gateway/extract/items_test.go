package extract

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/valyala/fasthttp"
)

const (
	refused  = "refused"
	noSKU    = "no SKU"
	tooLarge = "too large"
)

func items(tb testing.TB, sku, quantity string) *Items {
	tb.Helper()
	it, err := NewItems(ItemsConfig{SKU: sku, Quantity: quantity})
	if err != nil {
		tb.Fatal(err)
	}
	return it
}

// describe writes lines as "id*quantity", with "?" for a bad quantity.
func describe(lines []Line, err error) string {
	switch {
	case errors.Is(err, ErrNoSKU):
		return noSKU
	case errors.Is(err, ErrTooLarge):
		return tooLarge
	case err != nil:
		return refused
	}
	var words []string
	for _, line := range lines {
		if quantity, err := line.Quantity(); err == nil {
			words = append(words, fmt.Sprintf("%s*%d", line.ID, quantity))
		} else {
			words = append(words, fmt.Sprintf("%s*?", line.ID))
		}
	}
	return strings.Join(words, " ")
}

type itemCase struct{ query, header, body, want string }

func checkItems(t *testing.T, it *Items, cases []itemCase) {
	t.Helper()
	for _, c := range cases {
		var headers []string
		if c.header != "" {
			headers = strings.Split(c.header, "\n")
		}
		lines, err := it.Lines(post(t, "/?"+c.query, c.body, headers...), nil)
		if got := describe(lines, err); got != c.want {
			t.Errorf("?%.80s %q %.200q: got %.80s (%v), want %s", c.query, c.header, c.body, got, err, c.want)
		}
	}
}

func TestItemsInTheQuery(t *testing.T) {
	checkItems(t, items(t, "query:sku", "query:qty"), []itemCase{
		{"sku=42", "", "", "42*1"},
		{"sku=%34%32&qty=3", "", "", "42*3"},
		{"%73ku=a+b", "", "", "a b*1"},
		{"%u0073ku=42", "", "", "42*1"},
		{"sku=42&skuCode=7&sku.name=x&_sku=8", "", "", "42*1"},
		{"SKU=42&Qty=2", "", "", "42*2"},
		{"x=1;sku=42", "", "", "42*1"},
		{"sku=42&sku=42", "", "", "42*1"},
		{"", "", "", noSKU},
		{"sku=", "", "", noSKU},
		{"sku=7&sku=42", "", "", refused},
		{"sku=&sku=42", "", "", refused},
		{"sku=7&Sku=42", "", "", refused},
		{"sku=7&+sku=42", "", "", refused},
		{"sku=7&sku%00x=42", "", "", refused},
		{"sku=7&[sku]=42", "", "", refused},
		{"sku=7&sku[]=42", "", "", refused},
		{"sku[0]=42", "", "", refused},
		{"sku=7&x=1;sku=42", "", "", refused},
		{"sku=abc#x", "", "", refused},
		{"sku=%ff", "", "", refused},
		{"sku=42&qty=1&qty=9", "", "", "42*?"},
		{"sku=42&qty[]=9", "", "", "42*?"},

		{"", asForm, "sku=42&qty=2", "42*2"},
		{"sku=42", asForm, "sku=42&qty=9", "42*9"},
		{"sku=42&qty=1", asForm, "qty=9", "42*?"},
		{"sku=7", asForm, "sku=42", refused},
		{"sku=7", "", "sku=42", refused},
		{"sku=7", asPart, multipartOf("sku", "42"), refused},
		{"sku=7", asJSON, `{"sku":42}`, refused},
		{"sku=7", asJSON, `{/* lenient */"sku":42}`, refused},
		{"sku=7", asJSON, `not JSON`, "7*1"},
		{"sku=7", asJSON, `[1,2]`, "7*1"},
		{"sku=7", "Content-Type: image/png", strings.Repeat("x", 2*MaxBody), "7*1"},
	})
}

func TestQuantities(t *testing.T) {
	var cases []itemCase
	for _, bad := range []string{"-1", "0", "0.1", "1.5", "1,5", "9223372036854775808", "", "+1", "%2B1", "010", "1e2", "0x2", "2.0", "2x", "%D9%A2"} {
		cases = append(cases, itemCase{"sku=42&qty=" + bad, "", "", "42*?"})
	}
	for _, bad := range []string{"-1", "0", "0.1", "1.5", `"1,5"`, "9223372036854775808", "1e2", "1.0e2", "true", "[2]", `{"n":2}`, `""`} {
		cases = append(cases, itemCase{"", asJSON, `{"sku":42,"qty":` + bad + `}`, "42*?"})
	}
	for _, two := range []string{"2", `"2"`, "2.0"} {
		cases = append(cases, itemCase{"", asJSON, `{"sku":42,"qty":` + two + `}`, "42*2"})
	}
	checkItems(t, items(t, "json:sku", "json:qty"), cases)
}

func TestItemsInJSON(t *testing.T) {
	const order = `{"item":{"product_id":42}}`
	gzipped := string(fasthttp.AppendGzipBytes(nil, []byte(order)))
	checkItems(t, items(t, "json:item.product_id", "json:qty"), []itemCase{
		{"", asJSON, `{"item":{"product_id":1234567890123456789},"qty":2}`, "1234567890123456789*2"},
		{"", asJSON, `{"item":{"product\u005fid":"\u00342"},"qty":null}`, "42*1"},
		{"", asJSON, `{"ITEM":{"productId":42}}`, "42*1"},
		{"", asJSON, "\ufeff " + order, "42*1"},
		{"", asJSON, `{"item":{"product_id":7,"product_id":42}}`, refused},
		{"", asJSON, `{"item":{"product_id":7,"Product_ID":42}}`, refused},
		{"", asJSON, `{"item":{"product_id":7},"item":{"product_id":42}}`, refused},
		{"", asJSON, `{"item":{"product_id":7},"ıtem":{"product_id":42}}`, refused},
		{"", asJSON, `{"item":{"product_id":[42]}}`, refused},
		{"", asJSON, `{"item":{"product_id":true}}`, refused},
		{"", asJSON, `{"item":"{\"product_id\":42}"}`, refused},
		{"", asJSON, `[` + order + `]`, refused},
		{"", asJSON, order + order, refused},
		{"", asJSON, `{'item':{'product_id':42}}`, refused},
		{"", asJSON, `{}`, noSKU},
		{"item[product_id]=7", asJSON, order, refused},

		{"", asText, order, "42*1"},
		{"", asForm, order, "42*1"},
		{"", "Content-Type: image/png", order, "42*1"},
		{"", asForm, "item[product_id]=42", "42*1"},
		{"", asForm, `{"item":{"product_id":7},"x":"&item[product_id]=42&"}`, refused},
		{"", asPart, order + "\r\n" + multipartOf("item[product_id]", "7"), refused},

		{"", asJSON + "; charset=UTF-8", order, "42*1"},
		{"", asJSON + `; charset="ISO-8859-1"`, order, "42*1"},
		{"", asJSON + "; charset=gbk", `{"a":"中","item":{"product_id":7}}`, refused},
		{"", asJSON + "; charset=utf-7", order, refused},
		{"", asJSON + "; charset=utf-8; Charset=ibm037", order, refused},
		{"", asJSON, strings.Join(strings.Split(order, ""), "\x00") + "\x00", refused},

		{"", asJSON + "\nContent-Encoding: GZIP", gzipped, "42*1"},
		{"", asJSON + "\nContent-Encoding: deflate", string(fasthttp.AppendDeflateBytes(nil, []byte(order))), "42*1"},
		{"", asJSON + "\nContent-Encoding: br", string(fasthttp.AppendBrotliBytes(nil, []byte(order))), "42*1"},
		{"", asJSON + "\nContent-Encoding: zstd", string(fasthttp.AppendZstdBytes(nil, []byte(order))), "42*1"},
		{"", asJSON + "\nContent-Encoding: identity\nContent-Encoding: gzip", gzipped, refused},
		{"", asJSON + "\nContent-Encoding: gzip", order, refused},
		{"", asJSON + "\nContent-Encoding: compress", order, refused},
		{"", asJSON, gzipped, refused},
	})
}

func TestItemsInAForm(t *testing.T) {
	part := func(headers string) string { return "--b0undary\r\n" + headers + "\r\n\r\n42\r\n--b0undary--\r\n" }
	const named = "Content-Disposition: form-data; name="
	checkItems(t, items(t, "form:add-to-cart | form:product_id", "form:quantity"), []itemCase{
		{"", asForm, "add-to-cart=42&product_id=42&quantity=2", "42*2"},
		{"add-to-cart=42", "", "", "42*1"},
		{"", asForm, "product.id=42", "42*1"},
		{"", asForm, "add-to-cart=7&product_id=42", refused},
		{"product_id=7", "Content-Type: text/xml", "product_id=42", refused},
		{"", "Content-Type: text/xml", "product_id=42", noSKU},
		{"", asPart, multipartOf("note", "hello", "product_id", "42", "quantity", "3"), "42*3"},
		{"", asPart, part(named + `"product_id"; filename="a.txt"`), "42*1"},
		{"", asPart, part(named + `'product_id'`), "42*1"},
		{"", asPart, multipartOf("product_id", "7", "product_id", "42"), refused},
		{"", asPart, multipartOf("product_id", "7") + multipartOf("product_id", "42"), refused},
		{"", asPart, multipartOf("product_id", "7", "x", "\n--b0undary\n"+named+"product_id\n\n42"), refused},
		{"", asPart, strings.TrimSuffix(multipartOf("product_id", "7"), "--b0undary--\r\n"), refused},
		{"", asPart, multipartOf("_charset_", "utf-16", "product_id", "7"), refused},
		{"", asPart, part(named + `product_id; name*=utf-8''x`), refused},
		{"", asPart, part(named + "x\r\n" + named + "product_id"), refused},
		{"", asPart, part(named + "product_id\r\nContent-Transfer-Encoding: base64"), refused},
		{"", asPart, part(named + "product_id\r\nContent-Type: text/plain; charset=utf-16"), refused},
		{"", asPart + "; boundary=other", multipartOf("product_id", "7"), refused},
		{"", asPart + "; xboundary=other", multipartOf("product_id", "7"), refused},
	})
}

func TestItemsInHeaders(t *testing.T) {
	checkItems(t, items(t, "header:X-Item-Sku", "header:X-Qty"), []itemCase{
		{"", "x-item-sku: 42\nX-QTY: 2", "", "42*2"},
		{"", "X-Item-Sku: 7\nX-Item-Sku: 42", "", refused},
		{"", "X-Item-Sku: 7\nx_item-sku: 42", "", refused},
	})
	checkItems(t, items(t, "fixed:1001", "query:n"), []itemCase{{"n=2", "", "", "1001*2"}})
}

func TestListsOfItems(t *testing.T) {
	checkItems(t, items(t, "json:items[].id", "json:items[].qty"), []itemCase{
		{"", asJSON, `{"items":[{"id":"a"},{"qty":3,"id":"b"},{"id":"a","qty":2}]}`, "a*1 b*3 a*2"},
		{"", asJSON, `{"items":[{"id":"a","qty":0.5},{"note":1},{"id":"b","qty":2}]}`, "a*? b*2"},
		{"", asJSON, `{"items":[{"qty":9},{"id":"a"}]}`, "a*?"},
		{"", asJSON, `{"items":[]}`, noSKU},
		{"", asJSON, `{"items":[{"id":"a"}],"items":[{"id":"a"}]}`, refused},
		{"", asJSON, `{"items":{"id":"a","0":{"id":"b"}}}`, refused},
		{"", asForm, "items[0][id]=a&items[1][qty]=3&items[1][id]=b", "a*1 b*3"},
		{"", asForm, "items[0].id=a&items[0].qty=2&items.1.id=b", "a*2 b*1"},
		{"", asForm, "items[][id]=a&items[][qty]=2&items[][id]=b&items[][qty]=3", "a*2 b*3"},
		{"", asForm, "items[][id]=a&items[][id]=b&items[][qty]=9", "a*? b*?"},
		{"", asForm, "items[0][id]=a&items[00][qty]=9", "a*?"},
		{"items[0][id]=a", asJSON, `{"items":[{"id":"a"}]}`, refused},
	})
	checkItems(t, items(t, "form:sku[]", "form:qty[]"), []itemCase{
		{"", asForm, "sku=a&sku=b", "a*1 b*1"},
		{"", asForm, "sku[]=a&qty[]=2&sku[]=a&qty[]=3", "a*2 a*3"},
		{"", asForm, "sku%5Bx%5D=a&qty%5Bx%5D=2", "a*2"},
		{"", asPart, multipartOf("sku[]", "a", "sku[]", "b", "qty[]", "2", "qty[]", "3"), "a*2 b*3"},
		{"", asJSON, `{"sku":["a","b"],"qty":[2,3]}`, "a*2 b*3"},
		{"", asJSON, `{"sku":["a","b"],"qty":[2]}`, "a*? b*?"},
		{"", asForm, "sku[]=a&sku[]=b&qty[1]=9&qty[0]=1", "a*? b*?"},
		{"", asForm, "sku[]=a&sku[5]=b", refused},
		{"sku=a", asForm, "sku=b", refused},
	})
	checkItems(t, items(t, "json:[].ids[]", "json:[].qty"), []itemCase{
		{"", asJSON, `[{"ids":["a","b"],"qty":2},{"ids":["c"]}]`, "a*2 b*2 c*1"},
	})
}

func TestLimits(t *testing.T) {
	nested := func(depth int) string {
		return `{"s":"[[[\"[[","ids":[1],"x":` + strings.Repeat("[", depth-1) + strings.Repeat("]", depth-1) + "}"
	}
	list := func(n int) string { return `{"ids":[` + strings.Repeat("1,", n-1) + "1]}" }
	padded := func(size int) string { return list(1) + strings.Repeat(" ", size-len(list(1))) }
	checkItems(t, items(t, "json:ids[]", ""), []itemCase{
		{"", asJSON, nested(MaxDepth), "1*1"},
		{"", asJSON, nested(MaxDepth + 1), tooLarge},
		{"", asJSON, strings.Repeat("[", MaxBody), tooLarge},
		{"", asJSON, list(MaxValues), strings.TrimSpace(strings.Repeat("1*1 ", MaxValues))},
		{"", asJSON, list(MaxValues + 1), tooLarge},
		{"", asJSON, padded(MaxBody), "1*1"},
		{"", asJSON, padded(MaxBody + 1), tooLarge},
		{"", asJSON + "\nContent-Encoding: gzip", string(fasthttp.AppendGzipBytes(nil, []byte(padded(MaxBody+1)))), tooLarge},
		{"", asForm, strings.Repeat("x&", MaxFields-1) + "ids=1", "1*1"},
		{"", asForm, strings.Repeat("x&", MaxFields) + "ids=1", tooLarge},
		{"", asForm, strings.Repeat("x;", MaxFields) + "&ids=1", tooLarge},
	})
}

func TestCarts(t *testing.T) {
	it := items(t, "json:cart.items[].id", "json:cart.items[].qty")
	for doc, want := range map[string]string{
		`{"cart":{"items":[{"id":"a","ID":"x","qty":"2.0000"},{"id":null,"qty":1},{"id":"b","qty":0}]}}`: "a*2",
		`{"cart":{"items":[{"id":"a","qty":1.5},{"id":"b","qty":1}]}}`:                                   "a*? b*1",
		`{"cart":{"items":[{"id":"a","quantity":9}]}}`:                                                   "a*?",
		`{"cart":{"items":[{"id":null,"qty":1}]}}`:                                                       "",
		`{"cart":{"items":[]}}`:                  "",
		`{"cart":{"items":[{"variant":"a"}]}}`:   refused,
		`{"cart":null,"errors":["no database"]}`: refused,
		`{"message":"try later"}`:                refused,
		`<html>`:                                 refused,
	} {
		if got := describe(it.FromJSON([]byte(doc), nil)); got != want {
			t.Errorf("%s: got %q, want %q", doc, got, want)
		}
	}
}

func TestConfigMistakesNameTheKey(t *testing.T) {
	for cfg, want := range map[ItemsConfig]string{
		{}:                                        "sku: is missing",
		{SKU: "body:sku"}:                         `sku: "body:sku" is not a source`,
		{SKU: "json:a..b"}:                        `sku: "a..b" is not a field`,
		{SKU: "json:a", Quantity: "json:$.qty"}:   `quantity: "$.qty" starts with $`,
		{SKU: "json:$[0].id"}:                     `sku: "$[0].id" starts with $`,
		{SKU: "graphql:add"}:                      `sku: "graphql:add" names no argument`,
		{SKU: "query:a", Quantity: "qty"}:         `quantity: "qty" is not a source`,
		{SKU: "json:a", Quantity: "json:b[].qty"}: `quantity: "json:b[].qty" is a list`,
	} {
		if _, err := NewItems(cfg); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%+v: %v, want %s", cfg, err, want)
		}
	}
}
