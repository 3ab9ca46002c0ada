package main

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"
)

// A result is one contender's samples, one for each round.
type result struct {
	name    string
	samples []sample
}

// sorted returns one figure of every round, lowest first.
func (r result) sorted(figure func(sample) float64) []float64 {
	var figures []float64
	for _, x := range r.samples {
		figures = append(figures, figure(x))
	}
	slices.Sort(figures)
	return figures
}

func (r result) median(figure func(sample) float64) float64 {
	figures := r.sorted(figure)
	return (figures[(len(figures)-1)/2] + figures[len(figures)/2]) / 2
}

// report prints a row as Markdown tables.
func report(out io.Writer, r row, results []result) {
	fmt.Fprintf(out, "\n### %s (`%s`)\n", r.title, r.name)
	if results[0].samples[0].Elapsed > 0 {
		reportSpeed(out, results)
	}
	reportFigures(out, results)
}

func reportSpeed(out io.Writer, results []result) {
	columns := []string{"", "Per second", "Spread", "Ratio", "p50 ms", "p99 ms", "CPU µs/request", "Redis calls/request", "Memory MB"}
	fmt.Fprintln(out)
	table := tabwriter.NewWriter(out, 0, 0, 1, ' ', 0)
	fmt.Fprintf(table, "| %s\t|\n", strings.Join(columns, "\t| "))
	fmt.Fprintf(table, "%s|\n", strings.Repeat("| ---\t", len(columns)))
	for _, res := range results {
		rates := res.sorted(sample.rate)
		fmt.Fprintf(table, "| %s\t| %.0f\t| %.0f to %.0f\t| %.2f\t| %.2f\t| %.2f\t| %.1f\t| %.4f\t| %.0f\t|\n",
			res.name,
			res.median(sample.rate),
			rates[0], rates[len(rates)-1],
			results[0].median(sample.rate)/res.median(sample.rate),
			res.median(func(x sample) float64 { return milliseconds(x.P50) }),
			res.median(func(x sample) float64 { return milliseconds(x.P99) }),
			res.median(func(x sample) float64 { return float64(x.cpu.Microseconds()) / float64(x.count()) }),
			res.median(func(x sample) float64 { return float64(x.scriptCalls()) / float64(x.count()) }),
			res.median(func(x sample) float64 { return float64(x.memory) / 1e6 }))
	}
	table.Flush()

	finished := func(x sample) float64 { return x.finished.Seconds() }
	for _, res := range results {
		if times := res.sorted(finished); times[0] > 0 {
			fmt.Fprintf(out, "\n%s: done in %.1f s (%.1f to %.1f).\n", res.name, res.median(finished), times[0], times[len(times)-1])
		}
	}
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }
