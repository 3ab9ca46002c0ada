package config

import (
	"cmp"
	"encoding"
	"errors"
	"maps"
	"math"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/goccy/go-yaml"

	"stockgate/internal/setting"
	"stockgate/internal/suggest"
	"stockgate/stockd/stock"
)

// bind stores the node in target. The library's decoder is not used because it
// respells scalars, truncates fractions and cannot tell a variable from its value.
func (n *node) bind(target reflect.Value) error {
	switch custom := target.Addr().Interface().(type) {
	case yaml.InterfaceUnmarshaler:
		return n.bindForms(custom)
	case encoding.TextUnmarshaler:
		if n.shape != scalar {
			return n.mismatch("one value")
		}
		return setting.Under(n.path, custom.UnmarshalText([]byte(n.text)))
	}
	switch target.Kind() {
	case reflect.Pointer:
		target.Set(reflect.New(target.Type().Elem()))
		return n.bind(target.Elem())
	case reflect.Interface:
		if value := n.untyped(); value != nil {
			target.Set(reflect.ValueOf(value))
		}
		return nil
	case reflect.Struct:
		return n.bindStruct(target)
	case reflect.Map:
		return n.bindMap(target)
	case reflect.Slice:
		return n.bindList(target)
	default:
		return n.bindScalar(target)
	}
}

// bindForms binds a type that tries a short and a long form in turn. When none
// fits, the mistake that matters is the one inside the form that was meant.
func (n *node) bindForms(custom yaml.InterfaceUnmarshaler) error {
	var (
		wanted []string
		inside error
		fitted bool
	)
	err := custom.UnmarshalYAML(func(into any) error {
		err := n.bind(reflect.ValueOf(into).Elem())
		if wrong, ok := errors.AsType[*shapeError](err); ok && wrong.node == n {
			wanted = append(wanted, wrong.wanted)
		} else if err != nil {
			inside = err
		}
		fitted = err == nil
		return err
	})
	switch {
	case err == nil:
		return nil
	case fitted || (inside == nil && wanted == nil):
		return setting.Under(n.path, err)
	case inside != nil:
		return inside
	default:
		return n.mismatch(strings.Join(slices.Compact(wanted), ", or "))
	}
}

func (n *node) bindStruct(target reflect.Value) error {
	fields := map[string]reflect.Value{}
	collectFields(target, fields)
	known := slices.Sorted(maps.Keys(fields))
	if n.shape != mapping && n.shape != empty {
		return n.mismatch("keys (" + strings.Join(known, ", ") + "), each with a space after its colon")
	}
	for _, child := range n.children {
		field, ok := fields[child.key]
		if !ok {
			return setting.Errorf(child.path, "unknown key; %s", suggest.Instead(child.key, append(known, n.ignored...)))
		}
		if err := child.bind(field); err != nil {
			return err
		}
	}
	return nil
}

func collectFields(target reflect.Value, into map[string]reflect.Value) {
	for field, value := range target.Fields() {
		name, options, _ := strings.Cut(field.Tag.Get("yaml"), ",")
		if options == "inline" {
			collectFields(value, into)
		} else if field.IsExported() && name != "-" {
			into[cmp.Or(name, strings.ToLower(field.Name))] = value
		}
	}
}

func (n *node) bindMap(target reflect.Value) error {
	if n.shape != mapping && n.shape != empty {
		return n.mismatch("keys, each with a space after its colon")
	}
	target.Set(reflect.MakeMap(target.Type()))
	for _, child := range n.children {
		value := reflect.New(target.Type().Elem()).Elem()
		if err := child.bind(value); err != nil {
			return err
		}
		target.SetMapIndex(reflect.ValueOf(child.key).Convert(target.Type().Key()), value)
	}
	return nil
}

func (n *node) bindList(target reflect.Value) error {
	if n.shape != list && n.shape != empty {
		return n.mismatch("a list, as [a, b] or with - before each item")
	}
	items := reflect.MakeSlice(target.Type(), len(n.children), len(n.children))
	for i, child := range n.children {
		if err := child.bind(items.Index(i)); err != nil {
			return err
		}
	}
	target.Set(items)
	return nil
}

func (n *node) bindScalar(target reflect.Value) error {
	var (
		value  any
		wanted string
		err    error
	)
	switch {
	case target.Type() == reflect.TypeFor[time.Duration]():
		wanted = "a time with its unit, such as 500ms, 30s, 15m, 2h or 7d"
		value, err = stock.ParseDuration(n.text)
	case target.CanInt():
		wanted = "a whole number"
		value, err = strconv.ParseInt(n.text, 10, target.Type().Bits())
	case target.CanUint():
		wanted = "a whole number, 0 or more"
		value, err = strconv.ParseUint(n.text, 10, target.Type().Bits())
	case target.CanFloat():
		wanted = "a number"
		value, err = parseFinite(n.text)
	case target.Kind() == reflect.Bool:
		wanted = "true or false"
		value, err = strconv.ParseBool(n.text)
	default:
		wanted, value = "one value", n.text
	}
	if n.shape != scalar {
		return n.mismatch(wanted)
	}
	if err != nil {
		return setting.Errorf(n.path, "has %s; write %s", n.quote(), wanted)
	}
	target.Set(reflect.ValueOf(value).Convert(target.Type()))
	return nil
}

func parseFinite(text string) (float64, error) {
	number, err := strconv.ParseFloat(text, 64)
	if math.IsNaN(number) || math.IsInf(number, 0) {
		return 0, strconv.ErrRange
	}
	return number, err
}

func (n *node) untyped() any {
	switch n.shape {
	case list:
		items := make([]any, len(n.children))
		for i, child := range n.children {
			items[i] = child.untyped()
		}
		return items
	case mapping:
		entries := make(map[string]any, len(n.children))
		for _, child := range n.children {
			entries[child.key] = child.untyped()
		}
		return entries
	default:
		return n.typed
	}
}

// harmless matches text that is safe to show where it was not expected: a
// variable's name, or something too short to be a credential.
var harmless = regexp.MustCompile(`^(\$\{\w+\}|[^:@]{0,19})$`)

func (n *node) quote() string {
	if harmless.MatchString(n.written) && !strings.Contains(n.key, "secret") && !strings.Contains(n.key, "token") {
		return strconv.Quote(n.written)
	}
	return "a value"
}

// shapeError is a single value, a list or keys where another of these belongs.
type shapeError struct {
	node   *node
	wanted string
}

func (n *node) mismatch(wanted string) error { return &shapeError{n, wanted} }

func (e *shapeError) Error() string { return e.Unwrap().Error() }

func (e *shapeError) Unwrap() error {
	found := map[shape]string{
		empty:   "is empty",
		scalar:  "has only " + e.node.quote(),
		list:    "is a list",
		mapping: "has keys under it",
	}
	return setting.Errorf(e.node.path, "%s; write %s", found[e.node.shape], e.wanted)
}
