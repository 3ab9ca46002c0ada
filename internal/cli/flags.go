package cli

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"stockgate/internal/cli/sheet"
	"stockgate/stockd/stock"
)

// optional adds a flag whose field stays nil, and so keeps its value in the
// ledger, unless the flag is given.
func optional[T any](cmd *cobra.Command, field **T, name, usage string, parse func(string) (T, error)) {
	cmd.Flags().Func(name, usage, func(text string) error {
		value, err := parse(text)
		*field = &value
		return err
	})
}

// optionalList is optional for a flag that is repeated. "" gives an empty list.
func optionalList(cmd *cobra.Command, field **[]string, name, usage string) {
	names := []string{}
	optional(cmd, field, name, usage, func(text string) ([]string, error) {
		if text != "" {
			names = append(names, text)
		}
		return slices.Clone(names), nil
	})
}

func windowFlags(cmd *cobra.Command, window *stock.WindowUpdate) func() error {
	var starts, ends *string
	optional(cmd, &starts, "starts-at", "the `time` at which buying opens, such as 2027-03-01T09:00:00Z; or now, or none", asText)
	optional(cmd, &ends, "ends-at", "the `time` at which buying closes; or now, or none", asText)
	optional(cmd, &window.Paused, "paused", "refuse buyers until it is resumed (--paused=false resumes)", strconv.ParseBool)
	cmd.Flags().Lookup("paused").NoOptDefVal = "true"
	var zone *time.Location
	zoneFlag(cmd, &zone)
	// The times are read once all flags are, since --timezone may come last.
	return func() (err error) {
		if window.StartsAt, err = parseMoment(starts, zone); err != nil {
			return fmt.Errorf("--starts-at: %w", err)
		}
		if window.EndsAt, err = parseMoment(ends, zone); err != nil {
			return fmt.Errorf("--ends-at: %w", err)
		}
		return nil
	}
}

func zoneFlag(cmd *cobra.Command, zone **time.Location) {
	cmd.Flags().Func("timezone", "the `zone` of times that have no offset, such as Europe/Berlin", func(name string) (err error) {
		*zone, err = time.LoadLocation(name)
		return err
	})
}

func parseMoment(text *string, zone *time.Location) (parsed *time.Time, err error) {
	switch {
	case text == nil:
	case *text == "none":
		parsed = new(time.Time)
	case *text == "now":
		parsed = new(time.Now())
	default:
		parsed = new(time.Time)
		*parsed, err = sheet.ParseTime(*text, zone)
	}
	return parsed, err
}

func asText[T ~string](text string) (T, error) { return T(text), nil }

func asCount(text string) (int64, error) {
	count, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return 0, fmt.Errorf("%q is not a whole number; write digits only, such as 100", text)
	}
	return count, nil
}

func asDuration(text string) (stock.Duration, error) {
	duration, err := stock.ParseDuration(text)
	if err != nil {
		return 0, errors.New("write it with a unit, such as 90s, 30m or 2h")
	}
	return stock.Duration(duration), nil
}
