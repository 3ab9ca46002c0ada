package ledger_test

import (
	"crypto/rand"
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/zap"

	"stockgate/internal/testenv"
	"stockgate/stockd/ledger"
	"stockgate/stockd/lock"
	"stockgate/stockd/stock"
)

// track is a private MySQL at its default durability.
type track struct {
	*site
	server *testenv.MySQLServer
}

func newTrack(b *testing.B) track {
	server := testenv.PrivateMySQL(b)
	return track{openSite(b, databases[0], server.DSN), server}
}

// cpu is the time that the server has run for, from Linux's 10 ms ticks.
func (t track) cpu() time.Duration {
	fields := strings.Fields(string(must(os.ReadFile(fmt.Sprintf("/proc/%d/stat", t.server.PID())))))
	var user, system int64
	must(fmt.Sscan(fields[13]+" "+fields[14], &user, &system))
	return time.Duration(user+system) * 10 * time.Millisecond
}

// race has this many buyers share b.N purchases.
func (t track) race(b *testing.B, w *world, buyers int, purchase func(i int) error) {
	var next atomic.Int64
	cpu, batches := t.cpu(), w.a.Stats().Batches
	b.ReportAllocs()
	b.ResetTimer()
	together(buyers, func(int) {
		for i := int(next.Add(1)); i <= b.N; i = int(next.Add(1)) {
			if err := purchase(i); err != nil {
				b.Error(err)
				return
			}
		}
	})
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "purchases/s")
	b.ReportMetric(float64((t.cpu()-cpu).Microseconds())/float64(b.N), "mysql-µs/op")
	b.ReportMetric(float64(b.N)/float64(w.a.Stats().Batches-batches), "ops/batch")
}

func granted(result stock.Result, err error) error {
	if result.Refusal != nil {
		return result.Refusal
	}
	return err
}

// stranger is a request from a buyer whose name sorts at random.
func stranger(sku string) stock.Request {
	return stock.Request{ID: stock.NewID(), Buyer: rand.Text()[:16], Items: []stock.Item{{SKU: sku, Quantity: 1}}}
}

// fill stores n holds.
func (w *world) fill(sku string, n int) {
	w.put(sku, int64(n), 1)
	requests := make([]stock.Request, 5000)
	for range n / len(requests) {
		for i := range requests {
			requests[i] = stranger(sku)
		}
		w.a.Together(w.ctx, requests, nil)
	}
	w.counts(sku, 0, int64(n), 0)
}

func BenchmarkPurchase(b *testing.B) {
	t := newTrack(b)
	locks := lock.New(testenv.Redis(b).Client(), zap.NewNop())
	run := func(name string, strategy stock.Strategy, events bool, buyers int, purchase func(w *world, i int) error) {
		w := t.newWorld(b, strategy, ledger.Options{Events: events, Locks: locks})
		for i := range 100 {
			w.put(buyer(i), stock.MaxTotal, 1)
		}
		b.Run(name, func(b *testing.B) { t.race(b, w, buyers, func(i int) error { return purchase(w, i) }) })
	}
	hot := buyer(0)
	hold := func(w *world, _ int) error { return granted(w.a.Reserve(w.ctx, stranger(hot))) }
	run("alone", stock.ForUpdate, false, 1, hold)
	for _, strategy := range strategies {
		run(string(strategy), strategy, false, 512, hold)
		run(string(strategy)+"-two-ledgers", strategy, false, 512, func(w *world, i int) error {
			return granted(w.either(i).Reserve(w.ctx, stranger(hot)))
		})
	}
	run("events", stock.ForUpdate, true, 512, hold)
	run("keyed", stock.ForUpdate, false, 512, func(w *world, _ int) error {
		return granted(w.a.Reserve(w.ctx, keyed(rand.Text(), stranger(hot))))
	})
	run("100-skus", stock.ForUpdate, false, 512, func(w *world, i int) error {
		return granted(w.a.Reserve(w.ctx, stranger(buyer(i%100))))
	})
	run("forwarded", stock.ForUpdate, false, 512, func(w *world, i int) error {
		request := w.forwarded(stranger(hot))
		if err := granted(w.a.Reserve(w.ctx, request)); err != nil {
			return err
		}
		return granted(w.a.Change(w.ctx, stock.Change{ID: request.ID, Action: stock.Confirm, OrderID: fmt.Sprint(i)}))
	})
}

func BenchmarkPurchaseAfterAMillion(b *testing.B) {
	t := newTrack(b)
	w := t.newWorld(b, stock.ForUpdate, ledger.Options{})
	measure := func(sku string) {
		w.put(sku, stock.MaxTotal, 1)
		b.Run(sku, func(b *testing.B) {
			t.race(b, w, 512, func(int) error { return granted(w.a.Reserve(w.ctx, stranger(sku))) })
		})
	}
	measure("before")
	w.fill("stored", 1_000_000)
	measure("after")
}

// BenchmarkExpire100000 times the expiry while 64 buyers purchase the same SKU.
func BenchmarkExpire100000(b *testing.B) {
	t := newTrack(b)
	for b.Loop() {
		b.StopTimer()
		w := t.newWorld(b, stock.ForUpdate, ledger.Options{})
		w.fill("A", 100_000)
		w.put("A", stock.MaxTotal, 1)
		w.advance(stock.DefaultHold)
		b.StartTimer()
		var expired atomic.Bool
		together(65, func(i int) {
			var err error
			for i > 0 && err == nil && !expired.Load() {
				err = granted(w.a.Reserve(w.ctx, stranger("A")))
			}
			if i == 0 {
				err = w.a.Expire(w.ctx)
				expired.Store(true)
			}
			if err != nil {
				b.Error(err)
			}
		})
		same(b, "expired", w.a.Stats().Expired, 100_000)
		b.ReportMetric(float64(w.a.Stats().Reserved-100_000), "purchases")
	}
}

func BenchmarkPolls(b *testing.B) {
	w := newTrack(b).newWorld(b, stock.ForUpdate, ledger.Options{})
	updates := manySKUs(stock.MaxSKUsPerCall, 1)
	w.fill("hot", 100_000)
	measure := func(name string, work func()) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				work()
			}
		})
	}
	measure("import", func() {
		for i := range updates {
			*updates[i].Total++
		}
		must(w.a.PutSKUs(w.ctx, updates, false))
	})
	var tag string
	measure("catalog-whole", func() { tag = must(w.a.Catalog(w.ctx, "")).Tag })
	measure("catalog-unchanged", func() { must(w.a.Catalog(w.ctx, tag)) })
	var floor int64
	measure("catalog-after-an-edit", func() {
		floor++
		w.update(stock.SKUUpdate{SKU: updates[0].SKU, Floor: &floor})
		tag = must(w.a.Catalog(w.ctx, tag)).Tag
	})
	version := w.sku("hot").Version
	measure("snapshot-unchanged", func() { must(w.a.Snapshot(w.ctx, "hot", version)) })
	measure("snapshot-whole", func() { must(ledger.New(w.dbs[0], ledger.Options{}).Snapshot(w.ctx, "hot", 0)) })
	measure("live-skus", func() { must(w.a.LiveSKUs(w.ctx)) })
	measure("page-of-a-sku", func() { must(w.a.Find(w.ctx, stock.Query{SKU: "hot", State: stock.Held})) })
	measure("unresolved", func() { must(w.a.Find(w.ctx, stock.Query{Unresolved: true})) })
	measure("audit", func() { w.audit() })
}
