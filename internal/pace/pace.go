// Package pace times background work and retries.
package pace

import (
	"context"
	"math/rand/v2"
	"time"

	"go.uber.org/zap"
)

// Repeat runs step until ctx ends. Each run says how long to rest before the
// next. Of a run of failures, only the first is logged, with that message.
func Repeat(ctx context.Context, log *zap.Logger, failure string, step func(context.Context) (time.Duration, error)) {
	for failing := false; ctx.Err() == nil; {
		rest, err := step(ctx)
		if err != nil && !failing && ctx.Err() == nil {
			log.Warn(failure, zap.Error(err))
		}
		failing = err != nil
		select {
		case <-ctx.Done():
		case <-time.After(rest):
		}
	}
}

// Every is Repeat for a step that starts once in each interval.
func Every(ctx context.Context, interval time.Duration, log *zap.Logger, failure string, step func(context.Context) error) {
	Repeat(ctx, log, failure, func(ctx context.Context) (time.Duration, error) {
		start := time.Now()
		err := step(ctx)
		return interval - time.Since(start), err
	})
}

// Backoff is the pause after try number try, from 0. It doubles from first up
// to last, less up to a fifth so that those who failed together spread out.
func Backoff(first, last time.Duration, try int) time.Duration {
	pause := first
	for ; try > 0 && pause < last; try-- {
		pause *= 2
	}
	pause = min(pause, last)
	return pause - rand.N(pause/5+1)
}
