package ledger

import (
	"slices"
	"strings"
)

// maxUpdateRows is smaller than maxRows because each row walks the CASE.
const maxUpdateRows = 200

// values are a row's, in the order of its table's columns.
type values []any

// table writes many rows with one statement.
type table struct {
	name    string
	columns []string
	// defaults repeats the schema's. MySQL spends more on parsing a value than
	// on storing it, so a column that has its default in every row is left out.
	defaults map[string]any
}

func newTable(name, columns string, defaults map[string]any) table {
	return table{name, strings.Split(columns, ", "), defaults}
}

// fitting returns how many of the rows go into the next statement.
func fitting(rows []values, most int) int {
	size := 0
	for i, row := range rows {
		if i == most || size > maxStatementBytes {
			return i
		}
		for _, value := range row {
			if text, ok := value.(string); ok {
				size += len(text)
			}
		}
	}
	return len(rows)
}

func (t table) insert(s session, rows []values, ending string) error {
	for len(rows) > 0 {
		n := fitting(rows, maxRows)
		var names []string
		var given []int
		for column, name := range t.columns {
			value, hasDefault := t.defaults[name]
			if !hasDefault || slices.ContainsFunc(rows[:n], func(row values) bool { return row[column] != value }) {
				names, given = append(names, name), append(given, column)
			}
		}
		args := make([]any, 0, n*len(given))
		for _, row := range rows[:n] {
			for _, column := range given {
				args = append(args, row[column])
			}
		}
		query := "INSERT INTO " + t.name + " (" + strings.Join(names, ",") + ") VALUES " + repeated(marks(len(given)), ",", n) + ending
		if _, err := s.exec(query, args...); err != nil {
			return err
		}
		rows = rows[n:]
	}
	return nil
}

// update turns each row of before into that of after. The table's first column
// is its key and the second its version: unless each row still has the version
// that was read, the result is errStale.
func (t table) update(s session, before, after []values) error {
	for len(after) > 0 {
		n := fitting(after, maxUpdateRows)
		query, args := t.updateStatement(s, before[:n], after[:n])
		changed, err := s.exec(query, args...)
		if err != nil {
			return err
		}
		if changed != int64(n) {
			return errStale
		}
		before, after = before[n:], after[n:]
	}
	return nil
}

func (t table) updateStatement(s session, before, after []values) (string, []any) {
	key, version := t.columns[0], t.columns[1]
	var query strings.Builder
	var args []any
	// value writes one value for all the rows, or else a choice by key.
	value := func(rows []values, column int) {
		if !slices.ContainsFunc(rows, func(row values) bool { return row[column] != rows[0][column] }) {
			query.WriteString("?")
			args = append(args, rows[0][column])
			return
		}
		query.WriteString("CASE " + key + strings.Repeat(" WHEN ? THEN ?", len(rows)) + " END")
		for _, row := range rows {
			args = append(args, row[0], row[column])
		}
	}
	query.WriteString("UPDATE " + t.name + s.Primary + " SET " + version + " = " + version + " + 1")
	for column := 2; column < len(t.columns); column++ {
		if !slices.EqualFunc(before, after, func(a, b values) bool { return a[column] == b[column] }) {
			query.WriteString(", " + t.columns[column] + " = ")
			value(after, column)
		}
	}
	query.WriteString(" WHERE " + key + " IN " + marks(len(after)) + " AND " + version + " = ")
	for _, row := range after {
		args = append(args, row[0])
	}
	value(before, 1)
	return query.String(), args
}
