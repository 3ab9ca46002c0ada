package gateway

import (
	"fmt"
	"net/url"
	"regexp"

	"stockgate/gateway/identity"
	"stockgate/gateway/proxy"
	"stockgate/gateway/room"
	"stockgate/gateway/route"
	"stockgate/internal/setting"
)

// rules is one config, ready to use. A reload swaps the whole of it.
type rules struct {
	config  *Config
	proxies identity.Proxies
	table   *route.Table
	routes  []*rule
	bots    botRules
	named   map[string]*namedLimit
	rooms   map[string]*room.Room
	cart    *cartReader // nil without a cart block

	// Set by Gateway.Reload; compile leaves out everything that does I/O.
	shop     *proxy.Proxy // nil without an upstream
	identity *identity.Resolver
	unrouted *rule
}

// rule is one route.
type rule struct {
	index     int // in the table
	name      string
	shadow    bool
	limits    []limit
	challenge string
	bans      bool
	room      *room.Room // may be nil
	reserve   *reserver
	refusals  []refusalTemplate
	counts    *counts
}

// guarded reports whether a request must never get past the route unseen.
func (r *rule) guarded() bool { return r.reserve != nil }

// Route names become parts of Redis keys and metric labels.
var routeName = regexp.MustCompile(`^[\pL\pN][\pL\pN _.-]{0,63}$`)

func compile(config *Config) (*rules, error) {
	proxies, err := identity.ParseProxies(config.TrustedProxies)
	if err != nil {
		return nil, setting.Under("trusted_proxies", err)
	}
	if err := config.Upstream.Validate(); err != nil {
		return nil, setting.Under("upstream", err)
	}
	if err := checkIdentity(config); err != nil {
		return nil, setting.Under("identity", err)
	}
	for i, origin := range config.CORSOrigins {
		if parsed, err := url.Parse(origin); err != nil || parsed.Host == "" || origin != parsed.Scheme+"://"+parsed.Host {
			return nil, setting.At("cors_origins", i, fmt.Errorf("%q is not an origin; write it as https://shop.example, with no path", origin))
		}
	}

	compiled := &rules{config: config, proxies: proxies}
	if compiled.bots, err = compileBots(config); err != nil {
		return nil, setting.Under("bots", err)
	}
	if compiled.cart, err = compileCart(config); err != nil {
		return nil, setting.Under("cart", err)
	}
	if compiled.named, err = compileNamedLimits(config.Limits); err != nil {
		return nil, setting.Under("limits", err)
	}
	if compiled.rooms, err = compileRooms(config.WaitingRooms); err != nil {
		return nil, setting.Under("waiting_rooms", err)
	}
	matches := make([]route.Rule, len(config.Routes))
	taken := map[string]bool{}
	for i := range config.Routes {
		r, err := compileRoute(compiled, &config.Routes[i])
		if err == nil && taken[r.name] {
			err = setting.Errorf("name", "another route is named %q; give each its own name, since limits are kept under it", r.name)
		}
		if err != nil {
			return nil, setting.At("routes", i, err)
		}
		taken[r.name] = true
		compiled.routes = append(compiled.routes, r)
		matches[i] = route.Rule{Match: config.Routes[i].Match, Guarded: r.guarded()}
	}
	if err := checkCheckouts(compiled.routes); err != nil {
		return nil, err
	}
	if compiled.table, err = route.NewTable(matches); err != nil {
		return nil, setting.Under("routes", err)
	}
	return compiled, nil
}

func compileRoute(compiled *rules, from *RouteConfig) (*rule, error) {
	if !routeName.MatchString(from.Name) {
		return nil, setting.Errorf("name", "%q cannot name a route; use up to 64 letters, digits, dots, dashes and underscores, as in `name: buy`", from.Name)
	}
	r := &rule{index: len(compiled.routes), name: from.Name, shadow: compiled.config.Shadow || from.Shadow, challenge: from.Challenge, bans: from.Ban}
	var err error
	if r.limits, err = compileLimits(from.Limits); err != nil {
		return nil, setting.Under("limits", err)
	}
	if err := checkBotKeys(from); err != nil {
		return nil, err
	}
	if r.room, err = compiled.roomNamed(from.WaitingRoom); err != nil {
		return nil, err
	}
	if err := checkSettle(compiled.config, from); err != nil {
		return nil, err
	}
	if from.Reserve != nil {
		if r.reserve, err = compileReserve(from.Reserve, from.SettledBy() != ""); err != nil {
			return nil, setting.Under("reserve", err)
		}
		if err := from.Match.CheckNames(r.reserve.items.PathNames()); err != nil {
			return nil, setting.Under("reserve.sku", err)
		}
		if v := r.reserve.verify; v != nil {
			if err := from.Match.CheckNames(v.pathNames()); err != nil {
				return nil, setting.Under("reserve.verify.lookup", err)
			}
		}
	}
	if from.Cart != nil {
		if r.reserve, err = compileStep(compiled.cart, from); err != nil {
			return nil, setting.Under("cart", err)
		}
	}
	if err := r.checkSKULimits(); err != nil {
		return nil, err
	}
	for i, refusal := range from.Refusals {
		template, err := compileRefusal(refusal)
		if err != nil {
			return nil, setting.At("refusals", i, err)
		}
		r.refusals = append(r.refusals, template)
	}
	return r, nil
}
