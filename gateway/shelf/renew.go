package shelf

import (
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	namesPerCall    = 500
	parallelFetches = 8
)

// renewWatched reads the versions of all watched SKUs in a few calls, and
// fetches holders only where the version has moved.
func (s *Shelf) renewWatched(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()

	var fetches errgroup.Group
	fetches.SetLimit(parallelFetches)
	products := s.Products()
	for names := range slices.Chunk(s.sweep(products), namesPerCall) {
		epochs := make(map[string]int64, len(names))
		for _, name := range names {
			epochs[name] = s.epoch(products[name].record)
		}
		asked := time.Now()
		skus, err := s.source.SKUs(ctx, names...)
		if err != nil {
			_ = fetches.Wait() // They end with ctx, and the cause is the same.
			return fmt.Errorf("renew stock levels: %w", err)
		}
		now := time.Now()
		for _, sku := range skus {
			r := products[sku.SKU].record
			level := Reading{SKU: sku, epoch: epochs[sku.SKU], asked: asked, at: now}
			r.level.keep(&level)
			switch before := r.snapshot.reading.Load(); {
			case before == nil:
			case before.SKU.Version == sku.Version:
				renewed := level
				renewed.holders = before.holders
				r.snapshot.reading.CompareAndSwap(before, &renewed)
			default:
				fetches.Go(func() error {
					_, err := s.fetchSnapshot(ctx, sku.SKU, r)
					return err
				})
			}
		}
	}
	return fetches.Wait()
}

// sweep forgets what nobody asks for any more, and names the rest.
func (s *Shelf) sweep(products map[string]*Product) []string {
	var names []string
	now := time.Now()
	for key := range s.watched.Range {
		name, _ := key.(string)
		product, listed := products[name]
		if listed && !product.snapshot.wanted(now) {
			product.snapshot.reading.Store(nil)
		}
		if listed && (product.snapshot.wanted(now) || product.level.wanted(now)) {
			names = append(names, name)
		} else {
			s.watched.Delete(key)
		}
	}
	return names
}
