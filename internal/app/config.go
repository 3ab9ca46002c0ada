package app

import (
	"cmp"
	"strings"

	"stockgate/gateway"
	"stockgate/gateway/proxy"
	"stockgate/internal/config"
	"stockgate/internal/setting"
)

// Config is the whole config file, as the gateway reads it.
type Config struct {
	config.Common `yaml:",inline"`

	Gateway gateway.Config  `yaml:",inline"`
	Listen  string          `yaml:"listen"`
	TLS     proxy.TLSConfig `yaml:"tls"`
}

// Load reads and checks a config file. It starts nothing.
func Load(path string) (*Config, error) {
	var loaded Config
	if err := config.Load(path, &loaded); err != nil {
		return nil, err
	}
	for _, file := range []*string{&loaded.TLS.Cert, &loaded.TLS.Key, &loaded.Gateway.Upstream.CAFile} {
		*file = loaded.Path(*file)
	}
	return &loaded, nil
}

// Validate reports the first mistake in the gateway's keys.
func (c *Config) Validate() error {
	return cmp.Or(c.checkListen(), setting.Under("tls", c.TLS.Validate()), c.Gateway.Validate(), c.checkUpstream(), c.CheckGateway(c.Gateway.Reserves()))
}

func (c *Config) checkListen() error {
	if c.Listen == "" {
		return setting.Errorf("listen", "is missing; add the address that buyers connect to, such as listen: 127.0.0.1:8080")
	}
	if strings.HasPrefix(c.Listen, "unix:") {
		return nil
	}
	return setting.Under("listen", config.CheckListen(c.Listen))
}

func (c *Config) checkUpstream() error {
	if !c.Gateway.Upstream.Empty() {
		return nil
	}
	for i, route := range c.Gateway.Routes {
		if route.Reserve != nil && route.Reserve.Then == "forward" {
			return setting.At("routes", i, setting.Errorf("reserve.then", "forward has no shop to forward to; add upstream: http://127.0.0.1:3000, or use respond"))
		}
	}
	return nil
}
