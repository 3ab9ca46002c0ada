package settle

import (
	"cmp"
	"regexp"
	"time"

	"stockgate/gateway/extract"
	"stockgate/gateway/outcome"
	"stockgate/gateway/proxy"
	"stockgate/internal/setting"
)

const (
	defaultEvery   = 5 * time.Second
	defaultGrace   = 30 * time.Second
	defaultHistory = 24 * time.Hour
	// sendTime allows for the way from a reservation to its attempt's deadline.
	sendTime = 10 * time.Second
)

// Config is the `settle:` key.
type Config struct {
	Webhooks []WebhookConfig `yaml:"webhooks"`
	Poll     *PollConfig     `yaml:"poll"`
}

// WebhookConfig is one sender of webhooks.
type WebhookConfig struct {
	// Name is the last part of the webhook's URL.
	Name string `yaml:"name"`
	// Secret is a list while the sender moves to a new one.
	Secret    extract.Texts   `yaml:"secret"`
	Signature SignatureConfig `yaml:"signature"`
	// Orders is where the body has its order, or a list of them.
	Orders string      `yaml:"orders"`
	Order  OrderConfig `yaml:"order"`
}

// OrderConfig says how to read one of the shop's orders.
type OrderConfig struct {
	ID          string `yaml:"id"`
	Cart        string `yaml:"cart"`
	Reservation string `yaml:"reservation"`
	Buyer       string `yaml:"buyer"`
	// Ref is the id that the cancel call takes, where it is not ID.
	Ref     string `yaml:"ref"`
	Created string `yaml:"created"`

	extract.ItemsConfig `yaml:",inline"`

	// Status names the fields whose values the five lists below explain.
	Status    extract.Texts `yaml:"status"`
	Unplaced  extract.Texts `yaml:"unplaced"`
	Ordered   extract.Texts `yaml:"ordered"`
	Paid      extract.Texts `yaml:"paid"`
	Cancelled extract.Texts `yaml:"cancelled"`
	Refunded  extract.Texts `yaml:"refunded"`

	Refunds *RefundsConfig `yaml:"refunds"`
}

// RefundsConfig says where an order lists refunds of some of its units.
type RefundsConfig struct {
	From string `yaml:"from"`
	ID   string `yaml:"id"`

	extract.ItemsConfig `yaml:",inline"`
}

// PollConfig says how to ask the shop about its orders.
type PollConfig struct {
	// Upstream defaults to the gateway's.
	Upstream proxy.Config      `yaml:"upstream"`
	Headers  map[string]string `yaml:"headers"`
	Login    *LoginConfig      `yaml:"login"`

	Every time.Duration `yaml:"every"`
	// Grace is how long after its timeout the shop may still make an order.
	Grace time.Duration `yaml:"grace"`
	// History is how far back the first poll and the audit read.
	History time.Duration `yaml:"history"`

	Order   OrderConfig    `yaml:"order"`
	Changes *ChangesConfig `yaml:"changes"`
	Lookup  []LookupConfig `yaml:"lookup"`
	Cancel  *CallConfig    `yaml:"cancel"`
}

// CallConfig is one request to the shop's API.
type CallConfig struct {
	Request string            `yaml:"request"`
	Headers map[string]string `yaml:"headers"`
	Body    string            `yaml:"body"`
	GraphQL string            `yaml:"graphql"`
}

// LoginConfig is the call that gives the other calls their {token}.
type LoginConfig struct {
	CallConfig `yaml:",inline"`

	Token string `yaml:"token"`
}

// ListConfig is a call that answers with orders.
type ListConfig struct {
	CallConfig `yaml:",inline"`

	Orders string `yaml:"orders"`
	// Total is where the answer counts the orders on all of its pages.
	Total string `yaml:"total"`
}

// ChangesConfig lists the orders that have changed since some time.
type ChangesConfig struct {
	ListConfig `yaml:",inline"`

	// Next is where the answer has the {cursor} of the next page.
	Next string `yaml:"next"`
}

// LookupConfig asks for the order of one reservation.
type LookupConfig struct {
	ListConfig `yaml:",inline"`

	// None is the answer with which the shop says that there is no such order.
	None *outcome.Rule `yaml:"none"`
}

// Empty reports whether nothing is configured.
func (c Config) Empty() bool { return len(c.Webhooks) == 0 && c.Poll == nil }

// Validate reports the first mistake. upstream is the gateway's.
func (c Config) Validate(upstream proxy.Config) error {
	_, err := compile(c, upstream)
	return err
}

// rules is one config, ready to use. A reload swaps the whole of it.
type rules struct {
	config   Config
	upstream proxy.Config

	webhooks map[string]*webhook
	shop     *shop // nil without a poll
	// patience is how long after an attempt's deadline its order may still appear.
	patience time.Duration
	// replaced is closed when a reload has put other rules in force.
	replaced chan struct{}
}

var webhookName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_-]{0,63}$`)

func compile(config Config, upstream proxy.Config) (*rules, error) {
	r := &rules{config: config, upstream: upstream, webhooks: map[string]*webhook{}, replaced: make(chan struct{})}
	for i, from := range config.Webhooks {
		hook, err := compileWebhook(from)
		if !webhookName.MatchString(from.Name) || r.webhooks[from.Name] != nil {
			err = setting.Errorf("name", "%q cannot name this webhook; give each its own, of letters, digits, dashes and underscores, as in `name: shop`", from.Name)
		}
		if err != nil {
			return nil, setting.At("webhooks", i, err)
		}
		r.webhooks[from.Name] = hook
	}
	grace := defaultGrace
	if config.Poll != nil {
		var err error
		if r.shop, err = compileShop(*config.Poll, upstream); err != nil {
			return nil, setting.Under("poll", err)
		}
		grace = cmp.Or(config.Poll.Grace, grace)
	}
	r.patience = cmp.Or(upstream.Timeout, proxy.DefaultTimeout) + grace
	return r, nil
}
