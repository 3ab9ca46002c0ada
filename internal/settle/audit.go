package settle

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"stockgate/stockd/stock"
)

const (
	// recheckAfter is the least time for which a mismatch must last.
	recheckAfter    = 2 * time.Second
	maxAuditLookups = 5000
	maxListed       = 1000
)

// Audit is the ledger held against the shop's orders.
type Audit struct {
	// Polled is false when no poll is configured, and nothing was compared.
	Polled bool      `json:"polled"`
	Since  time.Time `json:"since,omitzero"`
	// Orders were read from the shop. Unchecked reservations could not be asked about.
	Orders    int `json:"orders"`
	Unchecked int `json:"unchecked"`
	// Count is the number of mismatches, of which the first 1,000 are listed.
	Count      int        `json:"count"`
	Mismatches []Mismatch `json:"mismatches"`
}

// Mismatch is a purchase on which the ledger and the shop disagree.
type Mismatch struct {
	Reservation string `json:"reservation,omitempty"`
	Order       string `json:"order,omitempty"`
	Ledger      string `json:"ledger"`
	Shop        string `json:"shop"`
}

// Audit compares without changing anything. So that a live sale raises no
// false alarm, it leaves out what either side has just changed, and reports
// only what a second pass finds again.
func (s *Settler) Audit(ctx context.Context) (Audit, error) {
	rules := s.rules.Load()
	if rules.shop == nil {
		return Audit{}, nil
	}
	if !s.Shelf.Ready() {
		return Audit{}, errors.New("the list of sale SKUs has not been read yet")
	}
	since := time.Now().Add(-rules.shop.history)
	c, err := s.compare(ctx, rules, since)
	if err == nil && len(c.mismatches) > 0 {
		first := c.mismatches
		sleep(ctx, recheckAfter)
		c, err = s.compare(ctx, rules, since)
		maps.DeleteFunc(c.mismatches, func(m Mismatch, _ bool) bool { return !first[m] })
	}
	if err != nil {
		return Audit{}, err
	}
	listed := slices.SortedFunc(maps.Keys(c.mismatches), func(a, b Mismatch) int {
		return cmp.Or(strings.Compare(a.Reservation, b.Reservation), strings.Compare(a.Order, b.Order))
	})
	return Audit{
		Polled: true, Since: since.UTC().Truncate(time.Second), Orders: c.orders, Unchecked: c.unchecked,
		Count: len(listed), Mismatches: listed[:min(len(listed), maxListed)],
	}, nil
}

// comparison is one pass of an audit.
type comparison struct {
	*Settler
	rules *rules
	// quiet is the time after which a change may still be on its way.
	quiet time.Time
	// unseen has the reservations whose order has not been met yet, and opened
	// the time of each SKU's first reservation.
	unseen map[string]stock.Reservation
	opened map[string]time.Time

	mu                sync.Mutex
	mismatches        map[Mismatch]bool
	orders, unchecked int
}

func (s *Settler) compare(ctx context.Context, rules *rules, since time.Time) (*comparison, error) {
	c := &comparison{
		Settler: s, rules: rules, quiet: time.Now().Add(-2 * (rules.patience + rules.shop.every)),
		unseen: map[string]stock.Reservation{}, opened: map[string]time.Time{}, mismatches: map[Mismatch]bool{},
	}
	for r, err := range s.reservations(ctx, stock.Query{}) {
		if err != nil {
			return c, err
		}
		if r.CreatedAt.Before(since) {
			break
		}
		c.expect(r)
	}
	if rules.shop.changes == nil {
		return c, c.lookUpUnseen(ctx)
	}
	_, err := s.scan(ctx, rules.shop, since.Add(-clockSkew), func(orders []order) error {
		return each(orders, ledgerCalls, func(o *order) error { return c.check(ctx, o) })
	})
	if err == nil {
		err = c.lookUpUnseen(ctx)
	}
	if err != nil || len(c.mismatches) == 0 {
		return c, err
	}
	return c, c.excuseRecent(ctx)
}

func (c *comparison) expect(r *stock.Reservation) {
	if r.Buyer == "" {
		return // erased, with all that could lead to its order
	}
	for _, item := range r.Items {
		c.opened[item.SKU] = r.CreatedAt
	}
	if (r.State == stock.Sold || r.State == stock.Ordered) && c.atRest(r) {
		c.unseen[r.ID] = *r
	}
}

func (c *comparison) atRest(r *stock.Reservation) bool {
	return r.Attempt.ID == "" && r.UpdatedAt.Before(c.quiet)
}

func (o *order) key() string { return cmp.Or(o.id, o.cart, o.reservation) }

func (c *comparison) check(ctx context.Context, o *order) error {
	r, err := c.match(ctx, o)
	if err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.orders++
	m := Mismatch{Order: o.key(), Ledger: "no reservation", Shop: o.status.String()}
	if len(o.items) > 0 {
		m.Shop += " " + describe(o.items)
	}
	if r != nil {
		delete(c.unseen, r.ID)
		m.Reservation, m.Ledger = r.ID, string(r.State)+" "+describe(r.Items)
	}
	if r == nil && c.bypassed(o) || r != nil && c.atRest(r) && c.disagree(o, r) {
		c.mismatches[m] = true
	}
	return nil
}

func (o *order) live() bool { return o.status == ordered || o.status == paid }

// bypassed reports whether a live order took sale items during their sale.
func (c *comparison) bypassed(o *order) bool {
	return o.live() && slices.ContainsFunc(o.items, func(item stock.Item) bool {
		opened, ok := c.opened[item.SKU]
		ends := c.Shelf.Products()[item.SKU].EndsAt
		return ok && !o.created.Before(opened.Truncate(time.Second)) && (ends.IsZero() || o.created.Before(ends))
	})
}

func (c *comparison) disagree(o *order, r *stock.Reservation) bool {
	exceeds := slices.ContainsFunc(o.items, func(item stock.Item) bool {
		i := slices.IndexFunc(r.Items, func(own stock.Item) bool { return own.SKU == item.SKU })
		return i < 0 || item.Quantity > r.Items[i].Quantity
	})
	switch {
	case o.live() && exceeds:
		return true
	case r.NeedsRefund || units(r.Refunded) == units(r.Items):
		return false // a person has it, or has dealt with it
	case r.State == stock.Released:
		return o.live()
	case r.State == stock.Sold:
		return o.status == cancelled || o.status == refunded
	}
	// Without the list of changes, an open order waits its turn for a lookup.
	return c.rules.shop.changes != nil && o.status >= paid
}

// lookUpUnseen asks about the reservations that the list did not account for.
func (c *comparison) lookUpUnseen(ctx context.Context) error {
	unseen := slices.Collect(maps.Values(c.unseen))
	c.unchecked = max(0, len(unseen)-maxAuditLookups)
	return each(unseen[c.unchecked:], shopCalls, func(r *stock.Reservation) error {
		found, err := c.lookUp(ctx, c.rules, r)
		if found.own != nil {
			return c.check(ctx, found.own)
		}
		if err != nil && !errors.Is(err, errNoLookup) {
			return err
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		// A sale that was confirmed through the API alone may have no order.
		if key := cmp.Or(r.OrderID, r.Cart); found.none && key != "" {
			c.mismatches[Mismatch{r.ID, key, string(r.State) + " " + describe(r.Items), "no such order"}] = true
		} else {
			c.unchecked++
		}
		return nil
	})
}

// excuseRecent drops the orders that the poll may not have reached yet.
func (c *comparison) excuseRecent(ctx context.Context) error {
	recent := map[string]bool{}
	_, err := c.scan(ctx, c.rules.shop, c.quiet, func(orders []order) error {
		for i := range orders {
			recent[orders[i].key()] = true
		}
		return nil
	})
	maps.DeleteFunc(c.mismatches, func(m Mismatch, _ bool) bool { return recent[m.Order] })
	return err
}

func describe(items []stock.Item) string {
	lines := make([]string, len(items))
	for i, item := range items {
		lines[i] = fmt.Sprintf("%d of %s", item.Quantity, item.SKU)
	}
	return "(" + strings.Join(lines, ", ") + ")"
}
