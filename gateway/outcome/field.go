package outcome

import (
	"fmt"
	"net/url"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/valyala/fasthttp"

	"stockgate/gateway/extract"
)

// Field says where an answer carries a value, such as the order's id.
type Field struct {
	read func(*Answer) string
}

// ParseField parses "json:PATH", "header:NAME", "location:/orders/{id}",
// "location:PARAMETER" or "body".
func ParseField(text string) (Field, error) {
	switch kind, name, _ := strings.Cut(text, ":"); {
	case text == "body":
		return Field{wholeBody}, nil
	case kind == "json" && name != "":
		path, err := extract.ParsePath(name)
		return Field{func(a *Answer) string { return jsonValue(a, path) }}, err
	case kind == "header" && name != "":
		return Field{func(a *Answer) string { return string(a.response.Header.Peek(name)) }}, nil
	case kind == "location" && strings.Count(name, "{id}") == 1:
		return pathField(name), nil
	case kind == "location" && name != "" && !strings.ContainsAny(name, "/{}"):
		return Field{func(a *Answer) string { return location(a).Query().Get(name) }}, nil
	}
	return Field{}, fmt.Errorf("%q is not a field of an answer; write json:order.id, header:X-Order, location:/orders/{id}, location:PARAMETER or body", text)
}

// Value returns the field as text, or "" when the answer has no single value
// for it. Long numbers stay exact.
func (f Field) Value(a *Answer) string {
	if f.read == nil {
		return ""
	}
	return f.read(a)
}

func wholeBody(a *Answer) string {
	if _, ok := a.JSON(); ok {
		return jsonValue(a, nil)
	}
	body, _ := a.Body()
	if words := strings.SplitN(strings.TrimSpace(string(body)), " ", 2); len(words) == 1 && !strings.ContainsAny(words[0], "<\n") {
		return words[0]
	}
	return ""
}

func jsonValue(a *Answer, path extract.Path) string {
	root, _ := a.JSON()
	value := ""
	for _, node := range path.Select(root) {
		if node.Type != gjson.String && node.Type != gjson.Number {
			continue
		}
		if value != "" && value != extract.Text(node) {
			return ""
		}
		value = extract.Text(node)
	}
	return strings.Clone(value) // the response's memory is reused
}

func pathField(pattern string) Field {
	before, after, _ := strings.Cut(pattern, "{id}")
	id := regexp.MustCompile(regexp.QuoteMeta(before) + `([^/]+)` + regexp.QuoteMeta(after))
	return Field{func(a *Answer) string {
		if found := id.FindStringSubmatch(location(a).Path); found != nil {
			return found[1]
		}
		return ""
	}}
}

func location(a *Answer) *url.URL {
	parsed, err := url.Parse(string(a.response.Header.Peek(fasthttp.HeaderLocation)))
	if err != nil {
		return &url.URL{}
	}
	return parsed
}
