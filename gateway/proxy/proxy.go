// Package proxy is the gateway's two HTTP sides: the server that clients reach,
// and the way from there to the shop. It decides nothing about a request.
package proxy

import (
	"context"
	"crypto/x509"
	"errors"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/valyala/fasthttp"
	"go.uber.org/zap"
)

// maxBuffered bounds a body that is held whole: a purchase's, its answer's, a lookup's answer's.
const maxBuffered = 8 << 20

// Proxy carries requests to the shop. When a method fails it has written no
// answer: the caller does, with Status.
type Proxy struct {
	cfg     Config
	trusted func(netip.Addr) bool
	log     *zap.Logger
	kept    []string

	sites    []*site
	byHost   map[string]*site
	fallback *site
	streams  streams

	busy, failed atomic.Uint64

	stop    context.CancelFunc
	workers sync.WaitGroup
}

// New starts a proxy. Forwarding headers are passed on only from the peers that trusted accepts.
func New(cfg Config, trusted func(netip.Addr) bool, log *zap.Logger) (*Proxy, error) {
	err := cfg.Validate()
	if err != nil {
		return nil, err
	}
	cfg = cfg.withDefaults()
	var roots *x509.CertPool
	if cfg.CAFile != "" {
		if roots, err = loadRoots(cfg.CAFile); err != nil {
			return nil, err
		}
	}
	p := &Proxy{
		cfg:     cfg,
		trusted: trusted,
		log:     log,
		kept:    slices.Concat(alwaysKept, cfg.Keep),
		byHost:  map[string]*site{},
		streams: streams{limit: cfg.MaxStreams, timeout: cfg.StreamTimeout},
	}
	if len(cfg.Servers) > 0 {
		if p.fallback, err = p.addSite(cfg.Servers, roots); err != nil {
			return nil, err
		}
	}
	for host, urls := range cfg.Hosts {
		if p.byHost[strings.TrimPrefix(host, "*")], err = p.addSite(urls, roots); err != nil {
			return nil, err
		}
	}
	p.startWorkers()
	return p, nil
}

func (p *Proxy) startWorkers() {
	ctx, stop := context.WithCancel(context.Background())
	p.stop = stop
	every := func(interval time.Duration, work func()) {
		p.workers.Go(func() {
			for ctx.Err() == nil {
				work()
				select {
				case <-ctx.Done():
				case <-time.After(interval):
				}
			}
		})
	}
	for _, s := range p.sites {
		for _, u := range s.upstreams {
			every(maxIdleTime, func() { u.closeIdle(maxIdleTime) })
			if len(s.upstreams) == 1 && p.cfg.Health == "" {
				continue
			}
			every(p.cfg.HealthInterval, func() {
				if err := u.checkHealth(ctx, p.cfg.Health); ctx.Err() == nil {
					u.setHealth(err)
				}
			})
		}
	}
}

// Close stops the health checks and closes idle connections. Requests and
// streams run on, so a reload may close the proxy that it replaces at once.
func (p *Proxy) Close() {
	p.stop()
	p.workers.Wait()
	for _, s := range p.sites {
		for _, u := range s.upstreams {
			u.retire()
		}
	}
}

// Timeout is the longest wait for the shop's answer to a request that has been sent.
func (p *Proxy) Timeout() time.Duration { return p.cfg.Timeout }

// Pass carries ordinary traffic. It adds the shop's status and headers to
// ctx.Response; a long body follows after the handler returns, so the caller may
// add headers but must not read the body. No Stockgate-* header is passed on.
func (p *Proxy) Pass(ctx *fasthttp.RequestCtx) error { return p.count(p.pass(ctx)) }

func (p *Proxy) pass(ctx *fasthttp.RequestCtx) error {
	c, err := p.newClientCall(browsing, ctx)
	if err != nil {
		return err
	}
	defer c.free()

	var conn *shopConn
	if length := c.req.Header.ContentLength(); c.req.IsBodyStream() && (length < 0 || length > smallBody) {
		conn, err = c.upload(ctx)
	} else {
		c.upgrade = wantsWebSocket(c.req)
		conn, err = c.send()
	}
	if err != nil {
		return err
	}
	switch length := conn.bodyLength(c.req); {
	case conn.answer.StatusCode() == fasthttp.StatusSwitchingProtocols:
		p.startTunnel(ctx, conn)
	case conn.hasShortBody(length):
		return conn.readWhole(c.req, &ctx.Response)
	default:
		p.startDownload(ctx, conn, length)
	}
	return nil
}

// Purchase sends the request once, and not after deadline, then waits up to
// Timeout for the whole answer and leaves it in ctx.Response. The caller sets
// ReservationHeader first; no other Stockgate-* header is passed on.
func (p *Proxy) Purchase(ctx *fasthttp.RequestCtx, deadline time.Time) error {
	c, err := p.newClientCall(purchase, ctx)
	if err != nil {
		return p.count(err)
	}
	c.sendBy = deadline
	return p.count(c.fetch(&ctx.Response))
}

// Ask makes one of Stockgate's own requests. The URI is a path with its query;
// a Host header, if there is one, chooses the upstream as a client's would.
func (p *Proxy) Ask(req *fasthttp.Request, resp *fasthttp.Response) error {
	c, err := p.newCall(lookup, req)
	if err != nil {
		return p.count(err)
	}
	resp.Reset()
	resp.Header.SetNoDefaultContentType(true)
	return p.count(c.fetch(resp))
}

func (p *Proxy) count(err error) error {
	switch {
	case err == nil:
	case errors.Is(err, ErrBusy):
		p.busy.Add(1)
	case Status(err) >= fasthttp.StatusInternalServerError:
		p.failed.Add(1)
	}
	return err
}

// Stats is the proxy's present load, and its counts since New.
type Stats struct {
	InFlight, Waiting, Streams int
	// Busy requests found no place under the cap; Failed ones got no answer from the shop.
	Busy, Failed uint64
	// Evicted streams were closed to make way for newer ones.
	Evicted uint64
	// Healthy holds each server's state by its URL.
	Healthy map[string]bool
}

// Stats takes a snapshot.
func (p *Proxy) Stats() Stats {
	stats := Stats{
		Streams: p.streams.count(),
		Busy:    p.busy.Load(),
		Failed:  p.failed.Load(),
		Evicted: p.streams.evicted.Load(),
		Healthy: map[string]bool{},
	}
	for _, s := range p.sites {
		inFlight, waiting := s.gate.load()
		stats.InFlight += inFlight
		stats.Waiting += waiting
		for _, u := range s.upstreams {
			stats.Healthy[u.url] = !u.down.Load()
		}
	}
	return stats
}
