// Package suggest words the fix for a name that is not known.
package suggest

import (
	"strings"

	"github.com/agnivade/levenshtein"
)

// Instead proposes the known name that got is a likely slip for, or lists them all.
func Instead(got string, known []string) string {
	nearest, distance := "", min(len(got)/4+2, 4)
	for _, name := range known {
		if d := levenshtein.ComputeDistance(strings.ToLower(got), name); d < distance {
			nearest, distance = name, d
		}
	}
	if nearest != "" {
		return "did you mean " + nearest + "?"
	}
	return "write one of " + strings.Join(known, ", ")
}
