// Package cli is the stockgate command line.
package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	_ "time/tzdata" // --timezone must work in an image that has no zone files.

	"github.com/spf13/cobra"
	"go.uber.org/zap"

	"stockgate/internal/config"
	"stockgate/internal/embedded"
	"stockgate/internal/program"
	"stockgate/stockd/client"
	"stockgate/stockd/stock"
	"stockgate/stockd/wire"
)

// New returns the stockgate command.
func New() *cobra.Command {
	root := &cobra.Command{
		Use:   "stockgate",
		Short: "A gateway that keeps a shop up, and its stock right, through a flash sale",
	}
	root.AddCommand(demoCommand(), serveCommand(), checkCommand(), explainCommand(), trafficCommand())
	root.AddCommand(stockCommand(), saleCommand(), reservationCommand(), eventsCommand(), auditCommand(), doctorCommand(), healthCommand())
	root.AddCommand(allowCommand(), denyCommand(), bansCommand())
	return root
}

// group is a command that only holds others.
func group(name, short string, commands ...*cobra.Command) *cobra.Command {
	// Cobra would answer a misspelt subcommand with help and status 0.
	cmd := &cobra.Command{
		Use: name, Short: short, Args: cobra.NoArgs,
		FParseErrWhitelist: cobra.FParseErrWhitelist{UnknownFlags: true},
		RunE:               func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(commands...)
	return cmd
}

// call is one run of a command against the admin API.
type call struct {
	printer
	api       *client.Client
	args      []string
	hasLedger bool
}

// apiCommand makes a gatewayCommand that needs a ledger.
func apiCommand(use, short string, args cobra.PositionalArgs, run func(context.Context, call) error) *cobra.Command {
	return gatewayCommand(use, short, args, func(ctx context.Context, c call) error {
		if !c.hasLedger {
			return errors.New("this config has no ledger; add mysql or stockd to it")
		}
		return run(ctx, c)
	})
}

// gatewayCommand makes a command that finds the admin API and its token in the config.
func gatewayCommand(use, short string, args cobra.PositionalArgs, run func(context.Context, call) error) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short}
	cmd.Args = func(cmd *cobra.Command, given []string) error {
		if err := args(cmd, given); err != nil {
			return program.UsageError(cmd, err)
		}
		return nil
	}
	path := program.ConfigFlag(cmd)
	server := cmd.Flags().String("server", "", "the admin API's `URL`, in place of the config's")
	cmd.RunE = func(cmd *cobra.Command, given []string) error {
		cfg, err := config.LoadCommon(*path)
		if err != nil {
			return err
		}
		servers, err := findServers(cmd.Context(), cfg, *server)
		if err != nil {
			return err
		}
		token, err := adminToken(cfg)
		if err != nil {
			return err
		}
		api := client.New(servers, token, zap.NewNop())
		defer api.Close()
		hasLedger := cfg.Embedded() || cfg.MySQL != "" || len(cfg.Stockd) > 0
		err = run(cmd.Context(), call{printer: newPrinter(cmd), api: api, args: given, hasLedger: hasLedger})
		if errors.Is(err, stock.ErrUnreachable) && !errors.Is(err, wire.ErrToken) {
			return fmt.Errorf("%w\nnothing was changed; check that stockgate serve or stockd is running at %s, and that its database is up",
				err, strings.Join(servers, " or "))
		}
		return err
	}
	return cmd
}

func adminToken(cfg *config.Common) (string, error) {
	if cfg.Embedded() && cfg.Admin.Token == "" {
		return embedded.Token(cfg.DataDir)
	}
	return cmp.Or(cfg.Admin.Token, cfg.Admin.ServiceToken), nil
}
