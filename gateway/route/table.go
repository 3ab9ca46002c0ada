// Package route finds the route that a request belongs to.
//
// The first match wins, with one exception: a request that some shop could take
// for a guarded route only gets past it if every shop would take it for an
// earlier one.
package route

import (
	"errors"
	"fmt"
	"slices"

	"stockgate/gateway/extract"
	"stockgate/internal/setting"
)

// Rule is one route of a Table.
type Rule struct {
	Match Match
	// Guarded says that the route reserves or moves stock.
	Guarded bool
}

// ErrSeveral means that a request names more than one guarded route, which
// Table.All lists. Checking only the first would let the others through.
var ErrSeveral = errors.New("the request asks for several protected actions at once; send them one at a time")

// MethodError means that a guarded path was asked for with another method.
// Many shops would serve it all the same.
type MethodError struct {
	// Allow is the value of the Allow header.
	Allow string
}

func (e *MethodError) Error() string { return "the method is not allowed; use " + e.Allow }

// Table holds routes in order. It never changes, so it is safe to share.
type Table struct {
	root    node
	guarded bool
}

// NewTable validates rules.
func NewTable(rules []Rule) (*Table, error) {
	table := &Table{}
	var open []*pattern // they take all that they match, and guard nothing
	for i, rule := range rules {
		r := &route{index: i, guarded: rule.Guarded}
		patterns, err := rule.Match.patterns(r)
		if err == nil {
			err = r.setConditions(rule.Match)
		}
		if err == nil && r.guarded {
			err = checkReachable(patterns, open)
		}
		if err != nil {
			return nil, setting.Under(fmt.Sprintf("[%d].match", i), err)
		}
		if !r.guarded && !r.isConditional() && len(r.hosts) == 0 {
			open = append(open, patterns...)
		}
		for _, p := range patterns {
			table.root.insert(p)
		}
		table.guarded = table.guarded || r.guarded
	}
	return table, nil
}

func checkReachable(patterns, earlier []*pattern) error {
	for _, p := range patterns {
		for _, e := range earlier {
			if e.covers(p) && e.coversMethods(p) {
				return fmt.Errorf("%q would protect nothing, since the earlier %q takes its requests; move this route above that one", p.text, e.text)
			}
		}
	}
	return nil
}

// Find returns the index of req's route, or -1, and binds its path variables.
// With an error, the index is that of the guarded route in question, if any.
func (t *Table) Find(req *extract.Request) (index int, err error) {
	s := t.search(req)
	defer searches.Put(s)
	index, err = s.choose()
	s.bind(index)
	if err == nil && len(s.matched) > 1 {
		err = ErrSeveral
	}
	return index, err
}

// All appends every guarded route that req names. Routes on GraphQL fields come
// last, once for each call and in the order of the calls.
func (t *Table) All(req *extract.Request, dst []int) ([]int, error) {
	s := t.search(req)
	defer searches.Put(s)
	if _, err := s.choose(); err != nil {
		return dst, err
	}
	for _, m := range s.matched {
		if len(m.route.fields) == 0 {
			dst = append(dst, m.route.index)
		}
	}
	slices.SortStableFunc(s.calls, func(a, b routedCall) int { return a.call - b.call })
	for _, c := range s.calls {
		if slices.ContainsFunc(s.matched, func(m match) bool { return m.route == c.route }) {
			dst = append(dst, c.route.index)
		}
	}
	return dst, nil
}

// Bind gives req the path variables of a route that All returned.
func (t *Table) Bind(req *extract.Request, index int) {
	s := t.search(req)
	defer searches.Put(s)
	s.bind(index)
}
