package ledger

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.uber.org/zap"

	"stockgate/stockd/stock"
)

const (
	// optimisticTries is how often a batch may lose a race before it locks its
	// rows first, so that no process starves.
	optimisticTries = 4
	// maxConflicts is when conflicts stop looking like bad luck, and more like
	// one job that can never be written.
	maxConflicts  = 8
	redisLockWait = 500 * time.Millisecond
)

// settle answers each job, or moves it to another lane. Every decision can be
// repeated, so whatever goes wrong the batch can simply be run again.
func (l *Ledger) settle(from *lane, jobs []*job) {
	disconnected, conflicts := false, 0
	for try := 0; ; try++ {
		if jobs = l.shed(jobs); len(jobs) == 0 {
			return
		}
		// After an uncertain commit, the lock waits for that transaction to end.
		lockFirst := try >= optimisticTries || slices.ContainsFunc(jobs, func(j *job) bool { return j.uncertain })
		b := &batch{ledger: l, lane: from, jobs: jobs, lockFirst: lockFirst, guessing: try == 0 && !lockFirst && l.hints.trusted()}
		err := b.run()
		l.queues.learn(b.rows)
		if err == nil {
			l.committed(b)
			return
		}
		if errors.Is(err, errUnproven) {
			l.hints.failed()
			continue
		}
		fault, uncertain := l.classify(err)
		for _, j := range jobs {
			j.uncertain = j.uncertain || uncertain
		}
		if fault == Conflict {
			if b.guessing {
				l.hints.failed()
			}
			if conflicts++; conflicts >= maxConflicts {
				fault, err = Rejected, fmt.Errorf("%w: %w", stock.ErrBusy, err)
			}
		}
		switch {
		case fault == Disconnected && disconnected, fault == Rejected && len(jobs) == 1:
			l.options.Log.Error("a ledger transaction failed", zap.Int("requests", len(jobs)), zap.Error(err))
			l.fail(jobs, l.explain(err))
			return
		case fault == Disconnected:
			disconnected = true // a new connection may do better
		case fault == Rejected:
			l.settle(from, jobs[:len(jobs)/2])
			l.settle(from, jobs[len(jobs)/2:])
			return
		case fault == LockTimeout && from.key == mainLane && l.db.dialect.ForUpdate != "":
			// Some other row is stuck. In their own lanes, only its SKU waits.
			for _, j := range jobs {
				j.waitsFor = j.skus
			}
			l.enqueue(jobs, false)
			return
		default:
			backOff(try)
		}
	}
}

func (l *Ledger) committed(b *batch) {
	l.counts.batches.Add(1)
	l.counts.decided.Add(int64(len(b.jobs)))
	l.counts.reserved.Add(b.made)
	l.hints.remember(b)
	l.finish(b.jobs, b.levels())
	if len(b.moved) > 0 {
		l.queues.markLocked(b.locked)
		l.enqueue(b.moved, false)
	}
}

// run decides the batch in one transaction.
func (b *batch) run() error {
	l := b.ledger
	if !b.lockFirst {
		b.strategies = l.queues.strategies(b.lane.skus)
	}
	for _, sku := range b.lane.skus {
		if b.strategies[sku] == stock.RedisLock {
			defer l.lockInRedis(sku)()
		}
	}
	ctx, cancel := context.WithTimeout(context.Background(), 2*l.options.MaxWait)
	defer cancel()
	return l.db.transact(ctx, l.db.writer, nil, func(s session) error {
		b.session = s
		if err := b.load(); err != nil {
			return err
		}
		if err := b.decide(); err != nil {
			return err
		}
		return b.store()
	})
}

// lockInRedis only spares the database a race. The UPDATE is still guarded by
// the version, so without the lock the batch goes on.
func (l *Ledger) lockInRedis(sku string) (unlock func()) {
	if l.options.Locks != nil {
		ctx, cancel := context.WithTimeout(context.Background(), redisLockWait)
		defer cancel()
		if unlock, err := l.options.Locks.Lock(ctx, sku, stock.NewID()); err == nil {
			return unlock
		}
	}
	l.counts.lockFailures.Add(1)
	return func() {}
}
