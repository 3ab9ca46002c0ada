package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"stockgate/internal/app"
)

// report prints the funnel from three witnesses (the crowd, the ledger and
// the shop) and fails if they disagree.
func report(ctx context.Context, out io.Writer, running *app.App, answers map[string]int, orders int64) error {
	audit, err := running.Node.Ledger.Audit(ctx)
	if err != nil {
		return fmt.Errorf("audit: %w", err)
	}
	skus, err := running.Node.Ledger.SKUs(ctx, saleSKU)
	if err != nil {
		return fmt.Errorf("read the stock: %w", err)
	}
	level := skus[0].Level

	line := func(name string, count int) { fmt.Fprintf(out, "  %-18s %6d\n", name, count) }
	take := func(codes ...string) (sum int) {
		for _, code := range codes {
			sum += answers[code]
			delete(answers, code)
		}
		return sum
	}
	winners := take(won)
	line("requests", requests)
	line("limited", take("rate_limited"))
	line("sold out", take("sold_out"))
	line("repeats refused", take("already_ordered", "in_progress", "buyer_limit"))
	for _, code := range slices.Sorted(maps.Keys(answers)) {
		line(code, answers[code])
	}
	line("reserved", int(audit.Reservations))
	line("reached the shop", int(orders))

	fmt.Fprintf(out, "\nAudit: total %d = available %d + held %d + sold %d; %d differences.\n",
		level.Total, level.Available, level.Held, level.Sold, len(audit.Differences))
	if len(audit.Differences) > 0 || level.Sold != orders || int64(winners) != orders {
		return errors.New("the buyers, the ledger and the shop disagree")
	}
	return nil
}
