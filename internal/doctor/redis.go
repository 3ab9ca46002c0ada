package doctor

import (
	"context"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
	"go.uber.org/zap"

	"stockgate/internal/redispipe"
)

const oldestRedis = 7

func (r *report) redis(ctx context.Context, url string) {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	client, err := redispipe.Open(url, zap.NewNop())
	if err == nil {
		defer func() { _ = client.Close() }()
		err = r.eachPrimary(ctx, client)
	}
	if err != nil {
		r.add(Fail, "redis.connect", "check that Redis is running, and the address and password in redis", "%v", err)
	}
}

func (r *report) eachPrimary(ctx context.Context, client redis.UniversalClient) error {
	cluster, ok := client.(*redis.ClusterClient)
	if !ok {
		return r.redisServer(ctx, client, false)
	}
	var oneAtATime sync.Mutex
	return cluster.ForEachMaster(ctx, func(ctx context.Context, primary *redis.Client) error {
		oneAtATime.Lock()
		defer oneAtATime.Unlock()
		first := len(*r)
		err := r.redisServer(ctx, primary, true)
		for i := first; i < len(*r); i++ {
			(*r)[i].Detail = primary.Options().Addr + ": " + (*r)[i].Detail
		}
		return err
	})
}

func (r *report) redisServer(ctx context.Context, server redis.UniversalClient, asCluster bool) error {
	text, err := server.Info(ctx).Result()
	if err != nil {
		return err
	}
	info := map[string]string{}
	for line := range strings.Lines(text) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), ":")
		info[name] = value
	}
	if version := info["redis_version"]; leadingNumber(version) < oldestRedis {
		r.add(Warn, "redis.connect", "upgrade to Redis 7 or later", "Redis %s is older than any that Stockgate is tested on", version)
	} else {
		r.ok("redis.connect", "Redis %s answers", version)
	}
	switch {
	case info["role"] != "master":
		r.add(Fail, "redis.role", "point redis at the primary, or at its Sentinels with ?master_name=NAME", "it is not a primary, so it refuses writes")
	case info["cluster_enabled"] == "1" && !asCluster:
		r.add(Fail, "redis.role", "add ?cluster=true to redis", "it is one node of a Cluster, so it refuses the other nodes' keys")
	default:
		r.ok("redis.role", "it is a primary")
	}
	r.eviction(info)
	if err := server.Eval(ctx, "return 1", nil).Err(); err != nil {
		r.add(Fail, "redis.scripts", "grant this user +@scripting", "limits and the stock pre-check cannot run: %v", err)
	} else {
		r.ok("redis.scripts", "it runs scripts")
	}
	asked := time.Now()
	now, err := server.Time(ctx).Result()
	if err == nil {
		r.clock("redis.clock", now, asked)
	}
	return err
}

func (r *report) eviction(info map[string]string) {
	const check, fix = "redis.eviction", "set maxmemory-policy noeviction"
	policy, limit := info["maxmemory_policy"], leadingNumber(info["maxmemory"])
	switch {
	case policy == "noeviction":
		r.ok(check, "maxmemory-policy is noeviction")
	case strings.HasPrefix(policy, "allkeys") && limit > 0:
		r.add(Fail, check, fix, "maxmemory-policy is %s, so a flood can push out queued purchases and events", policy)
	default:
		r.add(Warn, check, fix, "maxmemory-policy is %s, so at maxmemory a flood can push out limits, claims and locks", policy)
	}
	if used := leadingNumber(info["used_memory"]); limit > 0 && used > limit/10*8 {
		r.add(Warn, "redis.memory", "raise maxmemory", "%d%% of maxmemory is in use", used*100/limit)
	}
}

// leadingNumber reads "7" from "7.2.4", and gives 0 for what is no number.
func leadingNumber(text string) int64 {
	whole, _, _ := strings.Cut(text, ".")
	number, _ := strconv.ParseInt(whole, 10, 64)
	return number
}
