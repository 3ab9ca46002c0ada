package rig

import (
	"cmp"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/tidwall/gjson"

	"stockgate/internal/testenv"
)

const (
	firstOrderID  = 9007199254740993001 // 19 digits, which no float holds
	ordersPerPage = 100
)

// OrderBook is a shop whose orders live on after the checkout. It serves:
//
//	POST /buy?sku=&qty=     makes a pending order; &fail=before or &fail=after answers 500
//	POST /login             gives the token that the calls below need
//	GET  /orders            filters by since, id, cart, reservation and user; pages by offset
//	POST /graphql           the same, by variables; errors come with 200
//	POST /orders/{id}/cancel
type OrderBook struct {
	URL string

	mu        sync.Mutex
	entries   []Entry
	token     int
	calls     map[string]int
	intercept map[string]http.HandlerFunc
	placed    func(Entry)
}

// Entry is an order in the book.
type Entry struct {
	ID          int64     `json:"id"`
	User        string    `json:"user"`
	Cart        string    `json:"cart"`
	Reservation string    `json:"reservation"`
	Status      string    `json:"status"`
	Lines       []Line    `json:"lines"`
	Created     time.Time `json:"created"`
	Updated     time.Time `json:"updated"`
}

// Line is a product in an Entry.
type Line struct {
	SKU      string `json:"sku"`
	Quantity int    `json:"quantity"`
}

// NewOrderBook serves a shop until the test ends.
func NewOrderBook(tb testenv.TB) *OrderBook {
	b := &OrderBook{calls: map[string]int{}, intercept: map[string]http.HandlerFunc{}}
	mux := http.NewServeMux()
	for pattern, serve := range map[string]http.HandlerFunc{
		"POST /buy": b.buy, "POST /login": b.login, "GET /orders": b.list, "POST /graphql": b.graphQL, "POST /orders/{id}/cancel": b.cancel,
	} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			b.mu.Lock()
			b.calls[pattern]++
			instead := b.intercept[pattern]
			b.mu.Unlock()
			if instead == nil {
				instead = serve
			}
			instead(w, r)
		})
	}
	server := httptest.NewServer(mux)
	tb.Cleanup(server.Close)
	b.URL = server.URL
	return b
}

func (b *OrderBook) locked(work func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	work()
}

// Intercept answers a pattern, such as "GET /orders", in the shop's place. Nil ends that.
func (b *OrderBook) Intercept(pattern string, serve http.HandlerFunc) {
	b.locked(func() { b.intercept[pattern] = serve })
}

// OnOrder runs between the making of an order and the checkout's answer.
func (b *OrderBook) OnOrder(placed func(Entry)) { b.locked(func() { b.placed = placed }) }

// EndSessions voids the tokens given so far.
func (b *OrderBook) EndSessions() { b.locked(func() { b.token++ }) }

// Calls counts the requests to a pattern.
func (b *OrderBook) Calls(pattern string) (n int) {
	b.locked(func() { n = b.calls[pattern] })
	return n
}

// Entries returns the orders, oldest first.
func (b *OrderBook) Entries() (entries []Entry) {
	b.locked(func() { entries = slices.Clone(b.entries) })
	return entries
}

// Add enters an order, which is pending and new unless it says otherwise.
func (b *OrderBook) Add(e Entry) Entry {
	e.Status, e.Created = cmp.Or(e.Status, "pending"), cmp.Or(e.Created, time.Now())
	e.Updated = e.Created
	b.locked(func() {
		e.ID = firstOrderID + int64(len(b.entries))
		b.entries = append(b.entries, e)
	})
	return e
}

// Set changes an order's status, and returns the order.
func (b *OrderBook) Set(id int64, status string) (e Entry) {
	b.locked(func() {
		entry := &b.entries[id-firstOrderID]
		entry.Status, entry.Updated = status, time.Now()
		e = *entry
	})
	return e
}

func reply[T any](w http.ResponseWriter, key string, value T) {
	_ = json.NewEncoder(w).Encode(map[string]T{key: value})
}

func (b *OrderBook) buy(w http.ResponseWriter, r *http.Request) {
	if r.FormValue("fail") == "before" {
		w.WriteHeader(http.StatusInternalServerError)
		return
	}
	quantity, _ := strconv.Atoi(cmp.Or(r.FormValue("qty"), "1"))
	e := b.Add(Entry{User: r.Header.Get("X-User"), Reservation: r.Header.Get("Stockgate-Reservation"), Lines: []Line{{r.FormValue("sku"), quantity}}})
	var placed func(Entry)
	if b.locked(func() { placed = b.placed }); placed != nil {
		placed(e)
	}
	if r.FormValue("fail") == "after" {
		w.WriteHeader(http.StatusInternalServerError)
		return
	}
	reply(w, "order", e)
}

func (b *OrderBook) session() (token string) {
	b.locked(func() { token = "session-" + strconv.Itoa(b.token) })
	return token
}

func (b *OrderBook) login(w http.ResponseWriter, _ *http.Request) { reply(w, "token", b.session()) }

func (b *OrderBook) admits(r *http.Request) bool {
	return r.Header.Get("Authorization") == "Bearer "+b.session()
}

type listing struct {
	Count  int     `json:"count"`
	Orders []Entry `json:"orders"`
}

func (b *OrderBook) find(filter url.Values) listing {
	since, _ := time.Parse(time.RFC3339, filter.Get("since"))
	offset, _ := strconv.Atoi(filter.Get("offset"))
	is := func(name, value string) bool { return !filter.Has(name) || filter.Get(name) == value }
	found := listing{Orders: []Entry{}}
	b.locked(func() {
		for _, e := range b.entries {
			if e.Updated.After(since) && is("id", strconv.FormatInt(e.ID, 10)) && is("cart", e.Cart) && is("reservation", e.Reservation) && is("user", e.User) {
				if found.Count++; found.Count > offset && len(found.Orders) < ordersPerPage {
					found.Orders = append(found.Orders, e)
				}
			}
		}
	})
	return found
}

func (b *OrderBook) list(w http.ResponseWriter, r *http.Request) {
	if !b.admits(r) {
		w.WriteHeader(http.StatusUnauthorized)
		return
	}
	reply(w, "data", b.find(r.URL.Query()))
}

func (b *OrderBook) graphQL(w http.ResponseWriter, r *http.Request) {
	if !b.admits(r) {
		_, _ = io.WriteString(w, `{"errors": [{"message": "forbidden"}], "data": {"count": 0, "orders": []}}`)
		return
	}
	body, _ := io.ReadAll(r.Body)
	filter := url.Values{}
	for name, value := range gjson.GetBytes(body, "variables").Map() {
		filter.Set(name, value.String())
	}
	reply(w, "data", b.find(filter))
}

func (b *OrderBook) cancel(w http.ResponseWriter, r *http.Request) {
	found := b.find(url.Values{"id": {r.PathValue("id")}})
	if !b.admits(r) || found.Count == 0 {
		w.WriteHeader(http.StatusForbidden)
		return
	}
	reply(w, "order", b.Set(found.Orders[0].ID, "cancelled"))
}
