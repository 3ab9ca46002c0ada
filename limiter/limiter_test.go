package limiter

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/zap"

	"stockgate/internal/redispipe"
	"stockgate/internal/testenv"
)

var background = context.Background()

// newNode is one gateway's limiter. Its patience keeps a starved test server
// from counting as an outage.
func newNode(tb testing.TB, url string) *Limiter {
	tb.Helper()
	separator := "?"
	if strings.Contains(url, "?") {
		separator = "&"
	}
	return newNodeWith(tb, url+separator+"read_timeout="+testenv.Patience.String(), redispipe.Options{Timeout: testenv.Patience})
}

func newNodeWith(tb testing.TB, url string, options redispipe.Options) *Limiter {
	tb.Helper()
	client, err := redispipe.Open(url, zap.NewNop())
	if err != nil {
		tb.Fatal(err)
	}
	pipe, err := redispipe.New(client, options)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() {
		pipe.Close()
		_ = client.Close()
	})
	return New(pipe, zap.NewNop())
}

func check(l *Limiter, name, rate, key string) Check {
	limit, err := ParseRate(rate)
	if err != nil {
		panic(err)
	}
	return Check{Rule: l.Rule(name, limit), Key: []byte(key)}
}

func allow(l *Limiter, checks ...Check) Verdict { return l.Allow(time.Now(), checks) }

// crowd runs n requests at once and counts those that were allowed.
func crowd(n int, request func(i int) Verdict) int {
	var allowed atomic.Int64
	var wg sync.WaitGroup
	for i := range n {
		wg.Go(func() {
			if request(i).Allowed {
				allowed.Add(1)
			}
		})
	}
	wg.Wait()
	return int(allowed.Load())
}

func TestSharedLimits(t *testing.T) {
	cases := map[string]func(t *testing.T, a, b *Limiter){
		"exact over two nodes whose clocks differ": exactOverTwoNodes,
		"a refused client drains no shared limit":  refusedClientDrainsNothing,
		"a whole burst passes at once":             wholeBurstPasses,
		"verdicts count down":                      verdictsCountDown,
		"costs":                                    costs,
		"keys never share a bucket":                keysStayApart,
		"more checks than one round trip takes":    longChain,
	}
	for store, start := range testenv.RedisKinds() {
		t.Run(store, func(t *testing.T) {
			t.Parallel()
			url := start(t)
			for name, run := range cases {
				t.Run(name, func(t *testing.T) {
					a, b := newNode(t, url), newNode(t, url)
					run(t, a, b)
					if local := a.Stats().Local + b.Stats().Local; local != 0 {
						t.Errorf("%d checks were decided without Redis", local)
					}
				})
			}
		})
	}
}

func exactOverTwoNodes(t *testing.T, a, b *Limiter) {
	got := crowd(100, func(i int) Verdict {
		if i%2 == 0 {
			return allow(a, check(a, "exact", "10/h", "ann"))
		}
		return b.Allow(time.Now().Add(3*time.Hour), []Check{check(b, "exact", "10/h", "ann")})
	})
	if got != 10 {
		t.Errorf("%d of 100 passed a limit of 10", got)
	}
}

func refusedClientDrainsNothing(t *testing.T, a, b *Limiter) {
	buy := func(l *Limiter, user string) Verdict {
		return allow(l, check(l, "user", "1/h", user), check(l, "route", "2/h", ""))
	}
	if got := crowd(5, func(int) Verdict { return buy(a, "ann") }); got != 1 {
		t.Errorf("ann passed %d times, want 1", got)
	}
	if v := buy(b, "ann"); v.Allowed || v.Rule.Name != "user" {
		t.Errorf("ann on the other node: %+v", v)
	}
	if v := buy(b, "bob"); !v.Allowed {
		t.Errorf("bob was refused by %s", v.Rule.Name)
	}
	if v := buy(a, "cy"); v.Allowed || v.Rule.Name != "route" {
		t.Errorf("a third buyer: %+v", v)
	}
}

// The intervals of these rates round up in Redis's floating point as well as down.
func wholeBurstPasses(t *testing.T, a, _ *Limiter) {
	for _, burst := range []int{1, 7, 11, 13, 17, 19, 97} {
		c := check(a, "burst", fmt.Sprintf("%d/24h", burst), "ann")
		if got := crowd(burst, func(int) Verdict { return allow(a, c) }); got != burst {
			t.Errorf("%d of a burst of %d passed", got, burst)
		}
		if allow(a, c).Allowed {
			t.Errorf("one more than a burst of %d passed", burst)
		}
	}
}

func verdictsCountDown(t *testing.T, a, _ *Limiter) {
	near := func(got, want time.Duration) bool { return got > want-5*time.Minute && got < want+time.Second }
	loose, tight := check(a, "loose", "50/h", "ann"), check(a, "tight", "3/3h", "ann")
	for used := 1; used <= 3; used++ {
		v := allow(a, loose, tight)
		if !v.Allowed || v.Rule != tight.Rule || v.Remaining != 3-used || v.RetryAfter != 0 || !near(v.ResetAfter, time.Duration(used)*time.Hour) {
			t.Errorf("request %d: %+v", used, v)
		}
	}
	for _, from := range []string{"Redis", "memory"} {
		v := allow(a, loose, tight)
		if v.Allowed || v.Rule != tight.Rule || v.Remaining != 0 || !near(v.RetryAfter, time.Hour) || !near(v.ResetAfter, 3*time.Hour) {
			t.Errorf("refusal from %s: %+v", from, v)
		}
	}
}

func costs(t *testing.T, a, _ *Limiter) {
	c := check(a, "cost", "5/h", "ann")
	for _, step := range []struct {
		cost    int
		allowed bool
	}{{1 << 62, false}, {6, false}, {3, true}, {3, false}, {-1, true}, {1, true}, {1, false}} {
		c.Cost = step.cost
		if v := allow(a, c); v.Allowed != step.allowed {
			t.Errorf("cost %d: %+v", step.cost, v)
		}
	}
}

func keysStayApart(t *testing.T, a, b *Limiter) {
	long := strings.Repeat("x", 5000)
	keys := []string{"", "a", "A", "a ", "a\r\nb", "\x00\xff", "{a}", "{a}b", long, long + "y"}
	for _, key := range keys {
		if !allow(a, check(a, "keys", "1/h", key)).Allowed {
			t.Errorf("%.20q was refused on its first request", key)
		}
	}
	for _, key := range keys {
		if allow(b, check(b, "keys", "1/h", key)).Allowed {
			t.Errorf("%.20q passed twice", key)
		}
	}
}

// Every request has rules of its own, which also overflows a batch's kinds.
func longChain(t *testing.T, a, _ *Limiter) {
	request := func(i int) Verdict {
		var checks []Check
		for j := range 2 * maxChain {
			checks = append(checks, check(a, "long", fmt.Sprintf("5/%dh", 1+100*i+j), "ann"))
		}
		return allow(a, append(checks, check(a, "long", "3/h", ""))...)
	}
	if got := crowd(20, request); got != 3 {
		t.Errorf("%d passed a last limit of 3", got)
	}
}

func TestRefusalIsRememberedUntilItsRetry(t *testing.T) {
	l := newNode(t, testenv.Redis(t).URL)
	checks := []Check{check(l, "user", "1/h", "ann")}
	now := time.Now()
	l.Allow(now, checks)
	if _, refused := l.Refused(now, checks); refused {
		t.Fatal("refused before Redis did")
	}
	retry := l.Allow(now, checks).RetryAfter
	sent := l.pipe.Stats().Commands
	if allocs := testing.AllocsPerRun(100, func() { l.Allow(now, checks) }); allocs != 0 || l.pipe.Stats().Commands != sent {
		t.Errorf("a remembered refusal took %v allocations and %d commands", allocs, l.pipe.Stats().Commands-sent)
	}
	if v, refused := l.Refused(now.Add(retry-time.Second), checks); !refused || v.RetryAfter != time.Second {
		t.Errorf("a second before the retry: %+v, %v", v, refused)
	}
	if _, refused := l.Refused(now.Add(retry), checks); refused {
		t.Error("still refused at the time of the retry")
	}
}

func TestTokensComeBack(t *testing.T) {
	l := newNode(t, testenv.Redis(t).URL)
	c := check(l, "user", "1/50ms", "ann")
	var v Verdict
	testenv.Eventually(t, "a refusal", func() bool { allow(l, c); v = allow(l, c); return !v.Allowed })
	asked := time.Now()
	testenv.Eventually(t, "a token", func() bool { return allow(l, c).Allowed })
	if v.RetryAfter <= 0 || v.RetryAfter > 51*time.Millisecond {
		t.Errorf("told to retry after %s; passed after %s", v.RetryAfter, time.Since(asked))
	}
}

func TestReloadKeepsBucketsAndAChangedRuleStartsAfresh(t *testing.T) {
	l := newNode(t, testenv.Redis(t).URL)
	for i, want := range []bool{true, false, false} {
		if got := allow(l, check(l, "user", "1/h", "ann")).Allowed; got != want {
			t.Errorf("request %d under a rule made anew: allowed = %v", i, got)
		}
	}
	if !allow(l, check(l, "user", "2/h", "ann")).Allowed || !allow(l, check(l, "other", "1/h", "ann")).Allowed {
		t.Error("another rule inherited the refusal")
	}
}

func TestBatchesAndPlainRedisRateShareBuckets(t *testing.T) {
	url := testenv.Redis(t).URL
	batched, plain := newNode(t, url), newNode(t, url)
	plain.batches = nil
	nodes := []*Limiter{batched, plain}
	for i := range 10 {
		l := nodes[i%2]
		if v := allow(l, check(l, "user", "7/h", "ann")); v.Allowed != (i < 7) || v.Remaining != max(6-i, 0) {
			t.Errorf("request %d: %+v", i, v)
		}
	}
}

func TestACrowdSharesRoundTrips(t *testing.T) {
	server := testenv.Redis(t)
	l := newNode(t, server.URL)
	got := crowd(5000, func(i int) Verdict {
		user := fmt.Sprint(i % 500)
		return allow(l, check(l, "user", "3/h", user), check(l, "device", "4/h", user))
	})
	if sent := l.pipe.Stats().Commands; got != 1500 || sent > 2500 {
		t.Errorf("%d passed, want 1500; %d commands for 5000 requests", got, sent)
	}
	admin := server.Client()
	for _, key := range admin.Keys(background, "rate:*").Val() {
		if ttl := admin.TTL(background, key).Val(); ttl <= 0 {
			t.Fatalf("%s never expires", key)
		}
	}
}

func TestParseRate(t *testing.T) {
	for text, want := range map[string]Limit{
		"5/10s":    {5, 10 * time.Second, 5},
		"100/s":    {100, time.Second, 100},
		"600/m":    {600, time.Minute, 600},
		"10/h":     {10, time.Hour, 10},
		"1/1m30s":  {1, 90 * time.Second, 1},
		"20/500ms": {20, 500 * time.Millisecond, 20},
	} {
		if got, err := ParseRate(text); err != nil || got != want {
			t.Errorf("%s: got %+v, %v", text, got, err)
		}
	}
	for _, text := range []string{"", "5", "5/", "/s", "0/s", "-1/s", "1.5/s", "5/0s", "5/-1s", "5/10", "5/day", "5/s/s", "2000000000/s", "1/1000000h"} {
		if _, err := ParseRate(text); err == nil || !strings.Contains(err.Error(), fmt.Sprintf("%q", text)) {
			t.Errorf("%q: got %v, want an error that quotes it", text, err)
		}
	}
	if err := (Limit{Rate: 1, Period: time.Hour, Burst: maxCount}).Validate(); err == nil {
		t.Error("a refill time that overflows was accepted")
	}
}
