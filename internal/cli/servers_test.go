package cli

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
)

func TestACommandWaitsForAServerThatIsStarting(t *testing.T) {
	var asked atomic.Int32
	admin := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if asked.Add(1) <= 3 {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		_, _ = w.Write([]byte(`{"skus": [{"sku": "hat"}]}`))
	}))
	defer admin.Close()
	configFile(t, "admin: {token: t, listen: '"+admin.Listener.Addr().String()+"'}").run("stock list", "hat")
}

func TestAMistakeOnTheCommandLineIsNamedAndNoCredentialIsRepeated(t *testing.T) {
	d := deploy(t, "", "")
	for line, want := range map[string]string{
		"stock list --server http://ann:hush@127.0.0.1:1": "--server is not a plain URL",
		"stock list --server 127.0.0.1:1":                 "--server is not a plain URL",
		"explain GET / -H Accept:* -H Bearer-hush":        "header 2 has no colon",
		"explain GET buy?token=hush":                      "must start with /",
		"check sale.yaml":                                 "name a config with -c FILE",
		"audit sale.yaml":                                 "name a config with -c FILE",
	} {
		if _, err := d.try(line); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hush") {
			t.Errorf("%s: got %v, want %q", line, err, want)
		}
	}
}
