package stock

import (
	"slices"
	"time"
)

// Record is all that the ledger keeps of a reservation.
type Record struct {
	ID    string
	State State
	// Lines has one line per SKU, sorted by SKU.
	Lines                []Line
	Buyer                string
	OrderID, Reason      string
	Attempt              Attempt
	NeedsRefund          bool
	ExpiresAt            time.Time
	CreatedAt, UpdatedAt time.Time
	// Events counts the events that the reservation has had.
	Events int64
	Details
}

// Details are the parts of a record that most reservations lack.
type Details struct {
	Key  string `json:"key,omitempty"`
	Cart string `json:"cart,omitempty"`
	// Superseded means that the key or cart now leads to a newer reservation.
	Superseded bool           `json:"superseded,omitempty"`
	Caps       []Cap          `json:"caps,omitempty"`
	Refunds    []RefundRecord `json:"refunds,omitempty"`
}

// RefundRecord is a refund as it was asked for, kept to recognise a repeat.
type RefundRecord struct {
	ID      string `json:"id"`
	Items   []Item `json:"items,omitempty"`
	Restock bool   `json:"restock,omitempty"`
}

// Line is one SKU of a record.
type Line struct {
	Item
	// Sale and Round are those under which the units were granted.
	Sale  string
	Round int64
	// Restocked is the part of Refunded that went back on sale.
	Refunded, Restocked int64
}

// Reservation is the record as callers see it.
func (r *Record) Reservation() Reservation {
	seen := Reservation{
		ID: r.ID, State: r.State, Items: make([]Item, len(r.Lines)), ExpiresAt: r.ExpiresAt,
		Buyer: r.Buyer, Key: r.Key, Cart: r.Cart, OrderID: r.OrderID, Reason: r.Reason,
		Attempt: r.Attempt, NeedsRefund: r.NeedsRefund, CreatedAt: r.CreatedAt, UpdatedAt: r.UpdatedAt,
	}
	for i, line := range r.Lines {
		seen.Items[i] = line.Item
		if line.Refunded > 0 {
			seen.Refunded = append(seen.Refunded, Item{line.SKU, line.Refunded})
		}
		if line.Restocked > 0 {
			seen.Restocked = append(seen.Restocked, Item{line.SKU, line.Restocked})
		}
	}
	return seen
}

// Finished reports whether the record waits for nobody.
func (r *Record) Finished() bool {
	return r.State == Sold || r.State == Released && !r.NeedsRefund
}

// Repeat names what a repeated request finds a reservation by: its cart, or
// else its buyer's key. The zero Repeat finds nothing.
type Repeat struct {
	Buyer, Key, Cart string
}

func repeatOf(buyer, key, cart string) Repeat {
	switch {
	case cart != "":
		return Repeat{Cart: cart}
	case key != "":
		return Repeat{Buyer: buyer, Key: key}
	}
	return Repeat{}
}

// Repeat is what this request would find an earlier reservation by.
func (r Request) Repeat() Repeat { return repeatOf(r.Buyer, r.Key, r.Cart) }

// Repeat is what leads to this record.
func (r *Record) Repeat() Repeat {
	if r.Superseded {
		return Repeat{}
	}
	return repeatOf(r.Buyer, r.Key, r.Cart)
}

func (r *Record) has(items []Item) bool {
	return slices.EqualFunc(r.Lines, items, func(line Line, item Item) bool { return line.Item == item })
}

func (r *Record) refunded() bool {
	return slices.ContainsFunc(r.Lines, func(line Line) bool { return line.Refunded > 0 })
}

// counts says what the line adds to its SKU's held and sold while the
// reservation is in this state.
func (l Line) counts(state State) (held, sold int64) {
	switch state {
	case Held, Ordered:
		return l.Quantity, 0
	case Sold:
		return 0, l.Quantity - l.Restocked
	}
	return 0, 0
}
