package limiter

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"hash/maphash"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	maxCount  = 1_000_000_000
	minPeriod = time.Millisecond
	// maxRefill keeps a bucket's arithmetic far from overflow.
	maxRefill = 10 * 365 * 24 * time.Hour
	// maxPlainKey is the longest key that Redis holds unhashed.
	maxPlainKey = 64
)

// Limit is a bucket of Burst tokens that regains Rate of them in each Period.
type Limit struct {
	Rate   int
	Period time.Duration
	Burst  int
}

// ParseRate reads a rate such as "5/10s" or "600/m". The burst is the count.
func ParseRate(text string) (Limit, error) {
	count, per, _ := strings.Cut(text, "/")
	if per == "s" || per == "m" || per == "h" {
		per = "1" + per
	}
	rate, countErr := strconv.Atoi(count)
	period, periodErr := time.ParseDuration(per)
	if countErr != nil || periodErr != nil {
		return Limit{}, fmt.Errorf("%q is not a rate; write a count and a period, such as 5/10s, 100/s, 600/m or 10/24h", text)
	}
	limit := Limit{Rate: rate, Period: period, Burst: rate}
	if err := limit.Validate(); err != nil {
		return Limit{}, fmt.Errorf("%q: %w", text, err)
	}
	return limit, nil
}

// Validate reports a limit that cannot be enforced.
func (l Limit) Validate() error {
	switch {
	case l.Rate < 1 || l.Rate > maxCount:
		return fmt.Errorf("the count is %d; make it from 1 to %d", l.Rate, maxCount)
	case l.Period < minPeriod:
		return fmt.Errorf("the period is %s; make it at least %s", l.Period, minPeriod)
	case l.Burst < 1 || l.Burst > maxCount:
		return fmt.Errorf("the burst is %d; make it from 1 to %d", l.Burst, maxCount)
	case l.Period/time.Duration(l.Rate) > maxRefill/time.Duration(l.Burst):
		return fmt.Errorf("a burst of %d takes over ten years to refill; lower it or raise the rate", l.Burst)
	}
	return nil
}

// Rule is a named limit, with one bucket for each key. It never changes.
type Rule struct {
	Name  string
	Limit Limit

	id       string        // names the rule in Redis
	salt     uint64        // names it in this node's tables
	interval time.Duration // the time in which one token comes back
	refill   time.Duration // the time in which an empty bucket fills
	maxLease int           // zero for a rule that is decided exactly
}

// Rule returns the rule of that name and limit, which must be valid; a zero
// Burst is the Rate. Rules that agree in both share their buckets, on every
// node and across reloads.
func (l *Limiter) Rule(name string, limit Limit) *Rule {
	limit.Burst = cmp.Or(limit.Burst, limit.Rate)
	digest := sha256.Sum256(fmt.Appendf(nil, "%d/%d/%d/%s", limit.Rate, limit.Period, limit.Burst, name))
	interval := max(limit.Period/time.Duration(limit.Rate), 1)
	return &Rule{
		Name:     name,
		Limit:    limit,
		id:       base64.RawURLEncoding.EncodeToString(digest[:9]),
		salt:     maphash.Bytes(l.seed, digest[:]),
		interval: interval,
		refill:   interval * time.Duration(limit.Burst),
		maxLease: maxLease(limit.Burst, interval),
	}
}

// appendKey adds the name of key's bucket in Redis. A key that is long, or
// that could choose its Cluster slot with a hash tag, is replaced by its digest.
func (r *Rule) appendKey(dst, key []byte) []byte {
	dst = append(dst, r.id...)
	if len(key) <= maxPlainKey && !slices.Contains(key, '{') {
		return append(append(dst, ':'), key...)
	}
	digest := sha256.Sum256(key)
	return base64.RawURLEncoding.AppendEncode(append(dst, '#'), digest[:18])
}

// allowed is the verdict for a bucket that will be full after reset.
func (r *Rule) allowed(reset time.Duration) Verdict {
	// Redis's floating point can overstate reset by a hair, which would hide a token.
	slack := min(2*time.Microsecond, r.interval/2)
	return Verdict{Allowed: true, Rule: r, Remaining: int(max(r.refill-reset+slack, 0) / r.interval), ResetAfter: reset}
}

// refused is the verdict for a bucket that will hold cost tokens after retry.
func (r *Rule) refused(retry time.Duration, cost int) Verdict {
	return Verdict{Rule: r, RetryAfter: retry, ResetAfter: retry + r.refill - r.price(cost)}
}

// price is the time in which cost tokens come back.
func (r *Rule) price(cost int) time.Duration { return r.interval * time.Duration(cost) }
