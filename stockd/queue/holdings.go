package queue

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"stockgate/stockd/stock"
)

const (
	// Holdings outlast any outage, and go by themselves after a sale.
	holdingsLife = 24 * time.Hour
	// recopyAfter renews that life, and heals a copy that Redis has lost.
	recopyAfter = time.Minute
	copyTimeout = time.Minute
	// After copying, the drainer rests this many times as long as it took.
	restFactor = 9
	maxRest    = 30 * time.Second
	idleRest   = 100 * time.Millisecond
	perScan    = 1000
)

// mirror tracks which buyer limits need copying to Redis, so that admission can
// count what a buyer already has when the database cannot be asked.
type mirror struct {
	mu    sync.Mutex
	seen  map[string]sighting  // by SKU
	stale map[string]stock.SKU // by group
}

type sighting struct {
	version int64
	at      time.Time
}

// Watch tells the drainer how SKUs stand in the ledger. Where one may queue and
// has changed, its buyers' holdings are copied to Redis in the background.
func (d *Drainer) Watch(skus []stock.SKU) {
	m := &d.mirror
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.seen == nil {
		m.seen, m.stale = map[string]sighting{}, map[string]stock.SKU{}
	}
	now := time.Now()
	for _, sku := range skus {
		last := m.seen[sku.SKU]
		switch {
		case sku.Mode != stock.Queued && sku.Mode != stock.Fallback:
			delete(m.seen, sku.SKU)
		case last.version != sku.Version || now.Sub(last.at) > recopyAfter:
			m.seen[sku.SKU] = sighting{sku.Version, now}
			m.stale[groupOf(sku.Terms)] = sku
		}
	}
}

// Forget makes the next Watch of these SKUs copy their holdings, after Redis has lost data.
func (d *Drainer) Forget(names []string) {
	d.mirror.mu.Lock()
	defer d.mirror.mu.Unlock()
	for _, name := range names {
		delete(d.mirror.seen, name)
	}
}

func (m *mirror) next() (sku stock.SKU, found bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for group, sku := range m.stale {
		delete(m.stale, group)
		return sku, true
	}
	return sku, false
}

func (d *Drainer) mirrorHoldings(ctx context.Context) (time.Duration, error) {
	sku, found := d.mirror.next()
	if !found {
		return idleRest, nil
	}
	ctx, cancel := context.WithTimeout(ctx, copyTimeout)
	defer cancel()
	start := time.Now()
	if err := d.copyAllHoldings(ctx, sku.Terms); err != nil {
		d.Forget([]string{sku.SKU})
		return 0, err
	}
	return min(restFactor*time.Since(start), maxRest), nil
}

// copyAllHoldings reads Redis first: a buyer who is there and not in the ledger
// has then really lost their units, and was not drained in between.
func (d *Drainer) copyAllHoldings(ctx context.Context, terms stock.Terms) error {
	copied := map[string]string{}
	for cursor, more := uint64(0), true; more; more = cursor != 0 {
		fields, next, err := d.redis.HScan(ctx, holdingsKey(groupOf(terms)), cursor, "", perScan).Result()
		if err != nil {
			return fmt.Errorf("read holdings from Redis: %w", err)
		}
		for pair := range slices.Chunk(fields, 2) {
			copied[pair[0]] = pair[1]
		}
		cursor = next
	}
	holdings, err := d.ledger.Holdings(ctx, terms.SKU)
	if err != nil {
		return err
	}
	changes := map[string]int64{}
	for buyer, units := range holdings {
		field := digest(buyer)
		if copied[field] != strconv.FormatInt(units, 10) {
			changes[field] = units
		}
		delete(copied, field)
	}
	for field := range copied {
		changes[field] = 0
	}
	return d.writeHoldings(ctx, terms, changes)
}

func (d *Drainer) copyHoldingsOf(ctx context.Context, terms stock.Terms, buyers []string) error {
	holdings, err := d.ledger.Holdings(ctx, terms.SKU, buyers...)
	if err != nil {
		return err
	}
	changes := make(map[string]int64, len(buyers))
	for _, buyer := range buyers {
		changes[digest(buyer)] = holdings[buyer]
	}
	return d.writeHoldings(ctx, terms, changes)
}

func (d *Drainer) writeHoldings(ctx context.Context, terms stock.Terms, changes map[string]int64) error {
	key := holdingsKey(groupOf(terms))
	pipeline := d.redis.Pipeline()
	for field, units := range changes {
		if units == 0 {
			pipeline.HDel(ctx, key, field)
		} else {
			pipeline.HSet(ctx, key, field, units)
		}
		if pipeline.Len() == perScan {
			if err := flushHoldings(ctx, pipeline, key); err != nil {
				return err
			}
		}
	}
	return flushHoldings(ctx, pipeline, key)
}

func flushHoldings(ctx context.Context, pipeline redis.Pipeliner, key string) error {
	pipeline.Expire(ctx, key, holdingsLife)
	if _, err := pipeline.Exec(ctx); err != nil {
		return fmt.Errorf("write holdings to Redis: %w", err)
	}
	return nil
}
