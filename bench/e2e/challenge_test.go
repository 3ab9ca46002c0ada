package e2e

import (
	"net/http"
	"strings"
	"testing"

	"stockgate/bench/rig"
)

// cookieDevices leaves devices to the gateway's own cookie.
const cookieDevices = "trusted_proxies: [127.0.0.1]\nidentity: {user: [{header: X-User}, guest]}"

const challengeRoutes = `
bots: {challenge: {difficulty: 1000}}
routes:
  - {name: always, match: /always, challenge: always}
  - {name: once, match: /once, challenge: always, limits: [{by: route, rate: 1/h}]}
  - {name: wary, match: /wary, challenge: suspicious}
  - {name: strict, match: /strict, limits: [{by: user, rate: 1/h}]}
  - {name: crowded, match: /crowded, limits: [{by: route, rate: 1/h}]}
  - {name: trial, match: /trial, challenge: always, shadow: true}
`

func (s *site) get(target string, headers ...string) rig.Answer {
	return rig.Send(http.MethodGet, s.URL+target, "", headers...)
}

func at(address string) string { return "X-Forwarded-For: " + address }

func TestChallenge(t *testing.T) {
	s := openSite(t, rig.Config{Identity: cookieDevices, YAML: challengeRoutes})
	urls := []string{s.URL, rig.Gateway(t, s.config).URL}
	solution := func(headers ...string) string { return rig.Solve(s.get(rig.ChallengePath, headers...)) }

	t.Run("a script without a pass gets JSON that names the next step", func(t *testing.T) {
		refused := expect(t, s.get("/always", "Accept: application/json"), "403 challenge_required")
		expectHeader(t, refused, "Content-Type", "application/problem+json")
		s.expectVisits(t, 0)
		earned := expect(t, rig.Submit(s.URL, rig.Solve(s.get(refused.Field("next")))), "200")
		expect(t, rig.Send(http.MethodGet, urls[1]+"/always", "", earned.Cookies()), "200")
		s.expectVisits(t, 1)
	})

	t.Run("a second tab's late answer leaves the pass valid", func(t *testing.T) {
		late := []rig.Answer{s.get("/always", "Accept: text/html"), s.get(rig.ChallengePath)}
		first := expect(t, rig.EarnPass(s.URL), "200")
		for _, answer := range late {
			expectHeader(t, answer, "Set-Cookie", "")
		}
		second := expect(t, rig.Submit(s.URL, rig.Solve(late[1]), first.Cookies()), "200")
		if strings.Contains(second.Cookies(), "stockgate_device") {
			t.Errorf("the second solution replaced the device: %s", second.Cookies())
		}
		expect(t, s.get("/always", first.Cookies()), "200")
	})

	t.Run("fetched over IPv4 and answered over IPv6", func(t *testing.T) {
		earned := expect(t, rig.Submit(s.URL, solution(at("192.0.2.1")), at("2001:db8::1")), "200")
		expect(t, s.get("/always", earned.Cookies(), at("192.0.2.1")), "200")
	})

	t.Run("one solution at two gateways at once earns one pass", func(t *testing.T) {
		solved := solution()
		answers := rig.Crowd(20, func(i int) rig.Answer { return rig.Submit(urls[i%2], solved) })
		expectTally(t, answers, map[string]int{"200": 1, "403 challenge_required": 19})
	})

	t.Run("a cache may store none of it", func(t *testing.T) {
		const html = "Accept: text/html"
		for _, answer := range []rig.Answer{s.get("/always"), s.get("/always", html), s.get(rig.ChallengePath), s.get(rig.ChallengePath, html), rig.EarnPass(s.URL)} {
			expectHeader(t, answer, "Cache-Control", "no-store")
		}
	})

	t.Run("a pass is good only with its own device, and both signatures", func(t *testing.T) {
		pass, device, _ := strings.Cut(rig.EarnPass(s.URL).Cookies(), "; ")
		_, another, _ := strings.Cut(rig.EarnPass(s.URL).Cookies(), "; ")
		expect(t, s.get("/always", pass+"; "+device), "200")
		for _, cookies := range []string{pass, pass + "; " + another, pass + "x; " + device, pass + "; " + device + "x"} {
			expectHeader(t, expect(t, s.get("/always", cookies), "403 challenge_required"), "Set-Cookie", "")
		}
	})

	t.Run("a bad solution is refused and spends nothing", func(t *testing.T) {
		solved := solution()
		expect(t, rig.Submit(s.URL, strings.Replace(solved, `"number":`, `"number":1`, 1)), "403 challenge_required")
		expect(t, rig.Submit(s.URL, "{}"), "403 challenge_required")
		expect(t, rig.Submit(s.URL, "[]"), "400 bad_request")
		expect(t, rig.Submit(s.URL, solved+strings.Repeat(" ", 2048)), "413 too_large")
		expect(t, rig.Send(http.MethodPost, s.URL+rig.ChallengePath, solved, "Content-Type: text/plain"), "400 bad_request")
		expect(t, rig.Send(http.MethodPut, s.URL+rig.ChallengePath, solved), "405 method_not_allowed")
		expect(t, rig.Submit(s.URL, solved), "200")
	})

	t.Run("a client without a pass spends no limit", func(t *testing.T) {
		expect(t, s.get("/once"), "403 challenge_required")
		expect(t, s.get("/once", rig.EarnPass(s.URL).Cookies()), "200")
	})

	t.Run("only a client whom its own limit refused is suspicious", func(t *testing.T) {
		ann := []string{"X-User: ann", at("192.0.2.10")}
		expect(t, s.get("/crowded", ann...), "200")
		expect(t, s.get("/crowded", ann...), "429 rate_limited")
		expect(t, s.get("/strict", ann...), "200")
		expect(t, s.get("/wary", ann...), "200")
		expect(t, s.get("/strict", ann...), "429 rate_limited")
		expect(t, s.get("/wary", "X-User: ann", at("192.0.2.11")), "403 challenge_required")
		expect(t, s.get("/wary", at("192.0.2.10")), "403 challenge_required")
		expect(t, s.get("/wary", "X-User: bob", at("192.0.2.11")), "200")
		expect(t, s.get("/wary", append(ann, rig.EarnPass(s.URL, ann...).Cookies())...), "200")
	})

	t.Run("shadow mode challenges nobody", func(t *testing.T) { expect(t, s.get("/trial"), "200") })

	t.Run("the page is in the browser's language and loads nothing", func(t *testing.T) {
		shown := s.get("/always", "Accept: text/html", "Accept-Language: zh-CN")
		page := string(shown.Body)
		if shown.Status != http.StatusForbidden || !strings.Contains(page, "正在检查") || !strings.Contains(page, "<noscript>") ||
			strings.Contains(page, "://") || strings.Contains(page, "src=") || len(page) > 8<<10 {
			t.Errorf("got %d and %d bytes: %s", shown.Status, len(page), page)
		}
	})

	t.Run("without Redis a solution works once on each gateway", func(t *testing.T) {
		before := solution()
		expect(t, rig.Submit(s.URL, before), "200")
		s.redis.Stop()
		expect(t, rig.Submit(s.URL, before), "403 challenge_required")
		during := solution()
		for _, url := range urls {
			expect(t, s.get("/always", expect(t, rig.Submit(url, during), "200").Cookies()), "200")
			expect(t, rig.Submit(url, during), "403 challenge_required")
		}
	})
}
