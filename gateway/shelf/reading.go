package shelf

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"stockgate/stockd/stock"
)

// Reading is a SKU as the ledger last reported it.
type Reading struct {
	SKU     stock.SKU
	holders []uint64
	// epoch is the shelf's epoch for the SKU from before the ledger was asked.
	epoch int64
	// asked and at are when the ledger was asked, and when it answered.
	asked, at time.Time
}

// missesTheEnd reports whether the sale has ended since the ledger was asked.
// The reading would then refuse the last winners, whom it does not list.
func (r *Reading) missesTheEnd(now time.Time) bool {
	return r.asked.Before(r.SKU.EndsAt) && !now.Before(r.SKU.EndsAt)
}

// Holds reports whether a buyer or cart may have a reservation of the SKU.
// It needs a reading from Known or Fetch.
func (r *Reading) Holds(holder []byte) bool {
	_, found := slices.BinarySearch(r.holders, stock.HolderHash(holder))
	return found
}

// record is what is known of one SKU. It outlives edits of the SKU's terms.
type record struct {
	// The holders can be many, so those who only want the counts get them apart.
	snapshot, level slot
	changes         atomic.Int64
	named           atomic.Bool
}

type slot struct {
	reading atomic.Pointer[Reading]
	// wantedAt is the Unix second of the last use.
	wantedAt atomic.Int64
}

// keep stores a reading, unless one that was asked for later has overtaken it.
func (s *slot) keep(reading *Reading) {
	for {
		kept := s.reading.Load()
		if kept != nil && kept.asked.After(reading.asked) || s.reading.CompareAndSwap(kept, reading) {
			return
		}
	}
}

func (s *slot) want(now time.Time) {
	// A store on every request would bounce the cache line between cores.
	if second := now.Unix(); s.wantedAt.Load() != second {
		s.wantedAt.Store(second)
	}
}

func (s *slot) wanted(now time.Time) bool {
	return now.Sub(time.Unix(s.wantedAt.Load(), 0)) < watchFor
}

// Name notes that a request has named the product.
func (r *record) Name() {
	if !r.named.Load() {
		r.named.Store(true)
	}
}

// Named reports whether any request to this gateway has named the product.
func (r *record) Named() bool { return r.named.Load() }

// Changed voids the readings, after this gateway has moved the product's stock.
func (r *record) Changed() { r.changes.Add(1) }

func (s *Shelf) epoch(r *record) int64 { return s.edits.Load() + r.changes.Load() }

func (s *Shelf) current(r *record, from *slot, now time.Time) *Reading {
	reading := from.reading.Load()
	if reading == nil || reading.epoch != s.epoch(r) || now.Sub(reading.at) > trustFor || reading.missesTheEnd(now) {
		return nil
	}
	return reading
}

// Known returns the product's stock and holders if they are in memory and
// they refuse this quantity.
func (s *Shelf) Known(p *Product, now time.Time, quantity int64) (*Reading, *stock.Refusal) {
	reading := s.current(p.record, &p.snapshot, now)
	if reading == nil {
		return nil, nil
	}
	refusal := reading.SKU.Refuse(now, quantity)
	if refusal != nil {
		p.snapshot.want(now)
	}
	return reading, refusal
}

// Fetch returns the product's stock and holders at version or later, asking
// the ledger only if it must. Known then has them for as long as they refuse.
func (s *Shelf) Fetch(p *Product, version int64) (*Reading, error) {
	return s.read(p, &p.snapshot, version, "snapshot", s.fetchSnapshot)
}

// Level returns the product's stock, at most a second old.
func (s *Shelf) Level(p *Product) (stock.SKU, error) {
	reading, err := s.read(p, &p.level, 0, "level", s.fetchLevel)
	if err != nil {
		return stock.SKU{}, err
	}
	return reading.SKU, nil
}

type fetcher func(ctx context.Context, sku string, r *record) (*Reading, error)

func (s *Shelf) read(p *Product, from *slot, version int64, kind string, fetch fetcher) (*Reading, error) {
	now := time.Now()
	from.want(now)
	if reading := s.current(p.record, from, now); reading != nil && reading.SKU.Version >= version {
		return reading, nil
	}
	reading, err := s.share(p, kind, fetch)
	// A fetch that was already on its way may be too old. The next one cannot be.
	if err == nil && (reading.SKU.Version < version || reading.missesTheEnd(now)) {
		return s.share(p, kind, fetch)
	}
	return reading, err
}

// share makes one fetch for all who want it at the same time.
func (s *Shelf) share(p *Product, kind string, fetch fetcher) (*Reading, error) {
	// The epoch is in the key so that nobody joins a fetch from before their own change.
	key := kind + strconv.FormatInt(s.epoch(p.record), 10) + " " + p.SKU
	reading, err, _ := s.fetches.Do(key, func() (any, error) {
		ctx, cancel := context.WithTimeout(context.Background(), fetchTimeout)
		defer cancel()
		s.watched.Store(p.SKU, p.record)
		return fetch(ctx, p.SKU, p.record)
	})
	if err != nil {
		return nil, fmt.Errorf("read the stock of %q: %w", p.SKU, err)
	}
	return reading.(*Reading), nil
}

func (s *Shelf) fetchSnapshot(ctx context.Context, sku string, r *record) (*Reading, error) {
	before := r.snapshot.reading.Load()
	if before == nil {
		before = &Reading{}
	}
	epoch, asked := s.epoch(r), time.Now()
	snapshot, err := s.source.Snapshot(ctx, sku, before.SKU.Version)
	if err != nil {
		return nil, err
	}
	if snapshot.SameHolders {
		snapshot.Holders = before.holders
	}
	reading := &Reading{SKU: snapshot.SKU, holders: snapshot.Holders, epoch: epoch, asked: asked, at: time.Now()}
	r.snapshot.keep(reading)
	return reading, nil
}

func (s *Shelf) fetchLevel(ctx context.Context, sku string, r *record) (*Reading, error) {
	epoch, asked := s.epoch(r), time.Now()
	skus, err := s.source.SKUs(ctx, sku)
	if err != nil {
		return nil, err
	}
	if len(skus) == 0 {
		return nil, &stock.Refusal{Code: stock.UnknownSKU, SKU: sku, Detail: "the ledger no longer has this SKU"}
	}
	reading := &Reading{SKU: skus[0], epoch: epoch, asked: asked, at: time.Now()}
	r.level.keep(reading)
	return reading, nil
}
