package settle

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/valyala/fasthttp"

	"stockgate/gateway/outcome"
	"stockgate/gateway/shelf"
	"stockgate/internal/setting"
)

const maxPages = 10_000

// list is a call that answers with orders.
type list struct {
	*call
	orders field
	total  outcome.Field
}

// page is one answer to a list.
type page struct {
	orders []order
	// total is -1 when the answer does not give it.
	total int
}

func compileList(from ListConfig, headers map[string]string, offered ...string) (l list, err error) {
	if l.call, err = compileCall(from.CallConfig, headers, offered...); err != nil {
		return l, err
	}
	if from.Total != "" {
		if l.total, err = outcome.ParseField(from.Total); err != nil {
			return l, setting.Under("total", err)
		}
	}
	l.orders, err = parseField("orders", from.Orders)
	return l, err
}

func (l list) read(answer reply, m *mapping, products *shelf.Shelf) (p page, err error) {
	if err := answer.failure(); err != nil {
		return p, err
	}
	doc, ok := answer.JSON()
	if !ok {
		return p, errors.New("the shop's answer is not JSON")
	}
	if p.total, err = strconv.Atoi(l.total.Value(answer.Answer)); err != nil {
		p.total = -1
	}
	p.orders, err = m.read(doc, l.orders, products)
	for i := range p.orders {
		p.orders[i].askedAt = answer.askedAt
	}
	return p, err
}

// feed is the list of changed orders.
type feed struct {
	list
	next outcome.Field
}

func compileFeed(from ChangesConfig, headers map[string]string) (f *feed, err error) {
	f = &feed{}
	if f.list, err = compileList(from.ListConfig, headers, "since", "since_unix", "offset", "page", "cursor"); err != nil {
		return nil, err
	}
	switch {
	case !f.orders.set:
		return nil, errors.New("does not say where the answer has its list; add orders: json:orders, or orders: body")
	case !f.uses("offset", "page", "cursor"):
		return nil, errors.New("would read only the first page; put {offset}, {page} or {cursor} in the call")
	case f.uses("cursor") != (from.Next != ""):
		return nil, errors.New("{cursor} and next go together, as in next: json:next_cursor")
	case from.Next != "":
		f.next, err = outcome.ParseField(from.Next)
	}
	return f, setting.Under("next", err)
}

// scan visits the orders that have changed since a time, page by page. It
// returns when it began, by the shop's clock if that is behind ours.
func (s *Settler) scan(ctx context.Context, shop *shop, since time.Time, visit func([]order) error) (began time.Time, err error) {
	f, began := shop.changes, time.Now()
	given := values{"since": since.UTC().Format(time.RFC3339), "since_unix": strconv.FormatInt(since.Unix(), 10), "cursor": ""}
	var offset int
	var before uint64
	for number := 1; number <= maxPages; number++ {
		given["offset"], given["page"] = strconv.Itoa(offset), strconv.Itoa(number)
		answer, err := shop.ask(ctx, f.call, given)
		var p page
		if err == nil {
			p, err = f.read(answer, shop.mapping, s.Shelf)
		}
		if err != nil {
			return began, fmt.Errorf("changes, page %d: %w", number, err)
		}
		if date, err := http.ParseTime(string(answer.response.Header.Peek(fasthttp.HeaderDate))); err == nil && date.Before(began) {
			began = date
		}
		body, _ := answer.Body()
		digest := xxhash.Sum64(body)
		if digest == before {
			return began, errors.New("changes: the shop gave one page twice; check the call's paging")
		}
		before, offset, given["cursor"] = digest, offset+len(p.orders), f.next.Value(answer.Answer)
		// A short page proves nothing: shops cap the size that was asked for.
		last := len(p.orders) == 0 || p.total >= 0 && offset >= p.total
		if f.uses("cursor") {
			last = given["cursor"] == ""
		}
		if err := visit(p.orders); err != nil || last {
			return began, err
		}
	}
	return began, fmt.Errorf("changes: more than %d pages; ask for larger ones, or shorten history", maxPages)
}
