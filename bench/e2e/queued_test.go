package e2e

import (
	"net/http"
	"strconv"
	"testing"
	"time"

	"stockgate/bench/rig"
	"stockgate/internal/testenv"
)

const queuedRoutes = `
routes:
  - name: buy
    match: POST /buy
    limits: [{by: user, rate: 4/h}]
    reserve: {sku: "query:sku", then: respond}
`

// sellIn puts a SKU on sale in a mode, and waits until the gateways know of it.
func sellIn(t *testing.T, mode string, total int, ledger *rig.Node, gateways ...*rig.Node) {
	t.Helper()
	ledger.PutSKU(mode, `{"total": `+strconv.Itoa(total)+`, "mode": "`+mode+`"}`)
	for _, gateway := range gateways {
		testenv.Eventually(t, "the gateway to know the SKU", func() bool {
			return rig.Send(http.MethodPost, gateway.URL+"/buy?sku="+mode, "").Status != http.StatusNotFound
		})
	}
}

func poll(gateway *rig.Node, accepted rig.Answer, user string) rig.Answer {
	return rig.Send(http.MethodGet, gateway.URL+accepted.Field("status_url"), "", "X-User: "+user)
}

// finalAnswer polls as a buyer's page does.
func finalAnswer(gateway *rig.Node, accepted rig.Answer, user string) rig.Answer {
	for deadline := time.Now().Add(testenv.Patience); ; time.Sleep(250 * time.Millisecond) {
		answer := poll(gateway, accepted, user)
		if answer.Header.Get("Retry-After") == "" || time.Now().After(deadline) {
			return answer
		}
	}
}

func expectKind(t *testing.T, what string, answer rig.Answer, want string) rig.Answer {
	t.Helper()
	if answer.Kind() != want {
		t.Fatalf("%s: got %s %s; want %s", what, answer.Kind(), answer.Body, want)
	}
	return answer
}

func TestASaleGoesOnWhileMySQLIsStopped(t *testing.T) {
	t.Parallel()
	const buyers, units, outage = 1000, 100, 10 * time.Second
	redis, mysql := testenv.Redis(t).URL, testenv.PrivateMySQL(t)
	stockd := rig.Stockd(t, rig.Config{Redis: redis, MySQL: mysql.DSN})
	config := rig.Config{Redis: redis, Stockd: []*rig.Node{stockd}, YAML: queuedRoutes}
	gateways := []*rig.Node{rig.Gateway(t, config), rig.Gateway(t, config)}
	modes := []string{"fallback", "queued"}
	for _, mode := range append(modes, "direct") {
		sellIn(t, mode, units, stockd, gateways...)
	}

	mysql.Stop()
	back := time.After(outage)
	expectKind(t, "a direct SKU", rig.Buy(gateways[0].URL+"/buy?sku=direct", "ann"), "503 unavailable")
	answers := map[string][]rig.Answer{}
	for _, mode := range modes {
		answers[mode] = rig.Crowd(buyers, func(i int) rig.Answer {
			answer := rig.Buy(gateways[i%2].URL+"/buy?sku="+mode, strconv.Itoa(i))
			if answer.Status == http.StatusAccepted {
				return poll(gateways[(i+1)%2], answer, strconv.Itoa(i))
			}
			return answer
		})
		expectTally(t, answers[mode], map[string]int{"202": units, "503 busy": buyers - units})
	}
	<-back
	mysql.Start()

	for _, mode := range modes {
		final := rig.Crowd(buyers, func(i int) rig.Answer {
			if answers[mode][i].Status != http.StatusAccepted {
				return answers[mode][i]
			}
			return finalAnswer(gateways[i%2], answers[mode][i], strconv.Itoa(i))
		})
		expectTally(t, final, map[string]int{"200": units, "503 busy": buyers - units})
		grants := map[string]grant{}
		for i, answer := range final {
			if answer.Field("state") == "held" {
				grants[answer.Field("id")] = grant{strconv.Itoa(i), held, "1"}
			}
		}
		books{testenv.OpenDB(t, mysql.DSN)}.expect(t, mode, rig.Level{Total: units, Held: units}, grants)
		expectKind(t, "a late buyer", rig.Buy(gateways[0].URL+"/buy?sku="+mode, "late"), "409 sold_out")
	}

	stockd.PutSKU("fallback", `{"total": 1000}`)
	latecomer := buyers
	testenv.Eventually(t, "the fallback SKU to sell directly again", func() bool {
		latecomer++
		return rig.Buy(gateways[0].URL+"/buy?sku=fallback", strconv.Itoa(latecomer)).Status == http.StatusCreated
	})
	stockd.Audit()
}

func TestAStatusURLIsTheBuyersOwnAndSpendsNoQuota(t *testing.T) {
	t.Parallel()
	gateway := rig.Gateway(t, rig.Config{YAML: queuedRoutes})
	sellIn(t, "queued", 2, gateway, gateway)
	buy := func(user string) rig.Answer { return rig.Buy(gateway.URL+"/buy?sku=queued", user) }

	accepted := expectKind(t, "the purchase", buy("ann"), "202")
	if accepted.Field("state") != "queued" || accepted.Field("id") != "" || accepted.Header.Get("Cache-Control") != "no-store" ||
		accepted.Header.Get("Location") != accepted.Field("status_url") {
		t.Errorf("got %v %s", accepted.Header, accepted.Body)
	}
	won := expectKind(t, "the status", finalAnswer(gateway, accepted, "ann"), "200")
	for range 5 {
		expectKind(t, "another poll", finalAnswer(gateway, accepted, "ann"), "200")
	}
	expectKind(t, "another buyer", poll(gateway, accepted, "bob"), "404 not_found")
	expectKind(t, "nobody", rig.Send(http.MethodGet, gateway.URL+accepted.Field("status_url"), ""), "401 unidentified")
	expectKind(t, "an unsigned id", rig.Send(http.MethodGet, gateway.URL+"/.stockgate/queue/"+won.Field("id"), "", "X-User: ann"), "404 not_found")

	if again := expectKind(t, "the winner's repeat", buy("ann"), "200"); again.Field("id") != won.Field("id") {
		t.Errorf("got %s; want %s", again.Body, won.Body)
	}
	expectKind(t, "the last unit", finalAnswer(gateway, buy("bob"), "bob"), "200")
	expectKind(t, "one too many", buy("cy"), "409 sold_out")
}

func TestAQueueThatRedisLosesEndsClearly(t *testing.T) {
	t.Parallel()
	redis := testenv.Redis(t)
	stockd := rig.Stockd(t, rig.Config{Redis: redis.URL, MySQL: testenv.MySQL(t)})
	gateway := rig.Gateway(t, rig.Config{Redis: redis.URL, Stockd: []*rig.Node{stockd}, YAML: queuedRoutes})
	sellIn(t, "queued", 1, stockd, gateway)

	stockd.Kill()
	accepted := expectKind(t, "with no stockd", rig.Buy(gateway.URL+"/buy?sku=queued", "ann"), "202")
	redis.Stop()
	stockd.Start()
	expectKind(t, "with no Redis", rig.Buy(gateway.URL+"/buy?sku=queued", "bob"), "201")
	redis.Start()
	expectKind(t, "the lost request", finalAnswer(gateway, accepted, "ann"), "410 lost")
}
