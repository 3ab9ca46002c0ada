package stock

import (
	"slices"
	"time"
)

// Check refuses a query that is malformed.
func (q Query) Check() *Refusal {
	if !slices.Contains([]State{"", Held, Ordered, Sold, Released}, q.State) {
		return Refuse(BadRequest, "state must be held, ordered, sold or released, not %.40q", q.State)
	}
	if q.Limit < 0 || q.Limit > MaxPage {
		return Refuse(BadRequest, "limit must be from 1 to %d, not %d", MaxPage, q.Limit)
	}
	return firstRefusal(
		checkText("buyer", q.Buyer, MaxTextBytes),
		checkText("cart", q.Cart, MaxTextBytes),
		checkText("order_id", q.OrderID, MaxTextBytes),
		checkText("sku", q.SKU, MaxSKUBytes),
		checkText("sale", q.Sale, MaxSKUBytes),
		checkText("after", q.After, MaxIDBytes),
	)
}

// Matches reports whether the query selects a record.
func (q Query) Matches(r *Record, now time.Time) bool {
	is := func(wanted, value string) bool { return wanted == "" || wanted == value }
	return is(q.Buyer, r.Buyer) && is(q.Cart, r.Cart) && is(q.OrderID, r.OrderID) &&
		is(string(q.State), string(r.State)) &&
		slices.ContainsFunc(r.Lines, func(line Line) bool { return is(q.SKU, line.SKU) && is(q.Sale, line.Sale) }) &&
		(!q.Overdue || r.State == Ordered && !now.Before(r.ExpiresAt)) &&
		(!q.Unresolved || r.Attempt.ID != "" && !now.Before(r.Attempt.Deadline)) &&
		(!q.NeedsRefund || r.NeedsRefund)
}

// ValidID reports whether a reservation could have this id.
func ValidID(id string) bool { return checkName("id", id, MaxIDBytes) == nil }
