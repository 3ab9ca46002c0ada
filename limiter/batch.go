package limiter

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"stockgate/internal/redispipe"
)

const (
	// maxChain is the most checks of one request in one round trip.
	maxChain = 8
	// maxBatch keeps one script call to about a millisecond of Redis's time.
	maxBatch = 256
	// maxKinds is what fits in a byte of the script's plan.
	maxKinds          = 127
	maxWaitingBatches = 512
)

// batcher gathers the checks of concurrent requests into one script call.
// Starting a script costs Redis several times what deciding a key does.
type batcher struct {
	pipe      *redispipe.Pipe
	script    *redis.Script
	keyPrefix string

	mu      sync.Mutex
	newest  *batch
	waiting atomic.Int32 // batches not yet answered
}

// batch is the input and the result of one call of batch.lua.
type batch struct {
	keys    []byte // end to end
	keyEnds []int
	plan    []byte
	kinds   []kind
	sealed  bool
	full    chan struct{} // closed when a later batch is opened

	done   chan struct{}
	micros []int64
	err    error
}

// kind is what the checks of one rule and cost have in common.
type kind struct {
	limit Limit
	cost  int
}

func newBatcher(pipe *redispipe.Pipe) *batcher {
	script, keyPrefix := batchScript()
	idle := newBatch(&batch{})
	idle.sealed = true
	close(idle.done)
	return &batcher{pipe: pipe, script: script, keyPrefix: keyPrefix, newest: idle}
}

// ask joins the open batch. Whoever opens one sends it, once it is full or the
// one before has been answered, so batches grow with the load and add no delay
// when idle.
func (q *batcher) ask(chain []Check, answers []answer) ([]answer, error) {
	var previous *batch
	q.mu.Lock()
	if !q.newest.hasRoom(len(chain)) {
		if q.waiting.Load() == maxWaitingBatches {
			q.mu.Unlock()
			return answers, redispipe.ErrFull
		}
		q.waiting.Add(1)
		previous, q.newest = q.newest, newBatch(q.newest)
		close(previous.full)
	}
	b := q.newest
	first := len(b.plan)
	b.add(q.keyPrefix, chain)
	q.mu.Unlock()

	if previous != nil {
		select {
		case <-b.full:
		case <-previous.done:
			runtime.Gosched() // requests that are ready to run can still join
		}
		q.send(b)
	}
	<-b.done
	if b.err != nil {
		return answers, b.err
	}
	for _, micros := range b.micros[first : first+len(chain)] {
		wait := time.Duration(micros) * time.Microsecond
		answers = append(answers, answer{refused: wait < 0, wait: wait.Abs()})
		if wait < 0 {
			break
		}
	}
	return answers, nil
}

func (q *batcher) send(b *batch) {
	q.mu.Lock()
	b.sealed = true
	q.mu.Unlock()

	keys, args := b.input()
	b.micros, b.err = q.script.Run(context.Background(), q.pipe, keys, args...).Int64Slice()
	if b.err == nil && len(b.micros) != len(keys) {
		b.err = fmt.Errorf("redis gave %d answers to %d checks", len(b.micros), len(keys))
	}
	q.waiting.Add(-1)
	close(b.done)
}

// newBatch expects as many checks as the batch before had.
func newBatch(before *batch) *batch {
	return &batch{
		keys:    make([]byte, 0, len(before.keys)),
		keyEnds: make([]int, 0, len(before.plan)),
		plan:    make([]byte, 0, len(before.plan)),
		full:    make(chan struct{}),
		done:    make(chan struct{}),
	}
}

func (b *batch) hasRoom(checks int) bool {
	return !b.sealed && len(b.plan)+checks <= maxBatch && len(b.kinds)+checks <= maxKinds
}

func (b *batch) add(keyPrefix string, chain []Check) {
	for i := range chain {
		c := &chain[i]
		b.keys = c.Rule.appendKey(append(b.keys, keyPrefix...), c.Key)
		b.keyEnds = append(b.keyEnds, len(b.keys))

		k := kind{c.Rule.Limit, c.cost()}
		index := slices.Index(b.kinds, k)
		if index < 0 {
			index, b.kinds = len(b.kinds), append(b.kinds, k)
		}
		step := byte(2 * (index + 1))
		if i == 0 {
			step++
		}
		b.plan = append(b.plan, step)
	}
}

func (b *batch) input() (keys []string, args []any) {
	all, start := string(b.keys), 0
	keys = make([]string, len(b.keyEnds))
	for i, end := range b.keyEnds {
		keys[i], start = all[start:end], end
	}
	args = append(make([]any, 0, 1+4*len(b.kinds)), b.plan)
	for _, k := range b.kinds {
		args = append(args, k.limit.Burst, k.limit.Rate, k.limit.Period.Seconds(), k.cost)
	}
	return keys, args
}
