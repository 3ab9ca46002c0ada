package ledger

import (
	"context"
	"slices"

	"stockgate/stockd/stock"
)

// PutSKUs creates or changes SKUs, all or none, and returns them in the same
// order. A sale that does not exist is made from the first update that names it.
func (l *Ledger) PutSKUs(ctx context.Context, updates []stock.SKUUpdate, dryRun bool) ([]stock.SKU, error) {
	names := make([]string, len(updates))
	for i, update := range updates {
		names[i] = update.SKU
	}
	if err := checkNames(names); err != nil {
		return nil, err
	}
	rows, err := l.edit(ctx, dryRun, func(e *editor) error {
		if err := e.lock(names...); err != nil {
			return err
		}
		sales := map[string]stock.Offer{"": {}}
		for _, update := range updates {
			if err := e.putSKU(update, sales); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	skus := make([]stock.SKU, len(names))
	for i, name := range names {
		skus[i] = rows[name].entry().SKU
	}
	return skus, nil
}

func checkNames(names []string) error {
	if len(names) > stock.MaxSKUsPerCall {
		return stock.Refuse(stock.TooLarge, "one call can name %d SKUs at most, not %d", stock.MaxSKUsPerCall, len(names))
	}
	seen := make(map[string]bool, len(names))
	for _, name := range names {
		if refusal := stock.CheckSKU(name); refusal != nil {
			return refusal.For(name)
		}
		if seen[name] {
			return stock.Refuse(stock.BadRequest, "this SKU is listed twice").For(name)
		}
		seen[name] = true
	}
	return nil
}

func (e *editor) putSKU(update stock.SKUUpdate, sales map[string]stock.Offer) error {
	rounds := &e.catalog.rounds
	row := e.rows[update.SKU]
	if row == nil {
		if update.Total == nil {
			return stock.Refuse(stock.BadRequest, "a new SKU needs a total").For(update.SKU)
		}
		row = &skuRow{name: update.SKU, settings: stock.NewSettings(rounds)}
		e.rows[update.SKU] = row
	}
	if update.Sale != nil {
		offer, err := e.saleFor(update, sales)
		if err != nil {
			return err
		}
		row.settings.Join(*update.Sale, offer, rounds)
	}
	refusal := row.settings.Update(update, e.now, rounds)
	if refusal == nil && update.Total != nil {
		refusal = row.SetTotal(*update.Total)
	}
	if refusal != nil {
		return refusal.For(update.SKU)
	}
	return nil
}

// saleFor finds or makes the sale that an update names, and notes it in sales.
func (e *editor) saleFor(update stock.SKUUpdate, sales map[string]stock.Offer) (stock.Offer, error) {
	name := *update.Sale
	if offer, known := sales[name]; known {
		return offer, nil
	}
	if refusal := stock.CheckSKU(name); refusal != nil {
		return stock.Offer{}, refusal.For(update.SKU)
	}
	offer, err := e.loadSale(name)
	if err == nil && offer.Round == 0 {
		offer = stock.NewOffer(&e.catalog.rounds)
		window := stock.WindowUpdate{StartsAt: update.StartsAt, EndsAt: update.EndsAt}
		if refusal := offer.Update(update.PerBuyer, window, e.now, &e.catalog.rounds); refusal != nil {
			return offer, refusal.For(update.SKU)
		}
		err = e.storeSale(name, offer)
	}
	sales[name] = offer
	return offer, err
}

// Add puts more units on sale. The same addition again changes nothing.
func (l *Ledger) Add(ctx context.Context, addition stock.Addition) (stock.SKU, error) {
	if refusal := addition.Check(); refusal != nil {
		return stock.SKU{}, refusal
	}
	rows, err := l.edit(ctx, false, func(e *editor) error {
		row, err := e.lockOne(addition.SKU)
		if err != nil {
			return err
		}
		var earlier stock.Addition
		err = e.query(into(&earlier.ID, &earlier.SKU, &earlier.Quantity),
			"SELECT id, sku, quantity FROM additions WHERE id = ?", addition.ID)
		if err != nil || earlier == addition {
			return err
		}
		if earlier.ID != "" {
			return stock.Refuse(stock.KeyReused, "this id was used to add %d to %q", earlier.Quantity, earlier.SKU)
		}
		if refusal := row.SetTotal(row.Total + addition.Quantity); refusal != nil {
			return refusal.For(addition.SKU)
		}
		_, err = e.exec("INSERT INTO additions (id, sku, quantity) VALUES (?, ?, ?)", addition.ID, addition.SKU, addition.Quantity)
		return err
	})
	if err != nil {
		return stock.SKU{}, err
	}
	return rows[addition.SKU].entry().SKU, nil
}

func (e *editor) lockOne(name string) (*skuRow, error) {
	if err := e.lock(name); err != nil {
		return nil, err
	}
	if e.rows[name] == nil {
		return nil, stock.NoSuchSKU(name)
	}
	return e.rows[name], nil
}

// PutSale creates or changes a sale. A SKU that joins leaves its earlier sale.
func (l *Ledger) PutSale(ctx context.Context, update stock.SaleUpdate) (stock.Sale, error) {
	if refusal := stock.CheckSKU(update.Name); refusal != nil {
		return stock.Sale{}, refusal
	}
	if update.SKUs != nil {
		if err := checkNames(*update.SKUs); err != nil {
			return stock.Sale{}, err
		}
	}
	var sale stock.Sale
	_, err := l.edit(ctx, false, func(e *editor) error {
		offer, err := e.loadSale(update.Name)
		if err != nil {
			return err
		}
		if offer.Round == 0 {
			offer = stock.NewOffer(&e.catalog.rounds)
		}
		if refusal := offer.Update(update.PerBuyer, update.WindowUpdate, e.now, &e.catalog.rounds); refusal != nil {
			return refusal
		}
		members, err := e.setSale(update.Name, offer, update.SKUs)
		sale = saleOf(update.Name, offer, members)
		return err
	})
	if err != nil {
		return stock.Sale{}, err
	}
	return sale, nil
}

func saleOf(name string, offer stock.Offer, skus []string) stock.Sale {
	return stock.Sale{Name: name, SKUs: append([]string{}, skus...), PerBuyer: offer.PerBuyer, Window: offer.Window}
}

// setSale stores a sale and copies its offer to its SKUs, which it returns.
// With nil for skus, the sale keeps those that it has.
func (e *editor) setSale(name string, offer stock.Offer, skus *[]string) ([]string, error) {
	former, err := e.saleSKUs(name)
	if err != nil {
		return nil, err
	}
	members := former
	if skus != nil {
		members = slices.Sorted(slices.Values(*skus))
	}
	if err := e.lock(slices.Concat(former, members)...); err != nil {
		return nil, err
	}
	for _, sku := range former {
		if _, stays := slices.BinarySearch(members, sku); !stays {
			e.rows[sku].settings.Join("", stock.Offer{}, &e.catalog.rounds)
		}
	}
	for _, sku := range members {
		if e.rows[sku] == nil {
			return nil, stock.NoSuchSKU(sku)
		}
		e.rows[sku].settings.Join(name, offer, &e.catalog.rounds)
	}
	return members, e.storeSale(name, offer)
}

// Sales lists every sale, by name.
func (l *Ledger) Sales(ctx context.Context) ([]stock.Sale, error) {
	s := l.db.read(ctx)
	members := map[string][]string{}
	var sale, sku string
	err := s.query(scan(func() { members[sale] = append(members[sale], sku) }, &sale, &sku),
		"SELECT sale, name FROM skus"+s.using("by_sale")+" WHERE sale > '' ORDER BY sale, name")
	if err != nil {
		return nil, l.explain(err)
	}
	sales := []stock.Sale{}
	err = s.query(scanSales(func(name string, offer stock.Offer) { sales = append(sales, saleOf(name, offer, members[name])) }),
		"SELECT name, offer FROM sales ORDER BY name")
	return sales, l.explain(err)
}

// Restart starts the buyer limits of a SKU or a sale afresh.
func (l *Ledger) Restart(ctx context.Context, scope stock.Scope) error {
	return l.restart(ctx, scope, func(stock.Offer) error { return nil })
}

func (l *Ledger) restart(ctx context.Context, scope stock.Scope, allow func(stock.Offer) error) error {
	if refusal := scope.Check(); refusal != nil {
		return refusal
	}
	_, err := l.edit(ctx, false, func(e *editor) error {
		if scope.SKU != "" {
			row, err := e.lockOne(scope.SKU)
			if err != nil {
				return err
			}
			if sale := row.settings.Sale; sale != "" {
				return stock.Refuse(stock.Conflict, "this SKU is in the sale %q: name the sale instead", sale).For(scope.SKU)
			}
			row.settings.Own.Round = e.catalog.rounds.Next()
			return allow(row.settings.Own)
		}
		offer, err := e.loadSale(scope.Sale)
		if err != nil {
			return err
		}
		if offer.Round == 0 {
			return stock.Refuse(stock.NotFound, "there is no sale named %q", scope.Sale)
		}
		if err := allow(offer); err != nil {
			return err
		}
		offer.Round = e.catalog.rounds.Next()
		_, err = e.setSale(scope.Sale, offer, nil)
		return err
	})
	return err
}
