package ledger_test

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"reflect"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"stockgate/internal/testenv"
	"stockgate/stockd/ledger"
	"stockgate/stockd/mysql"
	"stockgate/stockd/sqlite"
	"stockgate/stockd/stock"
)

var strategies = []stock.Strategy{stock.ForUpdate, stock.Version, stock.Conditional, stock.RedisLock}

// database is a kind of database. Its address is that of a new, empty one.
type database struct {
	name    string
	address func(testenv.TB) string
	open    func(context.Context, string) (*ledger.DB, error)
}

var databases = []database{
	{"mysql", testenv.MySQL, mysql.Open},
	{"mariadb", testenv.MariaDB, mysql.Open},
	{"sqlite", func(tb testenv.TB) string { return filepath.Join(tb.(testing.TB).TempDir(), "a ledger?#%.db") }, sqlite.Open},
}

// site is one database as two processes see it.
type site struct {
	address string
	dbs     [2]*ledger.DB
}

// openSite migrates from both sides at once.
func openSite(tb testing.TB, kind database, address string) *site {
	s := &site{address: address}
	var errs [2]error
	together(2, func(i int) { s.dbs[i], errs[i] = kind.open(tb.Context(), address) })
	if err := errors.Join(errs[:]...); err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { _, _ = s.dbs[0].Close(), s.dbs[1].Close() })
	return s
}

// world is two ledgers on one empty database, under a clock that stands still.
type world struct {
	testing.TB
	*site
	ctx      context.Context
	a, b     *ledger.Ledger
	strategy stock.Strategy
	clock    atomic.Int64
}

func (s *site) newWorld(tb testing.TB, strategy stock.Strategy, options ledger.Options) *world {
	w := &world{TB: tb, site: s, ctx: tb.Context(), strategy: strategy}
	for _, table := range ledger.Tables() {
		if table != "catalog" && table != "outbox_turn" {
			w.ok(s.dbs[0].Exec("DELETE FROM " + table))
		}
	}
	w.clock.Store(time.Now().UnixMicro())
	w.start(options)
	return w
}

// start replaces both ledgers.
func (w *world) start(options ledger.Options) {
	options.Now = w.now
	if options.MaxWait == 0 {
		options.MaxWait = time.Minute
	}
	w.a, w.b = ledger.New(w.dbs[0], options), ledger.New(w.dbs[1], options)
	w.Cleanup(w.a.Close)
	w.Cleanup(w.b.Close)
}

func scenarioName(scenario func(*world)) string {
	name := runtime.FuncForPC(reflect.ValueOf(scenario).Pointer()).Name()
	return name[strings.LastIndexByte(name, '.')+1:]
}

func (w *world) now() time.Time          { return time.UnixMicro(w.clock.Load()).UTC() }
func (w *world) advance(d time.Duration) { w.clock.Add(d.Microseconds()) }

func (w *world) either(i int) *ledger.Ledger { return [2]*ledger.Ledger{w.a, w.b}[i%2] }

func (w *world) ok(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func same[T any](w testing.TB, what string, got, want T) {
	w.Helper()
	if !reflect.DeepEqual(got, want) {
		w.Fatalf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

func together(n int, work func(i int)) {
	var all sync.WaitGroup
	for i := range n {
		all.Go(func() { work(i) })
	}
	all.Wait()
}

func (w *world) put(sku string, total, perBuyer int64) {
	w.Helper()
	w.update(stock.SKUUpdate{SKU: sku, Total: &total, PerBuyer: &perBuyer, Strategy: &w.strategy})
}

func (w *world) update(update stock.SKUUpdate) {
	w.Helper()
	w.ok(w.tryUpdate(update))
}

func (w *world) tryUpdate(updates ...stock.SKUUpdate) error {
	_, err := w.a.PutSKUs(w.ctx, updates, false)
	return err
}

func (w *world) sku(name string) stock.SKU { return must(w.b.SKUs(w.ctx, name))[0] }

func (w *world) counts(sku string, available, held, sold int64) {
	w.Helper()
	got := w.sku(sku)
	same(w, "available, held and sold of "+sku, [3]int64{got.Available, got.Held, got.Sold}, [3]int64{available, held, sold})
}

func (w *world) audit() stock.Audit {
	w.Helper()
	audit := must(w.b.Audit(w.ctx))
	same(w, "differences", audit.Differences, []stock.Difference{})
	return audit
}

// items reads "A B:2" as one A and two B.
func items(text string) []stock.Item {
	var lines []stock.Item
	for field := range strings.FieldsSeq(text) {
		line := stock.Item{Quantity: 1}
		var quantity string
		line.SKU, quantity, _ = strings.Cut(field, ":")
		_, _ = fmt.Sscan(quantity, &line.Quantity)
		lines = append(lines, line)
	}
	return lines
}

func ask(buyer, cart string) stock.Request {
	return stock.Request{ID: stock.NewID(), Buyer: buyer, Items: items(cart)}
}

func keyed(key string, request stock.Request) stock.Request {
	request.Key = key
	return request
}

func (w *world) forwarded(request stock.Request) stock.Request {
	request.Attempt = stock.Attempt{ID: stock.NewID(), Deadline: w.now().Add(5 * time.Second)}
	return request
}

// The outcomes that are not refusals.
const (
	done     stock.Code = "done"
	replayed stock.Code = "replayed"
)

func outcome(result stock.Result, err error) stock.Code {
	switch {
	case err != nil:
		return codeOf(err)
	case result.Refusal != nil:
		return result.Refusal.Code
	case result.Replayed:
		return replayed
	}
	return done
}

func codeOf(err error) stock.Code {
	if refusal, refused := errors.AsType[*stock.Refusal](err); refused {
		return refusal.Code
	}
	if err != nil {
		return stock.Code("error: " + err.Error())
	}
	return done
}

func (w *world) reserve(want stock.Code, request stock.Request) stock.Reservation {
	w.Helper()
	result, err := w.a.Reserve(w.ctx, request)
	same(w, fmt.Sprintf("%s asks for %v", request.Buyer, request.Items), outcome(result, err), want)
	return result.Reservation
}

func (w *world) change(want stock.Code, change stock.Change) stock.Reservation {
	w.Helper()
	result, err := w.b.Change(w.ctx, change)
	same(w, fmt.Sprintf("%+v", change), outcome(result, err), want)
	if result.Reservation.ID != "" {
		same(w, "the stored reservation", must(w.a.Get(w.ctx, change.ID)), result.Reservation)
	}
	return result.Reservation
}

func (w *world) act(want stock.Code, action stock.Action, id string) stock.Reservation {
	w.Helper()
	return w.change(want, stock.Change{ID: id, Action: action})
}

// buy reserves and confirms.
func (w *world) buy(buyer, cart string) string {
	w.Helper()
	return w.act(done, stock.Confirm, w.reserve(done, ask(buyer, cart)).ID).ID
}

// crowd sends n requests at once, half to each ledger, and counts the outcomes.
func (w *world) crowd(n int, request func(i int) stock.Request) map[stock.Code]int {
	codes := make([]stock.Code, n)
	together(n, func(i int) { codes[i] = outcome(w.either(i).Reserve(w.ctx, request(i))) })
	return tally(codes)
}

func tally(codes []stock.Code) map[stock.Code]int {
	counts := map[stock.Code]int{}
	for _, code := range codes {
		counts[code]++
	}
	return counts
}

func buyer(i int) string { return fmt.Sprint("buyer-", i) }

// find returns the ids on every page.
func (w *world) find(query stock.Query) []string {
	var ids []string
	for {
		page := must(w.b.Find(w.ctx, query))
		for _, r := range page.Reservations {
			ids = append(ids, r.ID)
		}
		if query.After = page.Next; page.Next == "" {
			return ids
		}
	}
}
