package stock

import (
	"errors"
	"fmt"
	"net/http"
	"time"
)

// Code is the stable name of a refusal.
type Code string

// The codes that the ledger gives.
const (
	BadRequest     Code = "bad_request"
	NotFound       Code = "not_found"
	UnknownSKU     Code = "unknown_sku"
	NotStarted     Code = "not_started"
	Ended          Code = "ended"
	Paused         Code = "paused"
	SoldOut        Code = "sold_out"
	NotEnough      Code = "not_enough"
	BuyerLimit     Code = "buyer_limit"
	InProgress     Code = "in_progress"
	AlreadyOrdered Code = "already_ordered"
	KeyReused      Code = "key_reused"
	WrongState     Code = "wrong_state"
	Conflict       Code = "conflict"
	TooLarge       Code = "too_large"
	Busy           Code = "busy"
	Unavailable    Code = "unavailable"
)

// Status is the HTTP status that goes with the code.
func (c Code) Status() int {
	switch c {
	case BadRequest:
		return http.StatusBadRequest
	case NotFound, UnknownSKU:
		return http.StatusNotFound
	case NotStarted, Ended, Paused:
		return http.StatusForbidden
	case KeyReused:
		return http.StatusUnprocessableEntity
	case TooLarge:
		return http.StatusRequestEntityTooLarge
	case Busy, Unavailable:
		return http.StatusServiceUnavailable
	default:
		return http.StatusConflict
	}
}

// Refusal is a decided "no". Calls that return no Result give it as their error.
type Refusal struct {
	Code   Code   `json:"code"`
	Detail string `json:"detail,omitempty"`
	SKU    string `json:"sku,omitempty"`
	// RetryAfter is zero when waiting will not help.
	RetryAfter time.Duration `json:"retry_after,omitempty"`
}

func (r *Refusal) Error() string { return string(r.Code) + ": " + r.Detail }

// Refuse makes a refusal whose detail is formatted as by fmt.Sprintf.
func Refuse(code Code, format string, args ...any) *Refusal {
	return &Refusal{Code: code, Detail: fmt.Sprintf(format, args...)}
}

// For names the SKU that the refusal concerns.
func (r *Refusal) For(sku string) *Refusal {
	r.SKU = sku
	return r
}

// ErrBusy is a request that was shed: it certainly changed nothing.
var ErrBusy = errors.New("the ledger is busy")

// ErrUnreachable is a request that never got to the database: it certainly
// changed nothing. After any other error the request may have committed.
var ErrUnreachable = errors.New("the ledger cannot be reached")
