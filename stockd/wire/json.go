// Package wire is what stockd and its client both know about the API: its
// bodies, its errors and its limits.
package wire

import (
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"

	"stockgate/stockd/stock"
)

// The limits of size.
const (
	MaxBody      = 1 << 20
	MaxBulkBody  = 64 << 20 // many SKUs, or a sale's list of them
	MaxBatchBody = 4 << 20
	MaxBatch     = 512 // operations in one batch
)

// The media types.
const (
	JSON        = "application/json"
	JSONLines   = "application/x-ndjson"
	ProblemJSON = "application/problem+json"
)

// Format reads the stock types' tags as encoding/json does. Unlike that
// package, it refuses repeated names and invalid UTF-8, matches names exactly,
// and decodes about twice as fast. Answers are read with it, so that an older
// gateway can talk to a newer stockd.
var Format = json.JoinOptions(jsonv1.OmitEmptyWithLegacySemantics(true), jsonv1.FormatDurationAsNano(true))

// Answering is how answers are written. A refusal may quote a name from a path
// that is not UTF-8, and must still be sent.
var Answering = json.JoinOptions(Format, jsontext.AllowInvalidUTF8(true))

// Strict is how requests are read: a misspelt field must not pass unnoticed.
var Strict = json.JoinOptions(Format, json.RejectUnknownMembers(true))

// StrictEdit is Strict for edits of SKUs and sales.
var StrictEdit = json.JoinOptions(Strict, json.WithUnmarshalers(json.JoinUnmarshalers(
	json.UnmarshalFromFunc(nullClearsTime),
	json.UnmarshalFromFunc(boundedList[stock.SKUUpdate]),
	json.UnmarshalFromFunc(boundedList[string]),
)))

// nullClearsTime tells null, which opens one side of a window, from a field
// that is left out, which keeps it.
func nullClearsTime(decoder *jsontext.Decoder, into **time.Time) error {
	*into = new(time.Time)
	return json.UnmarshalDecode(decoder, *into)
}

// boundedList stops at the limit, before a body of tiny entries fills memory.
func boundedList[T any](decoder *jsontext.Decoder, list *[]T) error {
	if decoder.PeekKind() != '[' {
		return errors.ErrUnsupported
	}
	if _, err := decoder.ReadToken(); err != nil {
		return err
	}
	*list = []T{}
	for decoder.PeekKind() != ']' {
		if len(*list) == stock.MaxSKUsPerCall {
			return stock.Refuse(stock.TooLarge, "a list can have %d entries at most", stock.MaxSKUsPerCall)
		}
		var entry T
		if err := json.UnmarshalDecode(decoder, &entry); err != nil {
			return err
		}
		*list = append(*list, entry)
	}
	_, err := decoder.ReadToken()
	return err
}

// Malformed says what is wrong with a JSON body, in the sender's terms.
func Malformed(err error) *stock.Refusal {
	if refusal, ok := errors.AsType[*stock.Refusal](err); ok {
		return refusal
	}
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return stock.Refuse(stock.BadRequest, "the body is not valid JSON at byte %d: %v", syntax.ByteOffset, syntax.Err)
	}
	semantic, ok := errors.AsType[*json.SemanticError](err)
	switch {
	case errors.Is(err, io.EOF):
		return stock.Refuse(stock.BadRequest, "the body is empty")
	case !ok:
		return stock.Refuse(stock.BadRequest, "the body cannot be read: %v", err)
	case errors.Is(err, json.ErrUnknownName):
		return stock.Refuse(stock.BadRequest, "%.200q is not a field of this call", semantic.JSONPointer)
	case semantic.JSONPointer == "":
		return stock.Refuse(stock.BadRequest, "the body must be a JSON object")
	}
	return stock.Refuse(stock.BadRequest, "%.200q must be %s", semantic.JSONPointer, expected(fmt.Sprint(semantic.GoType)))
}

func expected(goType string) string {
	switch goType {
	case "int", "int64":
		return "a whole number"
	case "bool":
		return "true or false"
	case "time.Time", "*time.Time":
		return `a time such as "2030-11-11T09:00:00Z"`
	case "stock.Duration":
		return `a duration such as "30m"`
	case "string", "stock.Strategy", "stock.Mode", "stock.Action":
		return "a string"
	}
	if goType[0] == '[' {
		return "a list"
	}
	return "an object"
}
