package ledger

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"stockgate/stockd/stock"
)

const publishTimeout = 2 * time.Second

// publisher tells the view of commits without holding up the next batch. What
// it fails to send is not sent again: claims lapse, and levels are republished.
type publisher struct {
	view View
	log  *zap.Logger

	mu      sync.Mutex
	levels  map[string]stock.SKU
	decided []stock.Claim
	busy    bool
	running sync.WaitGroup
}

func (p *publisher) add(levels []stock.SKU, jobs []*job) {
	if p.view == nil || len(jobs) == 0 {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.levels == nil {
		p.levels = map[string]stock.SKU{}
	}
	for _, level := range levels {
		if level.Version >= p.levels[level.SKU].Version {
			p.levels[level.SKU] = level
		}
	}
	for _, j := range jobs {
		if r := j.request; r != nil && !r.DryRun && len(p.decided) < maxWaiting {
			p.decided = append(p.decided, stock.Claim{ID: r.ID, Buyer: r.Buyer, Items: r.Items})
		}
	}
	if !p.busy {
		p.busy = true
		p.running.Go(p.drain)
	}
}

func (p *publisher) drain() {
	for {
		p.mu.Lock()
		levels, decided := slices.Collect(maps.Values(p.levels)), p.decided
		clear(p.levels)
		p.decided = nil
		more := len(levels)+len(decided) > 0
		p.busy = more
		p.mu.Unlock()
		if !more {
			return
		}
		p.send(levels, decided)
	}
}

// now publishes an operator's edit before the operator hears of it.
func (p *publisher) now(levels []stock.SKU) {
	for chunk := range slices.Chunk(levels, maxBatch) {
		if p.view == nil || !p.send(chunk, nil) {
			return
		}
	}
}

func (p *publisher) send(levels []stock.SKU, decided []stock.Claim) bool {
	ctx, cancel := context.WithTimeout(context.Background(), publishTimeout)
	defer cancel()
	err := p.view.Publish(ctx, levels, decided)
	if err != nil {
		p.log.Warn("the stock view was not updated", zap.Error(err))
	}
	return err == nil
}
