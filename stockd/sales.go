package stockd

import (
	"context"
	"net/http"
	"slices"
	"time"

	"stockgate/stockd/stock"
	"stockgate/stockd/wire"
)

func (d *Daemon) listSales(w http.ResponseWriter, r *http.Request) error {
	sales, err := d.ledger.Sales(r.Context())
	return Reply(w, wire.SaleList{Sales: sales}, err)
}

func (d *Daemon) getSale(w http.ResponseWriter, r *http.Request) error {
	sale, err := d.sale(r.Context(), r.PathValue("sale"))
	return Reply(w, sale, err)
}

func (d *Daemon) sale(ctx context.Context, name string) (stock.Sale, error) {
	sales, err := d.ledger.Sales(ctx)
	if err != nil {
		return stock.Sale{}, err
	}
	i := slices.IndexFunc(sales, func(sale stock.Sale) bool { return sale.Name == name })
	if i < 0 {
		return stock.Sale{}, stock.Refuse(stock.NotFound, "there is no sale %.200q", name)
	}
	return sales[i], nil
}

func (d *Daemon) putSale(w http.ResponseWriter, r *http.Request) error {
	update, err := decode[stock.SaleUpdate](w, r, wire.MaxBulkBody, wire.StrictEdit)
	if err != nil {
		return err
	}
	if err := nameFromPath(r, "sale", &update.Name); err != nil {
		return err
	}
	return d.updateSale(w, r, update)
}

func (d *Daemon) updateSale(w http.ResponseWriter, r *http.Request, update stock.SaleUpdate) error {
	if resumes(update.WindowUpdate) {
		// A sale that is new has nothing in Redis to accept.
		if before, err := d.sale(r.Context(), update.Name); err == nil {
			d.acceptLedger(r.Context(), before.SKUs)
		}
	}
	sale, err := d.ledger.PutSale(r.Context(), update)
	return Reply(w, sale, err)
}

// steering says how a call changes the window of a SKU or a sale.
type steering func(current stock.Window) stock.WindowUpdate

func pause(stock.Window) stock.WindowUpdate  { return stock.WindowUpdate{Paused: new(true)} }
func resume(stock.Window) stock.WindowUpdate { return stock.WindowUpdate{Paused: new(false)} }

func end(current stock.Window) stock.WindowUpdate {
	now := time.Now()
	if !current.EndsAt.IsZero() && current.EndsAt.Before(now) {
		return stock.WindowUpdate{}
	}
	return stock.WindowUpdate{EndsAt: &now}
}

func resumes(update stock.WindowUpdate) bool { return update.Paused != nil && !*update.Paused }

// steer reads the SKU or sale first, so that a misspelt name creates nothing.
func (d *Daemon) steer(change steering) Endpoint {
	return func(w http.ResponseWriter, r *http.Request) error {
		if err := noBody(w, r); err != nil {
			return err
		}
		scope := scopeOf(r)
		if scope.Sale != "" {
			sale, err := d.sale(r.Context(), scope.Sale)
			if err != nil {
				return err
			}
			return d.updateSale(w, r, stock.SaleUpdate{Name: sale.Name, WindowUpdate: change(sale.Window)})
		}
		sku, err := d.sku(r.Context(), scope.SKU)
		if err != nil {
			return err
		}
		return d.updateSKU(w, r, stock.SKUUpdate{SKU: sku.SKU, WindowUpdate: change(sku.Window)})
	}
}

func (d *Daemon) restart(w http.ResponseWriter, r *http.Request) error {
	if err := noBody(w, r); err != nil {
		return err
	}
	scope := scopeOf(r)
	if err := d.ledger.Restart(r.Context(), scope); err != nil {
		return err
	}
	if scope.Sale != "" {
		return d.getSale(w, r)
	}
	return d.getSKU(w, r)
}

func (d *Daemon) purge(w http.ResponseWriter, r *http.Request) error {
	if err := noBody(w, r); err != nil {
		return err
	}
	purged, err := d.ledger.Purge(r.Context(), scopeOf(r))
	return Reply(w, wire.Count{Count: purged}, err)
}

func scopeOf(r *http.Request) stock.Scope {
	return stock.Scope{SKU: r.PathValue("sku"), Sale: r.PathValue("sale")}
}
