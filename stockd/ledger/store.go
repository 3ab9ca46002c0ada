package ledger

import (
	"maps"
	"slices"
	"strings"

	"stockgate/stockd/stock"
)

var (
	tagTable     = newTable("tags", "tag, id", nil)
	holdingTable = newTable("holdings", "holder, units, ceiling", map[string]any{"units": int64(1), "ceiling": int64(1)})
)

// store writes what the rules decided. The stock goes first, so that a batch
// that has lost a race learns of it before it writes anything else.
func (b *batch) store() error {
	for _, step := range []func() error{b.storeStock, b.storeRecords, b.storeTags, b.storeHoldings, b.storeEvents} {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

func (b *batch) storeStock() error {
	var before, after []values
	var conditional []string
	for _, name := range slices.Sorted(maps.Keys(b.rows)) {
		row, entry := b.rows[name], b.book.SKUs[name]
		if !entry.Touched {
			continue
		}
		read := *row
		row.Level, row.archived = entry.Level, entry.Archived
		row.touch(b.book.Now)
		if entry.Joined {
			row.joined = row.Version
		}
		if b.strategies[name] != stock.Conditional {
			before, after = append(before, read.values()), append(after, row.values())
			continue
		}
		if err := b.moveStock(&read, row); err != nil {
			return err
		}
		conditional = append(conditional, name)
	}
	if err := skuTable.update(b.session, before, after); err != nil {
		return err
	}
	return b.loadSKUs(b.rows, conditional, "") // others may have moved them too
}

// moveStock is the conditional strategy: one UPDATE that holds as long as the
// terms are the same and the stock suffices. Buyer limits and states have
// guards of their own, in holdings and reservations.
func (b *batch) moveStock(read, row *skuRow) error {
	taken := read.Available - row.Available
	var needed int64
	if row.joined != read.joined {
		needed = taken + row.settings.Floor
	}
	changed, err := b.exec("UPDATE skus"+b.Primary+" SET joined = CASE WHEN ? THEN version + 1 ELSE joined END,"+
		" version = version + 1, available = available - ?, held = held + ?, sold = sold + ?, archived = archived + ?,"+
		" activity = ? WHERE name = ? AND edition = ? AND available >= ?",
		row.joined != read.joined, taken, row.Held-read.Held, row.Sold-read.Sold, row.archived-read.archived,
		row.activity, row.name, row.edition, needed)
	if err == nil && changed == 0 {
		return errStale
	}
	return err
}

// storeRecords inserts last, because a new record may take over the key of an
// old one.
func (b *batch) storeRecords() error {
	var before, after, made []values
	for _, id := range slices.Sorted(maps.Keys(b.book.Changed)) {
		r := b.book.Changed[id]
		if old, stored := b.stored[id]; stored {
			before = append(before, recordValues(&old.Record, old.revision))
			after = append(after, recordValues(r, old.revision+1))
		} else {
			made = append(made, recordValues(r, 1))
		}
	}
	b.made = int64(len(made))
	byRevision := map[int64][]string{}
	for id := range b.book.Removed {
		byRevision[b.stored[id].revision] = append(byRevision[b.stored[id].revision], id)
	}
	for revision, ids := range byRevision {
		removed, err := b.execIn("DELETE FROM reservations WHERE revision = ? AND id IN "+list, ids, revision)
		if err != nil {
			return err
		}
		if removed != int64(len(ids)) {
			return errStale
		}
	}
	if err := recordTable.update(b.session, before, after); err != nil {
		return err
	}
	return recordTable.insert(b.session, made, "")
}

func (b *batch) storeTags() error {
	var added []values
	var dropped []any
	compare := func(id string, tags []int64) {
		var had []int64
		if old, stored := b.stored[id]; stored {
			had = tagsOf(&old.Record)
		}
		for _, tag := range tags {
			if !slices.Contains(had, tag) {
				added = append(added, values{tag, id})
			}
		}
		for _, tag := range had {
			if !slices.Contains(tags, tag) {
				dropped = append(dropped, tag, id)
			}
		}
	}
	for id, r := range b.book.Changed {
		compare(id, tagsOf(r))
	}
	for id := range b.book.Removed {
		compare(id, nil)
	}
	for pairs := range slices.Chunk(dropped, 2*maxUpdateRows) {
		if _, err := b.exec("DELETE FROM tags WHERE "+repeated("tag = ? AND id = ?", " OR ", len(pairs)/2), pairs...); err != nil {
			return err
		}
	}
	return tagTable.insert(b.session, added, "")
}

// storeHoldings adds each change to its row. A rise is written with the figure
// that it must not pass, so two transactions that hold different stock rows,
// such as two sizes in one sale, cannot both spend one buyer's limit.
func (b *batch) storeHoldings() error {
	rows := make([]values, 0, len(b.book.Holdings))
	for holder, holding := range b.book.Holdings {
		switch {
		case holding.Change > 0:
			rows = append(rows, values{holderKey(holder), holding.Change, holding.Units + holding.Change})
		case holding.Change < 0:
			rows = append(rows, values{holderKey(holder), holding.Change, nil})
		}
	}
	slices.SortFunc(rows, func(a, b values) int { return strings.Compare(a[0].(string), b[0].(string)) })
	return holdingTable.insert(b.session, rows, b.AddUnits)
}

func (b *batch) storeEvents() error {
	rows := make([]values, len(b.book.Events))
	for i, event := range b.book.Events {
		rows[i] = values{event.ID, eventReady, event.At.UnixMicro(), 0, "", encode(event)}
	}
	return outboxTable.insert(b.session, rows, "")
}
