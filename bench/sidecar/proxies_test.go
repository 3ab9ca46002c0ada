package sidecar

import (
	"maps"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"stockgate/bench/rig"
	"stockgate/internal/testenv"
)

const jsonType = "Content-Type: application/json"

// scene is a shop behind one proxy and its sidecar.
type scene struct {
	*testing.T
	kind rig.ProxyKind
	shop *shop
	gate sidecar
	url  string
}

const moreRoutes = `
  - name: by-body
    match: POST /api/basket
    reserve: {sku: "json:sku", settle: api, outcome: [{status: 200, is: sold}]}
  - name: worded
    match: POST /api/worded
    reserve: {sku: "query:sku", then: check}
    refusals: [{status: 200, type: application/json, body: '{"success": false}'}]
`

func TestBehindEachProxy(t *testing.T) {
	t.Parallel()
	for _, kind := range rig.ProxyKinds {
		t.Run(kind.Name, func(t *testing.T) {
			t.Parallel()
			s := scene{T: t, kind: kind, shop: newShop(t), gate: startSidecar(t, realStores(t), exampleRules(t)+moreRoutes)}
			s.url = kind.Start(t, rig.ProxyConfig{Shop: s.shop.addr(), Sidecar: s.gate.addr}).URL
			s.overLimit()
			s.forgedHeaders()
			s.saleAndRestock()
			s.ownAnswers()
			s.bodies()
			if kind.Plugin {
				s.outcomes()
			}
			if strings.HasPrefix(kind.Name, "nginx") {
				s.internalRedirect()
			}
			s.gate.Audit()
			s.sidecarKilled()
		})
	}
}

func (s scene) order(query, user string, headers ...string) rig.Answer {
	return rig.Persist(func() rig.Answer {
		return rig.Send(http.MethodPost, s.url+"/api/orders?"+query, "", append(headers, bearer(user))...)
	})
}

// Each request claims another address, which must not get it another allowance.
func (s scene) overLimit() {
	search := func(method string, i int, headers ...string) rig.Answer {
		return rig.Send(method, s.url+"/search", "", append(headers, "X-Forwarded-For: 203.0.113."+strconv.Itoa(i))...)
	}
	for i := range 30 {
		expect(s.T, "within the limit", search(http.MethodGet, i), "200")
	}
	over := expect(s.T, "over the limit", search(http.MethodGet, 99), "429 rate_limited")
	if over.Header.Get("Retry-After") == "" || over.Header.Get("RateLimit") == "" || over.Header.Get("Content-Type") != "application/problem+json" {
		s.Errorf("the refusal's headers are %v", over.Header)
	}
	expect(s.T, "HEAD over the limit", search(http.MethodHead, 99), "429")
	if page := search(http.MethodGet, 99, "Accept: text/html"); page.Status != http.StatusTooManyRequests || !strings.Contains(string(page.Body), "</") {
		s.Errorf("a browser got %s %s", page.Kind(), page.Body)
	}
	if got := len(s.shop.visits("/search")); got != 30 {
		s.Errorf("the shop saw %d searches, want 30", got)
	}
}

var forgeries = []string{
	"X-User: forged", "X_User: forged", "X-Device: forged", "X-Forwarded-For: forged",
	"Stockgate-Reservation: forged", "Stockgate_Reservation: forged", "Stockgate-Verdict: forged", "stockgate-other: forged",
}

func (s scene) forgedHeaders() {
	s.gate.PutSKU("forge", `{"total": 20}`)
	target := s.url + "/api/orders?sku=forge"
	expect(s.T, "a forged user", rig.Send(http.MethodPost, target, "", "X-User: ann"), "401 unidentified")
	expect(s.T, "a forged description", rig.Send(http.MethodPost, target, "", "X-Forwarded-Method: GET", "X-Forwarded-Uri: /"), "401 unidentified")
	for i, header := range forgeries {
		for _, got := range []rig.Answer{s.order("sku=forge", "forger"+strconv.Itoa(i), header), rig.Send(http.MethodGet, s.url+"/forge", "", header)} {
			if got.Kind() != "200" && got.Kind() != "400 bad_request" {
				s.Errorf("with %s: %s", header, got.Kind())
			}
		}
	}
	expect(s.T, "a forged reservation", s.order("sku=forge", "ann", "Stockgate-Reservation: forged", "Stockgate-Reservation: forged"), "200")
	s.expectNothingForged("forge")
}

func (s scene) expectNothingForged(target string) {
	for _, v := range s.shop.visits(target) {
		for name, values := range v.Header {
			if strings.Contains(strings.Join(values, ""), "forged") {
				s.Errorf("the shop got %s: %v", name, values)
			}
		}
	}
}

func (s scene) saleAndRestock() {
	s.gate.PutSKU("drop", `{"total": 50}`)
	answers := rig.Crowd(500, func(i int) rig.Answer { return s.order("sku=drop", "buyer"+strconv.Itoa(i)) })
	if got, want := rig.Tally(answers), (map[string]int{"200": 50, "409 sold_out": 450}); !maps.Equal(got, want) {
		s.Fatalf("500 buyers for 50 units got %v; the shop saw %d, and the ledger has %+v", got, len(s.shop.visits("sku=drop")), s.gate.Level("drop"))
	}
	for _, answer := range answers {
		if answer.Status == http.StatusOK && answer.Header.Get("Stockgate-Reservation")+answer.Header.Get("Stockgate-Verdict") != "" {
			s.Fatalf("a buyer was shown %v", answer.Header)
		}
	}
	if strays := len(s.shop.visits("/check")); strays > 0 {
		s.Fatalf("the shop was sent %d checks, and its 200 could pass for the sidecar's", strays)
	}
	orders, reservations := s.shop.visits("sku=drop"), map[string]bool{}
	for _, order := range orders {
		id := order.Header.Get("Stockgate-Reservation")
		reservations[id] = true
		if !s.kind.Plugin {
			s.gate.MustCall(http.MethodPost, "/v1/reservations/"+id+"/confirm", "")
		}
	}
	if len(orders) != 50 || len(reservations) != 50 {
		s.Fatalf("the shop got %d purchases with %d reservations, want 50", len(orders), len(reservations))
	}
	s.gate.awaitLevel("drop", rig.Level{Total: 50, Sold: 50})
	expect(s.T, "after the sale", s.order("sku=drop", "late"), "409 sold_out")

	// A refusal in the shop's words has status 200, which must not let it pass.
	worded := rig.Send(http.MethodPost, s.url+"/api/worded?sku=drop", "")
	if worded.Field("success") != "false" || (worded.Status == http.StatusOK) != s.kind.Plugin || len(s.shop.visits("worded")) > 0 {
		s.Errorf("a worded refusal came as %d %s", worded.Status, worded.Body)
	}

	s.gate.PutSKU("drop", `{"total": 51}`)
	expect(s.T, "after a restock", s.order("sku=drop", "late"), "200")
	expect(s.T, "after the restock sold", s.order("sku=drop", "later"), "409 sold_out")
}

func (s scene) ownAnswers() {
	s.gate.PutSKU("own", `{"total": 5}`)
	s.gate.PutSKU("queued", `{"total": 5, "mode": "queued"}`)
	hold := func(sku string) rig.Answer {
		return rig.Send(http.MethodPost, s.url+"/api/holds", `{"sku": "`+sku+`"}`, bearer("ann"), jsonType)
	}
	first := expect(s.T, "a hold", hold("own"), "201")
	if again := expect(s.T, "the same hold", hold("own"), "200"); again.Field("id") != first.Field("id") || first.Field("id") == "" {
		s.Errorf("a hold was %s, then %s", first.Body, again.Body)
	}
	if level := expect(s.T, "availability", rig.Send(http.MethodGet, s.url+"/.stockgate/stock/own", ""), "200"); level.Field("available") != "4" {
		s.Errorf("availability is %s", level.Body)
	}
	status := s.url + expect(s.T, "a queued hold", hold("queued"), "202").Field("status_url")
	testenv.Eventually(s, "the queued hold", func() bool { return rig.Send(http.MethodGet, status, "", bearer("ann")).Field("state") == "held" })
	if seen := len(s.shop.visits("/api/holds")) + len(s.shop.visits(".stockgate")); seen > 0 {
		s.Errorf("the shop saw %d requests that were Stockgate's to answer", seen)
	}
	for _, path := range []string{"/.stockgate/../report/unsent", "/.stockgate/%2e%2e/%2e%2e/limit", "/limit"} {
		if got := rig.Send(http.MethodPost, s.url+path, `{"limit": "sms", "key": "k"}`); got.Field("allowed") != "" || got.Field("code") == "untrusted" {
			s.Errorf("%s reached a call of the sidecar's: %s", path, got.Body)
		}
	}
}

func (s scene) bodies() {
	s.gate.PutSKU("body", `{"total": 1}`)
	const order = `{"sku": "body"}`
	basket := func(body string) rig.Answer {
		return rig.Send(http.MethodPost, s.url+"/api/basket", body, bearer("ann"), jsonType)
	}
	if s.kind.Plugin {
		padded := `{"sku": "body", "pad": "` + strings.Repeat("x", 70_000) + `"}`
		if s.kind.Name == "HAProxy plugin" {
			expect(s.T, "a body past the plugin's limit", basket(padded), "413 too_large")
			padded = padded[:60_000] + `"}`
			// The plugin does not copy this header, so the sidecar cannot refuse it.
			expect(s.T, "a head that leaves the body no room", s.order("sku=body", "ann", "Stockgate-Sidecar: "+strings.Repeat("x", 100_000)), "431 too_large")
		}
		expect(s.T, "a SKU in the body", basket(padded), "200")
		if seen := s.shop.visits("basket"); len(seen) != 1 || seen[0].body != padded {
			s.Errorf("the shop got %d baskets, or not the body that was sent", len(seen))
		}
		expect(s.T, "a body that disagrees", rig.Send(http.MethodPost, s.url+"/api/orders?sku=other", order, bearer("bob"), jsonType), "400 bad_request")
	} else {
		expectDetail(s.T, basket(order), "400 bad_request", "the proxy did not send it")
	}

	upload := strings.Repeat("x", 900_000)
	expect(s.T, "an upload", rig.Send(http.MethodPost, s.url+"/upload", upload), "200")
	if seen := s.shop.visits("/upload"); len(seen) != 1 || seen[0].body != upload {
		s.Errorf("the upload did not arrive whole")
	}

	s.gate.PutSKU("cookie", `{"total": 1}`)
	// The sale used up this address's new devices, and one comes back each second.
	testenv.Eventually(s, "a device cookie", func() bool {
		return strings.HasPrefix(rig.Send(http.MethodPost, s.url+"/api/worded?sku=cookie", "").Header.Get("Set-Cookie"), "stockgate_device=")
	})
}

func (s scene) outcomes() {
	s.gate.PutSKU("outcome", `{"total": 4}`)
	expect(s.T, "a declined order", s.order("sku=outcome&shop=declines", "ann"), "200")
	s.gate.awaitLevel("outcome", rig.Level{Total: 4, Available: 4})

	// None says that there is no order, so their units stay out of the sale.
	if got := s.order("sku=outcome&shop=crashes", "bob"); got.Status == http.StatusOK {
		s.Errorf("a crash was answered with %s", got.Kind())
	}
	expect(s.T, "an answer too long to read", s.order("sku=outcome&shop=rambles", "cy"), "200")
	s.order("sku=outcome&shop=breaks", "di")
	s.gate.Await("three unknown outcomes", func() bool {
		return strings.Contains(string(rig.Send(http.MethodGet, s.gate.AdminURL+"/metrics", "").Body), `result="outcome_unknown",route="order",shadow="false"} 3`)
	})

	id := expect(s.T, "an order", s.order("sku=outcome", "ann"), "200").Field("data")
	s.gate.awaitLevel("outcome", rig.Level{Total: 4, Held: 3, Sold: 1})
	sold := s.gate.MustCall(http.MethodGet, "/v1/reservations?sku=outcome&state=sold", "")
	if sold.Field("reservations.0.order_id") != id {
		s.Errorf("the order's id is %s, and the ledger has %s", id, sold.Body)
	}

	// A shop that took no connection got no order.
	s.gate.PutSKU("unsent", `{"total": 1}`)
	gone := newShop(s.T)
	s.url = s.kind.Start(s, rig.ProxyConfig{Shop: gone.addr(), Sidecar: s.gate.addr}).URL
	gone.Close()
	if got := s.order("sku=unsent", "ann"); got.Status/100 != 5 {
		s.Errorf("with no shop: %s", got.Kind())
	}
	s.gate.awaitLevel("unsent", rig.Level{Total: 1, Available: 1})
}

// try_files runs nginx's access phase a second time.
func (s scene) internalRedirect() {
	s.gate.PutSKU("twice", `{"total": 2}`)
	edits := []string{"location / {", "location /api/ { try_files /missing /index.php?$args; }\n location / {"}
	s.url = s.kind.Start(s, rig.ProxyConfig{Shop: s.shop.addr(), Sidecar: s.gate.addr, Edits: edits}).URL
	expect(s.T, "an order through try_files", s.order("sku=twice", "dee"), "200")
	if seen := s.shop.visits("/index.php?sku=twice"); len(seen) != 1 || seen[0].Header.Get("Stockgate-Reservation") == "" {
		s.Errorf("the shop did not get one purchase with its reservation: %v", seen)
	}
	if s.kind.Plugin {
		s.gate.awaitLevel("twice", rig.Level{Total: 2, Available: 1, Sold: 1})
	}
}

func (s scene) sidecarKilled() {
	s.gate.PutSKU("down", `{"total": 5}`)
	s.gate.Kill()
	expect(s.T, "a page", rig.Send(http.MethodGet, s.url+"/while-down", "", forgeries[:6]...), "200")
	s.expectNothingForged("/while-down")
	for _, request := range []string{"POST /api/orders", "GET /api/orders", "GET /API/%6frders", "GET /x/../api//orders", "POST /api/basket", "POST /api/holds"} {
		method, path, _ := strings.Cut(request, " ")
		if got := rig.Send(method, s.url+path+"?sku=down", "", bearer("ann")); got.Status/100 != 5 {
			s.Errorf("%s with the sidecar down: %s", request, got.Kind())
		}
	}
	if seen := len(s.shop.visits("sku=down")); seen > 0 {
		s.Errorf("%d purchases passed unchecked", seen)
	}
	s.gate.Start()
	expect(s.T, "an order after the restart", s.order("sku=down", "ann"), "200")
}
