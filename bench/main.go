// Command bench measures the built programs from outside, beside their peers.
// docs/performance.md describes the method; `make bench` runs it.
package main

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"slices"
	"strings"
	"time"

	"stockgate/bench/peers"
)

// A row is one kind of work. Its first contender is compared with the others.
type row struct {
	name  string
	title string
	setUp func(*session) []contender
}

var rows = []row{
	soldOutStorm,
	flood,
	hotKeys,
	manyKeys,
	hotSKU,
	oneBuyer,
	strategies,
	expiry,
	stored,
	longLine,
	fairness,
	sidecarCheck,
	limiterCall,
	behindProxies,
}

// A plan says how long and how large a run is.
type plan struct {
	rounds   int
	duration time.Duration // of one contender's turn
	shrink   int           // divides the size of large tables
}

var (
	fullPlan  = plan{rounds: 5, duration: 4 * time.Second, shrink: 1}
	quickPlan = plan{rounds: 2, duration: 2 * time.Second, shrink: 10}
)

func main() {
	log.SetFlags(0)
	// Peers written in Go are this program again, in a process of their own.
	if len(os.Args) == 5 && os.Args[1] == peerCommand {
		log.Fatal(peers.Serve(os.Args[2], os.Args[3], os.Args[4]))
	}
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	var all []string
	for _, r := range rows {
		all = append(all, r.name)
	}
	names := flag.String("rows", strings.Join(all, ","), "the rows to run")
	quick := flag.Bool("quick", false, "fewer and shorter rounds, and tables a tenth of the size")
	rounds := flag.Int("rounds", 0, "turns for each contender, in place of the usual number")
	flag.Parse()

	p := fullPlan
	if *quick {
		p = quickPlan
	}
	if *rounds > 0 {
		p.rounds = *rounds
	}
	var chosen []row
	for name := range strings.SplitSeq(*names, ",") {
		i := slices.Index(all, name)
		if i < 0 {
			return fmt.Errorf("no row is called %q; choose from %s", name, strings.Join(all, ", "))
		}
		chosen = append(chosen, rows[i])
	}

	fmt.Printf("Medians of %d rounds of %s. The ratio is the first line's rate over that line's.\n", p.rounds, p.duration)
	var failures error
	for _, r := range chosen {
		if err := runRow(r, p); err != nil {
			failures = errors.Join(failures, fmt.Errorf("row %s: %w", r.name, err))
		}
	}
	return failures
}

// runRow gives the contenders turns, so that a slow spell of the machine falls on all of them.
func runRow(r row, p plan) error {
	return inSession(p, func(s *session) {
		contenders := r.setUp(s)
		results := make([]result, len(contenders))
		for round := range p.rounds {
			log.Printf("%s: round %d of %d", r.name, round+1, p.rounds)
			for i, c := range contenders {
				results[i].name = c.name
				results[i].samples = append(results[i].samples, c.turn())
			}
		}
		report(os.Stdout, r, results)
	})
}

// A contender is one way to do a row's work.
type contender struct {
	name string
	// turn does the work once, and fails the session if an answer was wrong.
	turn func() sample
}
