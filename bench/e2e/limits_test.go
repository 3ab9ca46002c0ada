package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"stockgate/bench/rig"
)

const limitRoutes = `
routes:
  - {name: hourly, match: /hourly, limits: [{by: user, rate: 10/h}]}
  - {name: shared, match: /shared, limits: [{by: route, rate: 2/h}, {by: user, rate: 1/h}]}
  - {name: once, match: /once, limits: [{by: ip, rate: 1/h}]}
  - {name: device, match: /device, limits: [{by: device, rate: 2/h}]}
  - {name: subnet, match: /subnet, limits: [{by: subnet, rate: 1/h}]}
  - {name: key, match: /key, limits: [{by: "header:X-Api-Key", rate: 1/h}]}
  - {name: sku, match: POST /sku, limits: [{by: sku, rate: 1/h}], reserve: {sku: "query:sku", then: respond}}
`

func TestLimitsThroughTheGateway(t *testing.T) {
	s := openSite(t, rig.Config{YAML: limitRoutes})
	from := func(address, target string, headers ...string) rig.Answer {
		return rig.Send(http.MethodPost, s.URL+target, "", append(headers, "X-Forwarded-For: "+address)...)
	}

	t.Run("a tight limit is exact across gateways", func(t *testing.T) {
		urls := []string{s.URL, rig.Gateway(t, s.config).URL}
		answers := rig.Crowd(100, func(i int) rig.Answer { return rig.Buy(urls[i%2]+"/hourly", "ann") })
		expectTally(t, answers, map[string]int{"200": 10, "429 rate_limited": 90})
	})

	t.Run("a refused user does not drain the route's limit", func(t *testing.T) {
		expectTally(t, rig.Crowd(5, func(int) rig.Answer { return s.buy("/shared", "ann") }), map[string]int{"200": 1, "429 rate_limited": 4})
		expect(t, s.buy("/shared", "bob"), "200")
		expectHeader(t, expect(t, s.buy("/shared", "cat"), "429 rate_limited"), "RateLimit-Policy", `"route";q=2;w=3600`)
	})

	t.Run("having no user is no way around a user's limit", func(t *testing.T) {
		expectTally(t, rig.Crowd(15, func(int) rig.Answer { return from("192.0.2.1", "/hourly") }), map[string]int{"200": 10, "429 rate_limited": 5})
		expect(t, from("192.0.2.2", "/hourly"), "200")
	})

	t.Run("a used-up path has no other spelling", func(t *testing.T) {
		expect(t, from("2001:db8::1", "/once"), "200")
		for _, target := range []string{"/x/../once", "//once", "/%6fnce", "/ONCE", "/once/"} {
			expect(t, from("2001:db8::2", target), "429 rate_limited")
		}
		expect(t, from("2001:db8:0:1::1", "/once"), "200")
	})

	t.Run("a subnet is a /24 or a /48", func(t *testing.T) {
		for _, addresses := range [][3]string{{"192.0.2.1", "192.0.2.255", "192.0.3.1"}, {"2001:db8:1::1", "2001:db8:1:ffff::1", "2001:db8:2::1"}} {
			expect(t, from(addresses[0], "/subnet"), "200")
			expect(t, from(addresses[1], "/subnet"), "429 rate_limited")
			expect(t, from(addresses[2], "/subnet"), "200")
		}
	})

	t.Run("a header's values are counted apart, and not stored", func(t *testing.T) {
		expect(t, from("192.0.2.1", "/key", "X-Api-Key: hush"), "200")
		expectHeader(t, expect(t, from("192.0.2.2", "/key", "x-api-key: hush"), "429 rate_limited"), "RateLimit-Policy", `"header:X-Api-Key";q=1;w=3600`)
		expect(t, from("192.0.2.1", "/key", "X-Api-Key: other", "X-Api-Key: hush"), "400 bad_request")
		expect(t, from("192.0.2.1", "/key", "X-Api-Key: other"), "200")
		expect(t, from("192.0.2.1", "/key"), "200")
		expect(t, from("192.0.2.1", "/key"), "429 rate_limited")
		if keys, err := s.redis.Client().Keys(t.Context(), "*hush*").Result(); err != nil || len(keys) > 0 {
			t.Errorf("Redis has %v (%v)", keys, err)
		}
	})

	t.Run("each SKU has its own limit", func(t *testing.T) {
		for _, sku := range []string{"a", "b"} {
			s.PutSKU(sku, `{"total": 5}`)
			expect(t, s.buy("/sku?sku="+sku, "ann"), "201")
			expect(t, s.buy("/sku?sku="+sku, "bob"), "429 rate_limited")
		}
	})

	t.Run("a preflight is free, and a script can read the refusal", func(t *testing.T) {
		const origin = "Origin: https://shop.example"
		expect(t, rig.Send(http.MethodOptions, s.URL+"/once", "", origin, "Access-Control-Request-Method: POST", "X-Forwarded-For: 192.0.2.3"), "200")
		expect(t, from("192.0.2.3", "/once", origin), "200")
		refused := expect(t, from("192.0.2.3", "/once", origin), "429 rate_limited")
		expectHeader(t, refused, "Access-Control-Allow-Origin", "https://shop.example")
		expectHeader(t, refused, "RateLimit", `"ip";r=0;t=`+refused.Header.Get("Retry-After"))
		if exposed := refused.Header.Get("Access-Control-Expose-Headers"); !strings.Contains(exposed, "Retry-After") {
			t.Errorf("a script can read only %q", exposed)
		}
	})
}

func TestAnUntrustedPeerIsNotBelieved(t *testing.T) {
	s := openSite(t, rig.Config{Identity: "trusted_proxies: [192.0.2.9]\nidentity: {user: {header: X-User}}", YAML: limitRoutes})

	answers := rig.Crowd(5, func(i int) rig.Answer {
		return rig.Send(http.MethodPost, s.URL+"/once", "", fmt.Sprint("X-Forwarded-For: 192.0.2.", i), "x-user: ann")
	})
	expectTally(t, answers, map[string]int{"200": 1, "429 rate_limited": 4})
	if user := s.expectVisits(t, 1)[0].header.Get("X-User"); user != "" {
		t.Errorf("the shop was told that the user is %q", user)
	}

	t.Run("a device cookie is never on a page that a cache may store", func(t *testing.T) {
		expectHeader(t, expect(t, rig.Send(http.MethodGet, s.URL+"/device", "", "X-Shop-Cache: public, max-age=60"), "200"), "Set-Cookie", "")
		private := expect(t, rig.Send(http.MethodGet, s.URL+"/device", "", "X-Shop-Cache: private"), "200")
		cookie, _, _ := strings.Cut(private.Header.Get("Set-Cookie"), ";")
		expect(t, rig.Send(http.MethodGet, s.URL+"/device", ""), "429 rate_limited")
		expect(t, rig.Send(http.MethodGet, s.URL+"/device", "", "Cookie: "+cookie+"x"), "429 rate_limited")
		expect(t, rig.Send(http.MethodGet, s.URL+"/device", "", "Cookie: "+cookie), "200")
	})
}
