// Package demo runs a whole sale in one process: the embedded stores, the
// gateway, a small shop and a crowd.
package demo

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"go.uber.org/zap"

	"stockgate/internal/app"
	"stockgate/stockd/stock"
)

const (
	saleSKU   = "sneaker"
	saleUnits = 100
	// The crowd leaves nothing, so a second product is there to try by hand.
	spareSKU   = "cap"
	spareUnits = 5
)

//go:embed demo.yaml
var configText string

// Options are the demo's flags.
type Options struct {
	// Once exits after the sale instead of serving on.
	Once bool
	// Listen is the gateway's address; empty picks a free port on loopback.
	Listen string
}

// Run holds the sale and reports it to out.
func Run(ctx context.Context, out io.Writer, options Options) (err error) {
	dir, err := os.MkdirTemp("", "stockgate-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	shop, err := openShop()
	if err != nil {
		return err
	}
	defer shop.Close()
	running, err := startGateway(ctx, dir, options.Listen, shop.url)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, running.Close()) }()

	site := "http://" + running.Addr.String()
	fmt.Fprintf(out, "%d buyers, who each click twice, and %d bots go for %d sneakers.\n\n", buyers, bots, saleUnits)
	answers, err := sendCrowd(ctx, site+"/buy?sku="+saleSKU, out)
	if err != nil {
		return err
	}
	if err := report(ctx, out, running, answers, shop.orders.Load()); err != nil || options.Once {
		return err
	}
	fmt.Fprintf(out, "\nStill serving; Ctrl-C stops. %d caps are left. Try this twice, then with sku=%s:\n\n", spareUnits, saleSKU)
	fmt.Fprintf(out, "  curl -i -X POST -H 'X-User: me' '%s/buy?sku=%s'\n", site, spareSKU)
	<-ctx.Done()
	return nil
}

func startGateway(ctx context.Context, dir, listen, shopURL string) (*app.App, error) {
	if listen == "" {
		listen = "127.0.0.1:0"
	}
	path := filepath.Join(dir, "stockgate.yaml")
	if err := os.WriteFile(path, fmt.Appendf(nil, "listen: %q\nupstream: %s\n%s", listen, shopURL, configText), 0o600); err != nil {
		return nil, err
	}
	config, err := app.Load(path)
	if err != nil {
		return nil, err
	}
	running, err := app.Start(ctx, config, zap.NewNop())
	if err != nil {
		return nil, err
	}
	_, err = running.Node.Ledger.PutSKUs(ctx, []stock.SKUUpdate{
		{SKU: saleSKU, Total: new(int64(saleUnits))},
		{SKU: spareSKU, Total: new(int64(spareUnits))},
	}, false)
	if err == nil {
		err = running.Gateway.Refresh(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, running.Close())
	}
	return running, nil
}
