package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"stockgate/internal/config"
	"stockgate/internal/program"
)

// healthCommand serves as a health check where there is no shell and no curl.
func healthCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "health", Short: "Ask this machine's gateway or stockd whether it is ready; exits 1 if not", Args: program.OnlyConfig}
	path := program.ConfigFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		cfg, err := config.LoadCommon(*path)
		if err != nil {
			return err
		}
		if err := askReady(cmd.Context(), localURL(cfg.Admin.Listen)); err != nil {
			return fmt.Errorf("not ready: %w", err)
		}
		fmt.Fprintln(cmd.OutOrStdout(), "ready")
		return nil
	}
	return cmd
}
