package testenv

import (
	"context"
	"strings"

	"github.com/alicebob/miniredis/v2"
)

// RedisKinds lists everything that a script must run on. Each function starts
// an empty server and returns its URL.
func RedisKinds() map[string]func(TB) string {
	return map[string]func(TB) string{
		"redis":     func(tb TB) string { return Redis(tb).URL },
		"cluster":   redisCluster,
		"miniredis": miniRedis,
	}
}

// redisCluster has one shard, which is enough to refuse a script whose keys
// are in different slots.
func redisCluster(tb TB) string {
	tb.Helper()
	server := Redis(tb, "--cluster-enabled", "yes", "--cluster-port", port(FreeAddr(tb)), "--cluster-announce-ip", "127.0.0.1")
	admin, ctx := server.Client(), context.Background()
	if err := admin.ClusterAddSlotsRange(ctx, 0, 16383).Err(); err != nil {
		tb.Fatalf("assign the cluster's slots: %v", err)
	}
	Eventually(tb, "the cluster", func() bool { return strings.Contains(admin.ClusterInfo(ctx).Val(), "cluster_state:ok") })
	return server.URL + "?cluster=true"
}

func miniRedis(tb TB) string {
	tb.Helper()
	server, err := miniredis.Run()
	if err != nil {
		tb.Fatalf("start miniredis: %v", err)
	}
	tb.Cleanup(server.Close)
	return "redis://" + server.Addr()
}
