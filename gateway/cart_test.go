package gateway

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/goccy/go-yaml"
	"github.com/valyala/fasthttp"

	"stockgate/stockd/stock"
)

// cartRoutes has no shop, so a request that gets as far as a lookup is unavailable.
const cartRoutes = `
upstream: http://127.0.0.1:1
cart:
  lookup: %q
  key: json:id
  sku: json:lines[].sku
  quantity: json:lines[].quantity
  verify: {lookup: /order, outcome: [{status: 200, is: sold}]}
routes:
  - {name: add, match: "/{id}/add", cart: {step: add, sku: "query:sku"}}
  - {name: edit, match: "/{id}/edit", cart: edit}
  - {name: release, match: "/{id}/release", cart: release}
  - {name: reserve, match: "/{id}/reserve", cart: reserve}
  - {name: confirm, match: "/{id}/confirm", cart: confirm}
  - {name: trial, match: {path: "/{id}/api", graphql: trial}, shadow: true, reserve: {sku: "graphql:trial.sku", then: check}}
  - {name: trial-edit, match: {path: "/{id}/api", graphql: trialEdit}, shadow: true, cart: edit}
  - {name: checkout, match: {path: "/{id}/api", graphql: checkout}, cart: reserve}
  - {name: pay, match: {path: "/{id}/api", graphql: pay}, cart: confirm}
`

func (s *faultSite) readCartsAt(lookup string) {
	var config Config
	s.ok(yaml.Unmarshal(fmt.Appendf(nil, cartRoutes, lookup), &config))
	s.ok(s.gateway.Reload(&config))
}

func (s *faultSite) decide(method, target, body string, headers ...string) Verdict {
	in := purchaseOfA("/", "ann")
	in.Request.Header.SetMethod(method)
	in.Request.SetRequestURI(target)
	in.Request.Header.SetHost("shop.test")
	if body != "" {
		in.Request.Header.SetContentType("application/json")
		in.Request.SetBodyString(body)
	}
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		in.Request.Header.Set(name, value)
	}
	return s.gateway.Decide(in, new(fasthttp.Response))
}

func TestAPreflightReachesTheShopUnlessItCouldActOnACart(t *testing.T) {
	s := newFaultSite(t, stock.SKUUpdate{})
	preflight := func(want Action, target, body string, headers ...string) {
		t.Helper()
		got := s.decide(fasthttp.MethodOptions, target, body, append(headers, "Access-Control-Request-Method: POST")...)
		if got.Action != want || got.Refusal != "" {
			t.Errorf("%s with %q and %v: got action %d %s; want %d", target, body, headers, got.Action, got.Refusal, want)
		}
	}
	s.readCartsAt("/cart")
	for _, step := range []string{"add", "edit", "release", "reserve", "confirm"} {
		preflight(Pass, "/1/"+step+"?lang=en", "")
		preflight(Answered, "/1/"+step, "", "Cookie: session=1")
		preflight(Answered, "/1/"+step, "", "X-HTTP-Method-Override: POST")
		preflight(Answered, "/1/"+step, "{}")
	}
	preflight(Pass, "/1/add?sku=other", "")
	preflight(Answered, "/1/add?sku=A", "")

	s.readCartsAt("/carts/{path:id}")
	preflight(Pass, "/1/edit", "")
	preflight(Pass, "/1/api", "")
	preflight(Answered, "/1/edit?quantity=9", "")
	preflight(Answered, "/1/reserve", "")
}

func TestRequestsThatNameSeveralRoutes(t *testing.T) {
	s := newFaultSite(t, stock.SKUUpdate{})
	s.readCartsAt("/cart")
	for calls, want := range map[string]stock.Code{
		"checkout":             stock.Unavailable,
		"checkout pay":         stock.BadRequest,
		"trial(sku: 1)":        "",
		"trial trialEdit":      "",
		"trial(sku: 1) pay":    stock.BadRequest,
		"trialEdit checkout":   stock.BadRequest,
		"pay(unreadable: {{{)": stock.BadRequest,
	} {
		got := s.decide(fasthttp.MethodPost, "/1/api", `{"query": "mutation { `+calls+` }"}`)
		if got.Refusal != want || (got.Action == Pass) != (want == "") {
			t.Errorf("%s: got action %d %q; want %q", calls, got.Action, got.Refusal, want)
		}
	}
}

// lockFaults is a real ledger whose cart locks can fail.
type lockFaults struct {
	*faultyLedger
	before func() error
}

func (l lockFaults) LockCart(ctx context.Context, lock stock.CartLock) (stock.CartGrant, error) {
	if err := l.before(); err != nil {
		return stock.CartGrant{}, err
	}
	return l.faultyLedger.LockCart(ctx, lock)
}

func TestNoOutageLetsARequestPastAnotherOwner(t *testing.T) {
	s := newFaultSite(t, stock.SKUUpdate{})
	other := stock.CartLock{Cart: "cart", Owner: stock.NewID(), Until: time.Now().Add(time.Hour)}
	_, err := s.books.LockCart(t.Context(), other)
	s.ok(err)
	tries := 0
	s.gateway.deps.Ledger = lockFaults{s.books, func() error {
		switch tries++; tries {
		case 2:
			time.Sleep(outage)
			return stock.ErrUnreachable
		case 3:
			return s.books.UnlockCart(t.Context(), other)
		}
		return nil
	}}
	c := s.gateway.begin(purchaseOfA("/", "ann"), new(fasthttp.Response))
	c.cart.key = other.Cart
	if refusal := c.lockCart(); refusal != nil || c.purchase.Lock.Late {
		t.Errorf("got %v and %+v; want the lock in its turn", refusal, c.purchase.Lock)
	}
}
