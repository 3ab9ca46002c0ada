package stockd

import (
	"bytes"
	"context"
	"net/http"
	"runtime"
	"time"

	"github.com/go-json-experiment/json"

	"stockgate/stockd/stock"
	"stockgate/stockd/wire"
)

const (
	batchTimeout = 10 * time.Second
	// signOfLife is when a batch with no answer yet sends its headers, so that
	// the client can tell a slow ledger from a server that has hung.
	signOfLife = 250 * time.Millisecond
)

// batch runs a gateway's operations side by side, so that they share a commit,
// and streams each answer as it comes, so that a stuck SKU delays only its own.
func (d *Daemon) batch(w http.ResponseWriter, r *http.Request) error {
	operations, err := readBatch(w, r)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(r.Context(), batchTimeout)
	defer cancel()
	answers := make(chan *wire.Answer, len(operations))
	for i := range operations {
		go func() {
			answer := &wire.Answer{Index: i}
			var err error
			if op := operations[i]; op.Reserve != nil {
				answer.Result, err = d.ledger.Reserve(ctx, *op.Reserve)
			} else {
				answer.Result, err = d.ledger.Change(ctx, *op.Change)
			}
			if err != nil {
				answer.Problem = problemOf(d.log, r, err)
			}
			answers <- answer
		}()
	}
	streamAnswers(w, answers, len(operations))
	return nil
}

func readBatch(w http.ResponseWriter, r *http.Request) ([]wire.Operation, error) {
	body, err := readBody(w, r, wire.MaxBatchBody)
	if err != nil {
		return nil, err
	}
	body = bytes.TrimSpace(body)
	count := bytes.Count(body, []byte("\n")) + 1
	if count > wire.MaxBatch {
		return nil, stock.Refuse(stock.TooLarge, "a batch can have %d operations at most, not %d", wire.MaxBatch, count)
	}
	operations := make([]wire.Operation, count)
	for i := range operations {
		var line []byte
		line, body, _ = bytes.Cut(body, []byte("\n"))
		op := &operations[i]
		if err := json.Unmarshal(line, op, wire.Strict); err != nil {
			return nil, stock.Refuse(stock.BadRequest, "line %d: %s", i+1, wire.Malformed(err).Detail)
		}
		if (op.Reserve == nil) == (op.Change == nil) {
			return nil, stock.Refuse(stock.BadRequest, "line %d must have either reserve or change", i+1)
		}
	}
	return operations, nil
}

// streamAnswers ignores failed writes: a client that has gone resends by id.
func streamAnswers(w http.ResponseWriter, answers <-chan *wire.Answer, count int) {
	setHeaders(w, wire.JSONLines)
	slow := time.NewTimer(signOfLife)
	defer slow.Stop()
	var lines bytes.Buffer
	for count > 0 {
		select {
		case answer := <-answers:
			count--
			_ = json.MarshalWrite(&lines, answer, wire.Answering)
			lines.WriteByte('\n')
		case <-slow.C:
		}
		// One commit wakes many operations. Let them all speak, and write once.
		if count > 0 && len(answers) == 0 {
			runtime.Gosched()
		}
		if len(answers) > 0 {
			continue
		}
		_, _ = lines.WriteTo(w)
		if count > 0 {
			_ = http.NewResponseController(w).Flush()
		}
	}
}
