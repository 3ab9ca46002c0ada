package shops

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"

	"stockgate/bench/rig"
)

var medusaKind = kind{
	name: "medusa",
	open: func(s seed) storefront { return medusa{s} },
	variables: func(s seed) map[string]string {
		return map[string]string{"MEDUSA_API_KEY": s.AdminKey, "MEDUSA_PUBLISHABLE_KEY": s.StoreKey}
	},
	declined:  "not_allowed",
	scenarios: []func(*sale){medusaSpellings, repeatGivesTheSameOrder, errorCanLeaveAnOrder, editAfterDeclineIsReservedAfresh},
}

type medusa struct{ seed }

// post asks for few fields, which keeps the recording small.
func (m medusa) post(b *buyer, path, fields, body string) (string, rig.Answer) {
	answer := b.send(http.MethodPost, path+"?fields="+fields, body, "Content-Type: "+asJSON, "X-Publishable-Api-Key: "+m.StoreKey)
	if answer.Status == http.StatusOK && answer.Field("error") == "" {
		return "ok", answer
	}
	return cmp.Or(answer.Field("code"), answer.Field("type"), answer.Kind()), answer
}

func (m medusa) add(b *buyer, product string, quantity int) string {
	path, body := "/store/carts/"+b.cart+"/line-items", fmt.Sprintf(`{"variant_id": %q, "quantity": %d}`, product, quantity)
	if b.cart == "" {
		path = "/store/carts"
		body = fmt.Sprintf(`{"region_id": %q, "email": %q, "shipping_address": {"country_code": "de"}, "items": [%s]}`, m.Region, b.email, body)
	}
	result, answer := m.post(b, path, "id,items.id", body)
	if result == "ok" {
		b.cart, b.line = answer.Field("cart.id"), answer.Field("cart.items.@reverse.0.id")
	}
	return result
}

func (m medusa) change(b *buyer, quantity int) string {
	result, _ := m.post(b, "/store/carts/"+b.cart+"/line-items/"+b.line, "id", fmt.Sprintf(`{"quantity": %d}`, quantity))
	b.card = "" // A new total ends the payment session.
	return result
}

func (m medusa) prepare(b *buyer) {
	result, _ := m.post(b, "/store/carts/"+b.cart+"/shipping-methods", "id", fmt.Sprintf(`{"option_id": %q}`, m.Shipping))
	b.must("choosing the shipping", result)
	m.useCard(b, true)
}

func (m medusa) useCard(b *buyer, good bool) {
	card := fmt.Sprintf(`{"provider_id": "pp_card_test", "data": {"decline": %t}}`, !good)
	if b.card == card && good {
		return
	}
	_, answer := m.post(b, "/store/payment-collections", "id", fmt.Sprintf(`{"cart_id": %q}`, b.cart))
	result, _ := m.post(b, "/store/payment-collections/"+answer.Field("payment_collection.id")+"/payment-sessions", "id", card)
	b.must("giving a card", result)
	b.card = card
}

func (m medusa) checkOut(b *buyer) string {
	path := "/store/carts/" + b.cart + "/complete"
	if b.door != nil {
		path, _, _ = b.door(path, "")
	}
	result, answer := m.post(b, path, "id", "{}")
	b.order = answer.Field("order.id")
	return result
}

func (m medusa) buy(b *buyer, goodCard bool) string {
	m.useCard(b, goodCard)
	return m.checkOut(b)
}

func (m medusa) cancel(b *buyer, adminURL string) {
	answer := rig.Send(http.MethodPost, adminURL+"/admin/orders/"+b.order+"/cancel?fields=id,status", "", "Authorization: Basic "+m.AdminKey, buyerHeader+": merchant")
	if answer.Field("order.status") != "canceled" {
		b.t.Fatalf("cancelling: %s", answer.Body)
	}
}

func (medusa) isCheckout(request exchange) bool {
	return strings.Contains(request.Request, "/complete?")
}

func medusaSpellings(s *sale) {
	respelled := func(pairs ...string) func(path, body string) (string, string, string) {
		return func(path, body string) (string, string, string) {
			return strings.NewReplacer(pairs...).Replace(path), body, asJSON
		}
	}
	s.tryDoors(respelled("/store/", "/STORE/", "/complete", "/COMPLETE/"), respelled("cart_", "%63art%5F"))
}

func repeatGivesTheSameOrder(s *sale) {
	s.offer(1, 1)
	ann := s.shopper("ann", s.product, 1)
	s.expect("buying", s.buy(ann, true), "ok")
	order := ann.order
	s.expect("repeating", s.checkOut(ann), "ok")
	s.expect("the order", ann.order, order)
	s.stands(0, 1)
	s.cancelAndAwait(ann)
	s.expect("repeating after the cancellation", s.checkOut(ann), "ok")
	s.expect("the order", ann.order, order)
	s.stands(0, 0)
}

func errorCanLeaveAnOrder(s *sale) {
	s.offer(1, 1)
	ann := s.shopper("ann", s.product, 1)
	s.tap.setIntercept(func(request exchange, send func() exchange) exchange {
		if answer := send(); !s.isCheckout(request) {
			return answer
		}
		return exchange{Status: http.StatusBadRequest, Answer: `{"type": "invalid_data"}`}
	})
	s.expect("buying", s.buy(ann, true), "invalid_data")
	s.stands(0, 1)
}

func editAfterDeclineIsReservedAfresh(s *sale) {
	s.offer(2, 2)
	ann := s.shopper("ann", s.product, 1)
	s.expect("the bad card", s.buy(ann, false), s.declined)
	s.stands(1, 0)
	s.expect("changing to 2", s.change(ann, 2), "ok")
	s.expect("the good card", s.buy(ann, true), "ok")
	s.stands(0, 2)
}
