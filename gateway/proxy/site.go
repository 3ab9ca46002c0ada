package proxy

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"sync/atomic"
	"time"
)

// site is the servers that answer for one host, and their shared cap.
type site struct {
	upstreams []*upstream
	gate      *gate
	turn      atomic.Uint64
}

func (p *Proxy) addSite(urls URLs, roots *x509.CertPool) (*site, error) {
	s := &site{gate: newGate(p.cfg.MaxInFlight)}
	for _, raw := range urls {
		o, err := parseOrigin(raw)
		if err != nil {
			return nil, err
		}
		u := &upstream{origin: o, log: p.log, maxIdle: p.cfg.MaxInFlight}
		if o.secure {
			u.tls = &tls.Config{
				ServerName:         o.name,
				RootCAs:            roots,
				MinVersion:         tls.VersionTLS12,
				ClientSessionCache: tls.NewLRUClientSessionCache(0),
			}
		}
		s.upstreams = append(s.upstreams, u)
	}
	p.sites = append(p.sites, s)
	return s, nil
}

func loadRoots(path string) (*x509.CertPool, error) {
	pem, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("upstream.ca_file: %w", err)
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("upstream.ca_file: %s holds no PEM certificate", path)
	}
	return roots, nil
}

// siteFor returns the site with the most exact name for a Host header, or nil.
func (p *Proxy) siteFor(host []byte) *site {
	if len(p.byHost) == 0 {
		return p.fallback
	}
	if colon := bytes.LastIndexByte(host, ':'); colon > bytes.LastIndexByte(host, ']') {
		host = host[:colon]
	}
	name := bytes.ToLower(bytes.Trim(host, "[]."))
	// A pattern is stored as its suffix: *.example.com as .example.com.
	for len(name) > 0 {
		if s, ok := p.byHost[string(name)]; ok {
			return s
		}
		dot := bytes.IndexByte(name[1:], '.')
		if dot < 0 {
			break
		}
		name = name[dot+1:]
	}
	return p.fallback
}

// reuse says which idle connections will do for a request.
type reuse uint8

const (
	reuseAny     reuse = iota // the request can be sent again if the connection was dead
	reuseChecked              // only one that is seen to be open
	reuseNone
)

// connect returns a connection to the next healthy server that takes one. When
// none does, it tries the others: a wrong health check must not close the shop.
func (s *site) connect(policy reuse, deadline time.Time) (*shopConn, error) {
	var buffer [8]*upstream
	var lastErr error
	for _, u := range s.candidates(buffer[:0]) {
		if conn := u.takeIdle(policy); conn != nil {
			return conn, nil
		}
		if !time.Now().Before(deadline) {
			break
		}
		conn, err := u.dial(context.Background(), deadline)
		if err == nil {
			return conn, nil
		}
		lastErr = err
		if len(s.upstreams) > 1 {
			u.setHealth(err)
		}
	}
	if lastErr == nil {
		lastErr = errLate
	}
	return nil, notSent(lastErr)
}

// candidates appends the healthy servers, each leading in turn, and then the rest.
func (s *site) candidates(dst []*upstream) []*upstream {
	if len(s.upstreams) == 1 {
		return s.upstreams
	}
	var down []*upstream
	for _, u := range s.upstreams {
		if u.down.Load() {
			down = append(down, u)
		} else {
			dst = append(dst, u)
		}
	}
	if len(dst) == 0 {
		dst, down = down, nil
	}
	lead := s.turn.Add(1) % uint64(len(dst))
	dst[0], dst[lead] = dst[lead], dst[0]
	return append(dst, down...)
}
