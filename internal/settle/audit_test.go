package settle

import (
	"slices"
	"testing"
	"time"

	"stockgate/bench/rig"
	"stockgate/stockd/stock"
)

func TestAudit(t *testing.T) {
	t.Parallel()
	f := newFixture(t, pollYAML("id: json:id, "+lines, changes, lookupBy("id={order}")))
	shoes := func(n int) []rig.Line { return []rig.Line{{SKU: "shoe", Quantity: n}} }
	purchase := func(action stock.Action, e rig.Entry) {
		r := f.attempt(stock.NewID(), "", time.Hour)
		if e.ID == 0 {
			e = f.shop.Add(e)
		}
		f.answer(r, action, e)
	}
	f.shop.Add(rig.Entry{Status: "paid", Lines: shoes(1), Created: time.Now().Add(-time.Hour)}) // before the sale
	f.shop.Add(rig.Entry{Status: "paid", Lines: []rig.Line{{SKU: "sock", Quantity: 1}}})
	f.attempt("in flight", "", time.Hour)
	purchase(stock.Confirm, rig.Entry{Status: "paid", Lines: shoes(1)})
	purchase(stock.Order, rig.Entry{Status: "pending", Lines: shoes(1)})
	purchase(stock.Release, rig.Entry{Status: "cancelled", Lines: shoes(1)})

	purchase(stock.Release, rig.Entry{Status: "pending", Lines: shoes(1)})
	purchase(stock.Confirm, rig.Entry{Status: "cancelled", Lines: shoes(1)})
	purchase(stock.Confirm, rig.Entry{Status: "paid", Lines: shoes(9)})
	purchase(stock.Order, rig.Entry{Status: "paid", Lines: shoes(1)})
	purchase(stock.Confirm, rig.Entry{ID: 404})
	f.shop.Add(rig.Entry{Status: "paid", Lines: shoes(2)})

	// With patience, all of this is too recent to judge.
	rules := f.rules.Load()
	rules.patience = time.Hour
	audit, err := f.Audit(t.Context())
	if check(t, err); audit.Count != 0 || audit.Orders != 10 {
		t.Errorf("in a live sale: %+v; want 10 orders and no mismatch", audit)
	}

	rules.patience = 0
	time.Sleep(time.Second + 2*rules.shop.every) // the shop is asked by whole seconds
	audit, err = f.Audit(t.Context())
	check(t, err)
	var got []string
	for _, m := range audit.Mismatches {
		got = append(got, m.Ledger+" / "+m.Shop)
	}
	want := []string{
		"no reservation / paid (2 of shoe)",
		"released (1 of shoe) / ordered (1 of shoe)",
		"sold (1 of shoe) / cancelled (1 of shoe)",
		"sold (1 of shoe) / paid (9 of shoe)",
		"ordered (1 of shoe) / paid (1 of shoe)",
		"sold (1 of shoe) / no such order",
	}
	if !slices.Equal(got, want) || f.Stats().Applied > 0 {
		t.Errorf("mismatches are\n%q; want\n%q, and nothing changed", got, want)
	}

	f.shop.Intercept("GET /orders", answering(503, ""))
	if _, err := f.Audit(t.Context()); err == nil {
		t.Error("an audit passed without the shop's orders")
	}
}
