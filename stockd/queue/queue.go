// Package queue is queued mode: gateways admit purchases to a Redis Stream while
// the database is slow or away, and stockd drains it. Admission promises only a
// decision. The ledger still makes it, by the same rules as ever.
package queue

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/redis/go-redis/v9"

	"stockgate/lua"
	"stockgate/stockd/stock"
	"stockgate/stockd/view"
	"stockgate/stockd/wire"
)

// maxQueued bounds Redis's memory, to about 700 MB, when the stock does not.
const maxQueued = 1_000_000

// Reservations is the ledger, in this process or over the network.
type Reservations interface {
	Get(ctx context.Context, id string) (stock.Reservation, error)
}

// Queue is a gateway's end of the queue.
type Queue struct {
	pipe   redis.Scripter
	view   *view.View
	ledger Reservations

	maxQueued int
	lostAfter time.Duration
}

// New returns the queue that lives in the view's Redis.
func New(pipe redis.Scripter, stockView *view.View, ledger Reservations) *Queue {
	return &Queue{pipe: pipe, view: stockView, ledger: ledger, maxQueued: maxQueued, lostAfter: takeoverAfter}
}

// Admit queues a request unless the stock, less what is queued, or the buyer's
// limit has no room for it. terms has those of each of its SKUs. After an error
// the request may be queued, so the ledger must get it under the same ID.
func (q *Queue) Admit(ctx context.Context, request stock.Request, terms map[string]stock.Terms) (stock.Admission, error) {
	request.Items = stock.Sum(request.Items)
	encoded, err := json.Marshal(&request, wire.Format)
	if err != nil {
		return stock.Admission{}, fmt.Errorf("queue a request: %w", err)
	}
	keys := append(scriptKeys(), ticketKey(request.ID))
	args := []any{request.ID, fingerprint(request), digest(request.Buyer), encoded, ticketLife.Milliseconds(), q.maxQueued}
	for _, item := range request.Items {
		level, known, err := q.view.Level(ctx, item.SKU)
		if !known {
			return stock.Admission{}, err
		}
		group := groupOf(terms[item.SKU])
		keys = append(keys, holdingsKey(group))
		args = append(args, skuField(item.SKU), item.Quantity, level.Version, level.Available-level.Floor, group, terms[item.SKU].PerBuyer)
	}
	reply, err := lua.Admit.Run(ctx, q.pipe, keys, args...).Slice()
	if err != nil {
		return stock.Admission{}, fmt.Errorf("queue a request: %w", err)
	}
	status, _ := reply[0].(string)
	subject, _ := reply[1].(string)
	lagMS, _ := reply[2].(int64)
	admission := stock.Admission{Lag: time.Duration(lagMS) * time.Millisecond, Holder: reply[3] == int64(1)}
	if status == "queued" {
		admission.ID = subject
		return admission, nil
	}
	line, _ := strconv.Atoi(subject)
	admission.Refusal = refusalOf(status).For(request.Items[line-1].SKU)
	return admission, nil
}

func refusalOf(status string) *stock.Refusal {
	switch status {
	case "over_limit":
		return stock.Refuse(stock.BuyerLimit, "that is more than one buyer may have")
	case "sold_out":
		return stock.Refuse(stock.SoldOut, "the item is sold out")
	case "not_enough":
		return stock.Refuse(stock.NotEnough, "fewer units are left than were asked for")
	default:
		return stock.Refuse(stock.Busy, "the last units are being decided")
	}
}

// Ticket says where a request that was admitted stands.
func (q *Queue) Ticket(ctx context.Context, id string) (stock.Ticket, error) {
	keys := []string{streamKey, ticketKey(id), prefix + "missing:" + id}
	state, err := lua.Ticket.Run(ctx, q.pipe, keys, q.lostAfter.Milliseconds(), ticketLife.Milliseconds()).Text()
	var decided decision
	switch {
	case err != nil, state == "missing", state == "lost":
		// The ledger has it under its own id if it was drained in time.
		decided.Reservation = id
	case state == "queued":
		return stock.Ticket{}, nil
	default:
		if err := json.Unmarshal([]byte(state), &decided, wire.Format); err != nil {
			return stock.Ticket{}, fmt.Errorf("read a ticket: %w", err)
		}
	}
	if decided.Refusal != nil {
		return stock.Ticket{Refusal: decided.Refusal}, nil
	}

	reservation, ledgerErr := q.ledger.Get(ctx, decided.Reservation)
	refusal, _ := errors.AsType[*stock.Refusal](ledgerErr)
	switch {
	case ledgerErr == nil:
		return stock.Ticket{Reservation: &reservation}, nil
	case err != nil || refusal == nil || refusal.Code != stock.NotFound:
		return stock.Ticket{}, fmt.Errorf("read a ticket: %w", errors.Join(err, ledgerErr))
	}
	return stock.Ticket{Lost: state != "missing"}, nil
}
