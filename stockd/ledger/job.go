package ledger

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"stockgate/stockd/stock"
)

var errUncertain = errors.New("the database did not say whether it committed")

// job is one request, change or chore on its way through the group commit.
type job struct {
	id      string
	request *stock.Request
	change  *stock.Change
	// chore is the ledger's own work on a record. It reports whether it acted.
	chore func(*stock.Book, *stock.Record) bool
	// skus are sorted. A change has none until its reservation is located.
	skus []string
	// waitsFor are the SKUs whose rows this job has found locked.
	waitsFor []string
	// recalled is the record as this process last wrote it.
	recalled *storedRecord
	// guessed means that the current try has skipped this job's reads.
	guessed bool
	// uncertain means that an earlier try may have committed.
	uncertain bool

	call   *call
	result stock.Result
	acted  bool
	err    error
}

// call is the jobs that one caller waits for.
type call struct {
	ctx      context.Context
	deadline time.Time
	left     atomic.Int64
	done     chan struct{}
}

func requestJob(request stock.Request) *job {
	j := &job{id: request.ID}
	if j.result.Refusal = request.Check(); j.result.Refusal != nil {
		return j
	}
	request.Items = stock.Sum(request.Items)
	if request.Attempt.ID != "" {
		request.Attempt.Deadline = fromMicros(request.Attempt.Deadline.UnixMicro())
	}
	j.request, j.skus = &request, make([]string, len(request.Items))
	for i, item := range request.Items {
		j.skus[i] = item.SKU
	}
	return j
}

func (l *Ledger) changeJob(change stock.Change) *job {
	j := &job{id: change.ID, change: &change}
	j.result.Refusal = change.Check()
	if j.result.Refusal == nil && !stock.ValidID(change.ID) {
		j.result.Refusal = stock.NoSuchReservation()
	}
	change.Items = stock.Sum(change.Items)
	l.hints.recall(j)
	return j
}

// await queues the jobs that are not refused already, and waits for them. If it
// returns an error, they may still be running and must not be read.
func (l *Ledger) await(ctx context.Context, jobs []*job, patience time.Duration) error {
	c := &call{ctx: ctx, deadline: time.Now().Add(patience), done: make(chan struct{})}
	accepted := make([]*job, 0, len(jobs))
	for _, j := range jobs {
		if j.call = c; j.result.Refusal == nil {
			accepted = append(accepted, j)
		}
	}
	if len(accepted) == 0 {
		return nil
	}
	c.left.Store(int64(len(accepted)))
	l.counts.waiting.Add(int64(len(accepted)))
	l.enqueue(accepted, true)
	select {
	case <-c.done:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// doChores returns how many of the jobs acted, and those that failed.
func (l *Ledger) doChores(ctx context.Context, jobs []*job, patience time.Duration) (acted int64, failed []*job, err error) {
	if err := l.await(ctx, jobs, patience); err != nil {
		return 0, nil, err
	}
	for _, j := range jobs {
		if j.err != nil {
			failed, err = append(failed, j), j.err
		} else if j.acted {
			acted++
		}
	}
	return acted, failed, err
}

// finish hands over the jobs' answers, and the levels at which they were given.
func (l *Ledger) finish(jobs []*job, levels []stock.SKU) {
	l.publisher.add(levels, jobs)
	l.counts.waiting.Add(-int64(len(jobs)))
	for _, j := range jobs {
		if j.call.left.Add(-1) == 0 {
			close(j.call.done)
		}
	}
}

// fail never tells a job that may have committed that nothing changed.
func (l *Ledger) fail(jobs []*job, err error) {
	if errors.Is(err, stock.ErrBusy) {
		l.counts.shed.Add(int64(len(jobs)))
	}
	for _, j := range jobs {
		j.result, j.err = stock.Result{}, err
		if j.uncertain {
			j.err = fmt.Errorf("%w: %s", errUncertain, err.Error())
		}
	}
	l.finish(jobs, nil)
}

// shed fails the jobs that are out of time or that nobody waits for, and
// returns the others.
func (l *Ledger) shed(jobs []*job) []*job {
	now := time.Now()
	var late []*job
	kept := jobs[:0]
	for _, j := range jobs {
		if now.After(j.call.deadline) || j.call.ctx.Err() != nil {
			late = append(late, j)
		} else {
			kept = append(kept, j)
		}
	}
	l.fail(late, stock.ErrBusy)
	return kept
}
