package gateway

import (
	"stockgate/gateway/extract"
	"stockgate/gateway/identity"
	"stockgate/gateway/proxy"
	"stockgate/gateway/room"
	"stockgate/gateway/route"
)

// Config is the part of the config file that a reload can change.
type Config struct {
	Upstream       proxy.Config    `yaml:"upstream"`
	TrustedProxies []string        `yaml:"trusted_proxies"`
	Identity       identity.Config `yaml:"identity"`
	// CORSOrigins may read a buyer's own answers with the buyer's cookies.
	CORSOrigins []string `yaml:"cors_origins"`
	// Availability serves each SKU's stock state to anyone who asks.
	Availability bool `yaml:"availability"`
	// Shadow decides and counts, but refuses and reserves nothing.
	Shadow bool          `yaml:"shadow"`
	Cart   *CartConfig   `yaml:"cart"`
	Bots   BotsConfig    `yaml:"bots"`
	Routes []RouteConfig `yaml:"routes"`
	// WaitingRooms are named by routes.
	WaitingRooms map[string]room.Config `yaml:"waiting_rooms"`
	// Limits are the ones that applications ask about by name.
	Limits map[string]RateConfig `yaml:"limits"`
}

// RouteConfig says what happens to the requests that match it.
type RouteConfig struct {
	Name     string          `yaml:"name"`
	Match    route.Match     `yaml:"match"`
	Shadow   bool            `yaml:"shadow"`
	Limits   []LimitConfig   `yaml:"limits"`
	Reserve  *ReserveConfig  `yaml:"reserve"`
	Cart     *StepConfig     `yaml:"cart"`
	Refusals []RefusalConfig `yaml:"refusals"`
	// Ban bans clients who keep pushing after the limits have refused them.
	Ban bool `yaml:"ban"`
	// Challenge is always or suspicious.
	Challenge string `yaml:"challenge"`
	// WaitingRoom makes buyers of that room's SKUs wait for their turn.
	WaitingRoom string `yaml:"waiting_room"`
	// Settle is another place to write Reserve.Settle.
	Settle string `yaml:"settle"`
}

// LimitConfig is one rate limit of a route.
type LimitConfig struct {
	By   string `yaml:"by"`
	Rate string `yaml:"rate"`
	// Burst defaults to the rate's count.
	Burst *int `yaml:"burst"`
}

// RateConfig is a named limit.
type RateConfig struct {
	Rate  string `yaml:"rate"`
	Burst *int   `yaml:"burst"`
}

// ReserveConfig makes a route take units from the ledger.
type ReserveConfig struct {
	extract.ItemsConfig `yaml:",inline"`

	// TextIDs says that the shop never reads "42-inch-tv" as 42.
	TextIDs       bool   `yaml:"text_ids"`
	Then          string `yaml:"then"`
	OutcomeConfig `yaml:",inline"`
	Verify        *VerifyConfig `yaml:"verify"`
	// Settle says how the shop's word arrives where its answer is not seen:
	// api, webhook or poll.
	Settle string `yaml:"settle"`
}

// RefusalConfig words refusals in the way that the shop's front end expects.
type RefusalConfig struct {
	// Codes are the refusals that it covers; none means all that have no next step.
	Codes []string `yaml:"codes"`
	// Status defaults to the refusal's own.
	Status int    `yaml:"status"`
	Type   string `yaml:"type"`
	Body   string `yaml:"body"`
}

// Validate reports the first mistake in the config. It does no I/O.
func (c *Config) Validate() error {
	_, err := compile(c)
	return err
}

// Reserves reports whether any route needs the ledger.
func (c *Config) Reserves() bool {
	for i := range c.Routes {
		if c.Routes[i].Reserve != nil || c.Routes[i].Cart != nil {
			return true
		}
	}
	return c.Availability || len(c.WaitingRooms) > 0
}

// upstream is the proxy's config, with the headers that a client must not be
// able to take from the shop after the gateway has judged by them.
func (c *Config) upstream() proxy.Config {
	upstream := c.Upstream
	upstream.Keep = identityHeaders(c)
	return upstream
}
