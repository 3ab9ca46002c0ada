package wire

import (
	"net/url"
	"slices"
	"strconv"

	"stockgate/stockd/stock"
)

// Params binds the names in a query string to variables: *string, *bool, *int,
// *int64, or *[]string for a name that may repeat.
type Params map[string]any

// QueryParams binds the filters of a search for reservations.
func QueryParams(q *stock.Query) Params {
	return Params{
		"buyer": &q.Buyer, "cart": &q.Cart, "order_id": &q.OrderID, "sku": &q.SKU, "sale": &q.Sale,
		"state": (*string)(&q.State), "overdue": &q.Overdue, "unresolved": &q.Unresolved,
		"needs_refund": &q.NeedsRefund, "after": &q.After, "limit": &q.Limit,
	}
}

// Encode writes the variables that are not zero.
func (p Params) Encode() string {
	values := url.Values{}
	set := func(name, text, zero string) {
		if text != zero {
			values.Set(name, text)
		}
	}
	for name, variable := range p {
		switch v := variable.(type) {
		case *string:
			set(name, *v, "")
		case *bool:
			set(name, strconv.FormatBool(*v), "false")
		case *int:
			set(name, strconv.Itoa(*v), "0")
		case *int64:
			set(name, strconv.FormatInt(*v, 10), "0")
		case *[]string:
			values[name] = *v
		}
	}
	return values.Encode()
}

// Decode sets the variables. It refuses a misspelt or empty filter, which
// would otherwise match everything.
func (p Params) Decode(query string) error {
	values, err := url.ParseQuery(query)
	if err != nil {
		return stock.Refuse(stock.BadRequest, "the query cannot be read: %v", err)
	}
	for name, texts := range values {
		list, repeats := p[name].(*[]string)
		switch {
		case p[name] == nil:
			return stock.Refuse(stock.BadRequest, "%.200q is not a parameter of this call", name)
		case slices.Contains(texts, ""):
			return stock.Refuse(stock.BadRequest, "%s has no value", name)
		case repeats:
			*list = texts
		case len(texts) > 1:
			return stock.Refuse(stock.BadRequest, "%s is given %d times", name, len(texts))
		default:
			if want, err := parseParam(texts[0], p[name]); err != nil {
				return stock.Refuse(stock.BadRequest, "%s must be %s, not %.200q", name, want, texts[0])
			}
		}
	}
	return nil
}

func parseParam(text string, variable any) (want string, err error) {
	switch v := variable.(type) {
	case *string:
		*v = text
	case *bool:
		*v, err = strconv.ParseBool(text)
		return "true or false", err
	case *int:
		*v, err = strconv.Atoi(text)
	case *int64:
		*v, err = strconv.ParseInt(text, 10, 64)
	}
	return "a whole number", err
}
