package ledger_test

import (
	"fmt"
	"sync/atomic"

	"stockgate/stockd/stock"
)

// crowds run under each strategy, with buyers on both ledgers at once.
var crowds = []func(*world){
	crowdGetsExactlyTheStock, buyersOfThreeLeaveOne, oneBuyerAskingFiftyTimesHoldsOne, doubleClicksMakeOneReservation,
	smallerWishAlwaysWins, oppositeCartsAllFinish, saleLimitHoldsAcrossSizes, capHoldsAcrossAccounts,
	keyIsSpentOnceAcrossSKUs, racingChangesCountOnce, strategyChangesAndAuditsDuringASale,
}

func crowdGetsExactlyTheStock(w *world) {
	w.put("A", 100, 1)
	got := w.crowd(2000, func(i int) stock.Request { return ask(buyer(i), "A") })
	same(w, "outcomes", got, map[stock.Code]int{done: 100, stock.SoldOut: 1900})
	w.counts("A", 0, 100, 0)
	if batches := w.a.Stats().Batches + w.b.Stats().Batches; batches >= 2000 {
		w.Fatalf("2000 buyers took %d transactions", batches)
	}
}

func buyersOfThreeLeaveOne(w *world) {
	w.put("A", 100, 3)
	got := w.crowd(50, func(i int) stock.Request { return ask(buyer(i), "A:3") })
	same(w, "outcomes", got, map[stock.Code]int{done: 33, stock.NotEnough: 17})
	w.counts("A", 1, 99, 0)
}

func oneBuyerAskingFiftyTimesHoldsOne(w *world) {
	w.put("A", 10, 1)
	got := w.crowd(50, func(i int) stock.Request { return keyed(fmt.Sprint(i), ask("ann", "A")) })
	same(w, "outcomes", got, map[stock.Code]int{done: 1, stock.BuyerLimit: 49})
	same(w, "the rest", w.crowd(9, func(i int) stock.Request { return ask(buyer(i), "A") }), map[stock.Code]int{done: 9})
}

func doubleClicksMakeOneReservation(w *world) {
	w.put("A", 20, 5)
	got := w.crowd(40, func(i int) stock.Request { return ask(buyer(i/2), "A") })
	same(w, "outcomes", got, map[stock.Code]int{done: 20, replayed: 20})

	w.put("B", 20, 5)
	got = w.crowd(40, func(i int) stock.Request { return w.forwarded(ask(buyer(i/2), "B")) })
	same(w, "forwarded outcomes", got, map[stock.Code]int{done: 20, stock.InProgress: 20})

	w.put("C", 1, 5)
	resent := ask("ann", "C")
	same(w, "resends", w.crowd(10, func(int) stock.Request { return resent }), map[stock.Code]int{done: 10})
	w.counts("C", 0, 1, 0)
}

func smallerWishAlwaysWins(w *world) {
	w.put("A", 2, 3)
	got := w.crowd(2, func(i int) stock.Request { return ask(buyer(i), []string{"A:3", "A:2"}[i]) })
	same(w, "winners", got[done], 1)
	w.counts("A", 0, 2, 0)
}

func oppositeCartsAllFinish(w *world) {
	w.put("A", 1000, 2)
	w.put("B", 50, 2)
	w.update(stock.SKUUpdate{SKU: "C", Total: new(int64(1000)), Strategy: new(stock.Version)})
	got := w.crowd(150, func(i int) stock.Request { return ask(buyer(i), []string{"A B C", "C B A", "A A"}[i%3]) })
	same(w, "outcomes", got, map[stock.Code]int{done: 100, stock.SoldOut: 50})
	w.counts("A", 850, 150, 0)
	w.counts("C", 950, 50, 0)
}

func saleLimitHoldsAcrossSizes(w *world) {
	sizes := []string{"41", "42", "43", "44"}
	for _, size := range sizes {
		w.put(size, 100, 1)
	}
	must(w.a.PutSale(w.ctx, stock.SaleUpdate{Name: "shoe", SKUs: &sizes}))
	got := w.crowd(120, func(i int) stock.Request { return ask(buyer(i/4), sizes[i%4]) })
	same(w, "outcomes", got, map[stock.Code]int{done: 30, stock.BuyerLimit: 90})
	w.reserve(stock.BuyerLimit, ask("ann", "41 42"))
}

func capHoldsAcrossAccounts(w *world) {
	w.put("A", 100, 1)
	got := w.crowd(30, func(i int) stock.Request {
		request := ask(buyer(i), "A")
		request.Caps = []stock.Cap{{Key: "device", Max: 3}}
		return request
	})
	same(w, "outcomes", got, map[stock.Code]int{done: 3, stock.BuyerLimit: 27})
}

func keyIsSpentOnceAcrossSKUs(w *world) {
	w.put("A", 100, 1)
	w.put("B", 100, 1)
	got := w.crowd(40, func(i int) stock.Request { return keyed("k", ask(buyer(i/2), []string{"A", "B"}[i%2])) })
	same(w, "outcomes", got, map[stock.Code]int{done: 20, stock.KeyReused: 20})
}

func racingChangesCountOnce(w *world) {
	w.put("A", 20, 1)
	w.crowd(20, func(i int) stock.Request { return ask(buyer(i), "A") })
	ids := w.find(stock.Query{})
	codes := make([]stock.Code, 40)
	together(40, func(i int) {
		codes[i] = outcome(w.either(i).Change(w.ctx, stock.Change{ID: ids[i/2], Action: stock.Confirm}))
	})
	same(w, "confirms", tally(codes), map[stock.Code]int{done: 20, replayed: 20})
	w.counts("A", 0, 0, 20)
	together(40, func(i int) {
		codes[i] = outcome(w.either(i).Change(w.ctx, stock.Change{ID: ids[i/2], Action: stock.Refund, Restock: true}))
	})
	same(w, "refunds", tally(codes), map[stock.Code]int{done: 20, replayed: 20})
	w.counts("A", 20, 0, 0)
}

func strategyChangesAndAuditsDuringASale(w *world) {
	w.put("A", 60, 1)
	var sold atomic.Int64
	together(9, func(i int) {
		for turn := range 10 {
			if i == 8 {
				audit, err := w.b.Audit(w.ctx)
				if err != nil || len(audit.Differences) > 0 {
					w.Errorf("audit during the sale: %v, %v", audit.Differences, err)
				}
				if err := w.tryUpdate(stock.SKUUpdate{SKU: "A", Strategy: &strategies[turn%4]}); err != nil {
					w.Error(err)
				}
				continue
			}
			switch code := outcome(w.either(i).Reserve(w.ctx, ask(buyer(i*10+turn), "A"))); code {
			case done:
				sold.Add(1)
			case stock.SoldOut:
			default:
				w.Errorf("a buyer got %s", code)
			}
		}
	})
	same(w, "winners", sold.Load(), 60)
}
