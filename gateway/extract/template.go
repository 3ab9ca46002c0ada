package extract

import (
	"fmt"
	"net/url"
	"strings"
)

// Template is a URL with sources in braces, such as "/carts/{path:id}".
type Template struct {
	texts   []string // one more than sources, and around them
	sources []Source
}

// ParseTemplate parses a Template.
func ParseTemplate(text string) (Template, error) {
	var t Template
	for rest := text; ; {
		before, after, opens := strings.Cut(rest, "{")
		t.texts = append(t.texts, before)
		inner, after, closes := strings.Cut(after, "}")
		if opens != closes || strings.Contains(before, "}") {
			return Template{}, fmt.Errorf("the braces in %q do not pair up; write a value as {path:id}, and a brace itself as %%7B or %%7D", text)
		}
		if !opens {
			return t, nil
		}
		source, err := ParseSource(inner)
		if err != nil {
			return Template{}, err
		}
		t.sources, rest = append(t.sources, source), after
	}
}

// PathNames lists the path variables that t reads.
func (t Template) PathNames() []string {
	var names []string
	for _, source := range t.sources {
		names = append(names, source.PathNames()...)
	}
	return names
}

// Expand fills in the values of r, escaped so that each stays one path segment
// or one query value. A missing value is an error.
func (t Template) Expand(r *Request) ([]byte, error) {
	var out []byte
	for i, text := range t.texts {
		out = append(out, text...)
		if i == len(t.sources) {
			break
		}
		value, err := t.sources[i].Value(r)
		if err != nil {
			return nil, err
		}
		// No escaping keeps a shop from resolving a dot segment.
		if s := string(value); s == "" || s == "." || s == ".." {
			return nil, fmt.Errorf("the request has no usable value at %s", t.sources[i])
		}
		out = append(out, strings.ReplaceAll(url.QueryEscape(string(value)), "+", "%20")...)
	}
	return out, nil
}
