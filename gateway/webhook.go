package gateway

import (
	"github.com/valyala/fasthttp"

	"stockgate/gateway/shelf"
	"stockgate/stockd/stock"
)

// Webhooks takes one signed webhook of the shop's. Nil acknowledges it.
type Webhooks func(name string, header *fasthttp.RequestHeader, body []byte) *stock.Refusal

// Shelf is the gateway's memory of the sale, for reading the shop's orders.
func (g *Gateway) Shelf() *shelf.Shelf { return g.shelf }

// serveWebhook is under no limit: a sender that is refused may stop sending.
func (c *call) serveWebhook(name []byte) *stock.Refusal {
	switch {
	case c.deps.Webhooks == nil:
		return refusalOf(stock.NotFound)
	case c.explaining:
		return nil
	case !c.header().IsPost():
		c.response.Header.Set(fasthttp.HeaderAllow, fasthttp.MethodPost)
		return refusalOf(MethodNotAllowed)
	}
	body, err := c.request.Body()
	if err != nil {
		return unreadable(err)
	}
	if refusal := c.deps.Webhooks(string(name), c.header(), body); refusal != nil {
		return refusal
	}
	c.answer(fasthttp.StatusOK, "application/json", personal)
	c.response.SetBodyString("{}")
	return nil
}
