package embedded

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"stockgate/internal/config"
	"stockgate/internal/testenv"
)

func open(t *testing.T, cfg *config.Common) *Stores {
	t.Helper()
	stores, err := Open(t.Context(), cfg)
	if err != nil {
		t.Fatal(err)
	}
	return stores
}

func TestOneProcessAtATimeAndTheSameCredentialsEachTime(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "my data?#%")
	if _, err := Token(dir); err == nil || !strings.Contains(err.Error(), "start stockgate serve") {
		t.Errorf("a token before the first start: %v", err)
	}
	first, second := config.Common{DataDir: dir}, config.Common{DataDir: dir}
	stores := open(t, &first)
	if _, err := Open(t.Context(), &second); err == nil || !strings.Contains(err.Error(), "another stockgate is using") {
		t.Errorf("a second open gave %v", err)
	}
	err := filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err == nil && info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has mode %s", path, info.Mode())
		}
		return err
	})
	if err != nil {
		t.Error(err)
	}
	if err := stores.Close(); err != nil {
		t.Fatal(err)
	}

	defer open(t, &second).Close()
	token, _ := Token(dir)
	if len(first.Secret) < 32 || first.Secret == token || second.Secret != first.Secret || first.Admin.Token != token || second.Admin.Token != token {
		t.Errorf("first %+v, second %+v, on disk %q", first, second, token)
	}
}

func TestCredentialsInTheConfigAreNotWrittenDown(t *testing.T) {
	cfg := config.Common{DataDir: t.TempDir(), Secret: "mine", Admin: config.Admin{Token: "also mine"}}
	defer open(t, &cfg).Close()
	for _, name := range []string{secretFile, tokenFile} {
		if _, err := os.Stat(filepath.Join(cfg.DataDir, name)); err == nil || cfg.Secret != "mine" || cfg.Admin.Token != "also mine" {
			t.Errorf("%s was written, or replaced: %+v", name, cfg)
		}
	}
}

func TestAnEmptySecretFileIsRefusedAndFreesTheLock(t *testing.T) {
	cfg := config.Common{DataDir: t.TempDir()}
	path := filepath.Join(cfg.DataDir, secretFile)
	if err := os.WriteFile(path, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := Open(t.Context(), &cfg); err == nil || !strings.Contains(err.Error(), "delete it") {
		t.Fatalf("got %v", err)
	}
	if err := os.Remove(path); err != nil {
		t.Fatal(err)
	}
	defer open(t, &cfg).Close()
}

func TestTheRedisHasNoPortTakesLongPipelinesAndExpiresKeys(t *testing.T) {
	memory := startRedis()
	defer memory.close()
	value := strings.Repeat("x", 500)
	_, err := memory.client.Pipelined(t.Context(), func(pipe redis.Pipeliner) error {
		for range 2000 {
			pipe.Set(t.Context(), "key", value, 100*time.Millisecond)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	if addr := memory.server.Server().Addr(); addr != nil {
		t.Errorf("it listens on %s", addr)
	}
	testenv.Eventually(t, "the key to expire", func() bool { return !memory.server.Exists("key") })
}
