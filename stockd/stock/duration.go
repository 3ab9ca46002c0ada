package stock

import (
	"strconv"
	"strings"
	"time"
)

// Duration is a length of time as people write it: "90s", "30m", "1h30m", "7d".
type Duration time.Duration

// ParseDuration reads what time.ParseDuration does, and whole days.
func ParseDuration(text string) (time.Duration, error) {
	if days, ok := strings.CutSuffix(text, "d"); ok {
		count, err := strconv.ParseUint(days, 10, 16)
		return time.Duration(count) * 24 * time.Hour, err
	}
	return time.ParseDuration(text)
}

var trimZeros = strings.NewReplacer("h0m0s", "h", "m0s", "m")

// String leaves out the zeros at the end: "30m", not "30m0s".
func (d Duration) String() string {
	return trimZeros.Replace(time.Duration(d).String())
}

// MarshalText implements encoding.TextMarshaler.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Duration) UnmarshalText(text []byte) error {
	parsed, err := ParseDuration(string(text))
	*d = Duration(parsed)
	return err
}
