package gateway

import (
	"context"
	"errors"
	"time"
	"unicode/utf8"

	"github.com/valyala/fasthttp"
	"go.uber.org/zap"

	"stockgate/gateway/outcome"
	"stockgate/stockd/stock"
)

// commitGrace is how long after its deadline an attempt might still commit.
const commitGrace = 30 * time.Second

var errMayYetCommit = errors.New("the reservation may yet commit")

// Purchase is a reservation on its way to the shop.
type Purchase struct {
	Route       string
	Reservation string
	Attempt     stock.Attempt
}

// Settle tells the ledger what the shop did with a forwarded purchase. With
// no answer, or one that no rule explains, the units stay out of the sale.
func (g *Gateway) Settle(verdict *Verdict, response *fasthttp.Response) {
	is, change := outcome.Unknown, verdict.Purchase.change()
	if response != nil {
		answer := outcome.Read(response)
		is = verdict.route.reserve.outcome.Judge(answer)
		if field := verdict.route.reserve.orderID; field != nil && is != outcome.Failed {
			change.OrderID = field.Value(answer)
		}
	}
	// An id that the ledger would refuse must not cost us the outcome.
	if len(change.OrderID) > stock.MaxTextBytes || !utf8.ValidString(change.OrderID) {
		change.OrderID = ""
	}
	switch is {
	case outcome.Sold:
		change.Action = stock.Confirm
		verdict.route.counts.add(shopSold)
	case outcome.Ordered:
		change.Action = stock.Order
		verdict.route.counts.add(shopOrdered)
	case outcome.Failed:
		change.Action, change.Reason = stock.Release, "the shop refused the purchase"
		verdict.route.counts.add(shopFailed)
	default:
		verdict.route.counts.add(shopUnknown)
		g.deps.Log.Warn("the outcome of a purchase is unknown; its units stay held",
			zap.String("route", verdict.Purchase.Route), zap.String("reservation", change.ID))
		return
	}
	g.report(change)
}

// Unsent releases a purchase that provably never reached the shop.
func (g *Gateway) Unsent(verdict *Verdict) {
	verdict.route.counts.add(shopUnsent)
	g.report(verdict.Purchase.unsent())
}

func (p Purchase) change() stock.Change {
	return stock.Change{ID: p.Reservation, Attempt: p.Attempt.ID}
}

func (p Purchase) unsent() stock.Change {
	change := p.change()
	change.Action, change.Reason = stock.Release, "the purchase was never sent"
	return change
}

// report makes the change before the buyer is answered, so that their next
// click sees it. If the ledger is away, it is retried in the background.
func (g *Gateway) report(change stock.Change) {
	g.reports.send(func(ctx context.Context) error { return g.apply(ctx, change) })
}

func (g *Gateway) apply(ctx context.Context, change stock.Change) error {
	result, err := g.deps.Ledger.Change(ctx, change)
	if err != nil {
		return err
	}
	if result.Refusal != nil {
		g.deps.Log.Warn("the ledger refused a purchase's outcome",
			zap.String("reservation", change.ID), zap.String("action", string(change.Action)), zap.Error(result.Refusal))
	}
	if change.Action == stock.Release {
		products := g.shelf.Products()
		for _, item := range result.Reservation.Items {
			if product := products[item.SKU]; product != nil {
				product.Changed()
			}
		}
	}
	return nil
}

// releaseIfCommitted gives back the units of an attempt that got no answer
// from the ledger, and so will never be forwarded.
func (g *Gateway) releaseIfCommitted(request stock.Request) {
	g.reports.later(func(ctx context.Context) error {
		settled := time.Now().After(request.Attempt.Deadline.Add(commitGrace))
		// The attempt may have joined an earlier hold, whose id we do not know.
		page, err := g.deps.Ledger.Find(ctx, stock.Query{Buyer: request.Buyer, State: stock.Ordered})
		if err != nil {
			return err
		}
		for i := range page.Reservations {
			if found := &page.Reservations[i]; found.Attempt.ID == request.Attempt.ID {
				return g.apply(ctx, Purchase{Reservation: found.ID, Attempt: request.Attempt}.unsent())
			}
		}
		if !settled {
			return errMayYetCommit
		}
		return nil
	})
}
