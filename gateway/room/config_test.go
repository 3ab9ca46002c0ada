package room

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestConfigMistakesAreNamed(t *testing.T) {
	one := []string{"shoe"}
	for want, config := range map[string]Config{
		"skus: must list":         {Admit: "5/s"},
		`skus[1]: "shoe"`:         {SKUs: []string{"shoe", "shoe"}, Admit: "5/s"},
		`admit: "" is not a rate`: {SKUs: one},
		"turn: must be":           {SKUs: one, Admit: "5/s", Turn: time.Millisecond},
		"capacity: must be":       {SKUs: one, Admit: "5/s", Capacity: -1},
	} {
		if _, err := New("drop", config); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	if _, err := New("a}b", Config{SKUs: one, Admit: "5/s"}); err == nil {
		t.Error("a name that would close the hash tag was accepted")
	}
}

func TestOwnPage(t *testing.T) {
	read := func(text string) (Config, error) {
		config, path := Config{SKUs: []string{"shoe"}, Admit: "5/s"}, filepath.Join(t.TempDir(), "page.html")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		err := config.ReadPage(path)
		return config, err
	}
	for _, broken := range []string{"{{.Place}}", "{{if}}", "", " \n", "<p>\xd0\xac\xd7\xd3</p>"} {
		if _, err := read(broken); err == nil {
			t.Errorf("%q was accepted", broken)
		}
	}
	config, err := read(`<h1>Ours {{.Position}}</h1>{{template "resume" .}}{{template "scripts" .}}`)
	if err != nil {
		t.Fatal(err)
	}
	r, _ := New("drop", config)
	body, err := r.Render(&View{Status: Status{Position: 7}, Poll: "/x?</script>"})
	if text := string(body); err != nil || !strings.HasPrefix(text, "<h1>Ours 7</h1>") || strings.Count(text, "</script>") != 1 {
		t.Errorf("got %v and %s", err, body)
	}
}
