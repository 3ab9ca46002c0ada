package strikes

import (
	"strconv"
	"testing"
	"time"

	"stockgate/limiter"
)

var allowance = limiter.Limit{Rate: 200, Period: 5 * time.Second, Burst: 200}

func TestOnlyASustainedPaceGoesOver(t *testing.T) {
	const never = 0
	for perSecond, want := range map[int]int{30: never, 40: never, 80: 400, 1_000_000: 201} {
		table, now, got := New(), time.Now(), never
		for n := 1; n <= 100_000 && got == never; n++ {
			if now = now.Add(time.Second / time.Duration(perSecond)); table.Add(now, []byte("ann"), allowance) {
				got = n
			}
		}
		if got != want {
			t.Errorf("at %d a second, refusal %d went over, want %d", perSecond, got, want)
		}
	}
}

func TestACrowdNeverCountsAgainstOneOfIt(t *testing.T) {
	table, now := New(), time.Now()
	for i := range 4 * sets * ways {
		if table.Add(now, []byte(strconv.Itoa(i)), limiter.Limit{Rate: 1, Period: time.Hour, Burst: 1}) {
			t.Fatalf("client %d went over at its first refusal", i)
		}
	}
}

func TestSince(t *testing.T) {
	table, now, ann := New(), time.Now(), []byte("ann")
	table.Add(now, ann, allowance)
	if earlier := now.Add(-time.Hour); !table.Since(earlier, ann) || table.Since(earlier, []byte("bob")) || table.Since(now.Add(time.Second), ann) {
		t.Error("only ann was refused, and not in the future")
	}
}
