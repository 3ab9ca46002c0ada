package extract

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
)

// Path leads to values inside JSON or a form: "order.id", "items[].sku",
// "items[0][sku]". The step "[]" is every element, and "*" is every member.
type Path []step

type step struct {
	key   string // empty for every element
	index int    // the key as a number, or -1
}

const anyMember = "*"

func (s step) isList() bool { return s.key == "" || s.key == anyMember }

var (
	pathSyntax = regexp.MustCompile(`^([^.\[\]]+|\[[^\[\]]*\])(\.[^.\[\]]+|\[[^\[\]]*\])*$`)
	pathStep   = regexp.MustCompile(`\[[^\[\]]*\]|[^.\[\]]+`)
)

// ParsePath parses a Path.
func ParsePath(text string) (Path, error) {
	if !pathSyntax.MatchString(text) {
		return nil, fmt.Errorf("%q is not a field; write one like sku, item.id or items[].id", text)
	}
	// Read as a member called $, it would find nothing, and a quantity would count as 1.
	if pathStep.FindString(text) == "$" {
		return nil, fmt.Errorf("%q starts with $, as JSONPath does; leave that out, as in item.id or items[].id", text)
	}
	var path Path
	for _, key := range pathStep.FindAllString(text, -1) {
		key = strings.Trim(key, "[]")
		index, err := strconv.Atoi(key)
		if err != nil {
			index = -1
		}
		path = append(path, step{key, index})
	}
	return path, nil
}

// Select returns what p leads to in a document of the shop's own, where names
// are exact. Each branch that leads nowhere gives a result that does not exist.
func (p Path) Select(doc gjson.Result) []gjson.Result {
	if len(p) == 0 {
		return []gjson.Result{doc}
	}
	var found []gjson.Result
	eachChild(doc, func(i int, key string, child gjson.Result) bool {
		if p[0].selects(doc, i, key) {
			found = append(found, p[1:].Select(child)...)
		}
		return true
	})
	if found == nil {
		return []gjson.Result{{}}
	}
	return found
}

func (s step) selects(parent gjson.Result, i int, key string) bool {
	if parent.IsArray() {
		return s.isList() || s.index == i
	}
	return s.isList() || s.key == key
}

func eachChild(parent gjson.Result, visit func(i int, key string, child gjson.Result) bool) {
	if parent.Type != gjson.JSON {
		return
	}
	i := -1
	parent.ForEach(func(key, child gjson.Result) bool {
		i++
		return visit(i, key.Str, child)
	})
}
