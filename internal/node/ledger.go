package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"stockgate/internal/config"
	"stockgate/stockd"
	"stockgate/stockd/client"
	"stockgate/stockd/ledger"
	"stockgate/stockd/lock"
	"stockgate/stockd/mysql"
	"stockgate/stockd/outbox"
	"stockgate/stockd/stock"
)

const migrateRetry = 500 * time.Millisecond

var errNotMigrated = errors.New("the database has not been reached yet")

// Ledger is what a gateway needs of the ledger, wherever that runs.
type Ledger interface {
	Reserve(ctx context.Context, request stock.Request) (stock.Result, error)
	Change(ctx context.Context, change stock.Change) (stock.Result, error)
	Get(ctx context.Context, id string) (stock.Reservation, error)
	Find(ctx context.Context, query stock.Query) (stock.Page, error)
	LockCart(ctx context.Context, lock stock.CartLock) (stock.CartGrant, error)
	UnlockCart(ctx context.Context, lock stock.CartLock) error
	Catalog(ctx context.Context, knownTag string) (stock.Catalog, error)
	Snapshot(ctx context.Context, sku string, knownVersion int64) (stock.Snapshot, error)
	SKUs(ctx context.Context, names ...string) ([]stock.SKU, error)
	PutSKUs(ctx context.Context, updates []stock.SKUUpdate, dryRun bool) ([]stock.SKU, error)
	Sales(ctx context.Context) ([]stock.Sale, error)
	Audit(ctx context.Context) (stock.Audit, error)
}

func (n *Node) openLedger(cfg *config.Common, given *ledger.DB) error {
	switch {
	case given != nil:
		return n.runLedger(cfg, given, nil)
	case len(cfg.Stockd) > 0:
		return n.useStockd(cfg)
	case cfg.MySQL != "":
		db, err := mysql.Connect(cfg.MySQL)
		if err != nil {
			return fmt.Errorf("mysql: %w", err)
		}
		n.closers = append(n.closers, db.Close)
		return n.runLedger(cfg, db, db.Migrate)
	}
	return nil
}

func (n *Node) useStockd(cfg *config.Common) error {
	relay, err := n.relayTo(cfg.Stockd)
	if err != nil {
		return err
	}
	n.mountAPI(relay)
	remote := client.New(cfg.Stockd, cmp.Or(cfg.Admin.ServiceToken, cfg.Admin.Token), n.Log)
	n.Ledger = remote
	n.onClose(remote.Close)
	n.exportClient(remote)
	return nil
}

// runLedger puts the ledger in this process. migrate is nil when that is done.
func (n *Node) runLedger(cfg *config.Common, db *ledger.DB, migrate func(context.Context) error) error {
	locks := lock.New(n.Pipe, n.Log)
	local := ledger.New(db, ledger.Options{
		View: n.View, Locks: locks, Log: n.Log, Events: cfg.Events.Enabled(), Retention: cfg.Retention,
	})
	n.Ledger, n.ping = local, local.Ping
	n.onClose(local.Close)
	daemon := stockd.New(stockd.Options{
		Ledger: local, View: n.View, Redis: n.Redis, Token: cfg.Admin.Token, ServiceToken: cfg.Admin.ServiceToken, Log: n.Log,
	})
	n.mountAPI(daemon.Handler())
	n.exportLedger(local, daemon, locks)

	loops := []func(context.Context){local.Run, daemon.Run}
	if cfg.Events.Enabled() {
		relay, err := outbox.New(cfg.Events, local, n.Redis, n.Log)
		if err != nil {
			return err
		}
		loops = append(loops, relay.Run, n.exportOutbox(relay, local))
	}

	// Readiness does not follow later outages: a gateway still serves the rest of the shop.
	var migrated atomic.Bool
	migrated.Store(migrate == nil)
	n.ReadyWhen("the database", func(context.Context) error {
		if !migrated.Load() {
			return errNotMigrated
		}
		return nil
	})
	n.work = func(ctx context.Context) {
		if migrate != nil && !n.awaitDatabase(ctx, migrate) {
			return
		}
		migrated.Store(true)
		var running sync.WaitGroup
		for _, loop := range loops {
			running.Go(func() { loop(ctx) })
		}
		running.Wait()
	}
	return nil
}

// awaitDatabase reports false when ctx ends first.
func (n *Node) awaitDatabase(ctx context.Context, migrate func(context.Context) error) bool {
	var reported string
	for {
		err := migrate(ctx)
		if err == nil {
			n.Log.Info("the database is ready")
			return true
		}
		if ctx.Err() == nil && err.Error() != reported {
			reported = err.Error()
			n.Log.Warn("waiting for the database", zap.Error(err))
		}
		select {
		case <-ctx.Done():
			return false
		case <-time.After(migrateRetry):
		}
	}
}
