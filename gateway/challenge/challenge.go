// Package challenge sets proof-of-work puzzles, takes each solution once, and
// signs the pass that it earns. A puzzle is tied to no address, device or
// gateway, and nothing is stored until it is solved.
package challenge

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/altcha-org/altcha-lib-go"
	"github.com/maypok86/otter/v2"
	"github.com/redis/go-redis/v9"

	"stockgate/internal/setting"
	"stockgate/internal/sign"
	"stockgate/lua"
)

const (
	defaultDifficulty = 1_000_000
	// maxDifficulty keeps salt and number within the one block that the page hashes.
	maxDifficulty = 100_000_000
	defaultPass   = time.Hour
	maxPass       = 30 * 24 * time.Hour

	puzzleLife = 5 * time.Minute
	// spentLife outlasts a puzzle, also where the gateways' clocks differ.
	spentLife = puzzleLife + time.Minute
	maxSpent  = 100_000
)

// Config is the `bots.challenge:` key.
type Config struct {
	// Difficulty is the most hashes that a solution takes.
	Difficulty *int64 `yaml:"difficulty"`
	// Pass is how long a solution is good for.
	Pass time.Duration `yaml:"pass"`
}

// Validate reports the first mistake in the config.
func (c Config) Validate() error {
	if hashes := c.hashes(); hashes < 1 || hashes > maxDifficulty {
		return setting.Errorf("difficulty", "must be from 1 to %d hashes (got %d); leave it out for %d", maxDifficulty, hashes, defaultDifficulty)
	}
	if life := c.PassLife(); life < time.Minute || life > maxPass {
		return setting.Errorf("pass", "must be from 1m to 720h (got %s); leave it out for 1h", life)
	}
	return nil
}

func (c Config) hashes() int64 {
	if c.Difficulty == nil {
		return defaultDifficulty
	}
	return *c.Difficulty
}

// PassLife is Pass, or its default.
func (c Config) PassLife() time.Duration { return cmp.Or(c.Pass, defaultPass) }

// Puzzle asks for the number that, written after Salt, hashes to Challenge.
type Puzzle = altcha.Challenge

// Solution is a Puzzle with its number.
type Solution = altcha.Payload

// The errors of Redeem.
var (
	ErrWrong = errors.New("the solution is wrong or too old; fetch another challenge")
	ErrSpent = errors.New("the solution has been used; fetch another challenge")
)

// Examiner is safe for concurrent use. Those that share a secret take each
// other's puzzles and passes.
type Examiner struct {
	key    string
	passes *sign.Signer
	redis  redis.Scripter
	spent  *otter.Cache[string, struct{}]
}

// New returns an Examiner that keeps the used solutions in store.
func New(secret []byte, store redis.Scripter) *Examiner {
	return &Examiner{
		key:    string(sign.New(secret, "challenge key").Seal(nil, nil)),
		passes: sign.New(secret, "challenge pass"),
		redis:  store,
		spent:  otter.Must(&otter.Options[string, struct{}]{MaximumSize: maxSpent}),
	}
}

// Set makes a new puzzle.
func (e *Examiner) Set(config Config, now time.Time) (Puzzle, error) {
	return altcha.CreateChallenge(altcha.ChallengeOptions{HMACKey: e.key, MaxNumber: config.hashes(), Expires: new(now.Add(puzzleLife))})
}

// Redeem accepts a right solution once. Without Redis, that is once on each gateway.
func (e *Examiner) Redeem(ctx context.Context, solution Solution) error {
	if right, err := altcha.VerifySolutionSafe(solution, e.key, true); err != nil || !right {
		return ErrWrong
	}
	if _, first := e.spent.SetIfAbsent(solution.Challenge, struct{}{}); !first {
		return ErrSpent
	}
	key := "stockgate:challenge:" + solution.Challenge
	if first, err := lua.Spend.Run(ctx, e.redis, []string{key}, rand.Text(), spentLife.Milliseconds()).Bool(); err == nil && !first {
		return ErrSpent
	}
	return nil
}
