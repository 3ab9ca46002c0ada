package stock

// Audit is the ledger's proof of its sums, read at one instant.
type Audit struct {
	SKUs         int64 `json:"skus"`
	Reservations int64 `json:"reservations"`
	// Differences is empty when every sum holds.
	Differences []Difference `json:"differences"`
	// The three lists wait for a person, and are not faults of the ledger.
	Overdue     Backlog `json:"overdue"`
	Unresolved  Backlog `json:"unresolved"`
	NeedsRefund Backlog `json:"needs_refund"`
}

// Difference is a count that does not match what it should add up to.
type Difference struct {
	SKU string `json:"sku"`
	// Count names the figure, such as "held" or "sold".
	Count    string `json:"count"`
	Recorded int64  `json:"recorded"`
	Expected int64  `json:"expected"`
}

// Backlog is the size of a list and its newest DefaultPage entries.
type Backlog struct {
	Count        int64         `json:"count"`
	Reservations []Reservation `json:"reservations,omitempty"`
}
