package proxy

import (
	"fmt"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"
)

func loadConfig(text string) (Config, error) {
	var file struct {
		Upstream Config `yaml:"upstream"`
	}
	if err := yaml.UnmarshalWithOptions([]byte("upstream: "+text), &file, yaml.Strict()); err != nil {
		return Config{}, err
	}
	return file.Upstream, file.Upstream.Validate()
}

func TestConfigForms(t *testing.T) {
	for text, want := range map[string]string{
		"":                                 "[] map[] 30s",
		"http://a:1/":                      "[http://a:1/] map[] 30s",
		`[http://a, "https://[::1]:8"]`:    "[http://a https://[::1]:8] map[] 30s",
		"{servers: http://a, timeout: 5s}": "[http://a] map[] 5s",
		`{hosts: {"*.a.test": http://a, b.test: [http://b, http://c]}}`: "[] map[*.a.test:[http://a] b.test:[http://b http://c]] 30s",
	} {
		cfg, err := loadConfig(text)
		equal(t, text+": error", err, nil)
		equal(t, text, fmt.Sprint(cfg.Servers, cfg.Hosts, cfg.withDefaults().Timeout), want)
		equal(t, text+": empty", cfg.Empty(), text == "")
	}
}

func TestConfigMistakes(t *testing.T) {
	for text, want := range map[string]string{
		"localhost:3000":                   `"localhost:3000" is not an http or https URL`,
		"http://a/shop":                    "has a path or query, but requests keep their own; write http://a",
		"http://a:99999":                   "has the port 99999",
		"http://me:secret@a":               "holds a user name or password",
		"{hosts: {A.test: http://a}}":      `hosts: "A.test" is not a host name`,
		`{hosts: {"a.test:80": http://a}}`: `hosts: "a.test:80" is not a host name`,
		"{hosts: {a.test: []}}":            `hosts: "a.test" has no server`,
		"{hosts: {a.test: ftp://a}}":       `hosts: a.test: "ftp://a" is not`,
		"{health: healthz}":                `health: "healthz" is not a path`,
		"{timeout: -1s}":                   "timeout: -1s is too short",
		"{max_in_flight: -1}":              "max_in_flight: -1 is negative",
		"{server: http://a}":               `unknown field "server"`,
	} {
		_, err := loadConfig(text)
		if got := fmt.Sprint(err); !strings.Contains(got, want) || strings.Contains(got, "secret") {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
	equal(t, "a certificate alone", TLSConfig{Cert: "c.pem"}.Validate() != nil, true)
	equal(t, "a key alone", TLSConfig{Key: "k.pem"}.Validate() != nil, true)
}
