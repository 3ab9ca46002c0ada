package app_test

import (
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"stockgate/internal/app"
	"stockgate/internal/config"
)

// load reads a config from text, with a value for each variable in it.
func load(t *testing.T, text string) error {
	t.Helper()
	for _, name := range regexp.MustCompile(`\$\{(\w+)\}`).FindAllStringSubmatch(text, -1) {
		t.Setenv(name[1], exampleValue(name[1]))
	}
	path := filepath.Join(t.TempDir(), "sale.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	_, err := app.Load(path)
	return err
}

func exampleValue(name string) string {
	secret := base64.StdEncoding.EncodeToString([]byte("a value that is long enough for " + name))
	if strings.Contains(name, "WEBHOOK") {
		return "whsec_" + secret
	}
	return secret
}

func read(t *testing.T, patterns ...string) map[string]string {
	t.Helper()
	texts := map[string]string{}
	for _, pattern := range patterns {
		paths, _ := filepath.Glob(filepath.Join("..", "..", pattern))
		if len(paths) == 0 {
			t.Fatalf("no file matches %s", pattern)
		}
		for _, path := range paths {
			text, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			texts[filepath.Base(path)] = string(text)
		}
	}
	return texts
}

func TestEveryConfigThatUsersAreShownLoads(t *testing.T) {
	configs := read(t, "configs/*.yaml")
	wholeConfig := regexp.MustCompile("(?s)```yaml\n(listen:.*?)```")
	for name, page := range read(t, "README*.md", "docs/*.md") {
		for i, block := range wholeConfig.FindAllStringSubmatch(page, -1) {
			configs[fmt.Sprint(name, " ", i)] = block[1]
		}
	}
	for name, text := range configs {
		t.Run(name, func(t *testing.T) {
			if err := load(t, text); err != nil {
				t.Error(err)
			}
		})
	}
}

func TestAMistakeIsNamedWithItsLineValueAndFix(t *testing.T) {
	const route = "listen: 127.0.0.1:8080\nroutes:\n  - name: buy\n    match: POST /buy/{id}\n    "
	for text, parts := range map[string][]string{
		"routes: []": {"listen", "is missing", "127.0.0.1:8080"},
		route + "limits:\n      - {by: users, rate: 5/s}":                      {":6: routes[0].limits[0].by", `"users"`, "use user, device"},
		route + "limits: [{by: ip, rate: 5 per second}]":                       {":5: routes[0].limits[0].rate", `"5 per second"`, "5/10s"},
		route + "limits: [{by: ip, rate: 5/s, burst: 0}]":                      {":5: routes[0].limits[0].burst", "got 0", "leave it out"},
		route + "limits: [{by: ip, rate: 5/s}, {by: ip, rate: 5/s}]":           {":5: routes[0].limits[1]", "5/s", "remove one"},
		route + "limits: [{by: 'header:', rate: 5/s}]":                         {":5: routes[0].limits[0].by", `"header:"`, "header:X-Api-Key"},
		route + "limits: [{by: sku, rate: 5/s}]":                               {":5: routes[0].limits", "sku", "has reserve"},
		route + "challenge: true":                                              {":5: routes[0].challenge", `"true"`, "always or suspicious"},
		route + "ban: true":                                                    {":5: routes[0].ban", "has none", "add limits"},
		route + "shadow: true\nbots: {bans: {first: 5m}}":                      {":6: bots.bans", "ban: true"},
		route + "shadow: true\nbots: {deny: [mallory]}":                        {":6: bots.deny[0]", `"mallory"`, "user:NAME"},
		route + "shadow: true\nbots: {units_per_device: 0}":                    {":6: bots.units_per_device", "got 0", "leave it out"},
		route + "shadow: true\nbots: {challenge: {difficulty: 0}}":             {":6: bots.challenge.difficulty", "got 0", "leave it out"},
		route + "limit: []":                                                    {":5: routes[0].limit", "did you mean limits"},
		route + "reserve: {sku: 'path:id', then: answer}":                      {":5: routes[0].reserve.then", `"answer"`, "must be respond"},
		route + "reserve: {sku: 'path:sku', then: respond}":                    {":5: routes[0].reserve.sku", "sku"},
		route + "reserve: {sku: 'path:id', then: forward}":                     {":5: routes[0].reserve", "outcome"},
		route + "refusals: [{codes: [soldout], body: '{}'}]":                   {":5: routes[0].refusals[0].codes[0]", `"soldout"`, "sold_out"},
		route + `refusals: [{body: '{"error": {{.Message}}}'}]`:                {":5: routes[0].refusals[0].body", "not JSON", "in quotes"},
		route + "refusals: [{body: '{{.Text}}'}]":                              {":5: routes[0].refusals[0].body", "Text", ".Message"},
		route + "shadow: true\n  - {name: buy, match: /other}":                 {":6: routes[1].name", `"buy"`, "its own name"},
		route + "shadow: true\nidentity: {user: {header: X-User}}":             {":6: identity", "X-User", "trusted_proxies"},
		route + "shadow: true\ncors_origins: [https://shop.example/]":          {":6: cors_origins[0]", "https://shop.example/", "no path"},
		route + "reserve: {sku: 'path:id', then: respond}\nredis: redis://r:1": {":6: redis", "add mysql or stockd"},
	} {
		err := load(t, text)
		for _, part := range append(parts, "sale.yaml") {
			if err == nil || !strings.Contains(err.Error(), part) {
				t.Errorf("%s\ngave %v, which lacks %q", text, err, part)
			}
		}
	}
}

func TestStockdIgnoresTheGatewaysKeys(t *testing.T) {
	common := keysOf(reflect.TypeFor[config.Common]())
	for _, key := range keysOf(reflect.TypeFor[app.Config]()) {
		if slices.Contains(common, key) == slices.Contains(config.GatewayKeys, key) {
			t.Errorf("%s must be either read or ignored by stockd", key)
		}
	}
}

func keysOf(config reflect.Type) []string {
	var keys []string
	for field := range config.Fields() {
		if tag := field.Tag.Get("yaml"); tag == ",inline" {
			keys = append(keys, keysOf(field.Type)...)
		} else if tag != "" && tag != "-" {
			keys = append(keys, tag)
		}
	}
	return keys
}

func TestListenersAndTheShopNeedAddressesOfTheirOwn(t *testing.T) {
	for text, want := range map[string]string{
		"listen: 9000":  ":1: listen: \"9000\" is not an address to listen on; write host:port, such as 127.0.0.1:9000",
		"listen: :8081": ":1: listen: :8081 is also admin.listen (127.0.0.1:8081)",
		"listen: 127.0.0.1:80\nsidecar: {listen: 'localhost:80'}":              ":2: sidecar.listen: localhost:80 is also listen",
		"listen: :3000\nupstream: http://localhost:3000":                       ":2: upstream: http://localhost:3000 is Stockgate's own listen",
		"listen: :80\nupstream: {hosts: {a.example: 'http://127.0.0.1:8081'}}": "own admin.listen",
		"listen: :3000\nupstream: [http://shop:3000, http://10.0.0.1:3000]":    "",
		"listen: 10.0.0.1:8081\nupstream: http://127.0.0.1:3000":               "",
		"listen: 127.0.0.1:0\nadmin: {listen: '127.0.0.1:0'}":                  "",
	} {
		if err := load(t, text); (err == nil) != (want == "") || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s\ngave %v, want %q", text, err, want)
		}
	}
}
