package stockd

import (
	"net/http"

	"stockgate/stockd/stock"
	"stockgate/stockd/wire"
)

func (d *Daemon) deadLetters(w http.ResponseWriter, r *http.Request) error {
	var after string
	var limit int
	if err := (wire.Params{"after": &after, "limit": &limit}).Decode(r.URL.RawQuery); err != nil {
		return err
	}
	letters, err := d.ledger.DeadEvents(r.Context(), after, limit)
	return Reply(w, letters, err)
}

func (d *Daemon) replay(w http.ResponseWriter, r *http.Request) error {
	replay, err := Decode[wire.Replay](w, r)
	if err != nil {
		return err
	}
	if replay.All == (len(replay.IDs) > 0) {
		return stock.Refuse(stock.BadRequest, `give either a list of ids or "all": true`)
	}
	replayed, err := d.ledger.ReplayEvents(r.Context(), replay.IDs...)
	return Reply(w, wire.Count{Count: replayed}, err)
}
