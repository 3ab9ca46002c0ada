package main

import (
	"fmt"
	"net/http"

	"stockgate/bench/peers"
)

var hotKeys = row{"hot-keys", "Allowed: 1,000 hot users under wide limits", func(s *session) []contender {
	e := newEdge(s)
	l := edgeLoad(http.MethodGet, "/page", 1000, http.StatusOK)
	return []contender{
		e.contender(e.stockgate("100000/10s"), l),
		e.contender(e.nginxLua(peers.Settings{Limit: 100_000}), l),
		e.contender(e.bareProxy(), l),
	}
}}

// A burst under 100 is exact across nodes, so no request can skip Redis.
var manyKeys = row{"many-keys", "Allowed: 50,000 users, each request decided in Redis", func(s *session) []contender {
	e := newEdge(s)
	l := edgeLoad(http.MethodGet, "/page", 50_000, http.StatusOK)
	return []contender{
		e.contender(e.stockgate("90/10s"), l, decidedInRedis),
		e.contender(e.nginxLua(peers.Settings{Limit: 90}), l, decidedInRedis),
		e.contender(e.bareProxy(), l),
	}
}}

// decidedInRedis catches a contender that went faster by falling back to its own memory.
func decidedInRedis(x sample) error {
	const limitsPerRequest = 2
	if writes := x.commands["set"] + x.commands["incr"]; writes < limitsPerRequest*x.count() {
		return fmt.Errorf("%d requests passed, but Redis counted only %d limits", x.count(), writes)
	}
	return nil
}
