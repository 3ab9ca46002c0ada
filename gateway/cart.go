package gateway

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"
	"github.com/valyala/fasthttp"
	"go.uber.org/zap"

	"stockgate/gateway/extract"
	"stockgate/gateway/outcome"
	"stockgate/stockd/stock"
)

// cartVisit is what a call knows about its cart.
type cartVisit struct {
	// routes are those that the request names, and steps what it does, in order.
	routes []*rule
	steps  []step
	cartContents
	// reservation is the cart's. It is known only under the lock.
	reservation stock.Reservation
}

// cartContents is a cart as the shop shows it.
type cartContents struct {
	key    string // empty when the client has no cart
	lines  []extract.Line
	closed bool
}

// reset costs next to nothing after a request that was not for a cart.
func (v *cartVisit) reset() {
	if v.routes != nil {
		*v = cartVisit{}
	}
}

// reserved reports whether the cart has units that are not sold yet.
func (v *cartVisit) reserved() bool {
	return v.reservation.State == stock.Held || v.reservation.State == stock.Ordered
}

// judgeCart takes a request to a cart route through its steps.
func (c *call) judgeCart() *stock.Refusal {
	if refusal := c.findSteps(); refusal != nil {
		return refusal
	}
	onlyAdds, refusal := c.readAdditions()
	if refusal != nil || onlyAdds && len(c.wanted) == 0 {
		return refusal
	}
	checksOut := c.route.step() >= stepReserve
	if checksOut && !c.checksOutOnly() {
		return mixedSteps
	}
	if refusal := c.admitSteps(); refusal != nil {
		return refusal
	}
	if refusal := c.refuseAdditions(); refusal != nil || c.route.step() == stepCreate || c.dry && !checksOut {
		return refusal
	}
	if refusal := c.readCart(); refusal != nil || c.cart.key == "" {
		return refusal
	}
	// A payment is for units that this gateway may not have heard of yet.
	if c.route.step() == stepReserve && !c.cart.closed {
		if refusal := c.knownStock(); refusal != nil {
			return refusal
		}
	}
	if c.dry {
		return c.checkOut()
	}

	if refusal = c.lockCart(); refusal == nil {
		refusal = c.useCart()
	}
	if refusal != nil {
		c.abandonLock(c.purchase.Lock)
	}
	return refusal
}

// useCart decides with the lock in hand.
func (c *call) useCart() *stock.Refusal {
	// The first reading only gave the key: anything may have happened since.
	if refusal := c.readCart(); refusal != nil {
		return refusal
	}
	switch {
	case c.cart.key != c.purchase.Lock.Cart:
		return refusalOf(stock.Busy)
	case c.purchase.Lock.Late && c.concernsSale():
		return refusalOf(stock.Unavailable)
	case c.route.step() < stepRelease:
		return nil
	}
	if refusal := c.catchUp(); refusal != nil {
		return refusal
	}
	if c.route.step() == stepRelease {
		return c.attemptAgain(c.cart.reservation.Items)
	}
	return c.checkOut()
}

// checkOut reserves the cart's sale items, unless it has them already.
func (c *call) checkOut() *stock.Refusal {
	switch {
	case len(c.wanted) == 0 || c.cart.closed:
		return nil
	case c.cart.reserved():
		return c.attemptAgain(c.items())
	}
	// Only now is it certain that the request needs a buyer.
	if !c.route.limitsUsers() || len(c.client.Buyer()) == 0 {
		if refusal := c.verify(true, true); refusal != nil {
			return refusal
		}
	}
	if refusal := c.awaitTurn(); refusal != nil {
		return refusal
	}
	return c.reserve()
}

// attemptAgain lets the request carry the cart's reservation to the shop,
// whoever sends it and whatever is left of the sale.
func (c *call) attemptAgain(items []stock.Item) *stock.Refusal {
	if !c.cart.reserved() {
		return nil
	}
	return c.commit(&stock.Request{ID: stock.NewID(), Buyer: c.cart.reservation.Buyer, Cart: c.cart.key, Items: items}, false)
}

// catchUp brings the cart's reservation in line with the shop, when an earlier
// outcome was lost or the cart is no longer the one that was reserved.
func (c *call) catchUp() *stock.Refusal {
	r := &c.cart.reservation
	changed := c.route.step() >= stepReserve && !slices.Equal(r.Items, c.items())
	if c.cart.reserved() && (r.Attempt.ID != "" || c.cart.closed || changed && r.State == stock.Ordered) {
		if found := c.askOutcome(subject{Cart: c.cart.key, OrderID: r.OrderID}); found.is != outcome.Unknown {
			if refusal := c.changeCart(found.change(r.ID, r.Attempt.ID)); refusal != nil {
				return refusal
			}
		}
	}
	if changed && r.State == stock.Held && !c.cart.closed {
		return c.changeCart(stock.Change{ID: r.ID, Action: stock.Release, Reason: "the cart was changed"})
	}
	return nil
}

// changeCart is never repeated later, when the lock may be someone else's.
func (c *call) changeCart(change stock.Change) *stock.Refusal {
	ctx, cancel := context.WithTimeout(context.Background(), ledgerTimeout)
	defer cancel()
	var err error
	if c.cart.reservation, err = c.apply(ctx, change); err != nil {
		return refusalOf(stock.Unavailable)
	}
	return nil
}

// concernsSale reports whether the request adds a sale item or the cart has one.
func (c *call) concernsSale() bool {
	return len(c.wanted) > 0 || slices.ContainsFunc(c.cart.lines, func(line extract.Line) bool {
		_, how := c.shelf.Find(line.ID)
		return how != extract.Absent && how != extract.Prefixed
	})
}

// readCart asks the shop for the cart. For a checkout, its sale items become
// c.wanted. An edit is spared their quantities, so that it can mend a bad one.
func (c *call) readCart() *stock.Refusal {
	var err error
	c.cart.cartContents, err = c.fetchCart()
	c.now = time.Now()
	if refusal, ok := errors.AsType[*stock.Refusal](err); ok {
		return refusal
	}
	switch {
	case err != nil:
		c.deps.Log.Warn("cannot read a cart from the shop", zap.String("route", c.route.name), zap.Error(err))
		return refusalOf(stock.Unavailable)
	case c.route.step() < stepReserve:
		return nil
	case len(c.cart.lines) == 0:
		// By the time that it got to the shop, it might find another cart.
		return &stock.Refusal{Code: stock.BadRequest, Detail: "the cart is empty"}
	}
	c.wanted = c.wanted[:0]
	return c.keepSaleItems(c.cart.lines, true) // The shop has spelled these ids itself.
}

func (c *call) fetchCart() (cart cartContents, err error) {
	// It is not pooled, because the lines share its memory.
	reader, response := c.rules.cart, new(fasthttp.Response)
	if err := c.ask(reader.lookup, subject{}, response); err != nil {
		return cart, err
	}
	answer := outcome.Read(response)
	root, isJSON := answer.JSON()
	switch status := response.StatusCode(); {
	case status == fasthttp.StatusUnauthorized:
		return cart, refusalOf(Unidentified)
	case status == fasthttp.StatusNotFound:
		return cart, &stock.Refusal{Code: stock.NotFound, Detail: "the shop has no such cart"}
	case status == fasthttp.StatusBadRequest || status == fasthttp.StatusForbidden:
		return cart, &stock.Refusal{Code: stock.BadRequest, Detail: "the shop does not show this request a cart"}
	case status != fasthttp.StatusOK || !isJSON:
		return cart, fmt.Errorf("the answer has status %d and must be JSON with status 200", status)
	case reader.graphQL != "" && root.Get("errors.0").Exists():
		return cart, errors.New("the answer has GraphQL errors")
	}
	if cart.key, err = reader.keyOf(root); cart.key == "" {
		return cart, err
	}
	cart.closed = reader.closed != nil && slices.ContainsFunc(reader.closed.Select(root), func(value gjson.Result) bool {
		return value.Bool() || value.Type == gjson.String && value.Str != ""
	})
	body, _ := answer.Body()
	cart.lines, err = reader.items.FromJSON(body, nil)
	return cart, err
}

// keyOf is empty for a client with no cart, which the shop must say with a
// null: a field that is merely missing may be a mistake in the config.
func (r *cartReader) keyOf(root gjson.Result) (string, error) {
	for length := range len(r.key) {
		switch found := r.key[:length+1].Select(root); {
		case len(found) != 1:
		case found[0].Raw == "null":
			return "", nil
		case length+1 == len(r.key) && found[0].Type != gjson.JSON && extract.Text(found[0]) != "":
			return strings.Clone(extract.Text(found[0])), nil
		}
	}
	return "", errors.New("the answer has no single value at the cart's key")
}
