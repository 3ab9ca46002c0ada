package proxy

import (
	"bufio"
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/valyala/fasthttp"
	"go.uber.org/zap"
)

// testPatience bounds every wait in a test that is failing.
const testPatience = 30 * time.Second

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s:\n got %#v\nwant %#v", what, got, want)
	}
}

func await[T any](t *testing.T, what string, events <-chan T) T {
	t.Helper()
	select {
	case event := <-events:
		return event
	case <-time.After(testPatience):
		t.Fatalf("waited in vain for %s", what)
		panic("unreachable")
	}
}

// rig is a Server in front of a Proxy. Paths under /buy are purchases, /refuse
// is answered unread, and a failure says in a header whether it was sent.
type rig struct {
	t      *testing.T
	proxy  *Proxy
	server *Server
	addr   string
}

type rigOptions struct {
	Config
	trusted  bool
	listen   string
	tls      TLSConfig
	patience *patience
}

func inFrontOf(t *testing.T, urls ...string) *rig {
	return newRig(t, rigOptions{Config: Config{Servers: urls}})
}

func newRig(t *testing.T, options rigOptions) *rig {
	t.Helper()
	if options.listen == "" {
		options.listen = "127.0.0.1:0"
	}
	r := &rig{t: t, proxy: must(New(options.Config, func(netip.Addr) bool { return options.trusted }, zap.NewNop()))}
	r.server = NewServer(r.handle, ServerOptions{OnError: func(ctx *fasthttp.RequestCtx, status int, detail string) {
		ctx.Error("OnError: "+detail, status)
	}})
	if options.patience != nil {
		r.server.patience = *options.patience
	}
	listener := must(Listen(options.listen, options.tls))
	r.addr = listener.Addr().String()
	served := make(chan error, 1)
	go func() { served <- r.server.Serve(listener) }()
	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), 50*time.Millisecond)
		defer cancel()
		_ = r.server.Shutdown(ctx)
		equal(t, "Serve's result", await(t, "Serve to return", served), nil)
		r.proxy.Close()
	})
	return r
}

func (r *rig) handle(ctx *fasthttp.RequestCtx) {
	var err error
	switch path := string(ctx.Path()); {
	case path == "/refuse":
		ctx.SetStatusCode(http.StatusTooManyRequests)
	case path == "/panic":
		panic("a bug")
	case path == "/buy/late":
		err = r.proxy.Purchase(ctx, time.Now())
	case strings.HasPrefix(path, "/buy"):
		ctx.Request.Header.Set(ReservationHeader, "r1")
		err = r.proxy.Purchase(ctx, time.Now().Add(testPatience))
		if ctx.Response.IsBodyStream() {
			panic("a purchase's answer must be buffered")
		}
	default:
		err = r.proxy.Pass(ctx)
	}
	if err != nil {
		ctx.Error(err.Error(), Status(err))
	}
}

// wire is one raw connection, from either end.
type wire struct {
	net.Conn
	in *bufio.Reader
}

func newWire(t *testing.T, conn net.Conn) *wire {
	t.Cleanup(func() { _ = conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(testPatience))
	return &wire{Conn: conn, in: bufio.NewReader(conn)}
}

func (r *rig) dial() *wire { return newWire(r.t, must(net.Dial("tcp", r.addr))) }

// send writes text with CRLF line ends.
func (w *wire) send(text string) *wire {
	_, _ = io.WriteString(w, strings.ReplaceAll(text, "\n", "\r\n"))
	return w
}

// head reads up to the empty line, and returns it with plain line ends.
func (w *wire) head() string {
	var head strings.Builder
	for {
		line, err := w.in.ReadString('\n')
		if err != nil || line == "\r\n" {
			return strings.ReplaceAll(head.String(), "\r\n", "\n")
		}
		head.WriteString(line)
	}
}

func (w *wire) take(n int) string {
	text := make([]byte, n)
	n, _ = io.ReadFull(w.in, text)
	return string(text[:n])
}

// ended reports whether the other side ends the connection, whatever it sends first.
func (w *wire) ended() bool {
	_, err := io.Copy(io.Discard, w.in)
	return !isTimeout(err)
}

type reply struct {
	status  int
	header  http.Header
	trailer http.Header
	body    string
	closing bool
	err     error
}

func (w *wire) reply() reply {
	response, err := http.ReadResponse(w.in, nil)
	if err != nil {
		return reply{err: err}
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return reply{response.StatusCode, response.Header, response.Trailer, string(body), response.Close, err}
}

func get(target string) string { return "GET " + target + " HTTP/1.1\nHost: shop.test\n\n" }

func (r *rig) do(request string) reply { return r.dial().send(request).reply() }

func (r reply) notSent() bool { return strings.Contains(r.body, ErrNotSent.Error()) }

func shop(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func says(text string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, text) }
}

// rawShop lets a test play the shop byte by byte.
type rawShop struct {
	t     *testing.T
	url   string
	conns chan net.Conn
}

func newRawShop(t *testing.T) *rawShop {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { _ = listener.Close() })
	s := &rawShop{t: t, url: "http://" + listener.Addr().String(), conns: make(chan net.Conn, 64)}
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			s.conns <- conn
		}
	}()
	return s
}

func (s *rawShop) accept() *wire {
	return newWire(s.t, await(s.t, "a connection to the shop", s.conns))
}

// through sends a request by way of r, and returns both ends and the head that the shop got.
func (s *rawShop) through(r *rig, request string) (client, shop *wire, head string) {
	client = r.dial().send(request)
	shop = s.accept()
	return client, shop, shop.head()
}

// rawRig is a rig in front of a rawShop.
func rawRig(t *testing.T, options rigOptions) (*rig, *rawShop) {
	s := newRawShop(t)
	options.Servers = URLs{s.url}
	return newRig(t, options), s
}

const answerOK = "HTTP/1.1 200 OK\nContent-Length: 2\n\nok"
