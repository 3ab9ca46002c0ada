package sheet

import (
	"encoding/csv"
	"io"
	"slices"

	"stockgate/stockd/stock"
)

// Winners writes reservations as CSV, one row for each SKU in them.
type Winners struct {
	writer *csv.Writer
}

// NewWinners starts a file. Errors of writing are reported by Flush.
func NewWinners(out io.Writer) *Winners {
	w := &Winners{writer: csv.NewWriter(out)}
	_ = w.writer.Write([]string{"reservation", "buyer", "sku", "quantity", "state", "order_id", "created_at"})
	return w
}

// Add writes the units of the wanted SKUs that the buyer still has. A
// reservation that has none of them is written whole: its SKUs have left the
// sale since, and its buyer is a winner all the same.
func (w *Winners) Add(reservation stock.Reservation, wanted map[string]bool) {
	if reservation.State == stock.Released {
		return
	}
	whole := !slices.ContainsFunc(reservation.Items, func(item stock.Item) bool { return wanted[item.SKU] })
	for _, item := range reservation.Items {
		for _, refunded := range reservation.Refunded {
			if refunded.SKU == item.SKU {
				item.Quantity -= refunded.Quantity
			}
		}
		if item.Quantity > 0 && (whole || wanted[item.SKU]) {
			_ = w.writer.Write([]string{
				writeText(reservation.ID), writeText(reservation.Buyer), writeText(item.SKU), count(item.Quantity),
				string(reservation.State), writeText(reservation.OrderID), writeTime(reservation.CreatedAt),
			})
		}
	}
}

// Flush ends the file.
func (w *Winners) Flush() error {
	w.writer.Flush()
	return w.writer.Error()
}
