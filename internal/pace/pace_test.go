package pace_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"stockgate/internal/pace"
)

func TestOnlyTheFirstOfARunOfFailuresIsLogged(t *testing.T) {
	core, logs := observer.New(zap.WarnLevel)
	ctx, stop := context.WithCancel(t.Context())
	away := errors.New("away")
	results := []error{away, away, nil, away, away, nil, context.Canceled}
	pace.Every(ctx, 0, zap.New(core), "failed", func(context.Context) (err error) {
		if err, results = results[0], results[1:]; len(results) == 0 {
			stop()
		}
		return err
	})
	if logs.Len() != 2 {
		t.Errorf("two outages were logged %d times", logs.Len())
	}
}

func TestBackoffDoublesUpToItsBound(t *testing.T) {
	for try, most := range map[int]time.Duration{0: time.Minute, 1: 2 * time.Minute, 5: 32 * time.Minute, 6: time.Hour, 1 << 30: time.Hour} {
		if got := pace.Backoff(time.Minute, time.Hour, try); got > most || got < most*4/5 {
			t.Errorf("try %d pauses %s, want up to a fifth under %s", try, got, most)
		}
	}
}
