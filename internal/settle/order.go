package settle

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"stockgate/gateway/extract"
	"stockgate/gateway/shelf"
	"stockgate/internal/setting"
	"stockgate/stockd/stock"
)

// status is what the shop says of an order. Where two fields of one order
// disagree, the later of these wins.
type status int

const (
	unmapped status = iota
	unplaced        // a cart that is not an order yet
	ordered
	paid
	cancelled
	refunded
)

func (s status) String() string {
	return [...]string{"unmapped", "unplaced", "ordered", "paid", "cancelled", "refunded"}[s]
}

// order is one statement of the shop's about an order.
type order struct {
	id, cart, reservation, buyer, ref string

	status  status
	created time.Time
	// items are the sale items. They say nothing unless itemized is set.
	items    []stock.Item
	itemized bool
	refunds  []refund

	// askedAt is when the shop was asked, so the statement is no older. It is
	// zero for a webhook, which may be of any age.
	askedAt time.Time
	// early marks a statement that overtook the checkout's answer.
	early bool
}

type refund struct {
	id    string
	items []stock.Item
}

func (o *order) named() bool { return o.id != "" || o.cart != "" || o.reservation != "" }

func (o *order) outsideSale() bool { return o.itemized && len(o.items) == 0 }

// lacks reports whether the order is known to have fewer of some item.
func (o *order) lacks(items []stock.Item) bool {
	return o.itemized && slices.ContainsFunc(items, func(item stock.Item) bool {
		return !slices.ContainsFunc(o.items, func(own stock.Item) bool { return own.SKU == item.SKU && own.Quantity >= item.Quantity })
	})
}

// field is a place in a JSON document. The zero field is nowhere.
type field struct {
	path extract.Path
	set  bool
}

func parseField(key, text string) (field, error) {
	if text == "" {
		return field{}, nil
	}
	if text == "body" {
		return field{set: true}, nil
	}
	name, ok := strings.CutPrefix(text, "json:")
	if !ok {
		return field{}, setting.Errorf(key, "%q is not a field of the body; write one like json:order.id, or body for the whole of it", text)
	}
	path, err := extract.ParsePath(strings.TrimSuffix(name, "[]"))
	return field{path, true}, setting.Under(key, err)
}

func (f field) values(doc gjson.Result) []gjson.Result {
	if !f.set {
		return nil
	}
	return slices.DeleteFunc(f.path.Select(doc), func(v gjson.Result) bool { return v.Type == gjson.Null })
}

// text is the field's one value, if it is one that the ledger could hold.
func (f field) text(doc gjson.Result) string {
	values := f.values(doc)
	if len(values) != 1 || values[0].Type == gjson.JSON {
		return ""
	}
	text := extract.Text(values[0])
	if (stock.Query{OrderID: text}).Check() != nil {
		return ""
	}
	return strings.Clone(text) // the body's memory is reused
}

// objects reads a list of objects, or one alone. Anything else is not ok: a
// missing list is not an empty one.
func (f field) objects(doc gjson.Result) (objects []gjson.Result, ok bool) {
	values := f.values(doc)
	for _, value := range values {
		objects = append(objects, value.Array()...)
	}
	return objects, len(values) > 0 && !slices.ContainsFunc(objects, func(v gjson.Result) bool { return !v.IsObject() })
}

// mapping reads orders in one sender's format.
type mapping struct {
	id, cart, reservation, buyer, ref, created field

	status   []field
	statuses map[string]status
	items    *extract.Items

	refunds, refundID field
	refundItems       *extract.Items
}

func compileMapping(from OrderConfig) (*mapping, error) {
	m := &mapping{statuses: map[string]status{}}
	var first error
	parse := func(key, text string) field {
		f, err := parseField(key, text)
		first = cmp.Or(first, err)
		return f
	}
	m.id, m.cart, m.reservation = parse("id", from.ID), parse("cart", from.Cart), parse("reservation", from.Reservation)
	m.buyer, m.ref, m.created = parse("buyer", from.Buyer), parse("ref", from.Ref), parse("created", from.Created)
	for _, text := range from.Status {
		m.status = append(m.status, parse("status", text))
	}
	if from.Refunds != nil {
		m.refunds, m.refundID = parse("refunds.from", from.Refunds.From), parse("refunds.id", from.Refunds.ID)
	}
	if first != nil {
		return nil, first
	}
	return m, cmp.Or(m.compileStatuses(from), m.compileItems(from), m.checkKeys())
}

func (m *mapping) compileStatuses(from OrderConfig) error {
	lists := [][]string{unplaced: from.Unplaced, ordered: from.Ordered, paid: from.Paid, cancelled: from.Cancelled, refunded: from.Refunded}
	for i, values := range lists {
		for _, value := range values {
			if other, taken := m.statuses[value]; taken {
				return setting.Errorf(status(i).String(), "%q is also under %s; list it once", value, other)
			}
			m.statuses[value] = status(i)
		}
	}
	if len(m.status) == 0 || len(m.statuses) == 0 {
		return errors.New("does not say what became of an order; add its field and values, such as `status: json:status`, `paid: [paid]` and `cancelled: [cancelled]`")
	}
	return nil
}

func (m *mapping) compileItems(from OrderConfig) (err error) {
	if from.ItemsConfig != (extract.ItemsConfig{}) {
		if m.items, err = jsonItems(from.ItemsConfig); err != nil {
			return err
		}
	}
	if from.Refunds == nil {
		return nil
	}
	if !m.refunds.set || !m.refundID.set || from.Refunds.Quantity == "" {
		return setting.Errorf("refunds", "needs from, id, sku and quantity, such as from: json:refunds and id: json:id; the id makes a repeat harmless")
	}
	m.refundItems, err = jsonItems(from.Refunds.ItemsConfig)
	return setting.Under("refunds", err)
}

func jsonItems(from extract.ItemsConfig) (*extract.Items, error) {
	_, skuErr := parseField("sku", from.SKU)
	_, quantityErr := parseField("quantity", from.Quantity)
	items, err := extract.NewItems(from)
	return items, cmp.Or(skuErr, quantityErr, err)
}

func (m *mapping) checkKeys() error {
	if m.buyer.set && (!m.id.set || !m.created.set || m.items == nil) {
		return setting.Errorf("buyer", "cannot tell one of a buyer's orders from another; add id, created and sku")
	}
	if !m.id.set && !m.cart.set && !m.reservation.set {
		return errors.New("has nothing to find a reservation by; add id, cart or reservation, such as `id: json:id`")
	}
	return nil
}

// read maps the orders that a document has at one place.
func (m *mapping) read(doc gjson.Result, at field, products *shelf.Shelf) ([]order, error) {
	rows, ok := at.objects(doc)
	if !ok {
		return nil, errors.New("the body has no order, and no list of orders, where `orders` says")
	}
	orders := make([]order, len(rows))
	for i, row := range rows {
		orders[i] = m.readOne(row, products)
	}
	return orders, nil
}

func (m *mapping) readOne(row gjson.Result, products *shelf.Shelf) order {
	o := order{
		id: m.id.text(row), cart: m.cart.text(row), reservation: m.reservation.text(row),
		buyer: m.buyer.text(row), ref: m.ref.text(row), created: parseTime(m.created.text(row)),
	}
	for _, f := range m.status {
		o.status = max(o.status, m.statuses[f.text(row)])
	}
	if m.items != nil {
		items, err := saleItems(m.items, row, products)
		o.items, o.itemized = items, err == nil
	}
	entries, _ := m.refunds.objects(row) // most orders have none
	for _, entry := range entries {
		items, err := saleItems(m.refundItems, entry, products)
		if id := m.refundID.text(entry); id != "" && err == nil && len(items) > 0 {
			o.refunds = append(o.refunds, refund{id, items})
			o.status = max(o.status, paid) // only what was paid can be refunded
		}
	}
	return o
}

func saleItems(from *extract.Items, doc gjson.Result, products *shelf.Shelf) ([]stock.Item, error) {
	lines, err := from.FromJSON([]byte(doc.Raw), nil)
	if err != nil {
		return nil, err
	}
	var items []stock.Item
	for _, line := range lines {
		product, how := products.Find(line.ID)
		if how != extract.Exact {
			continue
		}
		quantity, err := line.Quantity()
		if err != nil {
			return nil, fmt.Errorf("%s: %w", product.SKU, err)
		}
		items = append(items, stock.Item{SKU: product.SKU, Quantity: quantity})
	}
	return stock.Sum(items), nil
}

// parseTime reads RFC 3339, or Unix time in seconds or milliseconds. A time
// without a zone could be hours off, so it gives the zero time.
func parseTime(text string) time.Time {
	const firstMillisecond = 1e11 // 1973 in milliseconds, and 5138 in seconds
	n, err := strconv.ParseInt(text, 10, 64)
	switch {
	case err != nil || n <= 0:
		parsed, _ := time.Parse(time.RFC3339, text)
		return parsed
	case n < firstMillisecond:
		return time.Unix(n, 0)
	}
	return time.UnixMilli(n)
}
