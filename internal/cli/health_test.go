package cli

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
)

func TestHealthFollowsReadiness(t *testing.T) {
	var ready atomic.Bool
	admin := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/readyz" && !ready.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	defer admin.Close()
	path := filepath.Join(t.TempDir(), "stockgate.yaml")
	if err := os.WriteFile(path, []byte("admin:\n  listen: "+admin.Listener.Addr().String()), 0o600); err != nil {
		t.Fatal(err)
	}
	health := func() error {
		root := New()
		root.SetArgs([]string{"health", "-c", path})
		root.SetOut(t.Output())
		return root.Execute()
	}

	if err := health(); err == nil || !strings.Contains(err.Error(), "503") {
		t.Errorf("while starting: got %v; want the 503", err)
	}
	ready.Store(true)
	if err := health(); err != nil {
		t.Errorf("when ready: %v", err)
	}
	admin.Close()
	if err := health(); err == nil || !strings.Contains(err.Error(), "refused") {
		t.Errorf("when stopped: got %v; want a refused connection", err)
	}
}
