package demo_test

import (
	"regexp"
	"strings"
	"testing"

	"stockgate/internal/demo"
)

func TestTheDemoSellsExactlyItsStock(t *testing.T) {
	var out strings.Builder
	if err := demo.Run(t.Context(), &out, demo.Options{Once: true}); err != nil {
		t.Fatalf("%v\n%s", err, &out)
	}
	for _, line := range []string{
		`limited +[1-9]\d*`, `sold out +[1-9]\d*`, `reserved +100`, `reached the shop +100`,
		`total 100 = available 0 \+ held 0 \+ sold 100; 0 differences\.`,
	} {
		if !regexp.MustCompile(line + "\n").MatchString(out.String()) {
			t.Errorf("no line matches %q in:\n%s", line, &out)
		}
	}
}
