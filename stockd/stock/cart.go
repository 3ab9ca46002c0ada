package stock

import "time"

// CartLock gives one request sole use of a cart, so that nothing changes the
// cart between the gateway's reading of it and the shop's.
type CartLock struct {
	Cart string `json:"cart"`
	// Owner is made with NewID before the first call, so a resend is a replay.
	Owner string `json:"owner"`
	// Until is when the lock lapses by itself.
	Until time.Time `json:"until"`
	// Late records a request that went to the shop while the ledger was away.
	// It keeps newcomers out, whoever else has the cart.
	Late bool `json:"late,omitempty"`
}

// CartGrant is the answer to a CartLock.
type CartGrant struct {
	// Granted is false while another request has the cart.
	Granted bool `json:"granted"`
	// Reservation is the cart's, unless it has none or that one is released.
	Reservation Reservation `json:"reservation,omitzero"`
}

// Check refuses a lock that is malformed.
func (l CartLock) Check() *Refusal {
	if l.Until.IsZero() {
		return Refuse(BadRequest, "a lock needs the time at which it lapses")
	}
	return firstRefusal(checkName("cart", l.Cart, MaxTextBytes), checkName("owner", l.Owner, MaxIDBytes))
}

// holdAgain puts a reservation back on its timer, because the shop has turned out
// to have no order for it. A stale report must not do that to a later attempt.
func (b *Book) holdAgain(r *Record, c *Change) Result {
	switch {
	case r.State == Held:
		return Result{Replayed: true}
	case r.State != Ordered:
		return wrongState("the reservation is %s, and only an ordered one can be held again", r.State)
	case c.Attempt != r.Attempt.ID:
		return wrongState("that attempt is not the open one")
	}
	b.edit(r, EventHeld, func() { r.State, r.Attempt = Held, Attempt{} })
	return Result{}
}

// openAttempt lets a request carry a reservation to the shop. Only a cart's
// can be ordered already: the cart is the order, and this pays for it.
func (b *Book) openAttempt(req *Request, r *Record) *Refusal {
	if refusal := b.refuseAttempt(req); refusal != nil || req.DryRun {
		return refusal
	}
	var event EventType
	if r.State == Held {
		event = EventOrdered
	}
	b.edit(r, event, func() { r.State, r.Attempt = Ordered, req.Attempt })
	return nil
}
