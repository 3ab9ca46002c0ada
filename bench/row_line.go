package main

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"stockgate/bench/rig"
	"stockgate/internal/testenv"
)

const (
	// The line barely moves, so that it stays long.
	lineRules = `waiting_rooms: {drop: {skus: ["` + sku + `"], admit: 1/h}}
routes:
  - {name: buy, match: POST /buy, waiting_room: drop, reserve: {sku: "query:sku", then: respond}}`
	mostBytesEach = 200
)

var longLine = row{"line", "Polls from a long waiting line", func(s *session) []contender {
	e, size := newEdge(s), 1_000_000/s.shrink
	ours, node := e.gateway(rig.Config{MySQL: testenv.PrivateMySQL(s).DSN, YAML: lineRules})
	node.PutSKU(sku, fmt.Sprintf(`{"total": 500, "starts_at": %q}`, time.Now().Add(time.Hour).Format(time.RFC3339)))
	node.PutSKU("gone", `{"total": 0}`)
	status := rig.Buy(node.URL+buyPath, "first").Field("next")

	redisBytes := func() int {
		info, err := ours.redis.InfoMap(context.Background(), "memory").Result()
		s.must(err)
		used, err := strconv.Atoi(info["Memory"]["used_memory"])
		s.must(err)
		return used
	}
	joins, empty := edgeLoad(http.MethodPost, buyPath, 0, http.StatusForbidden), redisBytes()
	var people int
	fill := func(to int) (got sample) {
		for people < to {
			got = ours.measure(s, func() answers { return joins.send(s, ours.url, time.Second) })
			people += got.count()
		}
		return got
	}
	short, long := fill(size/10), fill(size)
	used := redisBytes() - empty
	if used > mostBytesEach*people {
		s.Fatalf("%d people take %d bytes in Redis; the most is %d each", people, used, mostBytesEach)
	}
	figures := []figure{
		{"People", float64(people)},
		{"Joins per second", long.rate()},
		{"Redis MB", float64(used) / 1e6},
		{"Gateway MB at a tenth", float64(short.memory) / 1e6},
		{"Gateway MB", float64(long.memory) / 1e6},
	}

	node.PutSKU(sku, fmt.Sprintf(`{"starts_at": %q}`, time.Now().Format(time.RFC3339)))
	node.Await("the draw", func() bool { return rig.Send(http.MethodGet, node.URL+status, "").Field("position") != "" })
	ours.name = "Polls"
	polls := e.contender(ours, edgeLoad(http.MethodGet, status, 50_000, http.StatusOK))
	ours.name = "Sold-out refusals, same gateway"
	return []contender{
		{polls.name, func() sample {
			got := polls.turn()
			got.figures = figures
			return got
		}},
		e.contender(ours, edgeLoad(http.MethodPost, "/buy?sku=gone", 50_000, http.StatusConflict)),
	}
}}
