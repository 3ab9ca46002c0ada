package gateway

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"stockgate/internal/pace"
)

const (
	// maxReports bounds each backlog.
	maxReports = 20_000
	// Outcomes share commits. Each cleanup takes a connection to the database,
	// and every purchase that times out leaves one, just when the ledger is slow.
	parallelOutcomes = 1000
	parallelCleanups = 4

	firstReportPause = 100 * time.Millisecond
	lastReportPause  = time.Second
)

// reports repeats what the ledger must hear until it has. One that is dropped
// loses no unit: the reservation stays ordered, and is listed as unresolved.
type reports struct {
	log                *zap.Logger
	outcomes, cleanups backlog
	running            sync.WaitGroup
	stopped            chan struct{}
}

type backlog struct {
	waiting atomic.Int64
	turns   chan struct{}
}

type report func(context.Context) error

func newReports(log *zap.Logger) *reports {
	return &reports{
		log: log, stopped: make(chan struct{}),
		outcomes: backlog{turns: make(chan struct{}, parallelOutcomes)},
		cleanups: backlog{turns: make(chan struct{}, parallelCleanups)},
	}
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
		r.repeat(&r.outcomes, report)
	}
}

// later cleans up in the background, after a call that may have taken effect.
func (r *reports) later(report report) { r.repeat(&r.cleanups, report) }

func (r *reports) repeat(in *backlog, report report) {
	if in.waiting.Add(1) > maxReports {
		in.waiting.Add(-1)
		r.log.Error("too many outcomes wait for the ledger; one is left to be resolved with the shop")
		return
	}
	r.running.Go(func() {
		defer in.waiting.Add(-1)
		for try := 0; ; try++ {
			select {
			case <-r.stopped:
				return
			case <-time.After(pace.Backoff(firstReportPause, lastReportPause, try)):
			}
			select {
			case <-r.stopped:
				return
			case in.turns <- struct{}{}:
			}
			err := report.try()
			if <-in.turns; err == nil {
				return
			}
		}
	})
}

func (r *reports) close(ctx context.Context) {
	defer context.AfterFunc(ctx, func() {
		if left := r.outcomes.waiting.Load() + r.cleanups.waiting.Load(); left > 0 {
			r.log.Error("stopping with outcomes that the ledger has not heard", zap.Int64("count", left))
		}
		close(r.stopped)
	})()
	r.running.Wait()
}
