package extract

import (
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// Found says how an id relates to those of an Index.
type Found uint8

const (
	// Absent is another product.
	Absent Found = iota
	// Exact is one of the ids.
	Exact
	// Lookalike is none of the ids, but some shop would take it for one.
	Lookalike
	// Prefixed is a slug, a UUID or a hash that starts with one of the ids.
	// PHP, Rails and MySQL take it for that number.
	Prefixed
)

// Index finds the SKU for a shop's id. It never changes, so it is safe to share.
type Index struct {
	exact   map[string]string
	folded  map[string]string
	numbers map[uint64]string
}

// NewIndex indexes a copy of skus, which maps ids to SKUs.
func NewIndex(skus map[string]string) *Index {
	x := &Index{exact: maps.Clone(skus), folded: make(map[string]string, len(skus)), numbers: map[uint64]string{}}
	for _, id := range slices.Sorted(maps.Keys(skus)) {
		x.folded[bareUUID(string(appendFolded(nil, id)))] = skus[id]
		if n, err := strconv.ParseUint(id, 10, 64); err == nil {
			x.numbers[n] = skus[id]
		}
	}
	return x
}

// Find returns the SKU that id names or resembles.
func (x *Index) Find(id []byte) (sku string, how Found) {
	if sku, ok := x.exact[string(id)]; ok {
		return sku, Exact
	}
	text := asString(id)
	sku, ok := x.resembled(text)
	if !ok && strings.IndexByte(text, '%') >= 0 { // a shop may decode twice
		sku, ok = x.resembled(asString(AppendUnescaped(nil, text, ' ')))
	}
	if !ok && strings.IndexByte(text, ',') >= 0 { // Spring splits lists at commas
		for piece := range strings.SplitSeq(text, ",") {
			if sku, ok = x.resembled(piece); ok {
				break
			}
		}
	}
	switch {
	case !ok:
		return "", Absent
	case countDigits(text, 10) > 0 && isOwnID(text) && x.folded[bareUUID(string(appendFolded(nil, text)))] == "":
		return sku, Prefixed
	default:
		return sku, Lookalike
	}
}

// formats are the endings that Rails and Spring take off the last path segment.
var formats = []string{".json", ".xml", ".html", ".js"}

func (x *Index) resembled(id string) (string, bool) {
	var buffer [128]byte
	folded := asString(appendFolded(buffer[:0], id))
	for _, format := range formats {
		if stem, ok := strings.CutSuffix(folded, format); ok && x.folded[bareUUID(stem)] != "" {
			return x.folded[bareUUID(stem)], true
		}
	}
	if sku, ok := x.folded[bareUUID(folded)]; ok || len(x.numbers) == 0 {
		return sku, ok
	}
	var casts [5]uint64
	for _, n := range appendCasts(casts[:0], folded) {
		if sku, ok := x.numbers[n]; ok {
			return sku, true
		}
		if sku, ok := x.numbers[n&math.MaxUint32]; ok { // narrowed to 32 bits
			return sku, true
		}
	}
	return "", false
}

// appendFolded appends what is left of id after trimming, and after all that a
// database's collation ignores.
func appendFolded(dst []byte, id string) []byte {
	if !isASCII(id) {
		id = strings.Map(foldUnicode, norm.NFKD.String(id))
	}
	id = strings.TrimFunc(id, func(c rune) bool { return c <= ' ' || c == '/' || c == '"' || c == '\'' })
	id, _, _ = strings.Cut(id, "\x00")
	for _, c := range id {
		if c >= ' ' {
			dst = utf8.AppendRune(dst, FoldRune(c))
		}
	}
	return dst
}

func foldUnicode(c rune) rune {
	switch {
	case unicode.In(c, unicode.Mn, unicode.Cf):
		return -1
	case unicode.IsSpace(c):
		return ' '
	case unicode.IsDigit(c): // every script has its digits in a run, from zero
		zero := c
		for unicode.IsDigit(zero - 1) {
			zero--
		}
		return '0' + (c-zero)%10
	}
	return c
}

// bareUUID gives the digits of a UUID, without its wrapping and its hyphens,
// which may be anywhere. It leaves any other folded id as it is.
func bareUUID(id string) string {
	const digits = 32
	if len(id) < digits {
		return id
	}
	bare := strings.ReplaceAll(strings.Trim(strings.TrimPrefix(id, "urn:uuid:"), "{}()"), "-", "")
	if len(bare) != digits || !isHex(bare) {
		return id
	}
	return bare
}
