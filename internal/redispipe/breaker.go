package redispipe

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"
	"go.uber.org/zap"
)

const (
	ticksPerTimeout = 10
	probeEvery      = 100 * time.Millisecond
	probeKey        = "stockgate:probe"
)

// outageReplies are the answers of a server that is up and cannot serve.
var outageReplies = []string{"LOADING", "READONLY", "MASTERDOWN", "CLUSTERDOWN", "NOREPLICAS", "MISCONF", "OOM", "BUSY ", "NOAUTH", "WRONGPASS"}

// watch opens the breaker when a batch stays unanswered for the timeout.
//
// It counts its own turns instead of reading a clock. Each turn waits behind
// every runnable goroutine, the sender included, so when the process is short
// of CPU or is frozen the timeout stretches with it. A clock would call that an
// outage, and limits would stop being shared just when the crowd arrives.
func (p *Pipe) watch(ctx context.Context) {
	var watched *batch
	silentTicks := 0
	for sleep(ctx, p.options.Timeout/ticksPerTimeout) {
		runtime.Gosched()
		p.mu.Lock()
		switch {
		case len(p.queue) == 0:
			watched = nil
		case p.queue[0] != watched:
			watched, silentTicks = p.queue[0], 0
		default:
			if silentTicks++; silentTicks == ticksPerTimeout {
				p.trip(fmt.Errorf("no answer for %s", p.options.Timeout))
			}
		}
		p.mu.Unlock()
	}
}

// awaitRedis returns once Redis takes a write. No caller's command serves as
// the probe, and one broken connection does not open the breaker.
func (p *Pipe) awaitRedis(ctx context.Context) {
	for {
		err := p.probe(ctx)
		p.mu.Lock()
		if err != nil {
			p.trip(err)
		} else if !p.closed && p.down.Swap(false) {
			p.options.Log.Info("redis is back")
		}
		p.mu.Unlock()
		if err == nil || !sleep(ctx, probeEvery) {
			return
		}
	}
}

// probe writes, because a demoted primary still answers PING.
func (p *Pipe) probe(ctx context.Context) error {
	if cluster, ok := p.client.(*redis.ClusterClient); ok {
		cluster.ReloadState(ctx)
		ping := func(ctx context.Context, shard *redis.Client) error { return shard.Ping(ctx).Err() }
		if err := cluster.ForEachMaster(ctx, ping); err != nil {
			return err
		}
	}
	return p.client.Set(ctx, probeKey, "", time.Second).Err()
}

// trip needs mu.
func (p *Pipe) trip(cause error) {
	if p.down.Load() {
		return
	}
	p.outages.Add(1)
	p.giveUp()
	p.options.Log.Warn("redis is away; carrying on without it", zap.Error(cause))
}

func showsOutage(cmds []redis.Cmder) bool {
	return slices.ContainsFunc(cmds, func(cmd redis.Cmder) bool {
		err := cmd.Err()
		if err == nil {
			return false
		}
		if _, replied := errors.AsType[redis.Error](err); !replied {
			return true
		}
		return slices.ContainsFunc(outageReplies, func(prefix string) bool { return redis.HasErrorPrefix(err, prefix) })
	})
}

// sleep reports false when ctx ended first.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
