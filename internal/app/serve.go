package app

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"reflect"
	"syscall"

	"go.uber.org/zap"

	"stockgate/internal/node"
)

// Serve runs the gateway until ctx ends. SIGHUP reloads the config.
func Serve(ctx context.Context, path string) error {
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	defer signal.Stop(hangups)

	config, err := Load(path)
	if err != nil {
		return err
	}
	// Starting fills in what the embedded stores keep, which the file lacks.
	asWritten := *config
	log := node.NewLogger(config.Log)
	running, err := Start(ctx, config, log)
	if err != nil {
		return err
	}
	log.Info("serving", zap.Any("listen", running.Addr), zap.Stringer("admin", running.Node.Addr()))
	for {
		select {
		case <-ctx.Done():
			return running.Close()
		case err := <-running.failed:
			return errors.Join(err, running.Close())
		case <-hangups:
			if err := running.reload(path, asWritten); err != nil {
				log.Error("the config was not reloaded; the one from before is still in force", zap.Error(err))
			} else {
				log.Info("reloaded the config")
			}
		}
	}
}

// reload applies all of the file or none of it.
func (a *App) reload(path string, started Config) error {
	next, err := Load(path)
	if err != nil {
		return err
	}
	started.Gateway, started.Settle = next.Gateway, next.Settle
	if !reflect.DeepEqual(&started, next) {
		return fmt.Errorf("%s changes a listener, a store, a secret, logging, events or retention; these need a restart", path)
	}
	return a.settler.Reload(next.Settle, next.Gateway.Upstream, func() error { return a.Gateway.Reload(&next.Gateway) })
}
