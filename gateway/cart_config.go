package gateway

import (
	"errors"
	"slices"
	"strings"

	"stockgate/gateway/extract"
	"stockgate/internal/setting"
)

// CartConfig says how to read a buyer's cart from the shop.
type CartConfig struct {
	LookupConfig        `yaml:",inline"`
	extract.ItemsConfig `yaml:",inline"`
	// Key is the shop's own name for the cart, such as json:cart.id.
	Key string `yaml:"key"`
	// Closed is a field that has a value once the cart has become an order.
	Closed string        `yaml:"closed"`
	Verify *VerifyConfig `yaml:"verify"`
}

// StepConfig says what a route does to the cart. Its short form is the step.
type StepConfig struct {
	Step                string `yaml:"step"`
	extract.ItemsConfig `yaml:",inline"`
	TextIDs             bool `yaml:"text_ids"`
	OutcomeConfig       `yaml:",inline"`
}

// UnmarshalYAML reads the short or the long form.
func (s *StepConfig) UnmarshalYAML(unmarshal func(any) error) error {
	if unmarshal(&s.Step) == nil {
		return nil
	}
	type long StepConfig
	return unmarshal((*long)(s))
}

// step is what a request does to a cart. Of several in one request, the
// greatest decides how it is handled.
type step int

const (
	noCart      step = iota
	stepCreate       // makes a new cart with the items that it names
	stepAdd          // adds the items that it names
	stepEdit         // changes the cart in some other way
	stepRelease      // leaves the checkout, or cancels
	stepReserve      // checks out
	stepConfirm      // pays, after an earlier request has checked out
)

var stepNames = []string{"create", "add", "edit", "release", "reserve", "confirm"}

// cartReader is the cart block.
type cartReader struct {
	*lookup
	items       *extract.Items
	key, closed extract.Path
	verify      *verifier
}

// compileCart gives nil for a config without the block.
func compileCart(config *Config) (r *cartReader, err error) {
	from := config.Cart
	if from == nil {
		return nil, nil
	}
	if config.Upstream.Empty() {
		return nil, errors.New("a cart is looked up at the shop, and there is none; add upstream: http://127.0.0.1:3000")
	}
	r = &cartReader{}
	if r.lookup, err = compileLookup(&from.LookupConfig); err != nil {
		return nil, err
	}
	if len(r.pathNames()) < len(r.target.PathNames()) {
		return nil, setting.Errorf("lookup", "{cart} and {order_id} are known only to verify; name a part of the request, such as {path:id}")
	}
	if r.items, err = extract.NewItems(from.ItemsConfig); err != nil {
		return nil, err
	}
	if r.key, err = answerField("key", from.Key); err != nil {
		return nil, err
	}
	if _, err = answerField("sku", from.SKU); err != nil {
		return nil, err
	}
	if _, err = answerField("quantity", from.Quantity); err != nil {
		return nil, err
	}
	if from.Closed != "" {
		if r.closed, err = answerField("closed", from.Closed); err != nil {
			return nil, err
		}
	}
	if r.verify, err = compileVerify(from.Verify); err != nil {
		return nil, setting.Under("verify", err)
	}
	if r.verify != nil {
		r.verify.headers, r.verify.query = append(r.verify.headers, r.headers...), append(r.verify.query, r.query...)
	}
	return r, nil
}

// checkCheckouts refuses a way past a room or a challenge: every step that
// checks out or pays reserves a cart that has no reservation yet.
func checkCheckouts(routes []*rule) error {
	for i, r := range routes {
		if r.step() < stepReserve {
			continue
		}
		for _, other := range routes {
			switch {
			case other.step() != noCart && other.room != nil && other.room != r.room:
				return setting.At("routes", i, setting.Errorf("waiting_room", "this step can reserve, so it is a way past the room of the route %q; name the same room on both", other.name))
			case other.step() >= stepReserve && other.challenge != "" && other.challenge != r.challenge:
				return setting.At("routes", i, setting.Errorf("challenge", "this step can reserve, so it is a way past the challenge of the route %q; write challenge: %s on both", other.name, other.challenge))
			}
		}
	}
	return nil
}

func answerField(key, text string) (extract.Path, error) {
	name, isJSON := strings.CutPrefix(text, "json:")
	if !isJSON {
		return nil, setting.Errorf(key, "%q is not a field of the lookup's answer; write json: and its path, as in json:cart.id or json:cart.items[].id", text)
	}
	path, err := extract.ParsePath(name)
	return path, setting.Under(key, err)
}

func compileStep(cart *cartReader, route *RouteConfig) (r *reserver, err error) {
	from := route.Cart
	switch {
	case route.Reserve != nil:
		return nil, errors.New("a route takes its items from the request or from the cart; keep reserve or cart, not both")
	case cart == nil:
		return nil, errors.New("nothing says how to read a cart; add a cart block beside routes, with lookup, key, sku and quantity")
	}
	r = &reserver{step: step(slices.Index(stepNames, from.Step) + 1), textIDs: from.TextIDs, verify: cart.verify}
	switch settles := r.step >= stepRelease; {
	case r.step == noCart:
		return nil, setting.Errorf("step", "%q is not a step; use one of %s", from.Step, strings.Join(stepNames, ", "))
	case r.step > stepAdd && from.ItemsConfig != extract.ItemsConfig{}:
		return nil, setting.Errorf("sku", "%s takes its items from the cart; only create and add read them from the request", from.Step)
	case !settles && (len(from.Outcome) > 0 || from.OrderID != ""):
		return nil, setting.Errorf("outcome", "%s leaves no order, so outcome and order_id have nothing to read; remove them", from.Step)
	case settles && len(from.Outcome) == 0 && cart.verify == nil:
		return nil, setting.Errorf("outcome", "is missing; %s needs rules that read the shop's answer, or verify in the cart block", from.Step)
	}
	if r.answers, err = compileOutcome(&from.OutcomeConfig); err != nil {
		return nil, err
	}
	var names []string
	if r.step <= stepAdd {
		if r.items, err = extract.NewItems(from.ItemsConfig); err != nil {
			return nil, err
		}
		names = r.items.PathNames()
	}
	if r.step >= stepAdd {
		names = append(names, cart.pathNames()...)
	}
	if r.step >= stepRelease && r.verify != nil {
		names = append(names, r.verify.pathNames()...)
	}
	return r, route.Match.CheckNames(names)
}
