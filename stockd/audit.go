package stockd

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"go.uber.org/zap"

	"stockgate/stockd/stock"
	"stockgate/stockd/view"
)

// auditGrace is far longer than a publish takes, even under overload.
const auditGrace = 2 * time.Second

func (d *Daemon) audit(w http.ResponseWriter, r *http.Request) error {
	audit, err := d.ledger.Audit(r.Context())
	if err != nil {
		return err
	}
	differences, err := d.auditView(r.Context())
	// The ledger's sums matter most just when Redis is away.
	if _, away := errors.AsType[viewError](err); away {
		d.log.Warn("the audit cannot read Redis", zap.Error(err))
		differences, err = []stock.Difference{{Count: "redis reachable", Recorded: 0, Expected: 1}}, nil
	}
	audit.Differences = append(audit.Differences, differences...)
	return Reply(w, audit, err)
}

func (d *Daemon) auditView(ctx context.Context) ([]stock.Difference, error) {
	skus, err := d.ledger.SKUs(ctx)
	if err != nil {
		return nil, err
	}
	_, mismatches, err := d.compare(ctx, skuNames(skus))
	if err != nil {
		return nil, err
	}
	// A missing key only means "ask stockd".
	mismatches, err = d.lasting(ctx, slices.DeleteFunc(mismatches, mismatch.missing), auditGrace)
	if err != nil {
		return nil, err
	}
	d.view.Revisit(namesOf(mismatches)...)

	var differences []stock.Difference
	for _, m := range mismatches {
		want := view.LevelOf(m.ledger)
		for _, d := range []stock.Difference{
			{SKU: want.SKU, Count: "redis available", Recorded: m.view.Available, Expected: want.Available},
			{SKU: want.SKU, Count: "redis floor", Recorded: m.view.Floor, Expected: want.Floor},
			{SKU: want.SKU, Count: "redis version", Recorded: m.view.Version, Expected: want.Version},
		} {
			if d.Recorded != d.Expected {
				differences = append(differences, d)
			}
		}
	}
	return differences, nil
}
