package shops

import (
	"cmp"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"stockgate/bench/rig"
)

const (
	vendureToken = "Vendure-Auth-Token"
	asJSON       = "application/json"
	// With this selection, a call that works is answered with {}.
	onlyErrors      = "{ ... on ErrorResult { errorCode } }"
	toPayment       = `transitionOrderToState(state: "ArrangingPayment")` + onlyErrors
	payWithGoodCard = `addPaymentToOrder(input: {method: "card", metadata: {}})` + onlyErrors
	payWithBadCard  = `addPaymentToOrder(input: {method: "card", metadata: {shouldDecline: true}})` + onlyErrors
)

var vendureKind = kind{
	name:      "vendure",
	open:      func(s seed) storefront { return vendure{s} },
	variables: func(s seed) map[string]string { return map[string]string{"VENDURE_API_KEY": s.AdminKey} },
	declined:  "PAYMENT_DECLINED_ERROR",
	scenarios: []func(*sale){
		vendureSpellings, goingBackReleases, oneRequestCannotAddAndPay, otherSpellingsOfAnID,
		cookieWinsOverBearer, signingInMergesNothingUnseen, limitIsPerAccount,
	},
}

type vendure struct{ seed }

func graphQL(document string) string { return `{"query": ` + strconv.Quote(document) + `}` }

// mutate sends the calls in one request.
func (vendure) mutate(b *buyer, calls ...string) (string, rig.Answer) {
	path, body, contentType := "/shop-api", graphQL("mutation { "+strings.Join(calls, " ")+" }"), asJSON
	if b.door != nil {
		path, body, contentType = b.door(path, body)
	}
	answer := b.send(http.MethodPost, path, body, "Content-Type: "+contentType, "Apollo-Require-Preflight: true")
	if !b.useCookies {
		b.bearer = cmp.Or(answer.Header.Get(vendureToken), b.bearer)
	}
	if answer.Status != http.StatusOK {
		return answer.Kind(), answer
	}
	return cmp.Or(answer.Field("errors.0.extensions.code"), answer.Field("data.@values.#.errorCode|0"), "ok"), answer
}

func (v vendure) do(b *buyer, calls ...string) string {
	result, _ := v.mutate(b, calls...)
	return result
}

func addItem(product string, quantity int) string {
	return fmt.Sprintf(`addItemToOrder(productVariantId: %q, quantity: %d) { ... on Order { id lines { id } } ... on ErrorResult { errorCode } }`, product, quantity)
}

func (v vendure) add(b *buyer, product string, quantity int) string {
	result, answer := v.mutate(b, addItem(product, quantity))
	if result == "ok" {
		b.order, b.line = answer.Field("data.addItemToOrder.id"), answer.Field("data.addItemToOrder.lines.@reverse.0.id")
	}
	return result
}

func (v vendure) change(b *buyer, quantity int) string {
	return v.do(b, fmt.Sprintf(`adjustOrderLine(orderLineId: %q, quantity: %d)`, b.line, quantity)+onlyErrors)
}

const shipping = `setOrderShippingAddress(input: {streetLine1: "1 Main Street", countryCode: "DE"})` + onlyErrors +
	`setOrderShippingMethod(shippingMethodId: ["1"])` + onlyErrors

func (v vendure) prepare(b *buyer) {
	customer := fmt.Sprintf(`setCustomerForOrder(input: {emailAddress: %q, firstName: "A", lastName: "B"})`, b.email) + onlyErrors
	b.must("giving an address", v.do(b, customer, shipping))
}

func (v vendure) checkOut(b *buyer) string {
	result := v.do(b, toPayment)
	b.checkedOut = result == "ok"
	return result
}

func (v vendure) buy(b *buyer, goodCard bool) string {
	if !b.checkedOut {
		if result := v.checkOut(b); result != "ok" {
			return result
		}
	}
	if goodCard {
		return v.do(b, payWithGoodCard)
	}
	return v.do(b, payWithBadCard)
}

func (v vendure) cancel(b *buyer, adminURL string) {
	cancel := graphQL(fmt.Sprintf(`mutation { cancelOrder(input: {orderId: %q}) { ... on Order { state } } }`, b.order))
	answer := rig.Send(http.MethodPost, adminURL+"/admin-api", cancel, "Content-Type: "+asJSON, "Vendure-Api-Key: "+v.AdminKey, buyerHeader+": merchant")
	if answer.Field("data.cancelOrder.state") != "Cancelled" {
		b.t.Fatalf("cancelling: %s", answer.Body)
	}
}

func (vendure) isCheckout(request exchange) bool {
	return request.Buyer != "" && strings.Contains(request.Request, "ArrangingPayment")
}

func (v vendure) signIn(b *buyer, email string) string {
	return v.do(b, fmt.Sprintf(`login(username: %q, password: "a-long-password")`, email)+onlyErrors)
}

// member has an account, and a cart that is ready.
func (s *sale) member(name, product string) *buyer {
	v, b := vendure{}, s.newBuyer(name)
	b.must("registering", v.do(b, fmt.Sprintf(`registerCustomerAccount(input: {emailAddress: %q, password: "a-long-password"})`, b.email)+onlyErrors))
	b.must("signing in", v.signIn(b, b.email))
	b.must("adding", v.add(b, product, 1))
	b.must("giving an address", v.do(b, shipping))
	return b
}

func vendureSpellings(s *sale) {
	s.tryDoors(
		func(_, body string) (string, string, string) { return "/SHOP-API", body, asJSON },
		func(_, body string) (string, string, string) { return "/shop-api/x/y", body, asJSON },
		func(path, body string) (string, string, string) {
			const part = "--cut\r\nContent-Disposition: form-data; name=%q\r\n\r\n%s\r\n"
			return path, fmt.Sprintf(part+part+"--cut--\r\n", "operations", body, "map", "{}"), "multipart/form-data; boundary=cut"
		},
		func(path, body string) (string, string, string) {
			return path, strings.Replace(body, "mutation {", "mutation { ...F } fragment F on Mutation { activeOrder:", 1), asJSON
		},
	)
}

func goingBackReleases(s *sale) {
	s.offer(2, 2)
	v, ann := vendure{}, s.shopper("ann", s.product, 1)
	s.expect("checking out", s.checkOut(ann), "ok")
	s.expect("checking out again", s.checkOut(ann), "ORDER_STATE_TRANSITION_ERROR")
	s.expect("changing the line", s.change(ann, 2), "ORDER_MODIFICATION_ERROR")
	s.stands(1, 0)
	s.expect("going back", v.do(ann, `transitionOrderToState(state: "AddingItems")`+onlyErrors), "ok")
	s.stands(0, 0)
	s.expect("changing the line", s.change(ann, 2), "ok")
	s.expect("paying too early", v.do(ann, payWithGoodCard), "ORDER_PAYMENT_STATE_ERROR")
	s.stands(0, 0)
	s.expect("checking out and paying", v.do(ann, toPayment, payWithGoodCard), "bad_request")
	s.expect("checking out afresh", s.checkOut(ann), "ok")
	s.expect("paying", s.buy(ann, true), "ok")
	s.expect("paying again", v.do(ann, payWithGoodCard), "bad_request")
	s.stands(0, 2)
}

func oneRequestCannotAddAndPay(s *sale) {
	s.offer(200, 1)
	v, ann, bob := vendure{}, s.shopper("ann", s.plain, 1), s.shopper("bob", s.product, 1)
	addMany := fmt.Sprintf(`addItemsToOrder(inputs: [{productVariantId: %q, quantity: 1}]) { order { id } }`, s.product)
	back := `back: transitionOrderToState(state: "AddingItems")` + onlyErrors
	more := fmt.Sprintf(`adjustOrderLine(orderLineId: %q, quantity: 99)`, bob.line) + onlyErrors
	s.expect("add", v.do(ann, "a:"+addItem(s.product, 1), "b:"+toPayment), "bad_request")
	s.expect("add a list", v.do(ann, addMany, toPayment), "bad_request")
	s.expect("pay twice", v.do(ann, "a:"+payWithGoodCard, "b:"+payWithGoodCard), "bad_request")
	s.expect("sign in", v.do(ann, `login(username: "a", password: "b")`+onlyErrors, toPayment), "bad_request")
	s.expect("change", v.do(bob, more, toPayment), "bad_request")
	s.expect("bob checks out", s.checkOut(bob), "ok")
	s.expect("go back and change", v.do(bob, back, more, toPayment), "bad_request")
	ann.door = func(path, body string) (string, string, string) {
		return path, "[" + graphQL("mutation { "+addItem(s.product, 1)+" }") + "," + body + "]", asJSON
	}
	s.expect("a batch", v.do(ann, toPayment), "bad_request")
	ann.door = nil
	s.expect("another product", v.do(ann, addItem(s.plain, 1), toPayment), "ok")
	s.stands(1, 0)
}

func otherSpellingsOfAnID(s *sale) {
	s.offer(1, 1)
	ann := s.shopper("ann", s.plain, 1)
	for _, id := range []string{"0" + s.product, s.product + ".0", " " + s.product, s.product + "e0"} {
		s.expect("adding "+id, s.add(ann, id, 1), "bad_request")
	}
	s.expect("buying", s.buy(ann, true), "ok")
	s.stands(0, 0)
}

func cookieWinsOverBearer(s *sale) {
	s.offer(1, 1)
	hidden, shown := s.shopper("hidden", s.product, 1), s.shopper("shown", s.plain, 1)
	s.expect("ann buys", s.buy(s.shopper("ann", s.product, 1), true), "ok")
	shown.cookies, shown.useCookies = hidden.cookies, true
	s.expect("both at once", s.buy(shown, true), "sold_out")
	s.offer(2, 1)
	s.expect("both at once, with a unit left", s.buy(shown, true), "ok")
	s.stands(0, 2)
}

// A guest's sign-in changes a cart that its request does not name, so no lock
// keeps it out. The payment's own lookup finds what it brought.
func signingInMergesNothingUnseen(s *sale) {
	s.offer(1, 1)
	v, member, guest := vendure{}, s.member("member", s.plain), s.newBuyer("guest")
	guest.must("adding", s.add(guest, s.product, 1))
	s.expect("ann buys", s.buy(s.shopper("ann", s.product, 1), true), "ok")
	s.tap.setIntercept(func(request exchange, send func() exchange) exchange {
		if s.isCheckout(request) {
			guest.must("signing in", v.signIn(guest, member.email))
		}
		return send()
	})
	s.expect("the checkout that was read as plain", s.checkOut(member), "ok")
	s.tap.setIntercept(nil)
	s.expect("its payment", s.buy(member, true), "sold_out")
	s.stands(0, 1)
}

func limitIsPerAccount(s *sale) {
	s.offer(5, 1)
	v, ann, phone := vendure{}, s.member("ann", s.product), s.newBuyer("phone")
	s.expect("the first", s.buy(ann, true), "ok")
	phone.useCookies = true
	phone.must("signing in", v.signIn(phone, ann.email))
	phone.must("adding", s.add(phone, s.product, 1))
	phone.must("giving an address", v.do(phone, shipping))
	s.expect("the second", s.buy(phone, true), "buyer_limit")
	s.stands(0, 1)
}
