package proxy

import (
	"crypto/tls"
	"io"
	"net"
	"net/netip"
	"sync/atomic"
	"time"

	"github.com/valyala/fasthttp"
)

// patience is how long the server waits for a client.
type patience struct {
	head    time.Duration // for a request's first byte on a new connection, and then for its whole head
	idle    time.Duration // between requests; longer than the 60 s of common load balancers
	body    time.Duration // the most waiting that a body can have in hand
	perByte time.Duration // the waiting that each byte of a body earns
	write   time.Duration // for each piece of an answer
	linger  time.Duration // for a refused client to stop sending
}

var defaultPatience = patience{
	head:    10 * time.Second,
	idle:    75 * time.Second,
	body:    30 * time.Second,
	perByte: time.Second / 500,
	write:   60 * time.Second,
	linger:  2 * time.Second,
}

type phase uint8

const (
	awaitingRequest phase = iota
	readingHead
	readingBody
	tunnelling
)

// clientConn bounds how long a client may keep the server waiting. It moves
// the socket's deadlines only when they are off by more than a sixteenth, so
// a busy connection touches no timer.
type clientConn struct {
	net.Conn
	server *Server
	peer   netip.Addr

	phase     phase
	allowance time.Duration // the waiting that is left in this phase
	readDue   time.Duration
	writeDue  time.Duration

	request   *fasthttp.RequestCtx
	headBytes int         // read since the header's buffers were last dropped
	unread    atomic.Bool // the client may still be sending

	received int // bytes of this request
	lastRead int
	passing  bool         // the rest of it is streamed or thrown away, and not charged
	charged  atomic.Int64 // to the server's heavyBudget
}

func newClientConn(conn net.Conn, server *Server) *clientConn {
	return &clientConn{Conn: conn, server: server, peer: peerAddress(conn.RemoteAddr()), allowance: server.patience.head}
}

// secureClientConn has the methods by which fasthttp recognises TLS.
type secureClientConn struct {
	*clientConn
	tls *tls.Conn
}

func (c *secureClientConn) ConnectionState() tls.ConnectionState { return c.tls.ConnectionState() }

func (c *secureClientConn) Handshake() error {
	_ = c.tls.SetDeadline(time.Now().Add(c.allowance))
	return c.tls.Handshake()
}

// clientOf returns nil for a connection that no Server accepted.
func clientOf(conn net.Conn) *clientConn {
	switch conn := conn.(type) {
	case *clientConn:
		return conn
	case *secureClientConn:
		return conn.clientConn
	}
	return nil
}

// Peer is the address that the request's connection comes from. A client on a
// Unix socket counts as 127.0.0.1.
func Peer(ctx *fasthttp.RequestCtx) netip.Addr {
	if client := clientOf(ctx.Conn()); client != nil {
		return client.peer
	}
	return peerAddress(ctx.RemoteAddr())
}

func peerAddress(addr net.Addr) netip.Addr {
	if tcp, ok := addr.(*net.TCPAddr); ok {
		return tcp.AddrPort().Addr().Unmap().WithZone("")
	}
	return netip.AddrFrom4([4]byte{127, 0, 0, 1})
}

func followState(conn net.Conn, state fasthttp.ConnState) {
	switch client := clientOf(conn); state {
	case fasthttp.StateActive:
		client.phase, client.allowance = readingHead, client.server.patience.head
	case fasthttp.StateIdle:
		client.endRequest()
	default:
	}
}

func (c *clientConn) beginRequest(ctx *fasthttp.RequestCtx) {
	c.phase, c.allowance, c.request = readingBody, c.server.patience.body, ctx
	if length := ctx.Request.Header.ContentLength(); length > smallBody || length == chunked {
		c.unread.Store(true)
	}
}

func (c *clientConn) endRequest() {
	c.phase, c.allowance = awaitingRequest, c.server.patience.idle
	// The last read may have brought a part of the next request.
	c.received, c.passing = c.lastRead, false
	if c.unread.Load() {
		c.unread.Store(false)
	}
	c.trimBodies()
}

func (c *clientConn) Read(p []byte) (int, error) {
	if c.phase == tunnelling {
		return c.Conn.Read(p)
	}
	if c.phase == awaitingRequest {
		c.received = 0
	}
	if !c.charge() {
		return 0, errCrowded
	}
	start := uptime()
	if moveDue(&c.readDue, start, c.allowance) {
		_ = c.Conn.SetReadDeadline(epoch.Add(c.readDue))
	}
	n, err := c.Conn.Read(p)
	c.received, c.lastRead = c.received+n, n
	if c.phase == awaitingRequest {
		if err != nil && isTimeout(err) {
			err = io.EOF // Nothing was asked, so nothing is answered.
		}
		return n, err
	}
	c.allowance -= uptime() - start
	if c.phase == readingBody {
		c.allowance = min(c.allowance+time.Duration(n)*c.server.patience.perByte, c.server.patience.body)
	}
	return n, err
}

func (c *clientConn) Write(p []byte) (int, error) {
	written := 0
	for written < len(p) {
		if moveDue(&c.writeDue, uptime(), c.server.patience.write) {
			_ = c.Conn.SetWriteDeadline(epoch.Add(c.writeDue))
		}
		n, err := c.Conn.Write(p[written:min(written+2*pieceSize, len(p))])
		written += n
		if err != nil {
			return written, err
		}
	}
	return written, nil
}

// The connection keeps its own deadlines: one that was cleared from outside would leave a wait unbounded.
func (c *clientConn) SetDeadline(time.Time) error      { return nil }
func (c *clientConn) SetReadDeadline(time.Time) error  { return nil }
func (c *clientConn) SetWriteDeadline(time.Time) error { return nil }

// Close first lets a client that is still sending read its answer: closing on
// unread bytes resets the connection, which can destroy the answer on its way.
func (c *clientConn) Close() error {
	defer c.server.forget(c)
	c.refund()
	if c.unread.Swap(false) {
		closeWrite(c.Conn)
		_ = c.Conn.SetReadDeadline(time.Now().Add(c.server.patience.linger))
		_, _ = io.Copy(io.Discard, socketOf(c.Conn))
	}
	return c.Conn.Close()
}

// abort ends the connection at once, from any goroutine.
func (c *clientConn) abort() { _ = socketOf(c.Conn).Close() }

// hasLeft reports whether the client has hung up. Under TLS its farewell is one more record to read.
func (c *clientConn) hasLeft() bool {
	socket := socketOf(c.Conn)
	state := peek(socket)
	return state == socketClosed || (state == socketHasData && socket != c.Conn)
}

var epoch = time.Now()

// uptime reads the monotonic clock alone, at half the cost of time.Now.
func uptime() time.Duration { return time.Since(epoch) }

// moveDue sets due to now+wait and reports true, unless it is nearly that already.
func moveDue(due *time.Duration, now, wait time.Duration) bool {
	if early := now + wait - *due; early >= 0 && early < wait/16 {
		return false
	}
	*due = now + wait
	return true
}
