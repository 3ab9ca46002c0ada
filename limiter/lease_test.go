package limiter

import (
	"fmt"
	"testing"
	"time"

	"stockgate/internal/testenv"
)

func TestWhichLimitsAreLeased(t *testing.T) {
	l := newNode(t, testenv.Redis(t).URL)
	for rate, want := range map[string]int{"5/10s": 0, "99/s": 0, "500/h": 0, "100/s": 5, "600/m": 5, "5000/s": 250} {
		if got := check(l, "", rate, "").Rule.maxLease; got != want {
			t.Errorf("%s leases up to %d, want %d", rate, got, want)
		}
	}
}

func TestAHotKeyRarelyAsksRedis(t *testing.T) {
	l := newNode(t, testenv.Redis(t).URL)
	checks, now := []Check{check(l, "route", "1000000/s", "")}, time.Now()
	for range 10000 {
		if !l.Allow(now, checks).Allowed {
			t.Fatal("refused far below the limit")
		}
	}
	if sent := l.pipe.Stats().Commands; sent > 50 {
		t.Errorf("%d commands for 10,000 requests", sent)
	}

	leased := l.Stats().Leased
	l.Allow(now.Add(3*leaseLife), checks)
	if l.Stats().Leased != leased {
		t.Error("a token was spent from a lease that had run out")
	}
}

// The limit refills slowly next to its burst, so the bound is tight whatever
// the speed of the machine.
func TestLeasesStayWithinTheirBound(t *testing.T) {
	url := testenv.Redis(t).URL
	limit := Limit{Rate: 20, Period: time.Second, Burst: 2000}
	nodes := []*Limiter{newNode(t, url), newNode(t, url), newNode(t, url)}
	start := time.Now()
	allowed := 0
	for range 100 {
		allowed += crowd(30, func(i int) Verdict {
			l := nodes[i%len(nodes)]
			return l.Allow(start, []Check{{Rule: l.Rule("route", limit)}})
		})
	}
	most := limit.Burst + int(time.Since(start).Seconds()*float64(limit.Rate))
	if allowed < limit.Burst || allowed > most {
		t.Errorf("%d passed, want %d to %d", allowed, limit.Burst, most)
	}
	if nodes[0].Stats().Leased == 0 {
		t.Error("nothing was leased")
	}
}

func TestARefusedClientSpendsNoLease(t *testing.T) {
	l := newNode(t, testenv.Redis(t).URL)
	route, now := check(l, "route", "1000000/s", ""), time.Now()
	for range 100 {
		l.Allow(now, []Check{route})
	}
	before := l.Stats().Leased
	for i := range 50 {
		user := check(l, "user", "1/h", fmt.Sprint(i))
		if !l.Allow(now, []Check{user, route}).Allowed || l.Allow(now, []Check{user, route}).Allowed {
			t.Fatalf("user %d did not pass exactly once", i)
		}
	}
	if spent := l.Stats().Leased - before; spent != 50 {
		t.Errorf("50 buyers spent %d leased tokens", spent)
	}
}
