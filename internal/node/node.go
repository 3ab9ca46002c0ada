// Package node is the wiring that both programs share: Redis, the ledger with
// its background work, and the admin listener.
package node

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/redis/go-redis/v9"
	"go.uber.org/zap"

	"stockgate/internal/config"
	"stockgate/internal/redispipe"
	"stockgate/stockd/ledger"
	"stockgate/stockd/view"
)

const (
	drainTimeout = 15 * time.Second
	// embeddedPatience is long because a Redis in this process is slow, never away.
	embeddedPatience = 10 * time.Second
)

// Stores are used in place of the ones that the config names, and stay the
// caller's to close. DB must be migrated.
type Stores struct {
	Redis redis.UniversalClient
	DB    *ledger.DB
}

// Node is one running process, less the gateway.
type Node struct {
	Log   *zap.Logger
	Redis redis.UniversalClient
	Pipe  *redispipe.Pipe
	View  *view.View
	// Ledger is in this process, or a client of stockd. It is nil for a config
	// that names Redis alone.
	Ledger  Ledger
	Admin   *http.ServeMux
	Metrics *prometheus.Registry

	listener    net.Listener
	server      *http.Server
	checks      []readiness
	afterChange []func(context.Context)
	// ping reaches the database of a ledger in this process.
	ping func(context.Context) error

	// work runs from Start until Close, which then calls closers, last first.
	work     func(context.Context)
	stopWork context.CancelFunc
	running  sync.WaitGroup
	closers  []func() error
}

// New binds the admin listener. It waits for no store: until they answer,
// calls fail and /readyz says why.
func New(ctx context.Context, cfg *config.Common, stores Stores, log *zap.Logger) (*Node, error) {
	n := &Node{Log: log, Admin: http.NewServeMux(), Metrics: prometheus.NewRegistry(), stopWork: func() {}}
	var err error
	if n.listener, err = new(net.ListenConfig).Listen(ctx, "tcp", cfg.Admin.Listen); err != nil {
		return nil, fmt.Errorf("admin.listen: %w; stop what is using that address, or choose another", err)
	}
	n.openAdmin()
	if err = n.openRedis(cfg, stores.Redis); err == nil {
		err = n.openLedger(cfg, stores.DB)
	}
	if err != nil {
		return nil, errors.Join(err, n.Close())
	}
	return n, nil
}

func (n *Node) openRedis(cfg *config.Common, given redis.UniversalClient) (err error) {
	options := redispipe.Options{Log: n.Log}
	if given != nil {
		n.Redis, options.Timeout = given, embeddedPatience
	} else {
		if n.Redis, err = redispipe.Open(cfg.Redis, n.Log); err != nil {
			return fmt.Errorf("redis: %w", err)
		}
		n.closers = append(n.closers, n.Redis.Close)
	}
	if n.Pipe, err = redispipe.New(n.Redis, options); err != nil {
		return err
	}
	n.onClose(n.Pipe.Close)
	n.View = view.New(n.Pipe, n.Redis)
	n.exportRedis()
	return nil
}

func (n *Node) onClose(closer func()) {
	n.closers = append(n.closers, func() error { closer(); return nil })
}

// Addr is the admin listener's address.
func (n *Node) Addr() net.Addr { return n.listener.Addr() }

// Start serves the admin listener and starts the background work.
func (n *Node) Start() {
	n.Log.Info("the admin API is listening", zap.Stringer("address", n.Addr()))
	n.running.Go(func() {
		if err := n.server.Serve(n.listener); !errors.Is(err, http.ErrServerClosed) {
			n.Log.Error("the admin listener has failed", zap.Error(err))
		}
	})
	if n.work != nil {
		var ctx context.Context
		ctx, n.stopWork = context.WithCancel(context.Background())
		n.running.Go(func() { n.work(ctx) })
	}
}

// Close finishes the admin calls and the commits in flight, then closes the stores.
func (n *Node) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), drainTimeout)
	defer cancel()
	var failures []error
	if err := n.server.Shutdown(ctx); err != nil {
		failures = append(failures, fmt.Errorf("drain the admin listener: %w", err), n.server.Close())
	}
	_ = n.listener.Close() // Shutdown has closed it, unless Start was never called.
	n.stopWork()
	n.running.Wait()
	for _, closer := range slices.Backward(n.closers) {
		failures = append(failures, closer())
	}
	return errors.Join(failures...)
}
