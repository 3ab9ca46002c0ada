package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"stockgate/stockd/stock"
)

func reservationCommand() *cobra.Command {
	return group("reservation", "Look up reservations and settle them by hand",
		reservationListCommand(), reservationShowCommand(), confirmCommand(), releaseCommand(), refundCommand())
}

func reservationListCommand() *cobra.Command {
	var query stock.Query
	cmd := apiCommand("list", "List reservations, newest first", cobra.NoArgs, func(ctx context.Context, c call) error {
		page, err := c.api.Find(ctx, query)
		if err != nil {
			return err
		}
		defer noteMore(c, page.Next)
		return c.result(page, func(t *table) { reservationRows(t, page.Reservations) })
	})
	flags := cmd.Flags()
	flags.StringVar(&query.Buyer, "buyer", "", "only this buyer's")
	flags.StringVar(&query.OrderID, "order-id", "", "only those with this order id")
	flags.StringVar(&query.Cart, "cart", "", "only this cart's")
	flags.StringVar(&query.SKU, "sku", "", "only those with this SKU")
	flags.StringVar(&query.Sale, "sale", "", "only those in this sale")
	flags.StringVar((*string)(&query.State), "state", "", "only held, ordered, sold or released")
	flags.BoolVar(&query.Overdue, "overdue", false, "only orders that are unpaid past their time")
	flags.BoolVar(&query.Unresolved, "unresolved", false, "only purchases whose outcome at the shop is unknown")
	flags.BoolVar(&query.NeedsRefund, "needs-refund", false, "only payments that found no stock")
	pageFlags(cmd, &query.After, &query.Limit)
	return withJSON(cmd)
}

func pageFlags(cmd *cobra.Command, after *string, limit *int) {
	cmd.Flags().StringVar(after, "after", "", "go on from this `place`, which the page before gives")
	cmd.Flags().IntVar(limit, "limit", stock.DefaultPage, fmt.Sprintf("the size of the page, up to %d", stock.MaxPage))
}

func noteMore(c call, next string) {
	if next != "" && !c.asJSON {
		c.note("There are more: add --after %s", next)
	}
}

func reservationRows(t *table, reservations []stock.Reservation) {
	t.row("ID", "STATE", "BUYER", "ITEMS", "ORDER", "CREATED")
	for _, r := range reservations {
		t.row(r.ID, r.State, r.Buyer, itemList(r.Items), r.OrderID, moment(r.CreatedAt))
	}
}

func reservationShowCommand() *cobra.Command {
	return withJSON(apiCommand("show ID", "Show one reservation", cobra.ExactArgs(1), func(ctx context.Context, c call) error {
		reservation, err := c.api.Get(ctx, c.args[0])
		if err != nil {
			return err
		}
		return showReservation(c, reservation)
	}))
}

func showReservation(c call, r stock.Reservation) error {
	return c.result(r, func(t *table) {
		for _, field := range [][2]string{
			{"id", r.ID}, {"state", string(r.State)}, {"buyer", r.Buyer}, {"items", itemList(r.Items)},
			{"refunded", itemList(r.Refunded)}, {"order", r.OrderID}, {"cart", r.Cart}, {"reason", r.Reason},
			{"created", moment(r.CreatedAt)}, {"updated", moment(r.UpdatedAt)}, {"expires", moment(r.ExpiresAt)},
		} {
			if field[1] != "" {
				t.row(field[0], field[1])
			}
		}
		if r.Attempt.ID != "" {
			t.line("The shop has not said whether it made an order.")
		}
		if r.NeedsRefund {
			t.line("The buyer paid after the units were gone, and is owed a refund.")
		}
	})
}

func change(ctx context.Context, c call, change stock.Change) error {
	change.ID = c.args[0]
	result, err := c.api.Change(ctx, change)
	if err != nil {
		return err
	}
	if result.Refusal != nil {
		return result.Refusal
	}
	if result.Replayed {
		c.note("This had been done already; nothing changed.")
	}
	return showReservation(c, result.Reservation)
}

func confirmCommand() *cobra.Command {
	confirm := stock.Change{Action: stock.Confirm}
	cmd := apiCommand("confirm ID", "Mark a reservation as paid", cobra.ExactArgs(1),
		func(ctx context.Context, c call) error { return change(ctx, c, confirm) })
	cmd.Flags().StringVar(&confirm.OrderID, "order-id", "", "the shop's order id")
	return withJSON(cmd)
}

func releaseCommand() *cobra.Command {
	release := stock.Change{Action: stock.Release}
	cmd := apiCommand("release ID", "Put a reservation's units back on sale; cancel its order in the shop first", cobra.ExactArgs(1),
		func(ctx context.Context, c call) error { return change(ctx, c, release) })
	cmd.Flags().StringVar(&release.Reason, "reason", "operator", "kept with the reservation")
	return withJSON(cmd)
}

func refundCommand() *cobra.Command {
	refund := stock.Change{Action: stock.Refund}
	cmd := apiCommand("refund ID [SKU=UNITS...]", "Record a refund of the units named, or of all that are left", cobra.MinimumNArgs(1),
		func(ctx context.Context, c call) error {
			for _, arg := range c.args[1:] {
				at := strings.LastIndex(arg, "=")
				units, err := asCount(arg[at+1:])
				if at < 0 || err != nil {
					return fmt.Errorf("%q is not a SKU and its units; write it like 1001=2", arg)
				}
				refund.Items = append(refund.Items, stock.Item{SKU: arg[:at], Quantity: units})
			}
			if len(refund.Items) > 0 && refund.RefundID == "" {
				return errors.New("a partial refund needs --refund-id, such as the shop's own, so that repeating it cannot refund twice")
			}
			return change(ctx, c, refund)
		})
	cmd.Flags().StringVar(&refund.RefundID, "refund-id", "", "names this refund; sending it again changes nothing")
	cmd.Flags().BoolVar(&refund.Restock, "restock", false, "put the units back on sale")
	cmd.Flags().StringVar(&refund.Reason, "reason", "", "kept with the reservation")
	return withJSON(cmd)
}
