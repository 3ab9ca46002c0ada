package ledger_test

import (
	"slices"
	"testing"

	"go.uber.org/zap"

	"stockgate/internal/testenv"
	"stockgate/stockd/ledger"
	"stockgate/stockd/lock"
	"stockgate/stockd/stock"
)

// TestLedger runs one suite on every database. Each scenario starts with empty
// tables and ends with an audit.
func TestLedger(t *testing.T) {
	for _, kind := range databases {
		t.Run(kind.name, func(t *testing.T) {
			t.Parallel()
			site := openSite(t, kind, kind.address(t))
			options := ledger.Options{Events: true, Locks: lock.New(testenv.Redis(t).Client(), zap.NewNop())}
			run := func(strategy stock.Strategy, scenarios ...[]func(*world)) {
				for _, scenario := range slices.Concat(scenarios...) {
					t.Run(string(strategy)+"/"+scenarioName(scenario), func(t *testing.T) {
						w := site.newWorld(t, strategy, options)
						scenario(w)
						w.audit()
					})
				}
			}
			for _, strategy := range strategies {
				run(strategy, crowds, lives, []func(*world){ledgerFollowsTheModel})
			}
			run(stock.ForUpdate, rules, cartScenarios, adminScenarios, eventScenarios, faults)
			run(stock.RedisLock, []func(*world){withoutRedisNothingIsOversold})
			if kind.name != "sqlite" {
				run(stock.ForUpdate, serverFaults)
			}
		})
	}
}

func withoutRedisNothingIsOversold(w *world) {
	w.start(ledger.Options{})
	buyersOfThreeLeaveOne(w)
	same(w, "batches went on without the lock", w.a.Stats().LockFailures > 0, true)
}
