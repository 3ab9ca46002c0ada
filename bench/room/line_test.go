package room

import (
	"fmt"
	"net/http"
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"stockgate/bench/rig"
	"stockgate/internal/testenv"
)

const routes = `
routes:
  - name: buy
    match: POST /buy
    waiting_room: drop
    reserve: {sku: "query:sku", then: respond}
  - name: limited
    match: POST /limited
    waiting_room: drop
    limits: [{by: user, rate: 2/h}]
    reserve: {sku: "query:sku", then: respond}
  - name: order
    match: POST /order
    waiting_room: drop
    reserve: {sku: "query:sku", then: forward, outcome: [{status: 200, is: sold}]}
  - name: shadow
    match: POST /shadow
    shadow: true
    waiting_room: drop
    reserve: {sku: "query:sku", then: forward, outcome: [{status: 200, is: sold}]}
  - name: worded
    match: POST /worded
    waiting_room: drop
    reserve: {sku: "query:sku", then: respond}
    refusals: [{status: 200, body: '{"success": false}'}]
  - name: worded-wait
    match: POST /worded-wait
    waiting_room: drop
    reserve: {sku: "query:sku", then: respond}
    refusals: [{codes: [waiting], status: 429, body: '{"next": "{{.Next}}"}'}]
  - name: product
    match: GET /product
    waiting_room: drop
`

func roomWithTurn(turn string) string {
	return "waiting_rooms: {drop: {skus: [shoe, boot], admit: 100/s, turn: " + turn + "}}" + routes
}

func startingIn(wait time.Duration, total int) string {
	return fmt.Sprintf(`{"total": %d, "starts_at": %q}`, total, time.Now().Add(wait).Format(time.RFC3339Nano))
}

// sale is a gateway on real stores.
type sale struct {
	*rig.Node
	t      *testing.T
	config rig.Config
	redis  *testenv.RedisServer
}

func openSale(t *testing.T, turn, shoe string) *sale {
	t.Parallel()
	s := &sale{t: t, redis: testenv.Redis(t)}
	s.config = rig.Config{Redis: s.redis.URL, MySQL: testenv.MySQL(t), Upstream: rig.NewShop(t).URL, YAML: roomWithTurn(turn)}
	s.Node = rig.Gateway(t, s.config)
	s.PutSKU("shoe", shoe)
	return s
}

func (s *sale) buy(user, want string, headers ...string) rig.Answer {
	s.t.Helper()
	return expect(s.t, rig.Buy(s.URL+"/buy?sku=shoe", user, headers...), want)
}

// buyAtTurn is what an app does: it polls while it is told to wait.
func (s *sale) buyAtTurn(path, user string) rig.Answer {
	s.t.Helper()
	answer := rig.Buy(s.URL+path, user)
	if answer.Kind() == "403 waiting" {
		answer = rig.Buy(s.URL+path, user, awaitState(s.t, s.URL, answer, "your_turn").Cookies())
	}
	return answer
}

func expect(t *testing.T, answer rig.Answer, kind string) rig.Answer {
	t.Helper()
	if answer.Kind() != kind {
		t.Fatalf("got %s, want %s: %s", answer.Kind(), kind, answer.Body)
	}
	return answer
}

func poll(url string, waiting rig.Answer) rig.Answer {
	return rig.Send(http.MethodGet, url+waiting.Field("next"), "")
}

func awaitState(t *testing.T, url string, waiting rig.Answer, state string) (status rig.Answer) {
	t.Helper()
	testenv.Eventually(t, "a poll to say "+state, func() bool {
		status = poll(url, waiting)
		return status.Field("state") == state
	})
	return status
}

func TestWhenATurnLapsesTheNextGetsIn(t *testing.T) {
	s := openSale(t, "4s", `{"total": 1}`)
	won := expect(t, s.buyAtTurn("/buy?sku=shoe", "ann"), "201")
	s.MustCall(http.MethodPost, "/v1/reservations/"+won.Field("id")+"/release", "{}")
	s.PutSKU("shoe", `{"paused": true}`)
	bob, cat := s.buy("bob", "403 waiting"), s.buy("cat", "403 waiting")
	s.PutSKU("shoe", `{"paused": false}`)

	awaitState(t, s.URL, bob, "your_turn") // He has left.
	s.buy("cat", "403 waiting")
	awaitState(t, s.URL, cat, "your_turn")
	// Ann has held a unit, but that gives her no right to another.
	s.buy("ann", "403 waiting")
	s.buy("bob", "403 waiting", bob.Cookies())
	s.buy("cat", "201", cat.Cookies())
}

func TestTheLineIsToldOfASellOutAndGetsWhatComesBack(t *testing.T) {
	s := openSale(t, "1h", `{"total": 1, "hold": "4s"}`)
	testenv.Eventually(t, "ann's turn", func() bool {
		return rig.Send(http.MethodGet, s.URL+"/product", "", "X-User: ann").Status == http.StatusOK
	})
	bob, cat := s.buy("bob", "403 waiting"), s.buy("cat", "403 waiting")
	s.buy("ann", "201")
	if status := awaitState(t, s.URL, cat, "sold_out"); status.Field("held") != "1" || status.Field("position") != "2" {
		t.Errorf("cat is told %s", status.Body)
	}
	s.buy("dan", "409 sold_out")
	s.buy("cat", "409 sold_out", cat.Cookies())
	if reloaded := s.buy("cat", "409", cat.Cookies(), "Accept: text/html"); !strings.Contains(string(reloaded.Body), "/.stockgate/room/drop/") {
		t.Errorf("after a reload, cat's page does not poll: %s", reloaded.Body)
	}

	awaitState(t, s.URL, bob, "your_turn")
	s.buy("cat", "403 waiting")
	s.buy("bob", "201")
}

func TestAHolderNeedsNoTurnToReachTheirReservation(t *testing.T) {
	s := openSale(t, "1h", `{"total": 3, "per_buyer": 2}`)
	won := expect(t, s.buyAtTurn("/buy?sku=shoe", "ann"), "201")
	s.MustCall(http.MethodPost, "/v1/gateway/rooms/drop/clear", "")
	s.PutSKU("shoe", `{"paused": true}`)
	s.buy("bob", "403 waiting")
	s.buy("cat", "403 waiting")
	s.PutSKU("shoe", `{"paused": false}`)

	waiting := s.buy("ann", "403 waiting", "Idempotency-Key: another")
	if again := s.buy("ann", "200", waiting.Cookies()); again.Field("id") != won.Field("id") {
		t.Errorf("ann got %s, and then %s", won.Body, again.Body)
	}
	expect(t, rig.Buy(s.URL+"/order?sku=shoe", "ann"), "200")
}

func TestBeforeTheStart(t *testing.T) {
	s := openSale(t, "1h", startingIn(time.Hour, 1))
	s.PutSKU("sock", `{"total": 1}`)
	ann := expect(t, rig.Buy(s.URL+"/limited?sku=shoe", "ann", "Accept: application/json", "X-Forwarded-For: 203.0.113.7"), "403 waiting")

	t.Run("a script is told its next step, and no cache keeps a ticket", func(t *testing.T) {
		status := expect(t, poll(s.URL, ann), "200")
		if ann.Header.Get("Content-Type") != "application/problem+json" || ann.Field("line.state") != "not_started" || status.Field("position") != "" {
			t.Errorf("got %s, then %s", ann.Body, status.Body)
		}
		page := expect(t, rig.Buy(s.URL+"/buy?sku=shoe", "ann", "Accept: text/html"), "403")
		for _, answer := range []rig.Answer{ann, status, page} {
			if got := answer.Header.Get("Cache-Control"); got != "no-store" {
				t.Errorf("Cache-Control is %q on %s", got, answer.Body)
			}
		}
	})
	t.Run("polls and repeats spend no limit", func(t *testing.T) {
		for range 10 {
			expect(t, poll(s.URL, ann), "200")
			expect(t, rig.Buy(s.URL+"/limited?sku=shoe", "ann", ann.Cookies()), "403 waiting")
		}
		expect(t, rig.Buy(s.URL+"/limited?sku=shoe", "ann"), "403 waiting")
	})
	t.Run("the shop's wording hides the next step only by name", func(t *testing.T) {
		expect(t, rig.Buy(s.URL+"/worded?sku=shoe", "ann"), "403 waiting")
		expect(t, rig.Buy(s.URL+"/worded?sku=hat", "ann"), "200")
		expect(t, poll(s.URL, expect(t, rig.Buy(s.URL+"/worded-wait?sku=shoe", "ann"), "429")), "200")
	})
	t.Run("a SKU that does not open with the line gives no place", func(t *testing.T) {
		s.PutSKU("boot", startingIn(2*time.Hour, 0))
		expect(t, rig.Buy(s.URL+"/buy?sku=boot", "bob"), "403 not_started")
		s.PutSKU("boot", fmt.Sprintf(`{"paused": true, "starts_at": %q}`, time.Now().Add(-time.Hour).Format(time.RFC3339)))
		expect(t, rig.Buy(s.URL+"/buy?sku=boot", "bob"), "403 paused")
		s.buy("ann", "403 waiting")
	})
	t.Run("other products do not wait", func(t *testing.T) {
		expect(t, rig.Buy(s.URL+"/buy?sku=sock", "bob"), "201")
		expect(t, rig.Buy(s.URL+"/order?sku=hat", "bob"), "200")
	})
	t.Run("one identity has one place, and shadow mode and explain take none", func(t *testing.T) {
		rig.Crowd(20, func(i int) rig.Answer {
			return rig.Buy(s.URL+"/buy?sku=shoe", "ann", fmt.Sprintf("X-Forwarded-For: 2001:db8:%d::1", i))
		})
		expect(t, rig.Buy(s.URL+"/shadow?sku=shoe", "cat"), "200")
		expect(t, rig.Send(http.MethodPost, s.URL+"/buy?sku=shoe", ""), "401 unidentified")
		if output, _ := s.CLI("explain", "POST", "/buy?sku=shoe", "-H", "X-User: dan"); !strings.Contains(output, "waiting") {
			t.Errorf("explain says %s", output)
		}
		rooms, metrics := s.MustCall(http.MethodGet, "/v1/gateway/rooms", ""), s.MustCall(http.MethodGet, "/metrics", "")
		if rooms.Field("rooms.0.waiting") != "1" || !strings.Contains(string(metrics.Body), `stockgate_room_waiting{room="drop"} 1`) {
			t.Errorf("the rooms are %s", rooms.Body)
		}
	})
	t.Run("a pass is its owner's alone", func(t *testing.T) {
		s.PutSKU("shoe", startingIn(-time.Second, 1))
		pass := awaitState(t, s.URL, ann, "your_turn").Cookies()
		bob := expect(t, rig.Buy(s.URL+"/buy?sku=shoe", "bob", pass), "403 waiting")
		expect(t, rig.Send(http.MethodGet, s.URL+strings.Replace(bob.Field("next"), "/drop/", "/drop/A", 1), ""), "404 not_found")
		expect(t, rig.Buy(s.URL+"/buy?sku=shoe", "ann", pass), "201")
	})
}

func TestPlacesOutlastGatewaysAndRedis(t *testing.T) {
	s := openSale(t, "1h", `{"total": 1, "paused": true}`)
	ann := s.buy("ann", "403 waiting")
	s.PutSKU("shoe", `{"paused": false}`)
	awaitState(t, s.URL, ann, "your_turn")
	bob, cat := s.buy("bob", "403 waiting"), s.buy("cat", "403 waiting")
	second := func(url, after string) {
		t.Helper()
		testenv.Eventually(t, "cat to be second "+after, func() bool { return poll(url, cat).Field("position") == "2" })
	}

	other := rig.Gateway(t, s.config)
	second(other.URL, "on another gateway")
	other.Kill()
	s.Kill()
	s.Start()
	second(s.URL, "after a restart")

	text, err := os.ReadFile(s.ConfigPath)
	if err == nil {
		err = os.WriteFile(s.ConfigPath, []byte(strings.Replace(string(text), "100/s", "90/s", 1)), 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
	s.redis.Stop()
	s.Signal(syscall.SIGHUP)
	s.Await("the reload", func() bool { return strings.Contains(s.Output(), "reloaded the config") })
	second(s.URL, "after a reload, with Redis away")
	s.buy("dan", "503 unavailable")
	s.buy("bob", "403 waiting", bob.Cookies())
	s.buy("ann", "201", ann.Cookies())

	s.redis.Start() // empty
	s.PutSKU("shoe", `{"total": 3}`)
	awaitState(t, s.URL, bob, "your_turn")
	s.buy("bob", "201", bob.Cookies())
}

func TestBehindEachProxy(t *testing.T) {
	t.Parallel()
	sidecar, shop := testenv.FreeAddr(t), rig.NewShop(t)
	config := "sidecar: {listen: " + sidecar + "}\nwaiting_rooms: {drop: {skus: [shoe], admit: 100/s}}\n" +
		"routes: [{name: product, match: GET /product, waiting_room: drop}]"
	gateway := rig.Gateway(t, rig.Config{Identity: "trusted_proxies: [127.0.0.1]", YAML: config})
	for _, kind := range rig.ProxyKinds {
		t.Run(kind.Name, func(t *testing.T) {
			url := kind.Start(t, rig.ProxyConfig{Shop: strings.TrimPrefix(shop.URL, "http://"), Sidecar: sidecar}).URL
			gateway.PutSKU("shoe", `{"total": 100, "paused": true}`)
			waiting := expect(t, rig.Send(http.MethodGet, url+"/product", ""), "403 waiting")
			if cookies := waiting.Cookies(); !strings.Contains(cookies, "stockgate_device=") || !strings.Contains(cookies, "stockgate_room_drop=") {
				t.Fatalf("a guest got only %s", cookies)
			}
			page := expect(t, rig.Send(http.MethodGet, url+"/product", "", waiting.Cookies(), "Accept: text/html", "Accept-Language: zh"), "403")
			if !strings.Contains(string(page.Body), "</html>") {
				t.Fatalf("the page is %q", page.Body)
			}
			gateway.PutSKU("shoe", `{"paused": false}`)
			awaitState(t, url, waiting, "your_turn")
			expect(t, rig.Send(http.MethodGet, url+"/product", "", waiting.Cookies()), "200")
		})
	}
}

func TestAGuestKeepsTheirPlaceOnAnotherNetwork(t *testing.T) {
	t.Parallel()
	const overIPv4, overIPv6 = "X-Forwarded-For: 203.0.113.7", "X-Forwarded-For: 2001:db8::7"
	gateway := rig.Gateway(t, rig.Config{Upstream: rig.NewShop(t).URL, Identity: "trusted_proxies: [127.0.0.1]", YAML: storefront})
	gateway.PutSKU("shoe", startingIn(time.Hour, 1))
	buy := func(headers ...string) rig.Answer {
		return rig.Send(http.MethodPost, gateway.URL+"/buy", "sku=shoe", append(headers, "Content-Type: application/x-www-form-urlencoded")...)
	}
	device := expect(t, rig.Send(http.MethodGet, gateway.URL+"/product", "", overIPv4), "403 waiting").Cookies()
	device = regexp.MustCompile(`stockgate_device=[^;]+`).FindString(device)
	solution := rig.Solve(rig.Send(http.MethodGet, gateway.URL+rig.ChallengePath, "", overIPv4))
	pass := expect(t, rig.Submit(gateway.URL, solution, overIPv6, "Cookie: "+device), "200").Cookies()
	if waiting := expect(t, buy(overIPv6, pass+"; "+device), "403 waiting"); waiting.Field("line.people") != "1" {
		t.Errorf("the guest has a second place: %s", waiting.Body)
	}
}
