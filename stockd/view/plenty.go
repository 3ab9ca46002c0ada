package view

import (
	"sync"
	"sync/atomic"
	"time"

	"stockgate/stockd/stock"
)

// While a SKU has thousands of units to spare, the pre-check would admit
// everyone, and asking it only costs time. So one answer that shows plenty lets
// a small share of the spare units go to the ledger unclaimed.
const (
	plentyFrom  = 4096
	plentyShare = 64
	plentyFor   = 100 * time.Millisecond
)

type plenty struct {
	allowances sync.Map // SKU name to *allowance
}

type allowance struct {
	units atomic.Int64
	ends  time.Time
}

func (p *plenty) note(sku string, spare int64) {
	if spare < plentyFrom {
		p.allowances.Delete(sku)
		return
	}
	fresh := &allowance{ends: time.Now().Add(plentyFor)}
	fresh.units.Store(spare / plentyShare)
	p.allowances.Store(sku, fresh)
}

func (p *plenty) take(item stock.Item) bool {
	stored, _ := p.allowances.Load(item.SKU)
	left, ok := stored.(*allowance)
	return ok && left.units.Add(-item.Quantity) >= 0 && time.Until(left.ends) > 0
}
