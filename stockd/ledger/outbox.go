package ledger

import (
	"cmp"
	"context"
	"encoding/json"
	"strconv"
	"strings"
	"time"

	"stockgate/stockd/stock"
)

var outboxTable = newTable("outbox", "id, status, due_at, failures, last_error, event",
	map[string]any{"status": eventReady, "failures": 0, "last_error": ""})

// The statuses of an event in the outbox.
const (
	eventReady  = 1 // to be delivered from due_at on
	eventBehind = 2 // waits until the event before it has gone
	eventDead   = 3
)

const maxCauseBytes = 1000

// relayTurn runs a transaction on the outbox. Relays take turns, which keeps
// each reservation's events in order; purchases never wait for them.
func (l *Ledger) relayTurn(ctx context.Context, work func(session) error) error {
	return l.write(ctx, func(s session) error {
		if err := s.query(into(new(int64)), "SELECT id FROM outbox_turn WHERE id = 1"+s.ForUpdate); err != nil {
			return err
		}
		return work(s)
	})
}

// neighbours returns the ids of the events that come a step before or after.
func neighbours(ids []string, step int64) []string {
	others := make([]string, len(ids))
	for i, id := range ids {
		if cut := strings.LastIndexByte(id, '_'); cut >= 0 {
			sequence, _ := strconv.ParseInt(id[cut+1:], 10, 64)
			others[i] = stock.EventID(id[:cut], sequence+step)
		}
	}
	return others
}

func (s session) inOutbox(ids []string) (map[string]bool, error) {
	found := map[string]bool{}
	var id string
	return found, queryIn(s, scan(func() { found[id] = true }, &id), "SELECT id FROM outbox WHERE id IN "+list, ids)
}

func scanDeliveries(deliveries *[]stock.Delivery) scanner {
	var read stock.Delivery
	var event []byte
	return scanner{[]any{&read.Failures, &read.LastError, &event}, func() error {
		delivery := read
		if err := json.Unmarshal(event, &delivery.Event); err != nil {
			return err
		}
		*deliveries = append(*deliveries, delivery)
		return nil
	}}
}

// LeaseEvents returns the oldest events that are due, and hides them from other
// callers for the lease. It gives only the earliest event of a reservation, so
// the events of one call can be sent in any order.
func (l *Ledger) LeaseEvents(ctx context.Context, limit int, lease time.Duration) ([]stock.Delivery, error) {
	now := l.now()
	var deliveries []stock.Delivery
	for more := true; more && len(deliveries) == 0; {
		err := l.relayTurn(ctx, func(s session) error {
			deliveries = nil
			first, behind, err := s.dueEvents(now, limit)
			if err != nil {
				return err
			}
			more = len(behind) > 0
			if _, err := s.execIn("UPDATE outbox"+s.Primary+" SET status = ? WHERE id IN "+list, behind, eventBehind); err != nil {
				return err
			}
			if _, err := s.execIn("UPDATE outbox"+s.Primary+" SET due_at = ? WHERE id IN "+list, first, now.Add(lease).UnixMicro()); err != nil {
				return err
			}
			return queryIn(s, scanDeliveries(&deliveries), "SELECT failures, last_error, event FROM outbox WHERE id IN "+list+" ORDER BY id", first)
		})
		if err != nil {
			return nil, err
		}
	}
	return deliveries, nil
}

// dueEvents tells the events that can go from those behind an earlier one.
func (s session) dueEvents(now time.Time, limit int) (first, behind []string, err error) {
	var due []string
	err = s.query(collect(&due), "SELECT id FROM outbox"+s.using("by_status")+" WHERE status = ? AND due_at <= ? ORDER BY due_at LIMIT ?",
		eventReady, now.UnixMicro(), limit)
	if err != nil {
		return nil, nil, err
	}
	earlier := neighbours(due, -1)
	undelivered, err := s.inOutbox(earlier)
	for i, id := range due {
		if undelivered[earlier[i]] {
			behind = append(behind, id)
		} else {
			first = append(first, id)
		}
	}
	return first, behind, err
}

// EventsDelivered removes events from the outbox, and lets the next ones go.
func (l *Ledger) EventsDelivered(ctx context.Context, eventIDs []string) error {
	return l.relayTurn(ctx, func(s session) error { return s.removeEvents(eventIDs) })
}

func (s session) removeEvents(ids []string) error {
	if _, err := s.execIn("DELETE FROM outbox WHERE id IN "+list, ids); err != nil {
		return err
	}
	_, err := s.execIn("UPDATE outbox"+s.Primary+" SET status = ? WHERE status = ? AND id IN "+list, neighbours(ids, +1), eventReady, eventBehind)
	return err
}

// RetryEvent counts a failed delivery, and makes the event due again later.
func (l *Ledger) RetryEvent(ctx context.Context, eventID string, after time.Duration, cause string) error {
	return l.eventFailed(ctx, eventID, eventReady, l.now().Add(after), cause)
}

// BuryEvent makes an event a dead letter. The later events of its reservation
// wait behind it.
func (l *Ledger) BuryEvent(ctx context.Context, eventID, cause string) error {
	return l.eventFailed(ctx, eventID, eventDead, l.now(), cause)
}

func (l *Ledger) eventFailed(ctx context.Context, id string, status int, due time.Time, cause string) error {
	cause = strings.ToValidUTF8(cause[:min(len(cause), maxCauseBytes)], "")
	return l.write(ctx, func(s session) error {
		_, err := s.exec("UPDATE outbox SET status = ?, due_at = ?, failures = failures + 1, last_error = ? WHERE id = ?",
			status, due.UnixMicro(), cause, id)
		return err
	})
}

// DeadEvents returns one page of the dead letters, oldest reservation first.
func (l *Ledger) DeadEvents(ctx context.Context, after string, limit int) (stock.DeadLetters, error) {
	if refusal := (stock.Query{Limit: limit}).Check(); refusal != nil {
		return stock.DeadLetters{}, refusal
	}
	limit = cmp.Or(limit, stock.DefaultPage)
	s := l.db.read(ctx)
	page := stock.DeadLetters{Deliveries: []stock.Delivery{}}
	err := s.query(scanDeliveries(&page.Deliveries), "SELECT failures, last_error, event FROM outbox JOIN (SELECT id FROM outbox"+
		s.using("by_status")+" WHERE status = ? AND id > ? ORDER BY id LIMIT ?) AS page USING (id) ORDER BY id", eventDead, after, limit+1)
	if len(page.Deliveries) > limit {
		page.Deliveries, page.Next = page.Deliveries[:limit], page.Deliveries[limit-1].Event.ID
	}
	return page, l.explain(err)
}

// ReplayEvents makes dead letters due again: those named, or else all of them.
func (l *Ledger) ReplayEvents(ctx context.Context, eventIDs ...string) (replayed int64, err error) {
	const revive = " SET status = ?, due_at = ?, failures = 0 WHERE status = ?"
	args := []any{eventReady, l.now().UnixMicro(), eventDead}
	err = l.relayTurn(ctx, func(s session) (err error) {
		if len(eventIDs) == 0 {
			replayed, err = s.exec("UPDATE outbox"+s.using("by_status")+revive, args...)
		} else {
			replayed, err = s.execIn("UPDATE outbox"+s.Primary+revive+" AND id IN "+list, eventIDs, args...)
		}
		return err
	})
	return replayed, err
}

// EventBacklog counts the events that wait for delivery, and the dead letters.
func (l *Ledger) EventBacklog(ctx context.Context) (pending, dead int64, err error) {
	var status, n int64
	err = l.db.read(ctx).query(scan(func() {
		if status == eventDead {
			dead += n
		} else {
			pending += n
		}
	}, &status, &n), "SELECT status, COUNT(*) FROM outbox GROUP BY status")
	return pending, dead, l.explain(err)
}

func (l *Ledger) pruneDeadEvents(ctx context.Context, cutoff time.Time) error {
	for more := true; more; {
		err := l.relayTurn(ctx, func(s session) error {
			var ids []string
			err := s.query(collect(&ids), "SELECT id FROM outbox"+s.using("by_status")+" WHERE status = ? AND due_at <= ? LIMIT ?",
				eventDead, cutoff.UnixMicro(), maxRows)
			if err != nil {
				return err
			}
			more = len(ids) == maxRows
			return s.removeEvents(ids)
		})
		if err != nil {
			return err
		}
	}
	return nil
}
