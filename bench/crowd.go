package main

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"stockgate/bench/rig"
	"stockgate/internal/testenv"
)

const (
	crowdPeople, campusPeople = 5000, 200
	crowdBots, crowdUnits     = 250, 500
	// botRequests is 100 times the one or two of a person.
	botRequests = 150
	// People arrive over this time. Bots have come before it.
	arrivalTime = 5 * time.Second
	botPause    = 100 * time.Millisecond
)

// A crowd is people and bots at one sale.
type crowd struct {
	url      string
	arrived  sync.WaitGroup
	started  chan struct{}
	inFlight chan struct{}
}

// A shopper is one account, with its cookies.
type shopper struct {
	*crowd
	name    string
	bot     bool
	random  *rand.Rand
	address string // a bot's changes with each request
	// asks is how many times it tries to buy of its own accord.
	asks int

	cookies map[string]string
	status  string // the URL to poll, once it is in line
	answers map[string]int
}

// gather makes the shoppers of one seed. Each bot spreads its requests over its accounts.
func (c *crowd) gather(seed uint64, accountsPerBot int) (shoppers []*shopper) {
	for i := range crowdPeople + crowdBots*accountsPerBot {
		p := &shopper{crowd: c, name: fmt.Sprint("account-", i), bot: i >= crowdPeople, random: rand.New(rand.NewPCG(seed, uint64(i)))}
		p.cookies, p.answers = map[string]string{}, map[string]int{}
		p.address, p.asks = p.anyAddress(), 1+p.random.IntN(2)
		if i < campusPeople {
			p.address = "203.0.113.7"
		}
		if p.bot {
			p.asks = botRequests / accountsPerBot
		}
		shoppers = append(shoppers, p)
	}
	return shoppers
}

func (p *shopper) anyAddress() string {
	return fmt.Sprintf("10.%d.%d.%d", p.random.IntN(256), p.random.IntN(256), p.random.IntN(256))
}

// hesitate takes a person's time to react, which is seldom under half a second.
func (p *shopper) hesitate() {
	if !p.bot {
		time.Sleep(300*time.Millisecond + time.Duration(p.random.ExpFloat64()*float64(time.Second)))
	}
}

func (p *shopper) send(request func(headers ...string) rig.Answer) rig.Answer {
	if p.bot {
		p.address = p.anyAddress()
	}
	p.inFlight <- struct{}{}
	answer := request("X-User: "+p.name, "X-Forwarded-For: "+p.address, "Cookie: "+strings.Join(slices.Collect(maps.Values(p.cookies)), "; "))
	<-p.inFlight
	p.answers[answer.Kind()]++
	for _, cookie := range answer.Header.Values("Set-Cookie") {
		name, _, _ := strings.Cut(cookie, "=")
		p.cookies[name], _, _ = strings.Cut(cookie, ";")
	}
	return answer
}

// ask tries to buy, and takes the steps that a page takes by itself.
func (p *shopper) ask() {
	buy := func(headers ...string) rig.Answer { return rig.Send(http.MethodPost, p.url+buyPath, "", headers...) }
	answer := p.send(buy)
	if answer.Field("code") == "challenge_required" {
		p.send(func(headers ...string) rig.Answer { return rig.EarnPass(p.url, headers...) })
		answer = p.send(buy)
	}
	if answer.Field("code") == "waiting" {
		p.status = answer.Field("next")
	}
}

// wait polls until the line has an answer, and buys if that is a turn.
func (p *shopper) wait() {
	for giveUp := time.Now().Add(testenv.Patience); time.Now().Before(giveUp); {
		status := p.send(func(headers ...string) rig.Answer { return rig.Send(http.MethodGet, p.url+p.status, "", headers...) })
		switch status.Field("state") {
		case "your_turn":
			p.ask()
			return
		case "sold_out", "":
			return
		}
		pause, _ := time.ParseDuration(status.Field("poll_seconds") + "s")
		if p.bot {
			pause = time.Second
		}
		time.Sleep(pause)
	}
}

// attend is one shopper's whole sale.
func (p *shopper) attend() {
	early := p.asks / 2
	if !p.bot {
		early = 1
		time.Sleep(time.Second + time.Duration(p.random.Int64N(int64(arrivalTime))))
	}
	for range early {
		p.ask()
		time.Sleep(botPause)
	}
	p.arrived.Done()

	<-p.started
	p.hesitate()
	// Whoever was sent away before the start has to ask again.
	if p.status == "" || p.asks > early {
		p.ask()
	}
	if p.status != "" && p.answers["201"] == 0 {
		p.wait()
	}
	for range p.asks - early - 1 {
		p.ask()
	}
}
