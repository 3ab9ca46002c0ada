package node

import (
	"context"
	"fmt"

	"stockgate/internal/config"
)

// ServeLedger runs the ledger alone until ctx ends. listen, unless it is empty,
// takes the place of admin.listen.
func ServeLedger(ctx context.Context, path, listen string) error {
	cfg, err := config.LoadCommon(path, (*config.Common).CheckDaemon)
	if err != nil {
		return err
	}
	if listen != "" {
		if err := config.CheckListen(listen); err != nil {
			return fmt.Errorf("--listen: %w", err)
		}
		cfg.Admin.Listen = listen
	}
	// In a file shared with gateways, this key names the process itself.
	cfg.Stockd = nil
	n, err := New(ctx, cfg, Stores{}, NewLogger(cfg.Log))
	if err != nil {
		return err
	}
	// Unlike a gateway, stockd can do nothing while its database is away.
	n.ReadyWhen("an answer from MySQL", n.ping)
	n.Start()
	<-ctx.Done()
	n.Log.Info("shutting down")
	return n.Close()
}
