package ledger

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"stockgate/stockd/stock"
)

// liveSKUs is how many of the most recently changed SKUs count as live.
const liveSKUs = 1000

// Catalog returns the terms that have changed since knownTag, or all of them
// for a tag that is not from this database. When none have, it reads one row.
func (l *Ledger) Catalog(ctx context.Context, knownTag string) (stock.Catalog, error) {
	s := l.db.read(ctx)
	current, err := s.loadCatalog("")
	if err != nil {
		return stock.Catalog{}, l.explain(err)
	}
	const tagFormat = "%x-%x"
	catalog := stock.Catalog{Tag: fmt.Sprintf(tagFormat, current.epoch, current.edition)}
	if catalog.Tag == knownTag {
		catalog.Unchanged = true
		return catalog, nil
	}
	add := func(row *skuRow) { catalog.SKUs = append(catalog.SKUs, row.entry().Terms) }
	var known catalogRow
	_, err = fmt.Sscanf(knownTag, tagFormat, &known.epoch, &known.edition)
	if catalog.Partial = err == nil && known.epoch == current.epoch && known.edition < current.edition; catalog.Partial {
		err = s.eachSKU(add, s.using("by_edition")+" WHERE edition > ?", known.edition)
	} else {
		err = s.eachSKU(add, " ORDER BY name")
	}
	if err != nil {
		return stock.Catalog{}, l.explain(err)
	}
	return catalog, nil
}

// SKUs returns the named SKUs, or all of them, by name. It leaves out names
// that it does not know.
func (l *Ledger) SKUs(ctx context.Context, names ...string) ([]stock.SKU, error) {
	s := l.db.read(ctx)
	skus := []stock.SKU{}
	add := func(row *skuRow) { skus = append(skus, row.entry().SKU) }
	var err error
	if len(names) == 0 {
		err = s.eachSKU(add, " ORDER BY name")
	} else {
		err = queryIn(s, scanSKUs(add), "SELECT "+skuColumns+" FROM skus WHERE name IN "+list+" ORDER BY name", validNames(names))
	}
	return skus, l.explain(err)
}

func validNames(names []string) []string {
	sorted := slices.Compact(slices.Sorted(slices.Values(names)))
	return slices.DeleteFunc(sorted, func(name string) bool { return stock.CheckSKU(name) != nil })
}

// LiveSKUs returns those whose view is worth republishing: every SKU that can
// queue, and the thousand others that changed last.
func (l *Ledger) LiveSKUs(ctx context.Context) ([]stock.SKU, error) {
	s := l.db.read(ctx)
	var skus []stock.SKU
	add := func(row *skuRow) { skus = append(skus, row.entry().SKU) }
	err := s.eachSKU(add, s.using("by_activity")+" WHERE activity = ?", int64(alwaysActive))
	if err == nil {
		err = s.eachSKU(add, s.using("by_activity")+" WHERE activity < ? ORDER BY activity DESC LIMIT ?", int64(alwaysActive), liveSKUs)
	}
	return skus, l.explain(err)
}

// Holdings returns the units that count against the SKU's buyer limit, for
// these buyers or, with none named, for everyone who has any.
func (l *Ledger) Holdings(ctx context.Context, sku string, buyers ...string) (map[string]int64, error) {
	s := l.db.read(ctx)
	row, err := s.loadSKU(sku)
	if err != nil {
		return nil, l.explain(err)
	}
	round := row.entry().Round
	prefix := holderKey(stock.Holder{Round: round, Kind: stock.ByBuyer})
	holdings := map[string]int64{}
	var key string
	var units int64
	each := scan(func() { holdings[strings.TrimPrefix(key, prefix)] = units }, &key, &units)
	query := "SELECT holder, units FROM holdings WHERE units > 0 AND "
	if len(buyers) == 0 {
		end := holderKey(stock.Holder{Round: round, Kind: stock.ByBuyer + 1})
		return holdings, l.explain(s.query(each, query+"holder > ? AND holder < ?", prefix, end))
	}
	keys := make([]string, len(buyers))
	for i, buyer := range buyers {
		keys[i] = prefix + buyer
	}
	return holdings, l.explain(queryIn(s, each, query+"holder IN "+list, keys))
}
