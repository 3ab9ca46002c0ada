package ledger

import (
	"context"
	"database/sql"
	"maps"
	"slices"
	"time"

	"stockgate/stockd/stock"
)

// Audit adds up every reservation and compares the sums with the stock. It
// reads one snapshot and locks nothing, so it can run during a sale.
func (l *Ledger) Audit(ctx context.Context) (stock.Audit, error) {
	audit := stock.Audit{Differences: []stock.Difference{}}
	snapshot := &sql.TxOptions{Isolation: sql.LevelRepeatableRead, ReadOnly: true}
	err := l.db.transact(ctx, l.db.reader, snapshot, func(s session) error {
		if err := s.auditSums(&audit); err != nil {
			return err
		}
		for backlog, query := range map[*stock.Backlog]stock.Query{
			&audit.Overdue: {Overdue: true}, &audit.Unresolved: {Unresolved: true}, &audit.NeedsRefund: {NeedsRefund: true},
		} {
			if err := s.loadBacklog(backlog, query, l.now()); err != nil {
				return err
			}
		}
		return nil
	})
	return audit, l.explain(err)
}

func (s session) auditSums(audit *stock.Audit) error {
	tally := stock.Tally{}
	var at, n int64
	var items string
	err := s.query(scanner{[]any{&at, &items, &n}, func() error {
		lines, err := decodeLines(items)
		tally.Add(stage(at).state(), lines, n)
		audit.Reservations += n
		return err
	}}, "SELECT stage, items, COUNT(*) FROM reservations"+s.Primary+" GROUP BY items, stage")
	if err != nil {
		return err
	}
	err = s.eachSKU(func(row *skuRow) {
		audit.SKUs++
		audit.Differences = append(audit.Differences, tally.Differences(row.entry())...)
		delete(tally, row.name)
	}, " ORDER BY name")
	for _, lost := range slices.Sorted(maps.Keys(tally)) {
		audit.Differences = append(audit.Differences, tally.Differences((&skuRow{name: lost}).entry())...)
	}
	return err
}

func (s session) loadBacklog(backlog *stock.Backlog, query stock.Query, now time.Time) error {
	source := s.sources(query, now)[0]
	if err := s.query(into(&backlog.Count), "SELECT COUNT(*) FROM "+source.text, source.args...); err != nil || backlog.Count == 0 {
		return err
	}
	page, err := s.findPage(query, now)
	backlog.Reservations = page.Reservations
	return err
}
