package outcome

import (
	"errors"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"stockgate/gateway/extract"
)

// Expect is what a JSON field or a header has to be. Its short forms are a
// value, a list of values, and null, which is the same as {present: false}.
type Expect struct {
	// In lists the values to match. They are compared as text, and "*" is any.
	In extract.Texts `yaml:"in"`
	// Not matches any value but these. A field that is missing has no value.
	Not extract.Texts `yaml:"not"`
	// Present matches by whether there is a value other than null.
	Present *bool `yaml:"present"`
}

// UnmarshalYAML reads the short or the long form.
func (e *Expect) UnmarshalYAML(unmarshal func(any) error) error {
	type long Expect
	if err := unmarshal((*long)(e)); err == nil {
		return nil
	}
	return unmarshal(&e.In)
}

func (e Expect) validate() error {
	if len(e.In) > 0 && len(e.Not) > 0 || len(e.In)+len(e.Not) > 0 && e.Present != nil {
		return errors.New("has more than one of in, not and present; keep one")
	}
	return nil
}

func (e Expect) holds(value gjson.Result) bool {
	present := value.Type != gjson.Null
	switch {
	case len(e.In) > 0:
		return isAmong(value, e.In)
	case len(e.Not) > 0:
		return present && !isAmong(value, e.Not)
	}
	return present == (e.Present != nil && *e.Present)
}

func isAmong(value gjson.Result, texts []string) bool {
	text := extract.Text(value)
	whole, fraction, _ := strings.Cut(text, ".")
	return value.Exists() && slices.Contains(texts, text) ||
		value.Type != gjson.Null && slices.Contains(texts, "*") ||
		value.Type == gjson.Number && strings.Trim(fraction, "0") == "" && slices.Contains(texts, whole)
}

// holdsFor tests all the values of one field. One is enough to show an order,
// but it takes every one to show that there is none.
func (e Expect) holdsFor(values []gjson.Result, every bool) bool {
	if every {
		return !slices.ContainsFunc(values, func(v gjson.Result) bool { return !e.holds(v) })
	}
	return slices.ContainsFunc(values, e.holds)
}
