package ledger_test

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"stockgate/stockd/ledger"
	"stockgate/stockd/stock"
)

var adminScenarios = []func(*world){
	putKeepsWhatIsLeftOut, importIsAllOrNothing, aliasLeadsToOneSKU, addIsSafeToRepeat, saleSharesItsTerms,
	secondSaleStartsAfresh, catalogSendsOnlyChanges, snapshotNamesEveryHolder, lookupsArePaged,
	pruningKeepsSumsAndLimits, purgeErasesBuyers, auditFindsATamperedCount, liveSKUsAreTheActiveOnes,
}

func putKeepsWhatIsLeftOut(w *world) {
	w.update(stock.SKUUpdate{SKU: "A", Total: new(int64(5))})
	same(w, "defaults", w.sku("A").Terms, stock.Terms{
		SKU: "A", PerBuyer: 1, Hold: stock.Duration(30 * time.Minute), Strategy: stock.ForUpdate, Mode: stock.Direct,
	})
	w.update(stock.SKUUpdate{SKU: "A", PerBuyer: new(int64(2))})
	w.buy("ann", "A:2")
	w.reserve(done, ask("bob", "A"))
	same(w, "too low", w.tryUpdate(stock.SKUUpdate{SKU: "A", Total: new(int64(2))}).Error(),
		"conflict: total cannot be 2: 1 are held and 2 sold, so it must be at least 3")
	w.update(stock.SKUUpdate{SKU: "A", Total: new(int64(3))})
	w.counts("A", 0, 1, 2)
	before := w.sku("A")
	for _, bad := range []stock.SKUUpdate{
		{Total: new(int64(-1))}, {PerBuyer: new(int64(0))}, {Floor: new(int64(-1))}, {Hold: new(stock.Duration(0))},
		{Strategy: new(stock.Strategy("hope"))}, {Mode: new(stock.Mode(""))}, {Aliases: &[]string{""}}, {Sale: new("a\tb")},
		{WindowUpdate: stock.WindowUpdate{StartsAt: new(w.now()), EndsAt: new(w.now())}},
		{WindowUpdate: stock.WindowUpdate{EndsAt: new(w.now().AddDate(9000, 0, 0))}},
	} {
		bad.SKU = "A"
		same(w, "a bad update", codeOf(w.tryUpdate(bad)), stock.BadRequest)
	}
	w.update(stock.SKUUpdate{SKU: "A", Total: new(int64(3))})
	same(w, "the SKU", w.sku("A"), before)
}

func manySKUs(n int, total int64) []stock.SKUUpdate {
	updates := make([]stock.SKUUpdate, n)
	for i := range updates {
		updates[i] = stock.SKUUpdate{SKU: "sku-" + buyer(i), Total: new(total + int64(i))}
	}
	return updates
}

func importIsAllOrNothing(w *world) {
	updates := manySKUs(520, 0)
	same(w, "a dry run", must(w.a.PutSKUs(w.ctx, updates, true))[519].Available, 519)
	refusal, _ := errors.AsType[*stock.Refusal](w.tryUpdate(append(updates, stock.SKUUpdate{SKU: "no total"})...))
	same(w, "the refusal", refusal, &stock.Refusal{Code: stock.BadRequest, Detail: "a new SKU needs a total", SKU: "no total"})
	same(w, "a SKU twice", codeOf(w.tryUpdate(updates[0], updates[0])), stock.BadRequest)
	same(w, "stored", len(must(w.a.SKUs(w.ctx))), 0)
	w.ok(w.tryUpdate(updates...))
	second := must(w.a.PutSKUs(w.ctx, manySKUs(520, 10), false))
	slices.SortFunc(second, func(a, b stock.SKU) int { return strings.Compare(a.SKU, b.SKU) })
	same(w, "stored", must(w.b.SKUs(w.ctx)), second)
}

func aliasLeadsToOneSKU(w *world) {
	alias := func(sku string, aliases ...string) stock.SKUUpdate {
		return stock.SKUUpdate{SKU: sku, Total: new(int64(1)), Aliases: &aliases}
	}
	w.ok(w.tryUpdate(alias("A", "1"), alias("B", "2")))
	for _, clash := range [][]stock.SKUUpdate{{alias("C", "1")}, {alias("C", "A")}, {alias("1")}, {alias("C", "3"), alias("D", "3")}} {
		same(w, "a clash", codeOf(w.tryUpdate(clash...)), stock.Conflict)
	}
	w.ok(w.tryUpdate(alias("A", "2"), alias("B", "1", "1")))
	same(w, "swapped", w.sku("B").Aliases, []string{"1"})
}

func addIsSafeToRepeat(w *world) {
	w.put("A", 1, 1)
	add := func(i int, sku string, quantity int64) stock.Code {
		_, err := w.either(i).Add(w.ctx, stock.Addition{ID: "restock", SKU: sku, Quantity: quantity})
		return codeOf(err)
	}
	codes := make([]stock.Code, 6)
	together(6, func(i int) { codes[i] = add(i, "A", 5) })
	same(w, "repeats", tally(codes), map[stock.Code]int{done: 6})
	same(w, "mistakes", []stock.Code{add(0, "A", 6), add(0, "Z", 5), add(0, "A", 0)},
		[]stock.Code{stock.KeyReused, stock.UnknownSKU, stock.BadRequest})
	w.counts("A", 6, 0, 0)
}

func (w *world) putSale(name string, window stock.WindowUpdate, skus ...string) {
	update := stock.SaleUpdate{Name: name, WindowUpdate: window}
	if skus != nil {
		update.SKUs = &skus
	}
	must(w.a.PutSale(w.ctx, update))
}

func saleSharesItsTerms(w *world) {
	w.put("A", 9, 9)
	w.put("B", 9, 9)
	_, err := w.a.PutSale(w.ctx, stock.SaleUpdate{Name: "drop", SKUs: &[]string{"A", "Z"}})
	same(w, "an unknown SKU", codeOf(err), stock.UnknownSKU)
	w.putSale("drop", stock.WindowUpdate{Paused: new(true)}, "B", "A")
	same(w, "sales", must(w.b.Sales(w.ctx)), []stock.Sale{{Name: "drop", SKUs: []string{"A", "B"}, PerBuyer: 1, Window: stock.Window{Paused: true}}})
	w.reserve(stock.Paused, ask("ann", "A"))
	w.putSale("drop", stock.WindowUpdate{Paused: new(false)})
	held := w.reserve(done, ask("ann", "A"))
	w.reserve(stock.BuyerLimit, ask("ann", "B"))
	same(w, "holdings", must(w.a.Holdings(w.ctx, "B")), map[string]int64{"ann": 1})
	same(w, "named holdings", must(w.a.Holdings(w.ctx, "B", "ann", "bob")), map[string]int64{"ann": 1})
	same(w, "its own limit", codeOf(w.tryUpdate(stock.SKUUpdate{SKU: "A", PerBuyer: new(int64(2))})), stock.Conflict)

	w.putSale("drop", stock.WindowUpdate{}, "B")
	same(w, "the limit outside the sale", w.sku("A").PerBuyer, 9)
	w.act(done, stock.Release, held.ID)
	w.reserve(done, ask("ann", "B"))
}

func secondSaleStartsAfresh(w *world) {
	w.put("A", 9, 1)
	window := func(update stock.WindowUpdate) { w.update(stock.SKUUpdate{SKU: "A", WindowUpdate: update}) }
	first := w.buy("ann", "A")
	window(stock.WindowUpdate{EndsAt: new(w.now())})
	window(stock.WindowUpdate{EndsAt: new(w.now().Add(time.Minute))})
	w.reserve(stock.BuyerLimit, ask("ann", "A"))
	w.advance(time.Hour)
	window(stock.WindowUpdate{StartsAt: new(w.now()), EndsAt: new(time.Time{})})
	w.buy("ann", "A")
	w.change(done, stock.Change{ID: first, Action: stock.Refund, Restock: true})
	w.reserve(stock.BuyerLimit, ask("ann", "A"))
	w.ok(w.b.Restart(w.ctx, stock.Scope{SKU: "A"}))
	w.buy("ann", "A")
	w.putSale("spring", stock.WindowUpdate{}, "A")
	w.buy("ann", "A")
	w.ok(w.b.Restart(w.ctx, stock.Scope{Sale: "spring"}))
	w.buy("ann", "A")
	w.ok(w.a.Prune(w.ctx))
	w.reserve(stock.BuyerLimit, ask("ann", "A"))
	same(w, "an unknown sale", codeOf(w.b.Restart(w.ctx, stock.Scope{Sale: "autumn"})), stock.NotFound)
}

func catalogSendsOnlyChanges(w *world) {
	w.put("A", 9, 1)
	w.put("B", 9, 1)
	first := must(w.b.Catalog(w.ctx, ""))
	same(w, "all", first, stock.Catalog{Tag: first.Tag, SKUs: []stock.Terms{w.sku("A").Terms, w.sku("B").Terms}})
	w.buy("ann", "A")
	w.put("A", 20, 1)
	same(w, "after new counts", must(w.b.Catalog(w.ctx, first.Tag)), stock.Catalog{Tag: first.Tag, Unchanged: true})
	w.put("B", 9, 2)
	second := must(w.b.Catalog(w.ctx, first.Tag))
	same(w, "after an edit", second, stock.Catalog{Tag: second.Tag, Partial: true, SKUs: []stock.Terms{w.sku("B").Terms}})
	for _, foreign := range []string{"1" + first.Tag, second.Tag + "0", "nonsense"} {
		all := must(w.b.Catalog(w.ctx, foreign))
		same(w, "all for the tag "+foreign, !all.Partial && len(all.SKUs) == 2, true)
	}
}

func snapshotNamesEveryHolder(w *world) {
	w.put("A", 9, 1)
	w.put("B", 9, 1)
	hashes := func(names ...string) []uint64 {
		var all []uint64
		for _, name := range names {
			all = append(all, stock.HolderHash(name))
		}
		return slices.Sorted(slices.Values(all))
	}
	w.buy("not a holder", "A")
	w.act(done, stock.Release, w.reserve(done, keyed("k", ask("keyed", "B"))).ID)
	gone := w.act(done, stock.Release, w.reserve(done, ask("gone", "B")).ID)
	request := ask("ann", "A B")
	request.Cart = "cart"
	held := w.reserve(done, request)
	first := must(w.b.Snapshot(w.ctx, "B", 0))
	same(w, "first", first, stock.Snapshot{SKU: w.sku("B"), Holders: hashes("keyed", "ann", "cart")})
	w.act(done, stock.Confirm, held.ID)
	same(w, "nobody joined", must(w.b.Snapshot(w.ctx, "B", first.SKU.Version)), stock.Snapshot{SKU: w.sku("B"), SameHolders: true})
	w.act(done, stock.Confirm, gone.ID)
	same(w, "one joined", must(w.b.Snapshot(w.ctx, "B", first.SKU.Version)).Holders, hashes("keyed", "ann", "cart", "gone"))
	_, err := w.b.Snapshot(w.ctx, "Z", 0)
	same(w, "an unknown SKU", codeOf(err), stock.UnknownSKU)
}

func lookupsArePaged(w *world) {
	w.put("A", 99, 99)
	w.put("B", 99, 99)
	must(w.a.PutSale(w.ctx, stock.SaleUpdate{Name: "drop", SKUs: &[]string{"B"}, PerBuyer: new(int64(99))}))
	want := map[stock.Query][]string{{OrderID: "none"}: nil, {SKU: "drop"}: nil, {Sale: "1"}: nil}
	for i := range 12 {
		cart := []string{"A", "B", "A B"}[i%3]
		r := w.reserve(done, keyed(buyer(i), ask(buyer(i%2), cart)))
		if i%4 > 0 {
			r = w.change(done, stock.Change{ID: r.ID, Action: []stock.Action{"", stock.Order, stock.Confirm, stock.Release}[i%4], OrderID: buyer(i % 5)})
		}
		queries := []stock.Query{{}, {Buyer: r.Buyer}, {State: r.State}, {Buyer: r.Buyer, State: r.State}}
		if r.OrderID != "" {
			queries = append(queries, stock.Query{OrderID: r.OrderID})
		}
		for _, item := range r.Items {
			queries = append(queries, stock.Query{SKU: item.SKU}, stock.Query{SKU: item.SKU, State: r.State}, stock.Query{SKU: item.SKU, Buyer: r.Buyer})
		}
		if cart != "A" {
			queries = append(queries, stock.Query{Sale: "drop"})
		}
		for _, query := range queries {
			want[query] = slices.Insert(want[query], 0, r.ID)
		}
	}
	for query, ids := range want {
		query.Limit = 2
		same(w, "ids", w.find(query), ids)
	}
	_, err := w.a.Find(w.ctx, stock.Query{State: "lost"})
	same(w, "an unknown state", codeOf(err), stock.BadRequest)
}

func pruningKeepsSumsAndLimits(w *world) {
	w.put("A", 3, 1)
	w.put("B", 3, 1)
	w.buy("ann", "A B")
	w.act(done, stock.Release, w.reserve(done, ask("bob", "A")).ID)
	owed := w.act(done, stock.Release, w.reserve(done, ask("cy", "A")).ID)
	ordered := w.reserve(done, w.forwarded(ask("cy", "A")))
	w.act(stock.BuyerLimit, stock.Confirm, owed.ID)
	w.advance(ledger.DefaultRetention)
	recent := w.buy("dee", "A")
	w.ok(w.a.Prune(w.ctx))
	same(w, "kept", w.find(stock.Query{}), []string{recent, ordered.ID, owed.ID})
	w.counts("A", 0, 1, 2)
	w.reserve(stock.BuyerLimit, ask("ann", "B"))
	same(w, "rows of tags and holdings", [2]int{w.rows("tags"), w.rows("holdings")}, [2]int{0, 4})
}

func (w *world) rows(table string) (n int) {
	w.ok(w.dbs[0].SQL().QueryRowContext(w.ctx, "SELECT COUNT(*) FROM "+table).Scan(&n))
	return n
}

func purgeErasesBuyers(w *world) {
	w.put("A", 9, 1)
	w.put("other", 9, 1)
	w.putSale("drop", stock.WindowUpdate{}, "A")
	purge := func() (int64, stock.Code) {
		purged, err := w.b.Purge(w.ctx, stock.Scope{Sale: "drop"})
		return purged, codeOf(err)
	}
	kept := w.buy("bob", "other")
	sold := w.change(done, stock.Change{ID: w.reserve(done, keyed("k", ask("ann", "A"))).ID, Action: stock.Confirm, OrderID: "7"})
	held := w.reserve(done, ask("cy", "A"))
	for step, prepare := range []func(){
		func() {}, // the sale has not ended
		func() { w.putSale("drop", stock.WindowUpdate{EndsAt: new(w.now())}) }, // events wait
		func() { w.deliverAll() }, // one is held
	} {
		prepare()
		purged, code := purge()
		same(w, "purged and refused", purged == int64(step/2) && code == stock.Conflict, true)
	}
	w.act(done, stock.Release, held.ID)
	w.deliverAll()
	purged, code := purge()
	same(w, "the last one", purged == 1 && code == done, true)
	sold.Buyer, sold.Key, sold.OrderID = "", "", ""
	same(w, "what is left", must(w.a.Get(w.ctx, sold.ID)), sold)
	same(w, "another SKU's buyer", w.find(stock.Query{Buyer: "bob"}), []string{kept})
	same(w, "rows of tags and holdings", [2]int{w.rows("tags"), w.rows("holdings")}, [2]int{0, 1})
	w.change(done, stock.Change{ID: sold.ID, Action: stock.Refund, Restock: true})
	w.counts("A", 9, 0, 0)
}

func auditFindsATamperedCount(w *world) {
	w.put("A", 9, 2)
	w.buy("ann", "A:2")
	if w.dbs[0].Exec("UPDATE skus SET sold = 10, available = -1") == nil {
		w.Fatal("the database accepted an oversold SKU")
	}
	w.ok(w.dbs[0].Exec("UPDATE skus SET sold = 1, available = 8"))
	same(w, "differences", must(w.a.Audit(w.ctx)).Differences, []stock.Difference{
		{SKU: "A", Count: "sold", Recorded: 1, Expected: 2}, {SKU: "A", Count: "available", Recorded: 8, Expected: 7},
	})
	w.ok(w.dbs[0].Exec("UPDATE skus SET sold = 2, available = 7"))
}

func liveSKUsAreTheActiveOnes(w *world) {
	w.put("selling", 9, 1)
	w.put("idle", 9, 1)
	w.update(stock.SKUUpdate{SKU: "queued", Total: new(int64(1)), Mode: new(stock.Queued)})
	w.advance(time.Hour)
	w.buy("ann", "selling")
	w.ok(w.tryUpdate(manySKUs(1000, 1)...))
	live := map[string]bool{}
	for _, sku := range must(w.a.LiveSKUs(w.ctx)) {
		live[strings.Split(sku.SKU, "-")[0]] = true
	}
	same(w, "live", slices.Sorted(maps.Keys(live)), []string{"queued", "selling", "sku"})
}
