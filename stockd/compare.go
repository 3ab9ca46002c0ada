package stockd

import (
	"context"
	"slices"
	"time"

	"stockgate/stockd/stock"
	"stockgate/stockd/view"
)

const (
	// skusPerComparison bounds one query and one pipeline.
	skusPerComparison = 1000
	recheckEvery      = 50 * time.Millisecond
)

// mismatch is a SKU on which the view and the ledger disagree.
type mismatch struct {
	ledger stock.SKU
	// view has no SKU name when Redis has no such key.
	view view.Level
}

func (m mismatch) missing() bool { return m.view.SKU == "" }

// ahead means that Redis has seen a commit that the database no longer has.
func (m mismatch) ahead() bool { return m.view.Version > m.ledger.Version }

func (m mismatch) behind() bool { return m.missing() || m.view.Version < m.ledger.Version }

// compare returns the named SKUs as the ledger has them, and where the view
// differs. It reads Redis first: a version is published only after its commit,
// so in that order a live sale can look behind, but never ahead.
func (d *Daemon) compare(ctx context.Context, names []string) (skus []stock.SKU, mismatches []mismatch, err error) {
	for chunk := range slices.Chunk(names, skusPerComparison) {
		levels, err := d.view.Levels(ctx, chunk)
		if err != nil {
			return nil, nil, viewError{err}
		}
		found, err := d.ledger.SKUs(ctx, chunk...)
		if err != nil {
			return nil, nil, err
		}
		for _, sku := range found {
			if level := levels[sku.SKU]; level != view.LevelOf(sku) {
				mismatches = append(mismatches, mismatch{sku, level})
			}
		}
		skus = append(skus, found...)
	}
	return skus, mismatches, nil
}

// lasting gives publishes that are on their way time to arrive, and returns the
// mismatches that remain. The ledger is not read again, so a SKU that goes on
// selling only has to reach the version that it had.
func (d *Daemon) lasting(ctx context.Context, mismatches []mismatch, grace time.Duration) ([]mismatch, error) {
	var certain, waiting []mismatch
	for _, m := range mismatches {
		if m.behind() {
			waiting = append(waiting, m)
		} else {
			certain = append(certain, m)
		}
	}
	for deadline := time.Now().Add(grace); len(waiting) > 0 && time.Now().Before(deadline); {
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(recheckEvery):
		}
		levels, err := d.view.Levels(ctx, namesOf(waiting))
		if err != nil {
			return nil, viewError{err}
		}
		waiting = slices.DeleteFunc(waiting, func(m mismatch) bool {
			return !mismatch{m.ledger, levels[m.ledger.SKU]}.behind()
		})
	}
	return append(certain, waiting...), nil
}

// viewError is a failure of Redis, not of the ledger.
type viewError struct{ error }

func namesOf(mismatches []mismatch) []string {
	names := make([]string, len(mismatches))
	for i, m := range mismatches {
		names[i] = m.ledger.SKU
	}
	return names
}

func skuNames(skus []stock.SKU) []string {
	names := make([]string, len(skus))
	for i, sku := range skus {
		names[i] = sku.SKU
	}
	return names
}
