package gateway

import (
	"errors"
	"slices"

	"stockgate/gateway/extract"
	"stockgate/gateway/route"
	"stockgate/stockd/stock"
)

var mixedSteps = &stock.Refusal{
	Code:   stock.BadRequest,
	Detail: "a request that checks out or pays cannot also change the cart, check out or pay; send them one at a time",
}

// step is what the route does to a cart.
func (r *rule) step() step {
	if r.reserve == nil {
		return noCart
	}
	return r.reserve.step
}

// findSteps lists the cart routes that the request names, as GraphQL can name
// several. The one with the greatest step becomes c.route.
func (c *call) findSteps() *stock.Refusal {
	indexes, err := c.rules.table.All(&c.request, nil)
	if err != nil {
		return unreadable(err)
	}
	for _, index := range indexes {
		r := c.rules.routes[index]
		c.cart.steps = append(c.cart.steps, r.step())
		if !slices.Contains(c.cart.routes, r) {
			c.cart.routes = append(c.cart.routes, r)
		}
		if r.step() > c.route.step() {
			c.route = r
		}
	}
	if slices.Contains(c.cart.steps, noCart) {
		return unreadable(route.ErrSeveral)
	}
	return nil
}

// readAdditions finds the sale items that the request adds. It also reports
// whether that is all that it could do to a sale item.
func (c *call) readAdditions() (onlyAdds bool, refusal *stock.Refusal) {
	if !c.shelf.Ready() {
		return false, refusalOf(stock.Unavailable)
	}
	defer c.rules.table.Bind(&c.request, c.route.index)
	onlyAdds = true
	for _, r := range c.cart.routes {
		if r.step() > stepAdd {
			onlyAdds = false
			continue
		}
		c.rules.table.Bind(&c.request, r.index)
		lines, err := r.reserve.items.Lines(&c.request, nil)
		if err != nil && !errors.Is(err, extract.ErrNoSKU) {
			return false, unreadable(err)
		}
		// The shop may find a product where we found none.
		onlyAdds = onlyAdds && (err == nil || r.step() == stepCreate)
		if refusal := c.keepSaleItems(lines, r.reserve.textIDs); refusal != nil {
			return false, refusal
		}
	}
	return onlyAdds, nil
}

// checksOutOnly reports whether the request orders the cart as the lookup will
// show it. An edit could add to the cart or, as signing in does, swap it for
// another; so does the end of a checkout, for any call that follows. And a
// payment needs a reading of its own, taken after the checkout has frozen the
// cart: until then, another session's sign-in can merge lines into it.
func (c *call) checksOutOnly() bool {
	beyondAdding := 0
	for _, s := range c.cart.steps {
		if s > stepAdd {
			beyondAdding++
		}
	}
	return beyondAdding == 1 && len(c.wanted) == 0
}

// admitSteps applies the limits of every route that the request names.
func (c *call) admitSteps() *stock.Refusal {
	deciding := c.route
	for _, c.route = range c.cart.routes {
		if refusal := c.admit(); refusal != nil {
			return refusal
		}
	}
	c.route = deciding
	return nil
}

// refuseAdditions keeps out of a cart what could not be checked out. It
// reserves nothing, so it can go by figures that are a moment old.
func (c *call) refuseAdditions() *stock.Refusal {
	for _, w := range c.wanted {
		if level, err := c.shelf.Level(w.product); err == nil && level.Refuse(c.now, w.quantity) != nil {
			if refusal := c.refuseFromSnapshot(w, level.Version, nil); refusal != nil {
				return refusal
			}
		}
		if w.quantity > w.product.PerBuyer {
			return overBuyerLimit(w)
		}
	}
	return nil
}
