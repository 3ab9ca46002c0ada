package outbox

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
	"go.uber.org/zap"

	"stockgate/internal/pace"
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
	// After outageAfter failures in a row that point to an outage, the relay
	// only probes, with up to longestPause between batches.
	outageAfter  = 10
	probeSize    = 16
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

// destination is where events go.
type destination interface {
	// send returns once it has started every delivery, or ctx has ended. Each
	// delivery that was started is finished, and its outcome reported.
	send(ctx context.Context, batch []stock.Delivery, report chan<- outcome)
	// wait returns once every outcome has been reported.
	wait()
}

type outcome struct {
	stock.Delivery
	err error
}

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

	// recorded is signalled after deliveries, since the next events are then due.
	recorded                  chan struct{}
	unanswered                atomic.Int64
	delivered, failed, buried atomic.Int64
}

// New makes the relay for a valid config that is Enabled.
func New(cfg Config, store Store, client redis.UniversalClient, log *zap.Logger) (*Relay, error) {
	relay := &Relay{store: store, log: log, firstRetry: firstRetry, lease: sendWindow + storeWindow, recorded: make(chan struct{}, 1)}
	if cfg.Webhook == nil {
		relay.to = &stream{client: client, key: cfg.Stream}
		return relay, nil
	}
	hook, err := newWebhook(*cfg.Webhook)
	if err != nil {
		return nil, err
	}
	relay.to, relay.attempts = hook, hook.attempts
	relay.lease += hook.client.Timeout
	return relay, nil
}

// Stats returns the counts so far.
func (r *Relay) Stats() Stats {
	return Stats{Delivered: r.delivered.Load(), Failed: r.failed.Load(), Buried: r.buried.Load()}
}

// Run delivers events until ctx ends, and records those in flight before it
// returns. Leasing, sending and recording overlap, so a delivery that hangs
// holds up only its own reservation.
func (r *Relay) Run(ctx context.Context) {
	outcomes := make(chan outcome, batchSize)
	go func() {
		r.feed(ctx, outcomes)
		r.to.wait()
		close(outcomes)
	}()
	for first := range outcomes {
		group := []outcome{first}
		for range len(outcomes) {
			group = append(group, <-outcomes)
		}
		if err := r.record(context.WithoutCancel(ctx), group); err != nil {
			r.log.Warn("cannot record deliveries, so they will be repeated", zap.Error(err))
		}
	}
}

// feed leases as many events at a time as the destination takes within the sendWindow.
func (r *Relay) feed(ctx context.Context, outcomes chan<- outcome) {
	size, pause := probeSize, time.Duration(0)
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
			return
		case <-r.recorded:
		case <-time.After(pause):
		}
		started := time.Now()
		leased, err := r.sendBatch(ctx, size, outcomes)
		if err != nil && ctx.Err() == nil {
			r.log.Warn("cannot read the outbox; events wait in it", zap.Error(err))
		}
		switch {
		case err == nil && leased == 0:
			pause = idlePoll
		case err != nil || r.unanswered.Load() >= outageAfter:
			size, pause = probeSize, min(max(2*pause, r.firstRetry/10), longestPause)
		case time.Since(started) > sendWindow/4:
			size, pause = max(size/2, 1), 0
		case leased == size:
			size, pause = min(2*size, batchSize), 0
		default:
			pause = 0
		}
	}
}

// sendBatch leaves an event that it has no time for to be due again when its lease ends.
func (r *Relay) sendBatch(ctx context.Context, size int, outcomes chan<- outcome) (int, error) {
	// The window counts from before the lease, so no delivery outlives that.
	ctx, cancel := context.WithTimeout(ctx, sendWindow)
	defer cancel()
	batch, err := r.store.LeaseEvents(ctx, size, r.lease)
	if len(batch) > 0 {
		r.to.send(ctx, batch, outcomes)
	}
	return len(batch), err
}

func (r *Relay) record(ctx context.Context, group []outcome) error {
	ctx, cancel := context.WithTimeout(ctx, storeWindow)
	defer cancel()
	var done []string
	for _, outcome := range group {
		if outcome.err == nil {
			done = append(done, outcome.Event.ID)
		}
		// A receiver that rejects some events is up, and must get the others at full speed.
		if answer, ok := errors.AsType[*statusError](outcome.err); outcome.err == nil || ok && !answer.isOutage() {
			r.unanswered.Store(0)
		} else {
			r.unanswered.Add(1)
		}
	}
	if len(done) > 0 {
		if err := r.store.EventsDelivered(ctx, done); err != nil {
			return err
		}
		r.delivered.Add(int64(len(done)))
		select {
		case r.recorded <- struct{}{}:
		default:
		}
	}
	for _, outcome := range group {
		if outcome.err != nil {
			if err := r.recordFailure(ctx, outcome.Delivery, outcome.err); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *Relay) recordFailure(ctx context.Context, delivery stock.Delivery, cause error) error {
	r.failed.Add(1)
	id := delivery.Event.ID
	if r.attempts > 0 && delivery.Failures+1 >= r.attempts {
		r.buried.Add(1)
		r.log.Error("gave up on an event; see stockgate events list", zap.String("event", id), zap.Error(cause))
		return r.store.BuryEvent(ctx, id, cause.Error())
	}
	wait := pace.Backoff(r.firstRetry, lastRetry, delivery.Failures)
	if r.attempts == 0 {
		wait = min(wait, longestPause)
	}
	if asked, ok := errors.AsType[*statusError](cause); ok {
		wait = min(max(wait, asked.retryAfter), lastRetry)
	}
	r.log.Warn("an event was not delivered", zap.String("event", id), zap.Duration("retry_in", wait), zap.Error(cause))
	return r.store.RetryEvent(ctx, id, wait, cause.Error())
}
