package main

import (
	"database/sql"
	"fmt"
	"net/http"
	"time"

	"stockgate/bench/rig"
	"stockgate/internal/testenv"
)

const (
	sku     = "1001"
	buyPath = "/buy?sku=" + sku
)

var buyRoute = `routes:
  - name: buy
    match: POST /buy
    limits: ` + limits("5/10s") + `
    reserve: {sku: "query:sku", then: respond}`

// buyers each reserve one unit. A sale needs every core, so nothing is pinned.
func buyers(connections int) load {
	return load{method: http.MethodPost, path: buyPath, connections: connections, want: []int{http.StatusCreated}}
}

// A sale is a server that never runs out of units.
type sale struct {
	server
	db *sql.DB
	// reserved counts the units that buyers hold.
	reserved func() int
}

// stockgateSale starts a gateway, a separate stockd and Redis, on a new database.
func stockgateSale(s *session, mysql *testenv.MySQLServer, name, strategy string) sale {
	redis, dsn := testenv.Redis(s), mysql.NewDatabase()
	stockd := rig.Stockd(s, rig.Config{Redis: redis.URL, MySQL: dsn})
	stockd.PutSKU(sku, fmt.Sprintf(`{"total": 100000000, "hold": "2h", "strategy": %q}`, strategy))
	gateway := rig.Gateway(s, rig.Config{Redis: redis.URL, Stockd: []*rig.Node{stockd}, YAML: buyRoute})
	s.Cleanup(stockd.Audit)
	return sale{
		server: server{
			name:     name,
			url:      gateway.URL,
			programs: []int{gateway.PID(), stockd.PID()},
			stores:   []int{redis.PID(), mysql.PID()},
			redis:    redis.Client(),
		},
		db:       testenv.OpenDB(s, dsn),
		reserved: func() int { return stockd.Level(sku).Held },
	}
}

// peerSale starts one of the peers that run a transaction for each request.
func peerSale(s *session, mysql *testenv.MySQLServer, name, kind string) sale {
	dsn := mysql.NewDatabase()
	v := sale{server: s.startPeer(name, kind, dsn, ""), db: testenv.OpenDB(s, dsn)}
	v.stores = []int{mysql.PID()}
	v.reserved = func() int { return v.number(s, "SELECT COUNT(*) FROM reservations") }
	return v
}

func (v sale) number(s *session, query string) (n int) {
	s.must(v.db.QueryRow(query).Scan(&n))
	return n
}

// contender warms the sale up with the load.
func (v sale) contender(s *session, l load) contender {
	v.sell(s, l, warmUp)
	return contender{v.name, func() sample { return v.sell(s, l, s.duration) }}
}

func (v sale) sell(s *session, l load, duration time.Duration) sample {
	before := v.reserved()
	got := v.measure(s, func() answers { return l.send(s, v.url, duration) })
	v.expectTaken(s, before, l, got.answers)
	return got
}

// expectTaken fails unless the database has a unit for every buyer who was promised one.
func (v sale) expectTaken(s *session, before int, l load, got answers) {
	// Each connection leaves with one request unanswered.
	if taken := v.settle() - before; taken < got.count() || taken > got.count()+l.connections {
		s.Fatalf("%s: %d buyers were promised a unit, and %d units were taken", v.name, got.count(), taken)
	}
}

// settle waits for the requests still in flight, which would slow the next turn.
func (v sale) settle() (reserved int) {
	for last := -1; ; last = reserved {
		if reserved = v.reserved(); reserved == last {
			return reserved
		}
		time.Sleep(250 * time.Millisecond)
	}
}

// fill sells until at least n units are reserved.
func (v sale) fill(s *session, n int) {
	for v.reserved() < n {
		v.sell(s, buyers(512), s.duration)
	}
}
