// Command stockd runs Stockgate's ledger alone, for gateways to share.
package main

import (
	"github.com/spf13/cobra"

	"stockgate/internal/node"
	"stockgate/internal/program"
)

func main() {
	cmd := &cobra.Command{Use: "stockd", Short: "Stockgate's ledger, on MySQL and Redis", Args: program.OnlyConfig}
	path := program.ConfigFlag(cmd)
	listen := cmd.Flags().String("listen", "", "the `address` of the API, in place of admin.listen")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return node.ServeLedger(cmd.Context(), *path, *listen) }
	program.Main(cmd)
}
