package extract

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

var (
	errJSON    = errors.New("the JSON is not valid")
	errTooDeep = fmt.Errorf("%w: JSON may nest %d deep", ErrTooLarge, MaxDepth)
)

// ParseJSON checks doc and returns its root, which shares its memory.
func ParseJSON(doc []byte) (gjson.Result, error) {
	text, err := checkJSON(asString(doc))
	return gjson.Parse(text), err
}

// checkJSON refuses whatever is not strict JSON, since lenient parsers all
// read it differently.
func checkJSON(text string) (string, error) {
	text = strings.TrimPrefix(text, "\ufeff")
	if nestsTooDeep(text) {
		return "", errTooDeep
	}
	if !gjson.Valid(text) {
		return "", errJSON
	}
	return text, nil
}

func nestsTooDeep(text string) bool {
	if strings.Count(text, "{")+strings.Count(text, "[") <= MaxDepth {
		return false
	}
	depth, quoted := 0, false
	for i := 0; i < len(text) && depth <= MaxDepth; i++ {
		switch c := text[i]; {
		case c == '"':
			quoted = !quoted
		case quoted && c == '\\':
			i++
		case !quoted && (c == '{' || c == '['):
			depth++
		case !quoted && (c == '}' || c == ']'):
			depth--
		}
	}
	return depth > MaxDepth
}

// jsonText returns the body if it is JSON, whatever the Content-Type says:
// many shops never look at it. A form, or no body, gives "".
func (r *Request) jsonText() (string, error) {
	if !r.json.done {
		text, err := r.plainBody()
		if err == nil && text != "" && !r.isPlainForm(text) {
			r.json.set(checkJSON(text))
		} else {
			r.json.set("", err)
		}
	}
	return r.json.value, r.json.err
}

// isPlainForm reports whether body is sent as a form, and starts in a way that
// not even a lenient parser takes for JSON.
func (r *Request) isPlainForm(body string) bool {
	switch first := body[0]; r.bodyType() {
	case formBody, untypedBody:
		return digitValue(first) < 36 || first == '_' || first == '%'
	case multipartBody:
		return strings.HasPrefix(strings.TrimSpace(body), "--")
	default:
		return false
	}
}

// Text returns a string's value, or anything else as it was written, so that
// long numbers stay exact.
func Text(node gjson.Result) string {
	if node.Type == gjson.String {
		return node.Str
	}
	return node.Raw
}

// reading says how to follow a Path through JSON.
type reading struct {
	exact  bool // the shop wrote it: names are exact
	coerce bool // GraphQL takes one value for a list of one
	stray  bool // the source names another place than this
}

// findInJSON adds the values that path leads to from node.
func (r *Request) findInJSON(node gjson.Result, path Path, position string, how reading) {
	switch {
	case node.Type == gjson.Null:
	case len(path) == 0:
		r.add(value{text: Text(node), position: position, kind: kindOf(node), stray: how.stray})
	case path[0].key == "" && !node.IsArray() && (how.coerce || !node.IsObject()):
		r.findInJSON(node, path[1:], r.indexed(position, 0), how)
	case !how.exact && !fits(path[0], node):
		if !how.stray {
			r.add(value{position: position, kind: composite})
		}
	default:
		r.findInChildren(node, path, position, how)
	}
}

func (r *Request) findInChildren(node gjson.Result, path Path, position string, how reading) {
	next, before := path[0], len(r.values)
	eachChild(node, func(i int, key string, child gjson.Result) bool {
		switch {
		case next.isList():
			// Elements that give no value take no memory.
			mark, count := len(r.text), len(r.values)
			if r.findInJSON(child, path[1:], r.indexed(position, i), how); count == len(r.values) {
				r.text = r.text[:mark]
			}
		case next.selects(node, i, key):
			r.findInJSON(child, path[1:], position, how)
		case !how.exact && sameName(key, next.key):
			stray := how
			stray.stray = true
			r.findInJSON(child, path[1:], position, stray)
		}
		return len(r.values) <= MaxValues
	})
	if next.isList() && len(path) == 1 {
		for i := range r.values[before:] {
			r.values[before+i].byOrder = true
		}
	}
}

// fits reports whether node has the shape that s expects. Shops differ on a
// list in place of an object, on the reverse, and on JSON inside a string.
func fits(s step, node gjson.Result) bool {
	switch {
	case s.key == "":
		return node.IsArray()
	case node.IsArray():
		return s.isList() || s.index >= 0
	}
	return !strings.ContainsAny(node.Str, "{[")
}

func kindOf(node gjson.Result) kind {
	switch node.Type {
	case gjson.String:
		return plain
	case gjson.Number:
		return number
	case gjson.JSON:
		return composite
	default:
		return boolean
	}
}

// explainsAbsence reports whether a cart without values for s says so itself,
// with an empty list or with lines whose id is null. Otherwise s is mistyped,
// or the shop answered with an error.
func (s Source) explainsAbsence(root gjson.Result) bool {
	for _, p := range s.places {
		for length := range len(p.path) + 1 {
			for _, node := range p.path[:length].Select(root) {
				inList := slices.ContainsFunc(p.path[:length], step.isList)
				if node.IsArray() && len(node.Array()) == 0 || node.Raw == "null" && inList {
					return true
				}
			}
		}
	}
	return false
}
