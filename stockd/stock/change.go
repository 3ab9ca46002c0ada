package stock

import (
	"cmp"
	"slices"
)

// Change decides a change that has passed Check and whose items are summed.
// The book must hold the record and its SKUs, and for the confirm of a
// released record its buyer's holdings.
func (b *Book) Change(c *Change) Result {
	r := b.byID[c.ID]
	if r == nil {
		return Result{Refusal: NoSuchReservation()}
	}
	var result Result
	switch {
	case c.OrderID != "" && r.OrderID != "" && c.OrderID != r.OrderID:
		result.Refusal = Refuse(Conflict, "this reservation belongs to the order %q", r.OrderID)
	case c.Action == Hold:
		result = b.holdAgain(r, c)
	case c.Action == Order:
		result = b.order(r, c)
	case c.Action == Confirm:
		result = b.confirm(r, c)
	case c.Action == Release:
		result = b.release(r, c)
	default:
		result = b.refund(r, c)
	}
	result.Reservation = r.Reservation()
	return result
}

// settle records what the shop did, which closes any open attempt.
func (r *Record) settle(state State, c *Change) {
	r.State, r.Attempt, r.OrderID = state, Attempt{}, cmp.Or(r.OrderID, c.OrderID)
}

// restate answers a change that leaves the state as it is. It may still bring
// the order's id, or the answer to an attempt.
func (b *Book) restate(r *Record, c *Change) Result {
	answered := r.Attempt.ID != ""
	if answered || r.OrderID == "" && c.OrderID != "" && !r.Anonymous() {
		b.edit(r, "", func() { r.settle(r.State, c) })
	}
	return Result{Replayed: !answered}
}

func wrongState(format string, args ...any) Result {
	return Result{Refusal: Refuse(WrongState, format, args...)}
}

func (b *Book) order(r *Record, c *Change) Result {
	if c.Attempt != "" && r.Attempt.ID != "" && c.Attempt != r.Attempt.ID {
		return wrongState("that attempt is not the open one")
	}
	switch r.State {
	case Released:
		return wrongState("the reservation was released; only a confirm can take its units again")
	case Held:
		b.edit(r, EventOrdered, func() { r.settle(Ordered, c) })
		return Result{}
	}
	return b.restate(r, c)
}

func (b *Book) confirm(r *Record, c *Change) Result {
	switch r.State {
	case Sold:
		return b.restate(r, c)
	case Released:
		return b.confirmLate(r, c)
	}
	b.edit(r, EventSold, func() { r.settle(Sold, c) })
	return Result{}
}

// confirmLate takes the units again for a payment that came after the release.
// The buyer has paid, so the window and the caps no longer matter.
func (b *Book) confirmLate(r *Record, c *Change) Result {
	if r.refunded() {
		return wrongState("the reservation was refunded, which is final")
	}
	refusal := b.refuseUnits(r.Buyer, nil, r.Reservation().Items)
	if refusal == nil {
		b.edit(r, EventSold, func() {
			b.join(r)
			r.settle(Sold, c)
			r.Reason, r.NeedsRefund = "", false
		})
		return Result{}
	}
	if r.NeedsRefund {
		b.restate(r, c)
	} else {
		b.edit(r, EventNeedsRefund, func() {
			r.settle(Released, c)
			r.NeedsRefund = true
		})
	}
	return Result{Refusal: Refuse(refusal.Code, "%s, so this payment is listed for a refund", refusal.Detail).For(refusal.SKU)}
}

func (b *Book) release(r *Record, c *Change) Result {
	switch {
	case r.State == Released:
		return Result{Replayed: true}
	case r.State == Sold:
		return wrongState("the reservation is sold; refund it instead")
	case c.Attempt != "" && c.Attempt != r.Attempt.ID:
		return wrongState("that attempt is not the open one")
	}
	b.edit(r, EventReleased, func() {
		r.settle(Released, c)
		r.Reason = c.Reason
	})
	return Result{}
}

func (b *Book) refund(r *Record, c *Change) Result {
	for _, earlier := range r.Refunds {
		if earlier.ID != c.RefundID {
			continue
		}
		if earlier.Restock != c.Restock || !slices.Equal(earlier.Items, c.Items) {
			return Result{Refusal: Refuse(KeyReused, "this refund was made with other items or another restock")}
		}
		return Result{Replayed: true}
	}
	if r.State != Sold && !r.NeedsRefund {
		return wrongState("the reservation is %s, and only a paid one can be refunded", r.State)
	}
	if len(r.Refunds) >= MaxRefunds && len(c.Items) > 0 {
		return Result{Refusal: Refuse(TooLarge, "a reservation can have %d partial refunds at most", MaxRefunds)}
	}
	lines, refusal := refundLines(r.Lines, c.Items, c.Restock && r.State == Sold)
	if refusal != nil {
		return Result{Refusal: refusal}
	}
	b.edit(r, EventRefunded, func() {
		r.Lines, r.Reason = lines, cmp.Or(c.Reason, ReasonRefunded)
		r.Refunds = append(r.Refunds, RefundRecord{c.RefundID, c.Items, c.Restock})
		if !slices.ContainsFunc(lines, func(line Line) bool { return line.Refunded < line.Quantity }) {
			r.NeedsRefund = false
		}
		if !slices.ContainsFunc(lines, func(line Line) bool { return line.Restocked < line.Quantity }) {
			r.State = Released
		}
	})
	return Result{}
}

// refundLines returns the lines as a refund leaves them. No items means all
// that are left.
func refundLines(before []Line, items []Item, restock bool) ([]Line, *Refusal) {
	if len(items) == 0 {
		for _, line := range before {
			if left := line.Quantity - line.Refunded; left > 0 {
				items = append(items, Item{line.SKU, left})
			}
		}
	}
	if len(items) == 0 {
		return nil, Refuse(WrongState, "every unit has been refunded")
	}
	lines := slices.Clone(before)
	for _, item := range items {
		i := slices.IndexFunc(lines, func(line Line) bool { return line.SKU == item.SKU })
		if i < 0 {
			return nil, Refuse(Conflict, "the reservation does not have this SKU").For(item.SKU)
		}
		if left := lines[i].Quantity - lines[i].Refunded; item.Quantity > left {
			return nil, Refuse(Conflict, "cannot refund %d: only %d are left to refund", item.Quantity, left).For(item.SKU)
		}
		lines[i].Refunded += item.Quantity
		if restock {
			lines[i].Restocked += item.Quantity
		}
	}
	return lines, nil
}
