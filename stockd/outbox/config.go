// Package outbox delivers the ledger's events to the shop: at least once, and
// in order for each reservation.
package outbox

import (
	"encoding/base64"
	"net/url"
	"strings"
	"time"

	"stockgate/internal/setting"
)

// Config is the `events:` key. At most one destination is set.
type Config struct {
	Webhook *WebhookConfig `yaml:"webhook"`
	// Stream is the key of a Redis Stream.
	Stream string `yaml:"stream"`
}

// WebhookConfig describes a receiver of Standard Webhooks.
type WebhookConfig struct {
	URL    string `yaml:"url"`
	Secret string `yaml:"secret"`
	// Timeout bounds one delivery.
	Timeout time.Duration `yaml:"timeout"`
	// Attempts is how often an event is tried before it becomes a dead letter.
	Attempts int `yaml:"attempts"`
	// Parallel is the most deliveries in flight.
	Parallel int `yaml:"parallel"`
}

const (
	minKeyBytes = 24
	maxTimeout  = 30 * time.Second
	maxAttempts = 100
	maxParallel = 256
)

// Enabled reports whether events have somewhere to go.
func (c Config) Enabled() bool { return c.Webhook != nil || c.Stream != "" }

// Validate reports the first mistake.
func (c Config) Validate() error {
	if c.Webhook == nil {
		return nil
	}
	if c.Stream != "" {
		return setting.Errorf("stream", "events go to one place; remove either stream or webhook")
	}
	return setting.Under("webhook", c.Webhook.validate())
}

func (c *WebhookConfig) validate() error {
	// The URL is not quoted: receivers often keep a credential in it.
	if u, err := url.Parse(c.URL); err != nil || u.Host == "" || (u.Scheme != "http" && u.Scheme != "https") {
		return setting.Errorf("url", "needs the receiver's whole address, such as https://shop.example/stockgate")
	}
	if _, err := c.key(); err != nil {
		return err
	}
	if c.Timeout < 0 || c.Timeout > maxTimeout {
		return setting.Errorf("timeout", "%s is out of range; write at most %s", c.Timeout, maxTimeout)
	}
	if c.Attempts < 0 || c.Attempts > maxAttempts {
		return setting.Errorf("attempts", "%d is out of range; write 1 to %d", c.Attempts, maxAttempts)
	}
	if c.Parallel < 0 || c.Parallel > maxParallel {
		return setting.Errorf("parallel", "%d is out of range; write 1 to %d", c.Parallel, maxParallel)
	}
	return nil
}

// key decodes the secret as every Standard Webhooks library does.
func (c *WebhookConfig) key() ([]byte, error) {
	key, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(c.Secret, "whsec_"))
	if err != nil || len(key) < minKeyBytes {
		return nil, setting.Errorf("secret",
			"needs whsec_ and at least %d bytes in base64; make one with: echo whsec_$(openssl rand -base64 32)", minKeyBytes)
	}
	return key, nil
}
