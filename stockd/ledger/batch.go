package ledger

import (
	"maps"
	"slices"

	"stockgate/stockd/stock"
)

// batch is one try at deciding some jobs in one transaction.
type batch struct {
	session
	ledger *Ledger
	lane   *lane
	jobs   []*job
	// lockFirst locks stock and holdings as it reads them, whatever the strategy.
	lockFirst bool
	// guessing skips the reads that hints can answer.
	guessing bool
	// strategies has the SKUs whose rows are read without a lock.
	strategies map[string]stock.Strategy

	book   *stock.Book
	rows   map[string]*skuRow
	stored map[string]storedRecord
	// locked are the SKUs that another transaction has, and moved their jobs.
	locked []string
	moved  []*job
	made   int64
}

// storedRecord is a record as it was read.
type storedRecord struct {
	stock.Record
	revision int64
}

// load reads all that the rules need. Holdings come after the stock and before
// the records that a request may repeat. So where no lock is held, whatever
// commit explains a refusal has been seen in full.
func (b *batch) load() error {
	b.book, b.stored = stock.NewBook(len(b.jobs)), map[string]storedRecord{}
	if err := b.loadStock(); err != nil {
		return err
	}
	b.book.Now, b.book.KeepEvents = b.ledger.now(), b.ledger.options.Events
	records := scanRecords(b.add)
	var changed []string
	for _, j := range b.jobs {
		if j.guessed = b.guessing && j.recalled != nil; j.guessed {
			r := j.recalled.Record
			r.Lines = slices.Clone(r.Lines)
			b.add(&r, j.recalled.revision)
		} else if j.request == nil {
			changed = append(changed, j.id)
		}
	}
	if err := b.loadRecords(records, changed); err != nil {
		return err
	}
	if err := b.loadHoldings(); err != nil {
		return err
	}
	return b.loadRepeats(records)
}

func (b *batch) add(r *stock.Record, revision int64) {
	if _, known := b.stored[r.ID]; !known {
		before := *r
		before.Lines = slices.Clone(r.Lines)
		b.stored[r.ID] = storedRecord{before, revision}
		b.book.Add(r)
	}
}

// loadStock guards the stock rows, each in its own way. It waits only for the
// rows of this lane, and moves out the jobs that name another locked row.
func (b *batch) loadStock() error {
	named := map[string]bool{}
	for _, j := range b.jobs {
		for _, sku := range j.skus {
			named[sku] = true
		}
	}
	var awaited, unlocked, others []string
	for _, sku := range slices.Sorted(maps.Keys(named)) {
		switch {
		case b.strategies[sku] != "":
			unlocked = append(unlocked, sku)
		case slices.Contains(b.lane.skus, sku):
			awaited = append(awaited, sku)
		default:
			others = append(others, sku)
		}
	}
	b.rows = make(map[string]*skuRow, len(named))
	if err := b.loadSKUs(b.rows, awaited, b.ForUpdate); err != nil {
		return err
	}
	if err := b.loadSKUs(b.rows, others, b.SkipLocked); err != nil {
		return err
	}
	if err := b.loadSKUs(b.rows, unlocked, ""); err != nil {
		return err
	}
	for name, row := range b.rows {
		b.book.SKUs[name] = new(row.entry())
	}
	missing := slices.DeleteFunc(others, func(sku string) bool { return b.rows[sku] != nil })
	if err := queryIn(b.session, collect(&b.locked), "SELECT name FROM skus WHERE name IN "+list, missing); err != nil {
		return err
	}
	if len(b.locked) > 0 {
		b.moveLocked()
	}
	return nil
}

func (b *batch) moveLocked() {
	slices.Sort(b.locked)
	var kept []*job
	for _, j := range b.jobs {
		waitsFor := slices.DeleteFunc(slices.Clone(j.skus), func(sku string) bool {
			_, locked := slices.BinarySearch(b.locked, sku)
			return !locked
		})
		if len(waitsFor) == 0 {
			kept = append(kept, j)
			continue
		}
		j.waitsFor = append(waitsFor, j.waitsFor...)
		b.moved = append(b.moved, j)
	}
	b.jobs = kept
}

// loadHoldings reads the units of everyone who may be given more.
func (b *batch) loadHoldings() error {
	releasing := map[string]bool{}
	holders := make([]stock.Holder, 0, len(b.jobs))
	for _, j := range b.jobs {
		switch {
		case j.request != nil:
			first := len(holders)
			for _, sku := range j.skus {
				holders = b.book.AppendHolders(holders, sku, j.request.Buyer, j.request.Caps)
			}
			if j.guessed = b.ledger.hints.meet(holders[first:]) && b.guessing && !j.request.DryRun; j.guessed {
				holders = holders[:first]
			}
		case j.change != nil && j.change.Action == stock.Release:
			releasing[j.id] = true
		case j.change != nil && j.change.Action == stock.Confirm:
			r := b.book.Record(j.id)
			if r != nil && (r.State == stock.Released || releasing[j.id] || !b.book.Now.Before(r.ExpiresAt)) {
				for _, sku := range j.skus {
					holders = b.book.AppendHolders(holders, sku, r.Buyer, r.Caps)
				}
			}
		}
	}
	byKey := make(map[string]stock.Holder, len(holders))
	for _, holder := range holders {
		byKey[holderKey(holder)] = holder
	}
	query := "SELECT holder, units FROM holdings" + b.Primary + " WHERE holder IN " + list
	if b.lockFirst {
		query += b.ForUpdate
	}
	var key string
	var units int64
	return queryIn(b.session, scan(func() { b.book.Holdings[byKey[key]] = stock.Holding{Units: units} }, &key, &units),
		query, slices.Sorted(maps.Keys(byKey)))
}

// loadRepeats reads the records that requests may repeat: by id, by key or
// cart, and else among those of a buyer who has units.
func (b *batch) loadRepeats(records scanner) error {
	var ids []string
	var repeats []any
	var owners []int64
	stages := amongStages(stageHeld)
	for _, j := range b.jobs {
		request := j.request
		if request == nil || j.guessed {
			continue
		}
		ids = append(ids, j.id)
		if repeat := request.Repeat(); repeat != (stock.Repeat{}) {
			repeats = append(repeats, ownerHash(request.Buyer, request.Cart), repeatHash(repeat))
		} else if b.book.HasUnits(request.Buyer, j.skus[0]) {
			owners = append(owners, ownerHash(request.Buyer, ""))
			if request.Attempt.ID != "" {
				stages = amongStages(stageHeld, stageAtShop, stageOrdered, stageSold)
			}
		}
	}
	byOwner := "SELECT " + readColumns + " FROM reservations" + b.using("by_owner") + " WHERE "
	for pairs := range slices.Chunk(repeats, 2*maxUpdateRows) {
		if err := b.query(records, byOwner+repeated("owner_hash = ? AND repeat_hash = ?", " OR ", len(pairs)/2), pairs...); err != nil {
			return err
		}
	}
	if err := queryIn(b.session, records, byOwner+stages+" AND owner_hash IN "+list, owners); err != nil {
		return err
	}
	return b.loadRecords(records, ids)
}

func (b *batch) decide() error {
	for _, j := range b.jobs {
		switch {
		case j.request != nil:
			j.result = b.book.Reserve(j.request)
		case j.change != nil:
			j.result = b.book.Change(j.change)
		default:
			r := b.book.Record(j.id)
			j.acted = r != nil && j.chore(b.book, r)
		}
	}
	if slices.ContainsFunc(b.jobs, b.unproven) {
		return errUnproven
	}
	return nil
}

// unproven reports whether a job was decided on a guess that no write will test.
func (b *batch) unproven(j *job) bool {
	if !j.guessed {
		return false
	}
	r := b.book.Changed[j.id]
	if r == nil || j.result.Refusal != nil {
		return true
	}
	// A holder whose units did not rise overall is written with no ceiling, and
	// one that was read for another job with a ceiling that tests no guess.
	return j.request != nil && !b.book.Rises(r)
}

// levels are the SKUs as the batch has left them. A dry run publishes nothing.
func (b *batch) levels() []stock.SKU {
	var levels []stock.SKU
	listed := map[string]bool{}
	for _, j := range b.jobs {
		for _, sku := range j.skus {
			if row := b.rows[sku]; row != nil && !listed[sku] && (j.request == nil || !j.request.DryRun) {
				listed[sku] = true
				levels = append(levels, row.entry().SKU)
			}
		}
	}
	return levels
}
