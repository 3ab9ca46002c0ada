package config

import (
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"stockgate/internal/setting"
)

// sample stands for a program's config: Common, and keys with two forms.
type sample struct {
	Common `yaml:",inline"`
	Listen string        `yaml:"listen"`
	Routes []sampleRoute `yaml:"routes"`
}

type sampleRoute struct {
	Match  sampleMatch    `yaml:"match"`
	SKUs   []string       `yaml:"skus"`
	Burst  int            `yaml:"burst"`
	Share  float64        `yaml:"share"`
	Shadow bool           `yaml:"shadow"`
	JSON   map[string]any `yaml:"json"`
}

type sampleMatch struct {
	Path    string        `yaml:"path"`
	Timeout time.Duration `yaml:"timeout"`
}

func (m *sampleMatch) UnmarshalYAML(unmarshal func(any) error) error {
	type long sampleMatch
	if unmarshal((*long)(m)) == nil {
		return nil
	}
	if err := unmarshal(&m.Path); err != nil {
		return err
	}
	if !strings.HasPrefix(m.Path, "/") {
		return errors.New("a path starts with /")
	}
	return nil
}

func (s *sample) Validate() error {
	for i, route := range s.Routes {
		if route.Match.Path == "" {
			return setting.At("routes", i, setting.Errorf("match.path", "is missing"))
		}
	}
	return s.CheckGateway(len(s.Routes) > 0)
}

func write(t testing.TB, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "sale.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func mustLoad(t *testing.T, text string) sample {
	t.Helper()
	var got sample
	if err := Load(write(t, text), &got); err != nil {
		t.Fatal(err)
	}
	return got
}

// Each fixture ends with the message that it must give, whatever its line ends.
// Every credential in them has "hunter2" in it.
func TestMistakesNameTheLineAndTheFix(t *testing.T) {
	t.Setenv("PASSWORD", "hunter2")
	t.Setenv("EMPTY", "")
	fixtures, _ := filepath.Glob("testdata/mistakes/*.yaml")
	if len(fixtures) == 0 {
		t.Fatal("no fixtures")
	}
	for _, fixture := range fixtures {
		t.Run(filepath.Base(fixture), func(t *testing.T) {
			content, err := os.ReadFile(fixture)
			if err != nil {
				t.Fatal(err)
			}
			text, want, _ := strings.Cut(string(content), "# want: ")
			for _, lineEnd := range []string{"\n", "\r\n"} {
				path := write(t, strings.ReplaceAll(text, "\n", lineEnd))
				err := Load(path, new(sample))
				if err == nil {
					t.Fatal("it loaded")
				}
				got := strings.TrimPrefix(err.Error(), filepath.Dir(path)+"/")
				if got != strings.TrimSpace(want) || strings.Contains(got, "hunter2") {
					t.Fatalf("\ngot:  %s\nwant: %s", got, want)
				}
			}
		})
	}
}

func TestValuesKeepTheirSpelling(t *testing.T) {
	got := mustLoad(t, `
routes:
  - match: /buy
    skus: [007, 1.10, 0x1F, 1e3, 12345678901234567890123, true, 1_000, 2027-01-02, "null"]
    burst: 010
    json: {ok: true, code: 0, text: "0", none: null, in: [a]}
`).Routes[0]
	want := sampleRoute{
		Match: sampleMatch{Path: "/buy"},
		SKUs:  []string{"007", "1.10", "0x1F", "1e3", "12345678901234567890123", "true", "1_000", "2027-01-02", "null"},
		Burst: 10,
		JSON:  map[string]any{"ok": true, "code": uint64(0), "text": "0", "none": nil, "in": []any{"a"}},
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %#v", got)
	}
}

func TestColonsInsideBracesAndBrackets(t *testing.T) {
	got := mustLoad(t, `
redis: redis://127.0.0.1:6379
stockd: [http://127.0.0.1:8081, http://127.0.0.1:8082]
admin: {listen: 127.0.0.1:9000, token: query:a:b}
secret: 0123456789012345678901234567890123
`)
	if got.Admin != (Admin{Listen: "127.0.0.1:9000", Token: "query:a:b"}) || got.Stockd[1] != "http://127.0.0.1:8082" {
		t.Errorf("got %+v", got)
	}
}

func TestVariablesAreValuesAndNeverYAML(t *testing.T) {
	const hostile = "a: b\nredis: x # ${N} [\"'"
	t.Setenv("TEXT", hostile)
	t.Setenv("N", "25")
	t.Setenv("YES", "true")
	got := mustLoad(t, `
# ${UNSET} in a comment
listen: ${TEXT}
routes:
  - match: {path: "/$${N}/$N/${N}${N}", timeout: "${N}s"}
    burst: ${N}
    share: 0.${N}
    shadow: ${YES}
    json: {"${N}": "${YES}"}
`)
	want := sampleRoute{
		Match: sampleMatch{Path: "/${N}/$N/2525", Timeout: 25 * time.Second},
		Burst: 25, Share: 0.25, Shadow: true, JSON: map[string]any{"${N}": "true"},
	}
	if got.Listen != hostile || got.Redis != "" || !reflect.DeepEqual(got.Routes[0], want) {
		t.Errorf("got %#v", got)
	}
}

func TestAnchorsAndMerges(t *testing.T) {
	got := mustLoad(t, `
routes:
  - &first {match: /a, burst: 5, skus: &skus [x, y]}
  - <<: *first
    match: /b
  - {match: /c, skus: *skus}
`).Routes
	if got[1].Match.Path != "/b" || got[1].Burst != 5 || !reflect.DeepEqual(got[2].SKUs, []string{"x", "y"}) {
		t.Errorf("got %+v", got)
	}
}

func TestFilesAsEditorsSaveThem(t *testing.T) {
	const clean = "listen: café\nroutes:\n  - match: /buy\n    burst: 3\n"
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	want := mustLoad(t, clean)
	for name, text := range map[string]string{
		"BOM": "\ufeff" + clean, "UTF-16": utf16, "CR": strings.ReplaceAll(clean, "\n", "\r"),
		"markers": "%YAML 1.2\n---\n" + clean + "...\n", "no last line end": strings.TrimSpace(clean),
		"trailing spaces": strings.ReplaceAll(clean, "\n", " \t\n"),
	} {
		if got := mustLoad(t, text); got.Listen != want.Listen || !reflect.DeepEqual(got.Routes, want.Routes) {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestDefaultsAreLocalAndBesideTheFile(t *testing.T) {
	path := write(t, "retention: 7d\n")
	got, err := LoadCommon(path)
	if err != nil {
		t.Fatal(err)
	}
	if !got.Embedded() || got.Admin.Listen != "127.0.0.1:8081" || got.DataDir != filepath.Join(filepath.Dir(path), "data") || got.Retention != 168*time.Hour {
		t.Errorf("got %+v", got)
	}
}

func TestLoadCommonSkipsTheGatewaysKeysOnly(t *testing.T) {
	var text strings.Builder
	for _, key := range GatewayKeys {
		text.WriteString(key + ": {anything: \"${UNSET}\"}\n")
	}
	if _, err := LoadCommon(write(t, text.String())); err != nil {
		t.Error(err)
	}
	if _, err := LoadCommon(write(t, "rotes: []\n")); err == nil || !strings.HasSuffix(err.Error(), ":1: rotes: unknown key; did you mean routes?") {
		t.Errorf("a misspelt key gave %v", err)
	}
	if _, err := LoadCommon(write(t, text.String()), (*Common).CheckDaemon); err == nil || !strings.Contains(err.Error(), "mysql: is missing") {
		t.Errorf("stockd without mysql gave %v", err)
	}
}

func TestSizeIsBounded(t *testing.T) {
	laughs := "a0: &a0 [x, x, x, x, x, x, x, x]\n"
	for i := range byte(9) {
		this, before := "a"+string('1'+i), "*a"+string('0'+i)
		laughs += this + ": &" + this + " [" + strings.Repeat(before+", ", 7) + before + "]\n"
	}
	for text, want := range map[string]string{
		strings.Repeat("# padding\n", 30_000):          "at most 256 KiB",
		"listen: " + strings.Repeat("[", 100_000):      "nested more than 32 deep",
		"routes:\n" + strings.Repeat("- ", 9000) + "x": "nested more than 32 deep",
		"routes: &self [*self]\n":                      "nested more than 32 deep",
		laughs:                                         "more than 200000 values",
	} {
		if err := Load(write(t, text), new(sample)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.30q: got %v, want %s", text, err, want)
		}
	}
}

func FuzzLoadNamesTheFile(f *testing.F) {
	f.Add("routes:\n  - &a {match: /a, json: {k: [1]}}\n  - <<: *a\nlisten: |\n  x\n? a\n: b\n")
	f.Add("admin: {token: \"${A}\"}\nevents:\n  webhook:\n    url: !!str x\n")
	path := write(f, "")
	f.Fuzz(func(t *testing.T, text string) {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if err := Load(path, new(sample)); err != nil && !strings.HasPrefix(err.Error(), path) {
			t.Errorf("%q gave %v", text, err)
		}
	})
}
