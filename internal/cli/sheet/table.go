package sheet

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	maxFileBytes = 32 << 20
	// maxTitleRows is how many rows with text may stand above the header.
	maxTitleRows = 20
)

// table reads the rows below the one that has a column named sku.
type table struct {
	reader    *csv.Reader
	header    []string
	headerRow int
}

func openTable(file io.Reader) (*table, error) {
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxFileBytes+1))
	if err != nil {
		return nil, err
	}
	if len(text) > maxFileBytes {
		return nil, fmt.Errorf("the file is larger than %d MiB; import it in parts", maxFileBytes>>20)
	}
	text = bytes.ReplaceAll(bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n"))
	for _, delimiter := range ",;\t|" {
		t := &table{reader: csv.NewReader(bytes.NewReader(text))}
		t.reader.Comma, t.reader.FieldsPerRecord = delimiter, -1
		// With tabs, trimming would swallow the empty cells.
		t.reader.TrimLeadingSpace = delimiter != '\t'
		if t.findHeader() {
			return t, nil
		}
	}
	return nil, errors.New("no header row has a column named sku beside another; save the sheet as CSV UTF-8, with a first row such as sku,total")
}

func (t *table) findHeader() bool {
	t.reader.LazyQuotes = true // A title is free text.
	defer func() { t.reader.LazyQuotes = false }()
	for range maxTitleRows + 1 {
		row, cells, err := t.next()
		if err != nil {
			return false
		}
		names := make([]string, len(cells))
		for i, cell := range cells {
			names[i] = columnName(cell)
		}
		if slices.Contains(names, "sku") && slices.ContainsFunc(names, func(name string) bool { return name != "" && name != "sku" }) {
			t.header, t.headerRow = names, row
			return true
		}
	}
	return false
}

// columnName reads "Per Buyer" and "per-buyer" as per_buyer.
func columnName(cell string) string {
	return strings.Join(strings.Fields(strings.ToLower(strings.ReplaceAll(cell, "-", " "))), "_")
}

// next returns the next row that is not blank, or io.EOF.
func (t *table) next() (row int, cells []string, err error) {
	for {
		cells, err := t.reader.Read()
		if broken, ok := errors.AsType[*csv.ParseError](err); ok {
			return 0, nil, fmt.Errorf(`row %d: a quote is misplaced or never closed; put the whole cell in quotes, and write "" for a quote inside it`, broken.StartLine)
		}
		if err != nil {
			return 0, nil, err
		}
		if slices.ContainsFunc(cells, func(cell string) bool { return strings.TrimSpace(cell) != "" }) {
			row, _ := t.reader.FieldPos(0)
			return row, cells, nil
		}
	}
}
