package gateway

import (
	"context"
	"errors"
	"time"

	"github.com/valyala/fasthttp"
	"go.uber.org/zap"

	"stockgate/gateway/outcome"
	"stockgate/stockd/stock"
)

// commitGrace is how long after its deadline an attempt might still commit.
const commitGrace = 30 * time.Second

const neverSent = "the purchase was never sent"

var errMayYetCommit = errors.New("the reservation may yet commit")

// Purchase is a request on its way to the shop, with a reservation, the lock
// on a cart, or both.
type Purchase struct {
	Route       string
	Reservation string
	// Attempt always has the deadline for sending.
	Attempt stock.Attempt
	// Before is the state of a cart's reservation that is older than the request.
	Before stock.State
	Lock   stock.CartLock
}

func (p *Purchase) carry(reservation string, attempt stock.Attempt, earlier *stock.Reservation) {
	p.Reservation, p.Attempt = reservation, attempt
	if reservation == earlier.ID {
		p.Before = earlier.State
	}
}

var outcomeResults = map[outcome.Is]result{
	outcome.Sold: shopSold, outcome.Ordered: shopOrdered, outcome.Held: shopHeld, outcome.Failed: shopFailed, outcome.Unknown: shopUnknown,
}

// Settle tells the ledger what the shop did with a forwarded request. With no
// answer, or one that nothing explains, the units stay out of the sale.
func (g *Gateway) Settle(verdict *Verdict, request *fasthttp.Request, response *fasthttp.Response) {
	purchase, reserve := &verdict.Purchase, verdict.route.reserve
	found := finding{is: outcome.Unknown}
	if response != nil {
		found = reserve.answers.read(response)
	}
	finished := found.is != outcome.Unknown || !stillAtWork(response)
	change := found.change(purchase.Reservation, purchase.Attempt.ID)
	switch {
	case purchase.Reservation == "":
	case found.is == outcome.Failed && reserve.step != stepRelease:
		// This request made no order, which says nothing of an earlier one.
		change = purchase.undo(change.Reason)
	case found.is == outcome.Unknown && finished && reserve.verify != nil:
		found = g.verifyOutcome(verdict, request, found.orderID)
		change = found.change(purchase.Reservation, purchase.Attempt.ID)
	}

	if purchase.Reservation != "" {
		verdict.route.counts.add(outcomeResults[found.is])
		if found.is != outcome.Unknown {
			g.report(change, purchase.Lock)
			return
		}
		if !reserve.settled {
			g.deps.Log.Warn("the outcome of a purchase is unknown; its units stay held",
				zap.String("route", purchase.Route), zap.String("reservation", purchase.Reservation))
		}
	}
	// While the shop may still read the cart, its lock is left to lapse.
	if finished {
		g.abandonLock(purchase.Lock)
	}
}

// Unsent undoes a forward that provably never reached the shop.
func (g *Gateway) Unsent(verdict *Verdict) {
	if verdict.Purchase.Reservation == "" {
		g.abandonLock(verdict.Purchase.Lock)
		return
	}
	verdict.route.counts.add(shopUnsent)
	g.report(verdict.Purchase.undo(neverSent), verdict.Purchase.Lock)
}

// change is what the ledger must hear of a finding that is not Unknown.
func (f finding) change(reservation, attempt string) stock.Change {
	change := stock.Change{ID: reservation, Attempt: attempt, OrderID: f.orderID}
	switch f.is {
	case outcome.Sold:
		change.Action = stock.Confirm
	case outcome.Ordered:
		change.Action = stock.Order
	case outcome.Held:
		change.Action = stock.Hold
	case outcome.Failed:
		change.Action, change.Reason = stock.Release, "the shop refused the purchase"
	}
	return change
}

// undo leaves the reservation as it was before the request.
func (p *Purchase) undo(reason string) stock.Change {
	change := stock.Change{ID: p.Reservation, Attempt: p.Attempt.ID}
	switch p.Before {
	case stock.Ordered:
		change.Action = stock.Order
	case stock.Held:
		change.Action = stock.Hold
	default:
		change.Action, change.Reason = stock.Release, reason
	}
	return change
}

// report makes the change before the buyer is answered, so that their next
// click sees it. If the ledger is away, it is retried in the background.
func (g *Gateway) report(change stock.Change, lock stock.CartLock) {
	g.reports.send(func(ctx context.Context) error {
		if _, err := g.apply(ctx, change); err != nil {
			return err
		}
		return g.unlock(ctx, lock)
	})
}

func (g *Gateway) apply(ctx context.Context, change stock.Change) (stock.Reservation, error) {
	result, err := g.deps.Ledger.Change(ctx, change)
	if err != nil {
		return stock.Reservation{}, err
	}
	if result.Refusal != nil {
		g.deps.Log.Warn("the ledger refused a purchase's outcome",
			zap.String("reservation", change.ID), zap.String("action", string(change.Action)), zap.Error(result.Refusal))
	}
	if change.Action == stock.Release {
		g.shelf.Returned(result.Reservation.Items)
	}
	return result.Reservation, nil
}

// undoIfCommitted undoes an attempt that got no answer
// from the ledger, and so will never be forwarded.
func (g *Gateway) undoIfCommitted(request stock.Request, earlier stock.Reservation) {
	// The attempt may have joined an earlier hold, whose id we do not know.
	// A cart's may be under the name that its buyer had before signing in.
	query := stock.Query{Cart: request.Cart, State: stock.Ordered}
	if request.Cart == "" {
		query.Buyer = request.Buyer
	}
	g.reports.later(func(ctx context.Context) error {
		settled := time.Now().After(request.Attempt.Deadline.Add(commitGrace))
		page, err := g.deps.Ledger.Find(ctx, query)
		if err != nil {
			return err
		}
		for i := range page.Reservations {
			if found := &page.Reservations[i]; found.Attempt.ID == request.Attempt.ID {
				var purchase Purchase
				purchase.carry(found.ID, request.Attempt, &earlier)
				_, err := g.apply(ctx, purchase.undo(neverSent))
				return err
			}
		}
		if !settled {
			return errMayYetCommit
		}
		return nil
	})
}
