package stockd

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"strconv"

	"github.com/go-json-experiment/json"
	"go.uber.org/zap"

	"stockgate/stockd/stock"
	"stockgate/stockd/wire"
)

// Endpoint writes an answer, or returns an error before it has written anything.
type Endpoint func(w http.ResponseWriter, r *http.Request) error

// Serve turns an endpoint's errors into problem+json. It checks no token.
func Serve(log *zap.Logger, serve Endpoint) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var err error
		// An ignored ?dry_run=true would do what its sender only meant to try.
		if r.Method != http.MethodGet && r.Method != http.MethodHead {
			err = wire.Params{}.Decode(r.URL.RawQuery)
		}
		if err == nil {
			err = serve(w, r)
		}
		if err != nil {
			writeProblem(w, problemOf(log, r, err))
		}
	})
}

// problemOf describes an error to the caller, and logs a cause that it withholds.
func problemOf(log *zap.Logger, r *http.Request, err error) *wire.Problem {
	problem := wire.ProblemOf(err)
	if problem.Code == wire.OutcomeUnknown && r.Context().Err() == nil {
		log.Error("a call failed", zap.String("call", r.Pattern), zap.Error(err))
	}
	return problem
}

func writeProblem(w http.ResponseWriter, problem *wire.Problem) {
	if problem.RetryAfter > 0 {
		w.Header().Set("Retry-After", strconv.FormatInt(problem.RetryAfter, 10))
	}
	write(w, problem.Status, wire.ProblemJSON, problem)
}

// Reply answers 200 with a call's value, unless the call failed.
func Reply[Answer any](w http.ResponseWriter, answer Answer, err error) error {
	if err == nil {
		write(w, http.StatusOK, wire.JSON, answer)
	}
	return err
}

func write[Answer any](w http.ResponseWriter, status int, mediaType string, answer Answer) {
	setHeaders(w, mediaType)
	w.WriteHeader(status)
	// Only a caller who has gone can make these fail.
	_ = json.MarshalWrite(w, answer, wire.Answering)
	_, _ = io.WriteString(w, "\n")
}

func setHeaders(w http.ResponseWriter, mediaType string) {
	w.Header().Set("Content-Type", mediaType)
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
}

func readBody(w http.ResponseWriter, r *http.Request, limit int64) ([]byte, error) {
	tooLarge := func() error {
		return stock.Refuse(stock.TooLarge, "this call's body can have %d MiB at most", limit>>20)
	}
	if r.ContentLength > limit {
		return nil, tooLarge()
	}
	body := bytes.NewBuffer(make([]byte, 0, min(r.ContentLength, wire.MaxBody)+bytes.MinRead))
	_, err := body.ReadFrom(http.MaxBytesReader(w, r.Body, limit))
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return nil, tooLarge()
	}
	if err != nil {
		return nil, wire.Malformed(err)
	}
	return body.Bytes(), nil
}

// Decode reads a JSON object strictly. An empty body is an empty object.
func Decode[Body any](w http.ResponseWriter, r *http.Request) (Body, error) {
	return decode[Body](w, r, wire.MaxBody, wire.Strict)
}

func decode[Body any](w http.ResponseWriter, r *http.Request, limit int64, options json.Options) (Body, error) {
	var body Body
	text, err := readBody(w, r, limit)
	if err != nil || len(text) == 0 {
		return body, err
	}
	if err := json.Unmarshal(text, &body, options); err != nil {
		return body, wire.Malformed(err)
	}
	return body, nil
}

// noBody refuses fields on a call that takes none.
func noBody(w http.ResponseWriter, r *http.Request) error {
	_, err := Decode[struct{}](w, r)
	return err
}

// nameFromPath fills in a body's name from the path, which it may only repeat.
func nameFromPath(r *http.Request, wildcard string, name *string) error {
	inPath := r.PathValue(wildcard)
	if *name != "" && *name != inPath {
		return stock.Refuse(stock.BadRequest, "the path names %.200q and the body names %.200q", inPath, *name)
	}
	*name = inPath
	return nil
}
