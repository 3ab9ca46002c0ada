package e2e

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"stockgate/bench/rig"
	"stockgate/internal/testenv"
)

// rivals are two stockd processes on one database. Buyers call them directly,
// so no gateway's pre-check shields the strategy under test.
type rivals struct {
	nodes    [2]*rig.Node
	books    books
	strategy string
}

func TestEachStrategyWithTwoProcesses(t *testing.T) {
	for server, database := range map[string]func(testenv.TB) string{"MySQL": testenv.MySQL, "MariaDB": testenv.MariaDB} {
		t.Run(server, func(t *testing.T) {
			cfg := rig.Config{Redis: testenv.Redis(t).URL, MySQL: database(t)}
			r := rivals{nodes: [2]*rig.Node{rig.Stockd(t, cfg), rig.Stockd(t, cfg)}, books: books{testenv.OpenDB(t, cfg.MySQL)}}
			for _, r.strategy = range []string{"for_update", "version", "conditional", "redis_lock"} {
				t.Run(r.strategy+"/50 buyers of 3 leave 1 of 100", r.testRemainder)
				t.Run(r.strategy+"/a crowd gets exactly the stock", r.testCrowd)
				t.Run(r.strategy+"/carts in opposite orders all finish", r.testOppositeCarts)
				t.Run(r.strategy+"/the buyer limit holds", r.testBuyerLimit)
			}
			r.nodes[0].Audit()
		})
	}
}

func (r rivals) testRemainder(t *testing.T) {
	sku := r.open("threes", 100, 3)
	answers, promised := r.rush(50, buyerName, func(int) string { return items(3, sku) })
	expectTally(t, answers, map[string]int{"201": 33, "409 not_enough": 17})
	r.books.expect(t, sku, rig.Level{Total: 100, Available: 1, Held: 99}, promised)
}

func (r rivals) testCrowd(t *testing.T) {
	sku := r.open("crowd", crowdUnits, 1)
	answers, promised := r.rush(crowdSize, buyerName, func(int) string { return items(1, sku) })
	expectTally(t, answers, map[string]int{"201": crowdUnits, "409 sold_out": crowdSize - crowdUnits})
	r.books.expect(t, sku, rig.Level{Total: crowdUnits, Held: crowdUnits}, promised)
}

func (r rivals) testOppositeCarts(t *testing.T) {
	const carts = 200
	a, b := r.open("a", carts, 1), r.open("b", carts, 1)
	answers, promised := r.rush(carts, buyerName, func(i int) string {
		// Each process gets both orders.
		if i%4 < 2 {
			return items(1, a, b)
		}
		return items(1, b, a)
	})
	expectTally(t, answers, map[string]int{"201": carts})
	for _, sku := range []string{a, b} {
		r.books.expect(t, sku, rig.Level{Total: carts, Held: carts}, promised)
	}
}

func (r rivals) testBuyerLimit(t *testing.T) {
	const buyers, tries, limit = 20, 10, 2
	sku := r.open("limited", 1000, limit)
	answers, promised := r.rush(buyers*tries, func(i int) string { return buyerName(i / tries) }, func(int) string { return items(1, sku) })
	expectTally(t, answers, map[string]int{"201": buyers * limit, "409 buyer_limit": buyers * (tries - limit)})
	holdings := map[string]int{}
	for _, g := range promised {
		if holdings[g.buyer]++; holdings[g.buyer] > limit {
			t.Errorf("%s has %d units", g.buyer, holdings[g.buyer])
		}
	}
	r.books.expect(t, sku, rig.Level{Total: 1000, Available: 1000 - buyers*limit, Held: buyers * limit}, promised)
}

func (r rivals) open(name string, total, perBuyer int) (sku string) {
	sku = r.strategy + "-" + name
	r.nodes[0].PutSKU(sku, fmt.Sprintf(`{"total": %d, "per_buyer": %d, "strategy": %q}`, total, perBuyer, r.strategy))
	return sku
}

// rush sends n requests at once, each with its own key, to the processes in
// turn. It also returns the reservations that were promised, by id.
func (r rivals) rush(n int, buyer, cart func(i int) string) ([]rig.Answer, map[string]grant) {
	answers := rig.Crowd(n, func(i int) rig.Answer {
		body := fmt.Sprintf(`{"buyer": %q, "key": %q, "items": %s}`, buyer(i), rand.Text(), cart(i))
		return rig.Persist(func() rig.Answer { return r.nodes[i%2].Call(http.MethodPost, "/v1/reservations", body) })
	})
	promised := map[string]grant{}
	for i, answer := range answers {
		if answer.Status == http.StatusCreated {
			promised[answer.Field("id")] = grant{buyer(i), held, answer.Field("items.0.quantity")}
		}
	}
	return answers, promised
}

func items(quantity int, skus ...string) string {
	var lines []string
	for _, sku := range skus {
		lines = append(lines, fmt.Sprintf(`{"sku": %q, "quantity": %d}`, sku, quantity))
	}
	return "[" + strings.Join(lines, ", ") + "]"
}
