package lock

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"go.uber.org/zap"

	"stockgate/internal/redispipe"
	"stockgate/internal/testenv"
	"stockgate/lua"
)

type fixture struct {
	*testing.T
	*Locks
	client redis.UniversalClient
	sku    string
}

func (f fixture) lock(owner string) func() {
	f.Helper()
	ctx, cancel := context.WithTimeout(f.Context(), testenv.Patience)
	defer cancel()
	unlock, err := f.Lock(ctx, f.sku, owner)
	if err != nil {
		f.Error(err)
		return func() {}
	}
	return unlock
}

// step runs the script once, as a process that then dies would.
func (f fixture) step(action, owner string, want bool) {
	f.Helper()
	h := hold{locks: f.Locks, sku: f.sku, owner: owner, token: "token"}
	if got, err := h.run(f.Context(), action); got != want || err != nil {
		f.Fatalf("%s by %s: got %v, %v, want %v", action, owner, got, err, want)
	}
}

func (f fixture) owner() string {
	return f.client.HGet(f.Context(), lua.SKUKey(f.sku)+"lock", "owner").Val()
}

func (f fixture) waiting() int64 {
	return f.client.ZCard(f.Context(), lua.SKUKey(f.sku)+"lock-line").Val()
}

var scenarios = map[string]func(f fixture){
	"one owner at a time": func(f fixture) {
		var inside atomic.Int64
		var owners sync.WaitGroup
		for i := range 4 {
			owners.Go(func() {
				for range 10 {
					unlock := f.lock(strconv.Itoa(i))
					if inside.Add(1) != 1 || f.owner() != strconv.Itoa(i) {
						f.Error("two owners had the lock")
					}
					inside.Add(-1)
					unlock()
				}
			})
		}
		owners.Wait()
	},
	"waiters are served in arrival order": func(f fixture) {
		unlock := f.lock("first")
		served := make(chan int64, 5)
		for i := range int64(cap(served)) {
			go func() {
				defer f.lock(strconv.FormatInt(i, 10))()
				served <- i
			}()
			testenv.Eventually(f, "a waiter", func() bool { return f.waiting() == i+1 })
		}
		unlock()
		if got := []int64{<-served, <-served, <-served, <-served, <-served}; !slices.IsSorted(got) {
			f.Errorf("served in the order %v", got)
		}
		f.lock("last")()
	},
	"an owner enters again, and leaves with the last unlock": func(f fixture) {
		outer := f.lock("ann")
		f.step("take", "bob", false)
		inner := f.lock("ann")
		outer()
		outer()
		f.step("take", "bob", false)
		inner()
		f.step("take", "bob", true)
	},
	"a resent call counts once": func(f fixture) {
		f.step("take", "ann", true)
		f.step("take", "ann", true)
		f.step("release", "ann", true)
		f.step("take", "bob", true)
	},
	"only the owner renews or releases": func(f fixture) {
		f.step("take", "ann", true)
		f.step("renew", "bob", false)
		f.step("release", "bob", false)
		f.step("renew", "ann", true)
	},
	"a dead owner and a dead waiter are passed over": func(f fixture) {
		f.life = 100 * time.Millisecond
		f.step("take", "dead owner", true)
		_, _ = (&hold{locks: f.Locks, sku: f.sku, owner: "dead waiter", token: "other"}).run(f.Context(), "take")
		f.lock("ann")()
		f.step("renew", "dead owner", false)
	},
	"the watchdog keeps a lock past its life": func(f fixture) {
		f.life = time.Second
		defer f.lock("ann")()
		ctx, cancel := context.WithTimeout(f.Context(), f.life*3/2)
		defer cancel()
		if _, err := f.Lock(ctx, f.sku, "bob"); err == nil || f.owner() != "ann" || f.waiting() != 0 {
			f.Errorf("got %v; owner %q, %d waiting", err, f.owner(), f.waiting())
		}
	},
	"a lost lock is counted, and its unlock spares the next owner": func(f fixture) {
		unlock := f.lock("ann")
		f.client.Del(f.Context(), lua.SKUKey(f.sku)+"lock")
		defer f.lock("bob")()
		unlock()
		if f.owner() != "bob" || f.Stats().Lost != 1 {
			f.Errorf("owner %q, %+v", f.owner(), f.Stats())
		}
	},
}

func open(t *testing.T, url string) redis.UniversalClient {
	t.Helper()
	client, err := redispipe.Open(url, zap.NewNop())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = client.Close() })
	return client
}

func TestLock(t *testing.T) {
	for kind, start := range testenv.RedisKinds() {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			client := open(t, start(t))
			for name, scenario := range scenarios {
				t.Run(name, func(t *testing.T) {
					locks := New(client, zap.NewNop())
					locks.life = time.Hour
					scenario(fixture{t, locks, client, name})
				})
			}
		})
	}
}

func TestLockFailsWithoutRedis(t *testing.T) {
	server := testenv.Redis(t)
	locks := New(open(t, server.URL), zap.NewNop())
	server.Stop()
	ctx, cancel := context.WithTimeout(t.Context(), testenv.Patience)
	defer cancel()
	if _, err := locks.Lock(ctx, "a", "ann"); err == nil || errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v, want Redis's failure", err)
	}
}
