package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"stockgate/stockd/stock"
)

func stockCommand() *cobra.Command {
	cmd := group("stock", "Put SKUs on sale and see how they stand",
		stockSetCommand(), stockAddCommand(), stockListCommand(), importCommand(), exportCommand())
	cmd.AddCommand(scopeCommands(skuScope)...)
	return cmd
}

var skuScope = scopeKind{
	noun:  "SKU",
	scope: func(name string) stock.Scope { return stock.Scope{SKU: name} },
	find: func(ctx context.Context, c call, name string) (stock.Window, []string, error) {
		skus, err := findSKUs(ctx, c, name)
		if err != nil {
			return stock.Window{}, nil, err
		}
		return skus[0].Window, []string{name}, nil
	},
	setWindow: func(ctx context.Context, c call, name string, window stock.WindowUpdate) error {
		return putSKU(ctx, c, stock.SKUUpdate{SKU: name, WindowUpdate: window})
	},
}

func stockSetCommand() *cobra.Command {
	var update stock.SKUUpdate
	var readWindow func() error
	cmd := apiCommand("set SKU [TOTAL]", "Make a SKU or change it; what is left out keeps its value", cobra.RangeArgs(1, 2),
		func(ctx context.Context, c call) error {
			update.SKU = c.args[0]
			if len(c.args) == 2 {
				total, err := asCount(c.args[1])
				if err != nil {
					return err
				}
				update.Total = &total
			}
			if err := readWindow(); err != nil {
				return err
			}
			return putSKU(ctx, c, update)
		})
	optional(cmd, &update.PerBuyer, "per-buyer", "the most `units` that one buyer may have (1 for a new SKU)", asCount)
	optional(cmd, &update.Hold, "hold", "the `time` for which unpaid units are kept (30m for a new SKU)", asDuration)
	optional(cmd, &update.Floor, "floor", "`units` that are never sold", asCount)
	optional(cmd, &update.Strategy, "strategy", "the `guard` on the stock row: for_update, version, conditional or redis_lock", asText)
	optional(cmd, &update.Mode, "mode", "the `way` buyers are answered: direct, queued or fallback", asText)
	optional(cmd, &update.Sale, "sale", "the `name` of the sale that it belongs to; \"\" for none", asText)
	optionalList(cmd, &update.Aliases, "alias", "another `id` of the shop's for this SKU; repeat it for each, or \"\" for none")
	readWindow = windowFlags(cmd, &update.WindowUpdate)
	return withJSON(cmd)
}

func putSKU(ctx context.Context, c call, update stock.SKUUpdate) error {
	skus, err := c.api.PutSKUs(ctx, []stock.SKUUpdate{update}, false)
	if err != nil {
		return err
	}
	return c.result(skus[0], skuRows(skus))
}

func stockAddCommand() *cobra.Command {
	var id string
	cmd := apiCommand("add SKU UNITS", "Add units to a SKU, also during its sale", cobra.ExactArgs(2),
		func(ctx context.Context, c call) error {
			units, err := asCount(c.args[1])
			if err != nil {
				return err
			}
			addition := stock.Addition{ID: cmp.Or(id, stock.NewID()), SKU: c.args[0], Quantity: units}
			sku, err := c.api.Add(ctx, addition)
			if err != nil {
				return repeatWith(err, "--id "+addition.ID)
			}
			return c.result(sku, skuRows([]stock.SKU{sku}))
		})
	cmd.Flags().StringVar(&id, "id", "", "a `name` for this delivery; adding it again changes nothing")
	return withJSON(cmd)
}

// repeatWith says how to retry safely a call whose outcome is not known.
func repeatWith(err error, flag string) error {
	if _, refused := errors.AsType[*stock.Refusal](err); refused || errors.Is(err, stock.ErrUnreachable) {
		return err
	}
	return fmt.Errorf("%w\nit may have gone through; repeat the command with %s, and it counts once", err, flag)
}

func stockListCommand() *cobra.Command {
	return withJSON(apiCommand("list [SKU...]", "Show the stock of every SKU, or of those named", cobra.ArbitraryArgs,
		func(ctx context.Context, c call) error {
			skus, err := findSKUs(ctx, c, c.args...)
			if err != nil {
				return err
			}
			return c.result(append([]stock.SKU{}, skus...), skuRows(skus))
		}))
}

func findSKUs(ctx context.Context, c call, names ...string) ([]stock.SKU, error) {
	skus, err := c.api.SKUs(ctx, names...)
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		if !slices.ContainsFunc(skus, func(sku stock.SKU) bool { return sku.SKU == name }) {
			return nil, fmt.Errorf("there is no SKU %q; stockgate stock list shows them all", name)
		}
	}
	return skus, nil
}

func skuRows(skus []stock.SKU) func(*table) {
	return func(t *table) {
		t.row("SKU", "TOTAL", "AVAILABLE", "HELD", "SOLD", "STATUS", "PER BUYER", "HOLD", "SALE")
		now := time.Now()
		for _, sku := range skus {
			t.row(sku.SKU, sku.Total, sku.Available, sku.Held, sku.Sold, status(sku.Refuse(now, 1)), sku.PerBuyer, sku.Hold, sku.Sale)
		}
	}
}
