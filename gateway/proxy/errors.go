package proxy

import (
	"errors"
	"fmt"
	"io"
	"net"

	"github.com/valyala/fasthttp"
)

var (
	// ErrNotSent marks a failure in which the shop provably got nothing.
	// After any other failure the shop may have acted on the request.
	ErrNotSent = errors.New("the request was not sent")
	// ErrBusy means that the shop had no room within the wait.
	ErrBusy = errors.New("the shop is busy")

	errNoPlace      = notSent(ErrBusy)
	errNoUpstream   = errors.New("no upstream serves this host")
	errLate         = errors.New("its deadline has passed")
	errConnect      = errors.New("CONNECT is not served")
	errClientBody   = errors.New("the request's body is incomplete")
	errBodyTooLarge = errors.New("the request's body is too large")
	errShopTimeout  = errors.New("the shop did not answer in time")
	errShopClosed   = errors.New("the shop closed the connection before its answer was complete")
	errMalformed    = errors.New("the shop's answer is not valid HTTP")
	errAnswerSize   = errors.New("the shop's answer is too large")
)

// Status is the HTTP status for an error of Pass, Purchase or Ask: 502, 503 or
// 504, or a 4xx when the client's own request was at fault.
func Status(err error) int {
	switch {
	case errors.Is(err, ErrBusy), errors.Is(err, errLate), errors.Is(err, errCrowded):
		return fasthttp.StatusServiceUnavailable
	case errors.Is(err, errBodyTooLarge):
		return fasthttp.StatusRequestEntityTooLarge
	case errors.Is(err, errClientBody) && isTimeout(err):
		return fasthttp.StatusRequestTimeout
	case errors.Is(err, errClientBody), errors.Is(err, errConnect):
		return fasthttp.StatusBadRequest
	case errors.Is(err, errShopTimeout), isTimeout(err):
		return fasthttp.StatusGatewayTimeout
	default:
		return fasthttp.StatusBadGateway
	}
}

func notSent(cause error) error { return fmt.Errorf("%w: %w", ErrNotSent, cause) }

func isTimeout(err error) bool {
	netErr, ok := errors.AsType[net.Error](err)
	return ok && netErr.Timeout()
}

// clientBodyError keeps a network cause only: the parser's own errors quote
// the client's bytes.
func clientBodyError(cause error) error {
	if errors.Is(cause, errCrowded) {
		return fmt.Errorf("%w: %w", errClientBody, errCrowded)
	}
	if netErr, ok := errors.AsType[net.Error](cause); ok {
		return fmt.Errorf("%w: %w", errClientBody, netErr)
	}
	return errClientBody
}

// answerError names a failure to read an answer, given the socket's last
// error. The parser's own errors are left out, as they quote cookies.
func answerError(parserErr, socketErr error) error {
	if _, ok := errors.AsType[*fasthttp.ErrSmallBuffer](parserErr); ok {
		return errAnswerSize
	}
	switch {
	case socketErr == nil:
		return errMalformed
	case isTimeout(socketErr):
		return errShopTimeout
	case errors.Is(socketErr, io.EOF):
		return errShopClosed
	default:
		return fmt.Errorf("%w: %w", errShopClosed, socketErr)
	}
}
