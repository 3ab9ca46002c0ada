package ledger_test

import (
	"testing"

	"stockgate/stockd/ledger"
	"stockgate/stockd/stock"
)

// TestLedger runs one suite on every database. Each scenario starts with empty
// tables and ends with an audit.
func TestLedger(t *testing.T) {
	t.Parallel()
	for _, kind := range databases {
		t.Run(kind.name, func(t *testing.T) {
			t.Parallel()
			site := openSite(t, kind, kind.address(t))
			options := ledger.Options{Events: true}
			run := func(strategy stock.Strategy, scenarios []func(*world)) {
				for _, scenario := range scenarios {
					t.Run(string(strategy)+"/"+scenarioName(scenario), func(t *testing.T) {
						w := site.newWorld(t, strategy, options)
						scenario(w)
						w.audit()
					})
				}
			}
			for _, strategy := range strategies {
				run(strategy, crowds)
			}
		})
	}
}
