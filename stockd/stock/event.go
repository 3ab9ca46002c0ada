package stock

import (
	"strconv"
	"time"
)

// EventType names what happened to a reservation.
type EventType string

// The types of event.
const (
	EventHeld        EventType = "reservation.held"
	EventOrdered     EventType = "reservation.ordered"
	EventSold        EventType = "reservation.sold"
	EventReleased    EventType = "reservation.released"
	EventRefunded    EventType = "reservation.refunded"
	EventNeedsRefund EventType = "reservation.needs_refund" // a payment found no stock
)

// Event is one change to a reservation, as the shop is told of it.
type Event struct {
	// ID is the same on every delivery, so a receiver can drop repeats.
	ID   string    `json:"id"`
	Type EventType `json:"type"`
	At   time.Time `json:"timestamp"`
	// Sequence counts this reservation's events from 1.
	Sequence int64 `json:"sequence"`
	// Reservation is as the change left it.
	Reservation Reservation `json:"data"`
}

// Delivery is an event that is still in the outbox.
type Delivery struct {
	Event Event `json:"event"`
	// Failures counts the deliveries that failed; LastError is the latest cause.
	Failures  int    `json:"failures"`
	LastError string `json:"last_error,omitempty"`
}

// DeadLetters is one part of the list of events that were given up on.
type DeadLetters struct {
	Deliveries []Delivery `json:"deliveries"`
	Next       string     `json:"next,omitempty"`
}

// EventID names a reservation's event by its place in their sequence.
func EventID(reservationID string, sequence int64) string {
	return reservationID + "_" + strconv.FormatInt(sequence, 10)
}
