package gateway

import (
	"cmp"
	"unicode/utf8"

	"github.com/valyala/fasthttp"
	"go.uber.org/zap"

	"stockgate/gateway/outcome"
	"stockgate/internal/setting"
	"stockgate/stockd/stock"
)

// OutcomeConfig reads from an answer what became of a purchase.
type OutcomeConfig struct {
	Outcome []outcome.Rule `yaml:"outcome"`
	OrderID string         `yaml:"order_id"`
}

// VerifyConfig asks the shop when its answer to a purchase settles nothing.
type VerifyConfig struct {
	LookupConfig  `yaml:",inline"`
	OutcomeConfig `yaml:",inline"`
}

// finding is what an answer says about a purchase.
type finding struct {
	is      outcome.Is
	orderID string
}

type answerReader struct {
	rules   *outcome.Rules
	orderID outcome.Field
}

type verifier struct {
	*lookup
	answerReader
}

func compileOutcome(from *OutcomeConfig) (reader answerReader, err error) {
	if reader.rules, err = outcome.New(from.Outcome); err != nil {
		return reader, setting.Under("outcome", err)
	}
	if from.OrderID != "" {
		reader.orderID, err = outcome.ParseField(from.OrderID)
	}
	return reader, setting.Under("order_id", err)
}

// compileVerify gives nil for nil.
func compileVerify(from *VerifyConfig) (v *verifier, err error) {
	if from == nil {
		return nil, nil
	}
	v = &verifier{}
	if v.lookup, err = compileLookup(&from.LookupConfig); err != nil {
		return nil, err
	}
	if len(from.Outcome) == 0 {
		return nil, setting.Errorf("outcome", "is missing; add rules that read the lookup's answer, such as `{json: {state: paid}, is: sold}`")
	}
	v.answerReader, err = compileOutcome(&from.OutcomeConfig)
	return v, err
}

func (r *answerReader) read(response *fasthttp.Response) finding {
	answer := outcome.Read(response)
	found := finding{is: r.rules.Judge(answer)}
	if found.is == outcome.Failed || found.is == outcome.Held {
		return found
	}
	// An id that the ledger would refuse must not cost us the outcome.
	if id := r.orderID.Value(answer); len(id) <= stock.MaxTextBytes && utf8.ValidString(id) {
		found.orderID = id
	}
	return found
}

// askOutcome makes the route's verifying lookup, if it has one.
func (c *call) askOutcome(about subject) finding {
	v := c.route.reserve.verify
	if v == nil || c.rules.shop == nil {
		return finding{is: outcome.Unknown}
	}
	response := fasthttp.AcquireResponse()
	defer fasthttp.ReleaseResponse(response)
	if err := c.ask(v.lookup, about, response); err != nil {
		c.deps.Log.Warn("a verifying lookup failed", zap.String("route", c.route.name), zap.Error(err))
		return finding{is: outcome.Unknown}
	}
	found := v.read(response)
	switch {
	case found.is == outcome.Sold || found.is == outcome.Ordered:
		found.orderID = cmp.Or(about.OrderID, found.orderID)
	case about.Cart != "":
		// A session's next cart has no order either, which proves nothing.
		root, _ := outcome.Read(response).JSON()
		if key, _ := c.rules.cart.keyOf(root); key != "" && key != about.Cart {
			found.is = outcome.Unknown
		}
	}
	return found
}

// verifyOutcome is askOutcome for a request that has been to the shop.
func (g *Gateway) verifyOutcome(verdict *Verdict, request *fasthttp.Request, orderID string) finding {
	c := g.begin(Input{Request: request}, nil)
	defer calls.Put(c)
	c.rules, c.route = verdict.rules, verdict.route
	c.rules.table.Bind(&c.request, c.route.index)
	return c.askOutcome(subject{Cart: verdict.Purchase.Lock.Cart, OrderID: orderID})
}

// stillAtWork reports whether the shop may yet act on a request: it gave no
// answer, or a proxy of its own gave up on it.
func stillAtWork(response *fasthttp.Response) bool {
	return response == nil || response.StatusCode() == fasthttp.StatusBadGateway || response.StatusCode() == fasthttp.StatusGatewayTimeout
}
