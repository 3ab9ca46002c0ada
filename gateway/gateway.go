// Package gateway decides what happens to each request: it passes, it is
// refused, or it gets units from the ledger. Decide makes the decision; the
// proxy, the sidecar and the middleware only carry it out.
package gateway

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/redis/go-redis/v9"
	"go.uber.org/zap"

	"stockgate/gateway/challenge"
	"stockgate/gateway/identity"
	"stockgate/gateway/lists"
	"stockgate/gateway/proxy"
	"stockgate/gateway/shelf"
	"stockgate/limiter"
	"stockgate/stockd/stock"
)

// Ledger is stockd, in this process or over the network.
type Ledger interface {
	shelf.Source
	Reserve(ctx context.Context, request stock.Request) (stock.Result, error)
	Change(ctx context.Context, change stock.Change) (stock.Result, error)
	Find(ctx context.Context, query stock.Query) (stock.Page, error)
	LockCart(ctx context.Context, lock stock.CartLock) (stock.CartGrant, error)
	UnlockCart(ctx context.Context, lock stock.CartLock) error
}

// View is the stock pre-check in Redis.
type View interface {
	Claim(ctx context.Context, claim stock.Claim) (stock.ClaimResult, error)
	Abandon(ctx context.Context, claim stock.Claim)
}

// Deps are what a gateway keeps across reloads.
type Deps struct {
	Limiter *limiter.Limiter
	Redis   redis.Scripter
	Lists   *lists.Lists
	// Ledger, View and Queue may be nil when no route reserves.
	Ledger   Ledger
	View     View
	Queue    Queue
	Secret   []byte
	Webhooks Webhooks
	Log      *zap.Logger
}

var errNoLedger = errors.New("a route reserves, but this gateway was started without a ledger; set mysql or stockd, and restart it")

// Gateway judges requests by the rules of its config.
type Gateway struct {
	deps     Deps
	shelf    *shelf.Shelf
	reports  *reports
	queueing *queueing
	tally    tally
	examiner *challenge.Examiner

	realConduct, shadowConduct conduct

	reloading sync.Mutex
	rules     atomic.Pointer[rules]
	// purchases counts those between the limits and the ledger's answer.
	purchases atomic.Int64
	lateLocks sync.Map // a lock's owner to what stops the asking for it
}

// New returns a gateway. Call Run to keep it current, and Close at the end.
func New(config *Config, deps Deps) (*Gateway, error) {
	g := &Gateway{deps: deps, shelf: shelf.New(deps.Ledger, deps.Log)}
	g.reports = newReports(deps.Log)
	g.examiner, g.realConduct, g.shadowConduct = challenge.New(deps.Secret, deps.Redis), newConduct(), newConduct()
	g.queueing = newQueueing(deps)
	if err := g.Reload(config); err != nil {
		return nil, err
	}
	return g, nil
}

// Reload puts a new config in force. Connections, buckets and counts are kept.
// After an error, the config from before is still in force.
func (g *Gateway) Reload(config *Config) error {
	g.reloading.Lock()
	defer g.reloading.Unlock()

	next, err := compile(config)
	if err != nil {
		return err
	}
	if config.Reserves() && g.deps.Ledger == nil {
		return errNoLedger
	}
	before := g.rules.Load()
	if before == nil {
		before = &rules{}
	}
	if err := g.connect(next, before); err != nil {
		next.closeUnless(before)
		return err
	}
	next.unrouted = &rule{shadow: config.Shadow, counts: g.tally.of("")}
	for _, r := range next.routes {
		r.counts = g.tally.of(r.name)
		for i := range r.limits {
			r.limits[i].bind(g.deps.Limiter, r.name)
		}
	}
	for name, named := range next.named {
		named.bind(g.deps.Limiter, name)
	}
	g.connectRooms(next, before)
	g.deps.Lists.Configure(next.bots.entries)
	g.rules.Store(next)
	before.closeUnless(next)
	return nil
}

// connect gives next its proxy and resolver. Where their settings are
// unchanged it takes over the old ones, with their connections and caches.
func (g *Gateway) connect(next, before *rules) (err error) {
	sameShop := before.config != nil &&
		reflect.DeepEqual(before.config.upstream(), next.config.upstream()) &&
		slices.Equal(before.config.TrustedProxies, next.config.TrustedProxies)
	if sameShop {
		next.shop = before.shop
	} else if !next.config.Upstream.Empty() {
		if next.shop, err = proxy.New(next.config.upstream(), next.proxies.Contains, g.deps.Log); err != nil {
			return fmt.Errorf("upstream: %w", err)
		}
	}
	if sameShop && reflect.DeepEqual(before.config.Identity, next.config.Identity) {
		next.identity = before.identity
		return nil
	}
	deps := identity.Deps{Proxies: next.proxies, Secret: g.deps.Secret, Limiter: g.deps.Limiter, Log: g.deps.Log}
	if next.shop != nil {
		deps.Shop = next.shop
	}
	if next.identity, err = identity.New(next.config.Identity, deps); err != nil {
		return fmt.Errorf("identity: %w", err)
	}
	return nil
}

// closeUnless closes the parts that kept does not share.
func (r *rules) closeUnless(kept *rules) {
	if r.identity != nil && r.identity != kept.identity {
		r.identity.Close()
	}
	if r.shop != nil && r.shop != kept.shop {
		r.shop.Close()
	}
}

// Run keeps the gateway's memory of the stock current until ctx ends.
func (g *Gateway) Run(ctx context.Context) {
	if g.deps.Ledger != nil {
		var rooms sync.WaitGroup
		defer rooms.Wait()
		rooms.Go(func() { g.advanceRooms(ctx) })
		g.shelf.Run(ctx)
	}
}

// Refresh puts a change to the stock in force here at once.
func (g *Gateway) Refresh(ctx context.Context) error {
	err := g.shelf.Refresh(ctx)
	for _, r := range g.rules.Load().rooms {
		r.ReadStock()
	}
	return err
}

// Ready reports whether the gateway can tell sale items from other products.
func (g *Gateway) Ready() bool { return !g.rules.Load().config.Reserves() || g.shelf.Ready() }

// Close waits, until ctx ends, for the ledger to take the outcomes that it
// has not heard yet. Call it after the last request.
func (g *Gateway) Close(ctx context.Context) {
	g.reports.close(ctx)
	g.rules.Load().closeUnless(&rules{})
}

// ShopStats reports the load on the shop, if there is one.
func (g *Gateway) ShopStats() (stats proxy.Stats) {
	if shop := g.rules.Load().shop; shop != nil {
		stats = shop.Stats()
	}
	return stats
}
