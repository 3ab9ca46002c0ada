package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"stockgate/stockd/stock"
)

func saleCommand() *cobra.Command {
	cmd := group("sale", "Run several SKUs under one window and one buyer limit", saleSetCommand(), saleListCommand())
	cmd.AddCommand(scopeCommands(saleScope)...)
	return cmd
}

var saleScope = scopeKind{
	noun:  "sale",
	scope: func(name string) stock.Scope { return stock.Scope{Sale: name} },
	find: func(ctx context.Context, c call, name string) (stock.Window, []string, error) {
		sales, err := c.api.Sales(ctx)
		if err != nil {
			return stock.Window{}, nil, err
		}
		for _, sale := range sales {
			if sale.Name == name {
				return sale.Window, sale.SKUs, nil
			}
		}
		return stock.Window{}, nil, fmt.Errorf("there is no sale %q; stockgate sale list shows them all", name)
	},
	setWindow: func(ctx context.Context, c call, name string, window stock.WindowUpdate) error {
		return putSale(ctx, c, stock.SaleUpdate{Name: name, WindowUpdate: window})
	},
}

func saleSetCommand() *cobra.Command {
	var update stock.SaleUpdate
	var readWindow func() error
	cmd := apiCommand("set NAME [SKU...]", "Make a sale or change it; SKUs, when given, replace its list", cobra.MinimumNArgs(1),
		func(ctx context.Context, c call) error {
			update.Name = c.args[0]
			if skus := c.args[1:]; len(skus) > 0 {
				update.SKUs = &skus
			}
			if err := readWindow(); err != nil {
				return err
			}
			return putSale(ctx, c, update)
		})
	optional(cmd, &update.PerBuyer, "per-buyer", "the most `units` that one buyer may have, over all its SKUs (1 for a new sale)", asCount)
	readWindow = windowFlags(cmd, &update.WindowUpdate)
	return withJSON(cmd)
}

func putSale(ctx context.Context, c call, update stock.SaleUpdate) error {
	sale, err := c.api.PutSale(ctx, update)
	if err != nil {
		return err
	}
	return c.result(sale, saleRows([]stock.Sale{sale}))
}

func saleListCommand() *cobra.Command {
	return withJSON(apiCommand("list", "Show every sale", cobra.NoArgs, func(ctx context.Context, c call) error {
		sales, err := c.api.Sales(ctx)
		if err != nil {
			return err
		}
		return c.result(append([]stock.Sale{}, sales...), saleRows(sales))
	}))
}

func saleRows(sales []stock.Sale) func(*table) {
	return func(t *table) {
		t.row("SALE", "STATUS", "SKUS", "PER BUYER", "STARTS", "ENDS")
		now := time.Now()
		for _, sale := range sales {
			t.row(sale.Name, status(sale.Refuse(now)), len(sale.SKUs), sale.PerBuyer, moment(sale.StartsAt), moment(sale.EndsAt))
		}
	}
}
