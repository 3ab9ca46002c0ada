package settle

import (
	"context"
	"errors"
	"slices"
	"time"

	"stockgate/stockd/stock"
)

// clockSkew is how far the shop's clock may be from the ledger's.
const clockSkew = 5 * time.Minute

// match finds the reservation that an order belongs to, or nil.
func (s *Settler) match(ctx context.Context, o *order) (*stock.Reservation, error) {
	r, err := s.matchKeys(ctx, o)
	// A cart keeps its key when the buyer takes the sale items out and pays for the rest.
	if r != nil && r.State == stock.Released && !r.NeedsRefund && o.live() && o.lacks(r.Items) {
		return nil, nil
	}
	return r, err
}

func (s *Settler) matchKeys(ctx context.Context, o *order) (*stock.Reservation, error) {
	if o.reservation != "" {
		return s.matchReservation(ctx, o)
	}
	for _, way := range []struct {
		query stock.Query
		pick  func(*order, []stock.Reservation) int
	}{
		{stock.Query{Cart: o.cart}, pickOfCart},
		{stock.Query{OrderID: o.id}, pickBound},
		{stock.Query{Buyer: o.buyer}, pickOfBuyer},
	} {
		if way.query == (stock.Query{}) {
			continue
		}
		page, err := s.Ledger.Find(ctx, way.query)
		if err != nil {
			return nil, err
		}
		if i := way.pick(o, page.Reservations); i >= 0 {
			return &page.Reservations[i], nil
		}
	}
	return nil, nil
}

func (s *Settler) matchReservation(ctx context.Context, o *order) (*stock.Reservation, error) {
	r, err := s.Ledger.Get(ctx, o.reservation)
	if refusal, ok := errors.AsType[*stock.Refusal](err); ok && refusal.Code == stock.NotFound {
		return nil, nil
	}
	if err != nil || o.id != "" && r.OrderID != "" && o.id != r.OrderID {
		return nil, err
	}
	return &r, nil
}

// predates reports whether the order is certainly older than the reservation.
func (o *order) predates(r *stock.Reservation) bool {
	return !o.created.IsZero() && o.created.Before(r.CreatedAt.Add(-clockSkew))
}

// The pick functions take reservations newest first, and return an index or -1.

func pickBound(o *order, list []stock.Reservation) int {
	return slices.IndexFunc(list, func(r stock.Reservation) bool { return o.id != "" && r.OrderID == o.id })
}

// pickOfCart takes the cart's newest reservation, unless the order is an
// earlier one's.
func pickOfCart(o *order, list []stock.Reservation) int {
	if len(list) == 0 {
		return -1
	}
	if o.id == "" || o.id == o.cart {
		return 0
	}
	if i := pickBound(o, list); i >= 0 {
		return i
	}
	if newest := &list[0]; newest.OrderID != "" || o.predates(newest) || newest.State == stock.Released && o.outsideSale() {
		return -1
	}
	return 0
}

// pickOfBuyer takes a reservation for the same items that has no order yet.
// The last one made before the order leaves the earlier ones to earlier orders.
func pickOfBuyer(o *order, list []stock.Reservation) int {
	if i := pickBound(o, list); i >= 0 || o.id == "" || o.created.IsZero() {
		return i
	}
	live, released := -1, -1
	for i, r := range list {
		switch {
		case r.OrderID != "" || !slices.Equal(r.Items, o.items) || o.predates(&r):
		case r.State == stock.Released:
			if released < 0 && o.status == paid {
				released = i
			}
		case r.CreatedAt.Truncate(time.Second).After(o.created):
			live = i
		default:
			return i
		}
	}
	if live < 0 {
		return released
	}
	return live
}
