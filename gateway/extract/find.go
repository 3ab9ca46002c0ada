package extract

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
)

var (
	errTooManyValues = fmt.Errorf("%w: a list may have %d items", ErrTooLarge, MaxValues)
	errNotForm       = errors.New("the Content-Type must be that of a form")
)

// value is one thing that a shop might read for a source.
type value struct {
	text string
	// position is its place in the lists around it: for each, a length byte and
	// a label. Those of one list sort in its order.
	position string
	kind     kind
	stray    bool // it is under another spelling, or in another part of the request
	byOrder  bool // only its order ties it to the other values of its item
	order    int
}

type kind uint8

const (
	plain kind = iota
	number
	boolean
	composite // a list or an object, where one value was expected
)

func (r *Request) add(v value) { r.values = append(r.values, v) }

func (r *Request) labelled(position, label string) string {
	start := len(r.text)
	r.text = append(append(append(r.text, position...), byte(len(label))), label...)
	return asString(r.text[start:])
}

func (r *Request) indexed(position string, i int) string {
	return r.labelled(position, strconv.Itoa(i))
}

// find returns the values of s, which last until the next search.
func (r *Request) find(s Source) ([]value, error) {
	r.values = r.values[:0]
	for i := range s.places {
		if err := r.findAt(&s.places[i]); err != nil {
			return nil, err
		}
	}
	return r.found()
}

func (r *Request) found() ([]value, error) {
	if len(r.values) > MaxValues {
		return nil, errTooManyValues
	}
	return r.values, nil
}

func (r *Request) findAt(p *place) error {
	switch p.part {
	case inQuery, inForm, inJSON:
		return r.findParameter(p)
	case inGraphQL:
		calls, err := r.Calls()
		for i, call := range calls {
			if strings.EqualFold(call.Field, p.path[0].key) {
				r.findInJSON(gjson.Parse(call.arguments), p.path[1:], r.indexed("", i), reading{coerce: true})
			}
		}
		return err
	case inPath:
		for _, f := range r.path {
			if f.name == p.name {
				r.add(value{text: f.value})
			}
		}
	case inHeader:
		r.findHeader(p.name, false)
		for _, name := range r.underscoredHeaders() {
			if sameName(name, p.name) && !strings.EqualFold(name, p.name) && len(r.values) <= MaxValues {
				r.findHeader(name, true)
			}
		}
	case inCookie:
		for name, text := range r.cookies() {
			if sameName(name, p.name) {
				r.add(value{text: text, stray: name != p.name})
			}
		}
	case inConfig:
		r.add(value{text: p.name})
	}
	return nil
}

func (r *Request) findHeader(name string, stray bool) {
	for _, text := range r.HTTP.Header.PeekAll(name) {
		r.add(value{text: asString(text), stray: stray})
	}
}

// findParameter looks in the query, the form and the JSON, whichever of them p
// names: Rails, Laravel, Spring and PHP merge them, each in its own order.
func (r *Request) findParameter(p *place) error {
	query, err := r.queryFields()
	if err != nil {
		return err
	}
	r.findInFields(query, p, p.part != inQuery)
	if p.part == inQuery && r.lacksBody() {
		return nil
	}

	if p.part == inForm && len(r.values) > 0 && r.bodyType() == otherBody && !r.lacksBody() {
		return errNotForm // a shop that ignores the type would prefer the body's value
	}

	form, err := r.formFields()
	if err != nil {
		return err
	}
	r.findInFields(form, p, p.part != inForm)

	if kind := r.bodyType(); p.part != inJSON && kind != jsonBody && kind != untypedBody {
		return nil
	}
	text, err := r.jsonText()
	if errors.Is(err, errJSON) && p.part != inJSON && !r.bodyMayName(p.path[0].key) {
		return nil
	}
	r.findInJSON(gjson.Parse(text), p.path, "", reading{stray: p.part != inJSON})
	return err
}

func (r *Request) lacksBody() bool {
	if r.HTTP.IsBodyStream() {
		return r.NoBody || r.HTTP.Header.ContentLength() == 0
	}
	return r.NoBody || len(r.HTTP.Body()) == 0
}

// bodyMayName reports whether a lenient parser could find key in a body that
// is not valid JSON.
func (r *Request) bodyMayName(key string) bool {
	body, _ := r.plainBody()
	return key == "" || containsFold(body, key) || strings.Contains(body, `\u`) || strings.Contains(body, "\x00")
}

func (r *Request) findInFields(fields []field, p *place, stray bool) {
	count, labels := 0, 0
	for _, f := range fields {
		v, hasLabel, ok := r.follow(f.name, p.path, count)
		if !ok || isPrivate(f.name) != isPrivate(p.name) {
			continue
		}
		if count++; hasLabel {
			labels++
		}
		// Shops number "a[]" differently once there is also an "a[3]".
		if labels != 0 && labels != count {
			v.kind = composite
		}
		v.text = f.value
		v.stray = stray || f.name != p.name && !slices.ContainsFunc(p.path, step.isList)
		if r.add(v); len(r.values) > MaxValues {
			return
		}
	}
}

// follow matches the name of a form field, such as "items[0][id]" or
// "items[0].id", against path. In a list without labels, it is at ordinal.
func (r *Request) follow(name string, path Path, ordinal int) (v value, hasLabel, ok bool) {
	for i, s := range path {
		if !s.isList() {
			if name, ok = cutName(name, s.key); !ok {
				return v, false, false
			}
			continue
		}
		var label string
		switch label, name = cutLabel(name); {
		case label == "":
			v.position, v.byOrder = r.indexed(v.position, ordinal), true
		case len(label) > math.MaxUint8:
			v.kind = composite
		default:
			v.position, hasLabel = r.labelled(v.position, label), true
			v.byOrder = v.byOrder || i == len(path)-1
		}
	}
	if strings.HasPrefix(strings.TrimPrefix(name, "]"), "[") {
		v.kind = composite
		return v, hasLabel, true
	}
	return v, hasLabel, endsName(name)
}

// cutLabel removes a leading "[label]" or ".3".
func cutLabel(name string) (label, rest string) {
	name = strings.TrimPrefix(name, "]")
	if inner, ok := strings.CutPrefix(name, "["); ok {
		label, rest, _ = strings.Cut(inner, "]")
		return label, rest
	}
	if inner, ok := strings.CutPrefix(name, "."); ok {
		label = inner[:countDigits(inner, 10)]
		return label, inner[len(label):]
	}
	return "", name
}
