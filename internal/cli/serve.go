package cli

import (
	"github.com/spf13/cobra"

	"stockgate/internal/app"
	"stockgate/internal/demo"
	"stockgate/internal/program"
)

func serveCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "serve", Short: "Run the gateway; SIGHUP reloads its config", Args: program.OnlyConfig}
	path := program.ConfigFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return app.Serve(cmd.Context(), *path) }
	return cmd
}

func checkCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "check", Short: "Validate a config without starting anything", Args: program.OnlyConfig}
	path := program.ConfigFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		config, err := app.Load(*path)
		if err != nil {
			return err
		}
		return newPrinter(cmd).say("%s is valid, with %s.", *path, counted(len(config.Gateway.Routes), "route"))
	}
	return cmd
}

func demoCommand() *cobra.Command {
	var options demo.Options
	cmd := &cobra.Command{
		Use: "demo", Short: "Run a whole sale here, with a small shop and a simulated crowd", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return demo.Run(cmd.Context(), cmd.OutOrStdout(), options) },
	}
	cmd.Flags().BoolVar(&options.Once, "once", false, "exit after the sale instead of serving on")
	cmd.Flags().StringVar(&options.Listen, "listen", "", "the gateway's `address` (default: a free port on loopback)")
	return cmd
}
