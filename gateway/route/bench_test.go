package route

import (
	"fmt"
	"testing"
)

func manyRoutes(tb testing.TB, count int) shop {
	var lines []string
	for i := range count - 2 {
		lines = append(lines, fmt.Sprintf("sale! POST /api/sale%d/{id}", i))
	}
	return newShop(tb, append(lines, "buy! POST /api/seckill/{id}", "pages /{rest...}")...)
}

func TestAPlainRequestAllocatesNothing(t *testing.T) {
	s := manyRoutes(t, 1000)
	for _, text := range []string{"POST /api/seckill/42?x=1", "GET /products/shoes.html"} {
		req := request(text)
		// One search serves all runs, since the race detector makes a pool forget.
		search := new(search)
		if allocations := testing.AllocsPerRun(100, func() {
			req.Reset(req.HTTP)
			search.start(s.Table, req)
			index, _ := search.choose()
			search.bind(index)
		}); allocations != 0 {
			t.Errorf("%s: %v allocations", text, allocations)
		}
	}
}

func BenchmarkFind(b *testing.B) {
	for _, count := range []int{3, 1000} {
		s := manyRoutes(b, count)
		for _, c := range []struct{ name, request string }{
			{"purchase", "POST /api/seckill/42"},
			{"page", "GET /products/shoes/red"},
			{"escaped", "GET /products/caf%C3%A9"},
			{"odd", "POST /x/..;//api/seckill/42"},
		} {
			b.Run(fmt.Sprintf("%d routes/%s", count, c.name), func(b *testing.B) {
				req := request(c.request)
				b.ReportAllocs()
				for b.Loop() {
					req.Reset(req.HTTP)
					if index, err := s.Find(req); index < 0 || err != nil {
						b.Fatal(index, err)
					}
				}
			})
		}
	}
}
