package view

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/zap"

	"stockgate/internal/redispipe"
	"stockgate/internal/testenv"
	"stockgate/stockd/stock"
)

// fixture is a view with SKUs of its own, whose timers run out only when told.
type fixture struct {
	*testing.T
	*View
	a, b string
}

func open(tb testing.TB, url string) *View {
	tb.Helper()
	client, err := redispipe.Open(url, zap.NewNop())
	if err != nil {
		tb.Fatal(err)
	}
	pipe, err := redispipe.New(client, redispipe.Options{Timeout: testenv.Patience})
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { pipe.Close(); _ = client.Close() })
	v := New(pipe, client)
	v.claimLife, v.refusalLife = time.Hour, time.Hour
	return v
}

func level(sku string, version, available, floor int64) stock.SKU {
	return stock.SKU{Terms: stock.Terms{SKU: sku, Floor: floor}, Level: stock.Level{Version: version, Available: available}}
}

func one(buyer, sku string, quantity int64) stock.Claim {
	return stock.Claim{ID: stock.NewID(), Buyer: buyer, Items: []stock.Item{{SKU: sku, Quantity: quantity}}}
}

func (f fixture) publish(sku stock.SKU, decided ...stock.Claim) {
	f.Helper()
	if err := f.Publish(f.Context(), []stock.SKU{sku}, decided); err != nil {
		f.Fatal(err)
	}
}

func (f fixture) status(claim stock.Claim) stock.ClaimStatus {
	f.Helper()
	result, err := f.Claim(f.Context(), claim)
	if err != nil {
		f.Error(err)
	}
	return result.Status
}

func (f fixture) want(claim stock.Claim, want stock.ClaimStatus) stock.Claim {
	f.Helper()
	if got := f.status(claim); got != want {
		f.Fatalf("%s wants %v: got %s, want %s", claim.Buyer, claim.Items, got, want)
	}
	return claim
}

// crowd returns how many of n parallel claims stood.
func (f fixture) crowd(n int, claim func(i int) stock.Claim) int64 {
	var claimed atomic.Int64
	var crowd sync.WaitGroup
	for i := range n {
		crowd.Go(func() {
			if f.status(claim(i)) == stock.Claimed {
				claimed.Add(1)
			}
		})
	}
	crowd.Wait()
	return claimed.Load()
}

var scenarios = map[string]func(f fixture){
	"each answer is told apart": func(f fixture) {
		f.want(one("ann", f.a, 1), stock.ClaimUnknown)
		f.publish(level(f.a, 1, 5, 2))
		f.want(one("ann", f.a, 6), stock.ClaimNotEnough)
		f.want(one("ann", f.a, 4), stock.ClaimBelowFloor)
		f.want(one("ann", f.a, 3), stock.Claimed)
		f.want(one("bob", f.a, 1), stock.ClaimInFlight)
		f.publish(level(f.a, 7, 0, 0))
		got, err := f.Claim(f.Context(), one("bob", f.a, 1))
		if want := (stock.ClaimResult{Status: stock.ClaimSoldOut, SKU: f.a, Version: 7}); got != want || err != nil {
			f.Fatalf("got %+v, %v, want %+v", got, err, want)
		}
	},
	"4 units admit 4 of 120 buyers": func(f fixture) {
		f.publish(level(f.a, 1, 4, 0))
		if got := f.crowd(120, func(i int) stock.Claim { return one(strconv.Itoa(i), f.a, 1) }); got != 4 {
			f.Fatalf("%d claims stood", got)
		}
	},
	"100 units admit 33 buyers of 3 and leave 1": func(f fixture) {
		f.publish(level(f.a, 1, 100, 0))
		if got := f.crowd(50, func(i int) stock.Claim { return one(strconv.Itoa(i), f.a, 3) }); got != 33 {
			f.Fatalf("%d claims stood", got)
		}
		f.want(one("ann", f.a, 1), stock.Claimed)
		f.want(one("bob", f.a, 1), stock.ClaimInFlight)
	},
	"50 clicks share one claim and leave 9 of 10": func(f fixture) {
		f.publish(level(f.a, 1, 10, 0))
		if got := f.crowd(50, func(int) stock.Claim { return one("ann", f.a, 1) }); got != 50 {
			f.Fatalf("%d clicks went on to the ledger", got)
		}
		f.want(one("bob", f.a, 9), stock.Claimed)
		f.want(one("ann", f.a, 1), stock.Claimed)
		f.want(one("ann", f.a, 2), stock.ClaimInFlight)
	},
	"a doomed request takes nothing": func(f fixture) {
		f.publish(level(f.a, 1, 2, 0))
		f.want(one("ann", f.a, 3), stock.ClaimNotEnough)
		f.want(one("bob", f.a, 2), stock.Claimed)
	},
	"two lines for one SKU are summed": func(f fixture) {
		f.publish(level(f.a, 1, 1, 0))
		f.want(stock.Claim{ID: "1", Buyer: "ann", Items: []stock.Item{{SKU: f.a, Quantity: 1}, {SKU: f.a, Quantity: 1}}}, stock.ClaimNotEnough)
		f.want(one("bob", f.a, 1), stock.Claimed)
	},
	"a refused cart gives up its other claims": func(f fixture) {
		f.publish(level(f.a, 1, 1, 0))
		f.publish(level(f.b, 1, 0, 0))
		f.want(stock.Claim{ID: "1", Buyer: "ann", Items: []stock.Item{{SKU: f.b, Quantity: 1}, {SKU: f.a, Quantity: 1}}}, stock.ClaimSoldOut)
		f.want(one("bob", f.a, 1), stock.Claimed)
	},
	"only the request that made a claim abandons it": func(f fixture) {
		f.publish(level(f.a, 1, 1, 0))
		first := f.want(one("ann", f.a, 1), stock.Claimed)
		f.Abandon(f.Context(), f.want(one("ann", f.a, 1), stock.Claimed))
		f.want(one("bob", f.a, 1), stock.ClaimInFlight)
		f.Abandon(f.Context(), first)
		f.want(one("bob", f.a, 1), stock.Claimed)
	},
	"a decided claim is removed once, whatever the version": func(f fixture) {
		f.publish(level(f.a, 5, 3, 0))
		ann := f.want(one("ann", f.a, 1), stock.Claimed)
		f.want(one("bob", f.a, 2), stock.Claimed)
		f.publish(level(f.a, 4, 99, 0), ann, ann)
		f.publish(level(f.b, 1, 1, 0), ann)
		f.want(one("cy", f.a, 2), stock.ClaimInFlight)
		f.want(one("cy", f.a, 1), stock.Claimed)
	},
	"a claim that is never decided lapses": func(f fixture) {
		f.publish(level(f.a, 1, 1, 0))
		f.claimLife = 20 * time.Millisecond
		f.want(one("ann", f.a, 1), stock.Claimed)
		testenv.Eventually(f, "the claim to lapse", func() bool { return f.status(one("bob", f.a, 1)) == stock.Claimed })
	},
	"an evicted key strands no unit": func(f fixture) {
		for version, lost := range keys(f.a) {
			f.publish(level(f.a, int64(version), 1, 0))
			f.want(one("ann", f.a, 1), stock.Claimed)
			f.client.Del(f.Context(), lost)
			f.publish(level(f.a, int64(version), 1, 0))
			bob := f.want(one("bob", f.a, 1), stock.Claimed)
			f.want(one("cy", f.a, 1), stock.ClaimInFlight)
			f.Abandon(f.Context(), bob)
		}
	},
	"an old refusal is checked with the ledger": func(f fixture) {
		f.publish(level(f.a, 1, 0, 0))
		f.client.HSet(f.Context(), levelKey(f.a), "checked", 0)
		f.want(one("ann", f.a, 1), stock.ClaimUnknown)
		f.want(one("bob", f.a, 1), stock.ClaimSoldOut)
	},
	"the largest figures stay exact": func(f fixture) {
		sku := level(f.a, 1<<52, stock.MaxTotal, stock.MaxTotal-stock.MaxQuantity)
		f.publish(sku)
		f.want(one("ann", f.a, stock.MaxQuantity), stock.Claimed)
		f.want(one("bob", f.a, 1), stock.ClaimInFlight)
		if got, _, err := f.Level(f.Context(), f.a); got != LevelOf(sku) {
			f.Fatalf("got %+v, %v", got, err)
		}
	},
	"no name can spell another's key or break its hash tag": func(f fixture) {
		names := []string{"{}", "}", "{", "a}:level", "a", "A", "a ", "a+", "a%20", "@queue", "鞋"}
		var skus []stock.SKU
		for _, name := range names {
			skus = append(skus, level(name, 1, 1, 0))
		}
		f.client.ScriptFlush(f.Context())
		if err := f.Publish(f.Context(), skus, nil); err != nil {
			f.Fatal(err)
		}
		for _, name := range names {
			f.want(one("buyer of "+name, name, 1), stock.Claimed)
			f.want(one("bob", name, 1), stock.ClaimInFlight)
		}
	},
	"one publish removes more claims than a script can unpack": func(f fixture) {
		f.publish(level(f.a, 1, 1, 0))
		decided := []stock.Claim{f.want(one("ann", f.a, 1), stock.Claimed)}
		for i := range 10_000 {
			decided = append(decided, one(strconv.Itoa(i), f.a, 1))
		}
		f.publish(level(f.a, 1, 1, 0), decided...)
		f.want(one("bob", f.a, 1), stock.Claimed)
	},
}

func TestPreCheck(t *testing.T) {
	for kind, start := range testenv.RedisKinds() {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			url := start(t)
			for name, scenario := range scenarios {
				t.Run(name, func(t *testing.T) { scenario(fixture{t, open(t, url), name + " a", name + " b"}) })
			}
		})
	}
}

func TestPlentyLetsOnlyASmallShareGoUnclaimed(t *testing.T) {
	var p plenty
	p.note("a", 64_000)
	stored, _ := p.allowances.Load("a")
	stored.(*allowance).ends = time.Now().Add(time.Hour)
	if !p.take(stock.Item{SKU: "a", Quantity: 1000}) || p.take(stock.Item{SKU: "a", Quantity: 1}) {
		t.Error("64,000 spare units should let exactly 1,000 through")
	}
	p.note("a", 64_000)
	p.note("a", plentyFrom-1)
	if p.take(stock.Item{SKU: "a", Quantity: 1}) {
		t.Error("scarce stock passed without a claim")
	}
}

func TestAClaimCostsTheSameHoweverManyAreLive(t *testing.T) {
	server := testenv.Redis(t)
	f := fixture{t, open(t, server.URL), "a", "b"}
	admin := server.Client()
	commandsWith := func(live int) (counts string) {
		sku := strconv.Itoa(live)
		f.publish(level(sku, 1, int64(live)+1, 0))
		f.crowd(live, func(i int) stock.Claim { return one(strconv.Itoa(i), sku, 1) })
		admin.ConfigResetStat(t.Context())
		f.want(one("ann", sku, 1), stock.Claimed)
		f.want(one("bob", sku, 1), stock.ClaimInFlight)
		stats := admin.InfoMap(t.Context(), "commandstats").Val()["Commandstats"]
		for name, stat := range stats {
			stats[name], _, _ = strings.Cut(stat, ",")
		}
		delete(stats, "cmdstat_info")
		return fmt.Sprint(stats)
	}
	if few, many := commandsWith(3), commandsWith(3000); few != many || !strings.Contains(few, "zadd") {
		t.Errorf("with 3 claims: %s\nwith 3,000: %s", few, many)
	}
}

// BenchmarkClaim asks for the last units, so that every call runs the script.
func BenchmarkClaim(b *testing.B) {
	for _, live := range []int{2000, 100_000} {
		b.Run(fmt.Sprint(live, " live claims"), func(b *testing.B) {
			v, ctx := open(b, testenv.Redis(b).URL), context.Background()
			var buyers atomic.Int64
			claim := func() { _, _ = v.Claim(ctx, one(strconv.FormatInt(buyers.Add(1), 10), "a", 1)) }
			for units := int64(2000); units <= int64(live); units += 2000 {
				_ = v.Publish(ctx, []stock.SKU{level("a", units, units, 0)}, nil)
				var crowd sync.WaitGroup
				for range 2000 {
					crowd.Go(claim)
				}
				crowd.Wait()
			}
			b.SetParallelism(64)
			b.ResetTimer()
			b.RunParallel(func(pb *testing.PB) {
				for pb.Next() {
					claim()
				}
			})
		})
	}
}
