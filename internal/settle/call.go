package settle

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/valyala/fasthttp"

	"stockgate/internal/setting"
)

// values fills a call's placeholders, by name.
type values map[string]string

var (
	requestSyntax = regexp.MustCompile(`^(GET|POST|PUT|PATCH|DELETE) +(/[!-~]*)$`)
	headerName    = regexp.MustCompile(`^[A-Za-z0-9_-]+$`)
	placeholder   = regexp.MustCompile(`\{(\w+)\}`)
	variable      = regexp.MustCompile(`\$(\w+)`)
	numeric       = []string{"offset", "page", "since_unix"}
)

// call is a request to the shop's API, with placeholders.
type call struct {
	method, target, body, graphQL string

	headers map[string]string
	form    bool
	// needs lists the placeholders that it has.
	needs []string
}

// compileCall accepts the placeholders that offered names.
func compileCall(from CallConfig, shared map[string]string, offered ...string) (*call, error) {
	parts := requestSyntax.FindStringSubmatch(from.Request)
	if parts == nil {
		return nil, setting.Errorf("request", "must be a method and a path without spaces, such as GET /admin/orders")
	}
	c := &call{method: parts[1], target: parts[2], body: from.Body, graphQL: from.GraphQL, headers: map[string]string{}}
	if c.body != "" && c.graphQL != "" || c.body+c.graphQL != "" && c.method == fasthttp.MethodGet {
		return nil, errors.New("can have either body or graphql, and neither with GET")
	}
	for _, headers := range []map[string]string{shared, from.Headers} {
		for name, value := range headers {
			if !headerName.MatchString(name) || strings.ContainsAny(value, "\r\n") {
				return nil, setting.Errorf("headers", "%q is not a header's name, or its value has a line break", name)
			}
			c.headers[strings.ToLower(name)] = value
		}
	}
	c.form = strings.Contains(c.headers["content-type"], "urlencoded")
	for _, found := range slices.Concat(placeholder.FindAllStringSubmatch(c.target, -1), variable.FindAllStringSubmatch(c.graphQL, -1)) {
		if !slices.Contains(offered, found[1]) {
			return nil, errors.New(found[0] + " has no value in this call, which can use: " + cmp.Or(strings.Join(offered, ", "), "none"))
		}
		c.needs = append(c.needs, found[1])
	}
	// Other braces in a body may be a part of a password.
	sample := values{}
	for _, name := range offered {
		if strings.Contains(c.body, "{"+name+"}") {
			c.needs, sample[name] = append(c.needs, name), "1"
		}
	}
	if c.body != "" && !c.form && !json.Valid([]byte(fill(c.body, sample, inJSON))) {
		return nil, setting.Errorf("body", "is not JSON; for a form, add the header Content-Type: application/x-www-form-urlencoded")
	}
	return c, nil
}

func (c *call) uses(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return slices.Contains(c.needs, name) })
}

// fits reports whether there is a value for each placeholder. In a path, dots
// alone would name another resource.
func (c *call) fits(given values) bool {
	return !slices.ContainsFunc(c.needs, func(name string) bool { return strings.Trim(given[name], ".") == "" })
}

func (c *call) build(request *fasthttp.Request, given values, token string) {
	request.Header.SetMethod(c.method)
	request.SetRequestURI(fill(c.target, given, inURL))
	request.Header.Set(fasthttp.HeaderAccept, "application/json")
	switch {
	case c.form:
		request.SetBodyString(fill(c.body, given, inURL))
	case c.body+c.graphQL != "":
		request.Header.SetContentType("application/json")
		request.SetBodyString(cmp.Or(fill(c.body, given, inJSON), c.operation(given)))
	}
	for _, name := range slices.Sorted(maps.Keys(c.headers)) {
		// The login itself goes without the headers that carry its token.
		if value := c.headers[name]; token != "" || !strings.Contains(value, "{token}") {
			request.Header.Set(name, strings.ReplaceAll(value, "{token}", token))
		}
	}
}

// operation is a GraphQL request. Values travel as variables, never in the query.
func (c *call) operation(given values) string {
	variables := map[string]json.RawMessage{}
	for _, name := range c.needs {
		if value := given[name]; slices.Contains(numeric, name) {
			variables[name] = json.RawMessage(value)
		} else if value != "" {
			variables[name] = json.RawMessage(`"` + inJSON(value) + `"`)
		}
	}
	encoded, _ := json.Marshal(variables)
	return `{"query":"` + inJSON(c.graphQL) + `","variables":` + string(encoded) + `}`
}

func fill(text string, given values, escape func(string) string) string {
	return placeholder.ReplaceAllStringFunc(text, func(found string) string {
		if value, ok := given[strings.Trim(found, "{}")]; ok {
			return escape(value)
		}
		return found
	})
}

// inURL suits both a path and a query.
func inURL(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }

func inJSON(text string) string {
	quoted, _ := json.Marshal(text)
	return string(quoted[1 : len(quoted)-1])
}
