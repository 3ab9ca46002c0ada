package main

import (
	"context"
	"net/http"
	"strconv"

	"stockgate/bench/peers"
	"stockgate/bench/rig"
	"stockgate/internal/testenv"
)

var soldOutStorm = row{"sold-out", "Sold-out storm from 50,000 users", func(s *session) []contender {
	const units = 100
	e := newEdge(s)
	storm := edgeLoad(http.MethodPost, buyPath, 50_000, http.StatusConflict)

	ours, node := e.gateway(rig.Config{MySQL: testenv.PrivateMySQL(s).DSN, YAML: buyRoute})
	node.PutSKU(sku, `{"total": `+strconv.Itoa(units)+`}`)
	for winner := range units {
		if answer := rig.Buy(node.URL+buyPath, "winner-"+strconv.Itoa(winner)); answer.Status != http.StatusCreated {
			s.Fatalf("selling out: %s", answer.Kind())
		}
	}

	contenders := []contender{e.contender(ours, storm)}
	for _, remember := range []bool{false, true} {
		peer := e.nginxLua(peers.Settings{Limit: 5, Remember: remember})
		s.must(peer.redis.Set(context.Background(), "stock:"+sku, 0, 0).Err())
		contenders = append(contenders, e.contender(peer, storm))
	}
	return append(contenders, e.ceiling(storm))
}}
