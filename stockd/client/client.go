// Package client calls stockd servers. Its methods are the ledger's, so a
// gateway works the same with either.
//
// An error that is stock.ErrBusy or stock.ErrUnreachable certainly changed
// nothing. After any other, the call may have committed.
package client

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"
	"go.uber.org/zap"

	"stockgate/stockd/stock"
	"stockgate/stockd/wire"
)

const (
	dialTimeout = time.Second
	// callTimeout leaves room for an audit or an import of a large ledger.
	callTimeout = 10 * time.Minute
)

// Client is safe for concurrent use. It stays with one server until that one
// fails, because a SKU's requests commit faster together than apart.
type Client struct {
	servers   []string
	current   atomic.Int64
	bearer    string
	transport *http.Transport
	log       *zap.Logger
	batcher   batcher

	batches, operations, failovers atomic.Int64
}

// Stats counts the batches sent, the operations in them, and the moves to
// another server.
type Stats struct{ Batches, Operations, Failovers int64 }

// New returns a client for one or more servers that share a database.
func New(urls []string, token string, log *zap.Logger) *Client {
	c := &Client{bearer: "Bearer " + token, log: log}
	for _, server := range urls {
		c.servers = append(c.servers, strings.TrimRight(server, "/"))
	}
	c.transport = &http.Transport{
		DialContext:         (&net.Dialer{Timeout: dialTimeout}).DialContext,
		MaxIdleConnsPerHost: 128,
		IdleConnTimeout:     20 * time.Second,
		DisableCompression:  true,
		WriteBufferSize:     32 << 10,
		ReadBufferSize:      32 << 10,
	}
	c.batcher.send = c.sendBatch
	return c
}

// Close waits for the batches in flight.
func (c *Client) Close() {
	c.batcher.close()
	c.transport.CloseIdleConnections()
}

// Stats returns the counters.
func (c *Client) Stats() Stats {
	return Stats{c.batches.Load(), c.operations.Load(), c.failovers.Load()}
}

// tries gives every server a turn. A lone server gets two, because the first
// may have met a connection that was already closed.
func (c *Client) tries() int { return max(2, len(c.servers)) }

// leave moves on from a server that failed, unless another call already has.
func (c *Client) leave(server int64, cause error) {
	next := (server + 1) % int64(len(c.servers))
	if next != server && c.current.CompareAndSwap(server, next) {
		c.failovers.Add(1)
		c.log.Warn("a stockd server failed; using the next", zap.Int64("failed", server), zap.Error(cause))
	}
}

// worthResending is false for a server's own decision, shedding included.
func worthResending(err error) bool {
	_, refused := errors.AsType[*stock.Refusal](err)
	return err != nil && !refused && !errors.Is(err, stock.ErrBusy)
}

func changedNothing(err error) bool {
	return errors.Is(err, stock.ErrBusy) || errors.Is(err, stock.ErrUnreachable)
}

// worse keeps an earlier try's doubt: a later try that certainly failed says
// nothing about one that may have committed.
func worse(earlier, latest error) error {
	if earlier != nil && !changedNothing(earlier) && changedNothing(latest) {
		return earlier
	}
	return latest
}

// request is one HTTP call.
type request struct {
	method, path, mediaType string
	body                    []byte
}

// open sends a request to one server, and returns the body of a 2xx answer.
func (c *Client) open(ctx context.Context, server int64, r request) (io.ReadCloser, error) {
	out, err := http.NewRequestWithContext(ctx, r.method, c.servers[server]+r.path, bytes.NewReader(r.body))
	if err != nil {
		return nil, fmt.Errorf("%w: stockd server %d is not a URL", stock.ErrUnreachable, server+1)
	}
	out.Header.Set("Authorization", c.bearer)
	out.Header.Set("Content-Type", r.mediaType)
	answer, err := c.transport.RoundTrip(out)
	if failure, ok := errors.AsType[*net.OpError](err); ok && failure.Op == "dial" {
		return nil, fmt.Errorf("%w: %w", stock.ErrUnreachable, err)
	}
	if err != nil {
		return nil, fmt.Errorf("call stockd at %s: %w", out.URL.Host, err)
	}
	if answer.StatusCode/100 == 2 {
		return answer.Body, nil
	}
	defer func() { _ = answer.Body.Close() }()
	var problem wire.Problem
	if json.UnmarshalRead(io.LimitReader(answer.Body, wire.MaxBody), &problem, wire.Format) != nil || problem.Code == "" {
		return nil, fmt.Errorf("%s answered %s, which is not an answer of stockd's", out.URL.Host, answer.Status)
	}
	return nil, problem.Err()
}

// Call sends body as JSON, unless it is nil, to one server after another until
// one decides. So the call must be safe to repeat.
func Call[Answer any](ctx context.Context, c *Client, method, path string, body any) (Answer, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	var none Answer
	r := request{method: method, path: path, mediaType: wire.JSON}
	var failure error
	if body != nil {
		if r.body, failure = json.Marshal(body, wire.Format); failure != nil {
			return none, unencodable(failure)
		}
	}
	for range c.tries() {
		server := c.current.Load()
		answer, err := callServer[Answer](ctx, c, server, r)
		if err == nil {
			return answer, nil
		}
		failure = worse(failure, err)
		if !worthResending(err) || errors.Is(ctx.Err(), context.Canceled) {
			break
		}
		c.leave(server, err)
		if ctx.Err() != nil {
			break
		}
	}
	return none, failure
}

func callServer[Answer any](ctx context.Context, c *Client, server int64, r request) (Answer, error) {
	var answer Answer
	body, err := c.open(ctx, server, r)
	if err != nil {
		return answer, err
	}
	defer func() { _ = body.Close() }()
	if err := json.UnmarshalRead(body, &answer, wire.Format); err != nil {
		return answer, fmt.Errorf("read stockd's answer: %w", err)
	}
	return answer, nil
}

func unencodable(err error) *stock.Refusal {
	return stock.Refuse(stock.BadRequest, "the request cannot be written as JSON: %v", err)
}

// segment escapes a name for a path. Dots too, or ".." would name another call.
func segment(name string) string { return strings.ReplaceAll(url.PathEscape(name), ".", "%2E") }
