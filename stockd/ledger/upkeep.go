package ledger

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"stockgate/internal/pace"
	"stockgate/stockd/stock"
)

const (
	expiryInterval = 200 * time.Millisecond
	pruneInterval  = time.Hour
)

// Run expires holds and prunes old data until ctx ends.
func (l *Ledger) Run(ctx context.Context) {
	var loops sync.WaitGroup
	loops.Go(func() { pace.Every(ctx, expiryInterval, l.options.Log, "holds were not expired", l.Expire) })
	loops.Go(func() {
		pace.Every(ctx, min(pruneInterval, l.options.Retention), l.options.Log, "old data was not pruned", l.Prune)
	})
	loops.Wait()
}

// Expire puts every hold that has run out back on sale.
func (l *Ledger) Expire(ctx context.Context) error {
	expired, err := l.sweep(ctx, stageHeld, l.now(), (*stock.Book).Expire)
	l.counts.expired.Add(expired)
	return err
}

// Prune removes what has been finished for longer than the retention.
func (l *Ledger) Prune(ctx context.Context) error {
	cutoff := l.now().Add(-l.options.Retention)
	var failures []error
	for _, finished := range []stage{stageSold, stageReleased} {
		pruned, err := l.sweep(ctx, finished, cutoff, func(book *stock.Book, r *stock.Record) bool { return book.Prune(r, cutoff) })
		l.counts.pruned.Add(pruned)
		failures = append(failures, err)
	}
	return errors.Join(append(failures, l.pruneDeadEvents(ctx, cutoff), l.pruneHoldings(ctx), l.pruneCartLocks(ctx))...)
}

// sweep sends a chore through the group commit for each reservation that is
// due, a few at a time so that purchases keep their turn. After a failure it
// passes over that SKU, so one stuck row does not hold up the rest.
func (l *Ledger) sweep(ctx context.Context, at stage, dueBy time.Time, chore func(*stock.Book, *stock.Record) bool) (acted int64, failure error) {
	s := l.db.read(ctx)
	stuck := map[string]bool{}
	due, id, items := int64(math.MinInt64), "", ""
	for read := maxRows; read == maxRows; {
		var jobs []*job
		read = 0
		err := s.query(scan(func() {
			read++
			if skus := skusIn(items); !slices.ContainsFunc(skus, func(sku string) bool { return stuck[sku] }) {
				jobs = append(jobs, &job{id: id, skus: skus, chore: chore})
			}
		}, &due, &id, &items),
			"SELECT due_at, id, items FROM reservations"+s.using("by_stage")+
				" WHERE stage = ? AND due_at BETWEEN ? AND ? AND (due_at > ? OR id > ?) ORDER BY due_at, id LIMIT ?",
			int64(at), due, dueBy.UnixMicro(), due, id, maxRows)
		if err != nil {
			return acted, l.explain(err)
		}
		done, failed, err := l.doChores(ctx, jobs, l.options.MaxWait/4)
		acted, failure = acted+done, cmp.Or(failure, err)
		for _, j := range failed {
			for _, sku := range j.skus {
				stuck[sku] = true
			}
		}
	}
	return acted, failure
}

// pruneHoldings removes the holders who have nothing, and those of rounds that
// are over. A round never comes back, so neither can change a decision.
func (l *Ledger) pruneHoldings(ctx context.Context) error {
	s := l.db.read(ctx)
	over, err := s.roundsOver()
	if err != nil {
		return l.explain(err)
	}
	var key string
	var units int64
	for read := maxRows; read == maxRows; {
		var empty, past []string
		read = 0
		err := s.query(scan(func() {
			read++
			if over(key) {
				past = append(past, key)
			} else if units == 0 {
				empty = append(empty, key)
			}
		}, &key, &units), "SELECT holder, units FROM holdings WHERE holder > ? ORDER BY holder LIMIT ?", key, maxRows)
		if err != nil {
			return l.explain(err)
		}
		if len(empty)+len(past) == 0 {
			continue
		}
		err = l.write(ctx, func(s session) error {
			if _, err := s.execIn("DELETE FROM holdings WHERE holder IN "+list, past); err != nil {
				return err
			}
			_, err := s.execIn("DELETE FROM holdings WHERE units = 0 AND holder IN "+list, empty)
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// roundsOver returns a test for holders' keys. It reads the latest round first,
// so one that starts meanwhile is not taken for one that is over.
func (s session) roundsOver() (func(holderKey string) bool, error) {
	catalog, err := s.loadCatalog("")
	if err != nil {
		return nil, err
	}
	live := map[int64]bool{}
	if err := s.eachSKU(func(row *skuRow) { live[row.entry().Round] = true }, ""); err != nil {
		return nil, err
	}
	err = s.query(scanSales(func(_ string, offer stock.Offer) { live[offer.Round] = true }), "SELECT name, offer FROM sales")
	return func(key string) bool {
		prefix, _, _ := strings.Cut(key, ":")
		round, err := strconv.ParseInt(prefix, 10, 64)
		return err == nil && round <= int64(catalog.rounds) && !live[round]
	}, err
}
