package embedded

import (
	"bytes"
	"context"
	"net"
	"sync"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"
)

const (
	expiryTick = 250 * time.Millisecond
	// pendingWrites holds a pipeline far larger than any that is sent.
	pendingWrites = 1024
)

// memoryRedis is a miniredis that only this process can reach: it has no port.
type memoryRedis struct {
	server *miniredis.Miniredis
	client redis.UniversalClient
	stop   chan struct{}
	clock  sync.WaitGroup
}

func startRedis() *memoryRedis {
	m := &memoryRedis{server: miniredis.NewMiniRedis(), stop: make(chan struct{})}
	m.client = redis.NewClient(&redis.Options{
		Dialer: func(context.Context, string, string) (net.Conn, error) {
			conn, err := m.server.Dial()
			if err != nil {
				return nil, err
			}
			return writeBehind(conn), nil
		},
		// A resent script would take a second token from a limit.
		MaxRetries:               -1,
		ReadTimeout:              30 * time.Second,
		ContextTimeoutEnabled:    true,
		DisableIdentity:          true,
		MaintNotificationsConfig: &maintnotifications.Config{Mode: maintnotifications.ModeDisabled},
	})
	m.clock.Go(m.expireKeys)
	return m
}

// expireKeys moves the clock of miniredis, on which no TTL runs out by itself.
func (m *memoryRedis) expireKeys() {
	ticker := time.NewTicker(expiryTick)
	defer ticker.Stop()
	for {
		select {
		case <-m.stop:
			return
		case <-ticker.C:
			m.server.FastForward(expiryTick)
		}
	}
}

func (m *memoryRedis) close() error {
	close(m.stop)
	m.clock.Wait()
	err := m.client.Close()
	m.server.Close()
	return err
}

// bufferedConn gives an in-memory connection the send buffer that a socket has.
// Without one a long pipeline deadlocks: the client is still writing commands
// while the server waits for it to read the first reply.
type bufferedConn struct {
	net.Conn
	pending chan []byte
	closed  context.Context
	cancel  context.CancelFunc
}

func writeBehind(conn net.Conn) net.Conn {
	closed, cancel := context.WithCancel(context.Background())
	c := &bufferedConn{Conn: conn, pending: make(chan []byte, pendingWrites), closed: closed, cancel: cancel}
	go func() {
		defer func() { _ = c.Close() }()
		for {
			select {
			case <-closed.Done():
				return
			case data := <-c.pending:
				if _, err := conn.Write(data); err != nil {
					return
				}
			}
		}
	}()
	return c
}

func (c *bufferedConn) Write(data []byte) (int, error) {
	select {
	case c.pending <- bytes.Clone(data):
		return len(data), nil
	case <-c.closed.Done():
		return 0, net.ErrClosed
	}
}

// A deadline belongs to the Write that has returned, not to its delivery.
func (c *bufferedConn) SetWriteDeadline(time.Time) error { return nil }

func (c *bufferedConn) SetDeadline(t time.Time) error { return c.SetReadDeadline(t) }

func (c *bufferedConn) Close() error {
	c.cancel()
	return c.Conn.Close()
}
