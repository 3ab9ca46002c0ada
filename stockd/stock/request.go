package stock

import (
	"crypto/rand"
	"encoding/base32"
	"encoding/binary"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// The limits of size. Past them a call is refused before it reaches the database.
const (
	MaxQuantity    = 1_000_000_000     // units of one SKU in a reservation
	MaxTotal       = 1_000_000_000_000 // units of one SKU
	MaxItems       = 100               // lines in a reservation
	MaxCaps        = 8                 // caps on a request
	MaxIDBytes     = 64                // ids of reservations, attempts and additions
	MaxSKUBytes    = 128               // names of SKUs, aliases and sales
	MaxTextBytes   = 255               // buyers, keys, carts, order ids, refund ids and reasons
	MaxAliases     = 100               // aliases of one SKU
	MaxRefunds     = 200               // refunds of one reservation
	MaxSKUsPerCall = 100_000           // SKUs in one import or one sale
	MaxPage        = 1000              // reservations on one page
	DefaultPage    = 100
)

var idEncoding = base32.NewEncoding("0123456789abcdefghijklmnopqrstuv").WithPadding(base32.NoPadding)

// NewID returns 28 characters: the microsecond, then 80 random bits. Ids sort
// by age, so new rows land at the end of the database's index.
func NewID() string {
	var raw [18]byte
	binary.BigEndian.PutUint64(raw[:], uint64(time.Now().UnixMicro()))
	_, _ = rand.Read(raw[8:]) // documented never to fail
	var text [28]byte
	idEncoding.Encode(text[:], raw[1:])
	return string(text[:])
}

// Sum returns one line per SKU, sorted by SKU. It leaves items as they are.
// A sum stops just past MaxQuantity, so it cannot overflow.
func Sum(items []Item) []Item {
	sorted := slices.Clone(items)
	slices.SortFunc(sorted, func(a, b Item) int { return strings.Compare(a.SKU, b.SKU) })
	summed := sorted[:0]
	for _, item := range sorted {
		item.Quantity = min(item.Quantity, MaxQuantity+1)
		if last := len(summed) - 1; last >= 0 && summed[last].SKU == item.SKU {
			summed[last].Quantity = min(summed[last].Quantity+item.Quantity, MaxQuantity+1)
			continue
		}
		summed = append(summed, item)
	}
	return summed
}

// Check refuses a request that is malformed or past a limit of size.
func (r Request) Check() *Refusal {
	if len(r.Items) == 0 {
		return Refuse(BadRequest, "a reservation needs at least one item")
	}
	if len(r.Caps) > MaxCaps {
		return Refuse(TooLarge, "a request can have %d caps at most, not %d", MaxCaps, len(r.Caps))
	}
	for _, limit := range r.Caps {
		if refusal := checkName("a cap's key", limit.Key, MaxTextBytes); refusal != nil {
			return refusal
		}
		if limit.Max < 1 {
			return Refuse(BadRequest, "a cap must allow at least 1 unit, not %d", limit.Max)
		}
	}
	if r.Attempt.ID != "" && r.Attempt.Deadline.IsZero() {
		return Refuse(BadRequest, "an attempt needs a deadline")
	}
	return firstRefusal(
		checkName("id", r.ID, MaxIDBytes),
		checkName("buyer", r.Buyer, MaxTextBytes),
		checkText("key", r.Key, MaxTextBytes),
		checkText("cart", r.Cart, MaxTextBytes),
		checkText("attempt", r.Attempt.ID, MaxIDBytes),
		checkItems(r.Items),
	)
}

// Check refuses a change that is malformed or past a limit of size.
func (c Change) Check() *Refusal {
	switch c.Action {
	case Hold, Order, Confirm, Release:
		if len(c.Items) > 0 || c.RefundID != "" {
			return Refuse(BadRequest, "%s applies to the whole reservation: only a refund takes items or a refund_id", c.Action)
		}
	case Refund:
		if c.RefundID == "" && len(c.Items) > 0 {
			return Refuse(BadRequest, "a partial refund needs a refund_id, so that it is safe to send again")
		}
	default:
		return Refuse(BadRequest, "the action must be hold, order, confirm, release or refund")
	}
	return firstRefusal(
		checkText("attempt", c.Attempt, MaxIDBytes),
		checkText("order_id", c.OrderID, MaxTextBytes),
		checkText("reason", c.Reason, MaxTextBytes),
		checkText("refund_id", c.RefundID, MaxTextBytes),
		checkItems(c.Items),
	)
}

func checkItems(items []Item) *Refusal {
	if len(items) > MaxItems {
		return Refuse(TooLarge, "a reservation can have %d lines at most, not %d", MaxItems, len(items))
	}
	for _, item := range items {
		if refusal := CheckSKU(item.SKU); refusal != nil {
			return refusal
		}
		if item.Quantity < 1 || item.Quantity > MaxQuantity {
			return Refuse(BadRequest, "a quantity must be from 1 to %d, not %d", MaxQuantity, item.Quantity).For(item.SKU)
		}
	}
	return nil
}

// CheckSKU refuses a name that no SKU, alias or sale can have.
func CheckSKU(name string) *Refusal {
	if refusal := checkName("a SKU, alias or sale name", name, MaxSKUBytes); refusal != nil {
		return refusal
	}
	if strings.ContainsFunc(name, unicode.IsControl) {
		return Refuse(BadRequest, "the name %q has a control character", name)
	}
	return nil
}

func checkName(field, value string, maxBytes int) *Refusal {
	if value == "" {
		return Refuse(BadRequest, "%s is required", field)
	}
	return checkText(field, value, maxBytes)
}

// checkText insists on UTF-8 because JSON would turn different invalid bytes
// into the same text.
func checkText(field, value string, maxBytes int) *Refusal {
	if len(value) > maxBytes {
		return Refuse(TooLarge, "%s can have %d bytes at most, not %d", field, maxBytes, len(value))
	}
	if !utf8.ValidString(value) {
		return Refuse(BadRequest, "%s must be UTF-8 text", field)
	}
	return nil
}

func firstRefusal(refusals ...*Refusal) *Refusal {
	for _, refusal := range refusals {
		if refusal != nil {
			return refusal
		}
	}
	return nil
}
