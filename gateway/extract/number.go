package extract

import (
	"math"
	"strconv"
	"strings"
)

// digitValue is 36 for anything but a digit or an ASCII letter.
func digitValue(c byte) uint64 {
	switch {
	case '0' <= c && c <= '9':
		return uint64(c - '0')
	case 'a' <= c|0x20 && c|0x20 <= 'z':
		return uint64(c|0x20-'a') + 10
	}
	return 36
}

func countDigits(s string, base uint64) int {
	n := 0
	for n < len(s) && digitValue(s[n]) < base {
		n++
	}
	return n
}

func isDigits(s string) bool { return s != "" && countDigits(s, 10) == len(s) }

// isWhole reports whether s is a whole number that every parser reads alike.
func isWhole(s string) bool { return isDigits(s) && (s[0] != '0' || s == "0") }

// leadingInteger reads digits as a careless parser does: it stops at anything
// else, and wraps around.
func leadingInteger(s string, base uint64, skip string) (n uint64) {
	for i := range len(s) {
		if digit := digitValue(s[i]); digit < base {
			n = n*base + digit
		} else if strings.IndexByte(skip, s[i]) < 0 {
			break
		}
	}
	return n
}

// countGrouped counts digits, with the underscores that Python, Ruby and Go
// allow between them.
func countGrouped(s string) int {
	run := s[:len(s)-len(strings.TrimLeft(s, "0123456789_"))]
	return len(strings.TrimRight(run, "_"))
}

// leadingFloat returns the start of s that reads as a decimal number.
func leadingFloat(s string) string {
	n := countGrouped(s)
	if strings.HasPrefix(s[n:], ".") {
		n += 1 + countGrouped(s[n+1:])
	}
	if exponent, ok := strings.CutPrefix(s[n:], "e"); ok {
		exponent = strings.TrimPrefix(strings.TrimPrefix(exponent, "+"), "-")
		if digits := countGrouped(exponent); digits > 0 {
			n = len(s) - len(exponent) + digits
		}
	}
	return s[:n]
}

// appendCasts appends the integers that shops make of the folded id s.
func appendCasts(dst []uint64, s string) []uint64 {
	s = strings.TrimLeft(s, "+- ") // WordPress drops the sign
	if countDigits(strings.TrimPrefix(s, "."), 10) == 0 {
		if digits, ok := strings.CutPrefix(s, "#"); ok && digits != "" && isHex(digits) { // Java's decode
			dst = append(dst, leadingInteger(digits, 16, ""))
		}
		return dst
	}
	if len(s) > 2 && s[0] == '0' {
		if base := prefixBase(s[1]); base != 0 && countDigits(strings.TrimLeft(s[2:], "_."), base) > 0 {
			return appendRounded(append(dst, leadingInteger(s[2:], base, "_")), s)
		}
	}
	float := leadingFloat(s)
	dst = append(dst, leadingInteger(s, 10, ""), leadingInteger(s, 10, "_, "))
	if s[0] == '0' {
		dst = append(dst, leadingInteger(s, 8, "_"))
	}
	if isDigits(float) {
		return dst
	}
	return appendRounded(dst, float)
}

func appendRounded(dst []uint64, float string) []uint64 {
	if f, err := strconv.ParseFloat(float, 64); err == nil && f < math.MaxInt64 {
		return append(dst, uint64(f), uint64(math.Round(f)))
	}
	return dst
}

func prefixBase(c byte) uint64 {
	switch c {
	case 'x':
		return 16
	case 'o':
		return 8
	case 'b':
		return 2
	}
	return 0
}

// hashLength is the shortest run of letters and digits that is taken for a
// generated id, and not for a number with a tail.
const hashLength = 12

// isOwnID reports whether the tail after a number makes s look like an id of
// its own: a slug, a UUID or a hash.
func isOwnID(s string) bool {
	tail := s[len(leadingFloat(s)):]
	if tail == "" {
		return false
	}
	joined := false
	for i := range len(tail) {
		if (tail[i] == '-' || tail[i] == '_') && i < len(tail)-1 {
			joined = true
		} else if digitValue(tail[i]) >= 36 {
			return false
		}
	}
	return joined || len(s) >= hashLength
}
