package gateway

import (
	"maps"
	"slices"
	"time"

	"stockgate/internal/setting"
	"stockgate/limiter"
	"stockgate/stockd/stock"
)

const maxLimitKeyBytes = 512

// namedLimit is one of the top-level limits, which applications ask about.
type namedLimit struct {
	limit limiter.Limit
	rule  *limiter.Rule
}

func compileNamedLimits(from map[string]RateConfig) (map[string]*namedLimit, error) {
	named := make(map[string]*namedLimit, len(from))
	for _, name := range slices.Sorted(maps.Keys(from)) {
		if !routeName.MatchString(name) {
			return nil, setting.Errorf(name, "cannot name a limit; use up to 64 letters, digits, dots, dashes and underscores")
		}
		limit, err := compileRate(from[name])
		if err != nil {
			return nil, setting.Under(name, err)
		}
		named[name] = &namedLimit{limit: limit}
	}
	return named, nil
}

// No route's limit has a colon in its name, so the two never share a bucket.
func (n *namedLimit) bind(to *limiter.Limiter, name string) { n.rule = to.Rule("named:"+name, n.limit) }

// Limit takes cost tokens from the bucket that a named limit keeps for key.
func (g *Gateway) Limit(name string, key []byte, cost int) (limiter.Verdict, *stock.Refusal) {
	named := g.rules.Load().named[name]
	switch {
	case named == nil:
		return limiter.Verdict{}, stock.Refuse(stock.NotFound, "no limit is named %.64q; add it under the top-level key limits", name)
	case len(key) == 0 || len(key) > maxLimitKeyBytes:
		return limiter.Verdict{}, stock.Refuse(stock.BadRequest, "key must have 1 to %d bytes", maxLimitKeyBytes)
	case cost < 1 || cost > named.limit.Burst:
		return limiter.Verdict{}, stock.Refuse(stock.BadRequest, "cost must be from 1 to the limit's burst, %d (got %d)", named.limit.Burst, cost)
	}
	return g.deps.Limiter.Allow(time.Now(), []limiter.Check{{Rule: named.rule, Key: key, Cost: cost}}), nil
}
