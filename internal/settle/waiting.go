package settle

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"
)

const (
	maxWaiting = 100_000
	firstPause = 250 * time.Millisecond
	lastPause  = 16 * time.Second
)

var errTooManyWaiting = errors.New("too many webhooks wait for their checkout's answer")

// waiting keeps webhooks that may have overtaken their checkout's answer. They
// cannot be left unanswered meanwhile: a shop may be waiting to finish that
// very checkout.
type waiting struct {
	mu      sync.Mutex
	entries []waiter
}

type waiter struct {
	order
	next, until time.Time
	pause       time.Duration
}

func (w *waiting) add(o order, until time.Time) error {
	if w.count() >= maxWaiting {
		return errTooManyWaiting
	}
	w.put(waiter{order: o, until: until})
	return nil
}

func (w *waiting) put(entry waiter) {
	entry.pause = min(max(2*entry.pause, firstPause), lastPause)
	entry.next = time.Now().Add(entry.pause)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.entries = append(w.entries, entry)
}

func (w *waiting) count() int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return len(w.entries)
}

func (w *waiting) take(by time.Time) (due []waiter) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.entries = slices.DeleteFunc(w.entries, func(entry waiter) bool {
		if entry.next.After(by) {
			return false
		}
		due = append(due, entry)
		return true
	})
	return due
}

func (s *Settler) retryWaiting(ctx context.Context) {
	for sleep(ctx, firstPause) {
		s.retry(ctx, time.Now())
	}
	last, cancel := context.WithTimeout(context.WithoutCancel(ctx), webhookTimeout)
	defer cancel()
	s.retry(last, time.Now().Add(lastPause))
	if left := s.waiting.count(); left > 0 {
		s.Log.Warn("stopping with webhooks that no reservation has claimed", zap.Int("count", left))
	}
}

func (s *Settler) retry(ctx context.Context, by time.Time) {
	ctx, cancel := context.WithTimeout(ctx, webhookTimeout)
	defer cancel()
	_ = each(s.waiting.take(by), ledgerCalls, func(entry *waiter) error {
		inTime := time.Now().Before(entry.until)
		if wait, err := s.settle(ctx, s.rules.Load(), &entry.order); err != nil || wait && inTime {
			s.waiting.put(*entry)
		}
		return nil
	})
}
