package stockd

import (
	"net/http"

	"stockgate/stockd/stock"
	"stockgate/stockd/wire"
)

// reserveBody leaves out what only a gateway sets.
type reserveBody struct {
	Buyer string       `json:"buyer"`
	Items []stock.Item `json:"items"`
	Key   string       `json:"key"`
}

type changeBody struct {
	OrderID  string       `json:"order_id"`
	Reason   string       `json:"reason"`
	RefundID string       `json:"refund_id"`
	Items    []stock.Item `json:"items"`
	Restock  bool         `json:"restock"`
}

func (d *Daemon) reserve(w http.ResponseWriter, r *http.Request) error {
	body, err := Decode[reserveBody](w, r)
	if err != nil {
		return err
	}
	result, err := d.ledger.Reserve(r.Context(), stock.Request{ID: stock.NewID(), Buyer: body.Buyer, Key: body.Key, Items: body.Items})
	if err != nil || result.Refusal != nil || result.Replayed {
		return replyResult(w, result, err)
	}
	w.Header().Set("Location", "/v1/reservations/"+result.Reservation.ID)
	write(w, http.StatusCreated, wire.JSON, result.Reservation)
	return nil
}

func (d *Daemon) change(action stock.Action) Endpoint {
	return func(w http.ResponseWriter, r *http.Request) error {
		body, err := Decode[changeBody](w, r)
		if err != nil {
			return err
		}
		// The ledger takes no items to mean all of them.
		if body.Items != nil && len(body.Items) == 0 {
			return stock.Refuse(stock.BadRequest, "items is empty; leave it out to refund everything")
		}
		result, err := d.ledger.Change(r.Context(), stock.Change{
			ID: r.PathValue("id"), Action: action,
			OrderID: body.OrderID, Reason: body.Reason,
			RefundID: body.RefundID, Items: body.Items, Restock: body.Restock,
		})
		return replyResult(w, result, err)
	}
}

func replyResult(w http.ResponseWriter, result stock.Result, err error) error {
	if err == nil && result.Refusal != nil {
		return result.Refusal
	}
	return Reply(w, result.Reservation, err)
}

func (d *Daemon) getReservation(w http.ResponseWriter, r *http.Request) error {
	reservation, err := d.ledger.Get(r.Context(), r.PathValue("id"))
	return Reply(w, reservation, err)
}

func (d *Daemon) findReservations(w http.ResponseWriter, r *http.Request) error {
	var query stock.Query
	if err := wire.QueryParams(&query).Decode(r.URL.RawQuery); err != nil {
		return err
	}
	page, err := d.ledger.Find(r.Context(), query)
	return Reply(w, page, err)
}
