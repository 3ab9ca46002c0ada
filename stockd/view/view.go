// Package view keeps a copy of the ledger's stock figures in Redis, and uses it
// to turn buyers away before they reach the database. Nothing here subtracts
// or gives back a unit: the ledger publishes absolute figures, and claims lapse.
package view

import (
	"context"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"stockgate/lua"
	"stockgate/stockd/stock"
)

const (
	// ClaimLife is how long a claim that is never decided keeps its units.
	ClaimLife = 3 * time.Second
	// refusalLife is how long the pre-check refuses without word from the ledger.
	refusalLife = 2 * time.Second
)

// View is the stock view. It is safe for concurrent use.
type View struct {
	pipe   redis.Scripter
	client redis.UniversalClient

	claimLife, refusalLife time.Duration
	plenty                 plenty

	mu     sync.Mutex
	recent map[string]struct{}

	claims, unclaimed, refused, failedPublishes atomic.Int64
}

// Stats counts what the view has done since the start.
type Stats struct {
	// Claims were recorded in Redis; Unclaimed passed while stock was plentiful.
	Claims, Unclaimed, Refused int64
	FailedPublishes            int64
}

// New returns a view. Calls that a buyer waits for go through pipe, which
// should fail fast; bulk work goes through client.
func New(pipe redis.Scripter, client redis.UniversalClient) *View {
	return &View{
		pipe: pipe, client: client,
		claimLife: ClaimLife, refusalLife: refusalLife,
		recent: map[string]struct{}{},
	}
}

// Stats returns the counters.
func (v *View) Stats() Stats {
	return Stats{v.claims.Load(), v.unclaimed.Load(), v.refused.Load(), v.failedPublishes.Load()}
}

// Claim sets a cart's units aside, or names the SKU that stops it and gives up
// the rest. After an error the caller should ask the ledger.
func (v *View) Claim(ctx context.Context, claim stock.Claim) (stock.ClaimResult, error) {
	// One order for all carts, so that [A,B] and [B,A] do not turn each other away.
	claim.Items = summed(claim.Items)
	cart := stock.ClaimResult{Status: stock.Claimed}
	for i, item := range claim.Items {
		result, err := v.claimItem(ctx, claim, item)
		switch {
		case err != nil:
			return stock.ClaimResult{}, fmt.Errorf("claim %q: %w", item.SKU, err)
		case result.Status == stock.ClaimUnknown:
			cart = result
		case result.Status != stock.Claimed:
			v.refused.Add(1)
			claim.Items = claim.Items[:i]
			v.Abandon(ctx, claim)
			return result, nil
		}
	}
	return cart, nil
}

func (v *View) claimItem(ctx context.Context, claim stock.Claim, item stock.Item) (stock.ClaimResult, error) {
	if v.plenty.take(item) {
		v.unclaimed.Add(1)
		return stock.ClaimResult{Status: stock.Claimed}, nil
	}
	reply, err := lua.Claim.Run(ctx, v.pipe, keys(item.SKU),
		claimant(claim.Buyer), claim.ID, item.Quantity, v.claimLife.Milliseconds(), v.refusalLife.Milliseconds()).Slice()
	if err != nil {
		return stock.ClaimResult{}, err
	}
	status, _ := reply[0].(string)
	version, _ := reply[1].(int64)
	spare, _ := reply[2].(int64)
	if stock.ClaimStatus(status) == stock.Claimed {
		v.claims.Add(1)
		v.plenty.note(item.SKU, spare)
	}
	return stock.ClaimResult{Status: stock.ClaimStatus(status), SKU: item.SKU, Version: version}, nil
}

// Abandon gives up a claim that the ledger will not decide. If Redis fails,
// the claim lapses by itself.
func (v *View) Abandon(ctx context.Context, claim stock.Claim) {
	for _, item := range claim.Items {
		if lua.Abandon.Run(ctx, v.pipe, keys(item.SKU), claimant(claim.Buyer), claim.ID).Err() != nil {
			return
		}
	}
}

func summed(items []stock.Item) []stock.Item {
	if len(items) == 1 {
		return items
	}
	return stock.Sum(items)
}

// claimant keeps buyers' names out of Redis. Two that collide share a claim.
func claimant(buyer string) string { return strconv.FormatUint(stock.HolderHash(buyer), 36) }

func levelKey(sku string) string { return lua.SKUKey(sku) + "level" }

func keys(sku string) []string {
	prefix := lua.SKUKey(sku)
	return []string{prefix + "level", prefix + "claims", prefix + "deadlines"}
}
