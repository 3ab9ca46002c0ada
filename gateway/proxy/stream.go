package proxy

import (
	"container/list"
	"errors"
	"sync"
	"sync/atomic"
	"time"
)

// watchInterval is how often a quiet stream looks whether it should end.
const watchInterval = 500 * time.Millisecond

var (
	errClientLeft = errors.New("the client has left")
	errDraining   = errors.New("the server is shutting down")
)

// streams holds the transfers that run at a client's pace, outside the cap on
// requests in flight. When it is full, the one that has been quiet the longest
// makes way: refusing the newcomer would let slow clients shut out quick ones.
type streams struct {
	limit   int
	timeout time.Duration
	evicted atomic.Uint64

	mu   sync.Mutex
	open list.List // of *stream, quietest first
}

// stream ties a client to a connection to the shop, for an upload, a download or a WebSocket.
type stream struct {
	set    *streams
	shop   *shopConn
	client *clientConn // nil when the request came through no Server
	// endless is set for an event stream or a WebSocket, which no shutdown can wait for.
	endless bool
	// tunnel is set when another goroutine reads from the client.
	tunnel bool

	place    *list.Element // nil once it has ended; guarded by set.mu
	lastMove atomic.Int64
}

func (set *streams) add(shop *shopConn, client *clientConn) *stream {
	s := &stream{set: set, shop: shop, client: client}
	s.lastMove.Store(int64(uptime()))
	set.mu.Lock()
	defer set.mu.Unlock()
	if set.open.Len() >= set.limit {
		quietest, _ := set.open.Remove(set.open.Front()).(*stream)
		quietest.place = nil
		quietest.abort()
		set.evicted.Add(1)
	}
	s.place = set.open.PushBack(s)
	return s
}

func (set *streams) count() int {
	set.mu.Lock()
	defer set.mu.Unlock()
	return set.open.Len()
}

// moved records that bytes have passed.
func (s *stream) moved() {
	s.lastMove.Store(int64(uptime()))
	s.set.mu.Lock()
	defer s.set.mu.Unlock()
	if s.place != nil {
		s.set.open.MoveToBack(s.place)
	}
}

// end takes the stream out of its set, and reports whether it was still there.
func (s *stream) end() bool {
	s.set.mu.Lock()
	defer s.set.mu.Unlock()
	if s.place == nil {
		return false
	}
	s.set.open.Remove(s.place)
	s.place = nil
	return true
}

func (s *stream) abort() {
	s.shop.close()
	if s.client != nil {
		s.client.abort()
	}
}

// readShop waits for the shop's next bytes for as long as somebody wants them.
func (s *stream) readShop(p []byte) (int, error) {
	for {
		if s.endless && s.client != nil && s.client.server.draining.Load() {
			return 0, errDraining
		}
		_ = s.shop.conn.SetReadDeadline(time.Now().Add(min(watchInterval, s.set.timeout)))
		n, err := s.shop.conn.Read(p)
		switch {
		case n > 0:
			s.moved()
			return n, nil
		case !isTimeout(err), uptime()-time.Duration(s.lastMove.Load()) >= s.set.timeout:
			return 0, err
		case !s.tunnel && s.client != nil && s.client.hasLeft():
			return 0, errClientLeft
		}
	}
}
