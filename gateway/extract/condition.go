package extract

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// Fit says how surely a request meets a condition.
type Fit uint8

const (
	// Never means that no shop would read it so.
	Never Fit = iota
	// Maybe means that some would.
	Maybe
	// Surely means that all would.
	Surely
)

// Wanted is a set of values that a field may have. One that ends in "*" stands
// for all that start with it.
type Wanted struct {
	index            *Index
	prefixes, folded []string
}

// Want makes a Wanted.
func Want(values ...string) Wanted {
	var w Wanted
	exact := map[string]string{}
	for _, text := range values {
		if prefix, ok := strings.CutSuffix(text, "*"); ok {
			w.prefixes = append(w.prefixes, prefix)
			w.folded = append(w.folded, string(appendFolded(nil, prefix)))
		} else {
			exact[text] = text
		}
	}
	w.index = NewIndex(exact)
	return w
}

// At tests the values of s.
func (w Wanted) At(r *Request, s Source) (Fit, error) {
	values, err := r.find(s)
	return w.fitAll(values), err
}

// InArgument tests an argument of one of r's calls.
func (w Wanted) InArgument(r *Request, call Call, argument Path) (Fit, error) {
	r.values = r.values[:0]
	r.findInJSON(gjson.Parse(call.arguments), argument, "", reading{coerce: true})
	values, err := r.found()
	return w.fitAll(values), err
}

func (w Wanted) fitAll(values []value) Fit {
	best, worst := Never, Surely
	for _, v := range values {
		fit := w.fit(v)
		best, worst = max(best, fit), min(worst, fit)
	}
	if best == worst {
		return best
	}
	return min(best, Maybe)
}

func (w Wanted) fit(v value) Fit {
	_, how := w.index.Find(asBytes(v.text))
	plainly := how == Exact || slices.ContainsFunc(w.prefixes, func(p string) bool { return strings.HasPrefix(v.text, p) })
	switch {
	case plainly && !v.stray:
		return Surely
	case plainly, how == Lookalike, v.kind == composite:
		return Maybe
	}
	for _, prefix := range w.folded {
		if strings.HasPrefix(asString(appendFolded(nil, v.text)), prefix) {
			return Maybe
		}
	}
	return Never
}
