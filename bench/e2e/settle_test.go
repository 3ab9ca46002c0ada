package e2e

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"stockgate/bench/rig"
	"stockgate/internal/testenv"
)

const (
	webhookSecret = "a-webhook-secret-for-loopback-tests"

	orderingRoutes = `
routes:
  - name: buy
    match: POST /buy
    reserve:
      sku: query:sku
      quantity: query:qty
      then: forward
      outcome: [{status: 200, is: ordered}]
      order_id: json:order.id
  - name: pages
    match: /{rest...}
    limits: [{by: ip, rate: 1/h}]
`
	byWebhook = `
settle:
  webhooks:
    - name: shop
      secret: ` + webhookSecret + `
      signature: {header: X-Signature, encoding: base64}
      order:
        id: json:id
        status: json:status
        ordered: pending
        paid: paid
        cancelled: cancelled
        refunded: refunded
        refunds: {from: json:refunds, id: json:id, sku: json:sku, quantity: json:quantity}
`
	byPoll = `
upstream: {servers: %s, timeout: 1s}
settle:
  poll:
    every: 100ms
    grace: 100ms
    headers: {Authorization: "Bearer {token}"}
    login: {request: POST /login, body: '{"password": "open sesame"}', token: json:token}
    order:
      id: json:id
      reservation: json:reservation
      created: json:created
      sku: json:lines[].sku
      quantity: json:lines[].quantity
      status: json:status
      ordered: pending
      paid: paid
      cancelled: cancelled
    changes:
      request: GET /orders?since={since}&offset={offset}
      orders: json:data.orders
      total: json:data.count
    lookup:
      - request: POST /graphql
        graphql: "query($reservation: String!) { count orders(reservation: $reservation) { id status } }"
        orders: json:data.orders
        total: json:data.count
    cancel:
      request: POST /orders/{order}/cancel
`
)

func deliver(node *rig.Node, body string) rig.Answer {
	mac := hmac.New(sha256.New, []byte(webhookSecret))
	mac.Write([]byte(body))
	return rig.Send(http.MethodPost, node.URL+"/.stockgate/webhooks/shop", body,
		"X-Signature: "+base64.StdEncoding.EncodeToString(mac.Sum(nil)), "X-Delivery: the-same-every-time")
}

func announce(node *rig.Node, id int64, status string) rig.Answer {
	body, _ := json.Marshal(rig.Entry{ID: id, Status: status})
	return deliver(node, string(body))
}

func order(t *testing.T, node *rig.Node, query, user string) int64 {
	t.Helper()
	id, _ := strconv.ParseInt(expect(t, rig.Buy(node.URL+"/buy?"+query, user), "200").Field("order.id"), 10, 64)
	return id
}

func awaitLevel(t *testing.T, node *rig.Node, sku string, want rig.Level) {
	t.Helper()
	node.Await(fmt.Sprintf("%s to be %+v", sku, want), func() bool { return node.Level(sku) == want })
}

func TestWebhooks(t *testing.T) {
	t.Parallel()
	shop := rig.NewOrderBook(t)
	config := rig.Config{Redis: testenv.Redis(t).URL, MySQL: testenv.MySQL(t), Upstream: shop.URL, YAML: orderingRoutes + byWebhook}
	gate, other := rig.Gateway(t, config), rig.Gateway(t, config)
	tell := func(t *testing.T, id int64, statuses ...string) {
		t.Helper()
		for _, status := range statuses {
			expect(t, announce(other, id, status), "200")
		}
	}
	expectLevel := func(t *testing.T, sku string, want rig.Level) {
		t.Helper()
		if got := gate.Level(sku); got != want {
			t.Fatalf("%s is %+v; want %+v", sku, got, want)
		}
	}

	t.Run("two orders under one delivery id both apply", func(t *testing.T) {
		gate.PutSKU("two", `{"total": 2}`)
		tell(t, order(t, gate, "sku=two", "ann"), "paid")
		tell(t, order(t, gate, "sku=two", "bob"), "paid", "paid")
		expectLevel(t, "two", rig.Level{Total: 2, Sold: 2})
	})
	t.Run("a payment that overtakes the checkout's answer counts once", func(t *testing.T) {
		gate.PutSKU("early", `{"total": 2}`)
		shop.OnOrder(func(e rig.Entry) {
			expectTally(t, rig.Crowd(2, func(int) rig.Answer { return announce(other, e.ID, "paid") }), map[string]int{"200": 2})
		})
		defer shop.OnOrder(nil)
		order(t, gate, "sku=early", "ann")
		awaitLevel(t, gate, "early", rig.Level{Total: 2, Available: 1, Sold: 1})
	})
	t.Run("a late payment takes a free unit, or is listed for a refund", func(t *testing.T) {
		gate.PutSKU("late", `{"total": 1}`)
		ann := order(t, gate, "sku=late", "ann")
		expect(t, announce(gate, ann, "cancelled"), "200")
		tell(t, ann, "pending")
		expectLevel(t, "late", rig.Level{Total: 1, Available: 1})
		tell(t, order(t, gate, "sku=late", "bob"), "cancelled", "paid", "cancelled")
		expectLevel(t, "late", rig.Level{Total: 1, Sold: 1})
		tell(t, ann, "paid")
		expectLevel(t, "late", rig.Level{Total: 1, Sold: 1})
		listed := gate.MustCall(http.MethodGet, "/v1/reservations?needs_refund=true", "")
		if got, want := listed.Field("reservations.#.order_id"), fmt.Sprintf(`["%d"]`, ann); got != want {
			t.Errorf("listed for a refund: %s; want %s", got, want)
		}
	})
	t.Run("a refund of 3 in 10, sent twice, returns 3", func(t *testing.T) {
		for _, node := range []*rig.Node{gate, other} { // in force at once only where it is put
			node.PutSKU("ten", `{"total": 10, "per_buyer": 10}`)
		}
		id := order(t, gate, "sku=ten&qty=10", "ann")
		tell(t, id, "paid")
		for range 2 {
			expect(t, deliver(other, fmt.Sprintf(`{"id": %d, "status": "paid", "refunds": [{"id": 1, "sku": "ten", "quantity": 3}]}`, id)), "200")
		}
		expectLevel(t, "ten", rig.Level{Total: 10, Available: 3, Sold: 7})
		tell(t, id, "refunded", "paid", "refunded")
		expectLevel(t, "ten", rig.Level{Total: 10, Available: 10})
	})
	t.Run("other orders are acknowledged, under no limit", func(t *testing.T) {
		expectTally(t, rig.Crowd(50, func(i int) rig.Answer { return announce(other, int64(i), "paid") }), map[string]int{"200": 50})
	})
	t.Run("a wrong signature changes nothing, and a reload changes the secret", func(t *testing.T) {
		gate.PutSKU("signed", `{"total": 1}`)
		id := order(t, gate, "sku=signed", "ann")
		text, err := os.ReadFile(other.ConfigPath)
		if err == nil {
			err = os.WriteFile(other.ConfigPath, []byte(strings.Replace(string(text), webhookSecret, "the-next-secret-of-the-shop", 1)), 0o600)
		}
		if err != nil {
			t.Fatal(err)
		}
		other.Signal(syscall.SIGHUP)
		other.Await("the reload", func() bool { return strings.Contains(other.Output(), "reloaded the config") })
		expect(t, announce(other, id, "cancelled"), "401 bad_signature")
		expect(t, rig.Send(http.MethodGet, other.URL+"/.stockgate/webhooks/shop", ""), "405 method_not_allowed")
		expect(t, rig.Send(http.MethodPost, other.URL+"/.stockgate/webhooks/nobody", "{}"), "404 not_found")
		expectLevel(t, "signed", rig.Level{Total: 1, Held: 1})
	})
	gate.Audit()
}

func TestPolling(t *testing.T) {
	t.Parallel()
	shop := rig.NewOrderBook(t)
	config := rig.Config{Redis: testenv.Redis(t).URL, MySQL: testenv.MySQL(t), YAML: orderingRoutes + fmt.Sprintf(byPoll, shop.URL)}
	gate, other := rig.Gateway(t, config), rig.Gateway(t, config)

	// These two take longest, since they wait out the attempt's deadline.
	gate.PutSKU("unknown", `{"total": 2}`)
	expect(t, rig.Buy(gate.URL+"/buy?sku=unknown&fail=after", "ann"), "500")
	expect(t, rig.Buy(gate.URL+"/buy?sku=unknown&fail=before", "bob"), "500")
	expect(t, rig.Buy(gate.URL+"/buy?sku=unknown", "cy"), "409 sold_out")

	gate.PutSKU("unpaid", `{"total": 1, "hold": "200ms"}`)
	order(t, gate, "sku=unpaid", "ann")
	awaitLevel(t, gate, "unpaid", rig.Level{Total: 1, Available: 1})
	if status := shop.Entries()[1].Status; status != "cancelled" {
		t.Errorf("a unit is back on sale while its order is %s", status)
	}

	gate.PutSKU("live", `{"total": 30}`)
	shop.EndSessions()
	for i := range 30 {
		shop.Set(order(t, gate, "sku=live", buyerName(i)), []string{"paid", "cancelled", "pending"}[i%3])
		if i%10 == 9 {
			other.Audit()
		}
	}
	awaitLevel(t, gate, "live", rig.Level{Total: 30, Available: 10, Held: 10, Sold: 10})
	if logins := shop.Calls("POST /login"); logins < 2 {
		t.Errorf("%d logins; want another after the session ended", logins)
	}

	roundTheBack := shop.Add(rig.Entry{Status: "paid", Lines: []rig.Line{{SKU: "live", Quantity: 2}}})
	testenv.Eventually(t, "the audit to name an order that passed no gateway", func() bool {
		time.Sleep(500 * time.Millisecond)
		output, err := other.CLI("audit")
		return err != nil && strings.Contains(output, strconv.FormatInt(roundTheBack.ID, 10)) && strings.Contains(output, "found 1 difference")
	})

	awaitLevel(t, gate, "unknown", rig.Level{Total: 2, Available: 1, Held: 1})
	shop.Set(shop.Entries()[0].ID, "paid")
	awaitLevel(t, gate, "unknown", rig.Level{Total: 2, Available: 1, Sold: 1})
	if output := gate.Output() + other.Output(); strings.Contains(output, "open sesame") || strings.Contains(output, "session-") {
		t.Errorf("a credential is in the log:\n%s", output)
	}
}
