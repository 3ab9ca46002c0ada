package settle

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"stockgate/stockd/stock"
)

const (
	lookupsPerRound = 500
	// failuresPerRound ends a round early, to spare a shop that is failing.
	failuresPerRound = 20
	// The longest gaps between lookups of one reservation, in rounds. An order
	// that the list of changes would report needs them only as a safety net.
	longestGap, longestWatchedGap = 12, 720
	// cartLockTime far outlasts the wait for a release, which may commit late.
	cartLockTime = 40 * time.Second
)

// appointment is when a reservation is next looked up.
type appointment struct {
	at  time.Time
	gap time.Duration
	// The gaps start afresh when either of these changes.
	attempt string
	overdue bool
}

// chase looks up the purchases that only a direct question can settle.
func (p *poller) chase(ctx context.Context) error {
	due, err := p.due(ctx)
	if err != nil {
		return err
	}
	var failures atomic.Int64
	return each(due, shopCalls, func(r *stock.Reservation) error {
		if failures.Load() >= failuresPerRound {
			return nil
		}
		ctx, cancel := context.WithTimeout(ctx, time.Minute+3*p.rules.shop.proxy.Timeout())
		defer cancel()
		if err := p.chaseOne(ctx, r); err != nil {
			failures.Add(1)
			return fmt.Errorf("reservation %s: %w", r.ID, err)
		}
		return nil
	})
}

// due returns this round's reservations, those that have waited longest first.
func (p *poller) due(ctx context.Context) (due []stock.Reservation, err error) {
	shop, now := p.rules.shop, time.Now()
	queries := []stock.Query{{State: stock.Ordered}}
	if shop.changes != nil {
		queries = []stock.Query{{State: stock.Ordered, Unresolved: true}, {Overdue: true}}
	}
	schedule := map[string]appointment{}
	for _, query := range queries {
		for r, err := range p.reservations(ctx, query) {
			if err != nil {
				return nil, err
			}
			if _, listed := schedule[r.ID]; listed || p.rules.atShop(r, now) && shop.changes != nil {
				continue
			}
			next, overdue := p.schedule[r.ID], !now.Before(r.ExpiresAt)
			if next.attempt != r.Attempt.ID || next.overdue != overdue {
				next = appointment{attempt: r.Attempt.ID, overdue: overdue}
			}
			if schedule[r.ID] = next; !next.at.After(now) {
				due = append(due, *r)
			}
		}
	}
	slices.Reverse(due)
	slices.SortStableFunc(due, func(a, b stock.Reservation) int { return schedule[a.ID].at.Compare(schedule[b.ID].at) })
	due = due[:min(len(due), lookupsPerRound)]
	for i := range due {
		next, longest := schedule[due[i].ID], longestGap*shop.every
		if shop.changes != nil && shop.cancel == nil && next.attempt == "" {
			longest = longestWatchedGap * shop.every
		}
		next.gap = min(max(2*next.gap, shop.every), longest)
		next.at = now.Add(next.gap)
		schedule[due[i].ID] = next
	}
	p.schedule = schedule
	return due, nil
}

func (p *poller) chaseOne(ctx context.Context, r *stock.Reservation) error {
	askedAt := time.Now()
	found, err := p.resolve(ctx, p.rules, r)
	overdue := !askedAt.Before(r.ExpiresAt)
	switch {
	case errors.Is(err, errNoLookup):
		return nil // it stays on the audit's list
	case err != nil || p.rules.atShop(r, askedAt):
		return err
	case found.none && (r.Attempt.ID != "" || overdue && r.Cart == "" && r.OrderID == ""):
		_, err = p.change(ctx, release(r, "", reasonNoOrder)) // a refusal means that newer word came
	case overdue && p.rules.shop.cancel != nil && found.own != nil && (found.own.status == ordered || found.own.status == unplaced):
		err = p.cancel(ctx, r.ID, found.own)
	case overdue && r.Cart != "" && r.Attempt.ID == "" && askedAt.After(r.UpdatedAt.Add(p.rules.patience)) &&
		(found.none && r.OrderID == "" || found.own != nil && found.own.status == unplaced):
		err = p.releaseCart(ctx, r)
	}
	return err
}

// releaseCart releases r unless it has changed since it was read. It has no
// attempt to fence the release with, so the cart's lock keeps a checkout out.
func (p *poller) releaseCart(ctx context.Context, r *stock.Reservation) (err error) {
	lock := stock.CartLock{Cart: r.Cart, Owner: stock.NewID(), Until: time.Now().Add(cartLockTime)}
	defer func() { err = errors.Join(err, p.Ledger.UnlockCart(ctx, lock)) }()
	locked, cancel := context.WithTimeout(ctx, cartLockTime/4)
	defer cancel()
	grant, err := p.Ledger.LockCart(locked, lock)
	if err == nil && grant.Granted && grant.Reservation.ID == r.ID && grant.Reservation.UpdatedAt.Equal(r.UpdatedAt) {
		_, err = p.change(locked, release(r, "", reasonNoOrder))
	}
	return err
}

// cancel asks the shop to cancel an order. Its answer releases nothing: only
// the order's status, looked up afterwards, does.
func (p *poller) cancel(ctx context.Context, id string, o *order) error {
	r, err := p.Ledger.Get(ctx, id)
	if err != nil || r.State != stock.Ordered || r.Attempt.ID != "" || time.Now().Before(r.ExpiresAt) {
		return err
	}
	keys := keysOf(&r)
	keys["ref"] = o.ref
	if !p.rules.shop.cancel.fits(keys) {
		return errors.New("cancel: the order lacks a value that the call needs")
	}
	answer, err := p.rules.shop.ask(ctx, p.rules.shop.cancel, keys)
	if err == nil {
		err = answer.failure()
	}
	if err != nil {
		return fmt.Errorf("cancel: %w", err)
	}
	_, err = p.resolve(ctx, p.rules, &r)
	return err
}
