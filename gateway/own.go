package gateway

import (
	"bytes"

	"stockgate/stockd/stock"
)

// OwnPrefix starts the paths that Stockgate serves to buyers itself.
const OwnPrefix = "/.stockgate/"

// serveOwn answers a request under OwnPrefix. These spend no buying quota.
func (c *call) serveOwn() (own bool, refusal *stock.Refusal) {
	target, own := bytes.CutPrefix(c.header().RequestURI(), []byte(OwnPrefix))
	if !own {
		return false, nil
	}
	if c.forwardAuth {
		return true, notRelayable
	}
	c.result = served
	if isPreflight(c.header()) {
		c.rules.allowPreflight(c.header(), c.response)
		return true, nil
	}
	path, _, _ := bytes.Cut(target, []byte("?"))
	section, rest, _ := bytes.Cut(path, []byte("/"))
	switch string(section) {
	case "stock":
		return true, c.serveAvailability(rest)
	case "challenge":
		return true, c.serveChallenge()
	case "queue":
		return true, c.serveTicket(rest)
	case "room":
		return true, c.servePlace(rest)
	case "webhooks":
		return true, c.serveWebhook(rest)
	default:
		return true, refusalOf(stock.NotFound)
	}
}
