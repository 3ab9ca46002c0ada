package extract

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"stockgate/internal/setting"
)

// ErrNoSKU is wrapped by the error for a request that names no product.
var ErrNoSKU = errors.New("the request names no product")

var (
	errQuantity         = errors.New("the quantity must be a positive whole number")
	errQuantityConflict = errors.New("the quantity has conflicting values")
	errQuantityUnpaired = errors.New("the quantities do not pair up with the products")
)

// quantityDigits keeps a quantity exact as a float, and any sum of them far
// from overflow.
const quantityDigits = 15

// ItemsConfig says where a request or a cart names its products.
type ItemsConfig struct {
	SKU string `yaml:"sku"`
	// Quantity is optional. A line without one is for one unit.
	Quantity string `yaml:"quantity"`
}

// Items reads lines from requests and carts.
type Items struct {
	sku, quantity Source
	errNoSKU      error
}

// NewItems validates cfg.
func NewItems(cfg ItemsConfig) (*Items, error) {
	if cfg.SKU == "" {
		return nil, setting.Errorf("sku", "is missing; say where the product's id is, such as query:sku")
	}
	items := &Items{errNoSKU: fmt.Errorf("%w at %s", ErrNoSKU, cfg.SKU)}
	var err error
	if items.sku, err = ParseSource(cfg.SKU); err != nil {
		return nil, setting.Under("sku", err)
	}
	if cfg.Quantity != "" {
		if items.quantity, err = ParseSource(cfg.Quantity); err != nil {
			return nil, setting.Under("quantity", err)
		}
	}
	if items.quantity.lists() > items.sku.lists() {
		return nil, setting.Errorf("quantity", "%q is a list, but sku %q is not; put [] in both, such as json:items[].id and json:items[].qty", cfg.Quantity, cfg.SKU)
	}
	return items, nil
}

// lists is the most lists that a value of s lies in.
func (s Source) lists() (most int) {
	for _, p := range s.places {
		count := 0
		for _, step := range p.path {
			if step.isList() {
				count++
			}
		}
		most = max(most, count)
	}
	return most
}

// PathNames lists the path variables that are read.
func (it *Items) PathNames() []string { return append(it.sku.PathNames(), it.quantity.PathNames()...) }

// NeedsBody reports whether the items are in the body.
func (it *Items) NeedsBody() bool { return it.sku.NeedsBody() || it.quantity.NeedsBody() }

// Line is one product that a request or a cart names.
type Line struct {
	// ID is the shop's id. It shares the memory of what it was read from.
	ID []byte

	quantity int64
	err      error
}

// Quantity is apart from Lines so that a bad one only matters for a sale item.
func (l Line) Quantity() (int64, error) { return l.quantity, l.err }

// Lines appends the lines of r to dst. There is at least one.
func (it *Items) Lines(r *Request, dst []Line) ([]Line, error) {
	ids, err := r.find(it.sku)
	if err != nil {
		return dst, err
	}
	r.values, r.spare = r.spare, r.values // keeps ids from the next search
	quantities, quantityErr := r.find(it.quantity)

	start := len(dst)
	dst, err = it.appendLines(dst, ids, quantities, false)
	if err != nil {
		return dst[:start], err
	}
	if len(dst) == start {
		return dst, it.errNoSKU
	}
	if quantityErr != nil {
		spoil(dst[start:], quantityErr)
	}
	return dst, nil
}

// FromJSON appends the lines of a cart that the shop wrote, which may be none.
// A document without the list is an error, never an empty cart.
func (it *Items) FromJSON(doc []byte, dst []Line) ([]Line, error) {
	root, err := ParseJSON(doc)
	if err != nil {
		return dst, err
	}
	var found [2][]value
	for i, source := range []Source{it.sku, it.quantity} {
		var r Request
		for _, p := range source.places {
			if p.part != inJSON {
				return dst, fmt.Errorf("a cart is read with json: sources, not %s", source)
			}
			r.findInJSON(root, p.path, "", reading{exact: true})
		}
		if found[i], err = r.found(); err != nil {
			return dst, err
		}
	}
	if len(found[0]) == 0 && !it.sku.explainsAbsence(root) {
		return dst, fmt.Errorf("the cart has nothing at %s", it.sku)
	}
	start := len(dst)
	if dst, err = it.appendLines(dst, found[0], found[1], true); err != nil {
		return dst[:start], err
	}
	if !it.quantity.IsZero() && len(found[1]) == 0 {
		spoil(dst[start:], fmt.Errorf("the cart has nothing at %s", it.quantity))
	}
	return dst, nil
}

// appendLines gives each id the quantity at its position, or at one around it.
func (it *Items) appendLines(dst []Line, ids, quantities []value, isCart bool) ([]Line, error) {
	sortByPosition(ids)
	sortByPosition(quantities)
	start, unpaired := len(dst), false
	parallel := slices.ContainsFunc(quantities, func(v value) bool { return v.byOrder })
	var previous []value
	for len(ids) > 0 {
		var same []value
		same, ids = cutPosition(ids)
		id := same[0]
		if err := it.checkID(same); err != nil {
			return dst, err
		}
		for len(quantities) > 0 && quantities[0].position <= id.position {
			previous, quantities = cutPosition(quantities)
			unpaired = unpaired || !strings.HasPrefix(id.position, previous[0].position)
		}
		line := Line{ID: asBytes(id.text), quantity: 1}
		switch {
		case len(previous) > 0 && strings.HasPrefix(id.position, previous[0].position):
			line.quantity, line.err = readQuantity(previous, isCart)
			unpaired = unpaired || previous[0].byOrder && previous[0].position == id.position && previous[0].order != id.order
		case parallel:
			unpaired = true
		}
		if id.text != "" && (line.quantity > 0 || line.err != nil) {
			dst = append(dst, line)
		}
	}
	if !isCart && (unpaired || len(quantities) > 0) {
		spoil(dst[start:], errQuantityUnpaired)
	}
	return dst, nil
}

func spoil(lines []Line, err error) {
	for i := range lines {
		lines[i].quantity, lines[i].err = 0, err
	}
}

func sortByPosition(values []value) {
	for i := range values {
		values[i].order = i
	}
	slices.SortStableFunc(values, func(a, b value) int { return strings.Compare(a.position, b.position) })
}

// cutPosition splits off the values that share the first one's position.
func cutPosition(values []value) (same, rest []value) {
	n := 1
	for n < len(values) && values[n].position == values[0].position {
		n++
	}
	return values[:n], values[n:]
}

// agree reports whether values at one position are one value. In a list, even
// equal ones are not: a shop may count both.
func agree(same []value) bool {
	for _, v := range same[1:] {
		if v.text != same[0].text || v.kind == composite || v.position != "" {
			return false
		}
	}
	return true
}

func (it *Items) checkID(same []value) error {
	switch id := same[0]; {
	case id.kind == composite || id.kind == boolean || !utf8.ValidString(id.text):
		return it.sku.notSingle()
	case !agree(same):
		return it.sku.conflict()
	}
	return nil
}

// readQuantity returns zero without an error only for an emptied line of a cart.
func readQuantity(same []value, isCart bool) (int64, error) {
	if !agree(same) {
		return 0, errQuantityConflict
	}
	text := same[0].text
	if whole, fraction, _ := strings.Cut(text, "."); (isCart || same[0].kind == number) && strings.Trim(fraction, "0") == "" {
		text = whole
	}
	if same[0].kind == composite || !isWhole(text) || len(text) > quantityDigits || text == "0" && !isCart {
		return 0, errQuantity
	}
	return strconv.ParseInt(text, 10, 64)
}
