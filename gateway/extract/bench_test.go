package extract

import (
	"fmt"
	"strings"
	"testing"
)

type purchase struct{ name, sku, quantity, target, body, header string }

var plainPurchases = []purchase{
	{"query", "query:skuCode", "query:qty", "/?skuCode=1001&qty=2&ref=a%20b", "", "Accept: */*"},
	{"form", "form:sku", "form:qty", "/", "token=abcdef0123456789&sku=1001&qty=2", asForm},
	{"json", "json:sku", "json:qty", "/", `{"note":"gift","sku":"1001","qty":2}`, asJSON},
	{"list", "json:items[].id", "json:items[].qty", "/", `{"items":[{"id":1001,"qty":2},{"id":"42-inch-tv"}]}`, asJSON},
}

// reader returns what the gateway does for each purchase.
func (p purchase) reader(tb testing.TB) func() {
	it, r, index := items(tb, p.sku, p.quantity), post(tb, p.target, p.body, p.header), NewIndex(map[string]string{"1001": "tv"})
	var lines []Line
	return func() {
		r.Reset(r.HTTP)
		var err error
		if lines, err = it.Lines(r, lines[:0]); err != nil {
			tb.Fatal(err)
		}
		for _, line := range lines {
			index.Find(line.ID)
		}
	}
}

func TestPlainPurchasesAllocateNothing(t *testing.T) {
	for _, p := range plainPurchases {
		if allocations := testing.AllocsPerRun(100, p.reader(t)); allocations != 0 {
			t.Errorf("%s: %v allocations", p.name, allocations)
		}
	}
}

func BenchmarkLines(b *testing.B) {
	line := fmt.Sprintf(`{"id":1001,"qty":2,"note":%q},`, strings.Repeat("x", 1000))
	for _, p := range append([]purchase{
		{"multipart", "form:sku", "form:qty", "/", multipartOf("sku", "1001", "qty", "2"), asPart},
		{"graphql", "graphql:add.id", "graphql:add.qty", "/", graphQL(`mutation($v: ID!) { add(id: $v, qty: 2) { ... on Order { id code } } }`, `,"variables":{"v":1001}`), asJSON},
		{"largest list", "json:[].id", "json:[].qty", "/", "[" + strings.Repeat(line, MaxValues) + "{}]", asJSON},
		{"largest graphql", "graphql:add.id", "", "/", graphQL("{ add(id: 1) {"+strings.Repeat(" id", MaxQuery/4)+"} }", ""), asJSON},
	}, plainPurchases...) {
		b.Run(p.name, func(b *testing.B) {
			read := p.reader(b)
			b.ReportAllocs()
			for b.Loop() {
				read()
			}
		})
	}
}
