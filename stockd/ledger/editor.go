package ledger

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"time"

	"stockgate/stockd/stock"
)

var (
	aliasTable = newTable("aliases", "name, sku", nil)
	errDryRun  = errors.New("dry run")
)

// catalogRow is the one row of catalog.
type catalogRow struct {
	epoch, edition int64
	rounds         stock.Rounds
}

func (s session) loadCatalog(lock string) (catalogRow, error) {
	var row catalogRow
	err := s.query(into(&row.epoch, &row.edition, &row.rounds), "SELECT epoch, edition, rounds FROM catalog WHERE id = 1"+lock)
	return row, err
}

// editor is one transaction on SKUs and sales. Editors take turns by locking
// the catalog's row, and then lock the stock rows that they change.
type editor struct {
	session
	now     time.Time
	catalog catalogRow
	rows    map[string]*skuRow
	before  map[string]skuRow
}

// edit runs work, stores the rows as it left them, and publishes them.
func (l *Ledger) edit(ctx context.Context, dryRun bool, work func(*editor) error) (map[string]*skuRow, error) {
	var e *editor
	err := l.write(ctx, func(s session) error {
		catalog, err := s.loadCatalog(s.ForUpdate)
		if err != nil {
			return err
		}
		e = &editor{session: s, now: l.now(), catalog: catalog, rows: map[string]*skuRow{}, before: map[string]skuRow{}}
		if err := work(e); err != nil {
			return err
		}
		if err := e.store(catalog); err != nil || !dryRun {
			return err
		}
		return errDryRun
	})
	if errors.Is(err, errDryRun) {
		return e.rows, nil
	}
	if err != nil {
		return nil, err
	}
	l.queues.learn(e.rows)
	levels := make([]stock.SKU, 0, len(e.rows))
	for _, row := range e.rows {
		levels = append(levels, row.entry().SKU)
	}
	l.publisher.now(levels)
	return e.rows, nil
}

// lock reads and locks those of the SKUs that exist. An editor calls it once.
func (e *editor) lock(names ...string) error {
	if err := e.loadSKUs(e.rows, slices.Compact(slices.Sorted(slices.Values(names))), e.ForUpdate); err != nil {
		return err
	}
	for name, row := range e.rows {
		e.before[name] = *row
	}
	return nil
}

func (e *editor) store(catalog catalogRow) error {
	// An edition is a time, so one from before a restore is never used again.
	edition := max(catalog.edition+1, e.now.UnixMicro())
	var before, after, made []values
	for _, name := range slices.Sorted(maps.Keys(e.rows)) {
		row := e.rows[name]
		old, existed := e.before[name]
		if row.settingsJSON = encode(row.settings); row.settingsJSON != old.settingsJSON {
			row.edition, e.catalog.edition = edition, edition
		} else if row.Level == old.Level {
			continue
		}
		row.touch(e.now)
		if row.activity != alwaysActive {
			// A large import must not outrank the SKUs that are selling.
			row.activity = max(row.activity-2, old.activity%alwaysActive)
		}
		if existed {
			before, after = append(before, old.values()), append(after, row.values())
		} else {
			made = append(made, row.values())
		}
	}
	if err := skuTable.update(e.session, before, after); err != nil {
		return err
	}
	if err := skuTable.insert(e.session, made, ""); err != nil {
		return err
	}
	if err := e.storeAliases(); err != nil || e.catalog == catalog {
		return err
	}
	_, err := e.exec("UPDATE catalog SET edition = ?, rounds = ? WHERE id = 1", e.catalog.edition, int64(e.catalog.rounds))
	return err
}

// storeAliases makes sure that each of the shop's ids leads to one SKU only.
func (e *editor) storeAliases() error {
	var dropped []string
	var added []values
	claimed := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(e.rows)) {
		old, existed := e.before[name]
		ids := e.rows[name].settings.Aliases
		if existed && slices.Equal(ids, old.settings.Aliases) {
			continue
		}
		dropped = append(dropped, old.settings.Aliases...)
		for _, id := range ids {
			added = append(added, values{id, name})
		}
		for _, id := range append([]string{name}, ids...) {
			if other, taken := claimed[id]; taken && other != name {
				return idTaken(id, other, name)
			}
			claimed[id] = name
		}
	}
	if _, err := e.execIn("DELETE FROM aliases WHERE name IN "+list, dropped); err != nil {
		return err
	}
	var id, owner string
	check := scanner{[]any{&id, &owner}, func() error {
		if owner != claimed[id] {
			return idTaken(id, owner, claimed[id])
		}
		return nil
	}}
	ids := slices.Sorted(maps.Keys(claimed))
	for _, owners := range []string{"name, sku FROM aliases", "name, name FROM skus"} {
		if err := queryIn(e.session, check, "SELECT "+owners+" WHERE name IN "+list, ids); err != nil {
			return err
		}
	}
	return aliasTable.insert(e.session, added, "")
}

func idTaken(id, owner, claimant string) error {
	return stock.Refuse(stock.Conflict, "%q already leads to the SKU %q", id, owner).For(claimant)
}

func scanSales(use func(name string, offer stock.Offer)) scanner {
	var name, text string
	return scanner{[]any{&name, &text}, func() error {
		var offer stock.Offer
		if err := json.Unmarshal([]byte(text), &offer); err != nil {
			return err
		}
		use(name, offer)
		return nil
	}}
}

// loadSale returns an offer with no round when there is no such sale.
func (s session) loadSale(name string) (offer stock.Offer, err error) {
	err = s.query(scanSales(func(_ string, read stock.Offer) { offer = read }),
		"SELECT name, offer FROM sales WHERE name = ?", name)
	return offer, err
}

func (s session) storeSale(name string, offer stock.Offer) error {
	_, err := s.exec("REPLACE INTO sales (name, offer) VALUES (?, ?)", name, encode(offer))
	return err
}

func (s session) saleSKUs(name string) (skus []string, err error) {
	err = s.query(collect(&skus), "SELECT name FROM skus"+s.using("by_sale")+" WHERE sale = ? ORDER BY name", name)
	return skus, err
}
