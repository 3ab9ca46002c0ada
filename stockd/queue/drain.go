package queue

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/redis/go-redis/v9"
	"go.uber.org/zap"

	"stockgate/internal/pace"
	"stockgate/lua"
	"stockgate/stockd/stock"
	"stockgate/stockd/wire"
)

const (
	perRead = 512
	// readWait bounds how long an idle drainer takes to notice a shutdown.
	readWait = 250 * time.Millisecond
	// A drainer gives up on the ledger before another may take its requests
	// over, so that one request is not decided twice with different answers.
	decideTimeout = 3 * time.Second
	takeoverAfter = 4 * time.Second
	retryPause    = 250 * time.Millisecond
)

// Ledger is the ledger, as a drainer uses it.
type Ledger interface {
	Ping(ctx context.Context) error
	Reserve(ctx context.Context, request stock.Request) (stock.Result, error)
	SKUs(ctx context.Context, names ...string) ([]stock.SKU, error)
	// Holdings returns the units that count against the buyer limit of a SKU,
	// for the named buyers, or with none for all.
	Holdings(ctx context.Context, sku string, buyers ...string) (map[string]int64, error)
}

// Drainer is stockd's end of the queue. Any number may run.
type Drainer struct {
	redis  redis.UniversalClient
	ledger Ledger
	log    *zap.Logger
	mirror mirror

	takeoverAfter time.Duration

	granted, refused, takenOver, backlog atomic.Int64
}

// Stats counts the requests that this drainer has decided or taken over.
type Stats struct {
	Granted, Refused, TakenOver int64
	// Backlog is the length of the queue when it was last seen.
	Backlog int64
}

// NewDrainer returns a drainer that does nothing until Run.
func NewDrainer(client redis.UniversalClient, ledger Ledger, log *zap.Logger) *Drainer {
	return &Drainer{redis: client, ledger: ledger, log: log, takeoverAfter: takeoverAfter}
}

// Stats returns the counters.
func (d *Drainer) Stats() Stats {
	return Stats{d.granted.Load(), d.refused.Load(), d.takenOver.Load(), d.backlog.Load()}
}

// Run drains the queue, and keeps buyers' holdings in Redis, until ctx ends.
func (d *Drainer) Run(ctx context.Context) {
	var loops sync.WaitGroup
	loops.Go(func() { d.repeat(ctx, "drain the queue", d.drainNew) })
	// Requests that failed have their own loop, so that they hold up no others.
	loops.Go(func() { d.repeat(ctx, "take over queued requests", d.drainStale) })
	loops.Go(func() { d.repeat(ctx, "copy buyers' holdings to Redis", d.mirrorHoldings) })
	loops.Wait()
}

// repeat runs a step, which says how long to rest before the next.
func (d *Drainer) repeat(ctx context.Context, what string, step func(context.Context) (time.Duration, error)) {
	pace.Repeat(ctx, d.log, "cannot "+what+"; trying on", func(ctx context.Context) (time.Duration, error) {
		rest, err := step(ctx)
		if err != nil {
			rest = retryPause
		}
		return rest, err
	})
}

func (d *Drainer) drainNew(ctx context.Context) (time.Duration, error) {
	streams, err := d.redis.XReadGroup(ctx, &redis.XReadGroupArgs{
		Group: consumerGroup, Consumer: consumer, Streams: []string{streamKey, ">"}, Count: perRead, Block: readWait,
	}).Result()
	switch {
	case errors.Is(err, redis.Nil):
		return 0, nil
	case noGroup(err):
		// From the start of the stream: gateways may have got there first.
		err := d.redis.XGroupCreateMkStream(ctx, streamKey, consumerGroup, "0").Err()
		if redis.HasErrorPrefix(err, "BUSYGROUP") {
			err = nil
		}
		return 0, err
	case err != nil:
		return 0, err
	}
	if err = d.drain(ctx, streams[0].Messages); err != nil {
		d.awaitLedger(ctx)
	}
	return 0, err
}

func noGroup(err error) bool {
	return redis.HasErrorPrefix(err, "NOGROUP") || redis.HasErrorPrefix(err, "UNBLOCKED")
}

// awaitLedger leaves new requests unread during an outage, so that they can be
// drained the moment it ends.
func (d *Drainer) awaitLedger(ctx context.Context) {
	for ctx.Err() == nil && d.ping(ctx) != nil {
		select {
		case <-ctx.Done():
		case <-time.After(retryPause):
		}
	}
}

func (d *Drainer) ping(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, decideTimeout)
	defer cancel()
	return d.ledger.Ping(ctx)
}

// drainStale takes over what a drainer, this one included, read and never settled.
func (d *Drainer) drainStale(ctx context.Context) (time.Duration, error) {
	backlog, err := d.redis.XLen(ctx, streamKey).Result()
	if err != nil {
		return 0, err
	}
	if d.backlog.Store(backlog); backlog == 0 {
		return 2 * retryPause, nil
	}
	if err := d.ping(ctx); err != nil {
		return 0, err
	}
	var failure error
	for cursor := ""; cursor != "0-0"; {
		var messages []redis.XMessage
		messages, cursor, err = d.redis.XAutoClaim(ctx, &redis.XAutoClaimArgs{
			Stream: streamKey, Group: consumerGroup, Consumer: consumer,
			MinIdle: d.takeoverAfter, Start: max(cursor, "0-0"), Count: perRead,
		}).Result()
		if err != nil {
			return 0, err
		}
		d.takenOver.Add(int64(len(messages)))
		if err := d.drain(ctx, messages); err != nil {
			failure = err
		}
	}
	return retryPause, failure
}

// entry is a queued request on its way through the ledger.
type entry struct {
	streamID string
	request  stock.Request
	result   stock.Result
	err      error
}

// drain decides requests side by side, so that they share a commit, and settles
// those that were decided. The others stay pending.
func (d *Drainer) drain(ctx context.Context, messages []redis.XMessage) error {
	// A shutdown finishes the batch rather than leave it for a takeover.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*decideTimeout)
	defer cancel()
	deciding, stop := context.WithTimeout(ctx, decideTimeout)
	defer stop()

	entries := make([]entry, len(messages))
	var work sync.WaitGroup
	for i, message := range messages {
		e := &entries[i]
		e.streamID = message.ID
		text, _ := message.Values["request"].(string)
		if e.err = json.Unmarshal([]byte(text), &e.request, wire.Format); e.err == nil {
			work.Go(func() { e.result, e.err = d.ledger.Reserve(deciding, e.request) })
		}
	}
	work.Wait()

	var failure error
	entries = slices.DeleteFunc(entries, func(e entry) bool {
		if e.err != nil {
			failure = e.err
		}
		return e.err != nil
	})
	if len(entries) == 0 {
		return failure
	}
	return errors.Join(failure, d.settle(ctx, entries))
}

// settle acknowledges committed decisions.
func (d *Drainer) settle(ctx context.Context, entries []entry) error {
	keys, args := scriptKeys(), []any{consumerGroup, ticketLife.Milliseconds()}
	buyers, refused := map[string][]string{}, int64(0)
	for _, e := range entries {
		decided := decision{Reservation: e.result.Reservation.ID}
		if e.result.Refusal != nil {
			decided = decision{Refusal: e.result.Refusal}
			refused++
		}
		text, err := json.Marshal(decided, wire.Format)
		if err != nil {
			return fmt.Errorf("write a ticket: %w", err)
		}
		keys, args = append(keys, ticketKey(e.request.ID)), append(args, e.streamID, text)
		for _, item := range e.request.Items {
			buyers[item.SKU] = append(buyers[item.SKU], e.request.Buyer)
		}
	}

	skus, err := d.ledger.SKUs(ctx, slices.Collect(maps.Keys(buyers))...)
	if err != nil {
		return err
	}
	for _, sku := range skus {
		// The units must count as the buyers' own before they stop counting as queued.
		if err := d.copyHoldingsOf(ctx, sku.Terms, buyers[sku.SKU]); err != nil {
			return err
		}
		args = append(args, skuField(sku.SKU), sku.Version, sku.Available-sku.Floor)
	}
	if err := lua.Settle.Run(ctx, d.redis, keys, args...).Err(); err != nil {
		return fmt.Errorf("settle queued requests: %w", err)
	}
	d.granted.Add(int64(len(entries)) - refused)
	d.refused.Add(refused)
	return nil
}
