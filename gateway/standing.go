package gateway

import (
	"slices"
	"time"

	"github.com/valyala/fasthttp"

	"stockgate/gateway/lists"
	"stockgate/gateway/strikes"
	"stockgate/limiter"
	"stockgate/stockd/stock"
)

// suspectFor is how long a client stays suspicious after a limit refused it.
const suspectFor = 10 * time.Minute

// conduct is whom this gateway has refused lately.
type conduct struct {
	// pushing counts the refusals that lead to a ban.
	pushing  *strikes.Table
	suspects *strikes.Table
}

func newConduct() conduct { return conduct{strikes.New(), strikes.New()} }

// conduct keeps what shadow mode sees from telling against anybody.
func (c *call) conduct() conduct {
	if c.route.shadow {
		return c.shadowConduct
	}
	return c.realConduct
}

// checkStanding looks the client up in the lists. Before the client is
// verified, being allowed only gets it as far as the verifying.
func (c *call) checkStanding() *stock.Refusal {
	standing, left := c.deps.Lists.Standing(c.now, &c.client, c.route.bans)
	c.allowed = standing == lists.Allowed
	switch standing {
	case lists.Denied, lists.Banned:
		c.limited.RetryAfter = left
		return refusalOf(Banned)
	case lists.Doubted:
		return c.requirePass()
	default:
		return nil
	}
}

// strike counts a refusal against the narrowest identity that the client has
// proved, and bans one that keeps pushing. It returns the refusal to give.
func (c *call) strike(refusal *stock.Refusal) *stock.Refusal {
	if !c.route.bans || refusal.Code != RateLimited || c.allowed || c.explaining {
		return refusal
	}
	c.rules.identity.Recognize(&c.request, &c.client)
	switch {
	case c.sentByAnotherSite():
		c.scratch = append(append(c.scratch[:0], "ip:"...), c.client.Address...)
	case len(c.client.User) > 0:
		c.scratch = append(append(c.scratch[:0], "user:"...), c.client.User...)
	default:
		c.scratch = append(c.scratch[:0], c.client.Device...)
	}
	bots := &c.rules.bots
	if !c.conduct().pushing.Add(c.now, c.scratch, bots.forgiven) {
		return refusal
	}
	if c.dry {
		return refusalOf(Banned)
	}
	if subject, err := lists.ParseSubject(string(c.scratch)); err == nil {
		c.deps.Lists.Ban(c.now, subject, bots.first, bots.longest, "kept pushing on route "+c.route.name)
	}
	return refusal
}

// sentByAnotherSite reports a request that a stranger's page may have made a
// browser send, with its owner's cookies.
func (c *call) sentByAnotherSite() bool {
	return string(c.header().Peek("Sec-Fetch-Site")) == "cross-site" &&
		!slices.Contains(c.rules.config.CORSOrigins, string(c.header().Peek(fasthttp.HeaderOrigin)))
}

// suspect notes a verified client whom a limit has refused, and its address,
// so that dropping a cookie does not clear it. A crowd's limit blames nobody.
func (c *call) suspect() {
	ownLimit := func(l limit) bool { return l.rule == c.limited.Rule && l.scope < bySKU }
	if c.rules.bots.wary && slices.ContainsFunc(c.route.limits, ownLimit) {
		once := limiter.Limit{Rate: 1, Period: suspectFor, Burst: 1}
		c.conduct().suspects.Add(c.now, c.client.UserKey(), once)
		c.conduct().suspects.Add(c.now, c.client.Device, once)
		c.conduct().suspects.Add(c.now, c.client.Address, once)
	}
}

func (c *call) suspicious() bool {
	suspects, then := c.conduct().suspects, c.now.Add(-suspectFor)
	return suspects.Since(then, c.client.UserKey()) || suspects.Since(then, c.client.Device) || suspects.Since(then, c.client.Address)
}
