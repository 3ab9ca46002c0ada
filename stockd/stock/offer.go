package stock

import "time"

// holdsRetry is the wait suggested while unpaid holds may still come back.
const holdsRetry = 5 * time.Second

// Refuse says why nothing can be bought now, or returns nil.
func (w Window) Refuse(now time.Time) *Refusal {
	switch {
	case !w.EndsAt.IsZero() && !now.Before(w.EndsAt):
		return &Refusal{Code: Ended, Detail: "the sale has ended"}
	case w.Paused:
		return &Refusal{Code: Paused, Detail: "the sale is paused"}
	case now.Before(w.StartsAt):
		return &Refusal{Code: NotStarted, Detail: "the sale has not started", RetryAfter: w.StartsAt.Sub(now)}
	}
	return nil
}

// Refuse says why this quantity cannot be bought now, or returns nil. It
// judges the window, then the stock above the floor.
func (s SKU) Refuse(now time.Time, quantity int64) *Refusal {
	if refusal := s.Window.Refuse(now); refusal != nil {
		return refusal.For(s.SKU)
	}
	return s.refuseStock(quantity)
}

func (s SKU) refuseStock(quantity int64) *Refusal {
	onSale := s.Available - s.Floor
	if quantity <= onSale {
		return nil
	}
	refusal := &Refusal{Code: NotEnough, Detail: "fewer units are left than were asked for", SKU: s.SKU}
	if onSale <= 0 {
		refusal.Code, refusal.Detail = SoldOut, "the item is sold out"
		quantity = 1
	}
	if quantity <= onSale+s.Held {
		refusal.RetryAfter = holdsRetry
	}
	return refusal
}
