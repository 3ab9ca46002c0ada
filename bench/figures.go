package main

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
)

// A figure is something that a row measures beside speed.
type figure struct {
	name  string
	value float64
}

// reportFigures prints each figure's mean and range, if the row has any.
func reportFigures(out io.Writer, results []result) {
	figures := results[0].samples[0].figures
	if len(figures) == 0 {
		return
	}
	table := tabwriter.NewWriter(out, 0, 0, 1, ' ', 0)
	fmt.Fprint(table, "\n| Means\t")
	for _, f := range figures {
		fmt.Fprintf(table, "| %s\t", f.name)
	}
	fmt.Fprintf(table, "|\n%s|\n", strings.Repeat("| ---\t", len(figures)+1))
	for _, res := range results {
		if len(res.samples[0].figures) == 0 {
			continue
		}
		fmt.Fprintf(table, "| %s\t", res.name)
		for i := range figures {
			fmt.Fprintf(table, "| %s\t", meanAndRange(res.sorted(func(x sample) float64 { return x.figures[i].value })))
		}
		fmt.Fprintln(table, "|")
	}
	table.Flush()
}

func meanAndRange(sorted []float64) string {
	var sum float64
	for _, value := range sorted {
		sum += value
	}
	text := fmt.Sprintf("%.1f", sum/float64(len(sorted)))
	if least, most := sorted[0], sorted[len(sorted)-1]; least != most {
		text += fmt.Sprintf(" (%.1f to %.1f)", least, most)
	}
	return text
}
