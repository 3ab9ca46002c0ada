package sidecar

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path"
	"testing"

	"stockgate/bench/rig"
)

const webhookSecret = "a-webhook-secret-for-loopback-tests"

const cartRules = `
trusted_proxies: [127.0.0.1]
identity: {user: {jwt: {secret: ` + jwtSecret + `}}}
cart:
  lookup: /carts/{path:id}
  key: json:id
  sku: json:lines[].product
  quantity: json:lines[].quantity
  verify:
    lookup: /carts/{cart}
    outcome: [{json: {id: declined}, is: failed}, {json: {id: accepted}, is: ordered}]
routes:
  - {name: checkout, match: "POST /carts/{id}", cart: reserve}
settle:
  webhooks:
    - name: shop
      secret: ` + webhookSecret + `
      signature: {header: X-Signature}
      order: {cart: "json:cart", status: "json:status", paid: paid}
`

func TestACartIsVerifiedAndSettledThroughEachPlugin(t *testing.T) {
	t.Parallel()
	// Every cart has a shoe, and its name tells verify what became of it.
	shop := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"id": %q, "lines": [{"product": "shoe", "quantity": 1}]}`, path.Base(r.URL.Path))
	}))
	t.Cleanup(shop.Close)
	for _, kind := range rig.ProxyKinds {
		if !kind.Plugin {
			continue
		}
		t.Run(kind.Name, func(t *testing.T) {
			t.Parallel()
			gate := startSidecar(t, rig.Config{Upstream: shop.URL}, cartRules)
			url := kind.Start(t, rig.ProxyConfig{Shop: shop.Listener.Addr().String(), Sidecar: gate.addr}).URL
			gate.PutSKU("shoe", `{"total": 1}`)
			checkOut := func(cart string) rig.Answer {
				return rig.Persist(func() rig.Answer { return rig.Send(http.MethodPost, url+"/carts/"+cart, "", bearer(cart)) })
			}
			expect(t, "a checkout that fails", checkOut("declined"), "200")
			gate.awaitLevel("shoe", rig.Level{Total: 1, Available: 1})
			expect(t, "a checkout", checkOut("accepted"), "200")
			expect(t, "another cart", checkOut("late"), "409 sold_out")

			const paid = `{"cart": "accepted", "status": "paid"}`
			mac := hmac.New(sha256.New, []byte(webhookSecret))
			mac.Write([]byte(paid))
			tell := func(signature []byte) rig.Answer {
				return rig.Send(http.MethodPost, url+"/.stockgate/webhooks/shop", paid, jsonType, fmt.Sprintf("X-Signature: %x", signature))
			}
			expect(t, "a wrong signature", tell(make([]byte, sha256.Size)), "401 bad_signature")
			expect(t, "the payment", tell(mac.Sum(nil)), "200")
			gate.awaitLevel("shoe", rig.Level{Total: 1, Sold: 1})
			gate.Audit()
		})
	}
}
