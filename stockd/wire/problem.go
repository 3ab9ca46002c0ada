package wire

import (
	"errors"
	"fmt"
	"net/http"
	"time"

	"stockgate/stockd/stock"
)

// The codes that the API adds to the ledger's.
const (
	Unauthorized     stock.Code = "unauthorized"
	Forbidden        stock.Code = "forbidden"
	MethodNotAllowed stock.Code = "method_not_allowed"
	// OutcomeUnknown is the only failure that may have changed something.
	OutcomeUnknown stock.Code = "outcome_unknown"
)

// ErrToken is a token that stockd does not know, or that may not make the call.
var ErrToken = errors.New("the server refused the token")

// Problem is an error as the API sends it (RFC 9457).
type Problem struct {
	Title  string     `json:"title"`
	Status int        `json:"status"`
	Code   stock.Code `json:"code"`
	Detail string     `json:"detail,omitempty"`
	SKU    string     `json:"sku,omitempty"`
	// RetryAfter is in seconds, rounded up.
	RetryAfter int64 `json:"retry_after,omitempty"`
}

// ProblemOf describes an error. It passes on no text from the database.
func ProblemOf(err error) *Problem {
	refusal, decided := errors.AsType[*stock.Refusal](err)
	switch {
	case decided:
	case errors.Is(err, stock.ErrBusy):
		refusal = &stock.Refusal{Code: stock.Busy, Detail: "the ledger is busy; nothing was changed", RetryAfter: time.Second}
	case errors.Is(err, stock.ErrUnreachable):
		refusal = &stock.Refusal{Code: stock.Unavailable, Detail: "stockd cannot reach its database; nothing was changed", RetryAfter: time.Second}
	default:
		refusal = &stock.Refusal{Code: OutcomeUnknown, Detail: "the call failed and may have taken effect; stockd's log has the cause", RetryAfter: time.Second}
	}
	status := statusOf(refusal.Code)
	return &Problem{
		Title: http.StatusText(status), Status: status,
		Code: refusal.Code, Detail: refusal.Detail, SKU: refusal.SKU,
		RetryAfter: int64((refusal.RetryAfter + time.Second - 1) / time.Second),
	}
}

func statusOf(code stock.Code) int {
	switch code {
	case Unauthorized:
		return http.StatusUnauthorized
	case Forbidden:
		return http.StatusForbidden
	case MethodNotAllowed:
		return http.StatusMethodNotAllowed
	case OutcomeUnknown:
		return http.StatusInternalServerError
	default:
		return code.Status()
	}
}

// Err undoes ProblemOf.
func (p *Problem) Err() error {
	switch p.Code {
	case stock.Busy:
		return stock.ErrBusy
	case stock.Unavailable:
		return fmt.Errorf("%w: %s", stock.ErrUnreachable, p.Detail)
	case Unauthorized, Forbidden:
		return tokenError(p.Detail)
	case OutcomeUnknown:
		return errors.New(p.Detail)
	default:
		return &stock.Refusal{Code: p.Code, Detail: p.Detail, SKU: p.SKU, RetryAfter: time.Duration(p.RetryAfter) * time.Second}
	}
}

// tokenError is also ErrUnreachable, because the call certainly changed nothing.
type tokenError string

func (e tokenError) Error() string { return ErrToken.Error() + ": " + string(e) }

func (e tokenError) Is(target error) bool {
	return target == ErrToken || target == stock.ErrUnreachable
}
