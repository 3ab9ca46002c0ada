package sheet

import (
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"stockgate/internal/suggest"
	"stockgate/stockd/stock"
)

// column is one field of a SKU, in both directions.
type column struct {
	name  string
	write func(stock.SKU) string
	// read is nil for a count that only the ledger can change.
	read func(r *row, cell string) error
	// text columns see a cell as it stands, also a blank one. The others see
	// it trimmed, and keep their value when it is blank.
	text bool
}

// row is the change that one row of a file asks for.
type row struct {
	stock.SKUUpdate
	number int
	zone   *time.Location
	// literal means that the SKU was marked as text.
	literal bool
}

var columns = []column{
	{name: "sku", text: true, write: func(s stock.SKU) string { return writeText(s.SKU) }, read: readSKU},
	{name: "total", write: func(s stock.SKU) string { return count(s.Total) },
		read: func(r *row, cell string) error { return store(&r.Total)(readCount(cell, 0)) }},
	{name: "available", write: func(s stock.SKU) string { return count(s.Available) }},
	{name: "held", write: func(s stock.SKU) string { return count(s.Held) }},
	{name: "sold", write: func(s stock.SKU) string { return count(s.Sold) }},
	{name: "per_buyer", write: func(s stock.SKU) string { return count(s.PerBuyer) },
		read: func(r *row, cell string) error { return store(&r.PerBuyer)(readCount(cell, 1)) }},
	{name: "hold", write: func(s stock.SKU) string { return s.Hold.String() },
		read: func(r *row, cell string) error {
			hold, err := readHold(cell)
			return store(&r.Hold)(stock.Duration(hold), err)
		}},
	{name: "floor", write: func(s stock.SKU) string { return count(s.Floor) },
		read: func(r *row, cell string) error { return store(&r.Floor)(readCount(cell, 0)) }},
	{name: "strategy", write: func(s stock.SKU) string { return string(s.Strategy) },
		read: func(r *row, cell string) error {
			return store(&r.Strategy)(readChoice(cell, stock.ForUpdate, stock.Version, stock.Conditional, stock.RedisLock))
		}},
	{name: "mode", write: func(s stock.SKU) string { return string(s.Mode) },
		read: func(r *row, cell string) error {
			return store(&r.Mode)(readChoice(cell, stock.Direct, stock.Queued, stock.Fallback))
		}},
	{name: "starts_at", text: true, write: func(s stock.SKU) string { return writeTime(s.StartsAt) },
		read: func(r *row, cell string) error { return store(&r.StartsAt)(readMoment(cell, r.zone)) }},
	{name: "ends_at", text: true, write: func(s stock.SKU) string { return writeTime(s.EndsAt) },
		read: func(r *row, cell string) error { return store(&r.EndsAt)(readMoment(cell, r.zone)) }},
	{name: "paused", write: func(s stock.SKU) string { return strconv.FormatBool(s.Paused) },
		read: func(r *row, cell string) error { return store(&r.Paused)(readBool(cell)) }},
	{name: "sale", text: true, write: func(s stock.SKU) string { return writeText(s.Sale) },
		read: func(r *row, cell string) error { return store(&r.Sale)(readName(cell)) }},
	{name: "aliases", text: true, write: func(s stock.SKU) string { return writeList(s.Aliases) },
		read: func(r *row, cell string) error { return store(&r.Aliases)(readList(cell)) }},
}

func count(n int64) string { return strconv.FormatInt(n, 10) }

// store sets an optional field from what a read function returns.
func store[T any](field **T) func(T, error) error {
	return func(value T, err error) error {
		*field = &value
		return err
	}
}

func readSKU(r *row, cell string) (err error) {
	_, r.literal = readText(cell)
	if r.SKU, err = readName(cell); err != nil {
		return err
	}
	if r.SKU == "" {
		return errors.New("is blank; write the SKU, or clear the row")
	}
	if refusal := stock.CheckSKU(r.SKU); refusal != nil {
		return errors.New(refusal.Detail)
	}
	return nil
}

func readMoment(cell string, zone *time.Location) (time.Time, error) {
	if cell = strings.TrimSpace(cell); cell == "" {
		return time.Time{}, nil
	}
	return ParseTime(cell, zone)
}

func readChoice[T ~string](cell string, choices ...T) (T, error) {
	if choice := T(columnName(cell)); slices.Contains(choices, choice) {
		return choice, nil
	}
	names := make([]string, len(choices))
	for i, choice := range choices {
		names[i] = string(choice)
	}
	return "", fmt.Errorf("%q is not known; %s", cell, suggest.Instead(cell, names))
}

// WriteSKUs writes a file that ReadSKUs reads back unchanged.
func WriteSKUs(out io.Writer, skus []stock.SKU) error {
	writer := csv.NewWriter(out)
	cells := make([]string, len(columns))
	for i, column := range columns {
		cells[i] = column.name
	}
	_ = writer.Write(cells) // Error reports it below.
	for _, sku := range skus {
		for i, column := range columns {
			cells[i] = column.write(sku)
		}
		_ = writer.Write(cells)
	}
	writer.Flush()
	return writer.Error()
}

// Changes lists the settings that differ, such as "total 10 -> 20".
func Changes(before, after stock.SKU) []string {
	var changes []string
	for _, column := range columns {
		if was, is := column.write(before), column.write(after); column.read != nil && was != is {
			changes = append(changes, fmt.Sprintf("%s %s -> %s", column.name, cmp.Or(was, "none"), cmp.Or(is, "none")))
		}
	}
	return changes
}

// Settings lists what is set on a SKU, such as "total 10".
func Settings(sku stock.SKU) []string {
	var settings []string
	for _, column := range columns[1:] {
		if value := column.write(sku); column.read != nil && value != "" {
			settings = append(settings, column.name+" "+value)
		}
	}
	return settings
}
