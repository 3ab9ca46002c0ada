package rig

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"

	"stockgate/internal/testenv"
)

// Shop is a shop with no stock check of its own: it takes every POST as an
// order, and answers {"success": true, "data": ORDER_ID}.
type Shop struct {
	URL string

	mu     sync.Mutex
	orders []Order
}

// Order is a purchase that reached the shop.
type Order struct {
	User        string // X-User
	Reservation string // Stockgate-Reservation
}

// NewShop serves a shop until the test ends.
func NewShop(tb testenv.TB) *Shop {
	shop := &Shop{}
	server := httptest.NewServer(http.HandlerFunc(shop.serve))
	tb.Cleanup(server.Close)
	shop.URL = server.URL
	return shop
}

func (s *Shop) serve(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodPost {
		fmt.Fprint(w, "a page")
		return
	}
	s.mu.Lock()
	s.orders = append(s.orders, Order{User: r.Header.Get("X-User"), Reservation: r.Header.Get("Stockgate-Reservation")})
	id := len(s.orders)
	s.mu.Unlock()
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprintf(w, `{"success": true, "data": %d}`, id)
}

// Orders returns the orders so far. Order ids count from 1.
func (s *Shop) Orders() []Order {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.orders)
}
