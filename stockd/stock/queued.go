package stock

import "time"

// Admission is the queue's answer to a request. With no ID and no Refusal, the
// queue knows too little, and the ledger must be asked.
type Admission struct {
	// ID is that of the queued request: this one, or the one that it repeats.
	ID      string
	Refusal *Refusal
	// Holder means that the refused buyer already has units, so the request may
	// repeat a reservation. Only the ledger can tell.
	Holder bool
	// Lag is how long the oldest request in the queue has waited.
	Lag time.Duration
}

// Ticket is where a queued request stands. With nothing set, it is still queued.
type Ticket struct {
	Reservation *Reservation
	Refusal     *Refusal
	// Lost means that Redis lost the request before the ledger saw it.
	Lost bool
}
