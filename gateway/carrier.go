package gateway

import (
	"cmp"
	"fmt"
	"slices"

	"stockgate/gateway/identity"
	"stockgate/internal/setting"
	"stockgate/stockd/stock"
)

// What forward-auth cannot carry out. Each says what the operator must change.
var (
	notRelayable = &stock.Refusal{Code: Misdirected,
		Detail: "Stockgate answers this request itself, which forward-auth cannot relay; have the proxy send it to the sidecar under /serve"}
	neverSettled = &stock.Refusal{Code: stock.BadRequest,
		Detail: "forward-auth never learns the shop's answer, so this reservation could not be settled; add `settle: api` to the route, or use a plugin"}
	needsPlugin = &stock.Refusal{Code: stock.BadRequest,
		Detail: "a cart stays locked until the shop answers, which forward-auth never learns; use a plugin or the reverse proxy"}
	needsUser = &stock.Refusal{Code: Unidentified, Detail: "a guest cannot reserve through forward-auth"}
)

// SettledBy is the route's settle key, wherever it is written.
func (r *RouteConfig) SettledBy() string {
	if r.Reserve == nil {
		return r.Settle
	}
	return cmp.Or(r.Reserve.Settle, r.Settle)
}

func checkSettle(config *Config, route *RouteConfig) error {
	way, key := route.SettledBy(), "reserve.settle"
	if route.Settle != "" {
		key = "settle"
	}
	isUser := func(source identity.UserSource) bool { return !source.Guest }
	switch {
	case way == "":
	case route.Cart != nil:
		return setting.Errorf(key, "cannot put a cart behind forward-auth: its lock needs the shop's answer; remove settle, and use a plugin or the reverse proxy")
	case route.Reserve == nil:
		return setting.Errorf(key, "this route reserves nothing, so there is nothing to settle; remove settle, or add reserve")
	case route.Settle != "" && route.Settle != way:
		return setting.Errorf(key, "is %s here and %s under reserve; keep one", route.Settle, way)
	case way != "api" && way != "webhook" && way != "poll":
		return setting.Errorf(key, "must be api, webhook or poll (got %q)", way)
	case route.Reserve.Then != "respond" && !route.Reserve.ReadsAnswer() && !slices.ContainsFunc(config.Identity.User, isUser):
		return setting.Errorf(key, "reserving behind forward-auth needs a verified user, or requests that the shop turns down could hold all the stock; add identity.user, or use `then: check` without settle")
	}
	return nil
}

// checkCarrier refuses a purchase that the caller could not see through. It
// comes before the limits, which a request that is sent again would pay twice.
func (c *call) checkCarrier() *stock.Refusal {
	switch r := c.route.reserve; {
	case !c.forwardAuth || r == nil || r.checkOnly || c.dry:
		return nil
	case r.respond:
		return notRelayable
	case !r.settled:
		return neverSettled
	}
	return nil
}

// Resume rebuilds the verdict for a purchase that any gateway let through, so
// that this one can Settle it.
func (g *Gateway) Resume(purchase Purchase) (*Verdict, error) {
	rules := g.rules.Load()
	at := slices.IndexFunc(rules.routes, func(r *rule) bool { return r.name == purchase.Route && r.guarded() })
	if at < 0 {
		return nil, fmt.Errorf("this gateway has no reserving route named %q", purchase.Route)
	}
	return &Verdict{Action: Forward, Purchase: purchase, rules: rules, route: rules.routes[at]}, nil
}

// TrustedProxies are the ones of the config in force.
func (g *Gateway) TrustedProxies() identity.Proxies { return g.rules.Load().proxies }

// MimicsIdentity reports whether a shop could take the header key for an
// identity header that it is not.
func (g *Gateway) MimicsIdentity(key []byte) bool { return g.rules.Load().identity.Mimics(key) }
