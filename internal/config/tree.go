package config

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"
)

const (
	maxDepth = 32
	// maxNodes counts what aliases expand to, which the file's size does not bound.
	maxNodes = 200_000
)

// pastedSpace matches an unusual space in the indentation, or after a dash or a key.
var pastedSpace = regexp.MustCompile(`^[ -]*(\w+: *)?[^\P{Zs} ]`)

type shape int

const (
	empty shape = iota
	scalar
	list
	mapping
)

// node is a YAML value with its aliases resolved. A scalar keeps its spelling
// until the field's type is known, so the SKU 007 does not become 7.
type node struct {
	shape    shape
	key      string
	path     string
	line     int
	children []*node
	// ignored are keys that are valid here but were left out.
	ignored []string

	written string // as in the file, which is what messages quote
	text    string // with variables replaced
	typed   any    // as YAML reads it, for a field that takes any type
}

func parse(text string) (*node, error) {
	for i, line := range strings.Split(text, "\n") {
		if !utf8.ValidString(line) || strings.ContainsRune(line, 0) {
			return nil, &lineError{i + 1, "this is not UTF-8 text; save the file as UTF-8"}
		}
		if pastedSpace.MatchString(line) {
			return nil, &lineError{i + 1, "a no-break or wide space, as pasted from a web page, stands where YAML needs a plain one; type it again"}
		}
	}
	tokens := lexer.Tokenize(text)
	if err := checkNesting(tokens); err != nil {
		return nil, err
	}
	file, err := parser.Parse(tokens, 0)
	if err != nil {
		return nil, syntaxError(text, err)
	}
	docs := slices.DeleteFunc(file.Docs, func(doc *ast.DocumentNode) bool {
		return doc.Body == nil || doc.Body.Type() == ast.DirectiveType
	})
	if len(docs) == 0 {
		return nil, errors.New("the file has no settings; start with listen: 127.0.0.1:8080")
	}
	if len(docs) > 1 {
		return nil, &lineError{lineAt(docs[1].Body), "a second document starts here; remove the --- above it"}
	}
	root := &node{}
	builder := treeBuilder{anchors: map[string]ast.Node{}}
	if err := builder.fill(root, docs[0].Body, 0); err != nil {
		return nil, err
	}
	if root.shape != mapping {
		return nil, &lineError{lineAt(docs[0].Body), "a config is made of keys and values, such as listen: 127.0.0.1:8080"}
	}
	return root, nil
}

// checkNesting runs before the parser, whose work grows with the square of the depth.
func checkNesting(tokens token.Tokens) error {
	brackets, dashes := 0, 0
	for _, tok := range tokens {
		switch tok.Type {
		case token.SequenceStartType, token.MappingStartType:
			brackets++
		case token.SequenceEndType, token.MappingEndType:
			brackets--
		case token.SequenceEntryType, token.MappingKeyType:
			dashes++
		default:
			dashes = 0
		}
		if brackets+dashes > maxDepth {
			return tooDeep(tok.Position.Line)
		}
	}
	return nil
}

func tooDeep(line int) error {
	return &lineError{line, fmt.Sprintf("values are nested more than %d deep", maxDepth)}
}

// syntaxError leaves out the parser's excerpt of the file, which may show a secret.
func syntaxError(text string, err error) error {
	syntax, ok := errors.AsType[yaml.Error](err)
	if !ok || syntax.GetToken() == nil {
		return errors.New("the file is not valid YAML")
	}
	number := syntax.GetToken().Position.Line
	lines := strings.Split(text, "\n")
	line := lines[min(max(number, 1), len(lines))-1]
	message := syntax.GetMessage()
	fix := "check the indentation and the space after each colon, and put quotes around a value that has punctuation in it"
	switch {
	case strings.Contains(message, "already defined"):
		fix = "keep one of the two"
	case strings.Contains(message, "header option"):
		message, fix = "a value that starts with | or > opens a block of lines", "if it is text, put quotes around it"
	case strings.HasPrefix(strings.TrimLeft(line, " "), "\t"):
		message, fix = "a tab is used to indent", "use spaces"
	case strings.HasPrefix(line, "```"):
		message, fix = "this is a Markdown fence", "delete the line"
	case strings.Contains(line, "${"):
		fix = `inside { } or [ ], put quotes around a variable: "${NAME}"`
	}
	return &lineError{number, message + "; " + fix}
}

func lineAt(source ast.Node) int { return source.GetToken().Position.Line }

type treeBuilder struct {
	anchors map[string]ast.Node
	nodes   int
}

func (b *treeBuilder) fill(n *node, source ast.Node, depth int) error {
	if depth > maxDepth {
		return tooDeep(lineAt(source))
	}
	if b.nodes++; b.nodes > maxNodes {
		return &lineError{lineAt(source), fmt.Sprintf("the config expands to more than %d values; use fewer aliases", maxNodes)}
	}
	switch source := source.(type) {
	case *ast.NullNode:
	case *ast.AnchorNode:
		b.anchors[source.Name.GetToken().Value] = source.Value
		return b.fill(n, source.Value, depth)
	case *ast.AliasNode:
		target, ok := b.anchors[source.Value.GetToken().Value]
		if !ok {
			return &lineError{lineAt(source), "a value that starts with * refers to an anchor, and none above has this name; if it is text, put quotes around it"}
		}
		return b.fill(n, target, depth+1)
	case *ast.SequenceNode:
		n.shape = list
		for i, item := range source.Values {
			child := &node{path: fmt.Sprintf("%s[%d]", n.path, i), line: lineAt(item)}
			n.children = append(n.children, child)
			if err := b.fill(child, item, depth+1); err != nil {
				return err
			}
		}
	case *ast.MappingNode:
		return b.fillMapping(n, source, depth)
	case *ast.TagNode:
		return &lineError{lineAt(source), "a value that starts with ! is a YAML tag, and none is supported; if it is text, put quotes around it"}
	case *ast.LiteralNode:
		return b.fill(n, source.Value, depth)
	case ast.ScalarNode:
		n.shape, n.written, n.typed = scalar, source.GetToken().Value, source.GetValue()
	default:
		return &lineError{lineAt(source), "this is not a value, a list or a set of keys"}
	}
	return nil
}

func (b *treeBuilder) fillMapping(n *node, source *ast.MappingNode, depth int) error {
	n.shape = mapping
	var inherited []*node
	for _, entry := range source.Values {
		if entry.Key.IsMergeKey() {
			parent := &node{path: n.path}
			if err := b.fill(parent, entry.Value, depth+1); err != nil {
				return err
			}
			if parent.shape != mapping {
				return &lineError{lineAt(entry.Key), "<< takes one alias of a set of keys, such as <<: *defaults"}
			}
			inherited = append(inherited, parent.children...)
			continue
		}
		child := &node{key: entry.Key.GetToken().Value, line: lineAt(entry.Key)}
		child.path = strings.TrimPrefix(n.path+"."+child.key, ".")
		n.children = append(n.children, child)
		if err := b.fill(child, entry.Value, depth+1); err != nil {
			return err
		}
	}
	own := map[string]bool{}
	for _, child := range n.children {
		own[child.key] = true
	}
	n.children = append(n.children, slices.DeleteFunc(inherited, func(child *node) bool { return own[child.key] })...)
	return nil
}
