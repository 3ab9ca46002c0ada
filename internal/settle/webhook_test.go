package settle

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"stockgate/bench/rig"
	"stockgate/stockd/stock"
)

func TestAnyOrderOfArrivalGivesOneResult(t *testing.T) {
	for _, keys := range []string{"id: json:id", "id: json:id, reservation: json:reservation", "id: json:id, cart: json:cart", "id: json:id, buyer: json:user, " + lines} {
		t.Run(keys, func(t *testing.T) {
			t.Parallel()
			f, random := newFixture(t, webhookYAML(keys)), rand.New(rand.NewPCG(4, 4))
			for i := range 20 {
				events := []string{"answer"}
				for range 1 + random.IntN(4) {
					events = append(events, []string{"pending", "pending", "paid", "cancelled", "cancelled", "refunded"}[random.IntN(6)])
				}
				random.Shuffle(len(events), func(a, b int) { events[a], events[b] = events[b], events[a] })

				r := f.attempt(fmt.Sprint("buyer", i), []string{"", fmt.Sprint("cart", i)}[i%2], time.Hour)
				e := f.place(r, "pending")
				for _, event := range events {
					if event == "answer" {
						f.answer(r, stock.Order, e)
					} else {
						f.tell(e, event)
					}
				}
				for _, entry := range f.waiting.take(time.Now().Add(time.Hour)) {
					_, err := f.settle(t.Context(), f.rules.Load(), &entry.order)
					check(t, err)
				}

				want := stock.Ordered
				switch {
				case slices.Contains(events, "paid") && !slices.Contains(events, "refunded"):
					want = stock.Sold
				case slices.Contains(events, "refunded") || slices.Contains(events, "cancelled"):
					want = stock.Released
				}
				f.expect(r, want, fmt.Sprint(events))
			}
		})
	}
}

func TestTheShopDecidesBetweenPaidAndCancelled(t *testing.T) {
	t.Parallel()
	f := newFixture(t, webhookYAML("id: json:id, reservation: json:reservation")+pollYAML("id: json:id", lookupBy("id={order}")))

	r, e := f.ordered("ann")
	f.tell(f.shop.Set(e.ID, "paid"), "paid")
	f.tell(e, "cancelled")
	f.expect(r, stock.Sold, "a stale cancellation")
	f.tell(f.shop.Set(e.ID, "cancelled"), "cancelled")
	f.expect(r, stock.Released, "a paid order is cancelled")

	r, e = f.ordered("bob")
	f.tell(f.shop.Set(e.ID, "cancelled"), "cancelled")
	f.tell(e, "paid")
	f.expect(r, stock.Released, "a stale payment")
	f.tell(f.shop.Set(e.ID, "paid"), "paid")
	f.expect(r, stock.Sold, "a late payment")

	r = f.attempt("cy", "", time.Hour)
	e = f.place(r, "cancelled")
	f.tell(e, "cancelled")
	f.retry(t.Context(), time.Now().Add(time.Hour))
	f.answer(r, stock.Confirm, e)
	f.retry(t.Context(), time.Now().Add(time.Hour))
	f.expect(r, stock.Released, "a cancellation overtakes an answer of sold")
}

func TestAPaymentAfterTheHoldHasExpired(t *testing.T) {
	t.Parallel()
	f := newFixture(t, webhookYAML("reservation: json:reservation"))
	result, err := f.books.Reserve(t.Context(), stock.Request{ID: stock.NewID(), Buyer: "ann", Items: []stock.Item{{SKU: "shoe", Quantity: 1}}})
	check(t, err)
	_, err = f.books.Change(t.Context(), stock.Change{ID: result.Reservation.ID, Action: stock.Release, Reason: stock.ReasonExpired})
	check(t, err)
	f.tell(rig.Entry{Reservation: result.Reservation.ID}, "paid")
	f.expect(result.Reservation, stock.Sold, "the unit was free")
}

func TestNewsOfACartsEarlierOrderLeavesItsNextAlone(t *testing.T) {
	t.Parallel()
	f := newFixture(t, webhookYAML("id: json:id, cart: json:cart, created: json:created"))
	first := f.attempt("ann", "cart", time.Hour)
	e := f.place(first, "pending")
	f.answer(first, stock.Order, e)
	f.tell(e, "cancelled")
	f.expect(first, stock.Released, "cancelled")

	second := f.unanswered("ann", "cart")
	f.tell(e, "cancelled")
	f.expect(second, stock.Ordered, "the first order's cancellation is repeated")
	f.tell(rig.Entry{ID: 1, Cart: "cart", Created: time.Now().Add(-time.Hour)}, "cancelled")
	f.expect(second, stock.Ordered, "an order from before the sale is cancelled")
}

func TestABuyersOrdersAreToldApart(t *testing.T) {
	t.Parallel()
	f := newFixture(t, webhookYAML("id: json:id, buyer: json:user, "+lines))
	first, second := f.attempt("ann", "", time.Hour), f.attempt("ann", "", time.Hour)
	f.tell(rig.Entry{ID: 1, User: "ann", Created: time.Now().Add(-time.Hour), Lines: []rig.Line{{SKU: "shoe", Quantity: 1}}}, "cancelled")
	f.tell(rig.Entry{ID: 2, User: "ann", Created: time.Now(), Lines: []rig.Line{{SKU: "sock", Quantity: 1}}}, "cancelled")
	e := f.place(second, "pending")
	for range 2 {
		f.tell(e, "cancelled")
	}
	f.expect(second, stock.Released, "its order is cancelled")
	f.expect(first, stock.Ordered, "only other orders are cancelled")
}

func TestBodiesThatNameNoSaleOrder(t *testing.T) {
	t.Parallel()
	f := newFixture(t, webhookYAML("id: json:id, "+lines))
	for _, body := range []string{`{}`, `[]`, `null`, `"ping"`, `{"id": {"a": 1}, "status": "paid"}`, `{"id": 7, "status": "shipped"}`, `{"id": 7, "status": "paid", "lines": [{"sku": "sock", "quantity": 0.5}]}`} {
		if refusal := f.post([]byte(body)); refusal != nil {
			t.Errorf("%s: %v; want it acknowledged", body, refusal)
		}
	}
	if stats := f.Stats(); stats.Waiting+int(stats.Applied) > 0 {
		t.Errorf("%+v; want nothing kept or applied", stats)
	}
	if refusal := f.post([]byte(`id=7`)); refusal == nil || refusal.Code != stock.BadRequest {
		t.Errorf("a form gives %v; want bad_request", refusal)
	}
	check(t, f.db.Close())
	if refusal := f.post([]byte(`{"id": 7, "status": "paid", "lines": [{"sku": "shoe", "quantity": 1}]}`)); refusal == nil || refusal.Code != stock.Unavailable {
		t.Errorf("without a ledger it gives %v; want unavailable, so that the sender tries again", refusal)
	}
}
