package extract

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tidwall/gjson"
	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/parser"
)

var (
	errSyntax            = errors.New("the GraphQL query is not valid")
	errOperation         = errors.New("operationName must name exactly one operation of the GraphQL document")
	errFragment          = errors.New("each GraphQL fragment must be defined exactly once")
	errVariables         = errors.New("GraphQL variables must be a JSON object that names each of them once")
	errDirective         = errors.New("@skip and @include need true or false")
	errArgumentsTooLarge = fmt.Errorf("%w: GraphQL arguments may have %d bytes", ErrTooLarge, MaxBody)
)

// callList collects calls the way a GraphQL server collects fields.
type callList struct {
	calls                  []Call
	arguments              []byte // of all calls, so that reusing a variable cannot multiply them
	queryBytes, otherBytes int

	// These describe the operation that is being added.
	fragments map[string]*ast.FragmentDefinition
	variables map[string]string
	seen      map[aliasedCall]bool
}

type aliasedCall struct {
	alias string
	Call
}

func (l *callList) addOperation(o operation) error {
	// The operations of a batch can share parameters, so the body's size is no bound.
	if l.queryBytes += len(o.query.text); l.queryBytes > MaxQuery {
		return errQueryTooLarge
	}
	if l.otherBytes += len(o.variables.text) + len(o.extensions.text); l.otherBytes > MaxBody {
		return errArgumentsTooLarge
	}
	persisted, err := o.isPersisted()
	if err != nil {
		return err
	}
	if persisted {
		return ErrPersistedQuery
	}
	if o.variables.text != "" && !o.beside(o.variables) {
		return errGraphQLTwice
	}
	document, err := parser.ParseQuery(&ast.Source{Input: o.query.text})
	if err != nil {
		return errSyntax
	}
	chosen := document.Operations
	if len(chosen) > 1 {
		named := o.name.text != "" && o.beside(o.name)
		chosen = slices.DeleteFunc(chosen, func(d *ast.OperationDefinition) bool { return !named || d.Name != o.name.text })
	}
	if len(chosen) != 1 {
		return errOperation
	}
	l.seen, l.fragments = map[aliasedCall]bool{}, map[string]*ast.FragmentDefinition{}
	for _, fragment := range document.Fragments {
		if l.fragments[fragment.Name] != nil {
			return errFragment
		}
		l.fragments[fragment.Name] = fragment
	}
	if err := l.setVariables(o.variables.text, chosen[0].VariableDefinitions); err != nil {
		return err
	}
	return l.addSelections(chosen[0].SelectionSet)
}

func (l *callList) setVariables(text string, definitions ast.VariableDefinitionList) (err error) {
	l.variables = map[string]string{}
	for _, definition := range definitions {
		if _, twice := l.variables[definition.Variable]; twice {
			return errVariables
		}
		l.variables[definition.Variable] = string(l.appendValue(nil, definition.DefaultValue))
	}
	if text == "" {
		return nil
	}
	if text, err = checkJSON(text); err != nil {
		return err
	}
	given, root := map[string]bool{}, gjson.Parse(text)
	eachChild(root, func(_ int, name string, member gjson.Result) bool {
		if given[name] || root.IsArray() {
			err = errVariables
		}
		given[name] = true
		// Servers differ on whether null replaces a default. The default is
		// the reading that names an item.
		if member.Type != gjson.Null {
			l.variables[name] = member.Raw
		}
		return err == nil
	})
	if root.Type == gjson.String {
		return errVariables
	}
	return err
}

func (l *callList) addSelections(selections ast.SelectionSet) error {
	for _, selection := range selections {
		var err error
		switch s := selection.(type) {
		case *ast.Field:
			err = l.unlessSkipped(s.Directives, func() error { return l.addField(s) })
		case *ast.InlineFragment:
			err = l.unlessSkipped(s.Directives, func() error { return l.addSelections(s.SelectionSet) })
		case *ast.FragmentSpread:
			err = l.unlessSkipped(s.Directives, func() error { return l.addFragment(s.Name) })
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (l *callList) unlessSkipped(directives ast.DirectiveList, add func() error) error {
	conditions := map[string]string{}
	for _, d := range directives {
		if d.Name != "skip" && d.Name != "include" {
			continue
		}
		if len(d.Arguments) != 1 || conditions[d.Name] != "" {
			return errDirective
		}
		condition := string(l.appendValue(nil, d.Arguments[0].Value))
		if condition != "true" && condition != "false" {
			return errDirective
		}
		conditions[d.Name] = condition
	}
	if conditions["skip"] == "true" || conditions["include"] == "false" {
		return nil
	}
	return add()
}

// addFragment expands a fragment once, however often it is spread.
func (l *callList) addFragment(name string) error {
	fragment, defined := l.fragments[name]
	if !defined {
		return errFragment
	}
	if fragment == nil {
		return nil
	}
	l.fragments[name] = nil
	return l.addSelections(fragment.SelectionSet)
}

func (l *callList) addField(f *ast.Field) error {
	object := ast.Value{Kind: ast.ObjectValue}
	for _, argument := range f.Arguments {
		object.Children = append(object.Children, &ast.ChildValue{Name: argument.Name, Value: argument.Value})
	}
	start := len(l.arguments)
	if l.arguments = l.appendValue(l.arguments, &object); len(l.arguments) > MaxBody {
		return errArgumentsTooLarge
	}
	// Fields that are the same, down to the alias, run once.
	call := aliasedCall{f.Alias, Call{f.Name, asString(l.arguments[start:])}}
	if l.seen[call] {
		return nil
	}
	l.seen[call] = true
	if l.calls = append(l.calls, call.Call); len(l.calls) > MaxCalls {
		return errTooManyCalls
	}
	return nil
}

// appendValue writes v as JSON. It stops soon after MaxBody bytes.
func (l *callList) appendValue(dst []byte, v *ast.Value) []byte {
	if v == nil || len(dst) > MaxBody {
		return append(dst, "null"...)
	}
	switch v.Kind {
	case ast.Variable:
		if text, given := l.variables[v.Raw]; given {
			return append(dst, text...)
		}
		return append(dst, "null"...)
	case ast.StringValue, ast.BlockValue, ast.EnumValue:
		return gjson.AppendJSONString(dst, v.Raw)
	case ast.ListValue:
		return append(l.appendChildren(append(dst, '['), v.Children), ']')
	case ast.ObjectValue:
		return append(l.appendChildren(append(dst, '{'), v.Children), '}')
	default:
		return append(dst, v.Raw...)
	}
}

func (l *callList) appendChildren(dst []byte, children ast.ChildValueList) []byte {
	for i, child := range children {
		if i > 0 {
			dst = append(dst, ',')
		}
		if child.Name != "" {
			dst = append(gjson.AppendJSONString(dst, child.Name), ':')
		}
		dst = l.appendValue(dst, child.Value)
	}
	return dst
}
