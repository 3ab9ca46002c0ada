package e2e

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"

	"stockgate/bench/rig"
	"stockgate/internal/testenv"
)

// site is one gateway on real stores, before a shop that does as it is told:
// X-Shop-Status and X-Shop-Body are its answer, and X-Shop-Hang-Up its lack of one.
type site struct {
	*rig.Node
	config rig.Config
	redis  *testenv.RedisServer

	mutex sync.Mutex
	seen  []visit
}

// visit is a request that reached the shop.
type visit struct {
	target, body string
	header       http.Header
}

func openSite(t *testing.T, config rig.Config) *site {
	t.Helper()
	s := &site{redis: testenv.Redis(t)}
	shop := httptest.NewServer(s)
	t.Cleanup(shop.Close)
	config.Redis, config.Upstream = s.redis.URL, shop.URL
	if config.MySQL == "" {
		config.MySQL = testenv.MySQL(t)
	}
	s.config, s.Node = config, rig.Gateway(t, config)
	return s
}

func (s *site) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	s.mutex.Lock()
	s.seen = append(s.seen, visit{target: r.RequestURI, body: string(body), header: r.Header})
	s.mutex.Unlock()
	if r.Header.Get("X-Shop-Hang-Up") != "" {
		panic(http.ErrAbortHandler)
	}
	if control := r.Header.Get("X-Shop-Cache"); control != "" {
		w.Header().Set("Cache-Control", control)
	}
	status := http.StatusOK
	_ = json.Unmarshal([]byte(r.Header.Get("X-Shop-Status")), &status)
	w.WriteHeader(status)
	_, _ = io.WriteString(w, r.Header.Get("X-Shop-Body"))
}

// visits returns the requests that reached the shop since the last call.
func (s *site) visits() []visit {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	seen := slices.Clone(s.seen)
	s.seen = nil
	return seen
}

func (s *site) buy(target, user string, headers ...string) rig.Answer {
	return rig.Buy(s.URL+target, user, headers...)
}

func (s *site) expectVisits(t *testing.T, want int) []visit {
	t.Helper()
	seen := s.visits()
	if len(seen) != want {
		t.Fatalf("the shop saw %d requests, want %d: %v", len(seen), want, seen)
	}
	return seen
}

func (s *site) expectLevel(t *testing.T, sku string, want rig.Level) {
	t.Helper()
	if got := s.Level(sku); got != want {
		t.Fatalf("%s is at %+v, want %+v", sku, got, want)
	}
}

func expect(t *testing.T, answer rig.Answer, kind string) rig.Answer {
	t.Helper()
	if answer.Kind() != kind {
		t.Fatalf("got %s, want %s: %s", answer.Kind(), kind, answer.Body)
	}
	return answer
}

func expectHeader(t *testing.T, answer rig.Answer, name, want string) {
	t.Helper()
	if got := answer.Header.Get(name); got != want {
		t.Errorf("%s is %q, want %q", name, got, want)
	}
}
