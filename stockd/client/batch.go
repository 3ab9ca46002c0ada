package client

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"stockgate/stockd/stock"
	"stockgate/stockd/wire"
)

const (
	// A server that is working on a batch sends its headers within a quarter of
	// a second, so one that stays silent for silenceLimit has hung.
	silenceLimit = 2 * time.Second
	batchTimeout = 15 * time.Second
)

var errAbandoned = fmt.Errorf("%w: the caller gave up before the request was sent", stock.ErrBusy)

// Reserve asks for a reservation.
func (c *Client) Reserve(ctx context.Context, request stock.Request) (stock.Result, error) {
	return c.submit(ctx, request.Check(), wire.Operation{Reserve: &request})
}

// Change applies an action to a reservation.
func (c *Client) Change(ctx context.Context, change stock.Change) (stock.Result, error) {
	if !stock.ValidID(change.ID) {
		return stock.Result{Refusal: stock.NoSuchReservation()}, nil
	}
	return c.submit(ctx, change.Check(), wire.Operation{Change: &change})
}

// submit keeps a malformed operation out of the batch, where it would fail its neighbours.
func (c *Client) submit(ctx context.Context, malformed *stock.Refusal, op wire.Operation) (stock.Result, error) {
	if malformed != nil {
		return stock.Result{Refusal: malformed}, nil
	}
	line, err := json.Marshal(&op, wire.Format)
	if err != nil {
		return stock.Result{Refusal: unencodable(err)}, nil
	}
	return c.batcher.do(ctx, line)
}

// sendBatch answers every operation. Those that a server fails go to the next
// under the same ids, so the ledger applies each once.
func (c *Client) sendBatch(batch []*operation) {
	for range c.tries() {
		var wanted []*operation
		for _, op := range batch {
			if op.abandoned() {
				op.err = worse(op.err, errAbandoned)
				close(op.done)
				continue
			}
			wanted = append(wanted, op)
		}
		if len(wanted) == 0 {
			return
		}
		batch = c.tryServer(c.current.Load(), wanted)
	}
	for _, op := range batch {
		close(op.done)
	}
}

// tryServer returns the operations that are worth sending again.
func (c *Client) tryServer(server int64, batch []*operation) (again []*operation) {
	c.batches.Add(1)
	c.operations.Add(int64(len(batch)))
	var cause error
	finish := func(op *operation, result stock.Result, err error) {
		op.result, op.err = result, worse(op.err, err)
		if worthResending(err) {
			again, cause = append(again, op), err
			return
		}
		close(op.done)
	}

	open := slices.Clone(batch)
	err := c.exchange(server, batch, func(answer *wire.Answer) error {
		if answer.Index < 0 || answer.Index >= len(open) || open[answer.Index] == nil {
			return errors.New("an answer matches no operation")
		}
		var failure error
		if answer.Problem != nil {
			failure = answer.Problem.Err()
		}
		finish(open[answer.Index], answer.Result, failure)
		open[answer.Index] = nil
		return nil
	})
	if err == nil {
		err = fmt.Errorf("read stockd's answers: %w", io.ErrUnexpectedEOF)
	}
	for _, op := range open {
		if op != nil {
			finish(op, stock.Result{}, err)
		}
	}
	if cause != nil {
		c.leave(server, cause)
	}
	return again
}

// exchange sends a batch, and hands over each answer as it arrives.
func (c *Client) exchange(server int64, batch []*operation, deliver func(*wire.Answer) error) error {
	size := len(batch)
	for _, op := range batch {
		size += len(op.line)
	}
	lines := make([]byte, 0, size)
	for _, op := range batch {
		lines = append(append(lines, op.line...), '\n')
	}

	ctx, cancel := context.WithTimeout(context.Background(), batchTimeout)
	defer cancel()
	silence := time.AfterFunc(silenceLimit, cancel)
	body, err := c.open(ctx, server, request{http.MethodPost, "/v1/batch", wire.JSONLines, lines})
	silence.Stop()
	if err != nil {
		return err
	}
	defer func() { _ = body.Close() }()

	answers := bufio.NewScanner(body)
	answers.Buffer(nil, wire.MaxBody)
	var answer wire.Answer
	for answers.Scan() {
		answer = wire.Answer{}
		err := json.Unmarshal(answers.Bytes(), &answer, wire.Format)
		if err == nil {
			err = deliver(&answer)
		}
		if err != nil {
			return fmt.Errorf("read stockd's answers: %w", err)
		}
	}
	return answers.Err()
}
