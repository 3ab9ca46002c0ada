package ledger

import (
	"encoding/json"
	"fmt"
	"math"
	"time"

	"stockgate/stockd/stock"
)

const skuColumns = "name, version, total, available, held, sold, archived, joined, activity, edition, sale, settings"

var skuTable = newTable("skus", skuColumns, nil)

// alwaysActive is the activity of a SKU that can queue. Its view must be in
// Redis before the database goes away.
const alwaysActive = math.MaxInt64

// skuRow is a row of skus.
type skuRow struct {
	name string
	stock.Level
	archived, joined, activity, edition int64
	settings                            stock.Settings
	settingsJSON                        string
}

func (r *skuRow) values() values {
	return values{
		r.name, r.Version, r.Total, r.Available, r.Held, r.Sold, r.archived, r.joined, r.activity, r.edition,
		r.settings.Sale, r.settingsJSON,
	}
}

func (r *skuRow) entry() stock.Entry {
	entry := r.settings.Entry(r.name, r.Level)
	entry.Archived = r.archived
	return entry
}

// touch raises the version. Activity goes by the minute, so that its index is
// seldom written.
func (r *skuRow) touch(now time.Time) {
	r.Version++
	r.activity = now.Unix() / 60
	if r.settings.Mode != stock.Direct {
		r.activity = alwaysActive
	}
}

func scanSKUs(use func(*skuRow)) scanner {
	var read skuRow
	var sale string
	return scanner{
		fields: []any{
			&read.name, &read.Version, &read.Total, &read.Available, &read.Held, &read.Sold,
			&read.archived, &read.joined, &read.activity, &read.edition, &sale, &read.settingsJSON,
		},
		use: func() error {
			row := read
			if err := json.Unmarshal([]byte(row.settingsJSON), &row.settings); err != nil {
				return fmt.Errorf("read the settings of SKU %q: %w", row.name, err)
			}
			use(&row)
			return nil
		},
	}
}

// loadSKUs reads the named rows into found. Given sorted names and a lock
// clause, it locks them in the one order that everyone uses.
func (s session) loadSKUs(found map[string]*skuRow, names []string, lock string) error {
	return queryIn(s, scanSKUs(func(row *skuRow) { found[row.name] = row }),
		"SELECT "+skuColumns+" FROM skus"+s.Primary+" WHERE name IN "+list+lock, names)
}

func (s session) loadSKU(name string) (*skuRow, error) {
	if stock.CheckSKU(name) != nil {
		return nil, stock.NoSuchSKU(name)
	}
	found := map[string]*skuRow{}
	if err := s.loadSKUs(found, []string{name}, ""); err != nil {
		return nil, err
	}
	if found[name] == nil {
		return nil, stock.NoSuchSKU(name)
	}
	return found[name], nil
}

func (s session) eachSKU(use func(*skuRow), rest string, args ...any) error {
	return s.query(scanSKUs(use), "SELECT "+skuColumns+" FROM skus"+rest, args...)
}
