package route

import (
	"errors"
	"math/bits"
	"net/url"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"stockgate/gateway/extract"
)

// reading is a path as one shop would see it: decoded segments, none empty.
type reading []string

// habits are the things that some servers do to a path and others do not. A
// path is read once for each combination of those that could change it.
type habits uint16

const (
	decodesTwice   habits = 1 << iota // behind a proxy that decodes
	decodesFirst                      // %2F separates segments
	decodesDots                       // only %2E is decoded first, as in browsers
	endsEarly                         // at "#", "?" or NUL
	endsAtParams                      // at the first ";"
	dropsParams                       // ";x=y" of each segment
	takesBackslash                    // for a slash
	resolvesDots                      // "." and ".."
	countsEmpty                       // ".." removes the empty segment in "a//.."
	takesAuthority                    // "//host/path"
	dropsScript                       // "/index.php/path"
)

// The limits on reading one path.
const (
	maxHabits      = 8
	maxReadingSize = 256 << 10 // all readings together
)

var errPath = errors.New("the path can be read in too many ways")

// isPlain reports whether no habit could change path.
func isPlain(path string) bool {
	for i := range len(path) {
		switch path[i] {
		case '%', ';', '\\', '#', 0:
			return false
		case '/':
			if i+1 < len(path) && (path[i+1] == '/' || path[i+1] == '.') {
				return false
			}
		}
	}
	return strings.HasPrefix(path, "/") && !startsWithScript(path)
}

const script = "index.php"

func startsWithScript(path string) bool {
	return len(path) > len(script) && strings.EqualFold(path[1:1+len(script)], script)
}

func appendSegments(dst reading, path string) reading {
	for segment := range strings.SplitSeq(path, "/") {
		if segment != "" {
			dst = append(dst, segment)
		}
	}
	return dst
}

func habitsFor(path string) (found habits) {
	once := unescape(path)
	decoded := unescape(once)
	slashed := strings.ReplaceAll(decoded, `\`, "/")
	dots := strings.Contains("/"+slashed, "/.")
	for _, habit := range []struct {
		habits
		applies bool
	}{
		{decodesTwice, decoded != once},
		{decodesFirst, countStructure(decoded) > countStructure(path)},
		{decodesDots, dots && strings.Count(decoded, ".") > strings.Count(path, ".")},
		{endsEarly, strings.ContainsAny(decoded, "#?\x00")},
		{endsAtParams | dropsParams, strings.Contains(decoded, ";")},
		{takesBackslash, slashed != decoded},
		{resolvesDots, dots},
		{countsEmpty, dots && (strings.Contains(slashed, "//") || strings.Contains(slashed, "/;"))},
		{takesAuthority, strings.HasPrefix(slashed, "//")},
		{dropsScript, strings.Contains(strings.ToLower(decoded), script)},
	} {
		if habit.applies {
			found |= habit.habits
		}
	}
	return found
}

func countStructure(path string) (n int) {
	for i := range len(path) {
		if strings.IndexByte("/\\;#?\x00", path[i]) >= 0 {
			n++
		}
	}
	return n
}

// readings returns the different ways to read a path that is not plain. Past
// the limits it returns only the most thorough one, with errPath.
func readings(path string) ([]reading, error) {
	all := habitsFor(path)
	if count := bits.OnesCount16(uint16(all)); count > maxHabits || len(path)<<count > maxReadingSize {
		return []reading{read(path, all&^(takesAuthority|endsAtParams))}, errPath
	}
	if all == 0 {
		return []reading{read(path, 0)}, nil
	}
	var found []reading
	seen := map[string]bool{}
	for some := all; ; some = (some - 1) & all {
		next := read(path, some)
		key := strings.Join(next, "\xff/")
		if !seen[key] {
			seen[key], found = true, append(found, next)
		}
		if some == 0 {
			return found, nil
		}
	}
}

var encodedDots = strings.NewReplacer("%2e", ".", "%2E", ".")

func read(path string, h habits) reading {
	if h&decodesTwice != 0 {
		path = unescape(path)
	}
	if h&decodesFirst != 0 {
		path = unescape(path)
	} else if h&decodesDots != 0 {
		path = encodedDots.Replace(path)
	}
	if end := strings.IndexAny(path, "#?\x00"); h&endsEarly != 0 && end >= 0 {
		path = path[:end]
	}
	if h&endsAtParams != 0 {
		path, _, _ = strings.Cut(path, ";")
	}
	if h&takesBackslash != 0 {
		path = strings.ReplaceAll(path, `\`, "/")
	}
	if h&takesAuthority != 0 {
		_, path, _ = strings.Cut(strings.TrimLeft(path, "/"), "/")
	}
	segments := h.split(path)
	if h&decodesFirst == 0 {
		for i := range segments {
			segments[i] = unescape(segments[i])
		}
	}
	if h&dropsScript != 0 && len(segments) > 0 && strings.EqualFold(segments[0], script) {
		return segments[1:]
	}
	return segments
}

func (h habits) split(path string) reading {
	segments := make(reading, 0, strings.Count(path, "/")+1)
	for segment := range strings.SplitSeq(path, "/") {
		if h&dropsParams != 0 {
			segment, _, _ = strings.Cut(segment, ";")
		}
		switch {
		case h&resolvesDots != 0 && segment == "..":
			segments = segments[:max(len(segments)-1, 0)]
		case h&resolvesDots != 0 && segment == ".":
		case segment != "" || h&countsEmpty != 0:
			segments = append(segments, segment)
		}
	}
	return slices.DeleteFunc(segments, func(s string) bool { return s == "" })
}

func unescape(s string) string {
	if strings.IndexByte(s, '%') < 0 {
		return s
	}
	return string(extract.AppendUnescaped(make([]byte, 0, len(s)), s, '+'))
}

// appendFolded appends a segment without its letter case, and trimmed as older
// Spring and IIS trim it.
func appendFolded(dst []byte, segment string) []byte {
	for _, c := range strings.TrimFunc(segment, func(c rune) bool { return c <= ' ' || c >= utf8.RuneSelf && unicode.IsSpace(c) }) {
		dst = utf8.AppendRune(dst, extract.FoldRune(c))
	}
	return dst
}

// isVerbatim reports whether path has no doubled slash and no needless escape.
// Express and others compare it undecoded, so "/%61" is not surely "/a".
func isVerbatim(path string) bool {
	for rest := path; ; {
		_, after, found := strings.Cut(rest, "%")
		if !found {
			return strings.HasPrefix(path, "/") && !strings.Contains(path, "//")
		}
		escape := "%" + after[:min(2, len(after))]
		if c := unescape(escape); len(c) != 1 || url.PathEscape(c) == c {
			return false
		}
		rest = after
	}
}
