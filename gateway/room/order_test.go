package room

import (
	"math"
	"strconv"
	"testing"
)

func TestOrderGivesEachEarlyNumberOnePosition(t *testing.T) {
	for _, early := range []int64{0, 1, 2, 3, 63, 64, 65, 1000, 4096, 70_001} {
		o, taken := newOrder([]byte("seed"), early), make([]bool, early)
		for number := range early {
			position := o.position(number)
			if position >= early || taken[position] {
				t.Fatalf("of %d, number %d gets position %d, which is taken or out of range", early, number, position)
			}
			taken[position] = true
		}
		if got := o.position(early + 5); got != early+5 {
			t.Errorf("of %d, a latecomer moves to %d", early, got)
		}
	}
}

// The first two to arrive must land in every pair of bands equally often.
func TestOrderFavoursNobody(t *testing.T) {
	const draws, bands = 20_000, 5
	for _, early := range []int64{5, 50, 5250} {
		var seen [bands][bands]float64
		for seed := range draws {
			o := newOrder([]byte(strconv.Itoa(seed)), early)
			seen[o.position(0)*bands/early][o.position(1)*bands/early]++
		}
		for first := range bands {
			for second := range bands {
				left := early / bands
				if first == second {
					left--
				}
				want := draws / bands * float64(left) / float64(early-1)
				if got := seen[first][second]; math.Abs(got-want) > 4*math.Sqrt(want) {
					t.Errorf("of %d, bands %d and %d came up %.0f times, want about %.0f", early, first, second, got, want)
				}
			}
		}
	}
}
