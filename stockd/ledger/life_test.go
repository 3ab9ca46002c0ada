package ledger_test

import (
	"math"
	"strings"
	"time"

	"stockgate/stockd/stock"
)

// lives follow single reservations. They run under each strategy.
var lives = []func(*world){
	cartIsAllOrNothing, winnerRetriesAfterSellOut, forwardedPurchaseIsSentOnce, holdsExpireAndOrdersDoNot,
	latePaymentTakesUnitsOrIsListed, refundsComeBackOnce, floorAndWindow,
}

// rules do not depend on the strategy.
var rules = []func(*world){
	badInputChangesNothing, textIsKeptExactly, soldPurchaseRepeatsForAWhile, cartFindsItsReservation,
	unpaidCapFreesOnPayment, dryRunChangesNothing, releaseAndConfirmInOneBatch, largestCartFits, wrongGuessesAreCaught,
}

func cartIsAllOrNothing(w *world) {
	w.put("A", 1, 5)
	w.put("B", 5, 5)
	w.reserve(stock.NotEnough, ask("ann", "A A"))
	w.reserve(stock.NotEnough, ask("ann", "B A:2"))
	w.reserve(stock.UnknownSKU, ask("ann", "B Z"))
	w.counts("B", 5, 0, 0)
	w.update(stock.SKUUpdate{SKU: "B", Hold: new(stock.Duration(time.Minute))})
	r := w.reserve(done, ask("ann", "B A B"))
	same(w, "items", r.Items, items("A B:2"))
	same(w, "expiry", r.ExpiresAt, w.now().Add(time.Minute))
	same(w, "stored", must(w.b.Get(w.ctx, r.ID)), r)
}

func winnerRetriesAfterSellOut(w *world) {
	w.put("A", 1, 1)
	request := keyed("k", ask("ann", "A"))
	won := w.reserve(done, request)
	w.advance(time.Minute)
	w.update(stock.SKUUpdate{SKU: "A", WindowUpdate: stock.WindowUpdate{Paused: new(true)}})
	same(w, "a resend", w.reserve(done, request), won)
	same(w, "the same key", w.reserve(replayed, keyed("k", ask("ann", "A"))), won)
	same(w, "no key", w.reserve(replayed, ask("ann", "A")), won)
	w.reserve(stock.KeyReused, keyed("k", ask("ann", "A:2")))
	w.reserve(stock.Paused, keyed("k", ask("bob", "A")))
	request.Buyer = "bob"
	same(w, "another's id", w.reserve(stock.Conflict, request), stock.Reservation{})
}

func forwardedPurchaseIsSentOnce(w *world) {
	w.put("A", 5, 1)
	again := func() stock.Request { return w.forwarded(keyed("k", ask("ann", "A"))) }
	first := w.reserve(done, again())
	same(w, "state", first.State, stock.Ordered)
	w.reserve(stock.InProgress, again())
	w.change(stock.WrongState, stock.Change{ID: first.ID, Action: stock.Release, Attempt: "another"})
	w.change(done, stock.Change{ID: first.ID, Action: stock.Release, Attempt: first.Attempt.ID, Reason: "failed"})
	w.counts("A", 5, 0, 0)

	late := again()
	w.advance(time.Minute)
	w.reserve(stock.Busy, late)

	second := w.reserve(done, again())
	order := stock.Change{ID: second.ID, Action: stock.Order, Attempt: second.Attempt.ID, OrderID: "9223372036854775807"}
	same(w, "attempt", w.change(done, order).Attempt, stock.Attempt{})
	w.change(replayed, order)
	same(w, "the key's reservation", w.reserve(stock.AlreadyOrdered, again()).ID, second.ID)
	w.change(stock.WrongState, stock.Change{ID: second.ID, Action: stock.Release, Attempt: second.Attempt.ID})
	w.change(stock.Conflict, stock.Change{ID: second.ID, Action: stock.Release, OrderID: "7"})

	held := w.reserve(done, ask("bob", "A"))
	promoted := w.reserve(replayed, w.forwarded(ask("bob", "A")))
	same(w, "promoted", []string{promoted.ID, string(promoted.State)}, []string{held.ID, "ordered"})
	w.act(done, stock.Confirm, held.ID) // the payment overtakes the checkout's answer
	answer := w.change(replayed, stock.Change{ID: held.ID, Action: stock.Order, Attempt: promoted.Attempt.ID, OrderID: "8"})
	same(w, "after the answer", []string{answer.OrderID, string(answer.State)}, []string{"8", "sold"})
	w.counts("A", 3, 1, 1)
}

func holdsExpireAndOrdersDoNot(w *world) {
	w.put("A", 3, 1)
	held := w.reserve(done, ask("ann", "A"))
	ordered := w.act(done, stock.Order, w.reserve(done, ask("bob", "A")).ID)
	unknown := w.reserve(done, w.forwarded(ask("cy", "A")))
	same(w, "unresolved before the deadline", w.find(stock.Query{Unresolved: true}), nil)

	w.advance(stock.DefaultHold - time.Microsecond)
	w.ok(w.a.Expire(w.ctx))
	w.counts("A", 0, 3, 0)
	same(w, "unresolved", w.find(stock.Query{Unresolved: true}), []string{unknown.ID})
	same(w, "overdue too early", w.find(stock.Query{Overdue: true}), nil)

	w.advance(time.Microsecond)
	together(2, func(i int) { _ = w.either(i).Expire(w.ctx) })
	w.counts("A", 1, 2, 0)
	same(w, "reason", must(w.a.Get(w.ctx, held.ID)).Reason, stock.ReasonExpired)
	same(w, "overdue", w.find(stock.Query{Overdue: true}), []string{unknown.ID, ordered.ID})
	audit := w.audit()
	same(w, "backlogs", [2]int64{audit.Overdue.Count, audit.Unresolved.Count}, [2]int64{2, 1})

	second := w.reserve(done, ask("ann", "A"))
	w.advance(stock.DefaultHold)
	w.reserve(done, ask("ann", "A")) // not a replay of a hold that has run out
	same(w, "the hold before", must(w.a.Get(w.ctx, second.ID)).State, stock.Released)
}

func latePaymentTakesUnitsOrIsListed(w *world) {
	w.put("A", 3, 1)
	ann, bob, cy := w.reserve(done, ask("ann", "A")), w.reserve(done, ask("bob", "A")), w.reserve(done, ask("cy", "A"))
	w.advance(time.Hour)
	w.ok(w.a.Expire(w.ctx))
	w.act(stock.WrongState, stock.Order, ann.ID)
	same(w, "taken again", w.act(done, stock.Confirm, ann.ID).State, stock.Sold)
	w.buy("bob", "A")
	w.act(stock.BuyerLimit, stock.Confirm, bob.ID)
	w.buy("dee", "A")
	for range 2 {
		w.change(stock.SoldOut, stock.Change{ID: cy.ID, Action: stock.Confirm, OrderID: "7"})
	}
	same(w, "listed", w.find(stock.Query{NeedsRefund: true}), []string{cy.ID, bob.ID})
	same(w, "events", w.deliverAll()[cy.ID], []stock.EventType{stock.EventHeld, stock.EventReleased, stock.EventNeedsRefund})

	w.change(done, stock.Change{ID: cy.ID, Action: stock.Refund, Restock: true})
	same(w, "listed after a refund", w.audit().NeedsRefund.Count, 1)
	w.put("A", 9, 1)
	w.act(stock.WrongState, stock.Confirm, cy.ID)
	w.counts("A", 6, 0, 3)
}

func refundsComeBackOnce(w *world) {
	w.put("A", 10, 10)
	id := w.reserve(done, ask("ann", "A:10")).ID
	refund := func(name, cart string, restock bool) stock.Change {
		return stock.Change{ID: id, Action: stock.Refund, RefundID: name, Items: items(cart), Restock: restock}
	}
	w.change(stock.WrongState, refund("r1", "A:3", true))
	w.act(done, stock.Confirm, id)
	w.act(stock.WrongState, stock.Release, id)
	w.change(done, refund("r1", "A:3", true))
	w.change(replayed, refund("r1", "A A:2", true))
	w.change(stock.KeyReused, refund("r1", "A:4", true))
	w.change(stock.BadRequest, refund("", "A", true))
	w.change(stock.Conflict, refund("r2", "A:8", true))
	w.change(stock.Conflict, refund("r2", "B", true))
	w.counts("A", 3, 0, 7)
	r := w.change(done, refund("r2", "", false))
	same(w, "refunded and restocked", [][]stock.Item{r.Refunded, r.Restocked}, [][]stock.Item{items("A:10"), items("A:3")})
	w.change(stock.WrongState, refund("r3", "", true))
	w.counts("A", 3, 0, 7)

	id = w.buy("bob", "A:3")
	same(w, "wholly restocked", w.change(done, refund("", "", true)).State, stock.Released)
	w.act(stock.WrongState, stock.Confirm, id)
	w.counts("A", 3, 0, 7)
}

func floorAndWindow(w *world) {
	w.put("A", 4, 9)
	w.update(stock.SKUUpdate{SKU: "A", Floor: new(int64(2)), WindowUpdate: stock.WindowUpdate{
		StartsAt: new(w.now().Add(time.Minute)), EndsAt: new(w.now().Add(2 * time.Minute)),
	}})
	w.reserve(stock.NotStarted, ask("ann", "A"))
	w.advance(time.Minute)
	w.reserve(stock.NotEnough, ask("ann", "A:3"))
	held := w.reserve(done, ask("ann", "A:2"))
	refusal := must(w.a.Reserve(w.ctx, ask("bob", "A"))).Refusal
	same(w, "sold out, but worth a retry", refusal.Code == stock.SoldOut && refusal.RetryAfter > 0, true)
	w.act(done, stock.Confirm, held.ID)
	same(w, "the wait once all is paid", must(w.a.Reserve(w.ctx, ask("bob", "A"))).Refusal.RetryAfter, 0)
	w.advance(time.Minute)
	w.reserve(stock.Ended, ask("bob", "A"))
}

func badInputChangesNothing(w *world) {
	w.put("A", 5, 5)
	before := w.sku("A")
	for _, quantity := range []int64{-1, 0, stock.MaxQuantity + 1, math.MaxInt64, math.MinInt64} {
		w.reserve(stock.BadRequest, stock.Request{ID: "x", Buyer: "ann", Items: []stock.Item{{SKU: "A", Quantity: 1}, {SKU: "A", Quantity: quantity}}})
	}
	w.reserve(stock.BadRequest, ask("", "A"))
	w.reserve(stock.BadRequest, ask("\xff", "A"))
	w.reserve(stock.BadRequest, ask("ann", ""))
	w.reserve(stock.BadRequest, stock.Request{ID: "x", Buyer: "ann", Items: []stock.Item{{SKU: "A\n", Quantity: 1}}})
	w.reserve(stock.TooLarge, ask(strings.Repeat("a", stock.MaxTextBytes+1), "A"))
	w.reserve(stock.TooLarge, ask("ann", strings.Repeat("A ", stock.MaxItems+1)))
	for _, id := range []string{"", "nobody's", "\xff", strings.Repeat("x", 1000)} {
		w.act(stock.NotFound, stock.Confirm, id)
		_, err := w.a.Get(w.ctx, id)
		same(w, "get", codeOf(err), stock.NotFound)
	}
	w.act(stock.BadRequest, "cancel", "x")
	same(w, "the SKU", w.sku("A"), before)
}

func textIsKeptExactly(w *world) {
	texts := []string{"ann", "Ann", "ann ", "änn", "007", "7", `'); DROP TABLE skus; -- \`, "? (?...) %s", "鞋👟"}
	for _, text := range texts {
		w.put(text, 20, 1)
	}
	for _, text := range append(texts, "ann\x00", "ann\x00b") {
		request := stock.Request{ID: text, Buyer: text, Key: text, Items: items("ann")}
		w.reserve(done, request)
		r := w.change(done, stock.Change{ID: text, Action: stock.Release, OrderID: text, Reason: text})
		same(w, "text", []string{r.Buyer, r.Key, r.OrderID, r.Reason}, []string{text, text, text, text})
		same(w, "by buyer", w.find(stock.Query{Buyer: text}), []string{text})
		same(w, "by order", w.find(stock.Query{OrderID: text}), []string{text})
	}
	same(w, "SKUs", len(must(w.a.SKUs(w.ctx))), len(texts))
}

func soldPurchaseRepeatsForAWhile(w *world) {
	w.put("A", 9, 2)
	w.buy("ann", "A")
	w.reserve(stock.AlreadyOrdered, w.forwarded(ask("ann", "A")))
	w.advance(10 * time.Second)
	second := w.reserve(done, w.forwarded(ask("ann", "A")))
	w.act(done, stock.Confirm, second.ID)
	w.advance(time.Hour)
	same(w, "the match at the limit", w.reserve(stock.AlreadyOrdered, w.forwarded(ask("ann", "A"))).ID, second.ID)
	w.reserve(stock.BuyerLimit, ask("ann", "A"))
}

func cartFindsItsReservation(w *world) {
	w.put("A", 9, 9)
	inCart := func(request stock.Request) stock.Request {
		request.Cart = "cart-1"
		return request
	}
	first := w.reserve(done, inCart(ask("guest", "A")))
	same(w, "after a login", w.reserve(replayed, inCart(ask("ann", "A"))).ID, first.ID)
	w.act(done, stock.Release, first.ID)
	second := w.reserve(done, inCart(ask("ann", "A:2")))
	same(w, "by cart", w.find(stock.Query{Cart: "cart-1"}), []string{second.ID, first.ID})
	same(w, "by buyer", w.find(stock.Query{Buyer: "ann"}), []string{second.ID})
}

func unpaidCapFreesOnPayment(w *world) {
	w.put("A", 9, 1)
	guest := func(name string) stock.Request {
		request := ask(name, "A")
		request.Caps = []stock.Cap{{Key: "ip", Max: 1, Unpaid: true}, {Key: "ip", Max: 2}, {Key: "ip", Max: 5}}
		return request
	}
	first := w.reserve(done, guest("a"))
	w.reserve(stock.BuyerLimit, guest("b"))
	w.act(done, stock.Confirm, first.ID)
	w.act(done, stock.Confirm, w.reserve(done, guest("b")).ID)
	w.reserve(stock.BuyerLimit, guest("c"))
}

func dryRunChangesNothing(w *world) {
	w.put("A", 1, 1)
	before := w.sku("A")
	dry := ask("ann", "A")
	dry.DryRun = true
	same(w, "what would be", w.reserve(done, dry).State, stock.Held)
	same(w, "the SKU", w.sku("A"), before)
	held := w.reserve(done, ask("ann", "A"))
	w.reserve(replayed, w.forwarded(dry))
	same(w, "the hold", must(w.a.Get(w.ctx, held.ID)), held)
	dry.Buyer = "bob"
	w.reserve(stock.SoldOut, dry)
}

func releaseAndConfirmInOneBatch(w *world) {
	w.put("A", 9, 2)
	w.buy("ann", "A")
	id := w.reserve(done, ask("ann", "A")).ID
	w.put("A", 9, 1)
	results, errs := w.a.Together(w.ctx, nil, []stock.Change{{ID: id, Action: stock.Release}, {ID: id, Action: stock.Confirm}})
	same(w, "the confirm", outcome(results[1], errs[1]), stock.BuyerLimit)
}

func largestCartFits(w *world) {
	long := func(i, size int) string { return (buyer(i) + strings.Repeat("<", size))[:size] }
	request := stock.Request{ID: long(0, stock.MaxIDBytes), Buyer: long(0, stock.MaxTextBytes), Key: long(0, stock.MaxTextBytes)}
	var updates []stock.SKUUpdate
	for i := range stock.MaxItems {
		request.Items = append(request.Items, stock.Item{SKU: long(i, stock.MaxSKUBytes), Quantity: stock.MaxQuantity})
		updates = append(updates, stock.SKUUpdate{
			SKU: request.Items[i].SKU, Total: new(int64(stock.MaxTotal)), PerBuyer: new(int64(stock.MaxTotal)), Sale: new(long(0, stock.MaxSKUBytes)),
		})
	}
	for i := range stock.MaxCaps {
		request.Caps = append(request.Caps, stock.Cap{Key: long(i, stock.MaxTextBytes), Max: math.MaxInt64})
	}
	w.ok(w.tryUpdate(updates...))
	r := w.reserve(done, request)
	w.change(done, stock.Change{ID: r.ID, Action: stock.Confirm, OrderID: request.Buyer})
	w.change(done, stock.Change{ID: r.ID, Action: stock.Refund, RefundID: request.Buyer, Reason: request.Buyer, Items: r.Items})
}

func wrongGuessesAreCaught(w *world) {
	w.put("A", 3, 1)
	w.put("B", 9, 2)
	first := keyed("k", ask("ann", "A"))
	w.reserve(done, first)
	unaware := func(want stock.Code, request stock.Request) {
		w.Helper()
		w.a.Forget()
		w.reserve(want, request)
	}
	unaware(done, first)
	unaware(replayed, ask("ann", "A"))
	unaware(stock.BuyerLimit, keyed("other", ask("ann", "A")))
	unaware(stock.KeyReused, keyed("k", ask("ann", "B")))

	sent, answered := w.reserve(done, w.forwarded(ask("bob", "A"))), w.reserve(done, w.forwarded(ask("cy", "A")))
	unaware(replayed, ask("ann", "A")) // sold out by now
	w.act(done, stock.Confirm, sent.ID)
	w.act(done, stock.Confirm, answered.ID)
	w.a.Forget()
	same(w, "a stale release", outcome(w.a.Change(w.ctx, stock.Change{ID: sent.ID, Action: stock.Release})), stock.WrongState)
	w.a.Forget()
	same(w, "a refund after a stale record", outcome(w.a.Change(w.ctx, stock.Change{ID: answered.ID, Action: stock.Refund})), done)

	w.reserve(done, ask("dee", "B"))
	failed := w.reserve(done, w.forwarded(keyed("k", ask("dee", "B"))))
	w.a.Forget()
	results, errs := w.a.Together(w.ctx, []stock.Request{ask("dee", "B")}, []stock.Change{{ID: failed.ID, Action: stock.Release}})
	same(w, "a repeat beside a release", outcome(results[0], errs[0]), replayed)

	w.put("C", 9, 3)
	w.reserve(done, ask("eve", "C"))
	w.a.Forget()
	results, errs = w.a.Together(w.ctx, []stock.Request{ask("eve", "C"), keyed("k", ask("eve", "C"))}, nil)
	same(w, "a repeat beside another purchase", outcome(results[0], errs[0]), replayed)
	w.counts("A", 0, 1, 2)
}
