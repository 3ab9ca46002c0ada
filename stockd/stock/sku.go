// Package stock holds the ledger's types, states and rules. It does no I/O,
// so the gateway and stockd judge a purchase with the same code.
package stock

import "time"

// Strategy is the way in which a SKU's stock row is guarded.
type Strategy string

// The strategies differ in how they lock. They share every rule.
const (
	ForUpdate   Strategy = "for_update"
	Version     Strategy = "version"
	Conditional Strategy = "conditional"
	RedisLock   Strategy = "redis_lock"
)

// Mode says whether a buyer waits for the ledger's decision.
type Mode string

// The modes. Only routes that respond can queue.
const (
	Direct   Mode = "direct"   // the buyer waits for the commit
	Queued   Mode = "queued"   // the buyer gets a status URL
	Fallback Mode = "fallback" // direct, and queued while the ledger is away
)

// Window is when something may be bought. A zero time leaves that side open.
type Window struct {
	StartsAt time.Time `json:"starts_at,omitzero"`
	EndsAt   time.Time `json:"ends_at,omitzero"`
	Paused   bool      `json:"paused"`
}

// Terms are the settings in force for a SKU. In a sale, the window and the
// buyer limit are the sale's, and the SKU is paused when either of them is.
type Terms struct {
	SKU  string `json:"sku"`
	Sale string `json:"sale,omitempty"`
	// Aliases are the shop's other ids that draw on this SKU.
	Aliases  []string `json:"aliases,omitempty"`
	PerBuyer int64    `json:"per_buyer"`
	Hold     Duration `json:"hold"`
	// Floor is the number of units that are never sold.
	Floor    int64    `json:"floor"`
	Strategy Strategy `json:"strategy"`
	Mode     Mode     `json:"mode"`
	Window
}

// Level is a SKU's stock at one version: Total = Available + Held + Sold.
type Level struct {
	Total     int64 `json:"total"`
	Available int64 `json:"available"`
	Held      int64 `json:"held"`
	Sold      int64 `json:"sold"`
	// Version rises with every change to the SKU's stock or terms.
	Version int64 `json:"version"`
}

// SKU is a product in a sale.
type SKU struct {
	Terms
	Level
}

// Catalog is the complete list of sale SKUs.
type Catalog struct {
	// Tag differs whenever any SKU's terms do. Counts do not change it.
	Tag string `json:"tag"`
	// Unchanged means that the caller's tag is current; SKUs is then empty.
	Unchanged bool `json:"unchanged,omitempty"`
	// Partial means that SKUs has only those that changed since the caller's
	// tag. No SKU ever leaves the list.
	Partial bool    `json:"partial,omitempty"`
	SKUs    []Terms `json:"skus,omitempty"`
}

// Snapshot is a SKU's stock and its holders, read at one instant. It lets a
// gateway refuse everyone else from memory.
type Snapshot struct {
	SKU SKU `json:"sku"`
	// Holders has the HolderHash of every buyer and cart key that a repeated
	// request could find a reservation for, sorted. It may have more.
	Holders []uint64 `json:"holders,omitempty"`
	// SameHolders means that nobody has joined since the caller's version;
	// Holders is then empty.
	SameHolders bool `json:"same_holders,omitempty"`
}

// HolderHash is the compact form of a buyer or a cart key (64-bit FNV-1a).
// A collision only sends a request down the full path.
func HolderHash[T string | []byte](id T) uint64 {
	hash := uint64(14695981039346656037)
	for i := range len(id) {
		hash = (hash ^ uint64(id[i])) * 1099511628211
	}
	return hash
}
