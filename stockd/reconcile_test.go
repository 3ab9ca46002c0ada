package stockd

import (
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"stockgate/internal/testenv"
	"stockgate/lua"
	"stockgate/stockd/stock"
)

func (f *fixture) tamper(sku string, fields ...any) {
	f.Helper()
	must(f.redis.Client().HSet(f.Context(), lua.SKUKey(sku)+"level", fields...).Result())(f)
}

func (f *fixture) onePass() {
	f.Helper()
	must(f.pass(f.Context(), nil))(f)
}

func (f *fixture) claim(r stock.Request) stock.ClaimStatus {
	f.Helper()
	return must(f.view.Claim(f.Context(), stock.Claim{ID: r.ID, Buyer: r.Buyer, Items: r.Items}))(f).Status
}

// importLive creates SKUs that may queue, because those always count as live.
func (f *fixture) importLive(count int) []string {
	f.Helper()
	updates := make([]stock.SKUUpdate, count)
	for i := range updates {
		updates[i] = stock.SKUUpdate{SKU: strconv.Itoa(i), Total: new(int64(1)), Mode: new(stock.Fallback)}
	}
	return skuNames(must(f.client.PutSKUs(f.Context(), updates, false))(f))
}

func TestThePassHealsTheViewAndSaysSo(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.stockUp("a", 5)
	f.onePass()
	if f.Stats().Repaired != 0 {
		t.Error("a view that was right counted as repaired")
	}
	for name, damage := range map[string]func(){
		"a flush":         func() { f.redis.Client().FlushAll(t.Context()) },
		"a restart":       func() { f.redis.Stop(); f.redis.Start() },
		"a lost publish":  func() { f.tamper("a", "version", 0, "available", 0) },
		"a wrong figure":  func() { f.tamper("a", "available", 99) },
		"a garbled count": func() { f.tamper("a", "available", "many") },
	} {
		damage()
		testenv.Eventually(t, "a pass", func() bool { _, err := f.pass(t.Context(), nil); return err == nil })
		f.awaitView("a")
		if logs := f.logs.FilterMessageSnippet("repaired").All(); len(logs) != 1 || logs[0].ContextMap()["count"] != int64(1) {
			t.Errorf("after %s the log has %v", name, logs)
		}
		f.logs.TakeAll()
	}
}

func TestAPassTakesABoundedShareOfManySKUs(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	names := f.importLive(4 * skusPerPass)
	inView := func() int { return len(must(f.view.Levels(t.Context(), names))(t)) }
	testenv.Eventually(t, "the import's publish", func() bool { return inView() == len(names) })
	f.redis.Client().FlushAll(t.Context())

	lap := must(f.pass(t.Context(), nil))(t)
	if got := inView(); got < skusPerPass || got > 2*skusPerPass {
		t.Errorf("one pass took %d SKUs", got)
	}
	for len(lap) > 0 {
		lap = must(f.pass(t.Context(), lap))(t)
	}
	if got := inView(); got != len(names) {
		t.Errorf("a lap healed %d of %d SKUs", got, len(names))
	}
}

func TestALedgerThatWentBackPausesTheSKUUntilItIsResumed(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.stockUp("a", 5)
	f.stockUp("b", 5)
	f.tamper("a", "version", 1000, "available", 0)
	f.expect("GET /v1/audit", "", 200, "differences.0.sku=a", "differences.0.count=redis available", "differences.1.recorded=1000")
	f.onePass()
	if !f.level("a").Paused || f.level("b").Paused || f.Stats().Paused != 1 {
		t.Fatalf("got %+v and %+v", f.level("a"), f.level("b"))
	}
	f.expect("GET /v1/audit", "", 200, "differences.#=0")

	// As in a restore that the operator paused for: no pass has seen it yet.
	f.tamper("a", "version", 1000, "available", 0)
	f.expect("POST /v1/skus/a/resume", "", 200)
	f.onePass()
	f.awaitView("a")
	if f.level("a").Paused || f.claim(request("ann", "a", 5)) != stock.Claimed {
		t.Errorf("still wedged: %+v", f.level("a"))
	}
}

func TestClaimsThatWinNothingGoBack(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.stockUp("a", 1)
	free := func() bool { return f.claim(request("bob", "a", 1)) == stock.Claimed }

	// The ledger never hears of this one, as when MySQL fails after the pre-check.
	if f.claim(request("ann", "a", 1)) != stock.Claimed {
		t.Fatal("the unit could not be claimed")
	}
	testenv.Eventually(t, "the claim to lapse", free)

	f.expect("PUT /v1/skus/a", `{"starts_at": "2999-01-01T00:00:00Z"}`, 200)
	if refusal := must(f.client.Reserve(t.Context(), request("bob", "a", 1)))(t).Refusal; refusal.Code != stock.NotStarted {
		t.Fatalf("got %v", refusal)
	}
	// Nothing sweeps while nobody claims, so only the refusal's publish removes it.
	claims := f.redis.Client()
	testenv.Eventually(t, "the refused claim to go", func() bool { return claims.Exists(t.Context(), lua.SKUKey("a")+"claims").Val() == 0 })
	f.awaitView("a")
}

func TestALiveSaleRaisesNoAlarm(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.stockUp("a", 1_000_000)
	f.expect("PUT /v1/skus/a", `{"strategy": "redis_lock"}`, 200)
	f.run()
	var over atomic.Bool
	var buyers sync.WaitGroup
	for range 8 {
		buyers.Go(func() {
			for !over.Load() {
				_, _ = f.client.Reserve(t.Context(), request(stock.NewID(), "a", 1))
			}
		})
	}
	for audits := 0; audits < 10 || f.level("a").Held < 100; audits++ {
		f.expect("GET /v1/audit", "", 200, "differences.#=0")
	}
	over.Store(true)
	buyers.Wait()
	if f.level("a").Paused {
		t.Error("the pass paused a healthy sale")
	}
}

func TestTheAuditFindsAStaleOrAbsentRedis(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.stockUp("a", 5)
	f.tamper("a", "version", 0, "available", 7)
	f.expect("GET /v1/audit", "", 200, "differences.0.recorded=7", "differences.0.expected=5")
	f.redis.Client().FlushAll(t.Context())
	f.expect("GET /v1/audit", "", 200, "differences.#=0")
	f.redis.Stop()
	f.expect("GET /v1/audit", "", 200, "skus=1", "differences.0.count=redis reachable")
}

// BenchmarkPass is the work of one pass, with every SKU live.
func BenchmarkPass(b *testing.B) {
	for _, count := range []int{10, 100_000} {
		b.Run(strconv.Itoa(count)+" SKUs", func(b *testing.B) {
			f := newFixture(b)
			f.importLive(count)
			f.view.TakeRecent(count)
			var lap []string
			for b.Loop() {
				lap = must(f.pass(b.Context(), lap))(b)
			}
		})
	}
}
