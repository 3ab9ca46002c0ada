package sheet

import (
	"encoding/csv"
	"errors"
	"flag"
	"fmt"
	"io"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"stockgate/stockd/stock"
)

func read(t *testing.T, text string, opts Options) []stock.SKUUpdate {
	t.Helper()
	file, err := ReadSKUs(strings.NewReader(text), opts)
	if err != nil {
		t.Fatalf("%q: %v", text, err)
	}
	return file.Updates
}

func TestFilesAsSpreadsheetsSaveThem(t *testing.T) {
	const clean = "sku,total,per_buyer\n007,1200,2\ncafé 42,5,\n"
	want := []stock.SKUUpdate{{SKU: "007", Total: new(int64(1200)), PerBuyer: new(int64(2))}, {SKU: "café 42", Total: new(int64(5))}}
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(clean, ",", "\t"))
	for name, text := range map[string]string{
		"clean":         clean,
		"BOM and CRLF":  "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":            strings.ReplaceAll(clean, "\n", "\r"),
		"Unicode text":  utf16,
		"semicolons":    "sep=;\n" + strings.ReplaceAll(clean, ",", ";"),
		"title":         "Spring \"drop\", part 2\n,,\n\n" + clean,
		"headings":      " Per Buyer ,SKU,TOTAL\n2,007,1200\n,café 42,5",
		"blank rows":    "sku,total,per_buyer\n,,\n007,1200,2\n\n , ,\ncafé 42,5,\n,,\n",
		"blank columns": ",sku,total,per_buyer,,\n,007,1200,2,,\n,café 42,5\n",
		"padding":       "sku, total, per_buyer\n 007\u00a0, \"1200\", 2 \n\"café 42\", 5, \n",
		"marked text":   "sku,total,per_buyer\n\"=\"\"007\"\"\",1200,2\n'café 42,5,\n",
		"numbers":       "sku;total;per_buyer\n007;1\u202f200;2,00\ncafé 42;5.0;\n",
		"both marks":    "sku;total;per_buyer\n007;1.200,00;2\ncafé 42;5;\n",
		"other columns": "sku,Price,total,sold,per_buyer\n007,9.99,1200,3,2\ncafé 42,,5,0,\n",
	} {
		if got := read(t, text, Options{Ignore: []string{"price"}}); !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestMistakesNameTheRowAndColumn(t *testing.T) {
	opts := Options{SKUs: []stock.SKU{{Terms: stock.Terms{SKU: "007"}, Level: stock.Level{Total: 9, Held: 2, Sold: 3}}}}
	for text, want := range map[string]string{
		"":                               "no header row has a column named sku",
		"PK\x03\x04\x00":                 "save the sheet as CSV UTF-8",
		"sku,total\n":                    "there are no SKUs below the header in row 1",
		"sku,totl\na,1":                  `row 1, column 2: the heading is not known (skip the column with --ignore "totl"); did you mean total?`,
		"sku,total,Total\na,1,2":         "row 1, column 3: a second column is named total",
		"Title\n\nsku,total\na,x\nb,-1":  "row 4, column total: \"x\" is not a whole number of units; write digits only, such as 100\nrow 5, column total: \"-1\"",
		"sku;total\na;1.200":             `row 2, column total: "1.200" means thousands in some countries`,
		"sku;total\na;1,5":               `row 2, column total: "1,5" is not a whole number`,
		"sku,total\na,1,200":             `row 2, column 3: "200" has no heading above it`,
		"sku,total\na,1\na,2":            `row 3, column sku: "a" is in row 2 too`,
		"sku,total\na,":                  `row 2, column total: "a" is a new SKU, so it needs a total`,
		"sku,total\na,1.23E+04":          "may have been rounded by a spreadsheet",
		"sku,total\n,5":                  "row 2, column sku: is blank",
		"sku,total\n007,4":               "row 2, column total: 4 is less than the 2 held and 3 sold; write 5 or more",
		"sku,total\n7,9":                 `row 2, column sku: "7" looks like the SKU "007" after a spreadsheet dropped its zeros`,
		"sku,total\n4.00638E+12,9":       "a long number that a spreadsheet has rounded",
		"sku,total\n#N/A,9":              "is a formula or its error",
		"sku,total\na,1\nTotal,1":        `row 3, column sku: "Total" looks like a row of sums`,
		"sku,total\ncaf\xe9,1":           `row 2, column sku: "caf\xe9" is not UTF-8 text`,
		"sku,total\n\"a,1\nb,2\n":        "row 2: a quote is misplaced or never closed",
		"sku,hold\n007,30":               `row 2, column hold: "30" is not a length of time`,
		"sku,mode\n007,queue":            `row 2, column mode: "queue" is not known; did you mean queued?`,
		"sku,paused\n007,maybe":          `row 2, column paused: "maybe" is neither true nor false`,
		"sku,ends_at\n007,01/02/2027":    "is not a date and time with the year first",
		"sku,ends_at\n007,2027-1-2 9:00": "has no time zone",

		"sku,total\n" + strings.Repeat("a,x\n", 500): "row 101, column total: \"x\" is not a whole number of units; write digits only, such as 100\nstopped reading",
	} {
		file, err := ReadSKUs(strings.NewReader(text), opts)
		if err == nil || !strings.Contains(err.Error(), want) || file.Updates != nil {
			t.Errorf("%.40q:\ngot:  %v\nwant: %s", text, err, want)
		}
	}
}

func TestTimes(t *testing.T) {
	berlin, err := time.LoadLocation("Europe/Berlin")
	if err != nil {
		t.Fatal(err)
	}
	for text, want := range map[string]string{
		"2027-03-01T09:00:00Z":       "2027-03-01T09:00:00Z",
		"2027-03-01 09:00:00.5 UTC":  "2027-03-01T09:00:00.5Z",
		"2027-03-01 09:00 +0200":     "2027-03-01T07:00:00Z",
		"2027/3/1 9:00":              "2027-03-01T08:00:00Z",
		"2027-03-28 03:00":           "2027-03-28T01:00:00Z",
		"2027-03-28 02:30":           "", // skipped
		"2027-10-31 02:30":           "", // repeated
		"2027-03-01":                 "",
		"2027-03-01 09:00:00 PM":     "",
		"2027-02-30T09:00:00+01:00":  "",
		"2027-03-01T09:00:00+01:00x": "",
	} {
		if got, err := ParseTime(text, berlin); writeTime(got) != want || (err == nil) != (want != "") {
			t.Errorf("%s: got %s, %v; want %q", text, got, err, want)
		}
	}
}

// runnable finds a formula at the start of a cell under any common delimiter.
var runnable = regexp.MustCompile(`(^|[;\t\r\n])[ "]*[-=+@]`)

func checkNoFormulas(t interface{ Fatalf(string, ...any) }, text string) {
	rows, err := csv.NewReader(strings.NewReader(text)).ReadAll()
	if err != nil {
		t.Fatalf("%v", err)
	}
	for _, cells := range rows {
		for _, cell := range cells {
			if runnable.MatchString(cell) {
				t.Fatalf("a spreadsheet would run %q", cell)
			}
		}
	}
}

func TestAnyNamesSurviveExportAndImport(t *testing.T) {
	name := rapid.OneOf(
		rapid.StringOfN(rapid.RuneFrom([]rune("=+-@'\";,| \u00a0a0#!é")), 1, 6, -1),
		rapid.SampledFrom([]string{"007", "Total", "1E+12", `="x"`, "sku"}),
	)
	if err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.checks", "2000")); err != nil {
		t.Fatal(err)
	}
	rapid.Check(t, func(t *rapid.T) {
		sku := stock.SKU{
			Terms: stock.Terms{
				SKU: name.Draw(t, "sku"), Sale: name.Draw(t, "sale"), Aliases: rapid.SliceOfN(name, 0, 3).Draw(t, "aliases"),
				PerBuyer: 2, Hold: stock.Duration(90500 * time.Millisecond), Floor: 1000, Strategy: stock.RedisLock, Mode: stock.Queued,
				Window: stock.Window{StartsAt: time.Unix(1800000000, 5).UTC(), EndsAt: time.Unix(1900000000, 0).UTC(), Paused: true},
			},
			Level: stock.Level{Total: rapid.Int64Range(0, stock.MaxTotal).Draw(t, "total")},
		}
		var text strings.Builder
		if err := WriteSKUs(&text, []stock.SKU{sku}); err != nil {
			t.Fatal(err)
		}
		checkNoFormulas(t, text.String())
		file, err := ReadSKUs(strings.NewReader(text.String()), Options{})
		if err != nil {
			t.Fatalf("%s: %v", &text, err)
		}
		aliases := append([]string{}, sku.Aliases...)
		want := stock.SKUUpdate{
			SKU: sku.SKU, Total: &sku.Total, Sale: &sku.Sale, Aliases: &aliases, PerBuyer: &sku.PerBuyer,
			Hold: &sku.Hold, Floor: &sku.Floor, Strategy: &sku.Strategy, Mode: &sku.Mode,
			WindowUpdate: stock.WindowUpdate{StartsAt: &sku.StartsAt, EndsAt: &sku.EndsAt, Paused: &sku.Paused},
		}
		if got := file.Updates[0]; !reflect.DeepEqual(got, want) {
			t.Fatalf("%s came back as %q, sale %q, aliases %q", &text, got.SKU, *got.Sale, *got.Aliases)
		}
	})
}

func TestWinnersAreWhatBuyersStillHave(t *testing.T) {
	var text strings.Builder
	winners := NewWinners(&text)
	items := []stock.Item{{SKU: "a", Quantity: 3}, {SKU: "b", Quantity: 1}, {SKU: "other", Quantity: 1}}
	for _, reservation := range []stock.Reservation{
		{ID: "1", State: stock.Sold, Buyer: "=cmd()", OrderID: "x;+1", Items: items, Refunded: []stock.Item{{SKU: "a", Quantity: 1}, {SKU: "b", Quantity: 1}}},
		{ID: "2", State: stock.Released, Buyer: "gone", Items: items},
		{ID: "3", State: stock.Held, Buyer: "\t@x", Items: items[1:]},
	} {
		winners.Add(reservation, map[string]bool{"a": true, "b": true})
	}
	if err := winners.Flush(); err != nil {
		t.Fatal(err)
	}
	checkNoFormulas(t, text.String())
	const want = "reservation,buyer,sku,quantity,state,order_id,created_at\n1,'=cmd(),a,2,sold,x;'+1,\n3,'\t'@x,b,1,held,,\n"
	if text.String() != want {
		t.Errorf("got %q", &text)
	}
}

func BenchmarkLargestFile(b *testing.B) {
	skus := make([]stock.SKU, stock.MaxSKUsPerCall)
	for i := range skus {
		skus[i].Terms = stock.Terms{SKU: fmt.Sprint("shoe-", i), PerBuyer: 1, Strategy: stock.ForUpdate, Mode: stock.Direct}
	}
	var text strings.Builder
	_ = WriteSKUs(&text, skus)
	b.Run("export", func(b *testing.B) {
		for b.Loop() {
			_ = WriteSKUs(io.Discard, skus)
		}
	})
	b.Run("import", func(b *testing.B) {
		for b.Loop() {
			if _, err := ReadSKUs(strings.NewReader(text.String()), Options{}); err != nil {
				b.Fatal(err)
			}
		}
	})
}
