package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"stockgate/internal/program"
	"stockgate/internal/settle"
	"stockgate/stockd/stock"
)

func auditCommand() *cobra.Command {
	return withJSON(apiCommand("audit", "Check the ledger's sums, the Redis view and a polled shop's orders; exits 1 on a difference", program.OnlyConfig,
		func(ctx context.Context, c call) error {
			audit, err := c.api.Audit(ctx)
			if err != nil {
				return err
			}
			// The ledger's sums are shown even when the shop cannot be read.
			shop, shopErr := auditShop(ctx, c)
			whole := struct {
				stock.Audit
				Shop settle.Audit `json:"shop,omitzero"`
			}{audit, shop}
			if err := c.result(whole, func(t *table) { auditRows(t, audit); shopAuditRows(t, shop) }); err != nil {
				return err
			}
			if found := len(audit.Differences) + shop.Count; found > 0 {
				return errors.Join(fmt.Errorf("the audit found %s", counted(found, "difference")), shopErr)
			}
			return shopErr
		}))
}

func auditRows(t *table, audit stock.Audit) {
	checked := fmt.Sprintf("Checked %s and %s", counted(audit.SKUs, "SKU"), counted(audit.Reservations, "reservation"))
	if len(audit.Differences) == 0 {
		t.line("%s: every sum holds.", checked)
	} else {
		t.line("%s:", checked)
		t.row("SKU", "COUNT", "RECORDED", "EXPECTED")
		for _, d := range audit.Differences {
			t.row(d.SKU, d.Count, d.Recorded, d.Expected)
		}
	}
	backlogRows(t, audit.Overdue, "Overdue orders", "Confirm those that were paid; cancel the rest in the shop, then release them", "--overdue")
	backlogRows(t, audit.Unresolved, "Purchases with no answer from the shop", "Look for their orders in the shop, then confirm or release them", "--unresolved")
	backlogRows(t, audit.NeedsRefund, "Payments without stock", "Refund them in the shop, then record it with stockgate reservation refund", "--needs-refund")
}

func backlogRows(t *table, backlog stock.Backlog, title, advice, flag string) {
	if backlog.Count == 0 {
		return
	}
	t.line("")
	t.line("%s: %d. %s.", title, backlog.Count, advice)
	reservationRows(t, backlog.Reservations)
	if backlog.Count > int64(len(backlog.Reservations)) {
		t.line("For the rest: stockgate reservation list %s", flag)
	}
}
