// Package redispipe sends the scripts of many callers to Redis in shared round
// trips, and fails them at once while Redis is away.
package redispipe

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
	"go.uber.org/zap"
)

var (
	// ErrDown means that Redis is away. The command may have run, or may still.
	ErrDown = errors.New("redis is unavailable")
	// ErrFull means that too many commands are waiting. This one was not sent.
	ErrFull = errors.New("too many commands are waiting for redis")
)

const (
	defaultTimeout   = 500 * time.Millisecond
	defaultMaxQueued = 1 << 16
	// maxBatch keeps one round trip short, so that a long queue shows progress.
	maxBatch = 128
)

// Options tune a Pipe. The zero value is right for a Redis server nearby.
type Options struct {
	// Timeout is how long Redis may stay silent before it counts as away.
	// Time that this process spends short of CPU is not counted. Default 500 ms.
	Timeout time.Duration
	// MaxQueued bounds the commands that wait. Default 65,536.
	MaxQueued int
	Log       *zap.Logger
}

// Stats are a Pipe's counts since it was made.
type Stats struct {
	Commands   uint64 // sent
	RoundTrips uint64
	Shed       uint64 // refused with ErrFull
	Outages    uint64
}

// Pipe is a redis.Scripter whose calls share pipelines. Commands run in the
// order of the calls. A call that fails may return before its command is
// sent, so its arguments must not be changed afterwards.
type Pipe struct {
	client  redis.UniversalClient
	options Options
	wake    chan struct{}
	stop    context.CancelFunc
	down    atomic.Bool // written under mu

	mu     sync.Mutex
	queue  []*batch // oldest first; the one in flight stays until it is answered
	queued int
	closed bool

	commands, roundTrips, shed, outages atomic.Uint64
}

// batch is the commands of one round trip.
type batch struct {
	cmds   []redis.Cmder
	sealed bool
	done   chan struct{}
	// givenUp means that the driver may still write to cmds: they must not be read.
	givenUp bool
}

// New starts a Pipe on client, which stays the caller's to close.
func New(client redis.UniversalClient, options Options) (*Pipe, error) {
	if options.Timeout < 0 || options.MaxQueued < 0 {
		return nil, fmt.Errorf("redis timeout %s and queue size %d must not be negative", options.Timeout, options.MaxQueued)
	}
	options.Timeout = cmp.Or(options.Timeout, defaultTimeout)
	options.MaxQueued = cmp.Or(options.MaxQueued, defaultMaxQueued)
	options.Log = cmp.Or(options.Log, zap.NewNop())
	ctx, stop := context.WithCancel(context.Background())
	p := &Pipe{client: client, options: options, wake: make(chan struct{}, 1), stop: stop}
	go p.send(ctx)
	go p.watch(ctx)
	return p, nil
}

// Healthy reports whether commands are being sent to Redis.
func (p *Pipe) Healthy() bool { return !p.down.Load() }

// Sharded reports whether the keys of one script must share a Cluster slot.
func (p *Pipe) Sharded() bool {
	_, sharded := p.client.(*redis.ClusterClient)
	return sharded
}

// Stats returns the counts so far.
func (p *Pipe) Stats() Stats {
	return Stats{Commands: p.commands.Load(), RoundTrips: p.roundTrips.Load(), Shed: p.shed.Load(), Outages: p.outages.Load()}
}

// Close fails the waiting calls, and all later ones, with ErrDown.
func (p *Pipe) Close() {
	p.stop()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
	p.giveUp()
}

// do queues cmd and waits. After an error cmd must not be read.
func (p *Pipe) do(ctx context.Context, cmd redis.Cmder) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	b, err := p.enqueue(cmd)
	if err != nil {
		return err
	}
	select {
	case <-b.done:
	case <-ctx.Done():
		return ctx.Err()
	}
	if b.givenUp {
		return ErrDown
	}
	return nil
}

func (p *Pipe) enqueue(cmd redis.Cmder) (*batch, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.down.Load() {
		return nil, ErrDown
	}
	if p.queued >= p.options.MaxQueued {
		p.shed.Add(1)
		return nil, ErrFull
	}
	if len(p.queue) == 0 || p.queue[len(p.queue)-1].sealed {
		p.queue = append(p.queue, &batch{done: make(chan struct{})})
		select {
		case p.wake <- struct{}{}:
		default:
		}
	}
	b := p.queue[len(p.queue)-1]
	b.cmds = append(b.cmds, cmd)
	b.sealed = len(b.cmds) == maxBatch
	p.queued++
	return b, nil
}

// send keeps one batch in flight. The next one fills meanwhile, so batches
// grow with the load and an idle Pipe adds no delay.
func (p *Pipe) send(ctx context.Context) {
	for ctx.Err() == nil {
		b := p.oldest()
		if b == nil {
			select {
			case <-p.wake:
			case <-ctx.Done():
			}
			continue
		}
		pipeline := p.client.Pipeline()
		// Each command carries its own error.
		_ = pipeline.BatchProcess(ctx, b.cmds...)
		_, _ = pipeline.Exec(ctx)
		failed := showsOutage(b.cmds)
		p.finish(b)
		if failed || p.down.Load() {
			p.awaitRedis(ctx)
		}
	}
}

// oldest seals and returns the batch to send next, or nil.
func (p *Pipe) oldest() *batch {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.queue) == 0 {
		return nil
	}
	b := p.queue[0]
	b.sealed = true
	return b
}

func (p *Pipe) finish(b *batch) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.commands.Add(uint64(len(b.cmds)))
	p.roundTrips.Add(1)
	if b.givenUp {
		return
	}
	p.queue[0] = nil
	p.queue = p.queue[1:]
	p.queued -= len(b.cmds)
	close(b.done)
}

// giveUp opens the breaker and releases everyone who waits. It needs mu.
func (p *Pipe) giveUp() {
	p.down.Store(true)
	for _, b := range p.queue {
		b.givenUp = true
		close(b.done)
	}
	p.queue, p.queued = nil, 0
}
