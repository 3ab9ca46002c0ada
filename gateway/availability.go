package gateway

import (
	"encoding/json"
	"net/url"
	"time"

	"github.com/valyala/fasthttp"

	"stockgate/gateway/extract"
	"stockgate/stockd/stock"
)

// availability is what a product page may show about a sale SKU.
type availability struct {
	SKU string `json:"sku"`
	// State is "open", or the code that a buyer of one unit would get.
	State     stock.Code `json:"state"`
	Available int64      `json:"available"`
	StartsAt  time.Time  `json:"starts_at,omitzero"`
	EndsAt    time.Time  `json:"ends_at,omitzero"`
}

func (c *call) serveAvailability(escapedID []byte) *stock.Refusal {
	id, err := url.PathUnescape(string(escapedID))
	if !c.rules.config.Availability || err != nil {
		return refusalOf(stock.NotFound)
	}
	if !c.shelf.Ready() {
		return refusalOf(stock.Unavailable)
	}
	product, how := c.shelf.Find([]byte(id))
	if how != extract.Exact {
		return refusalOf(stock.UnknownSKU)
	}
	sku, err := c.shelf.Level(product)
	if err != nil {
		return refusalOf(stock.Unavailable)
	}
	shown := availability{SKU: sku.SKU, State: "open", Available: max(0, sku.Available-sku.Floor), StartsAt: sku.StartsAt, EndsAt: sku.EndsAt}
	if refusal := sku.Refuse(c.now, 1); refusal != nil {
		shown.State = refusal.Code
	}
	body, _ := json.Marshal(shown)
	c.response.Header.SetContentType("application/json")
	c.response.Header.Set(fasthttp.HeaderCacheControl, "public, max-age=1")
	c.response.Header.Set(fasthttp.HeaderAccessControlAllowOrigin, "*")
	c.response.SetBodyRaw(body)
	return nil
}
