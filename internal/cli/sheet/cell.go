// Package sheet reads and writes the CSV files that operators keep in spreadsheets.
package sheet

import (
	"encoding/csv"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"stockgate/stockd/stock"
)

// A spreadsheet set to another delimiter starts a new cell inside ours, so
// text is guarded after each of these as it is at the start.
const cellStart = `(^|[;\t\r\n])`

var (
	formula    = regexp.MustCompile(cellStart + `([\p{Zs}"]*[-=+@'＝＋－＠])`)
	guard      = regexp.MustCompile(cellStart + `'`)
	forcedText = regexp.MustCompile(`^="([^"]*)"$`)
	scientific = regexp.MustCompile(`^\d([.,]\d+)?E\+\d+$`)
	sumLabel   = regexp.MustCompile(`(?i)^((grand|sub) ?)?(totals?|sum):?$`)
)

// writeText puts an apostrophe before text that a spreadsheet would run, or
// that readText would trim or doubt.
func writeText(text string) string {
	text = formula.ReplaceAllString(text, "$1'$2")
	if !strings.HasPrefix(text, "'") && (text != strings.TrimSpace(text) || doubt(text) != nil) {
		return "'" + text
	}
	return text
}

// readText undoes writeText. After an apostrophe, text is taken as it stands.
func readText(cell string) (text string, literal bool) {
	literal = strings.HasPrefix(cell, "'")
	if !literal {
		cell = strings.TrimSpace(cell)
	}
	if forced := forcedText.FindStringSubmatch(cell); forced != nil {
		return forced[1], true
	}
	return guard.ReplaceAllString(cell, "$1"), literal
}

// doubt recognises what a spreadsheet leaves where a name was meant.
func doubt(name string) error {
	switch {
	case scientific.MatchString(name):
		return fmt.Errorf("%q is a long number that a spreadsheet has rounded; format the column as text and enter it again", name)
	case sumLabel.MatchString(name):
		return fmt.Errorf("%q looks like a row of sums; delete the row, or write '%s if it is a name", name, name)
	case strings.HasPrefix(name, "="), strings.HasPrefix(name, "#") && strings.ContainsAny(name, "!?/"):
		return fmt.Errorf("%q is a formula or its error; write the value, or '%s if it is a name", name, name)
	}
	return nil
}

func readName(cell string) (string, error) {
	name, literal := readText(cell)
	if literal {
		return name, nil
	}
	return name, doubt(name)
}

// writeList separates names with |, and quotes any that has one.
func writeList(names []string) string {
	var text strings.Builder
	writer := csv.NewWriter(&text)
	writer.Comma = '|'
	guarded := make([]string, len(names))
	for i, name := range names {
		guarded[i] = writeText(name)
	}
	_ = writer.WriteAll([][]string{guarded}) // A Builder cannot fail.
	return strings.TrimSuffix(text.String(), "\n")
}

func readList(cell string) ([]string, error) {
	names := []string{}
	if strings.TrimSpace(cell) == "" {
		return names, nil
	}
	reader := csv.NewReader(strings.NewReader(cell))
	reader.Comma, reader.LazyQuotes = '|', true
	lines, err := reader.ReadAll()
	if err != nil || len(lines) != 1 {
		return nil, errors.New("write the names on one line, with | between them")
	}
	for _, item := range lines[0] {
		name, err := readName(item)
		if err != nil {
			return nil, err
		}
		names = append(names, name)
	}
	return names, nil
}

var (
	zeroFraction = regexp.MustCompile(`[.,]00?$`)
	oneMark      = regexp.MustCompile(`^[1-9]\d{0,2}[.,]\d{3}$`)
	grouped      = regexp.MustCompile(`^[1-9]\d{0,2}((,\d{3})+|(\.\d{3})+|([\p{Zs}'’]\d{3})+)$`)
	notDigit     = regexp.MustCompile(`\D`)
)

func readCount(cell string, least int64) (int64, error) {
	if oneMark.MatchString(cell) {
		return 0, fmt.Errorf("%q means thousands in some countries and a fraction in others; write digits only", cell)
	}
	if scientific.MatchString(cell) {
		return 0, fmt.Errorf("%q may have been rounded by a spreadsheet; format the column as a plain number", cell)
	}
	digits := zeroFraction.ReplaceAllString(cell, "")
	if grouped.MatchString(digits) {
		digits = notDigit.ReplaceAllString(digits, "")
	}
	count, err := strconv.ParseInt(digits, 10, 64)
	if err != nil || count < 0 {
		return 0, fmt.Errorf("%q is not a whole number of units; write digits only, such as 100", cell)
	}
	if count < least || count > stock.MaxTotal {
		return 0, fmt.Errorf("%q is out of range; write %d to %d", cell, least, stock.MaxTotal)
	}
	return count, nil
}

var clockTime = regexp.MustCompile(`^(\d+):([0-5]\d):([0-5]\d)$`)

func readHold(cell string) (time.Duration, error) {
	duration, err := stock.ParseDuration(clockTime.ReplaceAllString(strings.ToLower(strings.ReplaceAll(cell, " ", "")), "${1}h${2}m${3}s"))
	if err != nil {
		return 0, fmt.Errorf("%q is not a length of time; write it with a unit, such as 90s, 30m or 2h", cell)
	}
	if duration < stock.MinHold || duration > stock.MaxHold {
		return 0, fmt.Errorf("%q is out of range; write %s to %s", cell, stock.MinHold, stock.Duration(stock.MaxHold))
	}
	return duration, nil
}

func readBool(cell string) (bool, error) {
	switch strings.ToLower(cell) {
	case "true", "yes", "y", "1":
		return true, nil
	case "false", "no", "n", "0":
		return false, nil
	}
	return false, fmt.Errorf("%q is neither true nor false; write one of them", cell)
}

func writeTime(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339Nano)
}

// ParseTime reads a moment, year first. One with no offset is in zone, and is
// refused when zone is nil: an hour's guess would open a sale at the wrong time.
func ParseTime(text string, zone *time.Location) (time.Time, error) {
	iso := strings.NewReplacer("/", "-", " ", "").Replace(strings.Replace(strings.ToUpper(text), " ", "T", 1))
	iso = strings.Replace(iso, "UTC", "Z", 1)
	for _, clock := range []string{"2006-1-2T15:04:05", "2006-1-2T15:04"} {
		for _, offset := range []string{"Z07:00", "Z0700", "Z07"} {
			if t, err := time.Parse(clock+offset, iso); err == nil {
				return t.UTC(), nil
			}
		}
		wall, err := time.Parse(clock, iso)
		if err != nil {
			continue
		}
		if zone == nil {
			return time.Time{}, fmt.Errorf("%q has no time zone; end it with Z or an offset such as +01:00, or pass --timezone", text)
		}
		return inZone(text, wall, zone)
	}
	return time.Time{}, fmt.Errorf("%q is not a date and time with the year first; write it like 2027-03-01T09:00:00Z", text)
}

// inZone refuses a time that the change of clocks skips or repeats.
func inZone(text string, wall time.Time, zone *time.Location) (time.Time, error) {
	moments := map[time.Time]bool{}
	var moment time.Time
	for _, near := range []time.Time{wall.AddDate(0, 0, -1), wall.AddDate(0, 0, 1)} {
		_, offset := near.In(zone).Zone()
		candidate := wall.Add(-time.Duration(offset) * time.Second)
		if candidate.In(zone).Format(time.DateTime) == wall.Format(time.DateTime) {
			moment, moments[candidate] = candidate, true
		}
	}
	if len(moments) != 1 {
		return time.Time{}, fmt.Errorf("%q falls in the change of clocks in %s; add its offset, such as +01:00", text, zone)
	}
	return moment, nil
}
