package lists

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"go.uber.org/zap"

	"stockgate/internal/redispipe"
	"stockgate/internal/testenv"
)

// expectDenied syncs the gateways, twice so that each hears the others, and counts their entries.
func expectDenied(t *testing.T, want int, gateways ...*Lists) {
	t.Helper()
	for round := range 2 {
		for i, l := range gateways {
			if !l.Sync(t.Context()) {
				t.Fatalf("gateway %d cannot sync", i)
			}
			if got := len(l.Entries(time.Now(), Deny)); round == 1 && got != want {
				t.Fatalf("gateway %d denies %d, want %d", i, got, want)
			}
		}
	}
}

func TestGatewaysShareListsOnEveryKindOfRedis(t *testing.T) {
	for kind, start := range testenv.RedisKinds() {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			client, err := redispipe.Open(start(t), zap.NewNop())
			if err != nil {
				t.Fatal(err)
			}
			defer client.Close()
			a, b := InRedis(client, zap.NewNop()), InRedis(client, zap.NewNop())
			add(t, a, Deny, users(2*pageSize+1)...)
			expectDenied(t, 2*pageSize+1, a, b)
			// b's clock is behind, and its later change still wins.
			if err := b.Remove(time.Now().Add(-time.Minute), Deny, users(1)); err != nil {
				t.Fatal(err)
			}
			expectDenied(t, 2*pageSize, a, b)
		})
	}
}

func TestGatewaysRefillARedisThatLostData(t *testing.T) {
	client, ctx := testenv.Redis(t).Client(), t.Context()
	gateway := func() *Lists { return InRedis(client, zap.NewNop()) }
	a, cutOff := gateway(), gateway()
	add(t, a, Deny, users(pageSize+2)...)
	expectDenied(t, pageSize+2, a, cutOff)
	if err := a.Remove(time.Now(), Deny, users(1)); err != nil {
		t.Fatal(err)
	}

	client.FlushAll(ctx)
	expectDenied(t, pageSize+1, cutOff, a, gateway()) // The removed entry does not come back.

	for _, evicted := range redisKeys {
		client.Del(ctx, evicted)
		expectDenied(t, pageSize+1, a, gateway())
	}

	replica := map[string]string{}
	for _, key := range redisKeys {
		replica[key] = client.Dump(ctx, key).Val()
	}
	add(t, a, Deny, "user:late")
	expectDenied(t, pageSize+2, a)
	for key, dump := range replica {
		client.RestoreReplace(ctx, key, 0, dump)
	}
	expectDenied(t, pageSize+2, a, gateway())
}

func TestRedisForgetsOldBans(t *testing.T) {
	client := testenv.Redis(t).Client()
	l := InRedis(client, zap.NewNop())
	l.Ban(time.Now().Add(-2*rememberBan), "user:old", time.Minute, time.Hour, "")
	l.Ban(time.Now(), "user:new", time.Minute, time.Hour, "")
	l.Sync(t.Context())
	if kept := client.HKeys(t.Context(), redisKeys[1]).Val(); len(kept) != 1 || kept[0] != "bans user:new" {
		t.Errorf("Redis has %q", kept)
	}
}

func TestAFileThatCannotBeWrittenOrRead(t *testing.T) {
	path := filepath.Join(t.TempDir(), "later", "lists.json")
	open := func() (*Lists, error) {
		return InFile(path, func(path string, text []byte) error { return os.WriteFile(path, text, 0o600) }, zap.NewNop())
	}
	l, _ := open()
	if add(t, l, Deny, "user:mal"); l.Sync(t.Context()) {
		t.Fatal("stored in a directory that is not there")
	}
	if err := os.Mkdir(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	expectDenied(t, 1, l)
	l, _ = open()
	expectDenied(t, 1, l)

	if err := os.Truncate(path, 10); err != nil {
		t.Fatal(err)
	}
	if _, err := open(); err == nil || !strings.Contains(err.Error(), "restore "+path) {
		t.Errorf("a cut file gave %v", err)
	}
}
