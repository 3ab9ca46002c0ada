package gateway

import (
	"context"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
)

const (
	maxReports       = 20_000
	firstReportPause = 100 * time.Millisecond
	lastReportPause  = time.Second
)

// reports repeats what the ledger must hear until it has. One that is dropped
// loses no unit: the reservation stays ordered, and is listed as unresolved.
type reports struct {
	log     *zap.Logger
	waiting atomic.Int64
	running sync.WaitGroup
	stopped chan struct{}
}

type report func(context.Context) error

func newReports(log *zap.Logger) *reports {
	return &reports{log: log, stopped: make(chan struct{})}
}

func (r report) try() error {
	ctx, cancel := context.WithTimeout(context.Background(), ledgerTimeout)
	defer cancel()
	return r(ctx)
}

// send tries once before it returns.
func (r *reports) send(report report) {
	if err := report.try(); err != nil {
		r.log.Warn("the ledger did not take a purchase's outcome; trying on", zap.Error(err))
		r.later(report)
	}
}

func (r *reports) later(report report) {
	if r.waiting.Add(1) > maxReports {
		r.waiting.Add(-1)
		r.log.Error("too many outcomes wait for the ledger; one is left to be resolved with the shop")
		return
	}
	r.running.Go(func() {
		defer r.waiting.Add(-1)
		for pause := firstReportPause; ; pause = min(2*pause, lastReportPause) {
			select {
			case <-r.stopped:
				return
			case <-time.After(pause/2 + rand.N(pause)):
			}
			if report.try() == nil {
				return
			}
		}
	})
}

func (r *reports) close(ctx context.Context) {
	defer context.AfterFunc(ctx, func() {
		if left := r.waiting.Load(); left > 0 {
			r.log.Error("stopping with outcomes that the ledger has not heard", zap.Int64("count", left))
		}
		close(r.stopped)
	})()
	r.running.Wait()
}
