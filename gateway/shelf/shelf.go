// Package shelf is what a gateway knows about stock without asking anyone:
// which products are in a sale, and who may still ask for a closed one.
package shelf

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/singleflight"

	"stockgate/gateway/extract"
	"stockgate/internal/pace"
	"stockgate/stockd/stock"
)

const (
	renewEvery = 250 * time.Millisecond
	// trustFor bounds how long a reading is used when it cannot be renewed,
	// and so how long a restock can go unnoticed.
	trustFor = time.Second
	// watchFor is how long a SKU is kept current after it was last asked for.
	watchFor     = 5 * time.Second
	fetchTimeout = 3 * time.Second
	// catalogTimeout leaves room for a list of several hundred thousand SKUs.
	catalogTimeout = 15 * time.Second
)

// Source is the ledger, as the shelf reads it.
type Source interface {
	Catalog(ctx context.Context, knownTag string) (stock.Catalog, error)
	Snapshot(ctx context.Context, sku string, knownVersion int64) (stock.Snapshot, error)
	SKUs(ctx context.Context, names ...string) ([]stock.SKU, error)
}

// Shelf keeps the last complete list of sale SKUs, and readings of the ones
// that requests are asking for.
type Shelf struct {
	source Source
	log    *zap.Logger

	loading sync.Mutex // keeps an older list from replacing a newer one
	catalog atomic.Pointer[catalog]
	// edits counts the calls of Refresh. A reading from before one is void.
	edits   atomic.Int64
	contact contact
	fetches singleflight.Group
	watched sync.Map // SKU name to *record
}

type catalog struct {
	tag      string
	index    *extract.Index
	products map[string]*Product
}

// Product is a sale SKU. Its terms never change: an edit makes a new Product.
type Product struct {
	stock.Terms
	*record
}

// New returns a shelf that is not ready until Refresh or Run has read the list.
func New(source Source, log *zap.Logger) *Shelf {
	return &Shelf{source: source, log: log}
}

// Ready reports whether the shelf has a complete list.
func (s *Shelf) Ready() bool { return s.catalog.Load() != nil }

// Find looks up one of the shop's ids. The shelf must be ready.
func (s *Shelf) Find(id []byte) (*Product, extract.Found) {
	current := s.catalog.Load()
	sku, how := current.index.Find(id)
	if how == extract.Absent {
		return nil, how
	}
	return current.products[sku], how
}

// Products lists the sale SKUs by name. The caller must not change the map.
func (s *Shelf) Products() map[string]*Product {
	if current := s.catalog.Load(); current != nil {
		return current.products
	}
	return nil
}

// Returned drops the readings of SKUs whose units have just gone back on sale.
func (s *Shelf) Returned(items []stock.Item) {
	products := s.Products()
	for _, item := range items {
		if product := products[item.SKU]; product != nil {
			product.Changed()
		}
	}
}

// Refresh puts a change that was just committed in force on this gateway.
func (s *Shelf) Refresh(ctx context.Context) error {
	s.edits.Add(1)
	return s.loadCatalog(ctx)
}

// Run keeps the shelf current until ctx ends.
func (s *Shelf) Run(ctx context.Context) {
	var loops sync.WaitGroup
	// A long list must not delay the readings, so each has its own loop.
	loops.Go(func() {
		pace.Every(ctx, renewEvery, s.log, "cannot read the list of sale SKUs; trying on", s.loadCatalog)
	})
	loops.Go(func() { pace.Every(ctx, renewEvery, s.log, "cannot renew stock levels; trying on", s.renewWatched) })
	loops.Wait()
}

func (s *Shelf) loadCatalog(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, catalogTimeout)
	defer cancel()
	s.loading.Lock()
	defer s.loading.Unlock()

	known := s.catalog.Load()
	if known == nil {
		known = &catalog{}
	}
	list, err := s.source.Catalog(ctx, known.tag)
	if err != nil {
		return fmt.Errorf("read the list of sale SKUs: %w", err)
	}
	s.contact.heard()
	if list.Unchanged {
		return nil
	}
	s.catalog.Store(known.with(list))
	return nil
}

// with returns the catalog that results from a complete or a partial list.
func (c *catalog) with(list stock.Catalog) *catalog {
	next := &catalog{tag: list.Tag, index: c.index, products: map[string]*Product{}}
	if list.Partial {
		maps.Copy(next.products, c.products)
	}
	sameIDs := list.Partial
	for _, terms := range list.SKUs {
		product := &Product{Terms: terms, record: &record{}}
		before, known := c.products[terms.SKU]
		if known {
			product.record = before.record
		}
		sameIDs = sameIDs && known && slices.Equal(before.Aliases, terms.Aliases)
		next.products[terms.SKU] = product
	}
	if !sameIDs {
		ids := make(map[string]string, len(next.products))
		for sku, product := range next.products {
			ids[sku] = sku
			for _, alias := range product.Aliases {
				ids[alias] = sku
			}
		}
		next.index = extract.NewIndex(ids)
	}
	return next
}
