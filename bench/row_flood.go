package main

import (
	"fmt"
	"maps"
	"net/http"
	"time"

	"stockgate/bench/peers"
	"stockgate/bench/rig"
)

var flood = row{"flood", "Flood from 1,000 users far over 5 requests in 10 s", func(s *session) []contender {
	const users, limit, window = 1000, 5, 10 * time.Second
	e := newEdge(s)
	l := edgeLoad(http.MethodGet, "/page", users, http.StatusOK, http.StatusTooManyRequests)
	withinLimit := func(x sample) error {
		// A turn can see the end of one window and the start of the next.
		if passed, most := x.Statuses[http.StatusOK], users*limit*(2+int(x.Elapsed/window)); passed > most {
			return fmt.Errorf("%d requests passed; the limits allow %d", passed, most)
		}
		return nil
	}

	var contenders []contender
	for _, v := range []server{
		e.stockgate("5/10s"),
		e.nginxLua(peers.Settings{Limit: limit}),
		e.nginxLua(peers.Settings{Limit: limit, Remember: true}),
		e.haproxy(limit),
	} {
		var newcomer []rig.Answer
		for range limit + 3 {
			newcomer = append(newcomer, rig.Buy(v.url+l.path, "newcomer"))
		}
		if got, want := rig.Tally(newcomer), (map[string]int{"200": limit, "429 rate_limited": 3}); !maps.Equal(got, want) {
			s.Fatalf("%s: a new user got %v; want %v", v.name, got, want)
		}
		contenders = append(contenders, e.contender(v, l, withinLimit))
	}
	return append(contenders, e.ceiling(l))
}}
