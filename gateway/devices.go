package gateway

import (
	"context"
	"net/url"
	"time"

	"stockgate/lua"
	"stockgate/stockd/stock"
)

// accountCountsFor is how long after its last try an account keeps its place on a device.
const accountCountsFor = 24 * time.Hour

var tooManyAccounts = &stock.Refusal{Code: stock.BuyerLimit, Detail: "too many accounts have tried to buy on this device"}

// capDevice holds a purchase to the caps on its device.
func (c *call) capDevice(request *stock.Request) *stock.Refusal {
	caps := &c.rules.config.Bots
	if caps.AccountsPerDevice == nil && caps.UnitsPerDevice == nil {
		return nil
	}
	deviceKey, owed := c.rules.identity.DeviceOf(&c.client)
	if owed {
		return c.demandChallenge() // Its address has run out of free devices.
	}
	device := string(deviceKey)
	if device == "" {
		return nil // A cap on the address would be shared by a whole campus.
	}
	if caps.UnitsPerDevice != nil {
		request.Caps = append(request.Caps, stock.Cap{Key: device, Max: *caps.UnitsPerDevice})
	}
	if caps.AccountsPerDevice == nil || c.client.Guest() {
		return nil
	}
	key := "stockgate:accounts:"
	if c.route.shadow {
		key = "stockgate:shadow-accounts:"
	}
	// Like a rate limit, this cap must not stop the sale when Redis is away.
	fits, err := lua.Accounts.Run(context.Background(), c.deps.Redis, []string{key + url.QueryEscape(device)},
		request.Buyer, *caps.AccountsPerDevice, accountCountsFor.Milliseconds(), !c.explaining).Bool()
	if err == nil && !fits {
		return tooManyAccounts
	}
	return nil
}
