package client

import (
	"context"
	"net/http"
	"net/url"

	"stockgate/stockd/stock"
	"stockgate/stockd/wire"
)

// queryBytes keeps a request line within what common proxies accept.
const queryBytes = 7000

func get[Answer any](ctx context.Context, c *Client, path string, params wire.Params) (Answer, error) {
	return Call[Answer](ctx, c, http.MethodGet, path+"?"+params.Encode(), nil)
}

// Get returns a reservation.
func (c *Client) Get(ctx context.Context, id string) (stock.Reservation, error) {
	return get[stock.Reservation](ctx, c, "/v1/reservations/"+segment(id), nil)
}

// Find returns a page of reservations.
func (c *Client) Find(ctx context.Context, query stock.Query) (stock.Page, error) {
	return get[stock.Page](ctx, c, "/v1/reservations", wire.QueryParams(&query))
}

// Catalog returns every SKU's terms, unless knownTag is current.
func (c *Client) Catalog(ctx context.Context, knownTag string) (stock.Catalog, error) {
	return get[stock.Catalog](ctx, c, "/v1/catalog", wire.Params{"tag": &knownTag})
}

// Snapshot returns a SKU's stock and holders.
func (c *Client) Snapshot(ctx context.Context, sku string, knownVersion int64) (stock.Snapshot, error) {
	return get[stock.Snapshot](ctx, c, "/v1/snapshot", wire.Params{"sku": &sku, "version": &knownVersion})
}

// SKUs returns the named SKUs that exist, or with no names all of them.
func (c *Client) SKUs(ctx context.Context, names ...string) ([]stock.SKU, error) {
	var skus []stock.SKU
	for {
		count := 0
		for size := 0; count < len(names) && size < queryBytes; count++ {
			size += len("&sku=") + len(url.QueryEscape(names[count]))
		}
		part := names[:count]
		list, err := get[wire.SKUList](ctx, c, "/v1/skus", wire.Params{"sku": &part})
		if err != nil {
			return nil, err
		}
		skus = append(skus, list.SKUs...)
		if names = names[count:]; len(names) == 0 {
			return skus, nil
		}
	}
}

// PutSKUs creates or changes SKUs, all or nothing.
func (c *Client) PutSKUs(ctx context.Context, updates []stock.SKUUpdate, dryRun bool) ([]stock.SKU, error) {
	list, err := Call[wire.SKUList](ctx, c, http.MethodPut, "/v1/skus", wire.SKUUpdates{SKUs: updates, DryRun: dryRun})
	return list.SKUs, err
}

// Add adds units to a SKU, once for each id.
func (c *Client) Add(ctx context.Context, addition stock.Addition) (stock.SKU, error) {
	return callNamed[stock.SKU](ctx, c, http.MethodPost, "/v1/skus/", addition.SKU, "/add", addition)
}

// PutSale creates or changes a sale.
func (c *Client) PutSale(ctx context.Context, update stock.SaleUpdate) (stock.Sale, error) {
	return callNamed[stock.Sale](ctx, c, http.MethodPut, "/v1/sales/", update.Name, "", update)
}

// Sales returns every sale.
func (c *Client) Sales(ctx context.Context) ([]stock.Sale, error) {
	list, err := get[wire.SaleList](ctx, c, "/v1/sales", nil)
	return list.Sales, err
}

// Restart starts the buyer limits of a SKU or a sale afresh.
func (c *Client) Restart(ctx context.Context, scope stock.Scope) error {
	_, err := callScope[struct{}](ctx, c, scope, "/restart")
	return err
}

// Purge erases the buyers of a finished SKU or sale, and counts the reservations.
func (c *Client) Purge(ctx context.Context, scope stock.Scope) (int64, error) {
	purged, err := callScope[wire.Count](ctx, c, scope, "/purge")
	return purged.Count, err
}

// Audit checks the ledger's sums and the Redis view.
func (c *Client) Audit(ctx context.Context) (stock.Audit, error) {
	return get[stock.Audit](ctx, c, "/v1/audit", nil)
}

// DeadEvents returns a page of the events that were given up on.
func (c *Client) DeadEvents(ctx context.Context, after string, limit int) (stock.DeadLetters, error) {
	return get[stock.DeadLetters](ctx, c, "/v1/dead-letters", wire.Params{"after": &after, "limit": &limit})
}

// ReplayEvents delivers dead letters again: the named ones, or with none all.
func (c *Client) ReplayEvents(ctx context.Context, eventIDs ...string) (int64, error) {
	replay := wire.Replay{IDs: eventIDs, All: len(eventIDs) == 0}
	replayed, err := Call[wire.Count](ctx, c, http.MethodPost, "/v1/dead-letters/replay", replay)
	return replayed.Count, err
}

func callScope[Answer any](ctx context.Context, c *Client, scope stock.Scope, action string) (Answer, error) {
	switch {
	case scope.Sale == "":
		return callNamed[Answer](ctx, c, http.MethodPost, "/v1/skus/", scope.SKU, action, nil)
	case scope.SKU == "":
		return callNamed[Answer](ctx, c, http.MethodPost, "/v1/sales/", scope.Sale, action, nil)
	}
	var none Answer
	return none, stock.Refuse(stock.BadRequest, "name a SKU or a sale, not both")
}

func callNamed[Answer any](ctx context.Context, c *Client, method, prefix, name, action string, body any) (Answer, error) {
	if refusal := stock.CheckSKU(name); refusal != nil {
		var none Answer
		return none, refusal
	}
	return Call[Answer](ctx, c, method, prefix+segment(name)+action, body)
}
