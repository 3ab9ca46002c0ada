package client

import (
	"context"
	"net/http"

	"stockgate/stockd/stock"
)

// LockCart asks for sole use of a cart.
func (c *Client) LockCart(ctx context.Context, lock stock.CartLock) (stock.CartGrant, error) {
	return Call[stock.CartGrant](ctx, c, http.MethodPost, "/v1/cart-locks", lock)
}

// UnlockCart ends the owner's lock, if there is one.
func (c *Client) UnlockCart(ctx context.Context, lock stock.CartLock) error {
	_, err := Call[stock.CartGrant](ctx, c, http.MethodPost, "/v1/cart-locks/release", lock)
	return err
}
