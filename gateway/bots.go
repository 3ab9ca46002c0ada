package gateway

import (
	"cmp"
	"slices"
	"time"

	"stockgate/gateway/challenge"
	"stockgate/gateway/lists"
	"stockgate/internal/setting"
	"stockgate/limiter"
)

// BotsConfig is the `bots:` key.
type BotsConfig struct {
	// Allow and Deny hold user:NAME, device:ID, addresses and ranges.
	Allow     []string         `yaml:"allow"`
	Deny      []string         `yaml:"deny"`
	Bans      BansConfig       `yaml:"bans"`
	Challenge challenge.Config `yaml:"challenge"`
	// AccountsPerDevice is how many users may buy on one device within a day.
	AccountsPerDevice *int64 `yaml:"accounts_per_device"`
	// UnitsPerDevice is the most of a SKU, or of its sale, for one device's buyers.
	UnitsPerDevice *int64 `yaml:"units_per_device"`
}

// BansConfig says who is banned on the routes that have `ban: true`.
type BansConfig struct {
	// After is the rate of refusals that is forgiven.
	After string `yaml:"after"`
	// First is the length of a first ban. Each next one doubles, up to Longest.
	First   time.Duration `yaml:"first"`
	Longest time.Duration `yaml:"longest"`
}

const (
	// A key that is held down repeats 30 times a second, which stays below this.
	defaultBanAfter   = "200/5s"
	defaultFirstBan   = time.Minute
	defaultLongestBan = time.Hour
	maxBan            = 30 * 24 * time.Hour
)

// botRules is BotsConfig, ready to use.
type botRules struct {
	entries        []lists.Entry
	forgiven       limiter.Limit
	first, longest time.Duration
	// wary means that some route challenges suspicious clients.
	wary bool
}

func compileBots(config *Config) (compiled botRules, err error) {
	from := &config.Bots
	compiled.wary = slices.ContainsFunc(config.Routes, func(r RouteConfig) bool { return r.Challenge == challengeSuspicious })
	if from.Bans != (BansConfig{}) && !slices.ContainsFunc(config.Routes, func(r RouteConfig) bool { return r.Ban }) {
		return compiled, setting.Errorf("bans", "no route bans anybody; add `ban: true` to a route that has limits")
	}
	return compiled, cmp.Or(
		compiled.addEntries(lists.Allow, from.Allow),
		compiled.addEntries(lists.Deny, from.Deny),
		setting.Under("bans", compiled.setBans(from.Bans)),
		setting.Under("challenge", from.Challenge.Validate()),
		checkCap("accounts_per_device", from.AccountsPerDevice),
		checkCap("units_per_device", from.UnitsPerDevice),
	)
}

func (b *botRules) addEntries(list lists.List, texts []string) error {
	for i, text := range texts {
		subject, err := lists.ParseSubject(text)
		if err != nil {
			return setting.At(string(list), i, err)
		}
		b.entries = append(b.entries, lists.Entry{List: list, Subject: subject})
	}
	return nil
}

func (b *botRules) setBans(from BansConfig) (err error) {
	b.first = cmp.Or(from.First, defaultFirstBan)
	b.longest = cmp.Or(from.Longest, max(defaultLongestBan, b.first))
	switch {
	case b.first < time.Second || b.first > maxBan:
		return setting.Errorf("first", "must be from 1s to 720h (got %s); leave it out for 1m", b.first)
	case b.longest < b.first || b.longest > maxBan:
		return setting.Errorf("longest", "must be from the first ban's %s to 720h (got %s); leave it out for 1h", b.first, b.longest)
	}
	b.forgiven, err = limiter.ParseRate(cmp.Or(from.After, defaultBanAfter))
	return setting.Under("after", err)
}

func checkCap(key string, most *int64) error {
	if most != nil && *most < 1 {
		return setting.Errorf(key, "must be at least 1 (got %d); leave it out for no cap", *most)
	}
	return nil
}

// checkBotKeys checks a route's own keys against bots.
func checkBotKeys(route *RouteConfig) error {
	if when := route.Challenge; when != "" && when != challengeAlways && when != challengeSuspicious {
		return setting.Errorf("challenge", "must be always or suspicious (got %q); leave it out for no challenge", when)
	}
	if route.Ban && len(route.Limits) == 0 {
		return setting.Errorf("ban", "falls on clients whom a limit keeps refusing, and this route has none; add limits, such as [{by: user, rate: 5/10s}]")
	}
	return nil
}
