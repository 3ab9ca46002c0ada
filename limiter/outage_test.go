package limiter

import (
	"encoding/binary"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"stockgate/internal/redispipe"
	"stockgate/internal/testenv"
)

// expectSharing fails unless a token taken on one node is missed on the other.
func expectSharing(t *testing.T, a, b *Limiter) {
	t.Helper()
	attempt := 0
	testenv.Eventually(t, "shared counting", func() bool {
		attempt++
		key := fmt.Sprint(attempt)
		return allow(a, check(a, "shared", "1/h", key)).Allowed && !allow(b, check(b, "shared", "1/h", key)).Allowed
	})
}

func TestLimitsOutliveAnOutage(t *testing.T) {
	type fault struct{ begin, end func(*testenv.RedisServer) }
	host, port, _ := strings.Cut(testenv.FreeAddr(t), ":")
	for name, fault := range map[string]fault{
		"silent":  {(*testenv.RedisServer).Pause, (*testenv.RedisServer).Resume},
		"crashed": {(*testenv.RedisServer).Stop, (*testenv.RedisServer).Start},
		"demoted": {
			func(s *testenv.RedisServer) { s.Client().Do(background, "replicaof", host, port) },
			func(s *testenv.RedisServer) { s.Client().Do(background, "replicaof", "no", "one") },
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := testenv.Redis(t)
			a, b := newNodeWith(t, server.URL, redispipe.Options{}), newNode(t, server.URL)
			ann := check(a, "user", "5/h", "ann")
			allow(a, ann)
			allow(a, ann)

			fault.begin(server)
			if got := crowd(50, func(int) Verdict { return allow(a, ann) }); got != 3 {
				t.Errorf("%d passed with 3 of 5 tokens left", got)
			}
			testenv.Eventually(t, "the breaker to open", func() bool { return !a.pipe.Healthy() })
			sent := a.pipe.Stats().Commands
			bob := check(a, "user", "5/h", "bob")
			if got := crowd(50, func(int) Verdict { return allow(a, bob) }); got != 5 {
				t.Errorf("%d passed a local limit of 5", got)
			}
			// The batch that met the outage may be counted late.
			if more := a.pipe.Stats().Commands - sent; more > 1 {
				t.Errorf("%d commands went to a Redis that is away", more)
			}

			fault.end(server)
			expectSharing(t, a, b)
		})
	}
}

func TestScriptFlushGoesUnnoticed(t *testing.T) {
	server := testenv.Redis(t)
	l, admin := newNode(t, server.URL), server.Client()
	for i := range 4 {
		if v := allow(l, check(l, "user", "3/h", "ann")); v.Allowed != (i < 3) {
			t.Errorf("request %d: %+v", i, v)
		}
		if err := admin.ScriptFlush(background).Err(); err != nil {
			t.Fatal(err)
		}
	}
	if stats := l.Stats(); stats.Local != 0 {
		t.Errorf("%+v", stats)
	}
}

func TestOverloadIsRefusedAndNotDecidedLocally(t *testing.T) {
	server := testenv.Redis(t)
	l := newNodeWith(t, server.URL, redispipe.Options{Timeout: testenv.Patience, MaxQueued: 1})
	server.Pause()
	defer server.Resume()
	for range 2 {
		go l.pipe.Del(background, "filler")
	}
	testenv.Eventually(t, "a full queue", func() bool { return l.pipe.Stats().Shed == 1 })
	if v := allow(l, check(l, "user", "5/h", "ann")); v.Allowed || !v.Busy || v.RetryAfter <= 0 {
		t.Errorf("%+v", v)
	}
}

func TestACrowdWaitsForRedisUpToABound(t *testing.T) {
	server := testenv.Redis(t)
	l := newNode(t, server.URL)
	chain := slices.Repeat([]Check{check(l, "user", "80/h", "ann")}, maxChain)
	server.Pause()
	passed := make(chan int)
	go func() {
		passed <- crowd(maxWaitingBatches*maxBatch/maxChain+1, func(int) Verdict { return allow(l, chain...) })
	}()
	testenv.Eventually(t, "a request to be shed", func() bool { return l.Stats().Shed > 0 })
	server.Resume()
	if got, stats := <-passed, l.Stats(); got != 80/maxChain || stats.Local != 0 {
		t.Errorf("%d passed; %+v", got, stats)
	}
}

func TestLocalLimitsFollowTheRate(t *testing.T) {
	l := newNode(t, testenv.Redis(t).URL)
	l.pipe.Close()
	checks, start := []Check{check(l, "user", "2/2s", "ann")}, time.Now()
	for _, step := range []struct{ atMS, retryMS int64 }{
		{0, 0}, {0, 0}, {0, 1000}, {999, 1}, {1000, 0}, {1000, 1000}, {9000, 0}, {8000, 0}, {9000, 1000},
	} {
		v := l.Allow(start.Add(time.Duration(step.atMS)*time.Millisecond), checks)
		if v.Allowed != (step.retryMS == 0) || v.RetryAfter != time.Duration(step.retryMS)*time.Millisecond {
			t.Errorf("at %d ms: %+v", step.atMS, v)
		}
	}
}

func TestAMillionKeysTakeNoMemoryAndRefillNoBusyBucket(t *testing.T) {
	l := newNode(t, testenv.Redis(t).URL)
	l.pipe.Close()
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	stranger, route := []Check{check(l, "user", "1/h", "12345678")}, []Check{check(l, "route", "2000/2000h", "")}
	now, before, passed := time.Now(), heap(), 0
	for i := range uint64(1_000_000) {
		now = now.Add(time.Microsecond)
		binary.LittleEndian.PutUint64(stranger[0].Key, i)
		if !l.Allow(now, stranger).Allowed {
			t.Fatalf("key %d was refused on its first request", i)
		}
		if i%400 == 0 && l.Allow(now, route).Allowed {
			passed++
		}
	}
	if grown := heap() - before; grown > 1<<20 || passed != 2000 {
		t.Errorf("the heap grew by %d bytes; %d passed a limit of 2000", grown, passed)
	}
	runtime.KeepAlive(l)
}
