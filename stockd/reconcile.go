package stockd

import (
	"context"
	"fmt"
	"slices"
	"time"

	"go.uber.org/zap"

	"stockgate/internal/pace"
	"stockgate/stockd/stock"
)

const (
	passEvery   = 500 * time.Millisecond
	passTimeout = 10 * time.Second
	// skusPerPass is how many SKUs a pass takes from the lap over all live
	// ones, and how many more from those that were published lately. So a pass
	// costs the same with 100,000 SKUs as with 500.
	skusPerPass = 500
	// publishGrace keeps a publish that is on its way from counting as a repair.
	publishGrace = 100 * time.Millisecond
	namesInLog   = 20
)

// reconcile heals a flush, a failover or a lost publish.
func (d *Daemon) reconcile(ctx context.Context) {
	var lap []string
	pace.Every(ctx, passEvery, d.log, "cannot reconcile the Redis view; trying on", func(ctx context.Context) (err error) {
		lap, err = d.pass(ctx, lap)
		return err
	})
}

// pass reconciles the next part of a lap, and returns the rest of it.
func (d *Daemon) pass(ctx context.Context, lap []string) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, passTimeout)
	defer cancel()
	if len(lap) == 0 {
		live, err := d.ledger.LiveSKUs(ctx)
		if err != nil {
			return nil, err
		}
		lap = skuNames(live)
	}
	turn := min(len(lap), skusPerPass)
	recent := d.view.TakeRecent(skusPerPass)
	names := slices.Concat(lap[:turn], recent)
	slices.Sort(names)
	if err := d.mend(ctx, slices.Compact(names)); err != nil {
		d.view.Revisit(recent...)
		return lap, err
	}
	return lap[turn:], nil
}

func (d *Daemon) mend(ctx context.Context, names []string) error {
	skus, mismatches, err := d.compare(ctx, names)
	if err != nil {
		return err
	}
	if mismatches, err = d.lasting(ctx, mismatches, publishGrace); err != nil {
		return err
	}
	d.queue.Forget(namesOf(mismatches))
	d.queue.Watch(skus)

	var wrong []stock.SKU
	var ahead []mismatch
	for _, m := range mismatches {
		if m.ahead() {
			ahead = append(ahead, m)
		} else {
			wrong = append(wrong, m.ledger)
		}
	}
	if err := d.pauseAhead(ctx, ahead); err != nil || len(wrong) == 0 {
		return err
	}
	if err := d.view.Repair(ctx, wrong); err != nil {
		return err
	}
	d.repaired.Add(int64(len(wrong)))
	d.log.Info("repaired the Redis view from the ledger",
		zap.Int("count", len(wrong)), zap.Strings("skus", skuNames(wrong[:min(len(wrong), namesInLog)])))
	return nil
}

// pauseAhead stops SKUs whose ledger has gone back in time, because it would
// sell again what it has forgotten. It then resets their view, or the next
// pass would pause them again once the operator had resumed them.
func (d *Daemon) pauseAhead(ctx context.Context, ahead []mismatch) error {
	if len(ahead) == 0 {
		return nil
	}
	updates := make([]stock.SKUUpdate, len(ahead))
	for i, m := range ahead {
		updates[i] = stock.SKUUpdate{SKU: m.ledger.SKU, WindowUpdate: pause(m.ledger.Window)}
	}
	paused, err := d.ledger.PutSKUs(ctx, updates, false)
	if err != nil {
		return fmt.Errorf("pause SKUs that are ahead of the ledger in Redis: %w", err)
	}
	d.paused.Add(int64(len(ahead)))
	for _, m := range ahead {
		d.log.Error("paused a SKU: Redis has seen sales that the database has lost. Check its stock against the shop's orders, then resume it",
			zap.String("sku", m.ledger.SKU),
			zap.Int64("redis_version", m.view.Version), zap.Int64("redis_available", m.view.Available),
			zap.Int64("ledger_version", m.ledger.Version), zap.Int64("ledger_available", m.ledger.Available))
	}
	if err := d.view.Forget(ctx, namesOf(ahead)); err != nil {
		return err
	}
	return d.view.Repair(ctx, paused)
}

// acceptLedger runs before a resume, which is the operator's word that the
// ledger of a paused SKU is right, whatever Redis remembers.
func (d *Daemon) acceptLedger(ctx context.Context, names []string) {
	_, mismatches, err := d.compare(ctx, names)
	if err == nil {
		mismatches = slices.DeleteFunc(mismatches, func(m mismatch) bool { return !m.ahead() || !m.ledger.Paused })
		err = d.view.Forget(ctx, namesOf(mismatches))
	}
	if err != nil {
		d.log.Warn("resuming without a look at the Redis view", zap.Error(err))
	}
}
