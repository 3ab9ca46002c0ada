package stock

import (
	"slices"
	"time"
)

// The bounds and the default of a SKU's hold.
const (
	MinHold     = time.Millisecond
	MaxHold     = 365 * 24 * time.Hour
	DefaultHold = 30 * time.Minute
)

// Offer is a window and a buyer limit. A SKU has its own, or its sale's.
type Offer struct {
	PerBuyer int64 `json:"per_buyer"`
	// Round is the Entry.Round of the SKUs under this offer.
	Round int64 `json:"round"`
	Window
}

// NewOffer is always open, for one unit a buyer.
func NewOffer(rounds *Rounds) Offer { return Offer{PerBuyer: 1, Round: rounds.Next()} }

// Rounds is the latest round that was handed out. No number is used twice.
type Rounds int64

// Next starts a round.
func (r *Rounds) Next() int64 {
	*r++
	return int64(*r)
}

// Update changes the offer. A window that starts at or after the end of one
// that is over is a second sale, so buyer limits start afresh. Moving only the
// end prolongs the first.
func (o *Offer) Update(perBuyer *int64, window WindowUpdate, now time.Time, rounds *Rounds) *Refusal {
	ended := o.EndsAt
	assign(&o.PerBuyer, perBuyer)
	assign(&o.Paused, window.Paused)
	assign(&o.StartsAt, window.StartsAt)
	assign(&o.EndsAt, window.EndsAt)
	o.StartsAt, o.EndsAt = o.StartsAt.UTC(), o.EndsAt.UTC()
	switch {
	case o.PerBuyer < 1 || o.PerBuyer > MaxTotal:
		return Refuse(BadRequest, "per_buyer must be from 1 to %d, not %d", MaxTotal, o.PerBuyer)
	case min(o.StartsAt.Year(), o.EndsAt.Year()) < 1 || max(o.StartsAt.Year(), o.EndsAt.Year()) > 9999:
		return Refuse(BadRequest, "starts_at and ends_at must be within the years 1 to 9999")
	case window.StartsAt != nil && !o.EndsAt.IsZero() && !o.EndsAt.After(o.StartsAt):
		// An end alone may come before the start: that calls the sale off.
		return Refuse(BadRequest, "ends_at (%s) must be after starts_at (%s)",
			o.EndsAt.Format(time.RFC3339), o.StartsAt.Format(time.RFC3339))
	}
	if window.StartsAt != nil && !ended.IsZero() && !now.Before(ended) && !o.StartsAt.Before(ended) {
		o.Round = rounds.Next()
	}
	return nil
}

// Settings are what is stored of a SKU beside its counts.
type Settings struct {
	Aliases  []string `json:"aliases,omitempty"`
	Hold     Duration `json:"hold"`
	Floor    int64    `json:"floor,omitempty"`
	Strategy Strategy `json:"strategy"`
	Mode     Mode     `json:"mode"`
	Own      Offer    `json:"own"`
	Sale     string   `json:"sale,omitempty"`
	// Shared is a copy of the sale's offer, so a purchase reads one row.
	Shared Offer `json:"shared,omitzero"`
}

// NewSettings are the defaults.
func NewSettings(rounds *Rounds) Settings {
	return Settings{Hold: Duration(DefaultHold), Strategy: ForUpdate, Mode: Direct, Own: NewOffer(rounds)}
}

// Entry is the SKU that has these settings and this level.
func (s Settings) Entry(name string, level Level) Entry {
	offer := s.Own
	if s.Sale != "" {
		offer = s.Shared
		offer.Paused = offer.Paused || s.Own.Paused
	}
	return Entry{Round: offer.Round, SKU: SKU{Level: level, Terms: Terms{
		SKU: name, Sale: s.Sale, Aliases: s.Aliases, PerBuyer: offer.PerBuyer, Hold: s.Hold,
		Floor: s.Floor, Strategy: s.Strategy, Mode: s.Mode, Window: offer.Window,
	}}}
}

// Join puts the SKU under a sale's offer. With no name, it leaves its sale.
func (s *Settings) Join(sale string, offer Offer, rounds *Rounds) {
	if sale == "" && s.Sale != "" {
		s.Own.Round = rounds.Next()
	}
	s.Sale, s.Shared = sale, offer
}

// Update applies all of an update but its total and its sale.
func (s *Settings) Update(u SKUUpdate, now time.Time, rounds *Rounds) *Refusal {
	assign(&s.Hold, u.Hold)
	assign(&s.Floor, u.Floor)
	assign(&s.Strategy, u.Strategy)
	assign(&s.Mode, u.Mode)
	if u.Aliases != nil {
		s.Aliases = slices.Compact(slices.Sorted(slices.Values(*u.Aliases)))
	}
	if refusal := s.check(); refusal != nil {
		return refusal
	}
	if s.Sale == "" {
		return s.Own.Update(u.PerBuyer, u.WindowUpdate, now, rounds)
	}
	assign(&s.Own.Paused, u.Paused)
	if u.PerBuyer != nil && *u.PerBuyer != s.Shared.PerBuyer ||
		u.StartsAt != nil && !u.StartsAt.Equal(s.Shared.StartsAt) ||
		u.EndsAt != nil && !u.EndsAt.Equal(s.Shared.EndsAt) {
		return Refuse(Conflict, "per_buyer, starts_at and ends_at come from the sale %q: change them there", s.Sale)
	}
	return nil
}

func (s *Settings) check() *Refusal {
	switch hold := time.Duration(s.Hold); {
	case hold < MinHold || hold > MaxHold:
		return Refuse(BadRequest, "hold must be from %s to %s, not %s", MinHold, Duration(MaxHold), s.Hold)
	case s.Floor < 0 || s.Floor > MaxTotal:
		return Refuse(BadRequest, "floor must be from 0 to %d, not %d", MaxTotal, s.Floor)
	case !slices.Contains([]Strategy{ForUpdate, Version, Conditional, RedisLock}, s.Strategy):
		return Refuse(BadRequest, "strategy must be for_update, version, conditional or redis_lock, not %.40q", s.Strategy)
	case !slices.Contains([]Mode{Direct, Queued, Fallback}, s.Mode):
		return Refuse(BadRequest, "mode must be direct, queued or fallback, not %.40q", s.Mode)
	case len(s.Aliases) > MaxAliases:
		return Refuse(TooLarge, "a SKU can have %d aliases at most, not %d", MaxAliases, len(s.Aliases))
	}
	for _, alias := range s.Aliases {
		if refusal := CheckSKU(alias); refusal != nil {
			return refusal
		}
	}
	return nil
}

// SetTotal changes the total, and with it what is available.
func (l *Level) SetTotal(total int64) *Refusal {
	if total < 0 || total > MaxTotal {
		return Refuse(BadRequest, "total must be from 0 to %d, not %d", MaxTotal, total)
	}
	if taken := l.Held + l.Sold; total < taken {
		return Refuse(Conflict, "total cannot be %d: %d are held and %d sold, so it must be at least %d",
			total, l.Held, l.Sold, taken)
	}
	l.Total, l.Available = total, total-l.Held-l.Sold
	return nil
}

// Check refuses an addition that is malformed.
func (a Addition) Check() *Refusal {
	if a.Quantity < 1 || a.Quantity > MaxTotal {
		return Refuse(BadRequest, "quantity must be from 1 to %d, not %d", MaxTotal, a.Quantity)
	}
	return firstRefusal(checkName("id", a.ID, MaxIDBytes), CheckSKU(a.SKU))
}

// Check refuses a scope that does not name exactly one thing.
func (s Scope) Check() *Refusal {
	if (s.SKU == "") == (s.Sale == "") {
		return Refuse(BadRequest, "name either a SKU or a sale")
	}
	return CheckSKU(s.SKU + s.Sale)
}

func assign[T any](field, value *T) {
	if value != nil {
		*field = *value
	}
}
