package gateway

import (
	"errors"
	"fmt"
	"slices"

	"stockgate/gateway/extract"
	"stockgate/gateway/shelf"
	"stockgate/stockd/stock"
)

// wanted is the sum of a request's lines for one sale SKU.
type wanted struct {
	product  *shelf.Product
	quantity int64
}

// readItems finds the sale items that the request names.
func (c *call) readItems() *stock.Refusal {
	var err error
	if c.lines, err = c.route.reserve.items.Lines(&c.request, c.lines[:0]); err != nil {
		if c.forwardAuth && c.route.reserve.respond && errors.Is(err, extract.ErrNoBody) {
			return notRelayable // Sent again, it will have its body.
		}
		return unreadable(err)
	}
	return c.keepSaleItems(c.lines, c.route.reserve.textIDs)
}

// keepSaleItems sums lines into c.wanted. Other products are left out before
// their quantity is looked at: what the shop accepts for them is its business.
func (c *call) keepSaleItems(lines []extract.Line, textIDs bool) *stock.Refusal {
	if !c.shelf.Ready() {
		return refusalOf(stock.Unavailable)
	}
	for _, line := range lines {
		product, how := c.shelf.Find(line.ID)
		switch {
		case how != extract.Exact && c.route.reserve.respond:
			return refusalOf(stock.UnknownSKU)
		case how == extract.Absent, how == extract.Prefixed && textIDs:
			continue
		case how != extract.Exact:
			return &stock.Refusal{Code: stock.BadRequest, SKU: product.SKU, Detail: "this is another spelling of a sale item's id; send it as the shop lists it"}
		}
		if !c.explaining {
			product.Name()
		}
		quantity, err := line.Quantity()
		if err != nil {
			return unreadable(err)
		}
		if refusal := c.want(product, quantity); refusal != nil {
			return refusal
		}
	}
	return nil
}

func (c *call) want(product *shelf.Product, quantity int64) *stock.Refusal {
	at := slices.IndexFunc(c.wanted, func(w wanted) bool { return w.product.SKU == product.SKU })
	if at < 0 {
		at = len(c.wanted)
		c.wanted = append(c.wanted, wanted{product: product})
	}
	if len(c.wanted) > stock.MaxItems {
		return &stock.Refusal{Code: stock.TooLarge, Detail: fmt.Sprintf("a purchase can have at most %d sale items", stock.MaxItems)}
	}
	if quantity > stock.MaxQuantity-c.wanted[at].quantity {
		return &stock.Refusal{Code: stock.BadRequest, SKU: product.SKU, Detail: fmt.Sprintf("a quantity can be at most %d", stock.MaxQuantity)}
	}
	c.wanted[at].quantity += quantity
	return nil
}

// items is c.wanted as the ledger takes it.
func (c *call) items() []stock.Item {
	items := make([]stock.Item, len(c.wanted))
	for i, w := range c.wanted {
		items[i] = stock.Item{SKU: w.product.SKU, Quantity: w.quantity}
	}
	return stock.Sum(items)
}

// unreadable is the refusal of a request that cannot be read with certainty.
func unreadable(err error) *stock.Refusal {
	switch {
	case errors.Is(err, extract.ErrTooLarge):
		return &stock.Refusal{Code: stock.TooLarge, Detail: err.Error()}
	case errors.Is(err, extract.ErrNoSKU):
		return noSKU
	default:
		return &stock.Refusal{Code: stock.BadRequest, Detail: err.Error()}
	}
}

var noSKU = &stock.Refusal{Code: stock.BadRequest, Detail: extract.ErrNoSKU.Error()}
