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
		x.folded[string(appendFolded(nil, id))] = skus[id]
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
	if ok {
		return sku, Lookalike
	}
	return "", Absent
}

// formats are the endings that Rails and Spring take off the last path segment.
var formats = []string{".json", ".xml", ".html", ".js"}

func (x *Index) resembled(id string) (string, bool) {
	var buffer [128]byte
	folded := asString(appendFolded(buffer[:0], id))
	for _, format := range formats {
		if stem, ok := strings.CutSuffix(folded, format); ok && x.folded[stem] != "" {
			return x.folded[stem], true
		}
	}
	if sku, ok := x.folded[folded]; ok || len(x.numbers) == 0 {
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
// database's collation or a UUID parser ignores.
func appendFolded(dst []byte, id string) []byte {
	if !isASCII(id) {
		id = strings.Map(foldUnicode, norm.NFKD.String(id))
	}
	id = strings.TrimFunc(id, func(c rune) bool { return c <= ' ' || c == '/' || c == '"' || c == '\'' })
	id, _, _ = strings.Cut(id, "\x00")
	uuid, isUUID := uuidDigits(id)
	if isUUID {
		id = uuid
	}
	for _, c := range id {
		if c >= ' ' && (!isUUID || c != '-') {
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

// uuidDigits takes the wrapping off a UUID, whose hyphens may be anywhere.
func uuidDigits(id string) (string, bool) {
	const digits, urn = 32, "urn:uuid:"
	if len(id) < digits {
		return "", false
	}
	if hasPrefixFold(id, urn) {
		id = id[len(urn):]
	}
	id = strings.Trim(id, "{}()")
	for group := range strings.SplitSeq(id, "-") {
		if !isHex(group) {
			return "", false
		}
	}
	return id, len(id)-strings.Count(id, "-") == digits
}
