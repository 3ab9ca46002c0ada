package shops

import (
	"net/http"
	"sync/atomic"
	"time"

	"stockgate/internal/testenv"
)

var commonScenarios = []func(*sale){
	lastUnitIsSoldOnce,
	declinedCardKeepsItsUnit,
	changedLineIsJudgedAsItIs,
	cancelledOrderReturnsItsUnit,
	editWaitsForTheCheckout,
	saleItemWaitsForAPlainCheckout,
	failedLookupStopsTheCheckout,
	lostOutcomeIsFoundByTheRetry,
	otherProductsSellWithoutTheLedger,
}

func lastUnitIsSoldOnce(s *sale) {
	s.offer(1, 1)
	ann, bob := s.shopper("ann", s.product, 1), s.shopper("bob", s.product, 1)
	s.stands(0, 0)
	s.expect("ann buys", s.buy(ann, true), "ok")
	s.stands(0, 1)
	s.expect("bob buys", s.buy(bob, true), "sold_out")
	s.expect("cy adds", s.add(s.newBuyer("cy"), s.product, 1), "sold_out")
	s.expect("di buys another product", s.buy(s.shopper("di", s.plain, 3), true), "ok")
	s.stands(0, 1)
}

func declinedCardKeepsItsUnit(s *sale) {
	s.offer(1, 1)
	ann, bob := s.shopper("ann", s.product, 1), s.shopper("bob", s.product, 1)
	s.expect("ann's bad card", s.buy(ann, false), s.declined)
	s.stands(1, 0)
	s.expect("bob buys", s.buy(bob, true), "sold_out")
	s.expect("ann's bad card again", s.buy(ann, false), s.declined)
	s.stands(1, 0)
	// The unit is the cart's, whoever comes with it and wherever.
	ann.device, ann.url = "", s.gateways[1].URL
	s.expect("ann's good card", s.buy(ann, true), "ok")
	s.stands(0, 1)
}

func changedLineIsJudgedAsItIs(s *sale) {
	s.offer(200, 2)
	ann := s.shopper("ann", s.product, 1)
	s.expect("adding three", s.add(ann, s.product, 3), "buyer_limit")
	s.expect("changing to 99", s.change(ann, 99), "ok")
	s.expect("buying 99", s.buy(ann, true), "buyer_limit")
	s.stands(0, 0)
	s.expect("changing to 2", s.change(ann, 2), "ok")
	s.expect("buying 2", s.buy(ann, true), "ok")
	s.stands(0, 2)
}

func cancelledOrderReturnsItsUnit(s *sale) {
	s.offer(1, 1)
	ann, bob := s.shopper("ann", s.product, 1), s.shopper("bob", s.product, 1)
	s.expect("ann buys", s.buy(ann, true), "ok")
	s.cancelAndAwait(ann)
	s.expect("bob buys", s.buy(bob, true), "ok")
	s.stands(0, 1)
}

func (s *sale) cancelAndAwait(b *buyer) {
	s.cancel(b, s.tap.URL)
	s.tap.with(func() { s.tap.keepPolls = true })
	testenv.Eventually(s.T, "the poll to return the unit", func() bool { return s.stockd.Level(s.product).Sold == 0 })
	s.tap.with(func() { s.tap.keepPolls = false })
	s.stands(0, 0)
	s.offer(1, 1) // so that no gateway still remembers it as sold out
}

// race holds a checkout just before the shop, where the gateway has read the
// cart and the shop has not. Meanwhile Redis loses everything, and the same
// buyer sends an edit to the other gateway.
func (s *sale) race(b *buyer, edit func(twin *buyer)) {
	arrived, edited := make(chan struct{}), make(chan struct{})
	var editLookups atomic.Int32
	s.tap.setIntercept(func(request exchange, send func() exchange) exchange {
		select {
		case <-arrived:
			editLookups.Add(1)
		default:
			if s.isCheckout(request) {
				close(arrived)
				testenv.Eventually(s.T, "the edit to be looked at", func() bool { return editLookups.Load() > 0 })
				select {
				case <-edited:
					s.Errorf("the edit overtook the checkout")
				case <-time.After(500 * time.Millisecond):
				}
			}
		}
		return send()
	})
	twin := *b
	twin.url = s.gateways[1].URL
	go func() {
		defer close(edited)
		<-arrived
		if err := s.redis.Client().FlushAll(s.Context()).Err(); err != nil {
			s.Error(err)
		}
		edit(&twin)
	}()
	s.expect("the checkout", s.checkOut(b), "ok")
	<-edited
	s.tap.setIntercept(nil)
	s.expect("the payment", s.buy(b, true), "ok")
}

func editWaitsForTheCheckout(s *sale) {
	s.offer(200, 1)
	s.race(s.shopper("ann", s.product, 1), func(twin *buyer) { s.change(twin, 99) })
	s.stands(0, 1)
}

func saleItemWaitsForAPlainCheckout(s *sale) {
	s.offer(1, 1)
	s.race(s.shopper("ann", s.plain, 1), func(twin *buyer) { s.add(twin, s.product, 1) })
	s.stands(0, 0)
}

func failedLookupStopsTheCheckout(s *sale) {
	s.offer(1, 1)
	ann := s.shopper("ann", s.product, 1)
	for _, broken := range []exchange{
		{Status: http.StatusInternalServerError},
		{Status: http.StatusOK, Answer: "<html>"},
		{Status: http.StatusOK, Answer: "{}"},
	} {
		s.tap.setIntercept(func(request exchange, send func() exchange) exchange {
			if request.Buyer == "" {
				return broken
			}
			return send()
		})
		s.expect("buying", s.buy(ann, true), "unavailable")
	}
	s.stands(0, 0)
}

func lostOutcomeIsFoundByTheRetry(s *sale) {
	s.offer(1, 1)
	ann := s.shopper("ann", s.product, 1)
	var checkedOut atomic.Bool
	s.tap.setIntercept(func(request exchange, send func() exchange) exchange {
		answer := send()
		if request.Buyer == "" && checkedOut.CompareAndSwap(true, false) {
			return exchange{Status: http.StatusInternalServerError} // the verifying lookup
		}
		checkedOut.Store(s.isCheckout(request))
		return answer
	})
	s.expect("the bad card", s.buy(ann, false), s.declined)
	s.tap.setIntercept(nil)
	s.stands(1, 0)
	s.expect("the good card", s.buy(ann, true), "ok")
	s.stands(0, 1)
}

func otherProductsSellWithoutTheLedger(s *sale) {
	s.offer(1, 1)
	ann, bob := s.shopper("ann", s.product, 1), s.shopper("bob", s.plain, 1)
	s.stockd.Kill()
	s.expect("ann buys", s.buy(ann, true), "unavailable")
	s.expect("bob adds a sale item", s.add(bob, s.product, 1), "unavailable")
	s.expect("bob changes his line", s.change(bob, 2), "ok")
	s.expect("bob buys", s.buy(bob, true), "ok")
	s.stockd.Start()
	s.expect("ann buys again", s.buy(ann, true), "ok")
	s.stands(0, 1)
}

// tryDoors sells one more unit through each door, to show that the shop has it,
// and then finds it shut for a buyer who comes second.
func (s *sale) tryDoors(doors ...func(path, body string) (string, string, string)) {
	s.offer(1, 1)
	late := s.shopper("late", s.product, 1)
	for i, door := range doors {
		s.offer(i+1, 1)
		first := s.shopper(string(rune('a'+i)), s.product, 1)
		first.door, late.door = door, door
		s.expect("the first buyer at door "+first.name, s.buy(first, true), "ok")
		s.expect("the second buyer at door "+first.name, s.buy(late, true), "sold_out")
		s.stands(0, i+1)
	}
}
