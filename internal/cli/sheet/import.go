package sheet

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"stockgate/internal/suggest"
	"stockgate/stockd/stock"
)

const maxMistakes = 100

// Options is what a file is read against.
type Options struct {
	// SKUs and Sales are what the ledger has now.
	SKUs  []stock.SKU
	Sales []stock.Sale
	// Zone is for times that have no offset.
	Zone *time.Location
	// Ignore names columns that are not Stockgate's.
	Ignore []string
}

// Import is the changes that a file asks for.
type Import struct {
	Updates []stock.SKUUpdate
	// Rows gives the row that each SKU came from.
	Rows map[string]int
}

type importer struct {
	Import
	skus  map[string]stock.SKU
	sales map[string]stock.Sale
	// padded finds 007 by 7.
	padded   map[string]string
	mistakes []error
}

// ReadSKUs reads a whole file, or returns its mistakes, one to a line.
func ReadSKUs(file io.Reader, opts Options) (Import, error) {
	table, err := openTable(file)
	if err != nil {
		return Import{}, err
	}
	im := newImporter(opts)
	layout := im.layout(table, opts.Ignore)
	if len(im.mistakes) > 0 {
		return Import{}, errors.Join(im.mistakes...)
	}
	for len(im.mistakes) < maxMistakes {
		number, cells, err := table.next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err == nil && len(im.Updates) == stock.MaxSKUsPerCall {
			err = fmt.Errorf("row %d: a file can have %d SKUs at most; import it in parts", number, stock.MaxSKUsPerCall)
		}
		if err != nil {
			return Import{}, errors.Join(append(im.mistakes, err)...)
		}
		im.readRow(&row{number: number, zone: opts.Zone}, layout, cells)
	}
	switch {
	case len(im.mistakes) >= maxMistakes:
		return Import{}, errors.Join(append(im.mistakes, errors.New("stopped reading here; there may be more mistakes"))...)
	case len(im.mistakes) > 0:
		return Import{}, errors.Join(im.mistakes...)
	case len(im.Updates) == 0:
		return Import{}, fmt.Errorf("there are no SKUs below the header in row %d", table.headerRow)
	}
	return im.Import, nil
}

func newImporter(opts Options) *importer {
	im := &importer{
		Import: Import{Rows: map[string]int{}},
		skus:   map[string]stock.SKU{},
		sales:  map[string]stock.Sale{},
		padded: map[string]string{},
	}
	for _, sku := range opts.SKUs {
		im.skus[sku.SKU] = sku
		if bare := strings.TrimLeft(sku.SKU, "0"); bare != sku.SKU && !notDigit.MatchString(bare) {
			im.padded[bare] = sku.SKU
		}
	}
	for _, sale := range opts.Sales {
		im.sales[sale.Name] = sale
	}
	return im
}

func (im *importer) mistake(row int, column, format string, args ...any) {
	im.mistakes = append(im.mistakes, fmt.Errorf("row %d, column %s: %s", row, column, fmt.Sprintf(format, args...)))
}

// layout gives the column at each position. One with no heading has no name.
func (im *importer) layout(t *table, ignore []string) []column {
	known := make([]string, len(columns))
	for i, column := range columns {
		known[i] = column.name
	}
	layout := make([]column, len(t.header))
	for i, name := range t.header {
		at := slices.Index(known, name)
		switch {
		case len(im.mistakes) >= maxMistakes:
			return nil
		case name == "" || slices.ContainsFunc(ignore, func(other string) bool { return name != "sku" && columnName(other) == name }):
			layout[i] = column{name: name}
		case at < 0:
			im.mistake(t.headerRow, fmt.Sprint(i+1), "the heading is not known (skip the column with --ignore %q); %s", name, suggest.Instead(name, known))
		case slices.Contains(t.header[:i], name):
			im.mistake(t.headerRow, fmt.Sprint(i+1), "a second column is named %s; keep one of them", name)
		default:
			layout[i] = columns[at]
		}
	}
	return layout
}

func (im *importer) readRow(r *row, layout []column, cells []string) {
	before := len(im.mistakes)
	// Some programs leave out the blank cells at the end of a row.
	cells = append(cells, make([]string, max(len(layout)-len(cells), 0))...)
	for i, cell := range cells {
		trimmed := strings.TrimSpace(cell)
		if i >= len(layout) || layout[i].name == "" {
			if trimmed != "" {
				im.mistake(r.number, fmt.Sprint(i+1), "%q has no heading above it; if it is part of the cell before, put that cell in quotes", trimmed)
				return
			}
			continue
		}
		column := layout[i]
		if !column.text {
			cell = trimmed
		}
		if column.read == nil || (cell == "" && !column.text) {
			continue
		}
		if !utf8.ValidString(cell) {
			im.mistake(r.number, column.name, "%q is not UTF-8 text; save the sheet as CSV UTF-8", trimmed)
		} else if err := column.read(r, cell); err != nil {
			im.mistake(r.number, column.name, "%v", err)
		}
	}
	if len(im.mistakes) == before {
		im.add(r)
	}
}

// add checks a row against the other rows and the ledger.
func (im *importer) add(r *row) {
	current, exists := im.skus[r.SKU]
	switch padded := im.padded[r.SKU]; {
	case im.Rows[r.SKU] > 0:
		im.mistake(r.number, "sku", "%q is in row %d too; keep one row for each SKU", r.SKU, im.Rows[r.SKU])
		return
	case !exists && padded != "" && !r.literal:
		im.mistake(r.number, "sku", "%q looks like the SKU %q after a spreadsheet dropped its zeros; "+
			"format the column as text and restore them, or write '%s for a new SKU", r.SKU, padded, r.SKU)
	case !exists && r.Total == nil:
		im.mistake(r.number, "total", "%q is a new SKU, so it needs a total", r.SKU)
	case r.Total != nil && *r.Total < current.Held+current.Sold:
		im.mistake(r.number, "total", "%d is less than the %d held and %d sold; write %d or more",
			*r.Total, current.Held, current.Sold, current.Held+current.Sold)
	}
	if r.Sale != nil {
		current.Sale = *r.Sale
	}
	if current.Sale != "" {
		im.leaveToSale(r, current.Sale)
	}
	// A start that is sent again would be judged again, and a sale that was
	// called off ends before it starts.
	if exists && r.StartsAt != nil && r.StartsAt.Equal(current.StartsAt) && r.EndsAt != nil && r.EndsAt.Equal(current.EndsAt) &&
		current.Sale == im.skus[r.SKU].Sale {
		r.StartsAt, r.EndsAt = nil, nil
	}
	im.Rows[r.SKU] = r.number
	im.Updates = append(im.Updates, r.SKUUpdate)
}

// leaveToSale drops the cells that say nothing about a SKU in a sale: blank
// times, and a pause that is the sale's own. The ledger refuses times and
// limits that are not the sale's.
func (im *importer) leaveToSale(r *row, sale string) {
	if r.StartsAt != nil && r.StartsAt.IsZero() {
		r.StartsAt = nil
	}
	if r.EndsAt != nil && r.EndsAt.IsZero() {
		r.EndsAt = nil
	}
	if im.sales[sale].Paused && r.Paused != nil && *r.Paused {
		r.Paused = nil
	}
}
