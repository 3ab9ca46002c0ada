package ledger

import (
	"context"
	"slices"

	"stockgate/stockd/stock"
)

// Purge erases the buyers, keys, carts and order ids from the reservations of
// a SKU or sale that has ended, and returns how many it changed. The counts
// stay. If some reservations still need their buyer, it purges the others and
// says so in a refusal.
func (l *Ledger) Purge(ctx context.Context, scope stock.Scope) (int64, error) {
	now := l.now()
	err := l.restart(ctx, scope, func(offer stock.Offer) error {
		if offer.EndsAt.IsZero() || now.Before(offer.EndsAt) {
			return stock.Refuse(stock.Conflict, "only a sale that has ended can be purged: set ends_at first")
		}
		return nil
	})
	if err != nil {
		return 0, err
	}
	var purged, left int64
	for query := (stock.Query{SKU: scope.SKU, Sale: scope.Sale, Limit: maxRows}); ; {
		records, next, err := l.db.read(ctx).find(query, now)
		if err != nil {
			return purged, l.explain(err)
		}
		records = slices.DeleteFunc(records, (*stock.Record).Anonymous)
		erased, err := l.erase(ctx, records)
		purged, left = purged+erased, left+int64(len(records))-erased
		if err != nil {
			return purged, err
		}
		if query.After = next; next == "" {
			break
		}
	}
	if err := l.pruneHoldings(ctx); err != nil || left == 0 {
		return purged, err
	}
	return purged, stock.Refuse(stock.Conflict, "%d reservations were purged, but %d are still held, ordered, owed a refund "+
		"or waiting for an event to be delivered: settle them and purge again", purged, left)
}

// erase passes over a record whose events, which name the buyer too, are still
// in the outbox.
func (l *Ledger) erase(ctx context.Context, records []*stock.Record) (int64, error) {
	lastEvents := make([]string, len(records))
	for i, r := range records {
		lastEvents[i] = stock.EventID(r.ID, r.Events)
	}
	undelivered, err := l.db.read(ctx).inOutbox(lastEvents)
	if err != nil {
		return 0, l.explain(err)
	}
	var jobs []*job
	for i, read := range records {
		if !undelivered[lastEvents[i]] {
			jobs = append(jobs, &job{id: read.ID, skus: skusOf(read),
				chore: func(book *stock.Book, r *stock.Record) bool { return r.Events == read.Events && book.Erase(r) }})
		}
	}
	erased, _, err := l.doChores(ctx, jobs, l.options.MaxWait)
	return erased, err
}
