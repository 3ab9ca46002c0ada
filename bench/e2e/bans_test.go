package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/golang-jwt/jwt/v5"

	"stockgate/bench/rig"
	"stockgate/internal/testenv"
)

const tokenSecret = "a-token-secret-for-loopback-tests-only"

const tokenUsers = `
trusted_proxies: [127.0.0.1]
identity: {user: [{jwt: {secret: ` + tokenSecret + `}}, guest]}`

const banRoutes = `
cors_origins: [https://front.example]
bots:
  allow: [user:staff]
  bans: {after: 10/h, first: 10m}
  challenge: {difficulty: 1}
routes:
  - {name: sale, match: /sale, ban: true, limits: [{by: user, rate: 2/h}]}
  - {name: trial, match: /trial, ban: true, shadow: true, limits: [{by: user, rate: 2/h}]}
  - {name: page, match: /page, limits: [{by: user, rate: 2/h}]}
`

func bearer(user, secret string) string {
	token, _ := jwt.NewWithClaims(jwt.SigningMethodHS256, jwt.MapClaims{"sub": user}).SignedString([]byte(secret))
	return "Authorization: Bearer " + token
}

func TestBans(t *testing.T) {
	sidecar := testenv.FreeAddr(t)
	s := openSite(t, rig.Config{Identity: tokenUsers, YAML: banRoutes})
	withSidecar := s.config
	withSidecar.YAML += "sidecar: {listen: " + sidecar + "}"
	other := rig.Gateway(t, withSidecar)

	signedIn := func(user string) string { return bearer(user, tokenSecret) }
	push := func(target string, headers ...string) []rig.Answer {
		answers := make([]rig.Answer, 20)
		for i := range answers {
			answers[i] = s.get(target, headers...)
		}
		return answers
	}
	// Ten refusals are forgiven, and the eleventh brings the ban.
	endingIn := func(kind string) map[string]int { return map[string]int{"200": 2, "429 rate_limited": 11, kind: 7} }

	t.Run("a user who keeps pushing is banned everywhere, until it is lifted", func(t *testing.T) {
		expectTally(t, push("/sale", signedIn("bot"), at("192.0.2.1")), endingIn("403 banned"))
		if wait := s.get("/sale", signedIn("bot"), at("192.0.2.2")).Header.Get("Retry-After"); len(wait) != len("600") || wait > "600" {
			t.Errorf("Retry-After is %q in a ban of ten minutes", wait)
		}
		testenv.Eventually(t, "the other gateway's sidecar to know", func() bool {
			return rig.Send(http.MethodGet, "http://"+sidecar+"/check", "", "X-Forwarded-Method: GET", "X-Forwarded-Uri: /sale", signedIn("bot")).Kind() == "403 banned"
		})
		expect(t, s.get("/page", signedIn("bot")), "200")
		expectCLI(t, other, "bans list", true, "user:bot")
		expectCLI(t, other, "bans lift user:bot", true, "Took 1 subject")
		testenv.Eventually(t, "the ban to lift", func() bool { return s.get("/sale", signedIn("bot")).Kind() == "429 rate_limited" })
	})

	t.Run("a guest's ban falls on the device", func(t *testing.T) {
		campus := at("192.0.2.3")
		expectTally(t, push("/sale", rig.EarnPass(s.URL, campus).Cookies(), campus), endingIn("403 banned"))
		expect(t, s.get("/sale", campus), "200")
	})

	t.Run("a nameless bot does not lock out the people at its address", func(t *testing.T) {
		campus := at("192.0.2.4")
		expectTally(t, push("/sale", campus), endingIn("403 challenge_required"))
		expectTally(t, rig.Crowd(200, func(i int) rig.Answer { return s.get("/sale", campus, signedIn(fmt.Sprint("student", i))) }), map[string]int{"200": 200})
		expect(t, s.get("/sale", campus, rig.EarnPass(s.URL, campus).Cookies()), "200")
	})

	t.Run("naming somebody does not get them banned", func(t *testing.T) {
		device := rig.EarnPass(s.URL).Cookies()
		for name, who := range map[string][2]string{"user": {signedIn("ann"), bearer("ann", "a guess")}, "device": {device, device + "x"}} {
			own, forged := who[0], who[1]
			for _, kind := range []string{"200", "200", "429 rate_limited"} {
				expect(t, s.get("/sale", own), kind)
			}
			expectTally(t, push("/sale", forged, at("192.0.2.5")), map[string]int{"429 rate_limited": 20})
			expectTally(t, push("/sale", own, at("192.0.2.6"), "Sec-Fetch-Site: cross-site"), map[string]int{"429 rate_limited": 20})
			if kind := s.get("/sale", own).Kind(); kind != "429 rate_limited" {
				t.Errorf("the %s who was named got %s", name, kind)
			}
		}
	})

	t.Run("the shop's front end is not another site", func(t *testing.T) {
		expectTally(t, push("/sale", signedIn("script"), "Sec-Fetch-Site: cross-site", "Origin: https://front.example"), endingIn("403 banned"))
	})

	t.Run("naming an allowed user gains nothing", func(t *testing.T) {
		expectTally(t, push("/page", signedIn("staff")), map[string]int{"200": 20})
		expectTally(t, push("/page", bearer("staff", "a guess"), at("192.0.2.7")), map[string]int{"200": 2, "429 rate_limited": 18})
	})

	t.Run("shadow mode counts a ban and makes none", func(t *testing.T) {
		expectTally(t, push("/trial", signedIn("tester")), map[string]int{"200": 20})
		if counted := s.MustCall(http.MethodGet, "/v1/gateway/traffic", "").Field(`counts.#(route=="trial")#|#(result=="banned").count`); counted != "1" {
			t.Errorf("%q bans were counted", counted)
		}
		if bans := s.MustCall(http.MethodGet, "/v1/gateway/bans", "").Body; strings.Contains(string(bans), "tester") {
			t.Errorf("the bans are %s", bans)
		}
	})
}
