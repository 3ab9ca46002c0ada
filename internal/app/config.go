package app

import (
	"cmp"
	"fmt"
	"strings"

	"stockgate/gateway"
	"stockgate/gateway/proxy"
	"stockgate/gateway/sidecar"
	"stockgate/internal/config"
	"stockgate/internal/setting"
	"stockgate/internal/settle"
)

// Config is the whole config file, as the gateway reads it.
type Config struct {
	config.Common `yaml:",inline"`

	Gateway gateway.Config  `yaml:",inline"`
	Settle  settle.Config   `yaml:"settle"`
	Listen  string          `yaml:"listen"`
	TLS     proxy.TLSConfig `yaml:"tls"`
	Sidecar *sidecar.Config `yaml:"sidecar"`

	// hosted means that another program's server brings the requests.
	hosted bool
}

// Load reads and checks a config file. It starts nothing.
func Load(path string) (*Config, error) { return load(path, Config{}) }

// LoadHosted is Load for the middleware, which needs no listener and no upstream.
func LoadHosted(path string) (*Config, error) { return load(path, Config{hosted: true}) }

func load(path string, loaded Config) (*Config, error) {
	if err := config.Load(path, &loaded); err != nil {
		return nil, err
	}
	for _, file := range []*string{&loaded.TLS.Cert, &loaded.TLS.Key, &loaded.Gateway.Upstream.CAFile} {
		*file = loaded.Path(*file)
	}
	if poll := loaded.Settle.Poll; poll != nil {
		poll.Upstream.CAFile = loaded.Path(poll.Upstream.CAFile)
	}
	if err := loaded.Gateway.ReadPages(loaded.Path); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return &loaded, nil
}

// Validate reports the first mistake in the gateway's keys.
func (c *Config) Validate() error {
	return cmp.Or(c.checkListen(), setting.Under("sidecar", c.checkSidecar()), setting.Under("tls", c.TLS.Validate()), c.Gateway.Validate(), c.checkAddresses(), c.checkUpstream(), c.checkSettle(), c.CheckGateway(c.Gateway.Reserves() || !c.Settle.Empty()))
}

func (c *Config) checkListen() error {
	switch {
	case c.Listen != "":
		return checkAddress(c.Listen)
	case c.Sidecar == nil && !c.hosted:
		return setting.Errorf("listen", "is missing; add the address that buyers connect to, such as listen: 127.0.0.1:8080, or a sidecar for the proxy that you run")
	case c.TLS != proxy.TLSConfig{}:
		return setting.Errorf("tls", "is for listen, which is missing; add it, or remove tls")
	}
	return nil
}

func checkAddress(listen string) error {
	if strings.HasPrefix(listen, "unix:") {
		return nil
	}
	return setting.Under("listen", config.CheckListen(listen))
}

// checkUpstream refuses a forward that nothing in this config could carry out.
func (c *Config) checkUpstream() error {
	for i, route := range c.Gateway.Routes {
		switch {
		case route.Reserve == nil || route.Reserve.Then == "respond":
		case route.Reserve.Verify != nil && c.Gateway.Upstream.Empty():
			return setting.At("routes", i, setting.Errorf("reserve.verify", "asks the shop, and there is none; add upstream: http://127.0.0.1:3000"))
		case c.Sidecar != nil || c.hosted:
		case c.Gateway.Upstream.Empty():
			return setting.At("routes", i, setting.Errorf("reserve.then", "%s has no shop to forward to; add upstream: http://127.0.0.1:3000, or use respond", cmp.Or(route.Reserve.Then, "forward")))
		case route.SettledBy() != "" && !route.Reserve.ReadsAnswer():
			return setting.At("routes", i, setting.Errorf("reserve.then", "only a sidecar can forward without outcome rules; add, for example, `outcome: [{status: 2xx, is: sold}]`"))
		}
	}
	return nil
}
