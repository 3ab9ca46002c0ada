package redispipe

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"go.uber.org/zap"

	"stockgate/internal/testenv"
)

var (
	background = context.Background()
	add        = redis.NewScript(`return {redis.call("INCR", KEYS[1]), tonumber(ARGV[1])}`)
	patient    = Options{Timeout: testenv.Patience}
)

func open(t *testing.T, url string, options Options) *Pipe {
	t.Helper()
	client, err := Open(url, zap.NewNop())
	if err != nil {
		t.Fatal(err)
	}
	p, err := New(client, options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		p.Close()
		_ = client.Close()
	})
	return p
}

func count(ctx context.Context, p *Pipe) error { return add.Run(ctx, p, []string{"n"}, 0).Err() }

func TestEachCallerGetsItsOwnAnswerFromSharedRoundTrips(t *testing.T) {
	for name, start := range testenv.RedisKinds() {
		t.Run(name, func(t *testing.T) {
			const callers = 100
			p := open(t, start(t), patient)
			var wg sync.WaitGroup
			var turns [callers + 1]atomic.Int32
			for i := range int64(callers) {
				wg.Go(func() {
					if got, err := add.Run(background, p, []string{"n"}, i).Int64Slice(); err != nil || got[1] != i || turns[got[0]].Add(1) != 1 {
						t.Errorf("caller %d got %v, %v", i, got, err)
					}
				})
				wg.Go(func() {
					if err := p.Eval(background, `return redis.error_reply("MINE")`, nil).Err(); !redis.HasErrorPrefix(err, "MINE") {
						t.Errorf("a failing script gave %v", err)
					}
				})
			}
			wg.Wait()
			if deleted, err := p.Del(background, "n").Result(); deleted != 1 || err != nil {
				t.Errorf("Del = %d, %v", deleted, err)
			}
			if stats := p.Stats(); stats.RoundTrips >= stats.Commands || stats.Outages != 0 {
				t.Errorf("%+v", stats)
			}
		})
	}
}

func TestASilentServerHoldsUpOnlyTheFirstCallers(t *testing.T) {
	server := testenv.Redis(t)
	// The socket would wait for longer than the test may take.
	p := open(t, server.URL+"?read_timeout=1h", Options{Timeout: 100 * time.Millisecond})
	server.Pause()
	for range 1000 {
		if err := count(background, p); !errors.Is(err, ErrDown) {
			t.Fatalf("got %v", err)
		}
	}
	if p.Healthy() || p.Stats().Outages != 1 {
		t.Errorf("healthy = %v, %+v", p.Healthy(), p.Stats())
	}
	server.Resume()
	testenv.Eventually(t, "Redis to be used again", func() bool { return count(background, p) == nil })
}

func TestOpenDoesNotNeedTheServer(t *testing.T) {
	server := testenv.Redis(t)
	server.Stop()
	p := open(t, server.URL, patient)
	testenv.Eventually(t, "the breaker to open", func() bool { return errors.Is(count(background, p), ErrDown) })
	server.Start()
	testenv.Eventually(t, "the breaker to close with no traffic", p.Healthy)
}

func TestOneBrokenConnectionIsNoOutage(t *testing.T) {
	server := testenv.Redis(t)
	p, admin := open(t, server.URL, patient), server.Client()
	admin.Do(background, "client", "pause", testenv.Patience.Milliseconds(), "write")
	failed := make(chan error)
	go func() { failed <- count(background, p) }()
	testenv.Eventually(t, "the script to wait", func() bool {
		return admin.InfoMap(background, "clients").Item("Clients", "blocked_clients") == "1"
	})
	admin.ClientKillByFilter(background, "type", "normal")
	admin.ClientUnpause(background)
	if err := <-failed; err == nil {
		t.Error("the script was sent again")
	}
	if err := count(background, p); err != nil || p.Stats().Outages != 0 {
		t.Errorf("the next call: %v, %+v", err, p.Stats())
	}
}

// With eight goroutines that never yield on one processor, every step of a
// round trip waits longer than the whole timeout.
func TestABusyProcessIsNoOutage(t *testing.T) {
	const timeout = 30 * time.Millisecond
	p := open(t, testenv.Redis(t).URL, Options{Timeout: timeout})
	testenv.Eventually(t, "a connection", func() bool { return count(background, p) == nil })
	outages := p.Stats().Outages

	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	var finished atomic.Bool
	defer finished.Store(true)
	for range 8 {
		go func() {
			for !finished.Load() {
			}
		}()
	}
	for slowCalls := 0; slowCalls < 3; {
		start := time.Now()
		if err := count(background, p); err != nil || p.Stats().Outages != outages {
			t.Fatalf("after %s: %v, %+v", time.Since(start), err, p.Stats())
		}
		if time.Since(start) > timeout {
			slowCalls++
		}
	}
}

func TestWaitingIsBounded(t *testing.T) {
	server := testenv.Redis(t)
	p := open(t, server.URL+"?read_timeout=1h", Options{Timeout: testenv.Patience, MaxQueued: 2})
	server.Pause()
	defer server.Resume()

	hasty, cancel := context.WithTimeout(background, 200*time.Millisecond)
	defer cancel()
	if err := count(hasty, p); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("past the caller's deadline: %v", err)
	}
	results := make(chan error, 3)
	for range cap(results) {
		go func() { results <- count(background, p) }()
	}
	if err := <-results; !errors.Is(err, ErrFull) {
		t.Errorf("past the queue's size: %v", err)
	}
	p.Close()
	for range cap(results) - 1 {
		if err := <-results; !errors.Is(err, ErrFull) && !errors.Is(err, ErrDown) {
			t.Errorf("at Close: %v", err)
		}
	}
	if err := count(background, p); !errors.Is(err, ErrDown) {
		t.Errorf("after Close: %v", err)
	}
}
