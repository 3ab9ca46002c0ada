package shops

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"stockgate/bench/rig"
	"stockgate/internal/testenv"
)

// seed is what a shop's seeding script reports.
type seed struct {
	// Products are variant ids. The shop has 1,000 of each, but for the last.
	Products []string `json:"products"`
	Region   string   `json:"region,omitempty"`
	Shipping string   `json:"shipping,omitempty"`
	StoreKey string   `json:"storeKey,omitempty"`
	AdminKey string   `json:"adminKey"`
}

// storefront is one shop's way to do what any buyer does. Each gives "ok", or
// the code of the refusal.
type storefront interface {
	add(b *buyer, product string, quantity int) string
	// change sets the quantity of the line that was added last.
	change(b *buyer, quantity int) string
	// prepare gives the address and the like.
	prepare(b *buyer)
	// checkOut makes the requests up to the first that needs units.
	checkOut(b *buyer) string
	// buy checks out if need be, and pays with a card that is good or not.
	buy(b *buyer, goodCard bool) string
	// cancel is the merchant cancelling the buyer's order.
	cancel(b *buyer, adminURL string)
	// isCheckout tells the request of checkOut that needs units.
	isCheckout(request exchange) bool
}

// kind is a shop and its file in configs/.
type kind struct {
	name      string
	open      func(seed) storefront
	variables func(seed) map[string]string
	// scenarios are its own, besides the common ones.
	scenarios []func(*sale)
	// declined is how the shop refuses a bad card.
	declined string
}

// site is two gateways, a stockd and a shop behind a tap.
type site struct {
	kind
	storefront
	seed
	tap      *tap
	redis    *testenv.RedisServer
	stockd   *rig.Node
	gateways [2]*rig.Node
	// orderedUnits counts in the real shop's tables. A recording has none.
	orderedUnits func(t *testing.T, product string) int
	buyers       atomic.Int32
}

var addresses = regexp.MustCompile(`(?m)^(listen|upstream):.*$`)

// configOf is a file from configs/, less the addresses that a rig fills in.
func configOf(t *testing.T, name string, variables map[string]string) string {
	text, err := os.ReadFile(filepath.Join("..", "..", "configs", name+".yaml"))
	if err != nil {
		t.Fatal(err)
	}
	config := addresses.ReplaceAllString(string(text), "")
	for name, value := range variables {
		config = strings.ReplaceAll(config, "${"+name+"}", value)
	}
	return config
}

// behindProxy lets each test buyer have an address of their own.
const behindProxy = "trusted_proxies: [127.0.0.1]"

func openSite(t *testing.T, k kind, s seed, shopURL string) *site {
	st := &site{kind: k, storefront: k.open(s), seed: s, tap: newTap(t, shopURL), redis: testenv.Redis(t)}
	st.stockd = rig.Stockd(t, rig.Config{Redis: st.redis.URL, MySQL: testenv.MySQL(t)})
	for i := range st.gateways {
		st.gateways[i] = rig.Gateway(t, rig.Config{
			Redis: st.redis.URL, Stockd: []*rig.Node{st.stockd}, Upstream: st.tap.URL,
			Identity: behindProxy, YAML: configOf(t, k.name, k.variables(s)),
		})
	}
	return st
}

// sale is one scenario, with a product of its own.
type sale struct {
	*testing.T
	*site
	product string
	// plain is in no sale.
	plain string
}

// runScenarios plays tapes back or, with a real shop, fills them.
func (st *site) runScenarios(t *testing.T, tapes map[string][]exchange) {
	for i, scenario := range slices.Concat(st.scenarios, commonScenarios) {
		_, name, _ := strings.Cut(filepath.Base(runtime.FuncForPC(reflect.ValueOf(scenario).Pointer()).Name()), ".")
		t.Run(name, func(t *testing.T) {
			p := st.tap
			p.with(func() { p.t, p.tape, p.played, p.keepPolls, p.intercept = t, tapes[name], 0, false, nil })
			scenario(&sale{T: t, site: st, product: st.Products[i+1], plain: st.Products[0]})
			p.with(func() {
				if next := p.nextBuyer(); p.shop == "" && next < len(p.tape) {
					t.Errorf("the real shop also got %+v", p.tape[next])
				}
				tapes[name] = p.tape
			})
		})
	}
	st.stockd.Audit()
}

// offer sets the product's total, in force at once on both gateways.
func (s *sale) offer(total, perBuyer int) {
	for _, gateway := range s.gateways {
		gateway.PutSKU(s.product, fmt.Sprintf(`{"total": %d, "per_buyer": %d}`, total, perBuyer))
	}
}

func (s *sale) expect(what, got, want string) {
	s.Helper()
	if got != want {
		s.Fatalf("%s: got %s, want %s", what, got, want)
	}
}

// stands checks the ledger, and that the shop has orders for just its sold units.
func (s *sale) stands(held, sold int) {
	s.Helper()
	if level := s.stockd.Level(s.product); level.Held != held || level.Sold != sold {
		s.Fatalf("the ledger has %+v, want %d held and %d sold", level, held, sold)
	}
	if s.orderedUnits != nil {
		if ordered := s.orderedUnits(s.T, s.product); ordered != sold {
			s.Fatalf("the shop has orders for %d units, want %d", ordered, sold)
		}
	}
}

// shopper is a buyer whose cart is ready for the checkout.
func (s *sale) shopper(name, product string, quantity int) *buyer {
	s.Helper()
	b := s.newBuyer(name)
	s.expect(name+" adds", s.add(b, product, quantity), "ok")
	s.prepare(b)
	return b
}

func (s *sale) newBuyer(name string) *buyer {
	n := s.buyers.Add(1)
	return &buyer{
		t: s.T, name: name, email: name + "." + strings.ToLower(s.product) + "@shop.example",
		url: s.gateways[0].URL, address: fmt.Sprintf("10.0.%d.%d", n/256, n%256),
	}
}

// buyer is one browser.
type buyer struct {
	t                    *testing.T
	name, email, address string
	url                  string
	device               string
	// bearer and cookies are the shop's two ways to keep a session.
	bearer, cookies string
	useCookies      bool
	cart, line      string
	order, card     string
	checkedOut      bool
	// door, if set, rewrites a checkout's requests.
	door func(path, body string) (newPath, newBody, contentType string)
}

func (b *buyer) send(method, path, body string, headers ...string) rig.Answer {
	headers = append(headers, buyerHeader+": "+b.name, "X-Forwarded-For: "+b.address)
	cookies := b.device
	if b.useCookies {
		cookies += "; " + b.cookies
	}
	if cookies = strings.Trim(cookies, "; "); cookies != "" {
		headers = append(headers, "Cookie: "+cookies)
	}
	if b.bearer != "" {
		headers = append(headers, "Authorization: Bearer "+b.bearer)
	}
	answer := rig.Send(method, b.url+path, body, headers...)
	var session []string
	for _, cookie := range answer.Header.Values("Set-Cookie") {
		if pair, _, _ := strings.Cut(cookie, ";"); strings.HasPrefix(pair, "stockgate_device=") {
			b.device = pair
		} else {
			session = append(session, pair)
		}
	}
	if session != nil {
		b.cookies = strings.Join(session, "; ")
	}
	return answer
}

// must is for the steps that only set a scene.
func (b *buyer) must(what, got string) {
	b.t.Helper()
	if got != "ok" {
		b.t.Errorf("%s, %s: got %s", b.name, what, got)
	}
}

// recording is a file in testdata/.
type recording struct {
	Seed  seed                  `json:"seed"`
	Tapes map[string][]exchange `json:"tapes"`
}

func (k kind) recordingPath() string { return filepath.Join("testdata", k.name+".json") }

func TestRecordedShops(t *testing.T) {
	t.Parallel()
	for _, k := range []kind{vendureKind, medusaKind} {
		t.Run(k.name, func(t *testing.T) {
			t.Parallel()
			var recorded recording
			text, err := os.ReadFile(k.recordingPath())
			if err == nil {
				err = json.Unmarshal(text, &recorded)
			}
			if err != nil {
				t.Fatal(err)
			}
			openSite(t, k, recorded.Seed, "").runScenarios(t, recorded.Tapes)
		})
	}
}
