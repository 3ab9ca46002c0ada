package gateway

import (
	"github.com/valyala/fasthttp"

	"stockgate/stockd/stock"
)

// Explanation is how the gateway reads a request, and what it would do.
type Explanation struct {
	Route   string       `json:"route,omitempty"`
	Shadow  bool         `json:"shadow,omitempty"`
	Address string       `json:"address"`
	Device  string       `json:"device,omitempty"`
	User    string       `json:"user,omitempty"`
	Buyer   string       `json:"buyer,omitempty"`
	Items   []stock.Item `json:"items,omitempty"`
	// Verdict is a refusal's code, or passed, reserved, replayed or forwarded.
	Verdict string `json:"verdict"`
	Status  int    `json:"status,omitempty"`
	Detail  string `json:"detail,omitempty"`
}

// Explain judges a request without spending its limits or reserving anything.
func (g *Gateway) Explain(in Input) Explanation {
	c := g.begin(in, new(fasthttp.Response))
	defer calls.Put(c)
	c.explaining = true

	refusal := c.judge()
	if !c.verified {
		c.rules.identity.Claimed(&c.request, c.peer, &c.client)
		_ = c.rules.identity.Verify(&c.request, &c.client, true) // What fails stays empty, which explains it.
	}
	explained := Explanation{
		Route:   c.route.name,
		Shadow:  c.route.shadow,
		Address: c.client.IP.String(),
		Device:  string(c.client.Device),
		User:    string(c.client.User),
		Buyer:   string(c.client.Buyer()),
		Items:   c.items(),
		Verdict: string(c.result),
	}
	if refusal != nil {
		explained.Verdict, explained.Status, explained.Detail = string(refusal.Code), wordingOf(refusal.Code).status, refusal.Detail
	}
	return explained
}
