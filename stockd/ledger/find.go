package ledger

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"stockgate/stockd/stock"
)

// Get returns one reservation.
func (l *Ledger) Get(ctx context.Context, id string) (stock.Reservation, error) {
	var found *stock.Record
	if stock.ValidID(id) {
		err := l.db.read(ctx).loadRecords(scanRecords(func(r *stock.Record, _ int64) { found = r }), []string{id})
		if err != nil {
			return stock.Reservation{}, l.explain(err)
		}
	}
	if found == nil {
		return stock.Reservation{}, stock.NoSuchReservation()
	}
	return found.Reservation(), nil
}

// Find returns one page of the reservations that match, newest first.
func (l *Ledger) Find(ctx context.Context, query stock.Query) (stock.Page, error) {
	if refusal := query.Check(); refusal != nil {
		return stock.Page{}, refusal
	}
	page, err := l.db.read(ctx).findPage(query, l.now())
	return page, l.explain(err)
}

func (s session) findPage(query stock.Query, now time.Time) (stock.Page, error) {
	records, next, err := s.find(query, now)
	page := stock.Page{Reservations: make([]stock.Reservation, len(records)), Next: next}
	for i, r := range records {
		page.Reservations[i] = r.Reservation()
	}
	return page, err
}

// find lets the indexes suggest ids, and the query itself judge each record.
// It looks for one more than the limit, to know whether a next page exists.
func (s session) find(query stock.Query, now time.Time) (records []*stock.Record, next string, err error) {
	limit := cmp.Or(query.Limit, stock.DefaultPage)
	for after := query.After; len(records) <= limit; {
		ids, err := s.candidates(query, now, after, limit+1)
		if err != nil {
			return nil, "", err
		}
		err = s.loadRecords(scanRecords(func(r *stock.Record, _ int64) {
			if query.Matches(r, now) {
				records = append(records, r)
			}
		}), ids)
		if err != nil {
			return nil, "", err
		}
		if len(ids) <= limit {
			break
		}
		after = ids[limit]
	}
	slices.SortFunc(records, func(a, b *stock.Record) int { return strings.Compare(b.ID, a.ID) })
	if len(records) > limit {
		return records[:limit], records[limit-1].ID, nil
	}
	return records, "", nil
}

// clause is SQL with its arguments.
type clause struct {
	text string
	args []any
}

func (c clause) and(text string, args ...any) clause {
	return clause{c.text + " AND " + text, slices.Concat(c.args, args)}
}

// candidates returns the newest ids before after that may match.
func (s session) candidates(query stock.Query, now time.Time, after string, limit int) ([]string, error) {
	var ids []string
	for _, source := range s.sources(query, now) {
		if after != "" {
			source = source.and("id < ?", after)
		}
		err := s.query(collect(&ids), "SELECT id FROM "+source.text+" ORDER BY id DESC LIMIT ?", append(source.args, limit)...)
		if err != nil {
			return nil, err
		}
	}
	slices.SortFunc(ids, func(a, b string) int { return strings.Compare(b, a) })
	ids = slices.Compact(ids)
	return ids[:min(limit, len(ids))], nil
}

// sources picks the narrowest index for a query, as FROM and WHERE.
func (s session) sources(query stock.Query, now time.Time) []clause {
	tagged := func(kind byte, text string) clause { return clause{"tags WHERE tag = ?", []any{hash(kind, text)}} }
	indexed := func(index, test string, args ...any) clause {
		return narrow(clause{"reservations" + index + " WHERE " + test, args}, query, now)
	}
	switch {
	case query.OrderID != "":
		return []clause{tagged(byOrder, query.OrderID)}
	case query.Cart != "":
		return []clause{indexed(s.using("by_owner"), "owner_hash = ?", ownerHash("", query.Cart))}
	case query.Buyer != "":
		return []clause{indexed(s.using("by_owner"), "owner_hash = ?", ownerHash(query.Buyer, "")), tagged(byBuyer, query.Buyer)}
	case query.Overdue || query.Unresolved || query.NeedsRefund:
		return []clause{indexed(s.using("by_stage"), "1 = 1")}
	case query.SKU != "":
		return []clause{indexed(s.using("by_sku"), "sku_hash = ?", shortHash(bySKU, query.SKU)), tagged(bySKU, query.SKU)}
	case query.State == stock.Held || query.State == stock.Ordered:
		return []clause{indexed(s.using("by_stage"), "1 = 1")}
	}
	return []clause{indexed(s.Primary, "1 = 1")}
}

// narrow adds the parts of a query that SQL can test on a reservation's row.
func narrow(c clause, query stock.Query, now time.Time) clause {
	if query.State != "" {
		stages := []stage{stageHeld, stageAtShop, stageOrdered, stageNeedsRefund, stageSold, stageReleased}
		c = c.and(amongStages(slices.DeleteFunc(stages, func(s stage) bool { return s.state() != query.State })...))
	}
	if query.Overdue {
		c = c.and(amongStages(stageAtShop, stageOrdered)+" AND (stage = ? AND due_at <= ? OR stage = ? AND expires_at <= ?)",
			int64(stageOrdered), now.UnixMicro(), int64(stageAtShop), now.UnixMicro())
	}
	if query.Unresolved {
		c = c.and(amongStages(stageAtShop)+" AND due_at <= ?", now.UnixMicro())
	}
	if query.NeedsRefund {
		c = c.and(amongStages(stageNeedsRefund))
	}
	if query.Sale != "" {
		c = c.and("INSTR(items, ?) > 0", "\t"+query.Sale+"\t")
	}
	return c
}
