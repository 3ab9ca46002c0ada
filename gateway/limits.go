package gateway

import (
	"cmp"
	"fmt"
	"slices"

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
	byIP
	byRoute
)

var scopes = map[string]scope{"user": byUser, "device": byDevice, "ip": byIP, "route": byRoute}

type limit struct {
	scope scope
	by    string
	limit limiter.Limit
	rule  *limiter.Rule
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

func compileLimit(from LimitConfig) (limit, error) {
	scope, ok := scopes[from.By]
	if !ok {
		return limit{}, setting.Errorf("by", "cannot limit by %q; use user, device, ip or route", from.By)
	}
	rate, err := compileRate(RateConfig{Rate: from.Rate, Burst: from.Burst})
	return limit{scope: scope, by: from.By, limit: rate}, err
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

// limitChecks pairs the route's limits with the client's keys as they stand.
func (c *call) limitChecks() []limiter.Check {
	c.checks = c.checks[:0]
	for i := range c.route.limits {
		var key []byte
		switch c.route.limits[i].scope {
		case byUser:
			key = c.client.UserKey()
		case byDevice:
			key = c.client.Device
		case byIP:
			key = c.client.Address
		case byRoute:
		}
		c.checks = append(c.checks, limiter.Check{Rule: c.route.limits[i].rule, Key: key, Cost: 1})
	}
	return c.checks
}

// knownLimit refuses a client whom Redis has refused already. The identity
// is unverified, but a forger can only get themselves refused.
func (c *call) knownLimit() *stock.Refusal {
	if verdict, refused := c.deps.Limiter.Refused(c.now, c.limitChecks()); refused {
		c.limited = verdict
		return refusalOf(RateLimited)
	}
	return nil
}

func (c *call) applyLimits() *stock.Refusal {
	if c.explaining {
		return c.knownLimit()
	}
	switch verdict := c.deps.Limiter.Allow(c.now, c.limitChecks()); {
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
