package extract

import (
	"fmt"
	"slices"
	"strings"
)

// Source says where a request carries a value, such as "query:sku". Several
// names for one value are joined with "|".
type Source struct {
	text   string
	places []place
}

type place struct {
	part part
	name string
	path Path
}

type part uint8

const (
	inQuery part = iota
	inForm
	inJSON
	inGraphQL
	inPath
	inHeader
	inCookie
	inConfig
)

var parts = map[string]part{
	"query": inQuery, "form": inForm, "json": inJSON, "graphql": inGraphQL,
	"path": inPath, "header": inHeader, "cookie": inCookie, "fixed": inConfig,
}

// ParseSource parses a Source.
func ParseSource(text string) (Source, error) {
	source := Source{text: text}
	for one := range strings.SplitSeq(text, "|") {
		prefix, name, _ := strings.Cut(one, ":")
		part, known := parts[strings.TrimSpace(prefix)]
		next := place{part: part, name: strings.TrimSpace(name)}
		if !known || next.name == "" {
			return Source{}, fmt.Errorf("%q is not a source; write query:, path:, form:, header:, cookie:, json:, graphql: or fixed: and a name, such as query:sku", text)
		}
		if part <= inGraphQL {
			var err error
			if next.path, err = ParsePath(next.name); err != nil {
				return Source{}, err
			}
		}
		if part == inGraphQL && (len(next.path) < 2 || next.path[0].isList()) {
			return Source{}, fmt.Errorf("%q names no argument; write graphql:FIELD.ARGUMENT, such as graphql:addItem.id", text)
		}
		source.places = append(source.places, next)
	}
	return source, nil
}

func (s Source) String() string { return s.text }

// IsZero reports whether s was never parsed. It finds nothing.
func (s Source) IsZero() bool { return s.places == nil }

// PathNames lists the path variables that s reads.
func (s Source) PathNames() []string {
	var names []string
	for _, p := range s.places {
		if p.part == inPath {
			names = append(names, p.name)
		}
	}
	return names
}

// NeedsBody reports whether s names a place in the body.
func (s Source) NeedsBody() bool {
	return slices.ContainsFunc(s.places, func(p place) bool {
		return p.part == inForm || p.part == inJSON || p.part == inGraphQL
	})
}

// Value returns the one value of s, or nil when there is none. The caller must
// not change it.
func (s Source) Value(r *Request) ([]byte, error) {
	values, err := r.find(s)
	if err != nil || len(values) == 0 {
		return nil, err
	}
	for _, v := range values {
		if v.kind == composite {
			return nil, s.notSingle()
		}
		if v.text != values[0].text {
			return nil, s.conflict()
		}
	}
	return asBytes(values[0].text), nil
}

func (s Source) conflict() error { return fmt.Errorf("%s has conflicting values", s.text) }

func (s Source) notSingle() error {
	return fmt.Errorf("%s must be text or a number, in the expected place", s.text)
}
