package ledger

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/maypok86/otter/v2"

	"stockgate/stockd/stock"
)

const (
	maxCachedHolders = 4_000_000
	holdersTimeout   = time.Minute
)

// holdersAt names a SKU's holders up to the version at which the last joined.
type holdersAt struct {
	sku    string
	joined int64
}

// holderCache lets all gateways share one reading of a SKU's holders.
type holderCache = otter.Cache[holdersAt, []uint64]

func newHolderCache() *holderCache {
	return otter.Must(&otter.Options[holdersAt, []uint64]{
		MaximumWeight: maxCachedHolders,
		Weigher:       func(_ holdersAt, holders []uint64) uint32 { return uint32(len(holders)) + 100 },
	})
}

// Snapshot returns a SKU and, if anyone has joined since knownVersion, its
// holders. If nobody has, it reads one row. The caller must not change Holders.
func (l *Ledger) Snapshot(ctx context.Context, sku string, knownVersion int64) (stock.Snapshot, error) {
	row, err := l.db.read(ctx).loadSKU(sku)
	if err != nil {
		return stock.Snapshot{}, l.explain(err)
	}
	snapshot := stock.Snapshot{SKU: row.entry().SKU}
	if knownVersion > 0 && row.joined <= knownVersion && knownVersion <= row.Version {
		snapshot.SameHolders = true
		return snapshot, nil
	}
	if knownVersion > row.Version {
		l.holders.InvalidateAll() // the database has been restored
	}
	// The holders are read after the stock, so they can only be too many.
	snapshot.Holders, err = l.holders.Get(ctx, holdersAt{sku, row.joined}, otter.LoaderFunc[holdersAt, []uint64](l.loadHolders))
	return snapshot, l.explain(err)
}

// loadHolders outlives a caller who gives up, so that the next finds it done.
func (l *Ledger) loadHolders(ctx context.Context, at holdersAt) ([]uint64, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), holdersTimeout)
	defer cancel()
	s := l.db.read(ctx)
	var holders []uint64
	var buyer, text string
	each := scanner{[]any{&buyer, &text}, func() error {
		holders = append(holders, stock.HolderHash(buyer))
		if text == "" {
			return nil
		}
		var details stock.Details
		err := json.Unmarshal([]byte(text), &details)
		if details.Cart != "" {
			holders = append(holders, stock.HolderHash(details.Cart))
		}
		return err
	}}
	const columns = `SELECT buyer, CASE WHEN INSTR(details, '"cart":') > 0 THEN details ELSE '' END FROM `
	reachable := " AND (repeat_hash IS NOT NULL OR NOT " + amongStages(stageNeedsRefund, stageReleased) + ")"
	err := s.query(each, columns+"reservations"+s.using("by_sku")+" WHERE sku_hash = ?"+reachable, shortHash(bySKU, at.sku))
	if err != nil {
		return nil, err
	}
	err = s.query(each, columns+"tags CROSS JOIN reservations USING (id) WHERE tag = ?"+reachable, hash(bySKU, at.sku))
	slices.Sort(holders)
	return slices.Compact(holders), err
}
