package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"stockgate/bench/rig"
)

func TestCapsOnADevice(t *testing.T) {
	s := openSite(t, rig.Config{
		Identity: "trusted_proxies: [127.0.0.1]\nidentity: {user: {header: X-User}, device: {issue: 2/h}}",
		YAML: `
bots: {accounts_per_device: 3, units_per_device: 2, challenge: {difficulty: 1}}
routes: [{name: buy, match: POST /buy, reserve: {sku: "query:sku", then: respond}}]`,
	})
	for _, sku := range []string{"a", "b", "c"} {
		s.PutSKU(sku, `{"total": 100}`)
	}
	buy := func(sku, user string, headers ...string) rig.Answer {
		return rig.Send(http.MethodPost, s.URL+"/buy?sku="+sku, "", append(headers, "X-User: "+user)...)
	}

	device := expect(t, buy("a", "ann"), "201").Cookies()
	expect(t, buy("a", "bob", device), "201")
	expect(t, buy("a", "cat", device), "409 buyer_limit")
	expect(t, buy("b", "cat", device), "201")
	if detail := expect(t, buy("b", "dan", device), "409 buyer_limit").Field("detail"); !strings.Contains(detail, "accounts") {
		t.Errorf("the fourth account was told %q", detail)
	}
	expect(t, buy("b", "ann", device), "201")

	t.Run("dropping the cookie is no free way round", func(t *testing.T) {
		expect(t, buy("a", "eve"), "201")
		expect(t, buy("a", "fay"), "403 challenge_required")
		expect(t, buy("a", "fay", rig.EarnPass(s.URL).Cookies()), "201")
	})

	t.Run("without Redis the ledger still caps the units", func(t *testing.T) {
		s.redis.Stop()
		answers := rig.Crowd(10, func(i int) rig.Answer {
			return rig.Persist(func() rig.Answer { return buy("c", fmt.Sprint("user", i), device) })
		})
		expectTally(t, answers, map[string]int{"201": 2, "409 buyer_limit": 8})
	})
}

func TestAnAddressIsNotCappedAsADevice(t *testing.T) {
	s := openSite(t, rig.Config{YAML: `
bots: {accounts_per_device: 1, units_per_device: 1}
routes: [{name: buy, match: POST /buy, reserve: {sku: "query:sku", then: respond}}]`})
	s.PutSKU("a", `{"total": 100}`)
	for _, user := range []string{"ann", "bob"} {
		expect(t, rig.Send(http.MethodPost, s.URL+"/buy?sku=a", "", "X-User: "+user), "201")
	}
	expect(t, rig.Send(http.MethodPost, s.URL+"/buy?sku=a", "", "X-User: cat", "X-Device: one"), "201")
	expect(t, rig.Send(http.MethodPost, s.URL+"/buy?sku=a", "", "X-User: dan", "X-Device: one"), "409 buyer_limit")
}
