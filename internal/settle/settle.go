// Package settle carries the shop's word on its orders to the ledger: from
// signed webhooks, and by polling the shop's API.
package settle

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"net/netip"
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"stockgate/gateway/proxy"
	"stockgate/gateway/shelf"
	"stockgate/stockd/stock"
)

const (
	// ledgerCalls at once let the ledger commit a page's changes together.
	ledgerCalls = 16
	shopCalls   = 4
	pageTimeout = 30 * time.Second
)

// Ledger is stockd, in this process or over the network.
type Ledger interface {
	Change(ctx context.Context, change stock.Change) (stock.Result, error)
	Get(ctx context.Context, id string) (stock.Reservation, error)
	Find(ctx context.Context, query stock.Query) (stock.Page, error)
	LockCart(ctx context.Context, lock stock.CartLock) (stock.CartGrant, error)
	UnlockCart(ctx context.Context, lock stock.CartLock) error
}

// Deps are what a Settler keeps across reloads.
type Deps struct {
	// Ledger may be nil while the config is empty.
	Ledger Ledger
	Shelf  *shelf.Shelf
	Redis  redis.Cmdable
	Log    *zap.Logger
}

// Settler takes webhooks and polls the shop.
type Settler struct {
	Deps
	rules   atomic.Pointer[rules]
	waiting waiting
	stats   struct{ applied, unmatched, ignored, unsigned, polls, failedPolls atomic.Uint64 }
}

// Stats counts what a Settler has done since New.
type Stats struct {
	// Applied counts changes to the ledger. Unmatched statements led to no
	// reservation, Ignored ones had no id or no mapped status, and Unsigned
	// webhooks were refused.
	Applied, Unmatched, Ignored, Unsigned uint64
	Polls, FailedPolls                    uint64
	// Waiting webhooks may have overtaken their checkout's answer.
	Waiting int
}

// New returns a Settler with an empty config.
func New(deps Deps) *Settler {
	s := &Settler{Deps: deps}
	s.rules.Store(&rules{replaced: make(chan struct{})})
	return s
}

// Stats returns the counters.
func (s *Settler) Stats() Stats {
	return Stats{
		Applied: s.stats.applied.Load(), Unmatched: s.stats.unmatched.Load(), Ignored: s.stats.ignored.Load(), Unsigned: s.stats.unsigned.Load(),
		Polls: s.stats.polls.Load(), FailedPolls: s.stats.failedPolls.Load(), Waiting: s.waiting.count(),
	}
}

// Reload puts a config in force if it is sound and the caller's own step,
// which runs last, succeeds. Calls must not overlap.
func (s *Settler) Reload(config Config, upstream proxy.Config, alongside func() error) error {
	before := s.rules.Load()
	if reflect.DeepEqual(before.config, config) && reflect.DeepEqual(before.upstream, upstream) {
		return alongside()
	}
	next, err := compile(config, upstream)
	if err != nil {
		return err
	}
	if !config.Empty() && s.Ledger == nil {
		return errors.New("settle is set, but this gateway was started without a ledger; set mysql or stockd, and restart it")
	}
	if next.shop != nil {
		if next.shop.proxy, err = proxy.New(next.shop.upstream, func(netip.Addr) bool { return false }, s.Log); err != nil {
			return fmt.Errorf("settle.poll.upstream: %w", err)
		}
	}
	if err := alongside(); err != nil {
		next.close()
		return err
	}
	s.rules.Store(next)
	close(before.replaced)
	before.close()
	return nil
}

func (rs *rules) close() {
	if rs.shop != nil {
		rs.shop.proxy.Close()
	}
}

// Run polls, and retries the webhooks that wait, until ctx ends.
func (s *Settler) Run(ctx context.Context) {
	var retrying sync.WaitGroup
	retrying.Go(func() { s.retryWaiting(ctx) })
	for ctx.Err() == nil {
		rules := s.rules.Load()
		pollCtx, stop := context.WithCancel(ctx)
		var polling sync.WaitGroup
		if rules.shop != nil {
			polling.Go(func() { s.poll(pollCtx, rules) })
		}
		select {
		case <-ctx.Done():
		case <-rules.replaced:
		}
		stop()
		polling.Wait()
	}
	retrying.Wait()
	s.rules.Load().close()
}

// reservations yields all that match, newest first.
func (s *Settler) reservations(ctx context.Context, query stock.Query) iter.Seq2[*stock.Reservation, error] {
	return func(yield func(*stock.Reservation, error) bool) {
		for query.Limit = stock.MaxPage; ; {
			ctx, cancel := context.WithTimeout(ctx, pageTimeout)
			page, err := s.Ledger.Find(ctx, query)
			cancel()
			if err != nil {
				yield(nil, err)
				return
			}
			for i := range page.Reservations {
				if !yield(&page.Reservations[i], nil) {
					return
				}
			}
			if query.After = page.Next; query.After == "" {
				return
			}
		}
	}
}

// each does work on every element, a few at once, and returns the first error.
func each[T any](elements []T, atOnce int, work func(*T) error) error {
	var group errgroup.Group
	group.SetLimit(atOnce)
	for i := range elements {
		group.Go(func() error { return work(&elements[i]) })
	}
	return group.Wait()
}

// sleep reports whether ctx has outlasted the pause.
func sleep(ctx context.Context, pause time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(pause):
		return true
	}
}
