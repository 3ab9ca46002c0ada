// Package ledger keeps stock and reservations in SQL. It gathers the requests
// that arrive while a transaction is in flight, and decides them together in
// the next one by the rules of package stock.
package ledger

import (
	"cmp"
	"context"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"stockgate/stockd/stock"
)

// The defaults of Options.
const (
	DefaultRetention = 90 * 24 * time.Hour
	DefaultMaxWait   = 4 * time.Second
)

// View is told of committed stock, and of the claims that have been decided.
type View interface {
	Publish(ctx context.Context, levels []stock.SKU, decided []stock.Claim) error
}

// Locks hands out the locks of the redis_lock strategy.
type Locks interface {
	Lock(ctx context.Context, sku, owner string) (unlock func(), err error)
}

// Options are all optional.
type Options struct {
	View  View
	Locks Locks
	Log   *zap.Logger
	// Events makes each change write its event to the outbox.
	Events bool
	// Retention is how long finished reservations and dead letters are kept.
	Retention time.Duration
	// MaxWait is how long a request may wait for its turn and for locks before
	// it is shed.
	MaxWait time.Duration
	// Now is the clock for windows and holds.
	Now func() time.Time
}

// Ledger decides and records reservations. Any number of them may share one
// database.
type Ledger struct {
	db         *DB
	options    Options
	queues     queues
	publisher  publisher
	holders    *holderCache
	hints      *hints
	counts     counts
	cartWrites chan struct{}
}

// New does no I/O. The database must be migrated before the ledger is used.
func New(db *DB, options Options) *Ledger {
	options.Log = cmp.Or(options.Log, zap.NewNop())
	options.Retention = cmp.Or(options.Retention, DefaultRetention)
	options.MaxWait = cmp.Or(options.MaxWait, DefaultMaxWait)
	if options.Now == nil {
		options.Now = time.Now
	}
	l := &Ledger{db: db, options: options, holders: newHolderCache(), hints: newHints(), cartWrites: make(chan struct{}, maxCartWrites)}
	l.queues.lanes, l.queues.apart = map[string]*lane{}, map[string]apart{}
	l.queues.sideTurns = make(chan struct{}, maxSideLanes)
	l.publisher.view, l.publisher.log = options.View, options.Log
	return l
}

// now has the precision that is stored, so an answer reads back the same.
func (l *Ledger) now() time.Time { return fromMicros(l.options.Now().UnixMicro()) }

// Close sheds new requests and waits for the others. It leaves the DB open.
func (l *Ledger) Close() {
	l.queues.mu.Lock()
	l.queues.closed = true
	l.queues.mu.Unlock()
	l.queues.running.Wait()
	l.publisher.running.Wait()
}

// Ping checks that the database answers and has the ledger's tables.
func (l *Ledger) Ping(ctx context.Context) error {
	_, err := l.db.read(ctx).loadCatalog("")
	return l.explain(err)
}

// Reserve grants all of a request's items or none, and returns after the commit.
// A "no" is in the Result. The error is stock.ErrBusy or stock.ErrUnreachable
// when nothing changed; after any other, send the same again to learn what did.
func (l *Ledger) Reserve(ctx context.Context, request stock.Request) (stock.Result, error) {
	return l.decide(ctx, requestJob(request))
}

// Change orders, confirms, releases or refunds. It answers as Reserve does.
func (l *Ledger) Change(ctx context.Context, change stock.Change) (stock.Result, error) {
	return l.decide(ctx, l.changeJob(change))
}

func (l *Ledger) decide(ctx context.Context, j *job) (stock.Result, error) {
	if err := l.await(ctx, []*job{j}, l.options.MaxWait); err != nil {
		return stock.Result{}, err
	}
	return j.result, j.err
}

// Stats are counts since the start, except for Waiting.
type Stats struct {
	// Batches counts the group commits, and Decided what they decided.
	Batches, Decided int64
	Reserved         int64
	Expired, Pruned  int64
	// Conflicts, Deadlocks and LockTimeouts count transactions that were run again.
	Conflicts, Deadlocks, LockTimeouts int64
	// LockFailures counts batches that went on without their Redis lock.
	LockFailures     int64
	UncertainCommits int64
	Shed             int64
	// Waiting is the number of requests that have no answer yet.
	Waiting int64
}

type counts struct {
	batches, decided, reserved, expired, pruned                              atomic.Int64
	conflicts, deadlocks, lockTimeouts, lockFailures, uncertainCommits, shed atomic.Int64
	waiting                                                                  atomic.Int64
}

// Stats returns the ledger's counters.
func (l *Ledger) Stats() Stats {
	c := &l.counts
	return Stats{
		Batches: c.batches.Load(), Decided: c.decided.Load(), Reserved: c.reserved.Load(),
		Expired: c.expired.Load(), Pruned: c.pruned.Load(),
		Conflicts: c.conflicts.Load(), Deadlocks: c.deadlocks.Load(), LockTimeouts: c.lockTimeouts.Load(),
		LockFailures: c.lockFailures.Load(), UncertainCommits: c.uncertainCommits.Load(),
		Shed: c.shed.Load(), Waiting: c.waiting.Load(),
	}
}
