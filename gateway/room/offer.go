package room

import (
	"slices"
	"time"

	"stockgate/gateway/extract"
	"stockgate/gateway/shelf"
	"stockgate/stockd/stock"
)

// trustOfferFor bounds how long people are called on one reading of the stock.
const trustOfferFor = time.Second

// offer is what a room's SKUs had on sale at one moment.
type offer struct {
	// skus leaves out those that the ledger does not have.
	skus map[string]stock.SKU
	at   time.Time

	// These sum up the SKUs that have not ended.
	live   int
	starts time.Time // the earliest; a paused SKU counts only if all are
	paused bool      // all of them
	// units can be bought now, and later once a start or a pause is over.
	units, later, held int64
}

var noOffer offer

// Covers reports whether the product's buyers wait in this room.
func (r *Room) Covers(product *shelf.Product) bool {
	return r.ids[product.SKU] || slices.ContainsFunc(product.Aliases, func(alias string) bool { return r.ids[alias] })
}

// OpensWith reports whether a closed SKU opens when the line does. The line
// would call the buyers of any other before they could buy.
func (r *Room) OpensWith(name string) bool {
	o := r.currentOffer()
	sku, listed := o.skus[name]
	return listed && sku.Paused == o.paused && (!sku.StartsAt.After(o.starts) || !sku.StartsAt.After(o.at))
}

// Levels returns the room's SKUs as last read. The caller must not change the map.
func (r *Room) Levels() map[string]stock.SKU { return r.currentOffer().skus }

// ReadStock renews the room's figures. Without the ledger the old ones stay,
// and soon stop the line.
func (r *Room) ReadStock() {
	if !r.deps.Shelf.Ready() {
		return
	}
	o := &offer{skus: make(map[string]stock.SKU, len(r.ids))}
	for id := range r.ids {
		if product, how := r.deps.Shelf.Find([]byte(id)); how == extract.Exact {
			sku, err := r.deps.Shelf.Level(product)
			if err != nil {
				return
			}
			o.skus[sku.SKU] = sku
		}
	}
	o.at = time.Now()
	o.sum()
	r.offer.Store(o)
}

func (o *offer) sum() {
	o.paused = true
	for _, sku := range o.skus {
		closed := sku.Window.Refuse(o.at)
		if closed != nil && closed.Code == stock.Ended {
			continue
		}
		if o.live++; o.live == 1 || o.paused && !sku.Paused || o.paused == sku.Paused && sku.StartsAt.Before(o.starts) {
			o.starts = sku.StartsAt
		}
		o.paused = o.paused && sku.Paused
		o.held += sku.Held
		if onSale := max(0, sku.Available-sku.Floor); closed == nil {
			o.units += onSale
		} else {
			o.later += onSale
		}
	}
}

func (r *Room) lastOffer() *offer {
	if o := r.offer.Load(); o != nil {
		return o
	}
	return &noOffer
}

// currentOffer does not make the first request after a reload wait for Advance.
func (r *Room) currentOffer() *offer {
	if r.offer.Load() == nil {
		r.ReadStock()
	}
	return r.lastOffer()
}

func (o *offer) fresh(now time.Time) bool { return now.Sub(o.at) <= trustOfferFor }

// running reports whether turns can be used, once the sale has started.
func (o *offer) running(now time.Time) bool { return o.live > 0 && !o.paused && o.fresh(now) }

func (o *offer) startMilli() int64 { return max(0, o.starts.UnixMilli()) }

// state is Waiting while the line moves.
func (o *offer) state(now time.Time) State {
	switch {
	case o.live == 0 && len(o.skus) > 0:
		return Ended
	case o.live == 0 || now.Before(o.starts):
		return NotStarted
	case !o.running(now):
		return Paused
	case o.units+o.later == 0:
		return SoldOut
	}
	return Waiting
}

// only narrows an offer to one SKU, for a buyer who came for it. A SKU that
// the room does not have leaves it whole.
func (o *offer) only(name []byte) offer {
	sku, found := o.skus[string(name)]
	if !found || len(o.skus) == 1 {
		return *o
	}
	one := offer{skus: map[string]stock.SKU{sku.SKU: sku}, at: o.at}
	one.sum()
	return one
}
