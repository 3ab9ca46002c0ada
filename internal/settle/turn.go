package settle

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/redis/go-redis/v9"

	"stockgate/stockd/stock"
)

const (
	turnLife   = 5 * time.Second
	renewEvery = time.Second
)

type role int32

const (
	following role = iota // another gateway polls
	leading
	alone // Redis is away, so nobody knows
)

// turn lets one gateway poll for all. It only saves load: two that poll at
// once make the same changes, which the ledger applies once.
type turn struct {
	redis   redis.Cmdable
	key, me string
	history time.Duration
	current atomic.Int32
}

// newTurn is shared by the gateways that make the same calls and read them in
// the same way. So a corrected mapping reads the history again.
func newTurn(client redis.Cmdable, s *shop) *turn {
	calls := []string{fmt.Sprint(s.mapping.id, s.mapping.cart, s.mapping.reservation, s.mapping.buyer, s.mapping.status, s.mapping.statuses)}
	if s.changes != nil {
		calls = append(calls, s.changes.target, s.changes.graphQL, s.changes.body)
	}
	key := fmt.Sprintf("stockgate:settle:%x", xxhash.Sum64String(fmt.Sprint(calls)))
	return &turn{redis: client, key: key, me: stock.NewID(), history: s.history}
}

func (t *turn) role() role { return role(t.current.Load()) }

// keep takes the turn when it is free, and holds it until ctx ends.
func (t *turn) keep(ctx context.Context) {
	for going := true; going; going = sleep(ctx, renewEvery) {
		if next := t.take(ctx); ctx.Err() == nil {
			t.current.Store(int32(next))
		}
	}
	if t.role() == leading {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), renewEvery)
		defer cancel()
		t.redis.Del(ctx, t.key) // or it lapses
	}
}

func (t *turn) take(ctx context.Context) role {
	ctx, cancel := context.WithTimeout(ctx, renewEvery)
	defer cancel()
	holder, err := t.redis.Get(ctx, t.key).Result()
	var taken bool
	switch {
	case errors.Is(err, redis.Nil):
		taken, err = t.redis.SetNX(ctx, t.key, t.me, turnLife).Result()
	case holder == t.me:
		taken, err = t.redis.PExpire(ctx, t.key, turnLife).Result()
	}
	if err != nil {
		return alone
	}
	if taken {
		return leading
	}
	return following
}

// mark is the time up to which some gateway has applied every change. Losing
// it only costs a longer read.
func (t *turn) mark(ctx context.Context) time.Time {
	return parseTime(t.redis.Get(ctx, t.key+":mark").Val())
}

func (t *turn) setMark(ctx context.Context, at time.Time) {
	// It outlives the history, so that a long stop leaves no gap.
	t.redis.Set(ctx, t.key+":mark", at.Unix(), 30*t.history)
}
