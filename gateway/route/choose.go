package route

import (
	"slices"
	"strings"

	"stockgate/gateway/extract"
)

// match is a route that a request meets, by the best of its hits.
type match struct {
	hit
	method, conditions extract.Fit
}

func (m match) isSure() bool { return min(m.fit, m.method, m.conditions) == extract.Surely }

// methodOverride is where frameworks let a request name another method. The
// query source also looks in the form and the JSON.
var methodOverride, _ = extract.ParseSource(
	"header:X-HTTP-Method-Override | header:X-HTTP-Method | header:X-Method-Override | query:_method")

// choose goes through the routes in order, and returns the request's.
func (s *search) choose() (int, error) {
	if s.err != nil {
		return -1, s.err
	}
	for rest := s.hits; len(rest) > 0; {
		var m match
		m, rest = s.nextRoute(rest)
		if m.route.guarded {
			if err := s.tryGuarded(m); err != nil {
				return m.route.index, err
			}
		} else if s.tryOpen(m) && !s.hasGuarded && s.readings <= 1 {
			break
		}
	}
	if len(s.matched) > 1 && slices.ContainsFunc(s.matched, func(m match) bool { return m.isSure() && !m.route.isConditional() }) {
		s.matched = slices.DeleteFunc(s.matched, func(m match) bool { return m.stretched })
	}
	if len(s.matched) > 0 {
		return s.matched[0].route.index, nil
	}
	for _, m := range s.wrong {
		if !s.req.HTTP.Header.IsOptions() && !s.isNamed(m) {
			return m.route.index, &MethodError{Allow: s.allowed()}
		}
	}
	return s.openRoute(), nil
}

// nextRoute takes the hits of one route off the front.
func (s *search) nextRoute(hits []hit) (best match, rest []hit) {
	method, r := s.req.HTTP.Header.Method(), hits[0].route
	for ; len(hits) > 0 && hits[0].route == r; hits = hits[1:] {
		m := match{hit: hits[0], method: hits[0].takes(method)}
		if best.pattern == nil || m.method > best.method || m.method == best.method && m.fit > best.fit {
			best = m
		}
	}
	return best, hits
}

func (s *search) tryOpen(m match) bool {
	if m.method == extract.Never {
		return false
	}
	var err error
	m.conditions, err = s.meets(m.route, min(m.fit, m.method) == extract.Surely)
	// What cannot be read is the shop's to refuse, where nothing is at stake.
	if err != nil || m.conditions == extract.Never {
		return false
	}
	s.open = append(s.open, m)
	return true
}

func (s *search) tryGuarded(m match) error {
	if taken, err := s.isTaken(m); taken || err != nil {
		return err
	}
	var err error
	m.conditions, err = s.meets(m.route, min(m.fit, m.method) == extract.Surely)
	if err != nil || m.conditions == extract.Never {
		return err
	}
	if m.method == extract.Never {
		if m.method, err = s.overridesTo(m.route); err != nil {
			return err
		}
	}
	if m.method == extract.Never {
		s.wrong = append(s.wrong, m)
	} else {
		s.matched = append(s.matched, m)
	}
	return nil
}

// isTaken reports whether the request surely belongs to a route before m.
func (s *search) isTaken(m match) (bool, error) {
	taken := false
	for _, earlier := range s.open {
		// A GraphQL route takes its calls, never the whole request.
		if earlier.isSure() && len(earlier.route.fields) == 0 && (m.method != extract.Never || earlier.names(m.pattern)) {
			if taken = true; len(earlier.methods) == 0 {
				return true, nil
			}
		}
	}
	for _, earlier := range s.matched {
		if earlier.isSure() && earlier.route.decides(m.route) {
			if taken = true; len(earlier.methods) == 0 {
				return true, nil
			}
		}
	}
	if !taken {
		return false, nil
	}
	overridden, err := s.overridesTo(m.route)
	return overridden == extract.Never, err
}

// overridesTo is Maybe if the request names a method of r besides its own.
func (s *search) overridesTo(r *route) (extract.Fit, error) {
	var last *pattern
	for _, h := range s.hits {
		if h.route != r || h.pattern == last {
			continue
		}
		last = h.pattern
		if fit, err := h.override.At(s.req, methodOverride); fit != extract.Never || err != nil {
			return min(fit, extract.Maybe), err
		}
	}
	return extract.Never, nil
}

// names reports whether p is about the path of guarded, and is not just a
// catch-all above it.
func (p *pattern) names(guarded *pattern) bool {
	return !p.subtree || !p.covers(guarded) || guarded.covers(p)
}

// isNamed reports whether a route expects this method on the path of wrong.
func (s *search) isNamed(wrong match) bool {
	return slices.ContainsFunc(s.open, func(m match) bool {
		samePath := m.covers(wrong.pattern) && wrong.covers(m.pattern)
		return len(m.methods) > 0 && m.names(wrong.pattern) && len(m.route.fields) == 0 &&
			m.conditions == extract.Surely && (m.fit == extract.Surely || samePath)
	})
}

func (s *search) allowed() string {
	var methods []string
	for _, h := range s.hits {
		if h.route.guarded || h.names(s.wrong[0].pattern) {
			methods = append(methods, h.methods...)
		}
	}
	slices.Sort(methods)
	return strings.Join(slices.Compact(methods), ", ")
}

// openRoute is the first match, unless that is a catch-all which another
// reading of the path escapes: "/static/../login" is for the limits of "/login".
func (s *search) openRoute() int {
	if len(s.open) == 0 {
		return -1
	}
	first := s.open[0]
	for _, m := range s.open[1:] {
		if first.subtree && !m.subtree && !slices.ContainsFunc(s.hits, func(h hit) bool {
			return h.route == first.route && h.reading == m.reading
		}) {
			return m.route.index
		}
	}
	return first.route.index
}
