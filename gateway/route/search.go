package route

import (
	"slices"
	"strings"
	"sync"
	"unsafe"

	"stockgate/gateway/extract"
)

// search holds the patterns that one request's path matches.
type search struct {
	req         *extract.Request
	hits        []hit // in the order of the routes
	err         error
	hasGuarded  bool
	verbatim    bool // the path has one reading, which is how it is written
	endsInSlash bool
	readings    int

	matched []match // guarded routes
	open    []match // the others
	wrong   []match // guarded routes, but for the method
	calls   []routedCall
	claimed [extract.MaxCalls]bool

	segments reading
	folded   []byte
}

// hit is a pattern that matches one reading of the path.
type hit struct {
	*pattern
	path    reading
	reading int
	fit     extract.Fit
	// stretched is a match on more than spelling: "/a.json" or "/a/{rest...}"
	// for "/a".
	stretched bool
}

// routedCall is a GraphQL call that a route matches.
type routedCall struct {
	call  int
	route *route
}

var searches = sync.Pool{New: func() any { return new(search) }}

func (t *Table) search(req *extract.Request) *search {
	s := searches.Get().(*search)
	s.start(t, req)
	return s
}

// start collects the hits of req.
func (s *search) start(t *Table, req *extract.Request) {
	*s = search{hits: s.hits[:0], matched: s.matched[:0], open: s.open[:0], wrong: s.wrong[:0], calls: s.calls[:0], segments: s.segments, folded: s.folded}
	_, target, _ := req.Target()
	path := unsafe.String(unsafe.SliceData(target), len(target)) // used during the search only
	s.req, s.endsInSlash = req, strings.HasSuffix(path, "/")
	if s.verbatim = isPlain(path); s.verbatim {
		s.segments = appendSegments(s.segments[:0], path)
		s.collect(&t.root, s.segments, 0)
	} else {
		all, err := readings(path)
		if t.guarded {
			s.err = err
		}
		s.verbatim = len(all) == 1 && isVerbatim(path)
		for _, one := range all {
			s.collect(&t.root, one, 0)
			s.readings++
		}
	}
	if len(s.hits) > 1 {
		slices.SortStableFunc(s.hits, func(a, b hit) int { return a.route.index - b.route.index })
	}
}

func (s *search) addHit(p *pattern, path reading, stretched bool) {
	fit := extract.Maybe
	if s.verbatim && !stretched && p.spelledAs(path, s.endsInSlash) {
		fit = extract.Surely
	}
	s.hits = append(s.hits, hit{p, path, s.readings, fit, stretched})
	s.hasGuarded = s.hasGuarded || p.route.guarded
}

// bind gives the request the variables of every reading that the route
// matches, so that readings which disagree on one show as a conflict.
func (s *search) bind(index int) {
	s.req.ClearPath()
	for _, h := range s.hits {
		if h.route.index != index {
			continue
		}
		h.bind(s.req, h.path)
		if h.fit == extract.Surely && h.takes(s.req.HTTP.Header.Method()) == extract.Surely {
			s.req.ClearPath()
			h.bind(s.req, h.path)
			return
		}
	}
}
