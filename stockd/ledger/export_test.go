package ledger

import (
	"context"
	"errors"
	"time"

	"stockgate/stockd/stock"
)

// Together queues the requests and then the changes at one instant, so that
// they share batches, and returns their results and errors in that order.
func (l *Ledger) Together(ctx context.Context, requests []stock.Request, changes []stock.Change) ([]stock.Result, []error) {
	var jobs []*job
	for _, request := range requests {
		jobs = append(jobs, requestJob(request))
	}
	for _, change := range changes {
		jobs = append(jobs, l.changeJob(change))
	}
	err := l.await(context.WithoutCancel(ctx), jobs, l.options.MaxWait)
	results, errs := make([]stock.Result, len(jobs)), make([]error, len(jobs))
	for i, j := range jobs {
		results[i], errs[i] = j.result, errors.Join(err, j.err)
	}
	return results, errs
}

// Forget makes the ledger guess as one that has just started would: that every
// buyer is new. It still remembers records, which may be stale.
func (l *Ledger) Forget() {
	l.hints.mu.Lock()
	defer l.hints.mu.Unlock()
	clear(l.hints.seen)
	l.hints.wrongAt = time.Time{}
}

// Exec runs a statement behind the ledger's back.
func (db *DB) Exec(query string) error {
	_, err := db.writer.Exec(query)
	return err
}
