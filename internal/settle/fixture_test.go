package settle

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/valyala/fasthttp"
	"go.uber.org/zap"

	"stockgate/bench/rig"
	"stockgate/gateway/proxy"
	"stockgate/gateway/shelf"
	"stockgate/internal/config"
	"stockgate/internal/redispipe"
	"stockgate/internal/testenv"
	"stockgate/stockd/ledger"
	"stockgate/stockd/mysql"
	"stockgate/stockd/stock"
)

const (
	secret   = "a-webhook-secret-for-loopback-tests"
	statuses = "status: json:status, unplaced: cart, ordered: pending, paid: paid, cancelled: cancelled, refunded: refunded"
	lines    = `created: json:created, sku: "json:lines[].sku", quantity: "json:lines[].quantity"`
	changes  = `changes: {request: "GET /orders?since={since}&offset={offset}", orders: json:data.orders}`
)

// lookupBy is a lookup by one filter, such as "id={order}".
func lookupBy(filter string) string {
	return `lookup: [{request: "GET /orders?` + filter + `", orders: json:data.orders, total: json:data.count}]`
}

func pollYAML(keys string, calls ...string) string {
	return fmt.Sprintf("poll: {every: 20ms, grace: 1ms, headers: {Authorization: Bearer session-0}, order: {%s, %s}, %s}\n", keys, statuses, strings.Join(calls, ", "))
}

func webhookYAML(keys string) string {
	return fmt.Sprintf("webhooks: [{name: shop, secret: %s, signature: {header: X-Signature}, order: {%s, %s}}]\n", secret, keys, statuses)
}

type file struct {
	config.Common `yaml:",inline"`

	Settle Config `yaml:",inline"`
}

func (f *file) Validate() error {
	return f.Settle.Validate(proxy.Config{Servers: proxy.URLs{"http://127.0.0.1:3000"}})
}

func load(tb testing.TB, text string) (Config, error) {
	var loaded file
	err := config.Load(rig.WriteFile(tb, tb.TempDir(), "settle.yaml", text), &loaded)
	return loaded.Settle, err
}

func check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// fixture is a ledger on real MySQL with the SKU "shoe", beside a shop.
type fixture struct {
	testing.TB
	*Settler
	db    *ledger.DB
	books *ledger.Ledger
	shop  *rig.OrderBook
}

// newFixture starts no background work: a test runs it, or makes single rounds.
func newFixture(tb testing.TB, text string) *fixture {
	db, err := mysql.Open(tb.Context(), testenv.MySQL(tb))
	check(tb, err)
	f := &fixture{TB: tb, db: db, shop: rig.NewOrderBook(tb), books: ledger.New(db, ledger.Options{Log: zap.NewNop()})}
	tb.Cleanup(func() { f.books.Close(); _ = db.Close() })
	_, err = f.books.PutSKUs(tb.Context(), []stock.SKUUpdate{{SKU: "shoe", Total: new(int64(100_000)), PerBuyer: new(int64(100_000))}}, false)
	check(tb, err)
	f.Settler = f.gateway(text)
	return f
}

func (f *fixture) gateway(text string) *Settler {
	s := New(Deps{Ledger: f.books, Shelf: shelf.New(f.books, zap.NewNop()), Log: zap.NewNop()})
	check(f, s.Shelf.Refresh(f.Context()))
	loaded, err := load(f, text)
	check(f, err)
	if loaded.Poll != nil {
		loaded.Poll.Upstream.Servers = proxy.URLs{f.shop.URL}
	}
	check(f, s.Reload(loaded, proxy.Config{Timeout: time.Millisecond}, func() error { return nil }))
	f.Cleanup(s.rules.Load().close)
	return s
}

func (f *fixture) run(s *Settler, server *testenv.RedisServer) (stop func()) {
	client, err := redispipe.Open(server.URL, zap.NewNop())
	check(f, err)
	s.Redis = client
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { s.Run(ctx) })
	stop = func() { cancel(); running.Wait(); _ = client.Close() }
	f.Cleanup(stop)
	return stop
}

// chase makes one round of lookups, with every reservation due.
func (f *fixture) chase() error {
	return (&poller{Settler: f.Settler, rules: f.rules.Load()}).chase(f.Context())
}

// attempt reserves a shoe for a checkout that can be sent within some time.
func (f *fixture) attempt(buyer, cart string, within time.Duration) stock.Reservation {
	f.Helper()
	for id := stock.NewID(); ; within *= 2 { // a loaded machine can miss a short deadline
		result, err := f.books.Reserve(f.Context(), stock.Request{
			ID: id, Buyer: buyer, Key: id, Cart: cart, Items: []stock.Item{{SKU: "shoe", Quantity: 1}},
			Attempt: stock.Attempt{ID: id, Deadline: time.Now().Add(within)},
		})
		check(f, err)
		if result.Refusal == nil {
			return result.Reservation
		}
		if result.Refusal.Code != stock.Busy {
			f.Fatal(result.Refusal)
		}
	}
}

// unanswered is an attempt whose time is over.
func (f *fixture) unanswered(buyer, cart string) stock.Reservation {
	r := f.attempt(buyer, cart, 50*time.Millisecond)
	time.Sleep(time.Until(r.Attempt.Deadline.Add(2 * f.rules.Load().patience)))
	return r
}

func (f *fixture) place(r stock.Reservation, status string) rig.Entry {
	return f.shop.Add(rig.Entry{User: r.Buyer, Cart: r.Cart, Reservation: r.ID, Status: status, Lines: []rig.Line{{SKU: "shoe", Quantity: 1}}})
}

// answer is the gateway's report of a checkout's answer.
func (f *fixture) answer(r stock.Reservation, action stock.Action, e rig.Entry) {
	_, err := f.books.Change(f.Context(), stock.Change{ID: r.ID, Action: action, Attempt: r.Attempt.ID, OrderID: strconv.FormatInt(e.ID, 10)})
	check(f, err)
}

// ordered is a whole checkout that leaves an unpaid order.
func (f *fixture) ordered(buyer string) (stock.Reservation, rig.Entry) {
	r := f.attempt(buyer, "", time.Hour)
	e := f.place(r, "pending")
	f.answer(r, stock.Order, e)
	return r, e
}

func (f *fixture) post(body []byte) *stock.Refusal {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write(body)
	var header fasthttp.RequestHeader
	header.Set("X-Signature", hex.EncodeToString(mac.Sum(nil)))
	return f.Receive("shop", &header, body)
}

func (f *fixture) tell(e rig.Entry, status string) {
	f.Helper()
	e.Status = status
	body, _ := json.Marshal(e)
	if refusal := f.post(body); refusal != nil {
		f.Fatal(refusal)
	}
}

func (f *fixture) state(r stock.Reservation) stock.State {
	now, err := f.books.Get(f.Context(), r.ID)
	check(f, err)
	return now.State
}

func (f *fixture) expect(r stock.Reservation, want stock.State, when string) {
	f.Helper()
	if got := f.state(r); got != want {
		f.Errorf("%s: the reservation is %s; want %s", when, got, want)
	}
}

func (f *fixture) await(r stock.Reservation, want stock.State) {
	f.Helper()
	testenv.Eventually(f, "the reservation to be "+string(want), func() bool { return f.state(r) == want })
}
