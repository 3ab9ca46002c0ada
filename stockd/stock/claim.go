package stock

// Claim asks the pre-check to set units aside while the ledger decides.
type Claim struct {
	// ID is the request's reservation id.
	ID string
	// Buyer lets a second click share the first one's claim instead of taking
	// a unit from somebody else.
	Buyer string
	Items []Item
}

// ClaimStatus is the pre-check's answer for a cart.
type ClaimStatus string

// Only the ledger can say yes, so Claimed and ClaimUnknown both mean "ask it".
const (
	Claimed         ClaimStatus = "claimed"
	ClaimUnknown    ClaimStatus = "unknown"
	ClaimSoldOut    ClaimStatus = "sold_out"
	ClaimNotEnough  ClaimStatus = "not_enough"
	ClaimBelowFloor ClaimStatus = "below_floor"
	ClaimInFlight   ClaimStatus = "in_flight" // undecided claims have the last units
)

// ClaimResult names the SKU that stopped a cart, and the version it was at.
type ClaimResult struct {
	Status  ClaimStatus
	SKU     string
	Version int64
}
