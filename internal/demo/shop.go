package demo

import (
	"fmt"
	"net"
	"net/http"
	"sync/atomic"
	"time"
)

// shop takes every order that reaches it. It has no idea of stock, so any
// request too many would show as an oversold sneaker.
type shop struct {
	*http.Server
	url    string
	orders atomic.Int64
}

func openShop() (*shop, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("open the demo shop: %w", err)
	}
	s := &shop{url: "http://" + listener.Addr().String()}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /buy", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(http.StatusCreated)
		fmt.Fprintf(w, "{\"order\":%d}\n", s.orders.Add(1))
	})
	s.Server = &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}
	go func() { _ = s.Serve(listener) }() // It ends with Close.
	return s, nil
}
