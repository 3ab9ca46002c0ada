package e2e

import (
	"database/sql"
	"maps"
	"strings"
	"testing"

	"stockgate/bench/rig"
)

// books reads the ledger's tables directly, so that no test takes the programs' word.
type books struct{ db *sql.DB }

// A grant is one reservation's units of one SKU.
type grant struct {
	buyer    string
	stage    int
	quantity string
}

// Values of the stage column.
const held, sold = 1, 5

// expect fails unless the SKU has this level and exactly these reservations, by id.
func (b books) expect(t *testing.T, sku string, level rig.Level, grants map[string]grant) {
	t.Helper()
	var got rig.Level
	err := b.db.QueryRow(`SELECT total, available, held, sold FROM skus WHERE name = ?`, sku).
		Scan(&got.Total, &got.Available, &got.Held, &got.Sold)
	if err != nil {
		t.Fatal(err)
	}
	if got != level {
		t.Errorf("the stock row of %s is %+v; want %+v", sku, got, level)
	}
	if stored := b.grants(t, sku); !maps.Equal(stored, grants) {
		t.Errorf("the database has %d reservations of %s, and buyers were told of %d:\n%v\n%v", len(stored), sku, len(grants), stored, grants)
	}
}

func (b books) grants(t *testing.T, sku string) map[string]grant {
	t.Helper()
	rows, err := b.db.Query(`SELECT id, buyer, stage, items FROM reservations`)
	if err != nil {
		t.Fatal(err)
	}
	defer rows.Close()
	grants := map[string]grant{}
	for rows.Next() {
		var id, buyer, items string
		var stage int
		if err := rows.Scan(&id, &buyer, &stage, &items); err != nil {
			t.Fatal(err)
		}
		for line := range strings.Lines(items) {
			if fields := strings.Split(line, "\t"); fields[0] == sku { // SKU, sale, quantity, ...
				grants[id] = grant{buyer, stage, fields[2]}
			}
		}
	}
	if err := rows.Err(); err != nil {
		t.Fatal(err)
	}
	return grants
}

func expectTally(t *testing.T, answers []rig.Answer, want map[string]int) {
	t.Helper()
	maps.DeleteFunc(want, func(_ string, count int) bool { return count == 0 })
	if got := rig.Tally(answers); !maps.Equal(got, want) {
		t.Errorf("answers are %v; want %v", got, want)
	}
}
