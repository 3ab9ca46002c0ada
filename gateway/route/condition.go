package route

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"stockgate/gateway/extract"
	"stockgate/internal/setting"
)

// route is a compiled Rule, less its patterns.
type route struct {
	index      int
	guarded    bool
	hosts      []string
	conditions []condition
	fields     []string // of GraphQL
	arguments  []argument
}

type condition struct {
	source extract.Source
	wanted extract.Wanted
}

type argument struct {
	path   extract.Path
	wanted extract.Wanted
}

var (
	hostSyntax  = regexp.MustCompile(`^((\*\.)?[a-z0-9_-]+(\.[a-z0-9_-]+)*|\[[0-9a-f:.]+\])$`)
	fieldSyntax = regexp.MustCompile(`^[A-Za-z_]\w*$`)
	errNoValue  = errors.New(`has no value; write the one to match, or "*" for any`)
)

func (r *route) setConditions(m Match) error {
	for _, host := range m.Host {
		if !hostSyntax.MatchString(strings.ToLower(host)) {
			return setting.Errorf("host", "%q is not a host; write one like shop.example or *.shop.example, with no port", host)
		}
		r.hosts = append(r.hosts, strings.ToLower(host))
	}
	// The cheapest come first, so that they can rule a request out unread.
	for _, part := range []struct {
		name   string
		values map[string]extract.Texts
	}{{"header", m.Header}, {"query", m.Query}, {"form", m.Form}, {"json", m.JSON}} {
		for _, name := range slices.Sorted(maps.Keys(part.values)) {
			source, err := extract.ParseSource(part.name + ":" + name)
			if err = errors.Join(err, checkValues(part.values[name])); err != nil {
				return setting.Under(part.name+"."+name, err)
			}
			r.conditions = append(r.conditions, condition{source, extract.Want(part.values[name]...)})
		}
	}
	return r.setGraphQL(m)
}

func checkValues(values extract.Texts) error {
	if len(values) == 0 || slices.Contains(values, "") {
		return errNoValue
	}
	return nil
}

func (r *route) setGraphQL(m Match) error {
	for _, field := range m.GraphQL {
		if !fieldSyntax.MatchString(field) {
			return setting.Under("graphql", fmt.Errorf("%q is not a field; write the name of a top-level one, such as addItemToOrder", field))
		}
	}
	if r.fields = m.GraphQL; len(m.Arguments) > 0 && len(r.fields) == 0 {
		return setting.Errorf("arguments", "belong to a GraphQL field; name it with graphql")
	}
	for _, name := range slices.Sorted(maps.Keys(m.Arguments)) {
		path, err := extract.ParsePath(name)
		if err = errors.Join(err, checkValues(m.Arguments[name])); err != nil {
			return setting.Under("arguments."+name, err)
		}
		r.arguments = append(r.arguments, argument{path, extract.Want(m.Arguments[name]...)})
	}
	return nil
}

func (r *route) isConditional() bool { return len(r.conditions)+len(r.fields) > 0 }

// decides reports whether r looks at everything that later does, so that a
// request which surely is r's has nothing left for later.
func (r *route) decides(later *route) bool {
	if !r.isConditional() {
		return true
	}
	for _, c := range later.conditions {
		if !slices.ContainsFunc(r.conditions, func(own condition) bool { return own.source.String() == c.source.String() }) {
			return false
		}
	}
	return len(r.fields)+len(later.fields) == 0
}

// meets tests everything but the path and the method. With claim set, the
// GraphQL calls that surely are r's become unavailable to later routes.
func (s *search) meets(r *route, claim bool) (extract.Fit, error) {
	fit := r.onHost(s.req)
	for i := 0; i < len(r.conditions) && fit != extract.Never; i++ {
		one, err := r.conditions[i].wanted.At(s.req, r.conditions[i].source)
		if err != nil {
			return extract.Never, err
		}
		fit = min(fit, one)
	}
	if len(r.fields) == 0 || fit == extract.Never {
		return fit, nil
	}
	calls, err := s.req.Calls()
	best := extract.Never
	for i := 0; i < len(calls) && err == nil; i++ {
		if s.claimed[i] {
			continue
		}
		var one extract.Fit
		one, err = r.makesCall(s.req, calls[i])
		best, s.claimed[i] = max(best, one), claim && min(fit, one) == extract.Surely
		if one != extract.Never {
			s.calls = append(s.calls, routedCall{i, r})
		}
	}
	return min(fit, best), err
}

func (r *route) makesCall(req *extract.Request, call extract.Call) (extract.Fit, error) {
	if !slices.ContainsFunc(r.fields, func(field string) bool { return strings.EqualFold(field, call.Field) }) {
		return extract.Never, nil
	}
	fit := extract.Surely
	for _, a := range r.arguments {
		one, err := a.wanted.InArgument(req, call, a.path)
		if err != nil {
			return extract.Never, err
		}
		fit = min(fit, one)
	}
	return fit, nil
}

// onHost tests every place that a shop may take its host from.
func (r *route) onHost(req *extract.Request) extract.Fit {
	if len(r.hosts) == 0 {
		return extract.Surely
	}
	var yes, no bool
	note := func(host []byte) {
		named := r.hasHost(host)
		yes, no = yes || named, no || !named
	}
	note(req.HTTP.Header.Host())
	if host, _, _ := req.Target(); host != nil {
		note(host)
	}
	for _, line := range req.HTTP.Header.PeekAll("X-Forwarded-Host") {
		for host := range bytes.SplitSeq(line, []byte(",")) {
			note(host)
		}
	}
	for _, line := range req.HTTP.Header.PeekAll("Forwarded") {
		for pair := range bytes.FieldsFuncSeq(line, func(c rune) bool { return c == ',' || c == ';' }) {
			if name, host, _ := bytes.Cut(bytes.TrimSpace(pair), []byte("=")); bytes.EqualFold(name, []byte("host")) {
				note(host)
			}
		}
	}
	switch {
	case !yes:
		return extract.Never
	case no:
		return extract.Maybe
	}
	return extract.Surely
}

func (r *route) hasHost(host []byte) bool {
	host = bytes.Trim(host, "\" \t")
	if colon := bytes.LastIndexByte(host, ':'); colon > bytes.LastIndexByte(host, ']') {
		host = host[:colon]
	}
	host = bytes.TrimRight(host, ".")
	for _, want := range r.hosts {
		name := host
		if suffix, wild := strings.CutPrefix(want, "*"); wild && len(host) > len(suffix) {
			want, name = suffix, host[len(host)-len(suffix):]
		}
		if bytes.EqualFold(name, []byte(want)) {
			return true
		}
	}
	return false
}
