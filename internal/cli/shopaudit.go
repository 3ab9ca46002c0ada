package cli

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"time"

	"stockgate/internal/app"
	"stockgate/internal/settle"
	"stockgate/stockd/client"
	"stockgate/stockd/stock"
)

// auditShop compares nothing when the server is a stockd, which knows no shop.
func auditShop(ctx context.Context, c call) (settle.Audit, error) {
	audit, err := client.Call[settle.Audit](ctx, c.api, http.MethodGet, app.ShopAuditPath, nil)
	if refusal, ok := errors.AsType[*stock.Refusal](err); ok && refusal.Code == stock.NotFound {
		return audit, nil
	}
	return audit, err
}

func shopAuditRows(t *table, audit settle.Audit) {
	if !audit.Polled {
		return
	}
	t.line("")
	read := "Read " + counted(audit.Orders, "order") + " from the shop, back to " + audit.Since.Format(time.RFC3339)
	if audit.Count == 0 {
		t.line("%s: the ledger agrees.", read)
	} else {
		t.line("%s:", read)
		t.row("RESERVATION", "ORDER", "LEDGER", "SHOP")
		for _, m := range audit.Mismatches {
			t.row(cmp.Or(m.Reservation, "-"), m.Order, m.Ledger, m.Shop)
		}
	}
	if audit.Unchecked > 0 {
		t.line("The shop could not be asked about %s.", counted(audit.Unchecked, "reservation"))
	}
}
