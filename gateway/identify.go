package gateway

import (
	"errors"

	"stockgate/gateway/identity"
	"stockgate/internal/setting"
	"stockgate/stockd/stock"
)

// checkIdentity also refuses sources that could never name anybody.
func checkIdentity(config *Config) error {
	if err := config.Identity.Validate(); err != nil {
		return err
	}
	if headers := identityHeaders(config); len(headers) > 0 && len(config.TrustedProxies) == 0 {
		return setting.Errorf("", "the header %s is believed only from a trusted proxy, and none is listed; add the proxy's address, as in trusted_proxies: [127.0.0.1]", headers[0])
	}
	for _, source := range config.Identity.User {
		if source.Session != nil && config.Upstream.Empty() {
			return setting.Errorf("user", "a session is looked up at the shop, and there is none; add upstream: http://127.0.0.1:3000")
		}
	}
	return nil
}

// identityHeaders are the ones that a trusted proxy sets.
func identityHeaders(config *Config) []string {
	var headers []string
	for _, source := range config.Identity.User {
		if source.Header != "" {
			headers = append(headers, source.Header)
		}
	}
	if header := config.Identity.Device.Header; header != "" {
		headers = append(headers, header)
	}
	return headers
}

// identify replaces what the client claims with what can be verified.
func (c *call) identify() *stock.Refusal {
	// A cart needs a buyer only if it turns out to have sale items.
	buys := c.route.guarded() && c.route.step() == noCart || c.waits()
	allowedUser := c.allowed && len(c.client.User) > 0
	return c.verify(buys || c.route.limitsUsers() || c.route.bans || allowedUser, buys)
}

// verify refuses a client who cannot be verified only if guarded is set.
func (c *call) verify(needUser, guarded bool) *stock.Refusal {
	err := c.rules.identity.Verify(&c.request, &c.client, needUser)
	c.verified = true
	if refusal := c.checkStanding(); refusal != nil {
		return refusal
	}
	switch {
	case err == nil || !guarded:
		return nil // On a page, a user who cannot be verified is limited as a guest.
	case errors.Is(err, identity.ErrConflict):
		return &stock.Refusal{Code: stock.BadRequest, Detail: err.Error()}
	case errors.Is(err, identity.ErrTooMany):
		return &stock.Refusal{Code: RateLimited, Detail: err.Error(), RetryAfter: c.client.RetryAfter}
	default:
		return refusalOf(stock.Unavailable)
	}
}
