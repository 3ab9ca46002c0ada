package route

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/valyala/fasthttp"

	"stockgate/gateway/extract"
)

// pattern is one "[METHOD ]/path" of a route.
type pattern struct {
	route    *route
	text     string
	methods  []string       // none means all
	override extract.Wanted // the same, for a method override
	segments []segment
	subtree  bool   // it also matches whatever is below its segments
	rest     string // the variable for that part, if there is one
	slash    bool   // it ends in "/{$}"
}

// segment has a literal or a variable.
type segment struct {
	literal  string // decoded
	folded   string
	variable string
}

var variableSyntax = regexp.MustCompile(`^\{([A-Za-z_]\w*)(\.\.\.)?\}$`)

func parsePattern(text string, methods []string) (*pattern, error) {
	p := &pattern{text: text, methods: methods}
	words := strings.Fields(text)
	if len(words) == 2 && !strings.HasPrefix(words[0], "/") {
		if err := checkMethod(words[0]); err != nil {
			return nil, err
		}
		p.methods, words = words[:1], words[1:]
	}
	if len(words) != 1 || words[0][0] != '/' {
		return nil, fmt.Errorf("%q is not a pattern; write [METHOD ]/path, such as POST /api/buy, and a host under the key host", text)
	}
	if strings.ContainsAny(words[0], `?#;\`) {
		return nil, fmt.Errorf("%q has more than a path; match a query as {path: /buy, query: {name: value}}", text)
	}
	if p.override = extract.Want(p.methods...); len(p.methods) == 0 {
		p.override = extract.Want("*")
	}
	parts := strings.Split(words[0][1:], "/")
	for i, part := range parts {
		if err := p.add(part, i == len(parts)-1); err != nil {
			return nil, fmt.Errorf("%q %w", text, err)
		}
	}
	return p, nil
}

func (p *pattern) add(part string, last bool) error {
	variable := variableSyntax.FindStringSubmatch(part)
	switch {
	case last && part == "":
		p.subtree = true
	case last && part == "{$}":
		p.slash = true
	case variable != nil && slices.ContainsFunc(p.segments, func(s segment) bool { return s.variable == variable[1] }):
		return fmt.Errorf("has {%s} twice; rename one", variable[1])
	case variable != nil && variable[2] == "":
		p.segments = append(p.segments, segment{variable: variable[1]})
	case variable != nil && last:
		p.subtree, p.rest = true, variable[1]
	case strings.ContainsAny(part, "{}*"), strings.HasPrefix(part, ":"):
		return fmt.Errorf("has the segment %q; write a whole segment as {name}, or the end of the path as {rest...}", part)
	case part == "" || part == "." || part == "..":
		return fmt.Errorf("has the segment %q; write the plain path, and its other spellings match too", part)
	default:
		literal := unescape(part)
		p.segments = append(p.segments, segment{literal: literal, folded: string(appendFolded(nil, literal))})
	}
	return nil
}

// takes tests a request's method. HEAD only stands for GET where nothing is
// reserved, so that a link preview buys nothing.
func (p *pattern) takes(method []byte) extract.Fit {
	fit := extract.Never
	for _, m := range p.methods {
		if m == string(method) || !p.route.guarded && m == fasthttp.MethodGet && string(method) == fasthttp.MethodHead {
			return extract.Surely
		}
		if len(m) == len(method) && strings.EqualFold(m, string(method)) {
			fit = extract.Maybe
		}
	}
	if len(p.methods) == 0 {
		return extract.Surely
	}
	return fit
}

// spelledAs reports whether a path that matches p does so to the letter.
func (p *pattern) spelledAs(path reading, endsInSlash bool) bool {
	for i, s := range p.segments {
		if s.variable == "" && s.literal != path[i] {
			return false
		}
	}
	if p.subtree {
		return len(path) > len(p.segments) || endsInSlash
	}
	return endsInSlash == p.slash
}

// covers reports whether p matches every path that other does.
func (p *pattern) covers(other *pattern) bool {
	if len(p.segments) > len(other.segments) || !p.subtree && (other.subtree || len(p.segments) < len(other.segments)) {
		return false
	}
	for i, s := range p.segments {
		if s.variable == "" && s.folded != other.segments[i].folded {
			return false
		}
	}
	return true
}

func (p *pattern) coversMethods(other *pattern) bool {
	return len(p.methods) == 0 ||
		len(other.methods) > 0 && !slices.ContainsFunc(other.methods, func(m string) bool { return !slices.Contains(p.methods, m) })
}

func (p *pattern) bind(req *extract.Request, path reading) {
	for i, s := range p.segments {
		if s.variable != "" {
			req.BindPath(s.variable, path[i])
		}
	}
	if p.rest != "" {
		req.BindPath(p.rest, path[len(p.segments):]...)
	}
}
