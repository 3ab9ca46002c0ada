package app

import (
	"cmp"
	"context"
	"fmt"

	"go.uber.org/zap"

	"stockgate/gateway/proxy"
	"stockgate/gateway/sidecar"
	"stockgate/internal/setting"
)

func (c *Config) checkSidecar() error {
	switch {
	case c.Sidecar == nil:
		return nil
	case c.Sidecar.Listen == "":
		return setting.Errorf("listen", "is missing; add the address that your proxy asks, such as listen: 127.0.0.1:8082")
	}
	return cmp.Or(checkAddress(c.Sidecar.Listen), c.Sidecar.Validate())
}

func (a *App) listenAsSidecar(context.Context) error {
	if a.config.Sidecar == nil {
		return nil
	}
	handler, err := sidecar.New(a.config.Sidecar, a.Gateway, []byte(a.config.Secret))
	if err != nil {
		return fmt.Errorf("sidecar: %w", err)
	}
	listener, err := proxy.Listen(a.config.Sidecar.Listen, proxy.TLSConfig{})
	if err != nil {
		return fmt.Errorf("sidecar.listen: %w", err)
	}
	a.serve(listener, proxy.NewServer(handler.Handle, proxy.ServerOptions{OnError: a.Gateway.HandleError, Log: a.log}))
	a.log.Info("serving as a sidecar", zap.Stringer("listen", listener.Addr()))
	return nil
}
