package ledger

import (
	"context"
	"fmt"
	"slices"

	"stockgate/stockd/stock"
)

// maxCartWrites leaves most connections to the group commit.
const maxCartWrites = 8

// LockCart grants the lock unless another owner's is in force. It does not wait.
//
// A contender commits its own row and then looks for others. Of two at once,
// at least one sees the other and gives way, with no lock on a row or a gap.
func (l *Ledger) LockCart(ctx context.Context, lock stock.CartLock) (stock.CartGrant, error) {
	if refusal := lock.Check(); refusal != nil {
		return stock.CartGrant{}, refusal
	}
	// Those who wait for a cart cost only this read.
	mine, others, err := l.cartOwners(ctx, lock)
	if err != nil || others && !mine && !lock.Late {
		return stock.CartGrant{}, err
	}
	err = l.writeCartLocks(ctx, "REPLACE INTO cart_locks (cart, owner, lapses_at) VALUES (?, ?, ?)", lock.Cart, lock.Owner, lock.Until.UnixMicro())
	if err != nil || lock.Late {
		return stock.CartGrant{Granted: err == nil}, err
	}
	grant, err := l.grantCart(ctx, lock)
	if err == nil && !grant.Granted {
		err = l.UnlockCart(ctx, lock)
	}
	if err != nil {
		// The row is there, so this must not read as "nothing changed".
		return stock.CartGrant{}, fmt.Errorf("a cart may be left locked: %s", err.Error())
	}
	return grant, nil
}

func (l *Ledger) grantCart(ctx context.Context, lock stock.CartLock) (stock.CartGrant, error) {
	if _, others, err := l.cartOwners(ctx, lock); err != nil || others {
		return stock.CartGrant{}, err
	}
	grant := stock.CartGrant{Granted: true}
	records, _, err := l.db.read(ctx).find(stock.Query{Cart: lock.Cart}, l.now())
	if at := slices.IndexFunc(records, func(r *stock.Record) bool { return !r.Superseded && r.State != stock.Released }); at >= 0 {
		grant.Reservation = records[at].Reservation()
	}
	return grant, err
}

// UnlockCart ends the owner's lock, if there is one.
func (l *Ledger) UnlockCart(ctx context.Context, lock stock.CartLock) error {
	if refusal := lock.Check(); refusal != nil {
		return refusal
	}
	return l.writeCartLocks(ctx, "DELETE FROM cart_locks WHERE cart = ? AND owner = ?", lock.Cart, lock.Owner)
}

func (l *Ledger) pruneCartLocks(ctx context.Context) error {
	return l.writeCartLocks(ctx, "DELETE FROM cart_locks WHERE lapses_at <= ?", l.now().UnixMicro())
}

func (l *Ledger) cartOwners(ctx context.Context, lock stock.CartLock) (mine, others bool, err error) {
	var owner string
	err = l.db.read(ctx).query(scan(func() {
		mine, others = mine || owner == lock.Owner, others || owner != lock.Owner
	}, &owner), "SELECT owner FROM cart_locks WHERE cart = ? AND lapses_at > ?", lock.Cart, l.now().UnixMicro())
	return mine, others, l.explain(err)
}

func (l *Ledger) writeCartLocks(ctx context.Context, statement string, args ...any) error {
	select {
	case l.cartWrites <- struct{}{}:
		defer func() { <-l.cartWrites }()
	case <-ctx.Done():
		return stock.ErrBusy
	}
	return l.write(ctx, func(s session) error {
		_, err := s.exec(statement, args...)
		return err
	})
}
