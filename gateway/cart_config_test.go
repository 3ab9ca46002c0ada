package gateway

import (
	"strings"
	"testing"

	"stockgate/gateway/extract"
	"stockgate/gateway/outcome"
	"stockgate/gateway/proxy"
	"stockgate/gateway/room"
	"stockgate/gateway/route"
)

func addCheckout(c *Config) *RouteConfig {
	c.Routes = append(c.Routes, RouteConfig{Name: "other", Match: route.Match{Path: extract.Texts{"POST /other/{id}"}}, Cart: &StepConfig{Step: "confirm"}})
	return &c.Routes[1]
}

func TestCartConfigMistakes(t *testing.T) {
	for want, spoil := range map[string]func(*Config){
		"":                               func(*Config) {},
		"add upstream":                   func(c *Config) { c.Upstream = proxy.Config{} },
		"add a cart block":               func(c *Config) { c.Cart = nil },
		"is not a path at the shop":      func(c *Config) { c.Cart.Lookup = "http://127.0.0.1/cart" },
		"are known only to verify":       func(c *Config) { c.Cart.Lookup = "/carts/{cart}" },
		"path:token is not in the route": func(c *Config) { c.Cart.Lookup = "/carts/{path:token}" },
		"cannot be sent along":           func(c *Config) { c.Cart.Send = extract.Texts{"form:token"} },
		`"path:id" is not a field`:       func(c *Config) { c.Cart.Key = "path:id" },
		`"" is not a field`:              func(c *Config) { c.Cart.Quantity = "" },
		"add rules that read the lookup": func(c *Config) { c.Cart.Verify.Outcome = nil },
		"or verify in the cart block":    func(c *Config) { c.Cart.Verify = nil },
		`"pay" is not a step`:            func(c *Config) { c.Routes[0].Cart.Step = "pay" },
		"say where the product's id is":  func(c *Config) { c.Routes[0].Cart.Step = "add" },
		"takes its items from the cart":  func(c *Config) { c.Routes[0].Cart.SKU = "json:sku" },
		"keep reserve or cart": func(c *Config) {
			c.Routes[0].Reserve = &ReserveConfig{ItemsConfig: c.Cart.ItemsConfig, Then: "respond"}
		},
		"past the challenge of": func(c *Config) { addCheckout(c).Challenge = "always" },
		"past the room of": func(c *Config) {
			c.WaitingRooms = map[string]room.Config{"drop": {SKUs: []string{"A"}, Admit: "1/s"}}
			addCheckout(c).WaitingRoom = "drop"
		},
		"edit leaves no order": func(c *Config) { c.Routes[0].Cart.Step, c.Routes[0].Cart.OrderID = "edit", "body" },
	} {
		config := &Config{
			Upstream: proxy.Config{Servers: proxy.URLs{"http://127.0.0.1:3000"}},
			Cart: &CartConfig{
				LookupConfig: LookupConfig{Lookup: "/carts/{path:id}"},
				ItemsConfig:  extract.ItemsConfig{SKU: "json:lines[].id", Quantity: "json:lines[].quantity"},
				Key:          "json:id",
				Verify: &VerifyConfig{
					LookupConfig{Lookup: "/orders/{cart}"},
					OutcomeConfig{Outcome: []outcome.Rule{{Status: extract.Texts{"200"}, Is: outcome.Sold}}},
				},
			},
			Routes: []RouteConfig{{Name: "pay", Match: route.Match{Path: extract.Texts{"POST /carts/{id}"}}, Cart: &StepConfig{Step: "reserve"}}},
		}
		spoil(config)
		if err := config.Validate(); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}
