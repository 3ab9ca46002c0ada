package identity

import (
	"strings"
	"testing"
)

func TestConfigMistakes(t *testing.T) {
	const session = "from: cookie:s, lookup: /me, user: 'json:id'"
	for config, want := range map[string]string{
		"user: {}":      "user: names no source",
		"user: visitor": `"visitor" is not a source`,
		"user: {header: X-User, jwt: {secret: s}}":            "user: names several sources",
		"user: [guest, {header: X-User}]":                     "user[0]: guest comes before",
		"user: [{header: X-User}, {header: 'X User'}]":        `user[1].header: "X User"`,
		"user: {jwt: {claim: id}}":                            "user.jwt: needs exactly one",
		"user: {jwt: {secret: s, jwks: 'https://a.example'}}": "user.jwt: needs exactly one",
		"user: {jwt: {secret_base64: '!'}}":                   "user.jwt.secret_base64: ",
		"user: {jwt: {jwks: keys.json}}":                      "user.jwt.jwks: ",
		"user: {jwt: {secret: s, from: Authorization}}":       `user.jwt.from: "Authorization"`,
		"user: {jwt: {secret: s, from: 'fixed:a'}}":           "user.jwt.from: ",
		"user: {session: {lookup: /me}}":                      "user.session.from: is missing",
		"user: {session: {from: 'json:token'}}":               `user.session.from: "json:token"`,
		"user: {session: {from: 'cookie:s', lookup: me}}":     `user.session.lookup: "me"`,
		"user: {session: {from: 'cookie:s', lookup: /me}}":    "user.session.user: ",
		"user: {session: {" + session + ", cache: -1s}}":      "user.session.cache: ",
		"user: {session: {" + session + ", misses: often}}":   `user.session.misses: "often"`,
		"device: {issue: 0/s}":                                `device.issue: "0/s"`,
		"device: {header: X-Device, issue: 1/s}":              "device.issue: no cookies",
		"guest_holds_per_ip: 0":                               "guest_holds_per_ip: must be at least 1",
	} {
		parsed, err := parseConfig(config)
		if err == nil {
			err = parsed.Validate()
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", config, err, want)
		}
	}
	for _, text := range []string{"", "localhost", "10.0.0.0/33", "10.0.0.1:80", "::ffff:10.0.0.0/104"} {
		if _, err := ParseProxies([]string{balancer, text}); err == nil || !strings.HasPrefix(err.Error(), "[1]: ") {
			t.Errorf("proxy %q: %v", text, err)
		}
	}
}
