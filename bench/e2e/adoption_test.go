package e2e

import (
	"bufio"
	"fmt"
	"net"
	"net/http"
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"stockgate/bench/rig"
	"stockgate/internal/testenv"
)

const adoptionRoutes = `
shadow: true
cors_origins: [https://shop.example]
routes:
  - name: buy
    match: POST /buy
    limits: [{by: user, rate: 3/h}]
    reserve: {sku: "query:sku", then: respond}
    refusals:
      - {codes: [sold_out], status: 200, body: '{"success": false, "error": "{{.Message}}", "item": "{{.SKU}}"}'}
`

func TestFromShadowModeToAProtectedSale(t *testing.T) {
	s := openSite(t, rig.Config{YAML: adoptionRoutes})
	s.PutSKU("shoe", `{"total": 2}`)
	s.PutSKU(`"<none>"`, `{"total": 0}`)
	s.PutSKU("typo", `{"total": 1}`)
	const gone = "/buy?sku=%22%3Cnone%3E%22"
	printed := func(t *testing.T, args []string, lines ...string) {
		t.Helper()
		output, err := s.CLI(args...)
		for _, line := range lines {
			if err != nil || !regexp.MustCompile(`(?m)^`+line+`$`).MatchString(output) {
				t.Errorf("%v printed no line like %q (%v):\n%s", args, line, err, output)
			}
		}
	}
	reload := func(t *testing.T, old, replacement, logged string) {
		t.Helper()
		text, err := os.ReadFile(s.ConfigPath)
		if err == nil {
			err = os.WriteFile(s.ConfigPath, []byte(strings.Replace(string(text), old, replacement, 1)), 0o600)
		}
		if err != nil {
			t.Fatal(err)
		}
		before := strings.Count(s.Output(), logged)
		s.Signal(syscall.SIGHUP)
		testenv.Eventually(t, logged, func() bool { return strings.Count(s.Output(), logged) > before })
	}

	t.Run("shadow mode counts, but refuses and reserves nothing", func(t *testing.T) {
		for range 5 {
			expect(t, s.buy("/buy?sku=shoe", "ann"), "200")
		}
		expect(t, s.buy(gone, "bob"), "200")
		expect(t, rig.Send(http.MethodGet, s.URL+"/buy", ""), "200")
		s.expectVisits(t, 7)
		s.expectLevel(t, "shoe", rig.Level{Total: 2, Available: 2})
		printed(t, []string{"traffic"}, `buy +rate_limited +shadow +2`, `buy +method_not_allowed +shadow +1`, `No request has named 1 sale SKU: typo`)
	})

	t.Run("a reload keeps connections and buckets", func(t *testing.T) {
		connection := openConnection(t, s.URL)
		connection.expectStatus(t, "GET /page", http.StatusOK)
		reload(t, "shadow: true", "shadow: false", "reloaded the config")
		connection.expectStatus(t, "GET /buy", http.StatusMethodNotAllowed)
		expect(t, s.buy("/buy?sku=shoe", "ann"), "429 rate_limited")
	})

	t.Run("a bad file leaves the old one in force", func(t *testing.T) {
		reload(t, "3/h", "3 an hour", "still in force")
		expect(t, s.buy("/buy?sku=shoe", "ann"), "429 rate_limited")
		reload(t, "3 an hour", "3/h", "reloaded the config")
	})

	t.Run("explain spends and reserves nothing", func(t *testing.T) {
		for range 4 {
			printed(t, []string{"explain", "POST", "/buy?sku=shoe", "-H", "X-User: cat"}, `route +buy`, `user +cat`, `items +shoe=1`, `verdict +reserved`)
		}
		printed(t, []string{"explain", "POST", gone, "-H", "X-User: cat"}, `verdict +409 sold_out.*`)
		printed(t, []string{"explain", "POST", "/buy?sku=shoe", "-H", "X-User: cat", "--from", "192.0.2.1"}, `verdict +401 unidentified`)
		s.expectLevel(t, "shoe", rig.Level{Total: 2, Available: 2})
	})

	t.Run("only listed origins read a reservation with cookies", func(t *testing.T) {
		expectHeader(t, expect(t, s.buy("/buy?sku=shoe", "cat", "Origin: https://shop.example"), "201"), "Access-Control-Allow-Credentials", "true")
		expectHeader(t, expect(t, s.buy("/buy?sku=shoe", "cat", "Origin: https://other.example"), "200"), "Access-Control-Allow-Credentials", "")
	})

	t.Run("refusals come in the shop's words, or as a page", func(t *testing.T) {
		if worded := expect(t, s.buy(gone, "dan"), "200"); worded.Field("error") != "Sold out." || worded.Field("item") != `"<none>"` {
			t.Errorf("the template gave %s", worded.Body)
		}
		page := s.buy("/buy?sku=shoe", "ann", "Accept: text/html,*/*")
		expectHeader(t, page, "Content-Type", "text/html; charset=utf-8")
		if page.Status != http.StatusTooManyRequests || !strings.Contains(string(page.Body), "Too many requests") {
			t.Errorf("a browser got %d %s", page.Status, page.Body)
		}
	})
}

// connection is one socket, so that a drop cannot be hidden by a redial.
type connection struct {
	net.Conn
	reader *bufio.Reader
}

func openConnection(t *testing.T, url string) connection {
	t.Helper()
	conn, err := net.Dial("tcp", strings.TrimPrefix(url, "http://"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	return connection{conn, bufio.NewReader(conn)}
}

func (c connection) expectStatus(t *testing.T, request string, want int) {
	t.Helper()
	fmt.Fprintf(c, "%s HTTP/1.1\r\nHost: shop\r\n\r\n", request)
	response, err := http.ReadResponse(c.reader, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if response.StatusCode != want {
		t.Fatalf("%s got %d, want %d", request, response.StatusCode, want)
	}
}
