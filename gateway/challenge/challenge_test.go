package challenge

import (
	"errors"
	"strconv"
	"testing"
	"time"

	"github.com/altcha-org/altcha-lib-go"

	"stockgate/internal/testenv"
)

func TestOnlyOurOwnFreshPuzzlesAreRedeemed(t *testing.T) {
	redis := testenv.Redis(t).Client()
	ours, theirs := New([]byte("our secret"), redis), New([]byte("their secret"), redis)
	solved := func(by *Examiner, age time.Duration) Solution {
		puzzle, err := by.Set(Config{Difficulty: new(int64(50))}, time.Now().Add(-age))
		if err != nil {
			t.Fatal(err)
		}
		found, _ := altcha.SolveChallenge(puzzle.Challenge, puzzle.Salt, altcha.SHA256, 50, 0, nil)
		return Solution{Algorithm: puzzle.Algorithm, Challenge: puzzle.Challenge, Salt: puzzle.Salt, Signature: puzzle.Signature, Number: int64(found.Number)}
	}
	fresh := solved(ours, 4*time.Minute)
	respelt := fresh
	respelt.Salt = fresh.Salt[:len(fresh.Salt)-1] // The library puts the last "&" back.
	for i, step := range []struct {
		solution Solution
		want     error
	}{{solved(ours, 6*time.Minute), ErrWrong}, {solved(theirs, 0), ErrWrong}, {fresh, nil}, {fresh, ErrSpent}, {respelt, ErrSpent}} {
		if err := ours.Redeem(t.Context(), step.solution); !errors.Is(err, step.want) {
			t.Errorf("step %d: got %v, want %v", i, err, step.want)
		}
	}
}

func TestAPassEnds(t *testing.T) {
	examiner, now, device := New([]byte("a secret"), nil), time.Now(), []byte("device:a")
	pass := examiner.Open(nil, []byte(examiner.Pass(device, now.Add(time.Hour))))
	if !pass.Admits(device, now.Add(59*time.Minute)) || pass.Admits(device, now.Add(time.Hour)) {
		t.Error("the pass is not good for exactly an hour")
	}
}

func TestTheHardestPuzzleFitsThePagesOneBlock(t *testing.T) {
	const blockHolds = 55
	puzzle, err := New([]byte("a secret"), nil).Set(Config{}, time.Now())
	if text := puzzle.Salt + strconv.Itoa(maxDifficulty); err != nil || len(text) > blockHolds {
		t.Errorf("%q has %d bytes (%v)", text, len(text), err)
	}
}
