package gateway

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"stockgate/stockd/stock"
)

// result is how a request ended: one of these, or a refusal's code.
type result string

const (
	passed    result = "passed"
	served    result = "served" // by one of Stockgate's own paths
	reserved  result = "reserved"
	replayed  result = "replayed"
	forwarded result = "forwarded"
	queued    result = "queued"

	// What became of the forwarded ones.
	shopSold    result = "outcome_sold"
	shopOrdered result = "outcome_ordered"
	shopHeld    result = "outcome_held"
	shopFailed  result = "outcome_failed"
	shopUnknown result = "outcome_unknown"
	shopUnsent  result = "outcome_unsent"
)

// counts has a counter for every result that one route has had.
type counts struct {
	adding sync.Mutex
	// The map is replaced, never changed, so that counting takes no lock.
	byResult atomic.Pointer[map[tallyKey]*atomic.Uint64]
}

type tallyKey struct {
	result result
	shadow bool
}

func (c *counts) add(r result) { c.counter(tallyKey{result: r}).Add(1) }

func (c *counts) counter(key tallyKey) *atomic.Uint64 {
	if counter := (*c.byResult.Load())[key]; counter != nil {
		return counter
	}
	c.adding.Lock()
	defer c.adding.Unlock()
	next := maps.Clone(*c.byResult.Load())
	if next[key] == nil {
		next[key] = new(atomic.Uint64)
	}
	c.byResult.Store(&next)
	return next[key]
}

func (c *call) count(refusal *stock.Refusal) {
	key := tallyKey{result: c.result, shadow: c.dry}
	if refusal != nil {
		key.result = result(refusal.Code)
	}
	c.route.counts.counter(key).Add(1)
}

// tally keeps each route's counts across reloads.
type tally struct {
	mutex  sync.Mutex
	routes map[string]*counts
}

func (t *tally) of(route string) *counts {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.routes == nil {
		t.routes = map[string]*counts{}
	}
	if t.routes[route] == nil {
		t.routes[route] = new(counts)
		t.routes[route].byResult.Store(&map[tallyKey]*atomic.Uint64{})
	}
	return t.routes[route]
}

// Count is how many requests of a route had one result.
type Count struct {
	// Route is empty for requests that matched none.
	Route  string `json:"route"`
	Result string `json:"result"`
	// Shadow means that the result was only counted, and the request passed.
	Shadow bool   `json:"shadow"`
	Count  uint64 `json:"count"`
}

// Counts returns what this gateway has decided since it started.
func (g *Gateway) Counts() []Count {
	g.tally.mutex.Lock()
	defer g.tally.mutex.Unlock()
	var all []Count
	for route, counts := range g.tally.routes {
		for key, counter := range *counts.byResult.Load() {
			all = append(all, Count{Route: route, Result: string(key.result), Shadow: key.shadow, Count: counter.Load()})
		}
	}
	slices.SortFunc(all, func(a, b Count) int {
		return cmp.Or(cmp.Compare(a.Route, b.Route), cmp.Compare(a.Result, b.Result))
	})
	return all
}

// Unnamed lists the sale SKUs that no request to this gateway has named. A
// mistyped id protects nothing, and shows up here.
func (g *Gateway) Unnamed() []string {
	var names []string
	for name, product := range g.shelf.Products() {
		if !product.Named() {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}
