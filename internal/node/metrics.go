package node

import (
	"context"
	"strings"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/zap"

	"stockgate/stockd"
	"stockgate/stockd/client"
	"stockgate/stockd/ledger"
	"stockgate/stockd/lock"
	"stockgate/stockd/outbox"
)

const backlogEvery = 5 * time.Second

// export registers a figure that is read at each scrape. A name that ends in
// _total is a counter. None has labels, so their number is fixed.
func export[N int64 | uint64](n *Node, name, help string, read func() N) {
	opts := prometheus.Opts{Namespace: "stockgate", Name: name, Help: help}
	value := func() float64 { return float64(read()) }
	if strings.HasSuffix(name, "_total") {
		n.Metrics.MustRegister(prometheus.NewCounterFunc(prometheus.CounterOpts(opts), value))
	} else {
		n.Metrics.MustRegister(prometheus.NewGaugeFunc(prometheus.GaugeOpts(opts), value))
	}
}

func (n *Node) exportRedis() {
	pipe, view := n.Pipe.Stats, n.View.Stats
	export(n, "redis_up", "1 while commands are being sent to Redis.", func() int64 {
		if n.Pipe.Healthy() {
			return 1
		}
		return 0
	})
	export(n, "redis_commands_total", "Commands sent to Redis in shared round trips.", func() uint64 { return pipe().Commands })
	export(n, "redis_round_trips_total", "Shared round trips to Redis.", func() uint64 { return pipe().RoundTrips })
	export(n, "redis_shed_total", "Commands refused because too many were waiting.", func() uint64 { return pipe().Shed })
	export(n, "redis_outages_total", "Times that Redis was found to be away.", func() uint64 { return pipe().Outages })
	export(n, "view_claims_total", "Claims recorded by the pre-check.", func() int64 { return view().Claims })
	export(n, "view_unclaimed_total", "Requests that needed no claim, as stock was plentiful.", func() int64 { return view().Unclaimed })
	export(n, "view_refused_total", "Requests refused by the pre-check.", func() int64 { return view().Refused })
	export(n, "view_failed_publishes_total", "Stock levels that could not be written to Redis.", func() int64 { return view().FailedPublishes })
}

func (n *Node) exportClient(remote *client.Client) {
	stats := remote.Stats
	export(n, "stockd_batches_total", "Batches sent to stockd.", func() int64 { return stats().Batches })
	export(n, "stockd_operations_total", "Reservations and changes sent to stockd.", func() int64 { return stats().Operations })
	export(n, "stockd_failovers_total", "Moves to another stockd server.", func() int64 { return stats().Failovers })
}

func (n *Node) exportLedger(local *ledger.Ledger, daemon *stockd.Daemon, locks *lock.Locks) {
	stats := local.Stats
	export(n, "ledger_batches_total", "Group commits.", func() int64 { return stats().Batches })
	export(n, "ledger_decided_total", "Requests decided in group commits.", func() int64 { return stats().Decided })
	export(n, "ledger_reserved_total", "Reservations made.", func() int64 { return stats().Reserved })
	export(n, "ledger_expired_total", "Holds released by their timer.", func() int64 { return stats().Expired })
	export(n, "ledger_pruned_total", "Reservations deleted after their retention.", func() int64 { return stats().Pruned })
	export(n, "ledger_conflicts_total", "Transactions run again after a version conflict.", func() int64 { return stats().Conflicts })
	export(n, "ledger_deadlocks_total", "Transactions run again after a deadlock.", func() int64 { return stats().Deadlocks })
	export(n, "ledger_lock_timeouts_total", "Transactions run again after a lock timeout.", func() int64 { return stats().LockTimeouts })
	export(n, "ledger_uncertain_commits_total", "Commits whose outcome was not heard.", func() int64 { return stats().UncertainCommits })
	export(n, "ledger_shed_total", "Requests refused because the queue was full.", func() int64 { return stats().Shed })
	export(n, "ledger_waiting", "Requests that have no answer yet.", func() int64 { return stats().Waiting })

	export(n, "lock_taken_total", "Redis locks taken.", func() int64 { return locks.Stats().Taken })
	export(n, "lock_waited_total", "Redis locks that had to be waited for.", func() int64 { return locks.Stats().Waited })
	export(n, "lock_lost_total", "Redis locks that expired while they were held.", func() int64 { return locks.Stats().Lost })
	export(n, "lock_failures_total", "Batches that went on without their Redis lock.", func() int64 { return stats().LockFailures })

	export(n, "view_repaired_total", "Times that a SKU's view was missing or wrong.", func() int64 { return daemon.Stats().Repaired })
	export(n, "view_paused_total", "SKUs paused because Redis was ahead of the ledger.", func() int64 { return daemon.Stats().Paused })
	export(n, "queue_granted_total", "Queued requests that got their units.", func() int64 { return daemon.Stats().Queue.Granted })
	export(n, "queue_refused_total", "Queued requests that were refused.", func() int64 { return daemon.Stats().Queue.Refused })
	export(n, "queue_taken_over_total", "Queued requests taken over from another process.", func() int64 { return daemon.Stats().Queue.TakenOver })
	export(n, "queue_backlog", "Queued requests that wait for a decision.", func() int64 { return daemon.Stats().Queue.Backlog })
}

// exportOutbox returns the loop that counts the backlog. A scrape needs no
// token, so it must not be able to make the database count.
func (n *Node) exportOutbox(relay *outbox.Relay, local *ledger.Ledger) func(context.Context) {
	var pending, dead atomic.Int64
	export(n, "events_delivered_total", "Events delivered.", func() int64 { return relay.Stats().Delivered })
	export(n, "events_failed_total", "Deliveries that failed.", func() int64 { return relay.Stats().Failed })
	export(n, "events_buried_total", "Events that became dead letters.", func() int64 { return relay.Stats().Buried })
	export(n, "events_pending", "Events that wait for delivery.", pending.Load)
	export(n, "events_dead", "Dead letters.", dead.Load)
	return func(ctx context.Context) {
		for ctx.Err() == nil {
			if waiting, buried, err := local.EventBacklog(ctx); err == nil {
				pending.Store(waiting)
				dead.Store(buried)
			} else {
				n.Log.Debug("cannot count the outbox", zap.Error(err))
			}
			select {
			case <-ctx.Done():
			case <-time.After(backlogEvery):
			}
		}
	}
}
