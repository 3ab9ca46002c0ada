package wire

import "stockgate/stockd/stock"

// SKUList is the answer that lists SKUs.
type SKUList struct {
	SKUs []stock.SKU `json:"skus"`
}

// SKUUpdates is a change to many SKUs, all or nothing.
type SKUUpdates struct {
	SKUs   []stock.SKUUpdate `json:"skus"`
	DryRun bool              `json:"dry_run,omitempty"`
}

// SaleList is the answer that lists sales.
type SaleList struct {
	Sales []stock.Sale `json:"sales"`
}

// Replay names the dead letters to deliver again. All must be said, so that an
// empty list replays nothing by accident.
type Replay struct {
	IDs []string `json:"ids,omitempty"`
	All bool     `json:"all,omitempty"`
}

// Count is how many records a call changed.
type Count struct {
	Count int64 `json:"count"`
}

// Operation is one line of a batch, with one of its fields set.
type Operation struct {
	Reserve *stock.Request `json:"reserve,omitzero"`
	Change  *stock.Change  `json:"change,omitzero"`
}

// Answer is one line of a batch's answer. Lines come as they are decided.
type Answer struct {
	// Index is the operation's line, from 0.
	Index   int          `json:"index"`
	Result  stock.Result `json:"result,omitzero"`
	Problem *Problem     `json:"problem,omitzero"`
}
