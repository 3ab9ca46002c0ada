// Package outcome tells from a shop's answer whether it made an order.
package outcome

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/valyala/fasthttp"

	"stockgate/gateway/extract"
	"stockgate/internal/setting"
)

// Is is what became of a purchase.
type Is string

const (
	// Sold is an order that is paid or final.
	Sold Is = "sold"
	// Ordered is an order that can still be paid.
	Ordered Is = "ordered"
	// Held means that there is no order, but the buyer keeps the units until
	// the hold expires.
	Held Is = "held"
	// Failed means that there certainly is no order.
	Failed Is = "failed"
	// Unknown means that there may be one.
	Unknown Is = "unknown"
)

// deniesOrder reports whether the outcome can lead to the units being resold,
// which takes more proof than keeping them does.
func (is Is) deniesOrder() bool { return is == Failed || is == Held }

// Rule is one entry of `outcome:`. An answer has to meet every key, and any
// value of a key's list.
type Rule struct {
	// Status lists codes and classes, such as 200 and 4xx.
	Status extract.Texts `yaml:"status"`
	// Location and Body list texts that they contain.
	Location extract.Texts     `yaml:"location"`
	Body     extract.Texts     `yaml:"body"`
	Header   map[string]Expect `yaml:"header"`
	JSON     map[string]Expect `yaml:"json"`
	Is       Is                `yaml:"is"`
}

// Rules judges answers. It never changes, so it is safe to share.
type Rules struct{ rules []rule }

type rule struct {
	Rule
	fields []jsonField
}

type jsonField struct {
	path extract.Path
	Expect
}

// New validates rules. The paths of its errors start with the index.
func New(rules []Rule) (*Rules, error) {
	compiled := &Rules{}
	for i, from := range rules {
		r := rule{Rule: from}
		if err := r.compile(); err != nil {
			return nil, setting.Under(fmt.Sprintf("[%d]", i), err)
		}
		compiled.rules = append(compiled.rules, r)
	}
	return compiled, nil
}

var statusSyntax = regexp.MustCompile(`^[2-5](\d\d|xx|XX)$`)

func (r *rule) compile() error {
	if !slices.Contains([]Is{Sold, Ordered, Held, Failed, Unknown}, r.Is) {
		return setting.Errorf("is", "%q is not an outcome; write sold, ordered, held, failed or unknown", r.Is)
	}
	if r.Is.deniesOrder() && len(r.Status)+len(r.Location)+len(r.Header) == 0 && !r.readsBody() {
		return fmt.Errorf("calls every answer %s, which would sell units twice; name the answers that surely leave no order, such as status: [400, 401]", r.Is)
	}
	for _, status := range r.Status {
		if !statusSyntax.MatchString(status) {
			return setting.Errorf("status", "%q is not a status; write a code from 200 to 599, or a class such as 4xx", status)
		}
	}
	for key, texts := range map[string][]string{"location": r.Location, "body": r.Body} {
		if slices.Contains(texts, "") {
			return setting.Errorf(key, "is empty, which every answer contains; write the text to look for")
		}
	}
	for name, expect := range r.Header {
		if err := expect.validate(); err != nil {
			return setting.Under("header."+name, err)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(r.JSON)) {
		path, err := extract.ParsePath(name)
		if err = errors.Join(err, r.JSON[name].validate()); err != nil {
			return setting.Under("json."+name, err)
		}
		r.fields = append(r.fields, jsonField{path, r.JSON[name]})
	}
	return nil
}

func (r *rule) readsBody() bool { return len(r.Body)+len(r.JSON) > 0 }

// Judge returns what the first matching rule says, or Unknown.
func (rs *Rules) Judge(a *Answer) Is {
	doubt := false
	for i := range rs.rules {
		r := &rs.rules[i]
		if !r.matchesHead(&a.response.Header) {
			continue
		}
		matches, readable := r.matchesBody(a)
		switch {
		case !readable && !r.Is.deniesOrder():
			// This may be the rule for the answer, so a later one for "all the
			// rest" cannot show that there is no order.
			doubt = doubt || len(r.Status) > 0 || a.response.StatusCode() < fasthttp.StatusMultipleChoices
		case matches && r.Is.deniesOrder() && doubt && !r.readsBody():
			return Unknown
		case matches:
			return r.Is
		}
	}
	return Unknown
}

func (r *rule) matchesHead(header *fasthttp.ResponseHeader) bool {
	code := strconv.Itoa(header.StatusCode())
	if len(r.Status) > 0 && !slices.ContainsFunc(r.Status, func(s string) bool { return strings.HasPrefix(code, strings.TrimRight(s, "xX")) }) {
		return false
	}
	for name, expect := range r.Header {
		var values []gjson.Result
		for _, value := range header.PeekAll(name) {
			values = append(values, gjson.Result{Type: gjson.String, Str: string(value)})
		}
		if values == nil {
			values = []gjson.Result{{}}
		}
		if !expect.holdsFor(values, r.Is.deniesOrder()) {
			return false
		}
	}
	return containsAny(header.Peek(fasthttp.HeaderLocation), r.Location)
}

func (r *rule) matchesBody(a *Answer) (matches, readable bool) {
	if len(r.Body) > 0 {
		if body, ok := a.Body(); !ok || !containsAny(body, r.Body) {
			return false, ok
		}
	}
	for _, field := range r.fields {
		if root, ok := a.JSON(); !ok || !field.holdsFor(field.path.Select(root), r.Is.deniesOrder()) {
			return false, ok
		}
	}
	return true, true
}

// containsAny is true when there are no texts to look for.
func containsAny(content []byte, texts []string) bool {
	return len(texts) == 0 || slices.ContainsFunc(texts, func(text string) bool { return bytes.Contains(content, []byte(text)) })
}
