package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"stockgate/bench/rig"
	"stockgate/internal/testenv"
)

const respondRoutes = `
availability: true
routes:
  - name: buy
    match: POST /buy
    reserve: {sku: "query:sku", quantity: "query:qty", then: respond}
  - name: cart
    match: POST /cart
    reserve: {sku: "json:items[].sku", quantity: "json:items[].qty", then: respond}
`

func TestReservingAndResponding(t *testing.T) {
	s := openSite(t, rig.Config{YAML: respondRoutes})

	t.Run("a winner gets the same reservation again, also when sold out", func(t *testing.T) {
		s.PutSKU("one", `{"total": 1}`)
		first := expect(t, s.buy("/buy?sku=one", "ann"), "201")
		for range 3 {
			refused := expect(t, s.buy("/buy?sku=one", "bob"), "409 sold_out")
			expectHeader(t, refused, "Retry-After", "5")
			expectHeader(t, refused, "Cache-Control", "no-store")
			expectHeader(t, refused, "Content-Type", "application/problem+json")
		}
		if again := expect(t, s.buy("/buy?sku=one", "ann"), "200"); string(again.Body) != string(first.Body) {
			t.Errorf("the repeat gave %s, want %s", again.Body, first.Body)
		}
		s.MustCall(http.MethodPost, "/v1/reservations/"+first.Field("id")+"/release", "")
		expect(t, s.buy("/buy?sku=one", "bob"), "201")
	})

	t.Run("a key names one request", func(t *testing.T) {
		s.PutSKU("keyed", `{"total": 9}`)
		expect(t, s.buy("/buy?sku=keyed", "ann", "Idempotency-Key: k"), "201")
		expect(t, s.buy("/buy?sku=keyed", "ann", "Idempotency-Key: k"), "200")
		expect(t, s.buy("/buy?sku=keyed&qty=2", "ann", "Idempotency-Key: k"), "422 key_reused")
		expect(t, s.buy("/buy?sku=keyed", "ann", "Idempotency-Key: other"), "409 buyer_limit")
		expect(t, s.buy("/buy?sku=keyed&qty=2", "bob"), "409 buyer_limit")
		s.expectLevel(t, "keyed", rig.Level{Total: 9, Available: 8, Held: 1})
	})

	t.Run("one buyer's fifty requests hold one unit and block none", func(t *testing.T) {
		s.PutSKU("ten", `{"total": 10}`)
		expectTally(t, rig.Crowd(50, func(int) rig.Answer { return s.buy("/buy?sku=ten", "ann") }), map[string]int{"201": 1, "200": 49})
		expectTally(t, rig.Crowd(9, func(i int) rig.Answer { return s.buy("/buy?sku=ten", buyerName(i)) }), map[string]int{"201": 9})
	})

	t.Run("a request for too many never starves one that fits", func(t *testing.T) {
		for round := range 10 {
			sku := fmt.Sprint("two-", round)
			s.PutSKU(sku, `{"total": 2, "per_buyer": 5}`)
			answers := rig.Crowd(2, func(i int) rig.Answer { return s.buy(fmt.Sprintf("/buy?sku=%s&qty=%d", sku, 3-i), buyerName(i)) })
			expect(t, answers[1], "201")
			if answers[0].Status != http.StatusConflict {
				t.Fatalf("3 of 2 units got %s", answers[0].Kind())
			}
		}
	})

	t.Run("lines and aliases of one SKU are summed", func(t *testing.T) {
		s.PutSKU("last", `{"total": 1, "per_buyer": 5, "aliases": ["last-blue"]}`)
		for _, second := range []string{"last", "last-blue"} {
			cart := `{"items": [{"sku": "last", "qty": 1}, {"sku": "` + second + `", "qty": 1}]}`
			expect(t, rig.Send(http.MethodPost, s.URL+"/cart", cart, "X-User: ann", "Content-Type: application/json"), "409 not_enough")
		}
		if sku := expect(t, s.buy("/buy?sku=last-blue", "ann"), "201").Field("items.0.sku"); sku != "last" {
			t.Errorf("the alias reserved %q", sku)
		}
	})

	t.Run("the window and the floor hold", func(t *testing.T) {
		later, earlier := time.Now().Add(time.Hour).Format(time.RFC3339), time.Now().Add(-time.Hour).Format(time.RFC3339)
		s.PutSKU("timed", `{"total": 3, "floor": 1, "starts_at": "`+later+`"}`)
		expect(t, s.buy("/buy?sku=timed", "ann"), "403 not_started")
		s.PutSKU("timed", `{"starts_at": null}`)
		expect(t, s.buy("/buy?sku=timed", "ann"), "201")
		s.PutSKU("timed", `{"paused": true}`)
		expect(t, s.buy("/buy?sku=timed", "bob"), "403 paused")
		expect(t, s.buy("/buy?sku=timed", "ann"), "200")
		s.PutSKU("timed", `{"paused": false}`)
		expect(t, s.buy("/buy?sku=timed", "bob"), "201")
		expect(t, s.buy("/buy?sku=timed", "cat"), "409 sold_out")
		s.PutSKU("timed", `{"ends_at": "`+earlier+`"}`)
		expect(t, s.buy("/buy?sku=timed", "cat"), "403 ended")
	})

	t.Run("an expired hold reopens a sold-out item", func(t *testing.T) {
		s.PutSKU("brief", `{"total": 1, "hold": "1s"}`)
		expect(t, s.buy("/buy?sku=brief", "ann"), "201")
		testenv.Eventually(t, "the unit to come back", func() bool { return s.buy("/buy?sku=brief", "bob").Kind() == "201" })
	})

	t.Run("a flushed Redis neither oversells nor closes the sale", func(t *testing.T) {
		s.PutSKU("flushed", `{"total": 2}`)
		expect(t, s.buy("/buy?sku=flushed", "ann"), "201")
		if err := s.redis.Client().FlushAll(t.Context()).Err(); err != nil {
			t.Fatal(err)
		}
		expectTally(t, rig.Crowd(20, func(i int) rig.Answer { return s.buy("/buy?sku=flushed", buyerName(i)) }), map[string]int{"201": 1, "409 sold_out": 19})
	})

	t.Run("bad input is refused and changes nothing", func(t *testing.T) {
		s.PutSKU("42", `{"total": 5}`)
		for _, quantity := range []string{"-1", "0", "0.1", "1.5", "1,5", "9223372036854775808", "9223372036854775807", "one"} {
			expect(t, s.buy("/buy?sku=42&qty="+quantity, "ann"), "400 bad_request")
		}
		expect(t, s.buy("/buy", "ann"), "400 bad_request")
		expect(t, s.buy("/buy?sku=42&sku=43", "ann"), "400 bad_request")
		expect(t, s.buy("/buy?sku=43", "ann"), "404 unknown_sku")
		expect(t, s.buy("/buy?sku=042", "ann"), "404 unknown_sku")
		expect(t, s.buy("/buy?sku=42", "ann", "Idempotency-Key: "+strings.Repeat("k", 256)), "413 too_large")
		padded := expect(t, s.buy("/buy?sku=42", "ann", "X-Padding: "+strings.Repeat("x", 100_000)), "431 too_large")
		if !strings.Contains(string(padded.Body), `"status":431`) {
			t.Errorf("the body disagrees with the status: %s", padded.Body)
		}
		expect(t, rig.Send(http.MethodPost, s.URL+"/buy?sku=42", ""), "401 unidentified")
		expectHeader(t, expect(t, rig.Send(http.MethodGet, s.URL+"/buy?sku=42", "", "X-User: ann"), "405 method_not_allowed"), "Allow", "POST")
		s.expectLevel(t, "42", rig.Level{Total: 5, Available: 5})
	})

	t.Run("pages can show the stock", func(t *testing.T) {
		s.PutSKU("shown/1", `{"total": 3, "floor": 2}`)
		show := func() rig.Answer { return rig.Send(http.MethodGet, s.URL+"/.stockgate/stock/shown%2F1", "") }
		open := expect(t, show(), "200")
		expectHeader(t, open, "Cache-Control", "public, max-age=1")
		if want := `{"sku":"shown/1","state":"open","available":1}`; string(open.Body) != want {
			t.Errorf("got %s, want %s", open.Body, want)
		}
		expect(t, s.buy("/buy?sku=shown%2F1", "ann"), "201")
		testenv.Eventually(t, "the page to say sold out", func() bool { return show().Field("state") == "sold_out" })
		expect(t, rig.Send(http.MethodGet, s.URL+"/.stockgate/stock/other", ""), "404 unknown_sku")
	})

	s.expectVisits(t, 0)
	s.Audit()
}
