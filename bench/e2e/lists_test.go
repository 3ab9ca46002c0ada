package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"stockgate/bench/rig"
	"stockgate/internal/testenv"
)

const listRoutes = `
bots:
  allow: [user:staff]
  deny: [203.0.113.0/24, user:listed]
routes:
  - {name: page, match: /page, limits: [{by: user, rate: 1000/s}]}
  - {name: trial, match: /trial, shadow: true, limits: [{by: user, rate: 1000/s}]}
  - {name: tight, match: /tight, challenge: always, limits: [{by: ip, rate: 1/h}]}
  - {name: buy, match: POST /buy, reserve: {sku: "query:sku", then: respond}}
`

// expectCLI runs a command, and checks how it ends and a part of what it prints.
func expectCLI(t *testing.T, node *rig.Node, command string, succeeds bool, part string) {
	t.Helper()
	if output, err := node.CLI(strings.Fields(command)...); (err == nil) != succeeds || !strings.Contains(output, part) {
		t.Fatalf("stockgate %s: %v, and no %q in\n%s", command, err, part, output)
	}
}

func awaitKind(t *testing.T, url, user, kind string) {
	t.Helper()
	testenv.Eventually(t, user+" to get "+kind, func() bool { return rig.Buy(url, user).Kind() == kind })
}

func TestLists(t *testing.T) {
	s := openSite(t, rig.Config{YAML: listRoutes})
	limitsOnly := s.config
	limitsOnly.MySQL, limitsOnly.YAML = "", "routes: [{name: page, match: /page, limits: [{by: user, rate: 1000/s}]}]"
	other := rig.Gateway(t, limitsOnly)

	t.Run("a denied client is refused on our routes alone", func(t *testing.T) {
		expect(t, s.buy("/page", "listed"), "403 banned")
		expect(t, s.buy("/page", "ann", at("203.0.113.7")), "403 banned")
		s.expectVisits(t, 0)
		expect(t, s.buy("/elsewhere", "listed"), "200")
		expect(t, s.buy("/trial", "listed"), "200")
	})

	t.Run("an allowed user is spared limits and challenges, and no rule of stock", func(t *testing.T) {
		expectTally(t, rig.Crowd(3, func(int) rig.Answer { return s.buy("/tight", "staff", at("203.0.113.7")) }), map[string]int{"200": 3})
		s.PutSKU("tv", `{"total": 1}`)
		expect(t, s.buy("/buy?sku=tv", "staff"), "201")
		expect(t, s.buy("/buy?sku=tv", "staff", "Idempotency-Key: more"), "409 buyer_limit")
	})

	t.Run("a change at one gateway reaches the other", func(t *testing.T) {
		expectCLI(t, other, "deny add user:mal device:device-of-rig --for 1h --reason scalping", true, "Added 2 subjects")
		awaitKind(t, s.URL+"/page", "mal", "403 banned")
		if s.buy("/page", "rig").Header.Get("Retry-After") == "" {
			t.Error("a timed entry does not say when it ends")
		}
		expectCLI(t, s.Node, "deny list", true, "scalping")
		expectCLI(t, s.Node, "deny remove user:mal", true, "Took 1 subject")
		awaitKind(t, other.URL+"/page", "mal", "200")
	})

	t.Run("a mistake changes nothing", func(t *testing.T) {
		expectCLI(t, s.Node, "deny add user:ann bob", false, "user:NAME")
		expectCLI(t, s.Node, "deny remove device:device-of-rig user:nobody", false, "user:nobody is not on the deny list")
		expectCLI(t, s.Node, "deny remove user:listed", false, "bots.deny in the config")
		expect(t, s.Call(http.MethodPost, "/v1/gateway/deny", `{"subjects": ["user:ann"], "for": "0s"}`), "400 bad_request")
		expect(t, rig.Send(http.MethodPost, s.AdminURL+"/v1/gateway/deny", `{"subjects": ["user:ann"]}`), "401 unauthorized")
		expect(t, s.buy("/page", "ann"), "200")
		expect(t, s.buy("/page", "rig"), "403 banned")
	})

	t.Run("a reload changes the config's entries and keeps the others", func(t *testing.T) {
		text, _ := os.ReadFile(s.ConfigPath)
		rig.WriteFile(t, filepath.Dir(s.ConfigPath), filepath.Base(s.ConfigPath), strings.Replace(string(text), "user:listed", "user:next", 1))
		s.Signal(syscall.SIGHUP)
		awaitKind(t, s.URL+"/page", "listed", "200")
		expect(t, s.buy("/page", "next"), "403 banned")
		expect(t, s.buy("/page", "rig"), "403 banned")
	})

	t.Run("entries outlive Redis, and can be made without it", func(t *testing.T) {
		other.Kill()
		s.redis.Stop()
		expectCLI(t, s.Node, "deny add user:dark", true, "this gateway alone")
		expect(t, s.buy("/page", "dark"), "403 banned")
		s.redis.Start()
		other.Start()
		awaitKind(t, other.URL+"/page", "dark", "403 banned")
		awaitKind(t, other.URL+"/page", "rig", "403 banned")
	})
}

func TestListsOutliveACrashOnTheEmbeddedStores(t *testing.T) {
	node := rig.Gateway(t, rig.Config{Upstream: rig.NewShop(t).URL, YAML: listRoutes})
	expectCLI(t, node, "deny add user:mal", true, "Added")
	expectCLI(t, node, "allow add user:friend", true, "Added")
	node.Kill()
	node.Start()
	expect(t, rig.Buy(node.URL+"/page", "mal"), "403 banned")
	expect(t, rig.Buy(node.URL+"/tight", "friend"), "200")
}
