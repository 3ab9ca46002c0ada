package ledger_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"stockgate/stockd/stock"
)

// model is the ledger at its plainest: a list, with every sum counted anew.
type model struct {
	totals  map[string]int64
	entries []*modelEntry
}

type modelEntry struct {
	stock.Request
	state             stock.State
	expires           time.Time
	refunded, owed    bool
	restocked, refund map[string]int64
	refundIDs         map[string]bool
}

const modelLimit = 3

// group is what shares a buyer limit: A and B are in one sale.
func group(sku string) bool { return sku == "C" }

func (m *model) units(counts func(e *modelEntry, sku string) bool) (units int64) {
	for _, e := range m.entries {
		for _, item := range e.Items {
			if e.state != stock.Released && counts(e, item.SKU) {
				units += item.Quantity - e.restocked[item.SKU]
			}
		}
	}
	return units
}

func (m *model) fits(request stock.Request) bool {
	wanted := map[bool]int64{}
	for _, item := range request.Items {
		wanted[group(item.SKU)] += item.Quantity
		has := m.units(func(e *modelEntry, sku string) bool { return e.Buyer == request.Buyer && group(sku) == group(item.SKU) })
		taken := m.units(func(_ *modelEntry, sku string) bool { return sku == item.SKU })
		if has+wanted[group(item.SKU)] > modelLimit || taken+item.Quantity > m.totals[item.SKU] {
			return false
		}
	}
	return true
}

// reserve returns the id of the reservation that the buyer gets, if any.
func (m *model) reserve(request stock.Request, now time.Time) string {
	for _, e := range m.entries {
		if e.ID == request.ID {
			return e.ID
		}
	}
	for _, e := range slices.Backward(m.entries) {
		equal := slices.Equal(e.Items, request.Items)
		switch {
		case e.Buyer != request.Buyer:
		case request.Key != "" && e.Key == request.Key && !equal:
			return ""
		case request.Key != "" && e.Key == request.Key, request.Key == "" && equal && e.state == stock.Held:
			return e.ID
		}
	}
	if !m.fits(request) {
		return ""
	}
	m.entries = append(m.entries, &modelEntry{
		Request: request, state: stock.Held, expires: now.Add(stock.DefaultHold),
		restocked: map[string]int64{}, refund: map[string]int64{}, refundIDs: map[string]bool{},
	})
	return request.ID
}

// change reports whether the change is accepted.
func (m *model) change(e *modelEntry, c stock.Change) bool {
	open := e.state == stock.Held || e.state == stock.Ordered
	switch {
	case c.Action == stock.Refund:
		return e.refundOne(c)
	case c.Action == stock.Order && open:
		e.state = stock.Ordered
	case c.Action == stock.Release && e.state != stock.Sold:
		e.state = stock.Released
	case c.Action == stock.Confirm && e.state == stock.Released && !e.refunded:
		if e.owed = !m.fits(e.Request); e.owed {
			return false
		}
		e.state = stock.Sold
	case c.Action == stock.Confirm && open:
		e.state = stock.Sold
	default:
		return e.state == stock.Sold && c.Action != stock.Release
	}
	return true
}

func (e *modelEntry) refundOne(c stock.Change) bool {
	sku := c.Items[0].SKU
	if e.refundIDs[c.RefundID] {
		return true
	}
	all := func(done map[string]int64) bool {
		return !slices.ContainsFunc(e.Items, func(item stock.Item) bool { return done[item.SKU] < item.Quantity })
	}
	if e.state != stock.Sold && !e.owed || slices.Contains(e.Items, stock.Item{SKU: sku, Quantity: e.refund[sku]}) {
		return false
	}
	e.refundIDs[c.RefundID], e.refunded = true, true
	e.refund[sku]++
	if c.Restock && e.state == stock.Sold {
		e.restocked[sku]++
	}
	if e.owed = e.owed && !all(e.refund); all(e.restocked) {
		e.state = stock.Released
	}
	return true
}

// ledgerFollowsTheModel sends seeded operations and repeats, a few to a batch.
func ledgerFollowsTheModel(w *world) {
	seed := uint64(slices.Index(strategies, w.strategy))
	w.Logf("seed %d", seed)
	random := rand.New(rand.NewPCG(seed, 1))
	m := &model{totals: map[string]int64{"A": 6, "B": 6, "C": 6}}
	for sku, total := range m.totals {
		w.put(sku, total, modelLimit)
	}
	must(w.a.PutSale(w.ctx, stock.SaleUpdate{Name: "pair", SKUs: &[]string{"A", "B"}, PerBuyer: new(int64(modelLimit))}))
	for step := range 100 {
		l := w.either(random.IntN(2))
		if random.IntN(2) == 0 {
			w.either(step).Forget()
		}
		switch roll := random.IntN(20); {
		case roll < 8 || len(m.entries) == 0:
			w.modelReserves(m, random, step)
		case roll < 17:
			w.modelChanges(m, random, step)
		case roll < 19:
			sku := []string{"A", "B", "C"}[random.IntN(3)]
			must(l.Add(w.ctx, stock.Addition{ID: fmt.Sprint(step), SKU: sku, Quantity: 2}))
			m.totals[sku] += 2
		default:
			w.advance(stock.DefaultHold / 2)
			w.ok(l.Expire(w.ctx))
			for _, e := range m.entries {
				if e.state == stock.Held && !w.now().Before(e.expires) {
					e.state = stock.Released
				}
			}
		}
		for _, got := range must(l.SKUs(w.ctx)) {
			held := m.units(func(e *modelEntry, sku string) bool { return sku == got.SKU && e.state != stock.Sold })
			sold := m.units(func(e *modelEntry, sku string) bool { return sku == got.SKU && e.state == stock.Sold })
			total := m.totals[got.SKU]
			same(w, fmt.Sprintf("step %d: %s", step, got.SKU), got.Level,
				stock.Level{Total: total, Available: total - held - sold, Held: held, Sold: sold, Version: got.Version})
		}
	}
}

// The jobs of one batch name the same SKUs, so they share a lane and keep their order.
func (w *world) modelReserves(m *model, random *rand.Rand, step int) {
	skus := []string{"A", "B", "C", "A B", "B C"}[random.IntN(5)]
	var requests []stock.Request
	for i := range 1 + random.IntN(4) {
		requests = append(requests, keyed([]string{"", "", "k1", "k2", stock.NewID()}[random.IntN(5)], ask(buyer(random.IntN(6)), skus)))
		requests[i].Items[0].Quantity += random.Int64N(2)
	}
	if len(m.entries) > 0 && random.IntN(3) == 0 {
		requests = append(requests, m.entries[random.IntN(len(m.entries))].Request)
	}
	results, errs := w.either(step).Together(w.ctx, requests, nil)
	for i, request := range requests {
		w.ok(errs[i])
		if results[i].Refusal != nil {
			results[i].Reservation.ID = ""
		}
		same(w, fmt.Sprintf("step %d: %+v", step, request), results[i].Reservation.ID, m.reserve(request, w.now()))
	}
}

func (w *world) modelChanges(m *model, random *rand.Rand, step int) {
	e := m.entries[random.IntN(len(m.entries))]
	changes := make([]stock.Change, 1+random.IntN(3))
	for i := range changes {
		changes[i] = stock.Change{ID: e.ID, Action: []stock.Action{stock.Order, stock.Confirm, stock.Release, stock.Refund}[random.IntN(4)]}
		if c := &changes[i]; c.Action == stock.Refund {
			c.Items, c.Restock = items(e.Items[random.IntN(len(e.Items))].SKU), random.IntN(4) > 0
			c.RefundID = fmt.Sprint(c.Items, c.Restock, random.IntN(2))
		}
	}
	results, errs := w.either(step).Together(w.ctx, nil, changes)
	for i, change := range changes {
		w.ok(errs[i])
		accepted, got := m.change(e, change), results[i]
		same(w, fmt.Sprintf("step %d: %+v: accepted, state and owed", step, change),
			fmt.Sprint(got.Refusal == nil, got.Reservation.State, got.Reservation.NeedsRefund), fmt.Sprint(accepted, e.state, e.owed))
	}
}
