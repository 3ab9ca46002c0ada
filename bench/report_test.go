package main

import (
	"strings"
	"testing"
	"time"
)

func TestReportGivesMediansAndRatios(t *testing.T) {
	turn := func(requests int) sample {
		return sample{
			answers:  answers{Elapsed: 2 * time.Second, P50: time.Millisecond, P99: 2500 * time.Microsecond, Statuses: map[int]int{200: 1, 429: requests - 1}},
			cpu:      time.Second,
			commands: map[string]int{"evalsha": 100, "get": 5000},
			memory:   30e6,
		}
	}
	var out strings.Builder
	report(&out, row{name: "r", title: "Row"}, []result{
		{"ours", []sample{turn(9000), turn(1000), turn(2000)}},
		{"peer", []sample{turn(400), turn(600)}},
	})
	got := strings.Join(strings.Fields(out.String()), " ")
	for _, want := range []string{
		"| ours | 1000 | 500 to 4500 | 1.00 | 1.00 | 2.50 | 500.0 | 0.0500 | 30 |",
		"| peer | 250 | 200 to 300 | 4.00 |",
	} {
		if !strings.Contains(got, want) {
			t.Errorf("the report lacks %q:\n%s", want, &out)
		}
	}
}
