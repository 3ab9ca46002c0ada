package stockd

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"stockgate/internal/testenv"
	"stockgate/stockd/client"
	"stockgate/stockd/ledger"
	"stockgate/stockd/stock"
	"stockgate/stockd/wire"
)

func TestTheClientAnswersAsTheLedgerDoes(t *testing.T) {
	t.Parallel()
	f, ctx := newFixture(t), t.Context()
	same := func(what string, overHTTP, direct any) {
		t.Helper()
		if got, want := fmt.Sprintf("%+v", overHTTP), fmt.Sprintf("%+v", direct); got != want {
			t.Errorf("%s:\n got %s\nwant %s", what, got, want)
		}
	}
	names := []string{"..", ".", "a/b", "a b?c#d&e=+", "100%", "007", "鞋"}
	for _, name := range names {
		f.stockUp(name, 0)
		added := must(f.client.Add(ctx, stock.Addition{ID: stock.NewID(), SKU: name, Quantity: 1}))(t)
		same("the SKU", added, f.level(name))

		r := request("ann & bob", name, 1)
		r.Key, r.Cart, r.Attempt = "key "+name, "cart "+name, stock.Attempt{ID: "try", Deadline: time.Now().Add(time.Hour).UTC()}
		same("the reservation", must(f.client.Reserve(ctx, r))(t).Reservation, must(f.books.Get(ctx, r.ID))(t))
		same("the lookup", must(f.client.Get(ctx, r.ID))(t), must(f.books.Get(ctx, r.ID))(t))
		query := stock.Query{Buyer: r.Buyer, SKU: name, State: stock.Ordered, Limit: 5}
		same("the page", must(f.client.Find(ctx, query))(t), must(f.books.Find(ctx, query))(t))
		same("the snapshot", must(f.client.Snapshot(ctx, name, 0))(t), must(f.books.Snapshot(ctx, name, 0))(t))
		late := request("cy", name, 1)
		same("the refusal", *must(f.client.Reserve(ctx, late))(t).Refusal, *must(f.books.Reserve(ctx, late))(t).Refusal)
	}
	same("the catalog", must(f.client.Catalog(ctx, ""))(t), must(f.books.Catalog(ctx, ""))(t))

	must(f.client.PutSale(ctx, stock.SaleUpdate{Name: "a/sale", SKUs: &names}))(t)
	same("the sales", must(f.client.Sales(ctx))(t), must(f.books.Sales(ctx))(t))
	if emptied := must(f.client.PutSale(ctx, stock.SaleUpdate{Name: "a/sale", SKUs: &[]string{}}))(t); len(emptied.SKUs) != 0 {
		t.Errorf("an empty list was not sent: %+v", emptied)
	}

	// More names than one URL holds.
	for i := range 500 {
		names = append(names, strings.Repeat("é", 60)+strconv.Itoa(i))
	}
	f.stockUp(names[len(names)-1], 1)
	if got := must(f.client.SKUs(ctx, names...))(t); len(got) != 8 {
		t.Errorf("got %d SKUs, want 8", len(got))
	}
	_, overHTTP := f.client.Get(ctx, "nothing")
	if _, direct := f.books.Get(ctx, "nothing"); !reflect.DeepEqual(overHTTP, direct) {
		t.Errorf("got %v, want %v", overHTTP, direct)
	}
}

// buyAll sends n buyers at once, and counts their answers.
func buyAll(tb testing.TB, c *client.Client, n int, requestOf func(i int) stock.Request) map[string]int {
	var mu sync.Mutex
	var crowd sync.WaitGroup
	tally := map[string]int{}
	for i := range n {
		crowd.Go(func() {
			r := requestOf(i)
			result, err := c.Reserve(tb.Context(), r)
			for errors.Is(err, stock.ErrBusy) {
				result, err = c.Reserve(tb.Context(), r)
			}
			mu.Lock()
			defer mu.Unlock()
			switch {
			case err != nil:
				tally[err.Error()]++
			case result.Refusal != nil:
				tally[string(result.Refusal.Code)]++
			case result.Reservation.ID != r.ID:
				tally["another buyer's answer"]++
			default:
				tally["held"]++
			}
		})
	}
	crowd.Wait()
	return tally
}

func TestACrowdSharesBatchesAndBadRequestsFailAlone(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.stockUp("a", 100)
	got := buyAll(t, f.client, 2000, func(i int) stock.Request {
		if i%100 == 0 {
			return request("\xff", "a", 1)
		}
		return request(strconv.Itoa(i), "a", 1)
	})
	if want := map[string]int{"held": 100, "sold_out": 1880, "bad_request": 20}; !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if stats := f.client.Stats(); stats.Batches >= stats.Operations {
		t.Errorf("nothing was batched: %+v", stats)
	}
}

func TestAStuckSKUHoldsUpNobodyElseInItsBatch(t *testing.T) {
	t.Parallel()
	f := fixtureWith(t, ledger.Options{MaxWait: testenv.Patience})
	f.stockUp("stuck", 1)
	f.stockUp("free", 1)
	tx := must(testenv.OpenDB(t, f.dsn).Begin())(t)
	defer func() { _ = tx.Rollback() }()
	must(tx.Exec("UPDATE skus SET version = version + 1 WHERE name = 'stuck'"))(t)

	const line = `{"reserve": {"id": %[1]q, "buyer": "ann", "items": [{"sku": %[1]q, "quantity": 1}]}}` + "\n"
	response, err := f.server.Client().Do(f.newRequest(serviceToken, "POST /v1/batch", fmt.Sprintf(line, "stuck")+fmt.Sprintf(line, "free")))
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	first := make([]byte, len(`{"index":1`))
	must(io.ReadFull(response.Body, first))(t)

	// The stuck one can succeed only if the first answer came while it still waited.
	_ = tx.Rollback()
	if rest := string(must(io.ReadAll(response.Body))(t)); string(first) != `{"index":1` || strings.Count(rest, `"state":"held"`) != 2 {
		t.Errorf("got %s%s", first, rest)
	}
}

// faultyServers are the ways in which a server can fail. Each is given the real
// handler, and says whether a request to it may have committed.
var faultyServers = map[string]struct {
	serve     func(real http.Handler, w http.ResponseWriter, r *http.Request)
	ambiguous bool
}{
	"refuses connections": {},
	"has no database": {serve: func(_ http.Handler, w http.ResponseWriter, _ *http.Request) {
		writeProblem(w, wire.ProblemOf(stock.ErrUnreachable))
	}},
	"commits and dies": {ambiguous: true, serve: func(real http.Handler, _ http.ResponseWriter, r *http.Request) {
		real.ServeHTTP(httptest.NewRecorder(), r)
		panic(http.ErrAbortHandler)
	}},
	"commits behind a proxy that says 503": {ambiguous: true, serve: func(real http.Handler, w http.ResponseWriter, r *http.Request) {
		real.ServeHTTP(httptest.NewRecorder(), r)
		http.Error(w, "no upstream", http.StatusServiceUnavailable)
	}},
	"ends its answer early": {ambiguous: true, serve: func(real http.Handler, _ http.ResponseWriter, r *http.Request) {
		real.ServeHTTP(httptest.NewRecorder(), r)
	}},
	"hangs": {ambiguous: true, serve: func(_ http.Handler, _ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
	}},
}

func TestFailover(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	for name, fault := range faultyServers {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dead := "http://" + testenv.FreeAddr(t)
			faulty := dead
			if fault.serve != nil {
				server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fault.serve(f.Handler(), w, r) }))
				defer server.Close()
				faulty = server.URL
			}
			must(f.client.PutSKUs(t.Context(), []stock.SKUUpdate{{SKU: name, Total: new(int64(100))}}, false))(t)

			got := buyAll(t, f.clientOf(faulty, f.server.URL), 20, func(i int) stock.Request { return request(strconv.Itoa(i), name, 1) })
			if got["held"] != 20 || f.level(name).Held != 20 {
				t.Errorf("got %v, and %d are held", got, f.level(name).Held)
			}

			// With nowhere to go, a doubt outlasts the certain failure after it.
			_, err := f.clientOf(faulty, dead).Reserve(t.Context(), request("bob", name, 1))
			if err == nil || errors.Is(err, stock.ErrUnreachable) == fault.ambiguous {
				t.Errorf("got %v, want ambiguous = %v", err, fault.ambiguous)
			}
		})
	}
}

func TestSheddingIsNotResent(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	busy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		writeProblem(w, wire.ProblemOf(stock.ErrBusy))
	}))
	defer busy.Close()
	c := f.clientOf(busy.URL, f.server.URL)
	if _, err := c.Reserve(t.Context(), request("ann", "a", 1)); !errors.Is(err, stock.ErrBusy) || c.Stats().Failovers != 0 {
		t.Errorf("got %v, %+v", err, c.Stats())
	}
	c.Close()
	if _, err := c.Reserve(t.Context(), request("ann", "a", 1)); !errors.Is(err, stock.ErrUnreachable) {
		t.Errorf("after Close: got %v", err)
	}
}

// BenchmarkReserve shows what the client and the API add to the ledger's own cost.
func BenchmarkReserve(b *testing.B) {
	for _, way := range []string{"direct", "client"} {
		b.Run(way, func(b *testing.B) {
			f := newFixture(b)
			f.stockUp("a", stock.MaxTotal)
			reserve := f.client.Reserve
			if way == "direct" {
				reserve = f.books.Reserve
			}
			var buyers atomic.Int64
			b.SetParallelism(128)
			b.ReportAllocs()
			b.ResetTimer()
			b.RunParallel(func(pb *testing.PB) {
				for pb.Next() {
					if result, err := reserve(b.Context(), request(strconv.FormatInt(buyers.Add(1), 10), "a", 1)); err != nil || result.Refusal != nil {
						b.Error(result.Refusal, err)
					}
				}
			})
			b.ReportMetric(float64(b.N)/float64(f.books.Stats().Batches), "ops/commit")
		})
	}
}
