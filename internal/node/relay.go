package node

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"stockgate/stockd/stock"
	"stockgate/stockd/wire"
)

// relayTo passes /v1 on to stockd as it came, so stockd judges the caller's own token.
func (n *Node) relayTo(servers []string) (http.Handler, error) {
	transport := &http.Transport{
		DialContext:         (&net.Dialer{Timeout: time.Second}).DialContext,
		MaxIdleConnsPerHost: 64,
		IdleConnTimeout:     20 * time.Second,
	}
	n.onClose(transport.CloseIdleConnections)
	first := &firstReachable{transport: transport}
	for _, server := range servers {
		base, err := url.Parse(strings.TrimRight(server, "/"))
		if err != nil {
			return nil, fmt.Errorf("stockd: %w", err)
		}
		first.servers = append(first.servers, base)
	}
	return &httputil.ReverseProxy{
		Rewrite:   func(*httputil.ProxyRequest) {},
		Transport: first,
		ErrorLog:  n.stdLog("an answer from stockd was cut short"),
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			n.Log.Warn("cannot pass an API call on to stockd", zap.Error(err))
			problem := wire.ProblemOf(err)
			if errors.Is(err, stock.ErrUnreachable) {
				problem.Detail = "no stockd server can be reached; nothing was changed"
			}
			w.Header().Set("Content-Type", "application/problem+json")
			w.Header().Set("Cache-Control", "no-store")
			w.Header().Set("Retry-After", "1")
			w.WriteHeader(problem.Status)
			_ = json.NewEncoder(w).Encode(problem) // The caller may have gone.
		},
	}, nil
}

// firstReachable moves on only from a server that it could not dial, because
// any other may have acted on the call.
type firstReachable struct {
	servers   []*url.URL
	current   atomic.Int64
	transport http.RoundTripper
}

func (f *firstReachable) RoundTrip(in *http.Request) (answer *http.Response, err error) {
	start, count := f.current.Load(), int64(len(f.servers))
	for i := range count {
		server := (start + i) % count
		out := in.Clone(in.Context())
		(&httputil.ProxyRequest{In: in, Out: out}).SetURL(f.servers[server])
		if in.Body != nil {
			out.Body = io.NopCloser(in.Body) // A failed dial closes it.
		}
		answer, err = f.transport.RoundTrip(out)
		if failure, ok := errors.AsType[*net.OpError](err); !ok || failure.Op != "dial" {
			f.current.Store(server)
			return answer, err
		}
	}
	return nil, fmt.Errorf("%w: %w", stock.ErrUnreachable, err)
}
