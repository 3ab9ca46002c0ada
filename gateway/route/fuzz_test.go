package route

import (
	"net/http"
	"net/url"
	"path"
	"strings"
	"testing"

	"github.com/valyala/fasthttp"

	"stockgate/gateway/extract"
)

// A target that net/http, path.Clean or fasthttp would route to a guarded
// pattern is matched to it with the same variable, or refused.
func FuzzPathsAgreeWithGoServers(f *testing.F) {
	for _, spelling := range spellings {
		f.Add(strings.Replace(spelling, "buy", "buy/42", 1))
	}
	const guarded = "POST /api/buy/{id}"
	s := newShop(f, "static /static/{rest...}", "buy! "+guarded, "pages /{rest...}")
	id, _ := extract.ParseSource("path:id")
	var served []string
	mux := http.NewServeMux()
	mux.HandleFunc(guarded, func(_ http.ResponseWriter, r *http.Request) { served = append(served, r.PathValue("id")) })

	f.Fuzz(func(t *testing.T, target string) {
		parsed, err := url.ParseRequestURI(target)
		if err != nil {
			return
		}
		var uri fasthttp.URI
		_ = uri.Parse([]byte("shop"), []byte(target)) // on an error its path is "/"
		served = nil
		for _, u := range []*url.URL{parsed, {Path: path.Clean(parsed.Path)}, {Path: string(uri.Path())}} {
			mux.ServeHTTP(discard{}, &http.Request{Method: http.MethodPost, URL: u})
		}
		req := request("POST " + target)
		route := s.find(req)
		got, conflict := id.Value(req)
		for _, want := range served {
			if route != "refused" && (route != "buy!" || conflict == nil && string(got) != want) {
				t.Fatalf("a Go server buys %q; got route %s with %q", want, route, got)
			}
		}
	})
}

type discard struct{}

func (discard) Header() http.Header         { return http.Header{} }
func (discard) Write(p []byte) (int, error) { return len(p), nil }
func (discard) WriteHeader(int)             {}

// The fast path is only taken where the slow one would add nothing.
func FuzzPlainPathsHaveOneReading(f *testing.F) {
	for _, spelling := range spellings {
		f.Add(spelling)
	}
	f.Fuzz(func(t *testing.T, target string) {
		target, _, _ = strings.Cut(target, "?")
		if !isPlain(target) {
			return
		}
		all, err := readings(target)
		if want := appendSegments(nil, target); err != nil || len(all) != 1 || strings.Join(all[0], "/") != strings.Join(want, "/") {
			t.Fatalf("read as %q, %v", all, err)
		}
	})
}
