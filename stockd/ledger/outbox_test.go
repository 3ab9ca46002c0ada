package ledger_test

import (
	"context"
	"strings"
	"sync"
	"time"

	"stockgate/internal/testenv"
	"stockgate/stockd/ledger"
	"stockgate/stockd/stock"
)

var eventScenarios = []func(*world){relaysKeepEachReservationInOrder, failedEventHoldsBackLaterOnes, viewHearsOfEveryDecision}

// deliverAll empties the outbox from both ledgers at once, and returns each
// reservation's events in the order in which they were handed out.
func (w *world) deliverAll() map[string][]stock.EventType {
	var mu sync.Mutex
	seen := map[string][]stock.EventType{}
	together(2, func(i int) {
		for {
			var ids []string
			for _, delivery := range must(w.either(i).LeaseEvents(w.ctx, 7, time.Minute)) {
				event := delivery.Event
				mu.Lock()
				seen[event.Reservation.ID] = append(seen[event.Reservation.ID], event.Type)
				mu.Unlock()
				ids = append(ids, event.ID)
			}
			if ids == nil {
				return
			}
			if err := w.either(i).EventsDelivered(w.ctx, ids); err != nil {
				w.Error(err)
			}
		}
	})
	return seen
}

func relaysKeepEachReservationInOrder(w *world) {
	w.put("A", 10, 1)
	w.crowd(12, func(i int) stock.Request { return ask(buyer(i), "A") })
	want := map[string][]stock.EventType{}
	var changes []stock.Change
	for _, id := range w.find(stock.Query{}) {
		want[id] = []stock.EventType{stock.EventHeld, stock.EventOrdered, stock.EventSold, stock.EventRefunded}
		for _, action := range []stock.Action{stock.Order, stock.Order, stock.Confirm, stock.Confirm, stock.Refund} {
			changes = append(changes, stock.Change{ID: id, Action: action})
		}
	}
	w.a.Together(w.ctx, nil, changes)
	same(w, "events", w.deliverAll(), want)
	same(w, "rows left", w.rows("outbox"), 0)
}

func failedEventHoldsBackLaterOnes(w *world) {
	w.put("A", 10, 1)
	id := w.buy("ann", "A")
	lease := func(want int) []stock.Delivery {
		w.Helper()
		deliveries := must(w.a.LeaseEvents(w.ctx, 10, time.Minute))
		same(w, "deliveries", len(deliveries), want)
		return deliveries
	}
	first := lease(1)[0].Event
	same(w, "the first event's state", first.Reservation.State, stock.Held)
	lease(0)
	w.advance(time.Minute)
	same(w, "after the lease", lease(1)[0].Event, first)
	w.ok(w.a.RetryEvent(w.ctx, first.ID, time.Hour, "status 500"))
	w.advance(time.Minute)
	lease(0)
	w.advance(time.Hour)
	same(w, "the retry", lease(1)[0], stock.Delivery{Event: first, Failures: 1, LastError: "status 500"})

	w.ok(w.a.BuryEvent(w.ctx, first.ID, strings.Repeat("鞋", 2000)))
	w.reserve(done, ask("bob", "A"))
	second := lease(1)[0].Event
	w.ok(w.a.BuryEvent(w.ctx, second.ID, "status 410"))
	pending, dead, err := w.b.EventBacklog(w.ctx)
	w.ok(err)
	same(w, "pending and dead", [2]int64{pending, dead}, [2]int64{1, 2})
	page := must(w.b.DeadEvents(w.ctx, "", 1))
	same(w, "the first page", page.Deliveries[0].Event, first)
	same(w, "the second page", must(w.b.DeadEvents(w.ctx, page.Next, 1)),
		stock.DeadLetters{Deliveries: []stock.Delivery{{Event: second, Failures: 1, LastError: "status 410"}}})

	same(w, "replayed by id", must(w.b.ReplayEvents(w.ctx, first.ID, "unknown")), 1)
	same(w, "delivered", w.deliverAll(), map[string][]stock.EventType{id: {stock.EventHeld, stock.EventSold}})
	same(w, "replayed in all", must(w.b.ReplayEvents(w.ctx)), 1)
	w.ok(w.a.BuryEvent(w.ctx, lease(1)[0].Event.ID, "status 410"))
	w.advance(ledger.DefaultRetention)
	w.ok(w.a.Prune(w.ctx))
	same(w, "rows after the retention", w.rows("outbox"), 0)
}

// gatedView keeps what it is told, but not before its gate is open.
type gatedView struct {
	gate    sync.RWMutex
	mu      sync.Mutex
	latest  stock.SKU
	decided int
}

func (v *gatedView) Publish(_ context.Context, levels []stock.SKU, decided []stock.Claim) error {
	v.gate.RLock()
	defer v.gate.RUnlock()
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, level := range levels {
		if level.Version > v.latest.Version {
			v.latest = level
		}
	}
	v.decided += len(decided)
	return nil
}

func viewHearsOfEveryDecision(w *world) {
	view := &gatedView{}
	w.start(ledger.Options{View: view})
	w.strategy = stock.Conditional
	w.put("A", 10, 1)
	same(w, "after the edit", view.latest, w.sku("A"))
	view.gate.Lock()
	for round := range 3 {
		w.crowd(10, func(i int) stock.Request { return ask(buyer(10*round+i), "A") })
	}
	view.gate.Unlock()
	stored := w.sku("A")
	testenv.Eventually(w, "the view to catch up", func() bool {
		view.mu.Lock()
		defer view.mu.Unlock()
		return view.decided == 30 && view.latest.Level == stored.Level
	})
	same(w, "events that nobody asked for", w.rows("outbox"), 0)
}
