package limiter

import (
	"context"
	"time"
)

const (
	// minLeasedBurst is where wide limits begin. Below it every token is asked for.
	minLeasedBurst = 100
	leaseLife      = time.Second
	// minLease is the fewest requests that are worth a lease's own round trip.
	minLease = 4
)

// maxLease bounds the tokens that one node holds for one key: a twentieth of
// the burst, and what the bucket regains in half a lease's life. So a slow
// limit such as 500 an hour is exact too.
func maxLease(burst int, interval time.Duration) int {
	tokens := min(burst/20, int(leaseLife/2/interval))
	if burst < minLeasedBurst || tokens < minLease {
		return 0
	}
	return tokens
}

// lease is tokens that Redis has charged and this node has not yet spent.
type lease struct {
	tokens   int32
	renewing bool
	expires  moment
}

// usage estimates the tokens that a key takes here in one lease's life.
type usage struct {
	period          int32
	current, before int32
}

func (u *usage) add(at moment, tokens int) {
	u.turn(at)
	u.current = int32(min(int(u.current)+tokens, maxCount))
}

// expected doubles for a key that has just become busy, so that its leases grow quickly.
func (u *usage) expected(at moment) int {
	u.turn(at)
	if u.before == 0 {
		return 2 * int(u.current)
	}
	return int(max(u.current, u.before))
}

func (u *usage) turn(at moment) {
	switch period := int32(at / leaseLife); period {
	case u.period:
	case u.period + 1:
		*u = usage{period: period, before: u.current}
	default:
		*u = usage{period: period}
	}
}

func (b *bucket) canSpend(cost int) bool {
	return int(b.lease.tokens) >= cost && b.seen < b.lease.expires
}

// nextLease is the size of the lease to take now, or zero. A bucket that is
// under half full is decided token by token: there, tokens left unspent on one
// node would be missed on another.
func (b *bucket) nextLease(rule *Rule, cost int) int {
	size := min(b.uses.expected(b.seen), rule.maxLease)
	if size < minLease*cost || b.lease.renewing || b.fullAt-b.seen > rule.refill/2 {
		return 0
	}
	return size - size%cost
}

// leasing reports whether fromLease is likely to answer c.
func (l *Limiter) leasing(at moment, c *Check) bool {
	if c.Rule.maxLease == 0 {
		return false
	}
	b, lock := l.buckets.lock(l.hash(c), at)
	defer lock.Unlock()
	return b.canSpend(c.cost()) || b.nextLease(c.Rule, c.cost()) > 0
}

// fromLease allows c from this node's lease, which it renews if the key is hot.
// It never refuses: what a lease cannot cover is asked for exactly. Nobody
// waits for another's renewal.
func (l *Limiter) fromLease(at moment, c *Check) (Verdict, bool) {
	if c.Rule.maxLease == 0 {
		return Verdict{}, false
	}
	hash, cost := l.hash(c), c.cost()
	b, lock := l.buckets.lock(hash, at)
	if !b.canSpend(cost) {
		size := b.nextLease(c.Rule, cost)
		if size == 0 || !l.pipe.Healthy() {
			lock.Unlock()
			return Verdict{}, false
		}
		b.lease.renewing = true
		lock.Unlock()
		result, err := l.rates.AllowAtMost(context.Background(), c.redisKey(), c.Rule.redisLimit(), size)
		b, lock = l.buckets.lock(hash, at)
		b.lease.renewing = false
		if err != nil {
			lock.Unlock()
			return Verdict{}, false
		}
		b.lease = lease{tokens: int32(result.Allowed), expires: at + leaseLife}
		b.fullAt = at + result.ResetAfter
	}
	defer lock.Unlock()
	if !b.canSpend(cost) {
		return Verdict{}, false
	}
	b.lease.tokens -= int32(cost)
	b.uses.add(b.seen, cost)
	l.leased.Add(1)
	return c.Rule.allowed(max(b.fullAt-b.seen-c.Rule.price(int(b.lease.tokens)), 0)), true
}
