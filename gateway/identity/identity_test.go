package identity

import (
	"bufio"
	"errors"
	"net/netip"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/goccy/go-yaml"
	"github.com/valyala/fasthttp"
	"go.uber.org/zap"

	"stockgate/gateway/extract"
	"stockgate/internal/redispipe"
	"stockgate/internal/testenv"
	"stockgate/limiter"
	"stockgate/stockd/stock"
)

const balancer, stranger = "10.0.0.1", "203.0.113.7"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newDeps(tb testing.TB) Deps {
	client := must(redispipe.Open(testenv.Redis(tb).URL, zap.NewNop()))
	pipe := must(redispipe.New(client, redispipe.Options{Timeout: testenv.Patience}))
	tb.Cleanup(func() {
		pipe.Close()
		_ = client.Close()
	})
	return Deps{
		Proxies: must(ParseProxies([]string{"10.0.0.0/8", "fd00::1"})),
		Secret:  []byte("0123456789abcdef0123456789abcdef"),
		Limiter: limiter.New(pipe, zap.NewNop()),
		Log:     zap.NewNop(),
	}
}

func parseConfig(text string) (config Config, err error) {
	err = yaml.UnmarshalWithOptions([]byte(text), &config, yaml.Strict())
	return config, err
}

func newResolver(tb testing.TB, deps Deps, config string) *Resolver {
	r := must(New(must(parseConfig(config)), deps))
	tb.Cleanup(r.Close)
	return r
}

func parseRequest(wire string) *extract.Request {
	var http fasthttp.Request
	if err := http.Read(bufio.NewReaderSize(strings.NewReader(wire), 32<<10)); err != nil {
		panic(err)
	}
	req := new(extract.Request)
	req.Reset(&http)
	return req
}

func request(headers ...string) *extract.Request {
	return parseRequest(strings.Join(append([]string{"GET /buy HTTP/1.1", "Host: shop.example"}, headers...), "\r\n") + "\r\n\r\n")
}

func claim(r *Resolver, peer string, headers ...string) *Client {
	var c Client
	r.Claimed(request(headers...), netip.MustParseAddr(peer), &c)
	return &c
}

func verify(r *Resolver, peer string, headers ...string) (*Client, error) {
	c := claim(r, peer, headers...)
	return c, r.Verify(request(headers...), c, true)
}

// expectBuyer also checks that an honest request's claim is its verified name.
func expectBuyer(t *testing.T, want string, r *Resolver, peer string, headers ...string) {
	t.Helper()
	if c, err := verify(r, peer, headers...); err != nil || string(c.Buyer()) != want {
		t.Errorf("%.60q: buyer %q, %v; want %q", headers, c.Buyer(), err, want)
	}
	if c := claim(r, peer, headers...); want != "" && (string(c.Buyer()) != want || c.Unnamed) {
		t.Errorf("%.60q: claimed %q, unnamed = %v; want %q", headers, c.Buyer(), c.Unnamed, want)
	}
}

func expectError(t *testing.T, want error, r *Resolver, peer string, headers ...string) {
	t.Helper()
	if c, err := verify(r, peer, headers...); !errors.Is(err, want) || len(c.Buyer()) > 0 {
		t.Errorf("%.60q: buyer %q, %v; want %v", headers, c.Buyer(), err, want)
	}
}

// newDevice returns a Cookie header and the name that it buys under.
func newDevice(r *Resolver, id string) (header, buyer string) {
	id += strings.Repeat("0", idBytes-len(id))
	return "Cookie: " + CookieName + "=" + r.cookies.seal(id, time.Now().Add(time.Hour)), devicePrefix + id
}

func TestAddress(t *testing.T) {
	r := newResolver(t, newDeps(t), "{}")
	for _, tc := range []struct{ peer, forwarded, want string }{
		{stranger, "", stranger},
		{"203.0.113.8", "", "203.0.113.8"},
		{stranger, "198.51.100.1", stranger},
		{stranger, "10.0.0.2", stranger},
		{"::ffff:" + stranger, "", stranger},
		{balancer, "", balancer},
		{"::ffff:" + balancer, "198.51.100.1", "198.51.100.1"},
		{"fd00::1%eth0", "198.51.100.1", "198.51.100.1"},
		{balancer, "192.0.2.9, 198.51.100.1", "198.51.100.1"},
		{balancer, "192.0.2.9,198.51.100.1 , 10.0.0.2", "198.51.100.1"},
		{balancer, "192.0.2.9|198.51.100.1|10.0.0.2", "198.51.100.1"},
		{balancer, "10.0.0.3, 10.0.0.2", "10.0.0.3"},
		{balancer, "192.0.2.9, unknown, 10.0.0.2", "10.0.0.2"},
		{balancer, "192.0.2.9,", balancer},
		{balancer, "198.51.100.1:4711", "198.51.100.1"},
		{balancer, "::ffff:198.51.100.1", "198.51.100.1"},
		{balancer, "2001:db8::1", "2001:db8::/64"},
		{balancer, "[2001:DB8::2]:443", "2001:db8::/64"},
		{balancer, "2001:db8:0:1::1", "2001:db8:0:1::/64"},
		{"2001:db8::3", "", "2001:db8::/64"},
	} {
		headers := []string{"X-Real-Ip: 192.0.2.1", "Forwarded: for=192.0.2.1"}
		for line := range strings.SplitSeq(tc.forwarded, "|") {
			headers = append(headers, "x-forwarded-for: "+line)
		}
		if got := string(claim(r, tc.peer, headers...).Address); got != tc.want {
			t.Errorf("%s forwarding %q: got %s, want %s", tc.peer, tc.forwarded, got, tc.want)
		}
	}
}

func TestTrustedHeaders(t *testing.T) {
	r := newResolver(t, newDeps(t), "{user: {header: X-User}, device: {header: X-Device}}")
	expectBuyer(t, "ann", r, balancer, "x-uSeR: ann")
	expectBuyer(t, "ann", r, balancer, "X-User: ann", "X-User: ann", "X_User: bob")
	expectBuyer(t, "", r, stranger, "X-User: ann", "X-Device: d1")
	expectBuyer(t, "", r, balancer, "X_User: ann", "X-Device: d1")
	expectBuyer(t, "", r, balancer, "X-User: "+strings.Repeat("a", maxNameBytes+1))
	expectError(t, ErrConflict, r, balancer, "X-User: ann", "X-User: bob")
	for peer, want := range map[string]string{balancer: "device:d1", stranger: "ip:" + stranger} {
		if c, _ := verify(r, peer, "X-Device: d1"); string(c.Device) != want || c.NewDevice != "" {
			t.Errorf("from %s: device %q, cookie %q", peer, c.Device, c.NewDevice)
		}
	}

	for _, announced := range []string{"", "Trailer: X-User\r\n"} {
		var c Client
		req := parseRequest("POST /buy HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n" + announced + "\r\n0\r\nX-User: ann\r\n\r\n")
		r.Claimed(req, netip.MustParseAddr(balancer), &c)
		if err := r.Verify(req, &c, true); err != nil || len(c.User) > 0 {
			t.Errorf("a trailer named the user %q, %v", c.User, err)
		}
	}
}

func TestStrip(t *testing.T) {
	r := newResolver(t, newDeps(t), "{user: {header: X-User}, device: {header: X-Device}}")
	const cookie = `Cookie: cart={"a":1}`
	for peer, want := range map[string]int{stranger: 0, balancer: 3} {
		header := &request("x-user: forged", "X-USER: forged", "x_user: forged", "X.Device: forged", "X-Device: forged", "X-Users: kept", cookie).HTTP.Header
		r.Strip(header, netip.MustParseAddr(peer))
		if got := header.String(); strings.Count(got, "forged") != want || !strings.Contains(got, "kept") || !strings.Contains(got, cookie) {
			t.Errorf("from %s:\n%s", peer, got)
		}
	}
}

func TestNoUserCanSpellAnothersName(t *testing.T) {
	r := newResolver(t, newDeps(t), "{user: [{header: X-User}, guest], device: {header: X-Device}}")
	seen := map[string]bool{}
	for _, header := range []string{"X-Other: none", "X-Device: a", "X-Device: ip:" + balancer, "X-User: a", "X-User: device:a", "X-User: user:device:a", "X-User: ip:" + balancer} {
		c, _ := verify(r, balancer, header)
		if key := string(c.UserKey()); seen[key] || len(c.Buyer()) > 0 && key != string(c.Buyer()) {
			t.Errorf("%s: key %q, buyer %q", header, key, c.Buyer())
		}
		seen[string(c.UserKey())] = true
	}
}

func TestAFirstRequestBuysAsTheDeviceThatItIsIssued(t *testing.T) {
	deps := newDeps(t)
	r, otherNode := newResolver(t, deps, "{}"), newResolver(t, deps, "{}")
	first, err := verify(r, stranger)
	if err != nil || !first.Guest() || !hasPrefix(first.Buyer(), devicePrefix) {
		t.Fatalf("buyer %q, %v", first.Buyer(), err)
	}
	if want := "ip:" + stranger; string(first.Device) != want || string(first.UserKey()) != want {
		t.Errorf("limited as %q and %q, want the address's bucket", first.Device, first.UserKey())
	}
	cookie, attributes, _ := strings.Cut(first.NewDevice, "; ")
	if attributes != "Path=/; Max-Age=2592000; HttpOnly; SameSite=Lax" {
		t.Errorf("attributes %q", attributes)
	}
	expectBuyer(t, string(first.Buyer()), otherNode, "198.51.100.1", "Cookie: a=b; "+cookie)
	if again, _ := verify(r, stranger, "Cookie: "+cookie); again.NewDevice != "" || string(again.Device) != string(first.Buyer()) {
		t.Errorf("with the cookie: device %q, issued %q", again.Device, again.NewDevice)
	}
	if c, _ := verify(r, balancer, "X-Forwarded-Proto: https"); !strings.HasSuffix(c.NewDevice, "; Secure") {
		t.Errorf("over HTTPS: %q", c.NewDevice)
	}
}

func TestDevicesAreIssuedAtALimitedRate(t *testing.T) {
	deps := newDeps(t)
	r := newResolver(t, deps, "device: {issue: 2/h}")
	browsers := 0
	for range 5 {
		c := claim(r, stranger)
		if err := r.Verify(request(), c, false); err != nil {
			t.Fatal(err)
		}
		browsers += min(len(c.NewDevice), 1)
	}
	if browsers != 2 {
		t.Errorf("%d cookies were issued to browse with, want 2", browsers)
	}
	for range 2 {
		if c, err := verify(r, stranger); err != nil || !c.Guest() {
			t.Errorf("browsing used up the means to buy: %v", err)
		}
	}
	if c, err := verify(r, stranger); !errors.Is(err, ErrTooMany) || c.RetryAfter < 25*time.Minute || c.NewDevice != "" || len(c.Buyer()) > 0 {
		t.Errorf("a third device: %+v, %v", c, err)
	}

	deps.Secret = []byte("another secret")
	foreign, _ := newDevice(newResolver(t, deps, "{}"), "a")
	expired := r.cookies.seal(strings.Repeat("a", idBytes), time.Now())
	for _, header := range []string{foreign, "Cookie: " + CookieName + "=" + expired, "Cookie: " + CookieName + "=a.b"} {
		expectError(t, ErrTooMany, r, stranger, header)
	}
	header, buyer := newDevice(r, "a")
	expectBuyer(t, buyer, r, stranger, header)
}

func TestGuestsAreCappedByAddress(t *testing.T) {
	deps := newDeps(t)
	for _, tc := range []struct {
		config, peer string
		headers      []string
		want         []stock.Cap
	}{
		{"{}", "2001:db8::1", nil, []stock.Cap{{Key: "ip:2001:db8::/64", Max: 10, Unpaid: true}}},
		{"guest_holds_per_ip: 3", balancer, nil, []stock.Cap{{Key: "ip:" + balancer, Max: 3, Unpaid: true}}},
		{"user: [{header: X-User}, guest]", balancer, []string{"X-User: ann"}, nil},
		{"device: {header: X-Device}", balancer, []string{"X-Device: a"}, nil},
		{"device: {header: X-Device}", balancer, []string{"X-Device: a", "X-Forwarded-For: " + stranger}, []stock.Cap{{Key: "ip:" + stranger, Max: 10, Unpaid: true}}},
	} {
		r := newResolver(t, deps, tc.config)
		if got := r.Caps(must(verify(r, tc.peer, tc.headers...))); !reflect.DeepEqual(got, tc.want) {
			t.Errorf("%s with %q: %+v", tc.config, tc.headers, got)
		}
	}
}

func TestAReusedClientKeepsNothing(t *testing.T) {
	r := newResolver(t, newDeps(t), "user: [{header: X-User}, guest]")
	for _, headers := range [][]string{{"X-User: ann"}, nil} {
		c := must(verify(r, balancer, headers...))
		r.Claimed(request(), netip.MustParseAddr(stranger), c)
		if len(c.User)+len(c.Buyer())+len(c.NewDevice) > 0 || c.Guest() || string(c.Device) != "ip:"+stranger {
			t.Errorf("after %q: %+v", headers, c)
		}
	}
}
