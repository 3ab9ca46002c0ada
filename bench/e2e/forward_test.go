package e2e

import (
	"net/http"
	"testing"

	"stockgate/bench/rig"
	"stockgate/internal/testenv"
)

const forwardRoutes = `
routes:
  - name: order
    match: /order/{id}
    limits: [{by: user, rate: 20/h}]
    reserve:
      sku: path:id
      quantity: query:qty
      then: forward
      outcome:
        - {status: 200, json: {success: true}, is: sold}
        - {status: 202, is: ordered}
        - {status: 200, json: {success: false}, is: failed}
      order_id: json:data
`

const (
	shopSells   = `X-Shop-Body: {"success": true, "data": 9223372036854775807}`
	shopRefuses = `X-Shop-Body: {"success": false}`
)

func TestForwardingAPurchase(t *testing.T) {
	s := openSite(t, rig.Config{YAML: forwardRoutes})

	t.Run("a sale keeps the shop's order id, and is not repeated", func(t *testing.T) {
		s.PutSKU("sold", `{"total": 1}`)
		expect(t, s.buy("/order/sold", "ann", shopSells, "stockgate-reservation: forged"), "200")
		ids := s.expectVisits(t, 1)[0].header.Values("Stockgate-Reservation")
		kept := s.MustCall(http.MethodGet, "/v1/reservations/"+ids[0], "")
		if len(ids) != 1 || kept.Field("state") != "sold" || kept.Field("order_id") != "9223372036854775807" {
			t.Errorf("the shop got %q, and the ledger has %s", ids, kept.Body)
		}
		expectHeader(t, expect(t, s.buy("/order/sold", "bob", shopSells), "409 sold_out"), "Retry-After", "")
		expect(t, s.buy("/order/sold", "ann", shopSells), "409 already_ordered")
		s.expectVisits(t, 0)
	})

	t.Run("a failure in the body puts the unit back at once", func(t *testing.T) {
		s.PutSKU("failed", `{"total": 1}`)
		expect(t, s.buy("/order/failed", "ann", shopRefuses), "200")
		expect(t, s.buy("/order/failed", "ann", shopRefuses), "200")
		expect(t, s.buy("/order/failed", "bob", "X-Shop-Status: 202"), "202")
		expect(t, s.buy("/order/failed", "bob"), "409 already_ordered")
		s.expectVisits(t, 3)
		s.expectLevel(t, "failed", rig.Level{Total: 1, Held: 1})
	})

	t.Run("an unknown outcome keeps the unit", func(t *testing.T) {
		s.PutSKU("unknown", `{"total": 2}`)
		expect(t, s.buy("/order/unknown", "ann", "X-Shop-Status: 500"), "500")
		expect(t, rig.Send(http.MethodPut, s.URL+"/order/unknown", "", "X-User: bob", "X-Shop-Hang-Up: yes"), "502 shop_failed")
		expect(t, s.buy("/order/unknown", "ann", shopSells), "409 in_progress")
		expect(t, s.buy("/order/unknown", "cat", shopSells), "409 sold_out")
		s.expectVisits(t, 2)
		s.expectLevel(t, "unknown", rig.Level{Total: 2, Held: 2})
	})

	t.Run("other products pass with no buyer, quantity or limit", func(t *testing.T) {
		for range 25 {
			expect(t, rig.Send(http.MethodPost, s.URL+"/order/rope?qty=1.5", "raw", "Stockgate-Reservation: forged"), "200")
		}
		if last := s.expectVisits(t, 25)[24]; last.target != "/order/rope?qty=1.5" || last.body != "raw" || last.header.Get("Stockgate-Reservation") != "" {
			t.Errorf("the shop got %+v", last)
		}
	})

	t.Run("no other spelling gets a sale item to the shop", func(t *testing.T) {
		s.PutSKU("42", `{"total": 0}`)
		for _, target := range []string{"/x/../order/42", "//order/42", "/%6frder/42", "/ORDER/42", "/order/42/", "/order/042", "/order/42-x", "/order/%34%32", "/order/42;x", "/.stockgate/../order/42"} {
			if answer := s.buy(target, "dan", shopSells); answer.Status/100 != 4 {
				t.Errorf("%s got %s", target, answer.Kind())
			}
		}
		expect(t, rig.Send(http.MethodOptions, s.URL+"/order/42", "", "Origin: https://shop.example", "Access-Control-Request-Method: POST"), "204")
		s.expectVisits(t, 0)
	})

	s.Audit()
}

func TestAPurchaseThatWasNeverSentIsReleased(t *testing.T) {
	gateway := rig.Gateway(t, rig.Config{Upstream: "http://" + testenv.FreeAddr(t), YAML: forwardRoutes})
	gateway.PutSKU("1", `{"total": 1}`)
	if answer := rig.Buy(gateway.URL+"/order/1", "ann"); answer.Status/100 != 5 {
		t.Fatalf("with no shop, got %s", answer.Kind())
	}
	if level := gateway.Level("1"); level.Available != 1 {
		t.Errorf("the unit is stranded: %+v", level)
	}
}

func TestWithoutAStoreTheRestKeepsWorking(t *testing.T) {
	mysql := testenv.PrivateMySQL(t)
	s := openSite(t, rig.Config{MySQL: mysql.DSN, YAML: forwardRoutes})
	s.PutSKU("1", `{"total": 3}`)

	mysql.Stop()
	expectHeader(t, expect(t, s.buy("/order/1", "ann", shopSells), "503 unavailable"), "Retry-After", "1")
	expect(t, s.buy("/order/rope", "ann"), "200")
	s.expectVisits(t, 1)
	mysql.Start()
	testenv.Eventually(t, "the sale to resume", func() bool { return s.Call(http.MethodGet, "/v1/skus/1", "").Status == http.StatusOK })

	s.redis.Pause()
	defer s.redis.Resume()
	expectTally(t, rig.Crowd(30, func(i int) rig.Answer {
		return rig.Persist(func() rig.Answer { return s.buy("/order/1", buyerName(i), shopSells) })
	}), map[string]int{"200": 3, "409 sold_out": 27})
	s.expectVisits(t, 3)
}
