package stock

import (
	"slices"
	"time"
)

// The reasons that the ledger itself gives for a release.
const (
	ReasonExpired  = "expired"
	ReasonRefunded = "refunded"
)

// secondClick is how long a purchase with no key and no cart is taken for a
// repeat of the same one that has just been sold.
const secondClick = 10 * time.Second

// Reserve decides a request that has passed Check and whose items are summed.
// The book must hold its SKUs, its holders and any record that it may repeat.
func (b *Book) Reserve(req *Request) Result {
	if r := b.byID[req.ID]; r != nil {
		if r.Buyer != req.Buyer || !r.has(req.Items) {
			return Result{Refusal: Refuse(Conflict, "this id belongs to another reservation")}
		}
		return Result{Reservation: r.Reservation()}
	}
	earlier := b.match(req)
	if earlier != nil {
		if result, decided := b.repeat(req, earlier); decided {
			return result
		}
	}
	if refusal := b.refuse(req); refusal != nil {
		return Result{Refusal: refusal}
	}
	r := b.draft(req)
	if req.DryRun {
		return Result{Reservation: r.Reservation()}
	}
	if earlier != nil && earlier.Repeat() == req.Repeat() && req.Repeat() != (Repeat{}) {
		earlier.Superseded = true
		b.Changed[earlier.ID] = earlier
	}
	b.Add(r)
	b.join(r)
	if r.State == Ordered {
		b.enter(r, EventOrdered)
	} else {
		b.enter(r, EventHeld)
	}
	return Result{Reservation: r.Reservation()}
}

// match finds the reservation that a request repeats, if there is one. A hold
// that has run out is released here, so that nobody is handed a dead one.
func (b *Book) match(req *Request) *Record {
	expire := func(r *Record) {
		if !req.DryRun && r.has(req.Items) {
			b.Expire(r)
		}
	}
	if repeat := req.Repeat(); repeat != (Repeat{}) {
		r := b.byRepeat[repeat]
		if r != nil {
			expire(r)
		}
		return r
	}
	var best *Record
	bestRank := 0
	for _, r := range b.byBuyer[req.Buyer] {
		if !r.has(req.Items) || !b.current(r) {
			continue
		}
		expire(r)
		if rank := b.rank(req, r); rank > bestRank || rank > 0 && rank == bestRank && r.ID > best.ID {
			best, bestRank = r, rank
		}
	}
	return best
}

// current reports whether a record is stored and belongs to the rounds in force.
func (b *Book) current(r *Record) bool {
	return b.byID[r.ID] == r && !slices.ContainsFunc(r.Lines, func(line Line) bool {
		entry := b.SKUs[line.SKU]
		return entry == nil || entry.Round != line.Round
	})
}

// rank says how surely a request with no key repeats a record with the same
// buyer and items. Zero is not at all.
func (b *Book) rank(req *Request, r *Record) int {
	switch {
	case r.State == Held:
		return 3
	case req.Attempt.ID == "" || r.State == Released:
		return 0
	case r.Attempt.ID == req.Attempt.ID:
		return 5
	case r.Attempt.ID != "":
		return 4
	case r.State == Ordered:
		return 2
	case b.Now.Sub(r.UpdatedAt) < secondClick || b.refuseLimits(req.Buyer, nil, req.Items) != nil:
		return 1
	}
	return 0
}

// repeat answers a request from the reservation that it matches. It leaves
// undecided a request that may reserve afresh.
func (b *Book) repeat(req *Request, r *Record) (result Result, decided bool) {
	forwarding, same := req.Attempt.ID != "", r.has(req.Items)
	var refusal *Refusal
	switch {
	case !same && req.Cart == "":
		refusal = Refuse(KeyReused, "this key was used for other items")
	case r.State == Released && (forwarding || req.Cart != ""), r.State == Sold && !same:
		return Result{}, false
	case forwarding && r.Attempt.ID != "" && r.Attempt.ID != req.Attempt.ID:
		refusal = Refuse(InProgress, "this purchase is at the shop")
	case forwarding && r.Attempt.ID == "" && (r.State == Sold || r.State == Ordered && req.Cart == ""):
		refusal = Refuse(AlreadyOrdered, "this purchase has gone through")
	case !same:
		refusal = Refuse(Conflict, "this cart has a reservation for other items")
	case forwarding && r.Attempt.ID == "":
		refusal = b.openAttempt(req, r)
	}
	return Result{Reservation: r.Reservation(), Replayed: refusal == nil, Refusal: refusal}, true
}

func (b *Book) refuse(req *Request) *Refusal {
	for _, item := range req.Items {
		entry := b.SKUs[item.SKU]
		if entry == nil {
			return NoSuchSKU(item.SKU)
		}
		if refusal := entry.Window.Refuse(b.Now); refusal != nil {
			return refusal.For(item.SKU)
		}
	}
	if refusal := b.refuseUnits(req.Buyer, req.Caps, req.Items); refusal != nil {
		return refusal
	}
	return b.refuseAttempt(req)
}

func (b *Book) refuseAttempt(req *Request) *Refusal {
	if req.Attempt.ID == "" || b.Now.Before(req.Attempt.Deadline) {
		return nil
	}
	return &Refusal{Code: Busy, Detail: "the purchase waited past its deadline", RetryAfter: time.Second}
}

func (b *Book) refuseUnits(buyer string, caps []Cap, items []Item) *Refusal {
	if refusal := b.refuseLimits(buyer, caps, items); refusal != nil {
		return refusal
	}
	for _, item := range items {
		if refusal := b.SKUs[item.SKU].refuseStock(item.Quantity); refusal != nil {
			return refusal
		}
	}
	return nil
}

func (b *Book) refuseLimits(buyer string, caps []Cap, items []Item) *Refusal {
	for _, item := range items {
		entry := b.SKUs[item.SKU]
		var wanted int64
		for _, other := range items {
			if b.SKUs[other.SKU].Round == entry.Round {
				wanted += other.Quantity
			}
		}
		if b.units(Holder{entry.Round, ByBuyer, buyer})+wanted > entry.PerBuyer {
			return Refuse(BuyerLimit, "the limit is %d for each buyer", entry.PerBuyer).For(item.SKU)
		}
		for _, limit := range caps {
			if b.units(limit.holder(entry.Round))+wanted > limit.Max {
				return Refuse(BuyerLimit, "the limit is %d for buyers who share a device or an address", limit.Max).For(item.SKU)
			}
		}
	}
	return nil
}

// draft makes the record for a granted request. A cart is held for the
// shortest of its SKUs' holds.
func (b *Book) draft(req *Request) *Record {
	r := &Record{
		ID: req.ID, State: Held, Buyer: req.Buyer, CreatedAt: b.Now, UpdatedAt: b.Now,
		Lines: make([]Line, len(req.Items)), Details: Details{Key: req.Key, Cart: req.Cart},
	}
	if req.Attempt.ID != "" {
		r.State, r.Attempt = Ordered, req.Attempt
	}
	hold := MaxHold
	for i, item := range req.Items {
		r.Lines[i].Item = item
		hold = min(hold, time.Duration(b.SKUs[item.SKU].Hold))
	}
	r.ExpiresAt = b.Now.Add(hold).Truncate(time.Microsecond)
	for _, limit := range req.Caps {
		if !slices.ContainsFunc(r.Caps, func(kept Cap) bool { return kept.holder(0) == limit.holder(0) }) {
			r.Caps = append(r.Caps, limit)
		}
	}
	return r
}

// join puts a record that is about to take units under the terms in force.
func (b *Book) join(r *Record) {
	for i := range r.Lines {
		line := &r.Lines[i]
		entry := b.SKUs[line.SKU]
		line.Sale, line.Round, entry.Joined = entry.Sale, entry.Round, true
	}
}

// NoSuchSKU is the refusal for a name that is not in the ledger.
func NoSuchSKU(name string) *Refusal {
	return Refuse(UnknownSKU, "there is no such SKU").For(name)
}

// NoSuchReservation is the refusal for an id that is not in the ledger.
func NoSuchReservation() *Refusal {
	return Refuse(NotFound, "there is no such reservation")
}
