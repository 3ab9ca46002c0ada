package stockd

import (
	"net/http"

	"stockgate/stockd/stock"
)

func (d *Daemon) lockCart(w http.ResponseWriter, r *http.Request) error {
	lock, err := Decode[stock.CartLock](w, r)
	if err != nil {
		return err
	}
	grant, err := d.ledger.LockCart(r.Context(), lock)
	return Reply(w, grant, err)
}

func (d *Daemon) unlockCart(w http.ResponseWriter, r *http.Request) error {
	lock, err := Decode[stock.CartLock](w, r)
	if err != nil {
		return err
	}
	return Reply(w, stock.CartGrant{}, d.ledger.UnlockCart(r.Context(), lock))
}
