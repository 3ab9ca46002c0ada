package stock

import "testing"

func TestADurationComesBackAsPeopleWriteIt(t *testing.T) {
	for written, want := range map[string]string{
		"30m": "30m", "10m0s": "10m", "1h": "1h", "10h": "10h", "90m": "1h30m", "1h10m": "1h10m", "1h0m5s": "1h0m5s",
		"10s": "10s", "90s": "1m30s", "1m0.5s": "1m0.5s", "250ms": "250ms", "2d": "48h",
	} {
		var d Duration
		if err := d.UnmarshalText([]byte(written)); err != nil || d.String() != want {
			t.Errorf("%s: got %s, %v; want %s", written, d, err, want)
		}
	}
	for _, written := range []string{"", "30", "d", "-1d", "1.5d", "99999d"} {
		if _, err := ParseDuration(written); err == nil {
			t.Errorf("%q was accepted", written)
		}
	}
}
