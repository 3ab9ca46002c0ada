package settle

import (
	"context"
	"errors"
	"slices"
	"time"

	"go.uber.org/zap"

	"stockgate/stockd/stock"
)

// maxRaces is how often a statement is judged afresh because its reservation
// changed between the reading and the writing.
const maxRaces = 3

// settle brings the ledger into line with one statement. It reports whether to
// try again later.
func (s *Settler) settle(ctx context.Context, rules *rules, o *order) (wait bool, err error) {
	if !o.named() || o.status == unmapped {
		s.stats.ignored.Add(1)
		return false, nil
	}
	for try := 1; ; try++ {
		r, err := s.match(ctx, o)
		if err != nil {
			return false, err
		}
		if r == nil {
			s.stats.unmatched.Add(1)
			// The order's id reaches the ledger only with the checkout's answer.
			return o.id != "" && o.reservation == "" && !o.outsideSale(), nil
		}
		p := rules.plan(o, r, time.Now())
		if p.doubt {
			if found, err := s.askInstead(ctx, rules, o, r); found.own != nil || found.none && o.early && o.status == paid || err != nil {
				return found.wait, err
			}
		}
		refusal, err := s.change(ctx, p.changes...)
		if err != nil || refusal == nil {
			return p.wait, err
		}
		if try == maxRaces {
			s.Log.Warn("the ledger refuses what the shop says of an order",
				zap.String("reservation", r.ID), zap.Stringer("status", o.status), zap.Error(refusal))
			return false, nil
		}
	}
}

// askInstead lets the shop's present word replace a webhook that contradicts
// the ledger.
func (s *Settler) askInstead(ctx context.Context, rules *rules, o *order, r *stock.Reservation) (finding, error) {
	found, err := s.resolve(ctx, rules, r)
	if err != nil && !errors.Is(err, errNoLookup) {
		return found, err
	}
	told := found.own != nil
	if told && found.own.status != o.status || !told && o.status == cancelled {
		s.Log.Warn("a webhook is taken to be stale; if it is not, the order needs a person",
			zap.String("reservation", r.ID), zap.Stringer("webhook_says", o.status), zap.String("ledger_has", string(r.State)))
	}
	return found, nil
}

// change makes changes in turn, and returns the first refusal. A refused
// refund does not hold up the next.
func (s *Settler) change(ctx context.Context, changes ...stock.Change) (first *stock.Refusal, err error) {
	for _, change := range changes {
		result, err := s.Ledger.Change(ctx, change)
		switch {
		case err != nil:
			return nil, err
		case result.Refusal == nil:
			s.changed(change, &result)
		case change.Action == stock.Confirm && result.Reservation.NeedsRefund && result.Refusal.Code != stock.Conflict:
			s.Log.Warn("a payment came after its units had gone, and is listed for a refund", zap.String("reservation", change.ID))
		case change.Action != stock.Refund:
			return result.Refusal, nil
		case first == nil:
			first = result.Refusal
		}
	}
	return first, nil
}

func (s *Settler) changed(change stock.Change, result *stock.Result) {
	if result.Replayed {
		return
	}
	s.stats.applied.Add(1)
	if slices.Contains([]stock.Action{stock.Release, stock.Refund}, change.Action) {
		s.Shelf.Returned(result.Reservation.Items)
	}
}
