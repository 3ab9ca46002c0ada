package identity

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"time"

	"stockgate/gateway/extract"
)

var browserHeaders = []string{
	"User-Agent: Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0.0.0 Safari/537.36",
	"Accept: application/json, text/plain, */*",
	"Accept-Encoding: gzip, deflate, br, zstd",
	"Accept-Language: en-GB,en;q=0.9",
	"Origin: https://shop.example",
	"Referer: https://shop.example/products/1001?utm_source=newsletter",
	`Sec-Ch-Ua: "Chromium";v="140", "Not=A?Brand";v="24"`,
	"Sec-Ch-Ua-Mobile: ?0",
	"Sec-Fetch-Dest: empty",
	"Sec-Fetch-Mode: cors",
	"Sec-Fetch-Site: same-origin",
	"X-Forwarded-For: 203.0.113.7, 10.0.0.2",
}

// visit is a browser's request through a proxy, with a kilobyte of cookies.
type visit struct {
	name     string
	resolver *Resolver
	req      *extract.Request
	client   Client
}

func visits(tb testing.TB) []*visit {
	token := bearer(claims{
		"sub": "customer-1234567", "exp": in(time.Hour), "iat": in(0), "iss": "https://login.shop.example/", "aud": "storefront",
		"email": "ann@shop.example", "name": "Ann Example", "scope": "openid profile email orders:read orders:write",
	})
	var all []*visit
	for _, kind := range []struct{ name, config string }{
		{"headers", "{user: {header: X-User}, device: {header: X-Device}}"},
		{"guest", "{}"},
		{"jwt", fmt.Sprintf("user: {jwt: {secret: %q}}", jwtSecret)},
		{"session", "user: " + cookieSession},
	} {
		r, _ := withShop(tb, kind.config, accounts)
		device, _ := newDevice(newResolver(tb, newDeps(tb), "{}"), "a")
		cookies := strings.Replace(device, " ", " "+strings.Repeat("_tracker="+strings.Repeat("x", 70)+"; ", 12)+"s=ann-0123456789abcdef; ", 1)
		v := &visit{name: kind.name, resolver: r, req: request(append([]string{token, cookies, "X-User: ann", "X-Device: phone"}, browserHeaders...)...)}
		if v.verify(); len(v.client.Buyer()) == 0 {
			tb.Fatalf("%s: no buyer", kind.name)
		}
		all = append(all, v)
	}
	return all
}

var viaBalancer = netip.MustParseAddr(balancer)

func (v *visit) claim() {
	v.req.Reset(v.req.HTTP)
	v.resolver.Claimed(v.req, viaBalancer, &v.client)
}

func (v *visit) verify() {
	v.claim()
	_ = v.resolver.Verify(v.req, &v.client, true)
}

func TestClaimedAllocatesNothing(t *testing.T) {
	for _, v := range visits(t) {
		if allocs := testing.AllocsPerRun(1000, v.claim); allocs != 0 {
			t.Errorf("%s: %v allocations", v.name, allocs)
		}
	}
}

func BenchmarkIdentity(b *testing.B) {
	for _, v := range visits(b) {
		for step, run := range []func(){v.claim, v.verify} {
			b.Run(v.name+"/"+[]string{"claimed", "verified"}[step], func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					run()
				}
			})
		}
	}
}
