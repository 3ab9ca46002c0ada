package settle

import (
	"cmp"
	"slices"
	"time"

	"stockgate/stockd/stock"
)

const (
	reasonCancelled = "the shop cancelled the order"
	reasonNoOrder   = "the shop has no such order"
	// wholeRefund is the id of the refund of all that is left of an order.
	wholeRefund = "the whole order"
)

// plan is what a statement of the shop's means for its reservation.
type plan struct {
	changes []stock.Change
	// wait means that it must be looked at again after the checkout's answer.
	wait bool
	// doubt means that it contradicts the ledger and may be stale, so the shop
	// should be asked. The changes are what is safe when it cannot be.
	doubt bool
}

// atShop reports whether an attempt of r might still lead to an order.
func (rs *rules) atShop(r *stock.Reservation, now time.Time) bool {
	return r.Attempt.ID != "" && now.Before(r.Attempt.Deadline.Add(rs.patience))
}

// midCheckout reports whether the shop may have spoken during a checkout of r's
// cart. A cart has many attempts, so it may be news of an earlier one; and a
// shop may list an order while it takes the payment, then delete it.
func (rs *rules) midCheckout(o *order, r *stock.Reservation, now time.Time) bool {
	changedSince := !o.askedAt.IsZero() && !o.askedAt.After(r.UpdatedAt)
	return r.Cart != "" && (changedSince || rs.atShop(r, cmp.Or(o.askedAt, now)))
}

// plan gives webhooks the same result in any order of arrival: refunded beats
// paid, which beats cancelled, which beats ordered. Only the shop's present
// word, from a poll, can cancel what was paid.
func (rs *rules) plan(o *order, r *stock.Reservation, now time.Time) plan {
	open := r.State == stock.Held || r.State == stock.Ordered
	atShop := rs.atShop(r, cmp.Or(o.askedAt, now))
	switch {
	case o.status == paid && r.State != stock.Sold && rs.midCheckout(o, r, now):
		o.early = true
		return plan{wait: true}
	case o.status == paid || o.status == refunded:
		return planPayment(o, r)
	case o.status == cancelled && !open:
		return planLateCancel(o, r)
	case !open:
	case rs.midCheckout(o, r, now):
		return plan{wait: true}
	case o.status == cancelled:
		o.early = o.early || atShop
		return plan{changes: []stock.Change{release(r, o.id, reasonCancelled)}, wait: o.early}
	case o.status == ordered && (r.State == stock.Held || r.Attempt.ID != "" || binds(o, r)):
		return plan{changes: []stock.Change{{ID: r.ID, Action: stock.Order, Attempt: r.Attempt.ID, OrderID: o.id}}}
	case o.status == unplaced && r.Attempt.ID != "" && !atShop && !o.askedAt.IsZero():
		return plan{changes: []stock.Change{release(r, "", reasonNoOrder)}}
	}
	return plan{}
}

func planPayment(o *order, r *stock.Reservation) plan {
	if units(r.Refunded) == units(r.Items) {
		return plan{}
	}
	overtaken := r.State == stock.Released && r.Reason == reasonCancelled || o.early && r.State != stock.Sold
	p := plan{doubt: o.status == paid && o.askedAt.IsZero() && overtaken}
	// A refund that overtakes its payment records both, so the payment finds it final.
	if binds(o, r) || r.State != stock.Sold && !r.NeedsRefund {
		p.changes = append(p.changes, confirm(r, o))
	}
	if o.status == refunded {
		p.changes = append(p.changes, restock(r, refund{id: wholeRefund}, ""))
		return p
	}
	for _, part := range o.refunds {
		part.items = slices.DeleteFunc(slices.Clone(part.items), func(item stock.Item) bool {
			return !slices.ContainsFunc(r.Items, func(own stock.Item) bool { return own.SKU == item.SKU })
		})
		if len(part.items) > 0 {
			p.changes = append(p.changes, restock(r, part, ""))
		}
	}
	return p
}

func planLateCancel(o *order, r *stock.Reservation) plan {
	if r.State == stock.Released || units(r.Refunded) == units(r.Items) {
		// The checkout's answer may yet confirm it.
		return plan{wait: o.early}
	}
	if !o.askedAt.After(r.UpdatedAt) {
		// The payment may be newer than this.
		return plan{doubt: o.askedAt.IsZero(), wait: !o.askedAt.IsZero()}
	}
	var p plan
	if binds(o, r) {
		p.changes = append(p.changes, confirm(r, o))
	}
	p.changes = append(p.changes, restock(r, refund{id: wholeRefund}, reasonCancelled))
	return p
}

// binds reports whether the order brings the id that the reservation lacks.
// An erased reservation takes none.
func binds(o *order, r *stock.Reservation) bool {
	return o.id != "" && r.OrderID == "" && r.Buyer != ""
}

func confirm(r *stock.Reservation, o *order) stock.Change {
	return stock.Change{ID: r.ID, Action: stock.Confirm, OrderID: o.id}
}

// release is refused if the attempt that r was read with is no longer the open one.
func release(r *stock.Reservation, orderID, reason string) stock.Change {
	return stock.Change{ID: r.ID, Action: stock.Release, Attempt: r.Attempt.ID, OrderID: orderID, Reason: reason}
}

func restock(r *stock.Reservation, part refund, reason string) stock.Change {
	return stock.Change{ID: r.ID, Action: stock.Refund, RefundID: part.id, Items: part.items, Restock: true, Reason: reason}
}

func units(items []stock.Item) (sum int64) {
	for _, item := range items {
		sum += item.Quantity
	}
	return sum
}
