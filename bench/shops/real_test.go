//go:build shops

package shops

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"stockgate/internal/testenv"
)

var record = flag.Bool("record", false, "write the scenarios' exchanges to testdata/")

const crowdSize, saleUnits, shopUnits = 100, 20, 1000

func TestRealVendure(t *testing.T) {
	testReal(t, vendureKind, startVendure, `
		SELECT coalesce(sum(l.quantity), 0) FROM "order" o JOIN order_line l ON l."orderId" = o.id
		WHERE o."orderPlacedAt" IS NOT NULL AND o.state <> 'Cancelled' AND l."productVariantId" = '%s'`)
}

func TestRealMedusa(t *testing.T) {
	testReal(t, medusaKind, startMedusa, `
		SELECT coalesce(sum(i.quantity), 0)::int FROM "order" o
		JOIN order_item i ON i.order_id = o.id AND i.version = o.version JOIN order_line_item l ON l.id = i.item_id
		WHERE o.deleted_at IS NULL AND o.status <> 'canceled' AND l.variant_id = '%s'`)
}

func testReal(t *testing.T, k kind, start func(*installation), countUnits string) {
	// One product is in no sale, and each scenario and each trial below has its own.
	stock := strings.Repeat(strconv.Itoa(shopUnits)+",", len(k.scenarios)+len(commonScenarios)+3)
	shop := install(t, k.name, fmt.Sprintf("[%s%d]", stock, saleUnits))
	start(shop)
	st := openSite(t, k, shop.awaitSeed(), "http://"+shop.addr)
	st.orderedUnits = func(t *testing.T, product string) int {
		return shop.database.count(t, fmt.Sprintf(countUnits, product))
	}

	tapes := map[string][]exchange{}
	st.runScenarios(t, tapes)
	if *record && !t.Failed() {
		writeRecording(t, st, tapes)
	}
	st.tap.with(func() { st.tap.tape, st.tap.intercept = nil, nil })
	t.Run("an unpaid hold comes back", func(t *testing.T) {
		s := &sale{T: t, site: st, product: st.Products[len(st.Products)-3]}
		s.offer(1, 1)
		s.gateways[0].PutSKU(s.product, `{"hold": "2s"}`)
		ann, bob := s.shopper("ann", s.product, 1), s.shopper("bob", s.product, 1)
		s.expect("ann's bad card", s.buy(ann, false), s.declined)
		testenv.Eventually(t, "the unit to return", func() bool { return st.stockd.Level(s.product).Held == 0 })
		s.offer(1, 1)
		s.expect("bob buys", s.buy(bob, true), "ok")
		if s.buy(ann, true) == "ok" {
			t.Error("ann could still pay")
		}
		s.stands(0, 1)
	})
	t.Run("crowd", func(t *testing.T) {
		s := &sale{T: t, site: st, product: st.Products[len(st.Products)-2]}
		s.offer(saleUnits, 1)
		results := s.crowd(st.gateways[0].URL, st.gateways[1].URL)
		if results["ok"] != saleUnits || results["sold_out"] != crowdSize-saleUnits {
			t.Errorf("want %d ok and the rest sold_out", saleUnits)
		}
		s.stands(0, saleUnits)
		st.stockd.Audit()
	})
	t.Run("crowd at the bare shop", func(t *testing.T) {
		s := &sale{T: t, site: st, product: st.Products[len(st.Products)-1]}
		if results := s.crowd("http://" + shop.addr); results["ok"] == 0 {
			t.Error("nobody bought, so this shows nothing")
		}
	})
}

// crowd fills every cart, and then has all the buyers check out at once.
func (s *sale) crowd(urls ...string) map[string]int {
	buyers := make([]*buyer, crowdSize)
	var filling errgroup.Group
	filling.SetLimit(4)
	for i := range buyers {
		b := s.newBuyer("buyer" + strconv.Itoa(i))
		buyers[i], b.url = b, urls[i%len(urls)]
		filling.Go(func() error {
			b.must("adding", s.add(b, s.product, 1))
			s.prepare(b)
			return nil
		})
	}
	_ = filling.Wait() // Failures have gone to the test.

	results, start := map[string]int{}, time.Now()
	var counting sync.Mutex
	var buying sync.WaitGroup
	for _, b := range buyers {
		buying.Go(func() {
			result := s.buy(b, true)
			for ; result == "busy" && time.Since(start) < testenv.Patience; result = s.buy(b, true) {
				time.Sleep(time.Second)
			}
			counting.Lock()
			defer counting.Unlock()
			results[result]++
		})
	}
	buying.Wait()
	s.Logf("%d buyers for %d units: %v in %.1f s; the shop has orders for %d",
		crowdSize, saleUnits, results, time.Since(start).Seconds(), s.orderedUnits(s.T, s.product))
	return results
}

func writeRecording(t *testing.T, st *site, tapes map[string][]exchange) {
	kept := st.seed
	kept.AdminKey, kept.StoreKey = "not-recorded", "not-recorded"
	text, err := json.MarshalIndent(recording{Seed: kept, Tapes: tapes}, "", "\t")
	if err == nil {
		err = os.WriteFile(st.recordingPath(), append(text, '\n'), 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
}
