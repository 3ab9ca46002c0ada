package extract

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"
)

// The limits on a GraphQL request, all its batched operations together.
const (
	// MaxCalls is the number of top-level fields, and of operations in a batch.
	MaxCalls = 256
	// MaxTokens is the length of one document.
	MaxTokens = 50_000
)

// ErrPersistedQuery means that a GraphQL request names a document that only the
// shop has, so its fields cannot be known.
var ErrPersistedQuery = errors.New("PersistedQueryNotSupported: send the text of the GraphQL query")

var (
	errTooManyCalls  = fmt.Errorf("%w: GraphQL may have %d top-level fields", ErrTooLarge, MaxCalls)
	errGraphQLTwice  = errors.New("the GraphQL request has conflicting values for query, variables or operationName")
	errGraphQLShape  = errors.New("a GraphQL request must be an object with the query as text, or a list of them")
	errGraphQLUpload = errors.New("a GraphQL upload may only fill variables that are null")
	errGraphQLSocket = errors.New("GraphQL cannot be sent over a WebSocket here")
)

// Call is a top-level GraphQL field that the shop would run.
type Call struct {
	// Field is its name, never its alias.
	Field string

	arguments string // a JSON object, with the variables filled in
}

// Calls returns the GraphQL fields of the request, in order.
func (r *Request) Calls() ([]Call, error) {
	if !r.calls.done {
		var list callList
		operations, err := r.operations()
		for i := 0; err == nil && i < len(operations); i++ {
			err = list.addOperation(operations[i])
		}
		if err != nil {
			list.calls = nil
		}
		r.calls.set(list.calls, err)
	}
	return r.calls.value, r.calls.err
}

// operation holds the parameters of one GraphQL request.
type operation struct {
	query, name, variables, extensions, documentID string
	// expected is set by anything that would make no sense without a query.
	expected bool
}

// set takes a parameter. Servers differ on whether the URL or the body wins,
// and on which of two keys does, so they have to agree.
func (o *operation) set(name, text string) error {
	var slot *string
	switch {
	case sameName(name, "query"):
		slot = &o.query
	case sameName(name, "operationName"):
		slot = &o.name
	case sameName(name, "variables"):
		slot = &o.variables
	case sameName(name, "extensions"):
		slot = &o.extensions
	case sameName(name, "documentId"), sameName(name, "docId"), sameName(name, "queryId"):
		slot = &o.documentID
	default:
		o.expected = o.expected || name == "id"
		return nil
	}
	if *slot != "" && *slot != text {
		return errGraphQLTwice
	}
	*slot, o.expected = text, true
	return nil
}

func (o *operation) setMembers(object gjson.Result) (err error) {
	if !object.IsObject() {
		return errGraphQLShape
	}
	o.expected = true
	eachChild(object, func(_ int, key string, member gjson.Result) bool {
		if member.Type == gjson.Null {
			member.Raw = ""
		}
		err = o.set(key, Text(member))
		return err == nil
	})
	return err
}

// isPersisted reports whether the shop might run another text than o.query.
func (o *operation) isPersisted() (bool, error) {
	if o.query == "" || o.documentID != "" {
		return true, nil
	}
	if o.extensions == "" {
		return false, nil
	}
	extensions, err := checkJSON(o.extensions)
	if hash := gjson.Get(extensions, "persistedQuery.sha256Hash"); hash.Exists() {
		sum := sha256.Sum256([]byte(o.query))
		return !strings.EqualFold(hash.Str, hex.EncodeToString(sum[:])), nil
	}
	return false, err
}

func (r *Request) operations() ([]operation, error) {
	if len(r.HTTP.Header.Peek("Sec-WebSocket-Key")) > 0 {
		return nil, errGraphQLSocket
	}
	shared, batch, err := r.graphQLParameters()
	if err != nil {
		return nil, err
	}
	if batch == "" {
		if shared.expected {
			return []operation{shared}, nil
		}
		return nil, nil
	}
	root := gjson.Parse(batch)
	if !root.IsArray() {
		err = shared.setMembers(root)
		return []operation{shared}, err
	}
	var operations []operation
	eachChild(root, func(i int, _ string, object gjson.Result) bool {
		operations = append(operations, shared)
		if err = operations[i].setMembers(object); i == MaxCalls {
			err = errTooManyCalls
		}
		return err == nil
	})
	return operations, err
}

// graphQLParameters returns the parameters in the URL and the form, and the
// JSON that holds the others, if there is any.
func (r *Request) graphQLParameters() (shared operation, batch string, err error) {
	fields, err := r.queryFields()
	if err != nil {
		return shared, "", err
	}
	if r.bodyType() == graphQLBody {
		shared.query, err = r.plainBody()
		shared.expected = shared.query != ""
	} else {
		var form []field
		if batch, err = r.jsonText(); err == nil {
			form, err = r.formFields()
		}
		fields = append(fields[:len(fields):len(fields)], form...)
	}
	var uploads []string
	for i := 0; err == nil && i < len(fields); i++ {
		switch f := fields[i]; {
		case sameName(f.name, "operations") && batch != "":
			err = errGraphQLTwice
		case sameName(f.name, "operations"):
			batch, err = checkJSON(f.value)
		case sameName(f.name, "map"):
			uploads = append(uploads, f.value)
		case hasPrefixFold(f.name, "variables["):
			err = errGraphQLShape
		default:
			err = shared.set(f.name, f.value)
		}
	}
	if err == nil && r.bodyType() == multipartBody {
		err = checkUploads(uploads, batch)
	}
	return shared, batch, err
}

// checkUploads makes sure that a multipart "map" replaces nothing that was
// read from "operations": some servers let it assign any part to any place.
func checkUploads(maps []string, operations string) error {
	places := 0
	for _, text := range maps {
		text, err := checkJSON(text)
		if err != nil {
			return err
		}
		for _, targets := range (Path{{key: anyMember}}).Select(gjson.Parse(text)) {
			for _, target := range targets.Array() {
				if places++; places > MaxCalls {
					return errTooManyCalls
				}
				path, err := ParsePath(target.Str)
				if err != nil || !strings.Contains(target.Str, "variables.") {
					return errGraphQLUpload
				}
				if found := path.Select(gjson.Parse(operations)); len(found) != 1 || found[0].Raw != "null" {
					return errGraphQLUpload
				}
			}
		}
	}
	return nil
}
