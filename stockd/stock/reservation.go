package stock

import "time"

// State is where a reservation stands in its life.
type State string

// Held and Ordered both count as held stock.
const (
	Held     State = "held"     // set aside; the shop has no order yet
	Ordered  State = "ordered"  // the shop has, or may have, a payable order
	Sold     State = "sold"     // paid or final
	Released State = "released" // back on sale
)

// Item is a quantity of one SKU.
type Item struct {
	SKU      string `json:"sku"`
	Quantity int64  `json:"quantity"`
}

// Attempt is the one request that may carry a reservation to the shop.
type Attempt struct {
	ID string `json:"id"`
	// Deadline is when the request can no longer be sent. The ledger opens no
	// attempt after it, so a late arrival cannot undo the sender's release.
	Deadline time.Time `json:"deadline"`
}

// Reservation is a buyer's units, all granted together.
type Reservation struct {
	ID    string `json:"id"`
	State State  `json:"state"`
	// Items has one line per SKU, sorted by SKU.
	Items     []Item    `json:"items"`
	ExpiresAt time.Time `json:"expires_at"`
	Buyer     string    `json:"buyer"`
	Key       string    `json:"key,omitempty"`
	Cart      string    `json:"cart,omitempty"`
	OrderID   string    `json:"order_id,omitempty"`
	Reason    string    `json:"reason,omitempty"`
	// Attempt is set while the shop's answer is outstanding or unknown. Any
	// change that says what the shop did clears it.
	Attempt  Attempt `json:"attempt,omitzero"`
	Refunded []Item  `json:"refunded,omitempty"`
	// Restocked are the refunded units that went back on sale.
	Restocked []Item `json:"restocked,omitempty"`
	// NeedsRefund marks a payment that came after the units were gone.
	NeedsRefund bool      `json:"needs_refund,omitempty"`
	CreatedAt   time.Time `json:"created_at"`
	UpdatedAt   time.Time `json:"updated_at"`
}

// Cap limits what a group of buyers, such as one device's accounts, may have.
type Cap struct {
	Key string `json:"key"`
	// Max is the most units of each SKU, or of its sale, under this key.
	Max int64 `json:"max"`
	// Unpaid counts held and ordered units only.
	Unpaid bool `json:"unpaid,omitempty"`
}

// Request asks for a reservation.
type Request struct {
	// ID is made with NewID before the first call, so a resend is a replay.
	ID    string `json:"id"`
	Buyer string `json:"buyer"`
	// Key is the buyer's idempotency key.
	Key string `json:"key,omitempty"`
	// Cart ties together the requests of one purchase. A cart has at most one
	// reservation that is not released.
	Cart  string `json:"cart,omitempty"`
	Items []Item `json:"items"`
	// Attempt, when set, makes the reservation ordered from the start, because
	// the request is about to be forwarded.
	Attempt Attempt `json:"attempt,omitzero"`
	Caps    []Cap   `json:"caps,omitempty"`
	// DryRun asks what would happen, and changes nothing.
	DryRun bool `json:"dry_run,omitempty"`
}

// Action is a change of state.
type Action string

// The actions, each safe to repeat.
const (
	Hold    Action = "hold"
	Order   Action = "order"
	Confirm Action = "confirm"
	Release Action = "release"
	Refund  Action = "refund"
)

// Change applies an action to one reservation.
type Change struct {
	ID     string `json:"id"`
	Action Action `json:"action"`
	// Attempt, when set, is the attempt whose outcome this reports. A release
	// is then refused unless that attempt is still the open one.
	Attempt string `json:"attempt,omitempty"`
	OrderID string `json:"order_id,omitempty"`
	Reason  string `json:"reason,omitempty"`
	// RefundID names one refund, so that sending it again changes nothing.
	RefundID string `json:"refund_id,omitempty"`
	// Items are the units to refund; none means all that are left.
	Items   []Item `json:"items,omitempty"`
	Restock bool   `json:"restock,omitempty"`
}

// Result is the ledger's answer to a Request or a Change.
type Result struct {
	// Reservation is also set beside a refusal that concerns one.
	Reservation Reservation `json:"reservation,omitzero"`
	// Replayed means that an earlier request made this reservation or change.
	// A resend of the Request that made it (the same ID) is not marked.
	Replayed bool     `json:"replayed,omitempty"`
	Refusal  *Refusal `json:"refusal,omitempty"`
}

// Query selects reservations, newest first. Empty fields match everything.
type Query struct {
	Buyer   string
	Cart    string
	OrderID string
	SKU     string
	Sale    string
	State   State
	// Overdue selects ordered reservations whose timer has run out.
	Overdue bool
	// Unresolved selects those with an open attempt that is past its deadline.
	Unresolved  bool
	NeedsRefund bool
	// After is the Next of the page before.
	After string
	Limit int
}

// Page is one part of a list of reservations.
type Page struct {
	Reservations []Reservation `json:"reservations"`
	Next         string        `json:"next,omitempty"`
}
