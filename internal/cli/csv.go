package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"stockgate/internal/cli/sheet"
	"stockgate/stockd/stock"
)

func exportCommand() *cobra.Command {
	return apiCommand("export", "Print every SKU as CSV, in the form that import reads", cobra.NoArgs,
		func(ctx context.Context, c call) error {
			skus, err := c.api.SKUs(ctx)
			if err != nil {
				return err
			}
			return sheet.WriteSKUs(c.out, skus)
		})
}

func importCommand() *cobra.Command {
	var (
		opts   sheet.Options
		dryRun bool
	)
	cmd := apiCommand("import FILE.csv", "Make or change SKUs from a CSV file (- for standard input), all or nothing", cobra.ExactArgs(1),
		func(ctx context.Context, c call) (err error) {
			if opts.SKUs, err = c.api.SKUs(ctx); err != nil {
				return err
			}
			if opts.Sales, err = c.api.Sales(ctx); err != nil {
				return err
			}
			file, err := readImport(c, opts)
			if err != nil {
				return err
			}
			after, err := c.api.PutSKUs(ctx, file.Updates, dryRun)
			if refusal, ok := errors.AsType[*stock.Refusal](err); ok && file.Rows[refusal.SKU] > 0 {
				return notImported(c.args[0], fmt.Errorf("row %d: %s", file.Rows[refusal.SKU], refusal.Detail))
			}
			if err != nil {
				return err
			}
			return c.text(func(t *table) { importRows(t, opts.SKUs, after, dryRun) })
		})
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "show what would change, and change nothing")
	cmd.Flags().StringSliceVar(&opts.Ignore, "ignore", nil, "`columns` to skip, such as name,price")
	zoneFlag(cmd, &opts.Zone)
	return cmd
}

func readImport(c call, opts sheet.Options) (sheet.Import, error) {
	name, source := c.args[0], c.in
	if name != "-" {
		file, err := os.Open(name)
		if err != nil {
			return sheet.Import{}, err
		}
		defer func() { _ = file.Close() }()
		source = file
	}
	read, err := sheet.ReadSKUs(source, opts)
	if err != nil {
		return read, notImported(name, err)
	}
	return read, nil
}

func notImported(name string, mistakes error) error {
	return fmt.Errorf("nothing was imported from %s:\n%w", name, mistakes)
}

func importRows(t *table, before, after []stock.SKU, dryRun bool) {
	known := make(map[string]stock.SKU, len(before))
	for _, sku := range before {
		known[sku.SKU] = sku
	}
	var made, changed int
	for _, sku := range after {
		was, exists := known[sku.SKU]
		if !exists {
			made++
			t.row("new", sku.SKU, strings.Join(sheet.Settings(sku), ", "))
		} else if changes := sheet.Changes(was, sku); len(changes) > 0 {
			changed++
			t.row("changed", sku.SKU, strings.Join(changes, ", "))
		}
	}
	verdict := "Imported"
	if dryRun {
		verdict = "Dry run, nothing saved"
	}
	t.line("%s: %d new, %d changed, %d unchanged.", verdict, made, changed, len(after)-made-changed)
}
