// Package lock is the Redis lock behind the redis_lock strategy. It only keeps
// writers out of each other's way: the ledger still guards its UPDATE, so
// losing the lock, or Redis, cannot oversell.
package lock

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
	"go.uber.org/zap"

	"stockgate/lua"
	"stockgate/stockd/stock"
)

const (
	// life is how long a dead owner keeps the others waiting.
	life = time.Second
	// A waiter asks again after a pause that doubles between these bounds.
	firstPause, longestPause = 250 * time.Microsecond, 4 * time.Millisecond
)

// Locks hands out one lock for each SKU.
type Locks struct {
	redis redis.Scripter
	log   *zap.Logger
	life  time.Duration

	taken, waited, lost atomic.Int64
}

// Stats counts the locks taken, those that had to wait, and those that expired
// or vanished while they were held.
type Stats struct{ Taken, Waited, Lost int64 }

// New returns the locks that live in one Redis.
func New(client redis.Scripter, log *zap.Logger) *Locks {
	return &Locks{redis: client, log: log, life: life}
}

// Stats returns the counters.
func (l *Locks) Stats() Stats { return Stats{l.taken.Load(), l.waited.Load(), l.lost.Load()} }

// Lock waits its turn for a SKU until ctx ends, and renews the lock until
// unlock is called. An owner who has the lock gets it again at once, and keeps
// it until every unlock has been called.
func (l *Locks) Lock(ctx context.Context, sku, owner string) (unlock func(), err error) {
	h := &hold{locks: l, sku: sku, owner: owner, token: stock.NewID()}
	if err := h.take(ctx); err != nil {
		h.release() // leaves the line, and undoes a grant whose answer was lost
		return nil, fmt.Errorf("lock %q: %w", sku, err)
	}
	l.taken.Add(1)

	watching, stop := context.WithCancel(context.WithoutCancel(ctx))
	go h.watch(watching)
	return sync.OnceFunc(func() {
		stop()
		if !h.release() {
			l.lost.Add(1)
			l.log.Warn("a Redis lock was lost while it was held; the database still guarded the stock", zap.String("sku", sku))
		}
	}), nil
}

// hold is one call of Lock.
type hold struct {
	locks             *Locks
	sku, owner, token string
}

func (h *hold) take(ctx context.Context) error {
	for pause := time.Duration(0); ; {
		if taken, err := h.run(ctx, "take"); taken || err != nil {
			return err
		}
		if pause == 0 {
			h.locks.waited.Add(1)
		}
		pause = min(max(2*pause, firstPause), longestPause)
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pause):
		}
	}
}

// watch renews the lock often enough that one failed renewal does not lose it.
func (h *hold) watch(ctx context.Context) {
	ticker := time.NewTicker(h.locks.life / 4)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			if held, err := h.run(ctx, "renew"); err == nil && !held {
				return
			}
		}
	}
}

func (h *hold) release() (wasHeld bool) {
	ctx, cancel := context.WithTimeout(context.Background(), h.locks.life)
	defer cancel()
	held, err := h.run(ctx, "release")
	return err == nil && held
}

func (h *hold) run(ctx context.Context, action string) (bool, error) {
	prefix, life := lua.SKUKey(h.sku), h.locks.life.Milliseconds()
	keys := []string{prefix + "lock", prefix + "lock-line", prefix + "lock-patience"}
	return lua.Lock.Run(ctx, h.locks.redis, keys, action, h.owner, h.token, life, life/2).Bool()
}
