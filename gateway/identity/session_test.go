package identity

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"stockgate/gateway/proxy"
	"stockgate/internal/testenv"
)

const cookieSession = "{session: {from: ['cookie:s', 'cookie:extra'], lookup: /me, user: 'json:customer.id', misses: 20/h}}"

// shop counts the lookups that reach its handler.
type shop struct {
	lookups atomic.Int32
	gate    sync.RWMutex // write-locked to hold lookups at the shop
}

func withShop(tb testing.TB, config string, handler http.HandlerFunc) (*Resolver, *shop) {
	s := new(shop)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.lookups.Add(1)
		s.gate.RLock()
		defer s.gate.RUnlock()
		handler(w, r)
	}))
	tb.Cleanup(server.Close)
	deps := newDeps(tb)
	upstream := must(proxy.New(proxy.Config{Servers: proxy.URLs{server.URL}}, deps.Proxies.Contains, deps.Log))
	tb.Cleanup(upstream.Close)
	deps.Shop = upstream
	return newResolver(tb, deps, config), s
}

// accounts knows the sessions "<user>-<anything>".
func accounts(w http.ResponseWriter, r *http.Request) {
	session := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
	if cookie, err := r.Cookie("s"); err == nil {
		session = cookie.Value
	}
	user, _, known := strings.Cut(session, "-")
	switch {
	case known:
		fmt.Fprintf(w, `{"customer": {"id": %q}}`, user)
	case session == "anonymous":
		fmt.Fprint(w, `{"customer": null}`)
	case session == "html":
		fmt.Fprint(w, `<p>{"customer": {"id": "ann"}}`)
	case session == "crash":
		w.WriteHeader(http.StatusInternalServerError)
	default:
		http.Error(w, `{"customer": {"id": "ann"}}`, http.StatusUnauthorized)
	}
}

func parallel(n int, run func(i int)) {
	var wg sync.WaitGroup
	for i := range n {
		wg.Go(func() { run(i) })
	}
	wg.Wait()
}

func TestSessions(t *testing.T) {
	r, shop := withShop(t, "user: "+cookieSession, accounts)
	if !claim(r, stranger, "Cookie: s=ann-phone").Unnamed || claim(r, stranger, "Cookie: extra=1").Unnamed {
		t.Error("only a session that was never looked up is unnamed")
	}
	for range 3 {
		expectBuyer(t, "ann", r, stranger, "Cookie: s=ann-phone")
		expectBuyer(t, "ann", r, stranger, "Cookie: theme=dark; s=ann-laptop")
		expectBuyer(t, "", r, stranger, "Cookie: s=invented")
		expectBuyer(t, "", r, stranger, "Cookie: s=anonymous")
		expectBuyer(t, "", r, stranger, "Cookie: s=invented", "Authorization: Bearer ann-phone")
		expectBuyer(t, "", r, stranger, "Cookie: s=ann-"+strings.Repeat("x", maxCredentialBytes))
		expectBuyer(t, "", r, stranger)
	}
	if got := shop.lookups.Load(); got != 4 {
		t.Errorf("%d lookups for 4 sessions", got)
	}
	expectError(t, ErrConflict, r, stranger, "Cookie: s=ann-phone; s=bob-phone")
}

func TestAFailedLookupMakesNoGuest(t *testing.T) {
	r, shop := withShop(t, "user: ["+cookieSession+", guest]", accounts)
	device, guest := newDevice(r, "a")
	expectBuyer(t, guest, r, stranger, device+"; s=anonymous")
	for _, session := range []string{"crash", "crash", "html"} {
		expectError(t, ErrUnavailable, r, stranger, device+"; s="+session)
	}
	if got := shop.lookups.Load(); got != 4 {
		t.Errorf("%d lookups; failures must not be cached", got)
	}
}

func TestASessionIsAskedAboutAgain(t *testing.T) {
	var signedOut atomic.Bool
	r, _ := withShop(t, "user: {session: {from: 'cookie:s', lookup: /me, user: 'json:customer.id', cache: 20ms}}", func(w http.ResponseWriter, r *http.Request) {
		if !signedOut.Load() {
			accounts(w, r)
		}
	})
	user := func() string { return string(must(verify(r, stranger, "Cookie: s=ann-1")).User) }
	if got := user(); got != "ann" {
		t.Fatalf("user %q", got)
	}
	signedOut.Store(true)
	testenv.Eventually(t, "the session to end", func() bool { return user() == "" })
}

func TestTheShopSeesTheCredentialAndNothingElse(t *testing.T) {
	r, _ := withShop(t, `
user:
  session:
    from: ["cookie:session", "cookie:session.sig", "header:Channel", "query:t"]
    lookup: /shop-api?v=1
    graphql: '{ me(tag: "a") { id } }'
    headers: {X-Api-Key: public}
    user: json:data.me.id`, func(w http.ResponseWriter, r *http.Request) {
		got := fmt.Sprintln(r.Method, r.Host, r.URL, r.Header["Cookie"], r.Header["Channel"], r.Header["X-Api-Key"], r.Header["Authorization"], r.Header["Content-Type"], string(must(io.ReadAll(r.Body))))
		if want := `POST shop.example /shop-api?v=1&t=a%26b [session=e30=; session.sig=x] [eu] [public] [] [application/json] {"query":"{ me(tag: \"a\") { id } }"}` + "\n"; got != want {
			t.Errorf("the shop got\n%swant\n%s", got, want)
		}
		fmt.Fprint(w, `{"data": {"me": {"id": 9007199254740993123}}}`)
	})
	req := parseRequest("GET /buy?t=a%26b&u=1 HTTP/1.1\r\nHost: shop.example\r\nCookie: other=1; session.sig=x; session=e30=\r\nChannel: eu\r\nAuthorization: other\r\n\r\n")
	c := claim(r, stranger)
	if err := r.Verify(req, c, true); err != nil || string(c.User) != "9007199254740993123" {
		t.Errorf("user %q, %v", c.User, err)
	}
}

func TestCredentialsMustAgree(t *testing.T) {
	r, _ := withShop(t, "user: [{header: X-User}, "+cookieSession+", {session: {from: 'header:Authorization', lookup: /me, user: 'json:customer.id'}}]", accounts)
	expectBuyer(t, "ann", r, balancer, "X-User: ann", "Cookie: s=ann-1", "Authorization: Bearer ann-2")
	expectBuyer(t, "ann", r, balancer, "Cookie: s=stale", "Authorization: Bearer ann-2")
	expectError(t, ErrConflict, r, balancer, "Cookie: s=bob-1", "Authorization: Bearer ann-2")
	expectError(t, ErrConflict, r, balancer, "X-User: bob", "Authorization: Bearer ann-2")
}

func TestRealBuyersBehindOneAddressAllGetIn(t *testing.T) {
	r, shop := withShop(t, "user: "+cookieSession, accounts)
	shop.gate.Lock()
	go func() {
		defer shop.gate.Unlock()
		for shop.lookups.Load() < maxLookups {
			time.Sleep(time.Millisecond)
		}
		time.Sleep(50 * time.Millisecond)
		if got := shop.lookups.Load(); got != maxLookups {
			t.Errorf("%d lookups were at the shop at once", got)
		}
	}()
	parallel(300, func(i int) {
		user := fmt.Sprint("user", i%100)
		expectBuyer(t, user, r, stranger, "Cookie: s="+user+"-1")
	})
	if got := shop.lookups.Load(); got != 100 {
		t.Errorf("%d lookups for 100 sessions", got)
	}
}

func TestOneAddressCannotFloodTheShop(t *testing.T) {
	for name, tc := range map[string]struct {
		cookie string
		free   int
	}{
		"made-up sessions":            {"s=invented%d", 0},
		"sessions that break it":      {"s=crash; extra=%d", 0},
		"spellings of a real session": {"s=eve-1; extra=%d", lookupsPerUser.Burst},
	} {
		t.Run(name, func(t *testing.T) {
			r, shop := withShop(t, "user: "+cookieSession, accounts)
			expectBuyer(t, "ann", r, stranger, "Cookie: s=ann-1")
			var stopped atomic.Int32
			parallel(500, func(i int) {
				c, err := verify(r, stranger, "Cookie: "+fmt.Sprintf(tc.cookie, i))
				if errors.Is(err, ErrTooMany) && c.RetryAfter > 0 {
					stopped.Add(1)
				}
			})
			if got := int(shop.lookups.Load()) - 1; got > tc.free+20+maxLookups+5 || got+int(stopped.Load()) != 500 {
				t.Errorf("of 500 requests, %d reached the shop and %d were told to wait", got, stopped.Load())
			}
			expectBuyer(t, "ann", r, stranger, "Cookie: s=ann-1")
			expectBuyer(t, "bob", r, "198.51.100.1", "Cookie: s=bob-1")
		})
	}
}
