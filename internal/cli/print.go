package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/spf13/cobra"

	"stockgate/stockd/stock"
)

// printer writes a command's result for people or, with --json, for programs.
type printer struct {
	in     io.Reader
	out    io.Writer
	notes  io.Writer
	asJSON bool
}

func newPrinter(cmd *cobra.Command) printer {
	asJSON, _ := cmd.Flags().GetBool("json") // False where there is no such flag.
	return printer{in: cmd.InOrStdin(), out: cmd.OutOrStdout(), notes: cmd.ErrOrStderr(), asJSON: asJSON}
}

func withJSON(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().Bool("json", false, "print JSON")
	return cmd
}

// result prints value as JSON, or else the aligned rows that write adds.
func (p printer) result(value any, write func(*table)) error {
	if !p.asJSON {
		return p.text(write)
	}
	encoder := json.NewEncoder(p.out)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}

func (p printer) text(write func(*table)) error {
	t := &table{tabwriter.NewWriter(p.out, 0, 0, 2, ' ', 0)}
	write(t)
	return t.writer.Flush()
}

func (p printer) say(format string, args ...any) error {
	return p.text(func(t *table) { t.line(format, args...) })
}

// note goes to standard error, so that it never spoils piped output.
func (p printer) note(format string, args ...any) {
	_, _ = fmt.Fprintf(p.notes, format+"\n", args...)
}

type table struct {
	writer *tabwriter.Writer
}

func (t *table) row(cells ...any) {
	texts := make([]string, len(cells))
	for i, cell := range cells {
		texts[i] = cmp.Or(printable(fmt.Sprint(cell)), "-")
	}
	_, _ = fmt.Fprintln(t.writer, strings.Join(texts, "\t")) // Flush reports it.
}

func (t *table) line(format string, args ...any) {
	_, _ = fmt.Fprintln(t.writer, printable(fmt.Sprintf(format, args...)))
}

// printable keeps a buyer's text from steering the operator's terminal.
func printable(text string) string {
	if strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsGraphic(r) }) {
		return strconv.QuoteToGraphic(text)
	}
	return text
}

func moment(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339)
}

func status(refusal *stock.Refusal) string {
	if refusal == nil {
		return "open"
	}
	return string(refusal.Code)
}

func itemList(items []stock.Item) string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = fmt.Sprintf("%s=%d", item.SKU, item.Quantity)
	}
	return strings.Join(texts, " ")
}

// counted gives "1 SKU" and "2 SKUs".
func counted[N int | int64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
