package gateway

import (
	"bytes"
	"context"
	"crypto/subtle"
	"encoding/json"
	"sync/atomic"
	"time"

	"github.com/valyala/fasthttp"
	"go.uber.org/zap"

	"stockgate/internal/sign"
	"stockgate/limiter"
	"stockgate/stockd/stock"
)

const (
	queuePath = OwnPrefix + "queue/"
	// awayFor is how long the ledger counts as away after a sign of it.
	awayFor = time.Second
	// A queue whose oldest request has waited this long is not being drained.
	stalledAfter = 500 * time.Millisecond
)

var pollLimit = limiter.Limit{Rate: 10, Period: time.Second, Burst: 20}

// Queue holds purchases in Redis until the ledger decides them.
type Queue interface {
	Admit(ctx context.Context, request stock.Request, terms map[string]stock.Terms) (stock.Admission, error)
	Ticket(ctx context.Context, id string) (stock.Ticket, error)
}

// queueing is a gateway's state for queued mode.
type queueing struct {
	signer    *sign.Signer
	polls     *limiter.Rule
	awayUntil atomic.Int64 // Unix nanoseconds
}

func newQueueing(deps Deps) *queueing {
	return &queueing{signer: sign.New(deps.Secret, "queue status"), polls: deps.Limiter.Rule(queuePath, pollLimit)}
}

func (q *queueing) ledgerAway() bool { return time.Now().UnixNano() < q.awayUntil.Load() }

func (q *queueing) noteLedgerAway() { q.awayUntil.Store(time.Now().Add(awayFor).UnixNano()) }

// statusPath is signed for the buyer without naming them, so it can be checked
// even after Redis has lost the request.
func (q *queueing) statusPath(id, buyer []byte) []byte {
	token := q.signer.Seal(nil, bytes.Join([][]byte{id, buyer}, []byte(".")))
	return append(append([]byte(queuePath), id...), token[bytes.IndexByte(token, '.'):]...)
}

// mode is how the purchase as a whole is decided.
func (c *call) mode() stock.Mode {
	if c.deps.Queue == nil || c.dry || !c.route.reserve.respond {
		return stock.Direct
	}
	mode := stock.Fallback
	for _, w := range c.wanted {
		switch {
		case w.product.Mode == stock.Queued:
			mode = stock.Queued
		case w.product.Mode != stock.Fallback:
			return stock.Direct
		}
		if w.product.Refuse(c.now) != nil {
			return stock.Direct // which refuses it
		}
	}
	return mode
}

// reserveOrQueue gives a purchase to the queue or to the ledger, and to the
// other one when the first cannot answer. Both get it under the same id.
func (c *call) reserveOrQueue(request *stock.Request) *stock.Refusal {
	mode := c.mode()
	if mode == stock.Queued || mode == stock.Fallback && c.queueing.ledgerAway() {
		if answered, refusal := c.enqueue(request); answered {
			return refusal
		}
	}
	failure := c.reserveNow(request)
	if mode == stock.Direct || failure == nil || failure.Code != stock.Unavailable && failure.Code != stock.Busy {
		return failure
	}
	c.queueing.noteLedgerAway()
	// The ledger may have granted it, so the queue must not say a final no.
	if answered, refusal := c.enqueue(request); answered && (refusal == nil || refusal.Code == stock.Busy) {
		return refusal
	}
	return failure
}

// enqueue reports false when the answer is the ledger's to give.
func (c *call) enqueue(request *stock.Request) (answered bool, refusal *stock.Refusal) {
	terms := make(map[string]stock.Terms, len(c.wanted))
	for _, w := range c.wanted {
		terms[w.product.SKU] = w.product.Terms
	}
	admission, err := c.deps.Queue.Admit(context.Background(), *request, terms)
	if err != nil {
		c.deps.Log.Warn("the queue did not take a purchase", zap.String("route", c.route.name), zap.Error(err))
		return false, nil
	}
	// Direct purchases must not resume, and overtake the queue, before it has caught up.
	if admission.Lag > stalledAfter {
		c.queueing.noteLedgerAway()
	}
	switch refusal := admission.Refusal; {
	case admission.ID != "":
		c.result = queued
		c.respondQueued(c.queueing.statusPath([]byte(admission.ID), c.client.Buyer()))
		return true, nil
	case refusal == nil, admission.Holder:
		return false, nil
	case refusal.Code == stock.SoldOut || refusal.Code == stock.NotEnough:
		// The direct way takes a snapshot, which then answers the storm from memory.
		return c.queueing.ledgerAway(), refusal
	default:
		return true, refusal
	}
}

// respondQueued shows no id and no items, so that it cannot pass for a reservation.
func (c *call) respondQueued(statusPath []byte) {
	body, _ := json.Marshal(struct {
		State     string `json:"state"`
		StatusURL string `json:"status_url"`
	}{"queued", string(statusPath)})
	c.answer(fasthttp.StatusAccepted, "application/json", personal)
	c.response.Header.SetBytesV(fasthttp.HeaderLocation, statusPath)
	c.response.Header.Set(fasthttp.HeaderRetryAfter, "1")
	c.response.SetBodyRaw(body)
}

// serveTicket tells a buyer where their queued purchase stands.
func (c *call) serveTicket(token []byte) *stock.Refusal {
	if c.deps.Queue == nil {
		return refusalOf(stock.NotFound)
	}
	c.rules.identity.Claimed(&c.request, c.peer, &c.client)
	// Verifying a guest who sent no cookie would spend one of the address's new devices.
	if len(c.client.Buyer()) > 0 || c.client.Unnamed {
		if refusal := c.verify(true, true); refusal != nil {
			return refusal
		}
	}
	buyer := c.client.Buyer()
	if len(buyer) == 0 {
		return refusalOf(Unidentified)
	}
	id, _, _ := bytes.Cut(token, []byte("."))
	path := c.queueing.statusPath(id, buyer)
	if subtle.ConstantTimeCompare(token, path[len(queuePath):]) != 1 {
		return refusalOf(stock.NotFound)
	}
	if verdict := c.deps.Limiter.Allow(c.now, []limiter.Check{{Rule: c.queueing.polls, Key: buyer, Cost: 1}}); !verdict.Allowed {
		return refusalOf(RateLimited)
	}

	ctx, cancel := context.WithTimeout(context.Background(), ledgerTimeout)
	defer cancel()
	switch ticket, err := c.deps.Queue.Ticket(ctx, string(id)); {
	case err != nil:
		return refusalOf(stock.Unavailable)
	case ticket.Lost:
		return refusalOf(Lost)
	case ticket.Refusal != nil:
		ticket.Refusal.RetryAfter = 0 // Asking here again will not change it.
		return ticket.Refusal
	case ticket.Reservation != nil:
		c.respond(fasthttp.StatusOK, ticket.Reservation)
	default:
		c.respondQueued(path)
	}
	return nil
}
