// Package sidecar serves the gateway's decision to a proxy that a shop already
// runs. It only translates: docs/sidecar.md describes each call.
//
// The path alone chooses the call. A proxy passes on the client's headers, and
// some its query, so neither may change how a request is understood.
package sidecar

import (
	"bytes"
	"net/netip"

	"github.com/valyala/fasthttp"

	"stockgate/gateway"
	"stockgate/gateway/identity"
	"stockgate/gateway/proxy"
	"stockgate/internal/setting"
	"stockgate/internal/sign"
	"stockgate/stockd/stock"
)

// Config is the `sidecar:` key.
type Config struct {
	Listen string `yaml:"listen"`
	// Applications may call /limit, and are trusted with nothing else.
	Applications []string `yaml:"applications"`
}

// Validate reports the first mistake in the config.
func (c *Config) Validate() error {
	_, err := identity.ParseProxies(c.Applications)
	return setting.Under("applications", err)
}

// thisMachine may call when no proxy is listed: that is where a sidecar's
// proxy runs, and a listener on 0.0.0.0 is then still closed to the network.
var thisMachine = identity.Proxies{netip.MustParsePrefix("127.0.0.0/8"), netip.MustParsePrefix("::1/128")}

// Sidecar is the handler of the sidecar's listener.
type Sidecar struct {
	gateway      *gateway.Gateway
	applications identity.Proxies
	tickets      *sign.Signer
}

// New returns a Sidecar. Those that share secret take each other's reports.
func New(config *Config, g *gateway.Gateway, secret []byte) (*Sidecar, error) {
	applications, err := identity.ParseProxies(config.Applications)
	if err != nil {
		return nil, err
	}
	return &Sidecar{gateway: g, applications: applications, tickets: sign.New(secret, "plugin report")}, nil
}

// Handle serves one call.
func (s *Sidecar) Handle(ctx *fasthttp.RequestCtx) {
	call, rest := splitTarget(ctx.Request.Header.RequestURI())
	peer, callers := proxy.Peer(ctx), s.gateway.TrustedProxies()
	if len(callers) == 0 {
		callers = thisMachine
	}
	if !callers.Contains(peer) && (string(call) != "/limit" || !s.applications.Contains(peer)) {
		s.gateway.Refuse(ctx, stock.Refuse(gateway.Untrusted, "%s may not call the sidecar; list it in trusted_proxies", peer))
		return
	}
	prefixed := len(rest) > 0 && rest[0] == '/'
	switch string(call) {
	case "/check":
		if prefixed {
			s.checkForEnvoy(ctx, rest)
		} else {
			s.check(ctx)
		}
	case "/auth-request":
		s.checkForNginx(ctx)
	case "/answer":
		s.unpackAnswer(ctx)
	case "/serve":
		s.serve(ctx, rest)
	case "/decide":
		s.decide(ctx, string(rest) == "/large")
	case "/report":
		s.report(ctx, string(rest))
	case "/limit":
		s.limit(ctx)
	default:
		s.gateway.Refuse(ctx, stock.Refuse(stock.NotFound, "the sidecar has no such call; forward-auth is at /check"))
	}
}

// splitTarget cuts a request target after its first segment. Nothing is
// decoded or resolved, so a client's "/../" cannot lead to another call.
func splitTarget(target []byte) (call, rest []byte) {
	for i := 1; i < len(target); i++ {
		if target[i] == '/' || target[i] == '?' {
			return target[:i], target[i:]
		}
	}
	return target, nil
}

// peerOf is the peer that the gateway is told of. Callers that it does not
// trust still speak for their clients, who would otherwise share one address.
func (s *Sidecar) peerOf(ctx *fasthttp.RequestCtx) netip.Addr {
	peer := proxy.Peer(ctx)
	if len(s.gateway.TrustedProxies()) > 0 {
		return peer
	}
	if string(ctx.Request.Header.Peek(fasthttp.HeaderXForwardedProto)) == "https" {
		ctx.Request.URI().SetScheme("https")
	}
	return thisMachine.ClientOf(&ctx.Request.Header, peer)
}

// serve answers the request itself, as the reverse proxy would.
func (s *Sidecar) serve(ctx *fasthttp.RequestCtx, target []byte) {
	if !bytes.HasPrefix(target, []byte("/")) {
		s.gateway.Refuse(ctx, stock.Refuse(stock.BadRequest, "the client's path must follow /serve"))
		return
	}
	ctx.Request.SetRequestURIBytes(target)
	s.gateway.HandleFrom(ctx, s.peerOf(ctx))
}
