package route

import (
	"errors"

	"stockgate/gateway/extract"
)

// Reachable lists the guarded routes that a shop could take req for: those
// that it names or, where that cannot be told, all that its path matches.
func (t *Table) Reachable(req *extract.Request) []int {
	indexes, err := t.All(req, nil)
	if err == nil {
		return indexes
	}
	s := t.search(req)
	defer searches.Put(s)
	for _, h := range s.hits {
		if h.route.guarded {
			indexes = append(indexes, h.route.index)
		}
	}
	return indexes
}

// OverridesMethod reports whether req may name a method besides its own.
func OverridesMethod(req *extract.Request) bool {
	method, err := methodOverride.Value(req)
	return method != nil || err != nil && !errors.Is(err, extract.ErrNoBody)
}
