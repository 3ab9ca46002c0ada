package sidecar

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"stockgate/bench/rig"
	"stockgate/internal/testenv"
)

const jwtSecret = "a-jwt-secret-for-loopback-tests-only"

// shop has no stock check. The query's `shop` says how it treats an order.
type shop struct {
	*httptest.Server
	mu   sync.Mutex
	seen []visit
}

type visit struct {
	*http.Request
	body string
}

func newShop(t *testing.T) *shop {
	s := &shop{}
	s.Server = httptest.NewServer(s)
	t.Cleanup(s.Close)
	return s
}

func (s *shop) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	s.mu.Lock()
	s.seen = append(s.seen, visit{r, string(body)})
	id := len(s.seen)
	s.mu.Unlock()
	w.Header().Set("Content-Type", "application/json")
	switch r.URL.Query().Get("shop") {
	case "declines":
		fmt.Fprint(w, `{"success": false}`)
	case "crashes":
		panic(http.ErrAbortHandler)
	case "breaks":
		fmt.Fprint(w, `{"success": false}`)
		_ = http.NewResponseController(w).Flush()
		panic(http.ErrAbortHandler)
	case "rambles":
		fmt.Fprintf(w, `{"success": false, "why": %q}`, strings.Repeat("x", 2<<20))
	default:
		fmt.Fprintf(w, `{"success": true, "data": %d}`, id)
	}
}

func (s *shop) addr() string { return s.Listener.Addr().String() }

// visits returns the requests whose target contains text.
func (s *shop) visits(text string) []visit {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.seen), func(v visit) bool { return !strings.Contains(v.RequestURI, text) })
}

// sidecar is a gateway with a sidecar listener.
type sidecar struct {
	*rig.Node
	addr, url string
}

// exampleRules is configs/sidecar/stockgate.yaml from its identity on. It also
// believes X-User, so that a proxy which passed on a client's would be found out.
func exampleRules(t *testing.T) string {
	_, rules, _ := strings.Cut(rig.SidecarFile(t, "stockgate.yaml"), `jwt: {secret: "${JWT_SECRET}"}`)
	return "trusted_proxies: [127.0.0.1]\nidentity:\n  user: [{jwt: {secret: " + jwtSecret + "}}, {header: X-User}]" + rules
}

func realStores(t *testing.T) rig.Config {
	return rig.Config{Redis: testenv.Redis(t).URL, MySQL: testenv.MySQL(t)}
}

func startSidecar(t *testing.T, cfg rig.Config, rules string) sidecar {
	addr := testenv.FreeAddr(t)
	cfg.Identity, cfg.YAML = "sidecar: {listen: "+addr+"}", rules
	return sidecar{rig.Gateway(t, cfg), addr, "http://" + addr}
}

func (s sidecar) awaitLevel(sku string, want rig.Level) {
	s.Await(fmt.Sprintf("%s to be at %+v", sku, want), func() bool { return s.Level(sku) == want })
}

func bearer(user string) string {
	claims := jwt.MapClaims{"sub": user, "exp": time.Now().Add(time.Hour).Unix()}
	token, _ := jwt.NewWithClaims(jwt.SigningMethodHS256, claims).SignedString([]byte(jwtSecret))
	return "Authorization: Bearer " + token
}

func expect(t *testing.T, what string, got rig.Answer, kind string) rig.Answer {
	t.Helper()
	if got.Kind() != kind {
		t.Fatalf("%s: got %s %.300s, want %s", what, got.Kind(), got.Body, kind)
	}
	return got
}

func expectDetail(t *testing.T, got rig.Answer, kind, detail string) {
	t.Helper()
	if got.Kind() != kind || !strings.Contains(got.Field("detail"), detail) {
		t.Fatalf("got %s %.300s, want %s with %q", got.Kind(), got.Body, kind, detail)
	}
}
