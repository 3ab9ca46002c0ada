package proxy

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/valyala/fasthttp"
	"go.uber.org/zap"
)

const acceptPause = 50 * time.Millisecond

// ServerOptions are the parts of a Server that its owner supplies.
type ServerOptions struct {
	// OnError writes the answer to a request that could not be read (400, 408,
	// 431, 503) or whose handler panicked (500). The default is plain text.
	OnError func(ctx *fasthttp.RequestCtx, status int, detail string)
	Log     *zap.Logger
}

// Server serves HTTP/1.1 to the public, with bounds on every client's time and memory.
type Server struct {
	http     *fasthttp.Server
	handler  fasthttp.RequestHandler
	onError  func(ctx *fasthttp.RequestCtx, status int, detail string)
	log      *zap.Logger
	patience patience

	draining atomic.Bool
	open     atomic.Int64
	heavy    atomic.Int64 // bytes charged to heavyBudget

	mu        sync.Mutex
	listeners []net.Listener
	clients   map[*clientConn]struct{}
}

// NewServer returns a server for handler. Request bodies reach it as streams.
func NewServer(handler fasthttp.RequestHandler, options ServerOptions) *Server {
	s := &Server{
		handler:  handler,
		onError:  options.OnError,
		log:      options.Log,
		patience: defaultPatience,
		clients:  map[*clientConn]struct{}{},
	}
	if s.onError == nil {
		s.onError = func(ctx *fasthttp.RequestCtx, status int, detail string) { ctx.Error(detail, status) }
	}
	if s.log == nil {
		s.log = zap.NewNop()
	}
	// No timeout is set here: clientConn keeps the deadlines, at less cost.
	s.http = &fasthttp.Server{
		Handler:                      s.handle,
		ErrorHandler:                 s.refuseUnreadable,
		HeaderReceived:               limitHeaders,
		ConnState:                    followState,
		Logger:                       debugLog{s.log.Sugar()},
		Concurrency:                  maxConnections,
		ReadBufferSize:               maxRequestHead,
		StreamRequestBody:            true,
		DisablePreParseMultipartForm: true,
		NoDefaultServerHeader:        true,
		NoDefaultContentType:         true,
		SecureErrorLogMessage:        true,
		CloseOnShutdown:              true,
		LazyRequestTime:              true,
	}
	return s
}

// Serve accepts connections until Shutdown, and then returns nil.
func (s *Server) Serve(listener net.Listener) error {
	s.mu.Lock()
	s.listeners = append(s.listeners, listener)
	s.mu.Unlock()
	if s.draining.Load() {
		_ = listener.Close()
		return nil
	}
	return s.http.Serve(&clientListener{Listener: listener, server: s})
}

// Shutdown stops accepting, ends event streams and WebSockets, and waits for
// the other requests. When ctx ends first, it cuts them off and returns its error.
func (s *Server) Shutdown(ctx context.Context) error {
	s.draining.Store(true)
	s.mu.Lock()
	for _, listener := range s.listeners {
		_ = listener.Close()
	}
	s.mu.Unlock()

	err := s.http.ShutdownWithContext(ctx)
	// fasthttp does not wait for the connections that were taken over from it.
	for err == nil && s.open.Load() > 0 {
		select {
		case <-ctx.Done():
			err = ctx.Err()
		case <-time.After(10 * time.Millisecond):
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for client := range s.clients {
		client.abort()
	}
	return err
}

// Connections is the number of clients that are connected now.
func (s *Server) Connections() int { return int(s.open.Load()) }

func (s *Server) handle(ctx *fasthttp.RequestCtx) {
	defer s.recoverPanic(ctx)
	client := clientOf(ctx.Conn())
	client.beginRequest(ctx)
	s.handler(ctx)
	// Nobody knows how much is left of an unread chunked body, so the client
	// is told now that this connection takes no further request.
	if ctx.Request.IsBodyStream() && ctx.Request.Header.ContentLength() == chunked {
		ctx.SetConnectionClose()
	}
	client.passing = true
	client.refund()
	client.trimHeader()
}

func (s *Server) recoverPanic(ctx *fasthttp.RequestCtx) {
	if cause := recover(); cause != nil {
		s.log.Error("a request panicked", zap.Any("panic", cause), zap.Stack("stack"))
		s.fail(ctx, fasthttp.StatusInternalServerError, "The gateway failed on this request.")
	}
}

func (s *Server) refuseUnreadable(ctx *fasthttp.RequestCtx, err error) {
	clientOf(ctx.Conn()).unread.Store(true)
	_, tooLarge := errors.AsType[*fasthttp.ErrSmallBuffer](err)
	switch {
	case tooLarge:
		s.fail(ctx, fasthttp.StatusRequestHeaderFieldsTooLarge, fmt.Sprintf("The request line and headers exceed %d KiB.", maxRequestHead>>10))
	case string(ctx.Request.Header.RequestURI()) == tooManyHeaders:
		s.fail(ctx, fasthttp.StatusRequestHeaderFieldsTooLarge, fmt.Sprintf("The request has more than %d headers.", maxHeaders))
	case errors.Is(err, errCrowded):
		s.fail(ctx, fasthttp.StatusServiceUnavailable, "Too many large requests are arriving at once.")
	case isTimeout(err):
		s.fail(ctx, fasthttp.StatusRequestTimeout, "The request arrived too slowly.")
	default:
		s.fail(ctx, fasthttp.StatusBadRequest, "The request is not valid HTTP/1.1.")
	}
}

func (s *Server) fail(ctx *fasthttp.RequestCtx, status int, detail string) {
	ctx.Response.Reset()
	s.onError(ctx, status, detail)
	ctx.SetConnectionClose()
}

func (s *Server) track(client *clientConn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.clients[client] = struct{}{}
	s.open.Store(int64(len(s.clients)))
}

func (s *Server) forget(client *clientConn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.clients, client)
	s.open.Store(int64(len(s.clients)))
}

type clientListener struct {
	net.Listener
	server *Server
}

// Accept outlasts a shortage of file descriptors, on which fasthttp would stop serving for good.
func (l *clientListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	for errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE) || errors.Is(err, syscall.ENOBUFS) || errors.Is(err, syscall.ENOMEM) {
		l.server.log.Warn("cannot accept a connection; raise the limit on open files", zap.Error(err))
		time.Sleep(acceptPause)
		conn, err = l.Listener.Accept()
	}
	if err != nil {
		return nil, err
	}
	client := newClientConn(conn, l.server)
	l.server.track(client)
	if secure, ok := conn.(*tls.Conn); ok {
		return &secureClientConn{clientConn: client, tls: secure}, nil
	}
	return client, nil
}

// Close has nothing left to do: Shutdown closes the listener itself, since
// fasthttp may not have heard of it yet.
func (l *clientListener) Close() error { return nil }

// debugLog takes fasthttp's remarks, which any client can provoke.
type debugLog struct{ log *zap.SugaredLogger }

func (l debugLog) Printf(format string, args ...any) { l.log.Debugf(format, args...) }
