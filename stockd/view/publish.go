package view

import (
	"context"
	"fmt"
	"slices"

	"github.com/redis/go-redis/v9"

	"stockgate/lua"
	"stockgate/stockd/stock"
)

const (
	// perCall bounds a pipeline, and the buyers that one script unpacks.
	perCall = 1000
	// noVersion is older than any, so it removes claims and stores nothing.
	noVersion = -1
)

// publication is one run of the publishing script.
type publication struct {
	level  Level
	buyers []string
}

func (p publication) args() []any {
	args := append(make([]any, 0, 3+len(p.buyers)), p.level.Version, p.level.Available, p.level.Floor)
	for _, buyer := range p.buyers {
		args = append(args, buyer)
	}
	return args
}

// Publish stores the ledger's figures and removes the claims that it has
// decided. It waits for Redis.
func (v *View) Publish(ctx context.Context, levels []stock.SKU, decided []stock.Claim) error {
	for _, sku := range levels {
		v.Revisit(sku.SKU)
	}
	var err error
	if planned := plan(levels, decided); len(planned) == 1 {
		err = lua.Publish.Run(ctx, v.pipe, keys(planned[0].level.SKU), planned[0].args()...).Err()
	} else {
		err = v.publishAll(ctx, planned)
	}
	if err != nil {
		v.failedPublishes.Add(1)
		return fmt.Errorf("publish stock levels: %w", err)
	}
	return nil
}

// Repair is Publish for figures that were read rather than just committed.
func (v *View) Repair(ctx context.Context, levels []stock.SKU) error {
	if err := v.publishAll(ctx, plan(levels, nil)); err != nil {
		return fmt.Errorf("republish stock levels: %w", err)
	}
	return nil
}

// Revisit adds SKUs to those that TakeRecent returns.
func (v *View) Revisit(names ...string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, name := range names {
		v.recent[name] = struct{}{}
	}
}

// TakeRecent returns and forgets some of the SKUs that this process has
// published or tried to. A lost publish or a failover hits these first.
func (v *View) TakeRecent(limit int) []string {
	v.mu.Lock()
	defer v.mu.Unlock()
	var names []string
	for name := range v.recent {
		if len(names) == limit {
			break
		}
		names = append(names, name)
		delete(v.recent, name)
	}
	return names
}

func plan(levels []stock.SKU, decided []stock.Claim) []publication {
	buyers := map[string][]string{}
	for _, claim := range decided {
		buyer := claimant(claim.Buyer)
		for _, item := range claim.Items {
			buyers[item.SKU] = append(buyers[item.SKU], buyer)
		}
	}
	planned := make([]publication, 0, len(levels))
	add := func(level Level) {
		rest := buyers[level.SKU]
		delete(buyers, level.SKU)
		slices.Sort(rest)
		for rest = slices.Compact(rest); len(rest) > perCall; rest = rest[perCall:] {
			planned = append(planned, publication{level, rest[:perCall]})
		}
		planned = append(planned, publication{level, rest})
	}
	for _, sku := range levels {
		add(LevelOf(sku))
	}
	for name := range buyers {
		add(Level{SKU: name, Version: noVersion})
	}
	return planned
}

func (v *View) publishAll(ctx context.Context, planned []publication) error {
	for chunk := range slices.Chunk(planned, perCall) {
		err := v.pipeline(ctx, chunk, lua.Publish.EvalSha)
		// A pipeline cannot fall back by itself, and sending the source reaches
		// whichever node lacks it.
		if redis.HasErrorPrefix(err, "NOSCRIPT") {
			err = v.pipeline(ctx, chunk, lua.Publish.Eval)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

type evaluator func(ctx context.Context, c redis.Scripter, keys []string, args ...any) *redis.Cmd

func (v *View) pipeline(ctx context.Context, chunk []publication, eval evaluator) error {
	_, err := v.client.Pipelined(ctx, func(pipeline redis.Pipeliner) error {
		for _, p := range chunk {
			eval(ctx, pipeline, keys(p.level.SKU), p.args()...)
		}
		return nil
	})
	return err
}
