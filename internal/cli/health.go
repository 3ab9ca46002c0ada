package cli

import (
	"fmt"
	"net/http"
	"time"

	"github.com/spf13/cobra"

	"stockgate/internal/config"
	"stockgate/internal/program"
)

// healthCommand serves as a health check where there is no shell and no curl.
func healthCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "health", Short: "Ask this machine's gateway or stockd whether it is ready; exits 1 if not", Args: cobra.NoArgs}
	path := program.ConfigFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		cfg, err := config.LoadCommon(*path)
		if err != nil {
			return err
		}
		url := localURL(cfg.Admin.Listen) + "/readyz"
		resp, err := (&http.Client{Timeout: 3 * time.Second}).Get(url)
		if err != nil {
			return fmt.Errorf("not ready: %w", err)
		}
		defer resp.Body.Close()
		if resp.StatusCode != http.StatusOK {
			return fmt.Errorf("not ready: %s answered %s", url, resp.Status)
		}
		fmt.Fprintln(cmd.OutOrStdout(), "ready")
		return nil
	}
	return cmd
}
