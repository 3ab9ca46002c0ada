// Package app wires the gateway onto a node: the one place where the
// gateway's packages meet the stores.
package app

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	"go.uber.org/zap"

	"stockgate/gateway"
	"stockgate/gateway/lists"
	"stockgate/gateway/proxy"
	"stockgate/internal/embedded"
	"stockgate/internal/node"
	"stockgate/internal/settle"
	"stockgate/limiter"
	"stockgate/stockd/queue"
)

// drainTimeout is how long a stop waits for each of: requests, then outcomes.
const drainTimeout = 12 * time.Second

// App is a running gateway.
type App struct {
	Node    *node.Node
	Gateway *gateway.Gateway
	// Addr is where buyers connect, or nil without a listen key.
	Addr net.Addr

	config  *Config
	lists   *lists.Lists
	settler *settle.Settler
	log     *zap.Logger
	failed  chan error
	// methods are those of the gateway's own admin calls, by path.
	methods map[string][]string
	// stops are run last to first.
	stops []func() error
}

// Start opens the stores and the listeners that config names.
func Start(ctx context.Context, config *Config, log *zap.Logger) (*App, error) {
	a := &App{config: config, log: log, failed: make(chan error, 1), methods: map[string][]string{}}
	for _, step := range []func(context.Context) error{a.openNode, a.openLists, a.openGateway, a.openSettler, a.listen, a.listenAsSidecar} {
		if err := step(ctx); err != nil {
			return nil, errors.Join(err, a.Close())
		}
	}
	a.mountAdmin()
	a.Node.Start()
	return a, nil
}

func (a *App) openNode(ctx context.Context) (err error) {
	var stores node.Stores
	if a.config.Embedded() {
		own, err := embedded.Open(ctx, &a.config.Common)
		if err != nil {
			return err
		}
		a.stops = append(a.stops, own.Close)
		stores = node.Stores{Redis: own.Redis, DB: own.DB}
	}
	if a.Node, err = node.New(ctx, &a.config.Common, stores, a.log); err != nil {
		return err
	}
	a.stops = append(a.stops, a.Node.Close)
	return nil
}

func (a *App) openGateway(context.Context) (err error) {
	deps := gateway.Deps{Limiter: limiter.New(a.Node.Pipe, a.log), Redis: a.Node.Pipe, Lists: a.lists, Secret: []byte(a.config.Secret), Webhooks: a.receiveWebhook, Log: a.log}
	if a.Node.Ledger != nil {
		deps.Ledger, deps.View = a.Node.Ledger, a.Node.View
		deps.Queue = queue.New(a.Node.Pipe, a.Node.View, a.Node.Ledger)
	}
	if a.Gateway, err = gateway.New(&a.config.Gateway, deps); err != nil {
		return err
	}
	a.stops = append(a.stops, func() error {
		ctx, cancel := context.WithTimeout(context.Background(), drainTimeout)
		defer cancel()
		a.Gateway.Close(ctx)
		return nil
	})
	a.background(a.Gateway.Run)
	a.Node.Metrics.MustRegister(collector{gateway: a.Gateway, limiter: deps.Limiter})
	a.Node.ReadyWhen("gateway", func(context.Context) error {
		if !a.Gateway.Ready() {
			return errors.New("the list of sale SKUs has not been read yet")
		}
		return nil
	})
	a.Node.AfterChange(func(ctx context.Context) {
		if err := a.Gateway.Refresh(ctx); err != nil {
			a.log.Warn("a change will be in force at the next renewal", zap.Error(err))
		}
	})
	return nil
}

// background runs work until the app closes.
func (a *App) background(work func(context.Context)) {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() {
		defer close(done)
		work(ctx)
	}()
	a.stops = append(a.stops, func() error {
		cancel()
		<-done
		return nil
	})
}

func (a *App) listen(context.Context) error {
	if a.config.Listen == "" {
		return nil
	}
	listener, err := proxy.Listen(a.config.Listen, a.config.TLS)
	if err != nil {
		return fmt.Errorf("listen: %w", err)
	}
	a.Addr = listener.Addr()
	a.serve(listener, proxy.NewServer(a.Gateway.Handle, proxy.ServerOptions{OnError: a.Gateway.HandleError, Log: a.log}))
	return nil
}

func (a *App) serve(listener net.Listener, server *proxy.Server) {
	go func() {
		if err := server.Serve(listener); err != nil {
			select {
			case a.failed <- fmt.Errorf("serve on %s: %w", listener.Addr(), err):
			default:
			}
		}
	}()
	a.stops = append(a.stops, func() error {
		ctx, cancel := context.WithTimeout(context.Background(), drainTimeout)
		defer cancel()
		if err := server.Shutdown(ctx); err != nil {
			a.log.Warn("stopping with requests still open", zap.Error(err))
		}
		return nil
	})
}

// Close lets the requests in flight finish, then closes the stores.
func (a *App) Close() error {
	var errs []error
	for _, stop := range slices.Backward(a.stops) {
		errs = append(errs, stop())
	}
	return errors.Join(errs...)
}
