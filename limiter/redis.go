package limiter

import (
	"context"
	_ "embed"
	"errors"
	"strings"
	"time"

	"github.com/go-redis/redis_rate/v10"
	"github.com/redis/go-redis/v9"

	"stockgate/internal/redispipe"
)

// answer is Redis's decision on one check.
type answer struct {
	refused bool
	// wait is the time until a retry if refused, and else until the bucket is full.
	wait time.Duration
}

// ask appends the answers to chain, up to and including the first refusal.
// Only an error leaves it shorter.
func (l *Limiter) ask(chain []Check, answers []answer) ([]answer, error) {
	if !l.pipe.Healthy() {
		return answers, redispipe.ErrDown
	}
	if l.batches != nil {
		return l.batches.ask(chain, answers)
	}
	for i := range chain {
		c := &chain[i]
		result, err := l.rates.AllowN(context.Background(), c.redisKey(), c.Rule.redisLimit(), c.cost())
		if err != nil {
			return answers, err
		}
		answers = append(answers, answerOf(result))
		if result.Allowed == 0 {
			break
		}
	}
	return answers, nil
}

func answerOf(result *redis_rate.Result) answer {
	if result.Allowed == 0 {
		return answer{refused: true, wait: result.RetryAfter}
	}
	return answer{wait: result.ResetAfter}
}

func (c *Check) redisKey() string { return string(c.Rule.appendKey(make([]byte, 0, 128), c.Key)) }

func (r *Rule) redisLimit() redis_rate.Limit {
	return redis_rate.Limit{Rate: r.Limit.Rate, Burst: r.Limit.Burst, Period: r.Limit.Period}
}

//go:embed batch.lua
var batchSource string

// batchScript wraps redis_rate's script for use on many keys in one call, and
// returns the prefix that redis_rate gives its keys. The library exports
// neither, but shows both to a client that does not know the script yet.
func batchScript() (script *redis.Script, keyPrefix string) {
	var seen scriptRecorder
	_, _ = redis_rate.NewLimiter(&seen).Allow(context.Background(), "", redis_rate.PerSecond(1))
	return redis.NewScript(strings.Replace(batchSource, "--[[redis_rate]]", seen.source, 1)), seen.key
}

// scriptRecorder is a Redis client that notes the script it is sent.
type scriptRecorder struct {
	redis.Cmdable // never called
	source, key   string
}

func (*scriptRecorder) EvalSha(context.Context, string, []string, ...any) *redis.Cmd {
	return redis.NewCmdResult(nil, redis.ErrNoScript)
}

func (r *scriptRecorder) Eval(_ context.Context, source string, keys []string, _ ...any) *redis.Cmd {
	r.source, r.key = source, keys[0]
	return redis.NewCmdResult(nil, errors.ErrUnsupported)
}
