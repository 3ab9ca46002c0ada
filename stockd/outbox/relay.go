package outbox

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
	"go.uber.org/zap"

	"stockgate/stockd/stock"
)

const (
	batchSize = 1000
	// sendWindow is how long a batch may go on starting deliveries. With the
	// longest timeout and the time to record them, it fits in the lease.
	sendWindow  = 5 * time.Second
	storeWindow = 10 * time.Second
	idlePoll    = 200 * time.Millisecond
	firstRetry  = time.Second
	lastRetry   = time.Hour
	// longestPause bounds the wait between batches that deliver nothing.
	longestPause = 5 * time.Second
)

// Store is the outbox table. It leases only the earliest undelivered event of
// each reservation, which is what keeps a parallel batch in order.
type Store interface {
	LeaseEvents(ctx context.Context, limit int, lease time.Duration) ([]stock.Delivery, error)
	EventsDelivered(ctx context.Context, eventIDs []string) error
	RetryEvent(ctx context.Context, eventID string, after time.Duration, cause string) error
	BuryEvent(ctx context.Context, eventID, cause string) error
}

// destination takes a batch of events and gives one outcome for each. When ctx
// ends it starts no more deliveries, and finishes those that it has started.
type destination interface {
	send(ctx context.Context, batch []stock.Delivery) []error
}

// errNotTried is the outcome of an event that its batch had no time for.
var errNotTried = errors.New("not tried")

// Stats counts deliveries since the start.
type Stats struct {
	Delivered, Failed, Buried int64
}

// Relay moves events from the outbox to one destination. Any number of
// processes may run one on the same database.
type Relay struct {
	store Store
	to    destination
	log   *zap.Logger
	// attempts is 0 where an event is never given up on.
	attempts   int
	lease      time.Duration
	firstRetry time.Duration
	// smallest is the size of a batch that is sure to be tried in full.
	smallest int

	delivered, failed, buried atomic.Int64
}

// New makes the relay for a valid config that is Enabled.
func New(cfg Config, store Store, client redis.UniversalClient, log *zap.Logger) (*Relay, error) {
	relay := &Relay{store: store, log: log, firstRetry: firstRetry, lease: sendWindow + storeWindow}
	if cfg.Webhook == nil {
		relay.to, relay.smallest = &stream{client: client, key: cfg.Stream}, batchSize
		return relay, nil
	}
	hook, err := newWebhook(*cfg.Webhook)
	if err != nil {
		return nil, err
	}
	relay.to, relay.smallest, relay.attempts = hook, hook.parallel, hook.attempts
	relay.lease += hook.client.Timeout
	return relay, nil
}

// Stats returns the counts so far.
func (r *Relay) Stats() Stats {
	return Stats{Delivered: r.delivered.Load(), Failed: r.failed.Load(), Buried: r.buried.Load()}
}

// Run delivers events until ctx ends, and records the batch in flight before it returns.
func (r *Relay) Run(ctx context.Context) {
	size, pause := r.smallest, time.Duration(0)
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
		started := time.Now()
		leased, delivered, err := r.relayBatch(ctx, size)
		if err != nil && ctx.Err() == nil {
			r.log.Warn("cannot use the outbox; events wait in it", zap.Error(err))
		}
		switch {
		case err == nil && leased == 0:
			pause = idlePoll
		case delivered == 0:
			// Nothing gets through, so probe instead of working through the backlog.
			size, pause = r.smallest, min(max(2*pause, r.firstRetry/10), longestPause)
		case time.Since(started) > sendWindow/2:
			size, pause = max(size/2, r.smallest), 0
		case leased == size:
			size, pause = min(2*size, batchSize), 0
		default:
			pause = 0
		}
	}
}

func (r *Relay) relayBatch(ctx context.Context, size int) (leased, delivered int, err error) {
	// The deadlines count from before the lease, so neither outlives it.
	sending, stopSending := context.WithTimeout(ctx, sendWindow)
	defer stopSending()
	recording, stopRecording := context.WithTimeout(context.WithoutCancel(ctx), r.lease)
	defer stopRecording()

	batch, err := r.store.LeaseEvents(sending, size, r.lease)
	if err != nil || len(batch) == 0 {
		return 0, 0, err
	}
	outcomes := r.to.send(sending, batch)
	var done []string
	for i, outcome := range outcomes {
		if outcome == nil {
			done = append(done, batch[i].Event.ID)
		}
	}
	if len(done) > 0 {
		if err := r.store.EventsDelivered(recording, done); err != nil {
			return len(batch), 0, err
		}
		r.delivered.Add(int64(len(done)))
	}
	for i, outcome := range outcomes {
		// An event that was not tried is due again when its lease ends.
		if outcome == nil || errors.Is(outcome, errNotTried) {
			continue
		}
		if err := r.recordFailure(recording, batch[i], outcome); err != nil {
			return len(batch), len(done), err
		}
	}
	return len(batch), len(done), nil
}

func (r *Relay) recordFailure(ctx context.Context, delivery stock.Delivery, cause error) error {
	r.failed.Add(1)
	id := delivery.Event.ID
	if r.attempts > 0 && delivery.Failures+1 >= r.attempts {
		r.buried.Add(1)
		r.log.Error("gave up on an event; see stockgate events list", zap.String("event", id), zap.Error(cause))
		return r.store.BuryEvent(ctx, id, cause.Error())
	}
	wait := backoff(r.firstRetry, delivery.Failures)
	if r.attempts == 0 {
		wait = min(wait, longestPause)
	}
	if asked, ok := errors.AsType[*statusError](cause); ok {
		wait = min(max(wait, asked.retryAfter), lastRetry)
	}
	r.log.Warn("an event was not delivered", zap.String("event", id), zap.Duration("retry_in", wait), zap.Error(cause))
	return r.store.RetryEvent(ctx, id, wait, cause.Error())
}

// backoff doubles with each failure, less up to a fifth so that retries spread out.
func backoff(first time.Duration, failures int) time.Duration {
	wait := min(first<<min(failures, 30), lastRetry)
	return wait - rand.N(wait/5+1)
}
