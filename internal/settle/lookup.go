package settle

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/valyala/fasthttp"

	"stockgate/gateway/outcome"
	"stockgate/internal/setting"
	"stockgate/stockd/stock"
)

var errNoLookup = errors.New("no lookup fits what is known of the purchase")

type lookup struct {
	list
	none *outcome.Rules
}

func compileLookup(from LookupConfig, headers map[string]string) (l *lookup, err error) {
	l = &lookup{}
	if l.list, err = compileList(from.ListConfig, headers, "order", "cart", "reservation", "buyer"); err != nil {
		return nil, err
	}
	switch {
	case len(l.needs) == 0:
		return nil, errors.New("names no purchase; put {order}, {cart}, {reservation} or {buyer} in the call")
	case from.None == nil && !l.orders.set:
		return nil, errors.New("reads nothing of the answer; add orders: json:order (or body), none, or both")
	case from.None == nil:
		return l, nil
	case from.None.Is != "" || !isPositive(from.None):
		return nil, setting.Errorf("none", "must name something that the shop says, since a wrong path or a broken server also gives a 404 or an empty body; write it like {status: 404, json: {code: order_not_found}}, without `is`")
	}
	rule := *from.None
	rule.Is = outcome.Failed
	if l.none, err = outcome.New([]outcome.Rule{rule}); err != nil {
		if inner, ok := errors.AsType[*setting.Error](err); ok {
			inner.Path = "none" + inner.Path[len("[0]"):]
		}
	}
	return l, err
}

// isPositive reports whether a rule needs the answer to have something.
func isPositive(rule *outcome.Rule) bool {
	expected := slices.AppendSeq(slices.Collect(maps.Values(rule.JSON)), maps.Values(rule.Header))
	return len(rule.Body) > 0 || slices.ContainsFunc(expected, func(e outcome.Expect) bool {
		return len(e.In)+len(e.Not) > 0 || e.Present != nil && *e.Present
	})
}

// saysNone never takes an error for an answer, whatever the rule allows.
func (l *lookup) saysNone(answer reply) bool {
	code := answer.response.StatusCode()
	return l.none != nil && !answer.complains() && l.none.Judge(answer.Answer) == outcome.Failed &&
		(code/100 == 2 || code == fasthttp.StatusNotFound || code == fasthttp.StatusGone)
}

// finding is the shop's answer about one reservation. With neither field set,
// nothing is known.
type finding struct {
	own *order
	// none means that the shop has said that there is no order.
	none bool
	// wait means that the order could not be settled yet.
	wait bool
}

func keysOf(r *stock.Reservation) values {
	return values{"order": r.OrderID, "cart": r.Cart, "reservation": r.ID, "buyer": r.Buyer}
}

// lookUp asks the shop for the order of a reservation. It changes nothing.
func (s *Settler) lookUp(ctx context.Context, rules *rules, r *stock.Reservation) (finding, error) {
	if rules.shop == nil {
		return finding{}, errNoLookup
	}
	keys := keysOf(r)
	i := slices.IndexFunc(rules.shop.lookups, func(l *lookup) bool { return l.fits(keys) })
	if i < 0 {
		return finding{}, errNoLookup
	}
	l := rules.shop.lookups[i]
	answer, err := rules.shop.ask(ctx, l.call, keys)
	var p page
	switch {
	case err != nil:
	case l.saysNone(answer):
		return finding{none: true}, nil
	case !l.orders.set:
		p.total, err = -1, answer.failure()
	default:
		p, err = l.read(answer, rules.shop.mapping, s.Shelf)
	}
	if err != nil {
		return finding{}, fmt.Errorf("lookup[%d]: %w", i, err)
	}
	return s.search(ctx, rules, p, r)
}

// search finds r's order in a list. The list shows that there is none only if
// it is complete, and each of its orders is known to be another purchase.
func (s *Settler) search(ctx context.Context, rules *rules, p page, r *stock.Reservation) (finding, error) {
	found := finding{none: p.total == len(p.orders)}
	for i := range p.orders {
		o := &p.orders[i]
		owner, err := s.match(ctx, o)
		switch {
		case err != nil:
			return finding{}, err
		case owner == nil:
			found.none = found.none && o.buyer != "" && rules.atAnotherTime(o, r)
		case owner.ID != r.ID:
			// Two orders of one buyer can lead to one reservation until it is taken.
			found.none = found.none && owner.OrderID != ""
		case found.own == nil || liveliness[o.status] > liveliness[found.own.status]:
			found.own = o
		}
	}
	found.none = found.none && found.own == nil
	return found, nil
}

// liveliness picks, among the orders of one cart, the one that keeps the units.
var liveliness = map[status]int{cancelled: 1, refunded: 2, unplaced: 3, unmapped: 4, ordered: 5, paid: 6}

func (rs *rules) atAnotherTime(o *order, r *stock.Reservation) bool {
	return o.predates(r) || r.Attempt.ID != "" && o.created.After(r.Attempt.Deadline.Add(rs.patience+clockSkew))
}

// resolve looks a reservation's order up, and settles it if there is one.
func (s *Settler) resolve(ctx context.Context, rules *rules, r *stock.Reservation) (finding, error) {
	found, err := s.lookUp(ctx, rules, r)
	if found.own != nil {
		found.wait, err = s.settle(ctx, rules, found.own)
	}
	return found, err
}
