package ledger_test

import (
	"sync/atomic"
	"time"

	"stockgate/stockd/stock"
)

var cartScenarios = []func(*world){cartHasOneOwner, cartLockLapses, cartIsRetriedOnItsUnit}

func (w *world) cartLock(cart string) stock.CartLock {
	return stock.CartLock{Cart: cart, Owner: stock.NewID(), Until: w.now().Add(time.Minute)}
}

func cartHasOneOwner(w *world) {
	var inside, overlaps atomic.Int32
	together(8, func(i int) {
		lock := w.cartLock("cart")
		for !must(w.either(i).LockCart(w.ctx, lock)).Granted {
			time.Sleep(time.Duration(i+1) * 3 * time.Millisecond)
		}
		overlaps.Add(inside.Add(1) - 1)
		time.Sleep(5 * time.Millisecond)
		inside.Add(-1)
		if err := w.either(i+1).UnlockCart(w.ctx, lock); err != nil {
			w.Error(err)
		}
	})
	same(w, "owners at the same time", overlaps.Load(), 0)
}

func cartLockLapses(w *world) {
	granted := func(what string, lock stock.CartLock, want bool) {
		w.Helper()
		same(w, what, must(w.a.LockCart(w.ctx, lock)).Granted, want)
	}
	first, second, late := w.cartLock("cart"), w.cartLock("cart"), w.cartLock("cart")
	late.Late = true
	granted("the first", first, true)
	granted("its resend", first, true)
	granted("another cart", w.cartLock("Cart"), true)
	w.ok(w.b.UnlockCart(w.ctx, second))
	granted("a second owner", second, false)
	granted("a late one", late, true)
	w.ok(w.b.UnlockCart(w.ctx, first))
	granted("the second, behind the late one", second, false)
	w.advance(time.Minute)
	granted("a new one after the lapse", w.cartLock("cart"), true)
	w.ok(w.a.Prune(w.ctx))
	granted("another after pruning", w.cartLock("cart"), false)
}

func cartIsRetriedOnItsUnit(w *world) {
	w.put("A", 2, 2)
	checkout := func(buyer, lines string) stock.Request {
		request := w.forwarded(ask(buyer, lines))
		request.Cart = "cart"
		return request
	}
	report := func(want stock.Code, action stock.Action, r stock.Reservation) {
		w.Helper()
		w.change(want, stock.Change{ID: r.ID, Action: action, Attempt: r.Attempt.ID})
	}
	first := w.reserve(done, checkout("ann", "A:2"))
	w.reserve(stock.InProgress, checkout("ann", "A:2"))
	report(done, stock.Order, first)
	w.reserve(stock.Conflict, checkout("ann", "A"))

	second := w.reserve(replayed, checkout("bob", "A:2"))
	same(w, "the retry's reservation", second.ID, first.ID)
	for _, stale := range []stock.Action{stock.Order, stock.Hold, stock.Release} {
		report(stock.WrongState, stale, first)
	}
	report(done, stock.Hold, second)
	same(w, "the lock's reservation", must(w.b.LockCart(w.ctx, w.cartLock("cart"))).Reservation.State, stock.Held)
	w.counts("A", 0, 2, 0)
	w.advance(time.Hour)
	w.ok(w.a.Expire(w.ctx))
	w.counts("A", 2, 0, 0)

	afresh := w.reserve(done, checkout("ann", "A"))
	report(done, stock.Confirm, afresh)
	report(stock.WrongState, stock.Hold, afresh)
	w.reserve(stock.AlreadyOrdered, checkout("bob", "A"))
	w.counts("A", 1, 0, 1)
}
