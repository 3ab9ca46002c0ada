// Command example is a shop with no stock check of its own, behind the middleware.
//
//	go run ./middleware/example -c middleware/example/stockgate.yaml
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"

	"github.com/valyala/fasthttp"
	"go.uber.org/zap"

	"stockgate/middleware"
)

func main() {
	path := flag.String("c", "stockgate.yaml", "Stockgate's config `file`")
	listen := flag.String("listen", "127.0.0.1:8080", "the shop's `address`")
	flag.Parse()
	if err := run(*path, *listen); err != nil {
		log.Fatal(err)
	}
}

func run(path, listen string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	gate, err := middleware.Open(ctx, path, zap.NewExample())
	if err != nil {
		return err
	}
	server := &fasthttp.Server{Handler: gate.Wrap(shop)}
	ended := make(chan error, 1)
	go func() { ended <- server.ListenAndServe(listen) }()
	select {
	case err = <-ended:
	case <-ctx.Done():
		err = server.Shutdown()
	}
	return errors.Join(err, gate.Close())
}

var orders atomic.Int64

func shop(ctx *fasthttp.RequestCtx) {
	if !ctx.IsPost() {
		fmt.Fprintln(ctx, "POST /orders/{sku} to buy.")
		return
	}
	ctx.SetStatusCode(fasthttp.StatusCreated)
	ctx.SetContentType("application/json")
	fmt.Fprintf(ctx, `{"order": %d, "reservation": %q}`+"\n", orders.Add(1), ctx.Request.Header.Peek(middleware.ReservationHeader))
}
