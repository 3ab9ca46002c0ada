// Package stockd is the ledger's daemon: its HTTP API, and the background work
// that keeps Redis in step with the database.
package stockd

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/redis/go-redis/v9"
	"go.uber.org/zap"

	"stockgate/stockd/queue"
	"stockgate/stockd/stock"
	"stockgate/stockd/view"
)

// Ledger is the ledger, as the daemon uses it.
type Ledger interface {
	queue.Ledger
	Change(ctx context.Context, change stock.Change) (stock.Result, error)
	Get(ctx context.Context, id string) (stock.Reservation, error)
	Find(ctx context.Context, query stock.Query) (stock.Page, error)
	LockCart(ctx context.Context, lock stock.CartLock) (stock.CartGrant, error)
	UnlockCart(ctx context.Context, lock stock.CartLock) error
	Catalog(ctx context.Context, knownTag string) (stock.Catalog, error)
	Snapshot(ctx context.Context, sku string, knownVersion int64) (stock.Snapshot, error)
	LiveSKUs(ctx context.Context) ([]stock.SKU, error)
	PutSKUs(ctx context.Context, updates []stock.SKUUpdate, dryRun bool) ([]stock.SKU, error)
	Add(ctx context.Context, addition stock.Addition) (stock.SKU, error)
	PutSale(ctx context.Context, update stock.SaleUpdate) (stock.Sale, error)
	Sales(ctx context.Context) ([]stock.Sale, error)
	Restart(ctx context.Context, scope stock.Scope) error
	Purge(ctx context.Context, scope stock.Scope) (int64, error)
	Audit(ctx context.Context) (stock.Audit, error)
	DeadEvents(ctx context.Context, after string, limit int) (stock.DeadLetters, error)
	ReplayEvents(ctx context.Context, eventIDs ...string) (int64, error)
}

// Options are the daemon's parts. Only ServiceToken may be left out.
type Options struct {
	Ledger Ledger
	View   *view.View
	Redis  redis.UniversalClient
	// Token opens every call. ServiceToken reads stock and works on
	// reservations, and cannot change SKUs or sales.
	Token, ServiceToken string
	Log                 *zap.Logger
}

// Daemon serves one ledger. Any number of daemons may share a database and a Redis.
type Daemon struct {
	ledger Ledger
	view   *view.View
	queue  *queue.Drainer
	tokens tokens
	log    *zap.Logger

	repaired, paused atomic.Int64
}

// Stats counts what the daemon has done since the start.
type Stats struct {
	// Repaired counts the times that a SKU's view was missing or wrong.
	Repaired int64
	// Paused counts the SKUs found ahead of the ledger in Redis.
	Paused int64
	Queue  queue.Stats
}

// New returns a daemon. Its API works without Run.
func New(o Options) *Daemon {
	return &Daemon{
		ledger: o.Ledger, view: o.View, queue: queue.NewDrainer(o.Redis, o.Ledger, o.Log),
		tokens: newTokens(o.Token, o.ServiceToken), log: o.Log,
	}
}

// Stats returns the counters.
func (d *Daemon) Stats() Stats {
	return Stats{Repaired: d.repaired.Load(), Paused: d.paused.Load(), Queue: d.queue.Stats()}
}

// Run keeps the view in step with the ledger, and drains the queue, until ctx ends.
func (d *Daemon) Run(ctx context.Context) {
	var loops sync.WaitGroup
	loops.Go(func() { d.reconcile(ctx) })
	loops.Go(func() { d.queue.Run(ctx) })
	loops.Wait()
}
