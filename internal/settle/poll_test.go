package settle

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"stockgate/bench/rig"
	"stockgate/internal/testenv"
	"stockgate/stockd/stock"
)

func answering(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

func TestOnlyTheShopsOwnWordMeansNoOrder(t *testing.T) {
	t.Parallel()
	const lookup = `lookup: [{request: "GET /orders?reservation={reservation}", orders: json:data.orders, total: json:data.count, none: {json: {code: no_order}}}]`
	f := newFixture(t, pollYAML("id: json:id, reservation: json:reservation", lookup))
	r := f.unanswered("ann", "")
	for _, answer := range []struct {
		status int
		body   string
	}{
		{404, ``}, {404, `<h1>Not found</h1>`}, {200, ``}, {200, `{}`}, {302, `{"code": "no_order"}`},
		{500, `{"code": "no_order"}`}, {401, `{"code": "no_order"}`}, {500, `{"data": {"count": 0, "orders": []}}`},
		{200, `{"data": {"count": 0, "orders": []}, "errors": [{"message": "forbidden"}]}`},
		{200, `{"data": {"count": 0, "orders": null}}`}, {200, `{"data": {"orders": []}}`}, {200, `{"data": {"count": 1, "orders": []}}`},
		{200, `{"data": {"count": 1, "orders": [{"id": 5, "status": "paid"}]}}`},
		{200, `{"data": {"count": 1, "orders": [{"reservation": "` + r.ID + `", "status": "under review"}]}}`},
		{200, `{"data": {"count": 0, "orders": []`},
	} {
		f.shop.Intercept("GET /orders", answering(answer.status, answer.body))
		calls := f.shop.Calls("GET /orders")
		_ = f.chase() // most of these are errors
		if f.shop.Calls("GET /orders") == calls {
			t.Fatalf("%v was never asked for", answer)
		}
		f.expect(r, stock.Ordered, fmt.Sprint(answer))
	}
	f.shop.Intercept("GET /orders", answering(404, `{"code": "no_order"}`))
	check(t, f.chase())
	f.expect(r, stock.Released, "the shop says none")
}

func TestUnknownOutcomesAreResolved(t *testing.T) {
	for keys, filter := range map[string]string{
		"id: json:id, reservation: json:reservation": "reservation={reservation}",
		"id: json:id, cart: json:cart":               "cart={cart}",
		"id: json:id, buyer: json:user, " + lines:    "user={buyer}",
	} {
		t.Run(filter, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, pollYAML(keys, lookupBy(filter)))
			wants := map[string]stock.State{"": stock.Released, "cart": stock.Released, "pending": stock.Ordered, "paid": stock.Sold, "cancelled": stock.Released}
			made := map[string]stock.Reservation{}
			for status := range wants {
				name := "a&b=/ ?#\"é" + status
				f.shop.Add(rig.Entry{User: name, Status: "paid", Created: time.Now().Add(-time.Hour), Lines: []rig.Line{{SKU: "shoe", Quantity: 1}}})
				if made[status] = f.unanswered(name, name); status != "" {
					f.place(made[status], status)
				}
			}
			inFlight := f.attempt("bob", "bob", time.Hour)
			check(t, f.chase())
			for status, want := range wants {
				f.expect(made[status], want, "the shop has "+status)
			}
			f.expect(inFlight, stock.Ordered, "it may yet reach the shop")
		})
	}
}

func TestNoOrderCannotReleaseALaterAttempt(t *testing.T) {
	t.Parallel()
	f := newFixture(t, pollYAML("cart: json:cart", lookupBy("cart={cart}")))
	r := f.unanswered("ann", "cart")
	f.shop.Intercept("GET /orders", func(w http.ResponseWriter, request *http.Request) {
		if _, err := f.books.Change(t.Context(), stock.Change{ID: r.ID, Action: stock.Hold, Attempt: r.Attempt.ID}); err != nil {
			t.Error(err)
		}
		f.attempt("ann", "cart", time.Hour)
		answering(200, `{"data": {"count": 0, "orders": []}}`)(w, request)
	})
	check(t, f.chase())
	f.expect(r, stock.Ordered, "the buyer checked out again during the lookup")
}

func TestOverdueOrdersAreReleasedOnceCancelled(t *testing.T) {
	t.Parallel()
	const cancel = "POST /orders/{id}/cancel"
	f := newFixture(t, pollYAML("id: json:id, ref: json:id", lookupBy("id={order}"), `cancel: {request: "POST /orders/{ref}/cancel"}`))
	inTime, _ := f.ordered("ann")
	_, err := f.books.PutSKUs(t.Context(), []stock.SKUUpdate{{SKU: "shoe", Hold: new(stock.Duration(time.Millisecond))}}, false)
	check(t, err)
	unpaid, _ := f.ordered("bob")
	paid, e := f.ordered("cy")
	f.shop.Set(e.ID, "paid")
	time.Sleep(time.Until(paid.ExpiresAt))

	f.shop.Intercept(cancel, answering(200, `{"cancelled": true}`))
	check(t, f.chase())
	f.expect(unpaid, stock.Ordered, "the shop took the call but kept the order")
	f.shop.Intercept(cancel, nil)
	check(t, f.chase())
	f.expect(unpaid, stock.Released, "cancelled")
	f.expect(paid, stock.Sold, "overdue, but paid")
	f.expect(inTime, stock.Ordered, "not overdue")
	if calls := f.shop.Calls(cancel); calls != 2 {
		t.Errorf("%d calls to cancel; want 2, both for the unpaid order", calls)
	}
}

func TestThousandsOfOpenOrdersCostPagesNotLookups(t *testing.T) {
	t.Parallel()
	const open = 2000
	f := newFixture(t, pollYAML("id: json:id", changes, `lookup: [{request: POST /graphql, graphql: "query($order: ID!) { id }", orders: json:data.orders}]`))
	check(t, each(make([]int, open), 64, func(*int) error {
		_, e := f.ordered(stock.NewID())
		f.shop.Set(e.ID, []string{"paid", "cancelled"}[e.ID%2])
		return nil
	}))
	f.run(f.Settler, testenv.Redis(t))
	testenv.Eventually(t, "every order to be settled", func() bool { return f.Stats().Applied >= open })
	skus, err := f.books.SKUs(t.Context())
	check(t, err)
	if lookups := f.shop.Calls("POST /graphql"); skus[0].Sold != open/2 || skus[0].Held != 0 || lookups > 0 {
		t.Errorf("%+v after %d lookups; want half sold, none held, and no lookup", skus[0].Level, lookups)
	}
}

func TestAnOrderListedBeforeItsAnswerIsReadAgain(t *testing.T) {
	t.Parallel()
	f := newFixture(t, pollYAML("id: json:id", changes))
	r := f.attempt("ann", "", time.Hour)
	e := f.shop.Add(rig.Entry{Status: "paid", Created: time.Now().Add(-3 * time.Second)})
	f.run(f.Settler, testenv.Redis(t))
	testenv.Eventually(t, "two rounds", func() bool { return f.Stats().Polls >= 2 })
	f.answer(r, stock.Order, e)
	f.await(r, stock.Sold)
	f.shop.Set(e.ID, "cancelled")
	f.await(r, stock.Released)
}

func TestPaging(t *testing.T) {
	t.Parallel()
	f := newFixture(t, pollYAML("id: json:id", changes))
	for target, want := range map[string]string{
		`?page={page}"`: "a b", `?after={cursor}", next: json:next`: "a b", `?unknown={offset}"`: "one page twice",
	} {
		f.shop.Intercept("GET /orders", func(w http.ResponseWriter, r *http.Request) {
			answering(200, map[string]string{
				"page=1": `{"list": [{"id": "a"}]}`, "page=2": `{"list": [{"id": "b"}]}`, "page=3": `{"list": []}`,
				"after=": `{"list": [{"id": "a"}], "next": "x/1"}`, "after=x%2F1": `{"list": [], "next": "y"}`, "after=y": `{"list": [{"id": "b"}], "next": null}`,
				"unknown=0": `{"list": [{"id": "a"}]}`, "unknown=1": `{"list": [{"id": "a"}]}`,
			}[r.URL.RawQuery])(w, r)
		})
		s := f.gateway(pollYAML("id: json:id", `changes: {orders: json:list, request: "GET /orders`+target+`}`))
		var seen []string
		_, err := s.scan(t.Context(), s.rules.Load().shop, time.Now(), func(orders []order) error {
			for _, o := range orders {
				seen = append(seen, o.id)
			}
			return nil
		})
		if got := strings.Join(seen, " "); err == nil && got != want || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s read %q, with the error %v; want %s", target, got, err, want)
		}
	}
}

func TestOneGatewayPollsForAll(t *testing.T) {
	t.Parallel()
	text, server := pollYAML("id: json:id", changes), testenv.Redis(t)
	f := newFixture(t, text)
	pay := func(buyer string) {
		r, e := f.ordered(buyer)
		f.shop.Set(e.ID, "paid")
		f.await(r, stock.Sold)
	}
	stopFirst := f.run(f.Settler, server)
	pay("ann")
	second := f.gateway(text)
	f.run(second, server)
	before := f.Stats().Polls
	testenv.Eventually(t, "20 more rounds", func() bool { return f.Stats().Polls >= before+20 })
	if polls := second.Stats().Polls; polls > 0 {
		t.Errorf("the second gateway polled %d times beside the first", polls)
	}
	stopFirst()
	pay("bob")
	server.Stop()
	third := f.gateway(text)
	f.run(third, server)
	testenv.Eventually(t, "a poll without Redis", func() bool { return third.Stats().Polls > 0 })
	pay("cy")
}
