package cli

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"time"

	"stockgate/internal/config"
)

const (
	readyTimeout = 3 * time.Second
	readyRetry   = 50 * time.Millisecond
)

// findServers lists the admin APIs to try. given is the --server flag.
func findServers(ctx context.Context, cfg *config.Common, given string) ([]string, error) {
	if given != "" {
		if err := config.CheckServer(given); err != nil {
			return nil, fmt.Errorf("--server %w", err)
		}
		return []string{given}, nil
	}
	local := localURL(cfg.Admin.Listen)
	if len(cfg.Stockd) == 0 {
		awaitReady(ctx, local)
	}
	return append([]string{local}, cfg.Stockd...), nil
}

// awaitReady lets a script run a command straight after `stockgate serve &`.
// If the server never comes, the command's own call says why.
func awaitReady(ctx context.Context, server string) {
	ctx, cancel := context.WithTimeout(ctx, readyTimeout)
	defer cancel()
	for askReady(ctx, server) != nil && ctx.Err() == nil {
		time.Sleep(readyRetry)
	}
}

func askReady(ctx context.Context, server string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, server+"/readyz", nil)
	if err != nil {
		return err
	}
	resp, err := (&http.Client{Timeout: readyTimeout}).Do(request)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return errors.New(request.URL.String() + " answered " + resp.Status)
	}
	return nil
}

// localURL is where a program on this machine reaches a listener.
func localURL(listen string) string {
	host, port, _ := net.SplitHostPort(listen)
	if ip, _ := netip.ParseAddr(host); host == "" || ip.IsUnspecified() {
		host = "127.0.0.1"
	}
	return "http://" + net.JoinHostPort(host, port)
}
