package e2e

import (
	"database/sql"
	"fmt"
	"net/http"
	"path/filepath"
	"strconv"
	"testing"

	_ "modernc.org/sqlite"

	"stockgate/bench/rig"
	"stockgate/internal/testenv"
)

const saleRoutes = `
routes:
  - name: respond
    match: POST /respond
    limits: [{by: user, rate: 90/10s}, {by: device, rate: 90/10s}]
    reserve: {sku: "query:sku", then: respond}
  - name: forward
    match: POST /forward
    limits: [{by: user, rate: 90/10s}, {by: device, rate: 90/10s}]
    reserve:
      sku: query:sku
      then: forward
      outcome:
        - {status: 200, json: {success: true}, is: sold}
      order_id: json:data
`

// A deployment is gateways in front of one shop, and the ledger behind them.
type deployment struct {
	gateways []*rig.Node
	ledger   *rig.Node
	shop     *rig.Shop
	books    books
}

// cluster is two gateways and a separate stockd, on Redis and MySQL.
func cluster(t *testing.T) deployment {
	redis, dsn, shop := testenv.Redis(t).URL, testenv.MySQL(t), rig.NewShop(t)
	stockd := rig.Stockd(t, rig.Config{Redis: redis, MySQL: dsn})
	gateway := rig.Config{Redis: redis, Stockd: []*rig.Node{stockd}, Upstream: shop.URL, YAML: saleRoutes}
	return deployment{[]*rig.Node{rig.Gateway(t, gateway), rig.Gateway(t, gateway)}, stockd, shop, books{testenv.OpenDB(t, dsn)}}
}

// embedded is one gateway on its own stores.
func embedded(t *testing.T) deployment {
	shop := rig.NewShop(t)
	gateway := rig.Gateway(t, rig.Config{Upstream: shop.URL, YAML: saleRoutes})
	file := filepath.Join(filepath.Dir(gateway.ConfigPath), "data", "stockgate.db")
	db, err := sql.Open("sqlite", "file:"+file+"?mode=ro&_pragma=busy_timeout(60000)")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { db.Close() })
	return deployment{[]*rig.Node{gateway}, gateway, shop, books{db}}
}

// open puts a SKU on sale, and waits until every gateway knows of it. Until
// then a gateway would forward it as a product that is in no sale.
func (d deployment) open(t *testing.T, sku string, total int) {
	t.Helper()
	// A request with no user reserves nothing, and its refusal tells whether the SKU is known.
	probe := func(gateway *rig.Node) string {
		return rig.Send(http.MethodPost, gateway.URL+"/respond?sku="+sku, "").Kind()
	}
	if got := probe(d.gateways[0]); got != "404 unknown_sku" {
		t.Fatalf("before the sale: %s; want 404 unknown_sku", got)
	}
	d.ledger.PutSKU(sku, fmt.Sprintf(`{"total": %d}`, total))
	for _, gateway := range d.gateways {
		testenv.Eventually(t, "the gateway to know "+sku, func() bool { return probe(gateway) == "401 unidentified" })
	}
}

// buy tries one of the gateways, chosen by n, until the answer is not `busy`.
func (d deployment) buy(n int, route, sku, user string) rig.Answer {
	url := d.gateways[n%len(d.gateways)].URL + "/" + route + "?sku=" + sku
	return rig.Persist(func() rig.Answer { return rig.Buy(url, user) })
}

const crowdSize, crowdUnits = 2000, 100

// rush sends the crowd at a new SKU. Answer i is buyer i/clicks's; a buyer's
// clicks are sent together, to different gateways.
func (d deployment) rush(t *testing.T, route string, clicks int) (sku string, answers []rig.Answer) {
	sku = route + strconv.Itoa(clicks)
	d.open(t, sku, crowdUnits)
	return sku, rig.Crowd(crowdSize*clicks, func(i int) rig.Answer { return d.buy(i, route, sku, buyerName(i/clicks)) })
}

func buyerName(n int) string { return "buyer-" + strconv.Itoa(n) }

func TestACrowdGetsExactlyTheStock(t *testing.T) {
	for name, deploy := range map[string]func(*testing.T) deployment{"cluster": cluster, "embedded": embedded} {
		t.Run(name, func(t *testing.T) {
			d := deploy(t)
			for clicks := 1; clicks <= 2; clicks++ {
				t.Run(fmt.Sprintf("respond/clicks=%d", clicks), func(t *testing.T) { testRespond(t, d, clicks) })
				t.Run(fmt.Sprintf("forward/clicks=%d", clicks), func(t *testing.T) { testForward(t, d, clicks) })
			}
			d.ledger.Audit()
		})
	}
}

func testRespond(t *testing.T, d deployment, clicks int) {
	earlier := len(d.shop.Orders())
	sku, answers := d.rush(t, "respond", clicks)
	expectTally(t, answers, map[string]int{
		"201":          crowdUnits,
		"200":          crowdUnits * (clicks - 1),
		"409 sold_out": (crowdSize - crowdUnits) * clicks,
	})
	promised := map[string]grant{}
	for i, answer := range answers {
		if answer.Status/100 == 2 {
			promised[answer.Field("id")] = grant{buyerName(i / clicks), held, "1"}
		}
	}
	d.books.expect(t, sku, rig.Level{Total: crowdUnits, Held: crowdUnits}, promised)
	if orders := d.shop.Orders()[earlier:]; len(orders) > 0 {
		t.Errorf("the shop saw %d requests of a route that responds", len(orders))
	}
}

func testForward(t *testing.T, d deployment, clicks int) {
	earlier := len(d.shop.Orders())
	sku, answers := d.rush(t, "forward", clicks)
	// Which refusal a second click gets depends on how far the first has come.
	inProgress := min(rig.Tally(answers)["409 in_progress"], crowdUnits*(clicks-1))
	expectTally(t, answers, map[string]int{
		"200":                 crowdUnits,
		"409 in_progress":     inProgress,
		"409 already_ordered": crowdUnits*(clicks-1) - inProgress,
		"409 sold_out":        (crowdSize - crowdUnits) * clicks,
	})

	orders := d.shop.Orders()[earlier:]
	ordered, customers := map[string]grant{}, map[string]bool{}
	for _, order := range orders {
		ordered[order.Reservation] = grant{order.User, sold, "1"}
		customers[order.User] = true
	}
	if len(orders) != crowdUnits || len(customers) != crowdUnits {
		t.Fatalf("the shop has %d orders from %d customers; want %d of each", len(orders), len(customers), crowdUnits)
	}
	for i, answer := range answers {
		if answer.Status == http.StatusOK && !customers[buyerName(i/clicks)] {
			t.Errorf("%s was told %s, and has no order", buyerName(i/clicks), answer.Body)
		}
	}
	testenv.Eventually(t, "the shop's answers to be recorded", func() bool { return d.ledger.Level(sku).Held == 0 })
	d.books.expect(t, sku, rig.Level{Total: crowdUnits, Sold: crowdUnits}, ordered)
}

func TestARestockReopensEveryGateway(t *testing.T) {
	d := cluster(t)
	d.open(t, "shoe", 1)
	promised := map[string]grant{d.buy(0, "respond", "shoe", "first").Field("id"): {"first", held, "1"}}
	for n := range d.gateways {
		// Enough refusals that the gateway comes to answer from memory.
		expectTally(t, rig.Crowd(50, func(i int) rig.Answer { return d.buy(n, "respond", "shoe", buyerName(i)) }),
			map[string]int{"409 sold_out": 50})
	}

	if output, err := d.ledger.CLI("stock", "add", "shoe", "2"); err != nil {
		t.Fatalf("stock add: %v\n%s", err, output)
	}
	for n := range d.gateways {
		var answer rig.Answer
		testenv.Eventually(t, "the sale to reopen", func() bool {
			answer = d.buy(n, "respond", "shoe", buyerName(n))
			return answer.Status == http.StatusCreated
		})
		promised[answer.Field("id")] = grant{buyerName(n), held, "1"}
	}
	d.books.expect(t, "shoe", rig.Level{Total: 3, Held: 3}, promised)
}

func TestEmbeddedStockOutlivesTheProcess(t *testing.T) {
	d := embedded(t)
	gateway := d.gateways[0]
	d.open(t, "shoe", 2)
	first := d.buy(0, "respond", "shoe", "first")
	if err := gateway.Stop(); err != nil {
		t.Fatalf("shutting down: %v", err)
	}
	gateway.Start()
	second := d.buy(0, "respond", "shoe", "second")
	gateway.Kill()
	gateway.Start()

	expectTally(t, []rig.Answer{first, second, d.buy(0, "respond", "shoe", "third")}, map[string]int{"201": 2, "409 sold_out": 1})
	if again := d.buy(0, "respond", "shoe", "first"); again.Status != http.StatusOK || again.Field("id") != first.Field("id") {
		t.Errorf("the first buyer's repeat got %s %s; want 200 with %s", again.Kind(), again.Body, first.Body)
	}
	d.books.expect(t, "shoe", rig.Level{Total: 2, Held: 2}, map[string]grant{
		first.Field("id"):  {"first", held, "1"},
		second.Field("id"): {"second", held, "1"},
	})
	gateway.Audit()
}
