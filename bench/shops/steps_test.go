package shops

import (
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"stockgate/bench/rig"
	"stockgate/internal/testenv"
)

const stepsConfig = `
cart:
  lookup: /carts/{path:id}
  send: "query:channel"
  key: json:id
  sku: json:lines[].product
  quantity: json:lines[].quantity
routes:
  - {name: edit, match: "POST /carts/{id}/lines", cart: edit}
  - {name: trial, match: "POST /carts/{id}/trial", shadow: true, cart: {step: reserve, outcome: [{status: 200, is: sold}]}}
  - name: pay
    match: POST /carts/{id}/pay
    limits: [{by: user, rate: 5/h}]
    cart:
      step: reserve
      outcome: [{status: 200, is: sold}, {status: 402, is: ordered}, {status: 401, is: failed}]
`

// scriptedShop has the faults that a real one cannot be made to have. Each
// cart holds one of the product that it is named after, and a POST is answered
// with the status that it asks for.
type scriptedShop struct {
	t    *testing.T
	addr string
	// lookups counts them. The shop stops listening at number lastLookup.
	lookups, lastLookup atomic.Int32
	listener            atomic.Pointer[net.Listener]
	seen                atomic.Pointer[http.Request]
}

func (s *scriptedShop) listen() {
	listener, err := net.Listen("tcp", s.addr)
	if err != nil {
		s.t.Fatal(err)
	}
	s.listener.Store(&listener)
	s.t.Cleanup(func() { _ = listener.Close() })
	go func() { _ = http.Serve(listener, s) }()
}

func (s *scriptedShop) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Connection", "close")
	if r.Method == http.MethodPost {
		status := http.StatusOK
		_, _ = fmt.Sscan(r.URL.Query().Get("status"), &status)
		w.Header().Set("X-Reservation", r.Header.Get("Stockgate-Reservation"))
		w.WriteHeader(status)
		return
	}
	s.seen.Store(r)
	if s.lookups.Add(1) == s.lastLookup.Load() {
		_ = (*s.listener.Load()).Close()
	}
	fmt.Fprintf(w, `{"id": %q, "lines": [{"product": %[1]q, "quantity": 1}]}`, strings.TrimPrefix(r.URL.Path, "/carts/"))
}

func TestSteps(t *testing.T) {
	t.Parallel()
	shop := &scriptedShop{t: t, addr: testenv.FreeAddr(t)}
	shop.listen()
	gateway := rig.Gateway(t, rig.Config{Upstream: "http://" + shop.addr, YAML: stepsConfig})
	// post has each cart bought by a user of the same name.
	post := func(t *testing.T, cart, action, want string, held, sold int) {
		t.Helper()
		got := rig.Buy(gateway.URL+"/carts/"+cart+"/"+action, cart).Kind()
		if level := gateway.Level(cart); got != want || level.Held != held || level.Sold != sold {
			t.Fatalf("%s: got %s and %+v, want %s, %d held and %d sold", action, got, level, want, held, sold)
		}
	}
	isLocked := func(cart string) bool {
		lock := fmt.Sprintf(`{"cart": %q, "owner": "test", "until": "2999-01-01T00:00:00Z"}`, cart)
		return gateway.MustCall(http.MethodPost, "/v1/cart-locks", lock).Field("granted") == "false"
	}
	for _, cart := range []string{"failed", "unsent", "slow", "shadow"} {
		gateway.PutSKU(cart, `{"total": 1}`)
	}

	t.Run("only a first attempt's failure releases", func(t *testing.T) {
		post(t, "failed", "pay?status=401", "401", 0, 0)
		post(t, "failed", "pay?status=402", "402", 1, 0)
		post(t, "failed", "pay?status=401", "401", 1, 0)
		post(t, "failed", "pay", "200", 0, 1)
		post(t, "failed", "pay", "409 already_ordered", 0, 1)
	})
	t.Run("limits come before the lookup", func(t *testing.T) {
		before := shop.lookups.Load()
		post(t, "failed", "pay", "429 rate_limited", 0, 1)
		if shop.lookups.Load() != before {
			t.Error("the shop was asked")
		}
	})
	t.Run("only a first attempt that is not sent releases", func(t *testing.T) {
		for held := range 2 {
			shop.lastLookup.Store(shop.lookups.Load() + 2)
			post(t, "unsent", "pay", "502 shop_failed", held, 0)
			shop.listen()
			post(t, "unsent", "pay?status=402", "402", 1, 0)
		}
	})
	t.Run("a shop that may still be at work keeps the lock", func(t *testing.T) {
		post(t, "slow", "pay?status=504", "504", 1, 0)
		if !isLocked("slow") {
			t.Error("the cart is free")
		}
	})
	t.Run("shadow mode neither waits for a lock nor reserves", func(t *testing.T) {
		if isLocked("shadow") {
			t.Fatal("the test did not get the lock")
		}
		post(t, "shadow", "trial", "200", 0, 0)
		if counts := string(rig.Send(http.MethodGet, gateway.AdminURL+"/metrics", "").Body); !strings.Contains(counts, `result="forwarded",route="trial"`) {
			t.Errorf("the purchase was not counted:\n%s", counts)
		}
	})
	t.Run("another product needs no buyer and carries no reservation", func(t *testing.T) {
		answer := rig.Send(http.MethodPost, gateway.URL+"/carts/plain/pay?add=1&channel[0]=eu", "",
			"Stockgate-Reservation: forged", "Authorization: Bearer token", "X-Other: 1")
		if answer.Status != http.StatusOK || answer.Header.Get("X-Reservation") != "" {
			t.Errorf("got %s with %v", answer.Kind(), answer.Header)
		}
		lookup := shop.seen.Load()
		if lookup.RequestURI != "/carts/plain?channel[0]=eu" || lookup.Header.Get("Authorization") != "Bearer token" || lookup.Header.Get("X-Other") != "" {
			t.Errorf("the lookup was %s with %v", lookup.RequestURI, lookup.Header)
		}
	})
	t.Run("cookies reach the lookup as they were sent", func(t *testing.T) {
		const cookies = `a={"b":"c;d"};sid="1"; sid=2`
		request, _ := http.NewRequest(http.MethodPost, gateway.URL+"/carts/plain/lines", nil)
		request.Header.Set("Cookie", cookies)
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		if got := shop.seen.Load().Header.Get("Cookie"); got != cookies {
			t.Errorf("got %s", got)
		}
	})
	t.Run("credentials cannot hide behind many fields", func(t *testing.T) {
		post(t, "unsent", "lines?"+strings.Repeat("a&", 200)+"channel=eu", "413 too_large", 1, 0)
	})
	gateway.Audit()
}
