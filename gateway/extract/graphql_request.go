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
	// MaxQuery is the size of the query text.
	MaxQuery = 256 << 10
)

// ErrPersistedQuery means that a GraphQL request names a document that only the
// shop has, so its fields cannot be known.
var ErrPersistedQuery = errors.New("PersistedQueryNotSupported: send the text of the GraphQL query")

var (
	errTooManyCalls   = fmt.Errorf("%w: GraphQL may have %d top-level fields", ErrTooLarge, MaxCalls)
	errGraphQLTwice   = errors.New("the GraphQL request must give query, variables and operationName once, under those names, and in one place")
	errQueryTooLarge  = fmt.Errorf("%w: GraphQL queries may have %d bytes", ErrTooLarge, MaxQuery)
	errTooManyUploads = fmt.Errorf("%w: it has too many uploads for the size of its operations", ErrTooLarge)
	errGraphQLShape   = errors.New("a GraphQL request must be an object with the query as text, or a list of them")
	errGraphQLUpload  = errors.New("a GraphQL upload may only fill variables that are null")
	errGraphQLSocket  = errors.New("GraphQL cannot be sent over a WebSocket here")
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
	query, name, variables, extensions, documentID parameter
	// expected is set by anything that would make no sense without a query.
	expected bool
}

type parameter struct {
	text  string
	parts uint8 // a bit for each part of the request that gave it
}

// set takes a parameter. Servers differ on whether the URL or the body wins,
// on which of two keys does, and on letter case, so none of that may matter.
func (o *operation) set(from part, name, text string) error {
	o.expected = o.expected || name == "id"
	for _, known := range [...]struct {
		name string
		slot *parameter
	}{
		{"query", &o.query}, {"operationName", &o.name}, {"variables", &o.variables}, {"extensions", &o.extensions},
		{"documentId", &o.documentID}, {"doc_id", &o.documentID}, {"queryId", &o.documentID},
	} {
		if !sameName(name, known.name) {
			continue
		}
		slot := known.slot
		if name != known.name || slot.parts&(1<<from) != 0 || slot.parts != 0 && slot.text != text {
			return errGraphQLTwice
		}
		slot.text, slot.parts, o.expected = text, slot.parts|1<<from, true
	}
	return nil
}

// beside reports whether a server that finds the query also finds p.
func (o *operation) beside(p parameter) bool { return p.parts&o.query.parts == o.query.parts }

func (o *operation) setMembers(object gjson.Result) (err error) {
	if !object.IsObject() {
		return errGraphQLShape
	}
	o.expected = true
	eachChild(object, func(_ int, key string, member gjson.Result) bool {
		if member.Type == gjson.Null {
			member.Raw = ""
		}
		err = o.set(inJSON, key, Text(member))
		return err == nil
	})
	return err
}

// isPersisted reports whether the shop might run another text than o.query.
func (o *operation) isPersisted() (bool, error) {
	if o.query.text == "" || o.documentID.text != "" {
		return true, nil
	}
	if o.extensions.text == "" {
		return false, nil
	}
	extensions, err := checkJSON(o.extensions.text)
	if hash := gjson.Get(extensions, "persistedQuery.sha256Hash"); hash.Exists() {
		sum := sha256.Sum256([]byte(o.query.text))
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
	var form []field
	if r.bodyType() == graphQLBody {
		var query string
		if query, err = r.plainBody(); query != "" {
			form = []field{{"query", query}}
		}
	} else if batch, err = r.jsonText(); batch == "" && err == nil {
		form, err = r.formFields()
	} else if err == nil {
		err = r.checkNotAlsoForm()
	}
	inURL := len(fields)
	fields = append(fields[:inURL:inURL], form...)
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
		case i < inURL:
			err = shared.set(inQuery, f.name, f.value)
		default:
			err = shared.set(inForm, f.name, f.value)
		}
	}
	if err == nil && r.bodyType() == multipartBody {
		err = checkUploads(uploads, batch)
	}
	return shared, batch, err
}

// checkNotAlsoForm refuses JSON that is sent as a form, and hides GraphQL
// parameters in a string.
func (r *Request) checkNotAlsoForm() error {
	var asForm operation
	fields, err := r.formFields()
	for _, f := range fields {
		if asForm.set(inForm, f.name, f.value) != nil || asForm.expected || sameName(f.name, "operations") {
			return errGraphQLTwice
		}
	}
	return err
}

// checkUploads makes sure that a multipart "map" replaces nothing that was
// read from "operations": some servers let it assign any part to any place.
func checkUploads(maps []string, operations string) error {
	const maxUploadWork = 16 * MaxBody // each place is looked up in operations
	places := 0
	for _, text := range maps {
		text, err := checkJSON(text)
		if err != nil {
			return err
		}
		for _, targets := range (Path{{key: anyMember}}).Select(gjson.Parse(text)) {
			for _, target := range targets.Array() {
				if places++; places*len(operations) > maxUploadWork {
					return errTooManyUploads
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
