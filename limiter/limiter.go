// Package limiter answers "may this key go on, and if not, when?" for limits
// that many nodes share. redis_rate decides; a node only remembers its
// refusals, leases tokens from wide limits, and stands in while Redis is away.
package limiter

import (
	"errors"
	"hash/maphash"
	"sync/atomic"
	"time"

	"github.com/go-redis/redis_rate/v10"
	"go.uber.org/zap"

	"stockgate/internal/redispipe"
)

// Check asks for tokens from the bucket that Rule keeps for Key.
type Check struct {
	Rule *Rule
	Key  []byte
	// Cost is the number of tokens. Zero means one, and more than the burst
	// is always refused.
	Cost int
}

func (c *Check) cost() int { return min(max(c.Cost, 1), c.Rule.Limit.Burst+1) }

// Verdict is the answer to a request's checks.
type Verdict struct {
	Allowed bool
	// Busy marks a refusal because too many requests are waiting for Redis.
	Busy bool
	// Rule is the rule that refused, or else the one with the fewest tokens
	// left. It is nil when there were no checks.
	Rule      *Rule
	Remaining int
	// RetryAfter is zero when allowed. ResetAfter is when the bucket is full.
	RetryAfter, ResetAfter time.Duration
}

// and combines an allowed verdict with the next check's.
func (v Verdict) and(next Verdict) Verdict {
	if v.Rule == nil || !next.Allowed || (next.Rule != nil && next.Remaining < v.Remaining) {
		return next
	}
	return v
}

// Stats count checks by what decided them.
type Stats struct {
	Redis      uint64
	Remembered uint64 // refused from memory
	Leased     uint64 // allowed from a lease
	Local      uint64 // decided by this node alone, for want of Redis
	Shed       uint64 // refused as Busy
}

// Limiter is safe for concurrent use. Its memory is fixed when it is made.
type Limiter struct {
	pipe    *redispipe.Pipe
	rates   *redis_rate.Limiter
	batches *batcher // nil on a Cluster, where one script cannot span keys
	log     *zap.Logger

	seed     maphash.Seed // secret, so that nobody can aim a key at another's entry
	started  time.Time
	refusals *refusals
	buckets  *buckets

	redis, remembered, leased, local, shed atomic.Uint64
	nextWarning                            atomic.Int64
}

// moment is the time since the Limiter was made.
type moment = time.Duration

// New returns a Limiter that keeps its buckets in the Redis behind pipe.
func New(pipe *redispipe.Pipe, log *zap.Logger) *Limiter {
	l := &Limiter{
		pipe:     pipe,
		rates:    redis_rate.NewLimiter(pipe),
		log:      log,
		seed:     maphash.MakeSeed(),
		started:  time.Now(),
		refusals: new(refusals),
		buckets:  new(buckets),
	}
	if !pipe.Sharded() {
		l.batches = newBatcher(pipe)
	}
	return l
}

// Stats returns the counts so far.
func (l *Limiter) Stats() Stats {
	return Stats{Redis: l.redis.Load(), Remembered: l.remembered.Load(), Leased: l.leased.Load(), Local: l.local.Load(), Shed: l.shed.Load()}
}

// Refused returns a refusal of one of the checks that still stands. It takes
// no token, no lock and no allocation.
func (l *Limiter) Refused(now time.Time, checks []Check) (Verdict, bool) {
	at := now.Sub(l.started)
	for i := range checks {
		c := &checks[i]
		if until := l.refusals.until(l.hash(c), c.cost()); until > 0 && until > at {
			l.remembered.Add(1)
			return c.Rule.refused(until-at, c.cost()), true
		}
	}
	return Verdict{}, false
}

// Allow charges the checks in order and stops at the first refusal. With
// narrow limits first, a refused client never drains one that others share.
func (l *Limiter) Allow(now time.Time, checks []Check) Verdict {
	if verdict, refused := l.Refused(now, checks); refused {
		return verdict
	}
	at := now.Sub(l.started)
	verdict := Verdict{Allowed: true}
	for len(checks) > 0 && verdict.Allowed {
		if leased, ok := l.fromLease(at, &checks[0]); ok {
			verdict, checks = verdict.and(leased), checks[1:]
			continue
		}
		// Neighbours that also need Redis share the round trip.
		n := 1
		for n < min(len(checks), maxChain) && !l.leasing(at, &checks[n]) {
			n++
		}
		verdict, checks = verdict.and(l.decide(at, checks[:n])), checks[n:]
	}
	return verdict
}

// decide asks Redis about a chain of checks, and judges by itself those that
// Redis did not answer.
func (l *Limiter) decide(at moment, chain []Check) Verdict {
	var space [maxChain]answer
	answers, err := l.ask(chain, space[:0])
	l.redis.Add(uint64(len(answers)))

	verdict := Verdict{Allowed: true}
	for i := 0; i < len(chain) && verdict.Allowed; i++ {
		c := &chain[i]
		switch {
		case i < len(answers):
			verdict = verdict.and(l.record(at, c, answers[i]))
		case errors.Is(err, redispipe.ErrFull):
			// Redis is up, so deciding here would let a crowd multiply its limits.
			l.shed.Add(1)
			return Verdict{Busy: true, Rule: c.Rule, RetryAfter: time.Second, ResetAfter: time.Second}
		default:
			l.warn(at, err)
			verdict = verdict.and(l.decideLocally(at, c))
		}
	}
	return verdict
}

// record keeps what Redis said, so that an outage starts from the bucket's
// last known level and not from a full one.
func (l *Limiter) record(at moment, c *Check, a answer) Verdict {
	hash := l.hash(c)
	verdict := c.Rule.allowed(a.wait)
	if a.refused {
		verdict = c.Rule.refused(a.wait, c.cost())
		l.refusals.remember(hash, c.cost(), at+a.wait)
	}
	b, lock := l.buckets.lock(hash, at)
	defer lock.Unlock()
	b.fullAt = at + verdict.ResetAfter
	b.uses.add(b.seen, c.cost())
	return verdict
}

// decideLocally applies redis_rate's algorithm to this node's copy of a bucket.
func (l *Limiter) decideLocally(at moment, c *Check) Verdict {
	l.local.Add(1)
	hash := l.hash(c)
	b, lock := l.buckets.lock(hash, at)
	defer lock.Unlock()
	reset := max(b.fullAt-b.seen, 0) + c.Rule.price(c.cost())
	if retry := reset - c.Rule.refill; retry > 0 {
		l.refusals.remember(hash, c.cost(), b.seen+retry)
		return c.Rule.refused(retry, c.cost())
	}
	b.fullAt = b.seen + reset
	return c.Rule.allowed(reset)
}

// warn reports, once a minute, an error other than an outage, which the pipe reports.
func (l *Limiter) warn(at moment, err error) {
	next := l.nextWarning.Load()
	if !errors.Is(err, redispipe.ErrDown) && int64(at) >= next && l.nextWarning.CompareAndSwap(next, int64(at+time.Minute)) {
		l.log.Warn("redis did not decide a limit; this node decided alone", zap.Error(err))
	}
}

func (l *Limiter) hash(c *Check) uint64 { return maphash.Bytes(l.seed, c.Key) ^ c.Rule.salt }
