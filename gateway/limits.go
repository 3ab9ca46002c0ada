package gateway

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/netip"
	"regexp"
	"slices"

	"stockgate/gateway/extract"
	"stockgate/internal/setting"
	"stockgate/limiter"
	"stockgate/stockd/stock"
)

// scope is what a limit counts by. Narrow scopes are asked first, so that a
// client who is refused never drains a limit that others share.
type scope int

const (
	byUser scope = iota
	byDevice
	byHeader
	byIP
	bySubnet
	bySKU
	byRoute
)

var scopes = map[string]scope{"user": byUser, "device": byDevice, "ip": byIP, "subnet": bySubnet, "sku": bySKU, "route": byRoute}

// A subnet is the smallest range that is routed on its own across the internet.
const subnetBits4, subnetBits6 = 24, 48

type limit struct {
	scope  scope
	by     string
	header extract.Source // with byHeader
	limit  limiter.Limit
	rule   *limiter.Rule
	// The RateLimit-Policy header, and the RateLimit header up to the wait.
	policy, exhausted []byte
}

func compileLimits(from []LimitConfig) ([]limit, error) {
	limits := make([]limit, 0, len(from))
	for i, one := range from {
		compiled, err := compileLimit(one)
		if err == nil && slices.ContainsFunc(limits, func(l limit) bool { return l.by == compiled.by && l.limit == compiled.limit }) {
			err = fmt.Errorf("the limit of %s by %s is listed twice; remove one", one.Rate, one.By)
		}
		if err != nil {
			return nil, setting.At("", i, err)
		}
		limits = append(limits, compiled)
	}
	slices.SortStableFunc(limits, func(a, b limit) int { return cmp.Compare(a.scope, b.scope) })
	return limits, nil
}

var headerLimit = regexp.MustCompile(`^header:[\w-]+$`)

func compileLimit(from LimitConfig) (limit, error) {
	scope, ok := scopes[from.By]
	var header extract.Source
	if headerLimit.MatchString(from.By) {
		scope, ok = byHeader, true
		header, _ = extract.ParseSource(from.By)
	}
	if !ok {
		return limit{}, setting.Errorf("by", "cannot limit by %q; use user, device, ip, subnet, sku, route, or a header such as header:X-Api-Key", from.By)
	}
	rate, err := compileRate(RateConfig{Rate: from.Rate, Burst: from.Burst})
	return limit{scope: scope, by: from.By, header: header, limit: rate}, err
}

func compileRate(from RateConfig) (limiter.Limit, error) {
	rate, err := limiter.ParseRate(from.Rate)
	if err != nil {
		return rate, setting.Under("rate", err)
	}
	if from.Burst != nil {
		if *from.Burst < 1 {
			return rate, setting.Errorf("burst", "must be at least 1 (got %d); leave it out to use the rate's count", *from.Burst)
		}
		rate.Burst = *from.Burst
	}
	return rate, setting.Under("burst", rate.Validate())
}

func (l *limit) bind(to *limiter.Limiter, route string) {
	l.rule = to.Rule(route+"/"+l.by, l.limit)
	l.policy = fmt.Appendf(nil, "%q;q=%d;w=%d", l.by, l.limit.Rate, seconds(l.limit.Period))
	l.exhausted = fmt.Appendf(nil, "%q;r=0;t=", l.by)
}

func (r *rule) limitsUsers() bool { return len(r.limits) > 0 && r.limits[0].scope == byUser }

func (r *rule) checkSKULimits() error {
	namesItems := r.reserve != nil && r.reserve.items != nil
	if !namesItems && slices.ContainsFunc(r.limits, func(l limit) bool { return l.scope == bySKU }) {
		return setting.Errorf("limits", "cannot limit by sku where the request names none; move the limit to a route that has reserve, or that adds to a cart")
	}
	return nil
}

// limitChecks fills c.checks with the route's limits and the client's keys as they stand.
func (c *call) limitChecks() *stock.Refusal {
	c.checks, c.keys = c.checks[:0], c.keys[:0]
	if c.allowed {
		return nil
	}
	for i := range c.route.limits {
		switch l := &c.route.limits[i]; l.scope {
		case byUser:
			c.check(l, c.client.UserKey())
		case byDevice:
			c.check(l, c.client.Device)
		case byHeader:
			value, err := l.header.Value(&c.request)
			if err != nil {
				return unreadable(err)
			}
			c.check(l, c.headerKey(value))
		case byIP:
			c.check(l, c.client.Address)
		case bySubnet:
			c.check(l, c.keep(subnetOf(c.client.IP).AppendTo(c.keys)))
		case bySKU:
			for _, w := range c.wanted {
				c.check(l, c.keep(append(c.keys, w.product.SKU...)))
			}
		case byRoute:
			c.check(l, nil)
		}
	}
	return nil
}

func (c *call) check(l *limit, key []byte) {
	c.checks = append(c.checks, limiter.Check{Rule: l.rule, Key: key, Cost: 1})
}

// keep takes c.keys with one more key on its end, and returns that key.
func (c *call) keep(keys []byte) []byte {
	key := keys[len(c.keys):]
	c.keys = keys
	return key
}

// headerKey is a digest, because the value may be a credential. Requests
// without the header share their address's bucket.
func (c *call) headerKey(value []byte) []byte {
	if len(value) == 0 {
		return c.client.Address
	}
	digest := sha256.Sum256(value)
	return c.keep(base64.RawURLEncoding.AppendEncode(c.keys, digest[:18]))
}

func subnetOf(ip netip.Addr) netip.Prefix {
	if ip.Is6() {
		return netip.PrefixFrom(ip, subnetBits6).Masked()
	}
	return netip.PrefixFrom(ip, subnetBits4).Masked()
}

// knownLimit refuses a client whom Redis has refused already. The identity
// is unverified, but a forger can only get themselves refused.
func (c *call) knownLimit() *stock.Refusal {
	if refusal := c.limitChecks(); refusal != nil {
		return refusal
	}
	if verdict, refused := c.deps.Limiter.Refused(c.now, c.checks); refused {
		c.limited = verdict
		return refusalOf(RateLimited)
	}
	return nil
}

func (c *call) applyLimits() *stock.Refusal {
	if c.explaining {
		return c.knownLimit()
	}
	if refusal := c.limitChecks(); refusal != nil {
		return refusal
	}
	switch verdict := c.deps.Limiter.Allow(c.now, c.checks); {
	case verdict.Allowed:
		return nil
	case verdict.Busy:
		return refusalOf(stock.Busy)
	default:
		c.limited = verdict
		c.suspect()
		return refusalOf(RateLimited)
	}
}
