package node

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.uber.org/zap"
)

const (
	readyTimeout = 2 * time.Second
	hookTimeout  = 5 * time.Second
)

type readiness struct {
	name  string
	check func(context.Context) error
}

// ReadyWhen makes /readyz depend on check. Call it before Start.
func (n *Node) ReadyWhen(name string, check func(context.Context) error) {
	n.checks = append(n.checks, readiness{name, check})
}

// AfterChange runs hook after each API call that changes SKUs or sales or puts
// units back on sale, before its answer is sent. Call it before Start.
func (n *Node) AfterChange(hook func(context.Context)) {
	n.afterChange = append(n.afterChange, hook)
}

func (n *Node) openAdmin() {
	n.Metrics.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	n.Admin.Handle("GET /metrics", promhttp.HandlerFor(n.Metrics, promhttp.HandlerOpts{}))
	n.Admin.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	n.Admin.HandleFunc("GET /readyz", n.serveReady)
	// There is no write timeout: an audit of a large ledger takes minutes.
	n.server = &http.Server{
		Handler:           n.Admin,
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    64 << 10,
		ErrorLog:          n.stdLog("the admin listener could not serve a connection"),
	}
}

// serveReady names what is missing. The cause is only logged, since the call needs no token.
func (n *Node) serveReady(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), readyTimeout)
	defer cancel()
	var waiting []string
	for _, ready := range n.checks {
		if err := ready.check(ctx); err != nil {
			waiting = append(waiting, ready.name)
			n.Log.Debug("not ready", zap.String("waiting_for", ready.name), zap.Error(err))
		}
	}
	if len(waiting) > 0 {
		http.Error(w, "waiting for "+strings.Join(waiting, ", "), http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ready")
}

// mountAPI serves /v1, with the hooks around the calls that need them.
func (n *Node) mountAPI(api http.Handler) {
	n.Admin.HandleFunc("/v1/", func(w http.ResponseWriter, r *http.Request) {
		if len(n.afterChange) > 0 && changesOffer(r) {
			w = &hookedWriter{ResponseWriter: w, onSuccess: func() {
				ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), hookTimeout)
				defer cancel()
				for _, hook := range n.afterChange {
					hook(ctx)
				}
			}}
		}
		api.ServeHTTP(w, r)
	})
}

// changesOffer is false for taking and paying for units, which is the sale's own traffic.
func changesOffer(r *http.Request) bool {
	path := r.URL.Path
	return (r.Method == http.MethodPut || r.Method == http.MethodPost) &&
		(strings.HasPrefix(path, "/v1/skus") || strings.HasPrefix(path, "/v1/sales") ||
			strings.HasSuffix(path, "/release") || strings.HasSuffix(path, "/refund"))
}

// hookedWriter calls onSuccess just before a 2xx answer starts.
type hookedWriter struct {
	http.ResponseWriter
	onSuccess func()
	started   bool
}

func (w *hookedWriter) WriteHeader(status int) {
	if !w.started && status/100 == 2 {
		w.onSuccess()
	}
	w.started = w.started || status >= http.StatusOK
	w.ResponseWriter.WriteHeader(status)
}

func (w *hookedWriter) Write(data []byte) (int, error) {
	if !w.started {
		w.WriteHeader(http.StatusOK)
	}
	return w.ResponseWriter.Write(data)
}

func (w *hookedWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
