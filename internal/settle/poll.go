package settle

import (
	"context"
	"errors"
	"sync"
	"time"

	"go.uber.org/zap"
)

// slowerAlone spaces the rounds out while Redis is away, when every gateway polls.
const slowerAlone = 4

// poller follows the shop under one set of rules.
type poller struct {
	*Settler
	rules *rules
	turn  *turn

	// recent is where the next quick read of the changes starts, and settled
	// where the next thorough one does.
	recent, settled time.Time
	thoroughAt      time.Time
	// schedule has the next lookup of each reservation that needs one.
	schedule map[string]appointment
}

func (s *Settler) poll(ctx context.Context, rules *rules) {
	p := &poller{Settler: s, rules: rules, turn: newTurn(s.Redis, rules.shop)}
	var loops sync.WaitGroup
	loops.Go(func() { p.turn.keep(ctx) })
	if rules.shop.changes != nil {
		loops.Go(func() { p.repeat(ctx, p.readChanges) })
	}
	// A backlog of lookups must not delay payments, so each has its own loop.
	if len(rules.shop.lookups) > 0 {
		loops.Go(func() { p.repeat(ctx, p.chase) })
	}
	loops.Wait()
}

func (p *poller) repeat(ctx context.Context, round func(context.Context) error) {
	for n := 0; sleep(ctx, p.rules.shop.every); n++ {
		role := p.turn.role()
		if !p.Shelf.Ready() || role == following || role == alone && n%slowerAlone != 0 {
			continue
		}
		if err := round(ctx); err == nil {
			p.stats.polls.Add(1)
		} else if !errors.Is(err, context.Canceled) {
			p.stats.failedPolls.Add(1)
			p.Log.Warn("a poll of the shop failed; units stay as they are", zap.Error(err))
		}
	}
}

// readChanges applies what has changed since the last round. Now and then it
// reads further back, for orders that the shop committed late and those that
// were listed before their checkout had been answered.
func (p *poller) readChanges(ctx context.Context) error {
	now := time.Now()
	since, thorough := p.recent, now.Sub(p.thoroughAt) >= p.rules.patience
	if thorough {
		if shared := p.turn.mark(ctx); shared.After(p.settled) {
			p.settled = shared
		}
		if p.settled.IsZero() {
			p.settled = now.Add(-p.rules.shop.history)
		}
		since = p.settled
	}
	began, err := p.scan(ctx, p.rules.shop, since, func(orders []order) error {
		ctx, cancel := context.WithTimeout(ctx, time.Minute)
		defer cancel()
		return each(orders, ledgerCalls, func(o *order) error {
			_, err := p.settle(ctx, p.rules, o)
			return err
		})
	})
	if err != nil {
		return err
	}
	p.recent = began.Add(-time.Second) // shops keep whole seconds, and some filter by "after"
	if thorough {
		p.settled, p.thoroughAt = p.recent.Add(-p.rules.patience-sendTime), time.Now()
		p.turn.setMark(ctx, p.settled)
	}
	return nil
}
