package proxy

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/valyala/fasthttp"
	"go.uber.org/zap"
)

const (
	connectTimeout = 3 * time.Second
	// maxIdleTime is below every common keep-alive timeout (Node and Apache 5 s,
	// Gunicorn 2 s), so no request sets out just as the shop closes its connection.
	maxIdleTime = 750 * time.Millisecond
	// freshTime is how long an idle connection needs no check, for a request that can be sent again.
	freshTime = 20 * time.Millisecond
)

// upstream is one server of the shop, with its idle connections.
type upstream struct {
	origin
	tls  *tls.Config
	log  *zap.Logger
	down atomic.Bool

	mu      sync.Mutex
	idle    []*shopConn // oldest first
	maxIdle int
}

func (u *upstream) dial(ctx context.Context, deadline time.Time) (*shopConn, error) {
	dialer := &net.Dialer{Timeout: connectTimeout, Deadline: deadline}
	dial := dialer.DialContext
	if u.tls != nil {
		dial = (&tls.Dialer{NetDialer: dialer, Config: u.tls}).DialContext
	}
	conn, err := dial(ctx, "tcp", u.address)
	if err != nil {
		return nil, err
	}
	return newShopConn(conn, u), nil
}

// takeIdle returns the connection that was used last, or nil.
func (u *upstream) takeIdle(policy reuse) *shopConn {
	for policy != reuseNone {
		u.mu.Lock()
		last := len(u.idle) - 1
		if last < 0 {
			u.mu.Unlock()
			break
		}
		conn := u.idle[last]
		u.idle = slices.Delete(u.idle, last, last+1)
		u.mu.Unlock()

		age := uptime() - conn.idleSince
		if (policy == reuseAny && age < freshTime) || (age < maxIdleTime && peek(socketOf(conn.conn)) == socketQuiet) {
			return conn
		}
		conn.close()
	}
	return nil
}

func (u *upstream) putIdle(conn *shopConn) {
	conn.idleSince = uptime()
	u.mu.Lock()
	kept := len(u.idle) < u.maxIdle
	if kept {
		u.idle = append(u.idle, conn)
	}
	u.mu.Unlock()
	if !kept {
		conn.close()
	}
}

func (u *upstream) closeIdle(olderThan time.Duration) {
	now := uptime()
	u.mu.Lock()
	count := 0
	for count < len(u.idle) && now-u.idle[count].idleSince >= olderThan {
		count++
	}
	old := slices.Clone(u.idle[:count])
	u.idle = slices.Delete(u.idle, 0, count)
	u.mu.Unlock()
	for _, conn := range old {
		conn.close()
	}
}

// retire closes the idle connections, and from now on each one whose request ends.
func (u *upstream) retire() {
	u.mu.Lock()
	u.maxIdle = 0
	u.mu.Unlock()
	u.closeIdle(0)
}

// setHealth records the result of a check or a dial, and logs a change.
func (u *upstream) setHealth(err error) {
	down := err != nil
	switch {
	case u.down.Swap(down) == down:
	case down:
		u.log.Warn("an upstream is down", zap.String("upstream", u.url), zap.Error(err))
	default:
		u.log.Info("an upstream is back", zap.String("upstream", u.url))
	}
}

// checkHealth connects and, given a path, expects a status below 400 from it.
func (u *upstream) checkHealth(ctx context.Context, path string) error {
	deadline := time.Now().Add(connectTimeout)
	conn, err := u.dial(ctx, deadline)
	if err != nil {
		return err
	}
	defer conn.close()
	if path == "" {
		return nil
	}
	defer context.AfterFunc(ctx, conn.close)()
	_ = conn.conn.SetDeadline(deadline)
	if _, err := fmt.Fprintf(conn.conn, "GET %s HTTP/1.1\r\nHost: %s\r\nUser-Agent: stockgate-health\r\nConnection: close\r\n\r\n", path, u.host); err != nil {
		return err
	}
	if err := conn.readHead(); err != nil {
		return err
	}
	if status := conn.answer.StatusCode(); status >= fasthttp.StatusBadRequest {
		return fmt.Errorf("the health check got status %d", status)
	}
	return nil
}
