package settle

import (
	"net/http"
	"testing"
	"time"

	"stockgate/bench/rig"
	"stockgate/stockd/stock"
)

// end closes a cart's attempt with no order id.
func (f *fixture) end(r stock.Reservation, action stock.Action) {
	f.Helper()
	result, err := f.books.Change(f.Context(), stock.Change{ID: r.ID, Action: action, Attempt: r.Attempt.ID})
	check(f, err)
	if result.Refusal != nil {
		f.Fatal(result.Refusal)
	}
}

func TestAnOrderReadDuringItsCartsCheckoutIsNotBelieved(t *testing.T) {
	t.Parallel()
	f := newFixture(t, pollYAML("cart: json:cart", changes))
	polled := func(r stock.Reservation, says status, at time.Time) {
		_, err := f.settle(t.Context(), f.rules.Load(), &order{cart: r.Cart, status: says, askedAt: at})
		check(t, err)
	}
	for action, after := range map[stock.Action]stock.State{stock.Hold: stock.Held, stock.Release: stock.Released} {
		r := f.attempt("ann", string(action), time.Hour)
		during := time.Now()
		polled(r, paid, during)
		f.expect(r, stock.Ordered, "the card is being tried")
		f.end(r, action)
		for _, says := range []status{paid, ordered, cancelled} {
			polled(r, says, during)
			f.expect(r, after, says.String()+" was read before the decline")
		}
		polled(r, paid, time.Now())
		f.expect(r, stock.Sold, "paid was read after the checkout")
	}
}

func TestAWebhookDuringACartsCheckoutIsCheckedAfterIt(t *testing.T) {
	t.Parallel()
	f := newFixture(t, webhookYAML("cart: json:cart")+pollYAML("cart: json:cart", lookupBy("cart={cart}")))
	declined, accepted := f.attempt("ann", "declined", time.Hour), f.attempt("bob", "accepted", time.Hour)
	f.tell(rig.Entry{Cart: declined.Cart}, "paid")
	f.tell(f.place(accepted, "paid"), "paid")
	f.end(declined, stock.Hold)
	f.end(accepted, stock.Order)
	f.retry(t.Context(), time.Now().Add(time.Hour))
	f.expect(declined, stock.Held, "the shop has deleted the order")
	f.expect(accepted, stock.Sold, "the shop has kept the order")
}

func TestAnOrderWithoutTheItemsRevivesNoReservation(t *testing.T) {
	t.Parallel()
	f := newFixture(t, webhookYAML("id: json:cart, cart: json:cart, reservation: json:reservation, "+lines))
	r := f.attempt("ann", "cart", time.Hour)
	f.end(r, stock.Release)
	sock, shoe := rig.Line{SKU: "sock", Quantity: 1}, rig.Line{SKU: "shoe", Quantity: 1}
	f.tell(rig.Entry{Cart: r.Cart, Lines: []rig.Line{sock}}, "paid")
	f.tell(rig.Entry{Reservation: r.ID, Lines: []rig.Line{sock}}, "paid")
	f.expect(r, stock.Released, "the buyer paid for the rest")
	f.tell(rig.Entry{Cart: r.Cart, Lines: []rig.Line{sock, shoe}}, "paid")
	f.expect(r, stock.Sold, "a late payment for the shoe")
}

func TestAnOverdueCartWithNoOrderIsReleased(t *testing.T) {
	t.Parallel()
	f := newFixture(t, pollYAML("cart: json:cart", lookupBy("cart={cart}")))
	ordered := func(cart string) stock.Reservation {
		r := f.attempt(cart, cart, time.Hour)
		f.end(r, stock.Order)
		return r
	}
	chase := func() {
		time.Sleep(2 * f.rules.Load().patience)
		check(t, f.chase())
	}
	inTime := ordered("in-time")
	_, err := f.books.PutSKUs(t.Context(), []stock.SKUUpdate{{SKU: "shoe", Hold: new(stock.Duration(time.Millisecond))}}, false)
	check(t, err)
	r := ordered("overdue")

	lock := stock.CartLock{Cart: r.Cart, Owner: stock.NewID(), Until: time.Now().Add(time.Hour)}
	_, err = f.books.LockCart(t.Context(), lock)
	check(t, err)
	chase()
	f.expect(r, stock.Ordered, "a request has the cart")
	check(t, f.books.UnlockCart(t.Context(), lock))

	f.shop.Intercept("GET /orders", func(w http.ResponseWriter, request *http.Request) {
		if request.URL.Query().Get("cart") == r.Cart {
			ordered(r.Cart)
		}
		answering(200, `{"data": {"count": 0, "orders": []}}`)(w, request)
	})
	chase()
	f.expect(r, stock.Ordered, "a whole checkout came during the lookup")

	f.shop.Intercept("GET /orders", nil)
	unplaced := ordered("unplaced")
	f.place(unplaced, "cart")
	chase()
	f.expect(r, stock.Released, "the shop has no order")
	f.expect(unplaced, stock.Released, "the shop has only a cart")
	f.expect(inTime, stock.Ordered, "not overdue")
	if grant, err := f.books.LockCart(t.Context(), lock); !grant.Granted {
		t.Errorf("the cart is left locked: %v", err)
	}
}
