package route

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"stockgate/gateway/extract"
	"stockgate/internal/setting"
)

// Match is the `match:` key. Its short form is one path. A request matches
// when it meets every key, and any value of a key's list.
type Match struct {
	// Path holds patterns: "[METHOD ]/path".
	Path extract.Texts `yaml:"path"`
	// Method is for the patterns that name none.
	Method extract.Texts            `yaml:"method"`
	Host   extract.Texts            `yaml:"host"`
	Query  map[string]extract.Texts `yaml:"query"`
	Form   map[string]extract.Texts `yaml:"form"`
	JSON   map[string]extract.Texts `yaml:"json"`
	Header map[string]extract.Texts `yaml:"header"`
	// GraphQL names top-level fields, and Arguments their values.
	GraphQL   extract.Texts            `yaml:"graphql"`
	Arguments map[string]extract.Texts `yaml:"arguments"`

	short bool
}

// UnmarshalYAML reads the short or the long form.
func (m *Match) UnmarshalYAML(unmarshal func(any) error) error {
	var pattern string
	if unmarshal(&pattern) == nil {
		*m = Match{Path: extract.Texts{pattern}, short: true}
		return nil
	}
	type long Match
	return unmarshal((*long)(m))
}

// String gives the patterns, and the GraphQL fields if there are any.
func (m Match) String() string {
	return strings.Join(slices.Concat(m.Method, m.Path, m.GraphQL), " ")
}

// NeedsBody reports whether matching takes the request's body.
func (m Match) NeedsBody() bool { return len(m.Form)+len(m.JSON)+len(m.GraphQL) > 0 }

// CheckNames returns an error unless a pattern has each of these variables.
func (m Match) CheckNames(names []string) error {
	for _, name := range names {
		if !slices.ContainsFunc(m.Path, func(p string) bool {
			return strings.Contains(p, "{"+name+"}") || strings.Contains(p, "{"+name+"...}")
		}) {
			return fmt.Errorf("path:%s is not in the route's path %q; put {%s} where the value is", name, m.String(), name)
		}
	}
	return nil
}

var methodSyntax = regexp.MustCompile(`^[A-Z][A-Z-]*$`)

func checkMethod(method string) error {
	if !methodSyntax.MatchString(method) {
		return fmt.Errorf("%q is not a method; write one in capitals, such as POST", method)
	}
	return nil
}

func (m Match) patterns(of *route) ([]*pattern, error) {
	if len(m.Path) == 0 {
		return nil, errors.New("has no path; write one like POST /api/buy, or /{rest...} for all")
	}
	for _, method := range m.Method {
		if err := checkMethod(method); err != nil {
			return nil, setting.Under("method", err)
		}
	}
	var patterns []*pattern
	for _, text := range m.Path {
		p, err := parsePattern(text, m.Method)
		if err != nil && m.short {
			return nil, err
		}
		if err != nil {
			return nil, setting.Under("path", err)
		}
		p.route = of
		patterns = append(patterns, p)
	}
	return patterns, nil
}
