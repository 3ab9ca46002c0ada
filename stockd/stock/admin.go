package stock

import "time"

// WindowUpdate changes a Window. Nil keeps a value, and a zero time clears it.
type WindowUpdate struct {
	StartsAt *time.Time `json:"starts_at,omitempty"`
	EndsAt   *time.Time `json:"ends_at,omitempty"`
	Paused   *bool      `json:"paused,omitempty"`
}

// SKUUpdate creates or changes a SKU. A nil field keeps its value.
type SKUUpdate struct {
	SKU      string    `json:"sku,omitempty"`
	Total    *int64    `json:"total,omitempty"`
	Sale     *string   `json:"sale,omitempty"`
	Aliases  *[]string `json:"aliases,omitempty"`
	PerBuyer *int64    `json:"per_buyer,omitempty"`
	Hold     *Duration `json:"hold,omitempty"`
	Floor    *int64    `json:"floor,omitempty"`
	Strategy *Strategy `json:"strategy,omitempty"`
	Mode     *Mode     `json:"mode,omitempty"`
	WindowUpdate
}

// Addition adds units to a SKU, once for each ID.
type Addition struct {
	ID       string `json:"id"`
	SKU      string `json:"sku,omitempty"`
	Quantity int64  `json:"quantity"`
}

// Sale is a group of SKUs with one window and one buyer limit.
type Sale struct {
	Name     string   `json:"name"`
	SKUs     []string `json:"skus"`
	PerBuyer int64    `json:"per_buyer"`
	Window
}

// SaleUpdate creates or changes a Sale. A nil field keeps its value.
type SaleUpdate struct {
	Name     string    `json:"name,omitempty"`
	SKUs     *[]string `json:"skus,omitempty"`
	PerBuyer *int64    `json:"per_buyer,omitempty"`
	WindowUpdate
}

// Scope names one SKU or one sale.
type Scope struct {
	SKU  string `json:"sku,omitempty"`
	Sale string `json:"sale,omitempty"`
}
