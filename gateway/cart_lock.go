package gateway

import (
	"context"
	"errors"
	"time"

	"go.uber.org/zap"

	"stockgate/internal/pace"
	"stockgate/stockd/stock"
)

const (
	// lockPatience is how long a request waits for the one ahead on its cart.
	lockPatience                  = 10 * time.Second
	firstLockPause, lastLockPause = 10 * time.Millisecond, 200 * time.Millisecond

	// A cart with no sale items goes on unlocked once the ledger has failed for
	// outage, which is long enough for every gateway to notice. Its lock is
	// then asked for every lateLockPause, and after an outage sale items wait
	// for recovery, so that those locks are in place before any can be added.
	outage        = 2 * time.Second
	lateLockPause = 100 * time.Millisecond
	recovery      = 500 * time.Millisecond
)

// lockCart keeps every other request off the cart until this one is settled.
func (c *call) lockCart() *stock.Refusal {
	defer c.purchases.Add(-1)
	if c.purchases.Add(1) > maxPurchases {
		return refusalOf(stock.Busy)
	}
	forSale, owner, start := c.concernsSale(), stock.NewID(), time.Now()
	// Once another owner is seen, no outage lets the request past it. Until
	// then every try has failed, so the outage counts from start.
	contended := false
	for try := 0; time.Since(start) < lockPatience; try++ {
		// The lock outlasts a second reading, the sending and the shop's answer.
		sendBy := time.Now().Add(c.rules.shop.Timeout() + sendWithin)
		lock := stock.CartLock{Cart: c.cart.key, Owner: owner, Until: sendBy.Add(c.rules.shop.Timeout() + sendWithin)}
		if refusal := lock.Check(); refusal != nil {
			return refusal
		}
		silent, steady := c.shelf.Contact()
		grant, err := c.askForLock(lock, silent > outage)
		if grant.Granted || err != nil && !errors.Is(err, stock.ErrUnreachable) {
			c.purchase.Lock = lock
		}
		c.purchase.Attempt.Deadline = sendBy
		contended = contended || err == nil && !grant.Granted
		switch {
		case err != nil && forSale:
			c.deps.Log.Warn("the ledger did not lock a cart", zap.String("route", c.route.name), zap.Error(err))
			return refusalOf(stock.Unavailable)
		case err != nil && !contended && max(silent, time.Since(start)) > outage:
			lock.Late = true
			c.purchase.Lock = lock
			c.lockLate(lock)
			return nil
		case grant.Granted && (!forSale || steady > recovery):
			c.cart.reservation = grant.Reservation
			return nil
		}
		time.Sleep(pace.Backoff(firstLockPause, lastLockPause, try))
	}
	return refusalOf(stock.Busy)
}

func (g *Gateway) askForLock(lock stock.CartLock, doubtful bool) (stock.CartGrant, error) {
	timeout := ledgerTimeout
	if doubtful {
		timeout = dryTimeout
	}
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	return g.deps.Ledger.LockCart(ctx, lock)
}

// lockLate asks for the lock of a request that has gone ahead without it,
// until the ledger is back or the request is over.
func (g *Gateway) lockLate(lock stock.CartLock) {
	wanted, cancel := context.WithDeadline(context.Background(), lock.Until)
	g.lateLocks.Store(lock.Owner, cancel)
	go func() {
		defer g.stopLockingLate(lock)
		for {
			select {
			case <-wanted.Done():
				return
			case <-time.After(lateLockPause):
			}
			if _, err := g.askForLock(lock, true); err == nil {
				return
			}
		}
	}()
}

func (g *Gateway) stopLockingLate(lock stock.CartLock) {
	if cancel, found := g.lateLocks.LoadAndDelete(lock.Owner); found {
		cancel.(context.CancelFunc)()
	}
}

func (g *Gateway) unlock(ctx context.Context, lock stock.CartLock) error {
	if lock.Owner == "" || time.Now().After(lock.Until) {
		return nil
	}
	return g.deps.Ledger.UnlockCart(ctx, lock)
}

// abandonLock frees the cart of a request that has nothing to report.
func (g *Gateway) abandonLock(lock stock.CartLock) {
	unlock := func(ctx context.Context) error { return g.unlock(ctx, lock) }
	g.stopLockingLate(lock)
	switch silent, _ := g.shelf.Contact(); {
	case lock.Owner == "":
	case lock.Late || silent > outage:
		g.reports.later(unlock)
	default:
		g.reports.send(unlock)
	}
}
