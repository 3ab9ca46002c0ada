package gateway

import (
	"errors"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/valyala/fasthttp"

	"stockgate/gateway/extract"
	"stockgate/gateway/identity"
	"stockgate/gateway/proxy"
	"stockgate/gateway/route"
	"stockgate/limiter"
	"stockgate/stockd/stock"
)

// Input is a request to judge.
type Input struct {
	// Request loses forged identity headers, and gains the reservation's.
	Request *fasthttp.Request
	Peer    netip.Addr
	// NoBody means that the request has a body that was not handed over.
	NoBody bool
	// ForwardAuth means that the caller takes any 2xx for "allow", and will
	// never report the shop's answer.
	ForwardAuth bool
}

// Action is what must be done with a request.
type Action int

const (
	// Pass sends the request on as ordinary traffic.
	Pass Action = iota
	// Forward sends a purchase, or a change to a locked cart, on: once and before
	// its deadline. Settle or Unsent follows.
	Forward
	// Answered means that the response is written and the shop must see nothing.
	Answered
)

// Verdict is the decision on one request.
type Verdict struct {
	Action Action
	// Refusal is the code of an answer that is one.
	Refusal stock.Code
	// Purchase is set with Forward.
	Purchase Purchase
	// DeviceCookie is a Set-Cookie value for the client; see Decorate.
	DeviceCookie string

	rules *rules
	route *rule
}

// call is one request on its way to a verdict.
type call struct {
	*Gateway
	rules    *rules
	route    *rule
	request  extract.Request
	peer     netip.Addr
	response *fasthttp.Response
	now      time.Time
	// dry is set when nothing may be reserved: in shadow mode, or to explain.
	dry         bool
	explaining  bool
	forwardAuth bool

	client   identity.Client
	verified bool
	allowed  bool // by the allow list
	wanted   []wanted
	limited  limiter.Verdict // the limit that refused
	result   result          // how it ended, unless refused
	purchase Purchase
	cart     cartVisit
	waiting  roomVisit
	next     nextStep

	lines   []extract.Line
	checks  []limiter.Check
	keys    []byte // of the checks, where the client has none ready
	scratch []byte
}

var calls = sync.Pool{New: func() any { return new(call) }}

// Decide judges a request. When the verdict is Answered, it has written response.
func (g *Gateway) Decide(in Input, response *fasthttp.Response) Verdict {
	c := g.begin(in, response)
	defer calls.Put(c)

	refusal := c.judge()
	c.count(refusal)
	c.purchase.Route = c.route.name
	verdict := Verdict{Purchase: c.purchase, rules: c.rules, route: c.route}
	if c.verified {
		verdict.DeviceCookie = c.client.NewDevice
	}
	switch {
	case c.dry:
	case refusal != nil:
		c.refuse(refusal)
		verdict.Action, verdict.Refusal = Answered, refusal.Code
	case c.result == forwarded || c.purchase.Lock.Owner != "":
		verdict.Action = Forward
	case c.result != passed:
		verdict.Action = Answered
	}
	if verdict.Action != Answered {
		c.rules.identity.Strip(c.header(), c.peer)
	}
	if verdict.Action == Forward {
		c.header().Del(proxy.ReservationHeader)
		if c.purchase.Reservation != "" {
			c.header().Set(proxy.ReservationHeader, c.purchase.Reservation)
		}
	}
	return verdict
}

func (g *Gateway) begin(in Input, response *fasthttp.Response) *call {
	c, _ := calls.Get().(*call)
	c.Gateway, c.rules, c.peer, c.response, c.now = g, g.rules.Load(), in.Peer, response, time.Now()
	c.route, c.dry, c.explaining, c.verified = c.rules.unrouted, false, false, false
	c.wanted, c.limited, c.result, c.purchase = c.wanted[:0], limiter.Verdict{}, passed, Purchase{}
	c.cart.reset()
	c.next.reset()
	c.waiting.turn = nil
	c.request.Reset(in.Request)
	c.request.NoBody, c.forwardAuth = in.NoBody, in.ForwardAuth
	return c
}

// judge takes the request through the steps, the cheapest first. Each sees
// less traffic than the one before.
func (c *call) judge() *stock.Refusal {
	if own, refusal := c.serveOwn(); own {
		return refusal
	}
	if matched, refusal := c.findRoute(); !matched {
		return refusal
	}
	if isPreflight(c.header()) {
		c.preflight()
		return nil
	}
	if c.route.step() != noCart {
		if c.forwardAuth && !c.dry {
			return needsPlugin
		}
		return c.judgeCart()
	}
	reserves := c.route.reserve != nil
	if reserves {
		if refusal := c.readItems(); refusal != nil || len(c.wanted) == 0 {
			return refusal
		}
	} else if len(c.route.limits) == 0 && c.route.challenge == "" && c.route.room == nil {
		return nil
	}
	if refusal := c.admit(); refusal != nil || !reserves {
		return refusal
	}
	return c.reserve()
}

// admission is what a client must get past, in order.
var admission = [...]func(*call) *stock.Refusal{
	// From memory, by who the client claims to be: a liar only gets themselves refused.
	(*call).checkStanding,
	(*call).knownLimit,
	(*call).knownStock,
	(*call).knownPlace,
	(*call).checkCarrier,
	(*call).checkPass,
	// By who they are.
	(*call).identify,
	(*call).checkPass,
	(*call).applyLimits,
	(*call).awaitTurn,
}

// admit decides whether the client may use the route.
func (c *call) admit() *stock.Refusal {
	c.rules.identity.Claimed(&c.request, c.peer, &c.client)
	for _, step := range &admission {
		if refusal := step(c); refusal != nil {
			return c.strike(refusal)
		}
	}
	return nil
}

// findRoute sets c.route, and reports whether there is anything to check.
func (c *call) findRoute() (bool, *stock.Refusal) {
	index, err := c.rules.table.Find(&c.request)
	if index >= 0 {
		c.route = c.rules.routes[index]
	}
	c.dry = c.explaining || c.route.shadow && (err == nil || !c.reachesEnforced())
	if wrong, ok := errors.AsType[*route.MethodError](err); ok {
		if !c.dry {
			c.response.Header.Set(fasthttp.HeaderAllow, wrong.Allow)
		}
		return false, refusalOf(MethodNotAllowed)
	}
	// A cart route looks at the others itself.
	if err != nil && (c.route.step() == noCart || !errors.Is(err, route.ErrSeveral)) {
		return false, unreadable(err)
	}
	return index >= 0, nil
}

// reachesEnforced keeps a shadowed route from covering for another that the
// same request may be for.
func (c *call) reachesEnforced() bool {
	return slices.ContainsFunc(c.rules.table.Reachable(&c.request), func(index int) bool { return !c.rules.routes[index].shadow })
}

func (c *call) header() *fasthttp.RequestHeader { return &c.request.HTTP.Header }
