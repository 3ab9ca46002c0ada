package client

import (
	"context"
	"fmt"
	"sync"
	"time"

	"stockgate/stockd/stock"
	"stockgate/stockd/wire"
)

const (
	// pace is the longest that a batch waits for the one before it. Requests
	// gather meanwhile, and a stuck SKU in one batch cannot delay the next.
	pace       = time.Millisecond
	maxWaiting = 32768
	// batchBytes leaves room under the server's limit for one more operation.
	batchBytes = wire.MaxBatchBody / 2
)

var errClosed = fmt.Errorf("%w: the client is closed", stock.ErrUnreachable)

// operation is a Reserve or a Change on its way.
type operation struct {
	line []byte
	// gone is closed once the caller has stopped waiting.
	gone <-chan struct{}
	// result and err belong to the batch until done is closed.
	result stock.Result
	err    error
	done   chan struct{}
}

func (o *operation) abandoned() bool {
	select {
	case <-o.gone:
		return true
	default:
		return false
	}
}

// batcher gathers operations while a batch is out. When idle it sends at once.
type batcher struct {
	send func([]*operation)

	mu              sync.Mutex
	queue           []*operation
	unanswered      int
	running, closed bool
	work            sync.WaitGroup
}

func (b *batcher) do(ctx context.Context, line []byte) (stock.Result, error) {
	op := &operation{line: line, gone: ctx.Done(), done: make(chan struct{})}
	if err := b.enqueue(op); err != nil {
		return stock.Result{}, err
	}
	select {
	case <-op.done:
		return op.result, op.err
	case <-op.gone:
		return stock.Result{}, fmt.Errorf("wait for stockd: %w", ctx.Err())
	}
}

func (b *batcher) enqueue(op *operation) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case b.closed:
		return errClosed
	case b.unanswered >= maxWaiting:
		return stock.ErrBusy
	case !b.running:
		b.running = true
		b.work.Go(b.dispatch)
	}
	b.unanswered++
	b.queue = append(b.queue, op)
	return nil
}

func (b *batcher) dispatch() {
	for {
		batch, more := b.next()
		if batch == nil {
			return
		}
		sent := make(chan struct{})
		b.work.Go(func() {
			b.send(batch)
			close(sent)
			b.mu.Lock()
			b.unanswered -= len(batch)
			b.mu.Unlock()
		})
		if !more {
			select {
			case <-sent:
			case <-time.After(pace):
			}
		}
	}
}

// next takes a batch off the queue. With none, the dispatcher must end.
func (b *batcher) next() (batch []*operation, more bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.queue) == 0 {
		b.queue, b.running = nil, false
		return nil, false
	}
	count := 0
	for size := 0; count < min(len(b.queue), wire.MaxBatch) && size < batchBytes; count++ {
		size += len(b.queue[count].line)
	}
	batch, b.queue = b.queue[:count:count], b.queue[count:]
	return batch, len(b.queue) > 0
}

func (b *batcher) close() {
	b.mu.Lock()
	b.closed = true
	b.mu.Unlock()
	b.work.Wait()
}
