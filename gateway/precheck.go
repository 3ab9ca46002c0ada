package gateway

import (
	"context"
	"slices"
	"time"

	"stockgate/gateway/shelf"
	"stockgate/internal/pace"
	"stockgate/stockd/stock"
)

// While undecided claims have the last units, a buyer waits for the decision:
// some of those claims fail, and "busy" would send away a buyer who could win.
const (
	firstClaimPause = 4 * time.Millisecond
	lastClaimPause  = 128 * time.Millisecond
	claimPatience   = 3 * time.Second
)

// knownStock refuses from memory what is sold out or outside its window,
// unless the client may have a reservation already, or can wait for the start.
func (c *call) knownStock() *stock.Refusal {
	for _, w := range c.wanted {
		if reading, refusal := c.shelf.Known(w.product, c.now, w.quantity); refusal != nil && !c.mayHold(reading) && !c.waitsOut(refusal) {
			return refusal
		}
	}
	return nil
}

func (c *call) mayHold(reading *shelf.Reading) bool {
	if c.cart.key != "" {
		return reading.Holds([]byte(c.cart.key))
	}
	return !c.verified && c.client.Unnamed || reading.Holds(c.client.Buyer())
}

// precheck keeps hopeless requests from the ledger. It refuses only on the
// ledger's own figures: whenever Redis is unsure or away, the ledger decides.
func (c *call) precheck(request *stock.Request) (claimed bool, refusal *stock.Refusal) {
	for _, w := range c.wanted {
		if closed := w.product.Refuse(c.now); closed != nil {
			return false, c.refuseFromSnapshot(w, 0, closed)
		}
		if w.quantity > w.product.PerBuyer {
			if request.Key != "" {
				return false, nil // It may be a reused key, which only the ledger knows.
			}
			return false, overBuyerLimit(w)
		}
	}
	if c.dry {
		return false, nil
	}
	giveUp := c.now.Add(claimPatience)
	for try := 0; ; try++ {
		answer, err := c.deps.View.Claim(context.Background(), claimOf(request))
		switch {
		case err != nil || answer.Status == stock.ClaimUnknown:
			return true, nil // Some of the claim may stand.
		case answer.Status == stock.Claimed:
			return true, nil
		case answer.Status != stock.ClaimInFlight:
			at := slices.IndexFunc(c.wanted, func(w wanted) bool { return w.product.SKU == answer.SKU })
			return false, c.refuseFromSnapshot(c.wanted[at], answer.Version, refusalOf(stock.Unavailable))
		case c.now.After(giveUp):
			return false, refusalOf(stock.Busy)
		}
		time.Sleep(pace.Backoff(firstClaimPause, lastClaimPause, try))
		c.now = time.Now()
		if refusal := c.knownStock(); refusal != nil {
			return false, refusal
		}
	}
}

// refuseFromSnapshot confirms a refusal with the ledger's snapshot, which
// then answers later requests from memory. Holders go on to the ledger.
func (c *call) refuseFromSnapshot(w wanted, version int64, withoutLedger *stock.Refusal) *stock.Refusal {
	reading, err := c.shelf.Fetch(w.product, version)
	if err != nil {
		return withoutLedger
	}
	if c.mayHold(reading) {
		return nil
	}
	return reading.SKU.Refuse(c.now, w.quantity)
}

func overBuyerLimit(w wanted) *stock.Refusal {
	return &stock.Refusal{Code: stock.BuyerLimit, SKU: w.product.SKU, Detail: "that is more than one buyer may have"}
}

func claimOf(request *stock.Request) stock.Claim {
	return stock.Claim{ID: request.ID, Buyer: request.Buyer, Items: request.Items}
}
