package main

import (
	"fmt"
	"strings"
	"sync"
	"time"

	"stockgate/bench/rig"
	"stockgate/internal/testenv"
)

const (
	crowdRoute = `
routes:
  - name: buy
    match: POST /buy
    limits: [{by: user, rate: 5/10s}, {by: device, rate: 10/10s}, {by: ip, rate: 100/s, burst: 200}]
    ban: true
    reserve: {sku: "query:sku", then: respond}`
	// Everyone solves the challenge, so its difficulty would only slow the run.
	crowdRoom = crowdRoute + `
    challenge: always
    waiting_room: drop
bots: {challenge: {difficulty: 1}}
waiting_rooms: {drop: {skus: ["` + sku + `"], admit: 100/s}}`

	mostForBots = 7.0 // percent of the units, over all seeds
)

var fairness = row{"crowd", "5,000 people and 250 bots for 500 units, one seed a round", func(s *session) []contender {
	mysql := testenv.PrivateMySQL(s)
	scene := func(name, rules string, accountsPerBot int, most float64) contender {
		var seed int
		var sum float64
		return contender{name, func() (got sample) {
			seed++
			s.briefly(func(s *session) { got.figures = crowdSale(s, mysql.NewDatabase(), rules, seed, accountsPerBot) })
			if sum += got.figures[0].value; seed == s.rounds && sum/float64(seed) > most {
				s.Fatalf("%s: bots won %.1f%% of the units; at most %.0f%% is fair", name, sum/float64(seed), most)
			}
			return got
		}}
	}
	return []contender{
		scene("Challenge and waiting room", crowdRoom, 1, mostForBots),
		scene("Limits alone", crowdRoute, 1, 100),
		scene("Challenge and waiting room, 10 accounts for each bot", crowdRoom, 10, 100),
	}
}}

// crowdSale runs one sale to its end. The first figure is the bots' share of the units.
func crowdSale(s *session, dsn, rules string, seed, accountsPerBot int) []figure {
	const identity = "trusted_proxies: [127.0.0.1]\nidentity: {user: {header: X-User}}"
	node := rig.Gateway(s, rig.Config{Redis: testenv.Redis(s).URL, MySQL: dsn, Identity: identity, YAML: rules})
	startAt := func(start time.Time) {
		node.PutSKU(sku, fmt.Sprintf(`{"total": %d, "starts_at": %q}`, crowdUnits, start.Format(time.RFC3339Nano)))
	}
	// The start is set once everyone is there, however slow the machine.
	startAt(time.Now().Add(time.Hour))
	c := &crowd{url: node.URL, started: make(chan struct{}), inFlight: make(chan struct{}, 256)}
	shoppers := c.gather(uint64(seed), accountsPerBot)
	c.arrived.Add(len(shoppers))
	var sale sync.WaitGroup
	for _, p := range shoppers {
		sale.Go(p.attend)
	}
	c.arrived.Wait()
	startAt(time.Now())
	close(c.started)
	sale.Wait()

	var won, wonByBots, limited int
	for _, p := range shoppers {
		for kind := range p.answers {
			if !strings.HasPrefix(kind, "2") && !strings.HasPrefix(kind, "4") || !p.bot && kind == "403 banned" {
				s.Fatalf("%s (bot: %t) got %v", p.name, p.bot, p.answers)
			}
		}
		won += p.answers["201"]
		if p.bot {
			wonByBots += p.answers["201"]
		} else if p.answers["429 rate_limited"] > 0 {
			limited++
		}
	}
	if held := node.Level(sku).Held; won != crowdUnits || held != crowdUnits {
		s.Fatalf("%d buyers were promised a unit and %d are held, of %d", won, held, crowdUnits)
	}
	return []figure{
		{"Units to bots, %", 100 * float64(wonByBots) / crowdUnits},
		{"Bots' accounts, %", 100 * float64(len(shoppers)-crowdPeople) / float64(len(shoppers))},
		{"People rate-limited", float64(limited)},
	}
}
