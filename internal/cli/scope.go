package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"stockgate/internal/cli/sheet"
	"stockgate/stockd/stock"
)

// scopeKind is what differs between running one SKU and running a sale.
type scopeKind struct {
	noun      string
	scope     func(name string) stock.Scope
	find      func(ctx context.Context, c call, name string) (window stock.Window, skus []string, err error)
	setWindow func(ctx context.Context, c call, name string, window stock.WindowUpdate) error
}

func scopeCommands(kind scopeKind) []*cobra.Command {
	return []*cobra.Command{
		kind.windowCommand("pause", "Refuse new buyers of a %s until it is resumed", func(stock.Window) stock.WindowUpdate {
			return stock.WindowUpdate{Paused: new(true)}
		}),
		kind.windowCommand("resume", "Undo the pause of a %s", func(stock.Window) stock.WindowUpdate {
			return stock.WindowUpdate{Paused: new(false)}
		}),
		kind.windowCommand("end", "End a %s now; its reservations can still be paid", endNow),
		kind.restartCommand(),
		kind.winnersCommand(),
		kind.purgeCommand(),
	}
}

func (k scopeKind) command(verb, short string, run func(context.Context, call) error) *cobra.Command {
	return apiCommand(verb+" "+strings.ToUpper(k.noun), fmt.Sprintf(short, k.noun), cobra.ExactArgs(1), run)
}

func (k scopeKind) windowCommand(verb, short string, change func(stock.Window) stock.WindowUpdate) *cobra.Command {
	return withJSON(k.command(verb, short, func(ctx context.Context, c call) error {
		// Looking first keeps a misspelt name from making something new.
		window, _, err := k.find(ctx, c, c.args[0])
		if err != nil {
			return err
		}
		return k.setWindow(ctx, c, c.args[0], change(window))
	}))
}

func endNow(window stock.Window) (update stock.WindowUpdate) {
	if now := time.Now(); window.EndsAt.IsZero() || window.EndsAt.After(now) {
		update.EndsAt = &now
	}
	return update
}

func (k scopeKind) restartCommand() *cobra.Command {
	return k.command("restart", "Start the buyer limits of a %s afresh, to sell it a second time", func(ctx context.Context, c call) error {
		if err := c.api.Restart(ctx, k.scope(c.args[0])); err != nil {
			return err
		}
		return c.say("Earlier purchases of %s no longer count against its buyer limit. Its window and stock are as they were.", c.args[0])
	})
}

func (k scopeKind) winnersCommand() *cobra.Command {
	var paid bool
	cmd := k.command("winners", "Print as CSV who has units of a %s", func(ctx context.Context, c call) error {
		_, skus, err := k.find(ctx, c, c.args[0])
		if err != nil {
			return err
		}
		wanted := make(map[string]bool, len(skus))
		for _, sku := range skus {
			wanted[sku] = true
		}
		scope := k.scope(c.args[0])
		query := stock.Query{SKU: scope.SKU, Sale: scope.Sale, Limit: stock.MaxPage}
		if paid {
			query.State = stock.Sold
		}
		winners := sheet.NewWinners(c.out)
		for {
			page, err := c.api.Find(ctx, query)
			if err != nil {
				return fmt.Errorf("the list is not complete: %w", err)
			}
			for _, reservation := range page.Reservations {
				winners.Add(reservation, wanted)
			}
			if query.After = page.Next; page.Next == "" {
				return winners.Flush()
			}
		}
	})
	cmd.Flags().BoolVar(&paid, "paid", false, "leave out units that are only held or ordered")
	return cmd
}

func (k scopeKind) purgeCommand() *cobra.Command {
	var sure bool
	cmd := k.command("purge", "Delete the buyer data of a %s that has ended", func(ctx context.Context, c call) error {
		if !sure {
			return errors.New("a purge cannot be undone; save the winners if you need them, then repeat with --yes")
		}
		purged, err := c.api.Purge(ctx, k.scope(c.args[0]))
		if err != nil {
			return err
		}
		return c.say("Purged %s of %s.", counted(purged, "reservation"), c.args[0])
	})
	cmd.Flags().BoolVar(&sure, "yes", false, "go ahead")
	return cmd
}
