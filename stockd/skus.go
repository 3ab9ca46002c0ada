package stockd

import (
	"context"
	"net/http"

	"stockgate/stockd/stock"
	"stockgate/stockd/wire"
)

func (d *Daemon) listSKUs(w http.ResponseWriter, r *http.Request) error {
	var names []string
	if err := (wire.Params{"sku": &names}).Decode(r.URL.RawQuery); err != nil {
		return err
	}
	skus, err := d.ledger.SKUs(r.Context(), names...)
	return Reply(w, wire.SKUList{SKUs: skus}, err)
}

func (d *Daemon) getSKU(w http.ResponseWriter, r *http.Request) error {
	sku, err := d.sku(r.Context(), r.PathValue("sku"))
	return Reply(w, sku, err)
}

func (d *Daemon) sku(ctx context.Context, name string) (stock.SKU, error) {
	if refusal := stock.CheckSKU(name); refusal != nil {
		return stock.SKU{}, refusal
	}
	skus, err := d.ledger.SKUs(ctx, name)
	if err != nil {
		return stock.SKU{}, err
	}
	if len(skus) == 0 {
		return stock.SKU{}, stock.Refuse(stock.UnknownSKU, "there is no SKU %q", name).For(name)
	}
	return skus[0], nil
}

func (d *Daemon) putSKU(w http.ResponseWriter, r *http.Request) error {
	update, err := decode[stock.SKUUpdate](w, r, wire.MaxBody, wire.StrictEdit)
	if err != nil {
		return err
	}
	if err := nameFromPath(r, "sku", &update.SKU); err != nil {
		return err
	}
	return d.updateSKU(w, r, update)
}

func (d *Daemon) updateSKU(w http.ResponseWriter, r *http.Request, update stock.SKUUpdate) error {
	skus, err := d.updateSKUs(r.Context(), wire.SKUUpdates{SKUs: []stock.SKUUpdate{update}})
	if err != nil {
		return err
	}
	return Reply(w, skus[0], nil)
}

func (d *Daemon) putSKUs(w http.ResponseWriter, r *http.Request) error {
	updates, err := decode[wire.SKUUpdates](w, r, wire.MaxBulkBody, wire.StrictEdit)
	if err != nil {
		return err
	}
	if len(updates.SKUs) == 0 {
		return stock.Refuse(stock.BadRequest, "skus must list at least one SKU")
	}
	skus, err := d.updateSKUs(r.Context(), updates)
	return Reply(w, wire.SKUList{SKUs: skus}, err)
}

func (d *Daemon) updateSKUs(ctx context.Context, updates wire.SKUUpdates) ([]stock.SKU, error) {
	var resumed []string
	for _, update := range updates.SKUs {
		if !updates.DryRun && resumes(update.WindowUpdate) {
			resumed = append(resumed, update.SKU)
		}
	}
	d.acceptLedger(ctx, resumed)
	return d.ledger.PutSKUs(ctx, updates.SKUs, updates.DryRun)
}

func (d *Daemon) add(w http.ResponseWriter, r *http.Request) error {
	addition, err := Decode[stock.Addition](w, r)
	if err != nil {
		return err
	}
	if err := nameFromPath(r, "sku", &addition.SKU); err != nil {
		return err
	}
	sku, err := d.ledger.Add(r.Context(), addition)
	return Reply(w, sku, err)
}

func (d *Daemon) catalog(w http.ResponseWriter, r *http.Request) error {
	var tag string
	if err := (wire.Params{"tag": &tag}).Decode(r.URL.RawQuery); err != nil {
		return err
	}
	catalog, err := d.ledger.Catalog(r.Context(), tag)
	return Reply(w, catalog, err)
}

func (d *Daemon) snapshot(w http.ResponseWriter, r *http.Request) error {
	var sku string
	var version int64
	if err := (wire.Params{"sku": &sku, "version": &version}).Decode(r.URL.RawQuery); err != nil {
		return err
	}
	if refusal := stock.CheckSKU(sku); refusal != nil {
		return refusal
	}
	snapshot, err := d.ledger.Snapshot(r.Context(), sku, version)
	return Reply(w, snapshot, err)
}
