package room

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path"
	"testing"

	"stockgate/bench/rig"
)

const cartRoutes = `
waiting_rooms: {drop: {skus: [shoe], admit: 100/s}}
cart: {lookup: "/carts/{path:id}", key: "json:id", sku: "json:lines[].product", quantity: "json:lines[].quantity"}
routes:
  - {name: add, match: "POST /carts/{id}/lines", waiting_room: drop, cart: {step: add, sku: "query:sku"}}
  - {name: pay, match: "POST /carts/{id}/pay", waiting_room: drop, cart: {step: reserve, outcome: [{status: 200, is: sold}]}}
`

func TestOneTurnCoversACartFromAddingToPaying(t *testing.T) {
	t.Parallel()
	// Every cart has a shoe, however it got there.
	shop := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"id": %q, "lines": [{"product": "shoe", "quantity": 1}]}`, path.Base(r.URL.Path))
	}))
	t.Cleanup(shop.Close)
	s := &sale{t: t, Node: rig.Gateway(t, rig.Config{Upstream: shop.URL, YAML: cartRoutes})}
	s.PutSKU("shoe", `{"total": 1}`)

	expect(t, s.buyAtTurn("/carts/a/lines?sku=shoe", "ann"), "200")
	expect(t, rig.Buy(s.URL+"/carts/b/lines?sku=hat", "bob"), "200")
	expect(t, rig.Buy(s.URL+"/carts/b/lines?sku=shoe", "bob"), "403 waiting")
	expect(t, rig.Buy(s.URL+"/carts/b/pay", "bob"), "403 waiting")
	expect(t, rig.Buy(s.URL+"/carts/a/pay", "ann"), "200")
	if level := s.Level("shoe"); level.Sold != 1 {
		t.Errorf("the stock is %+v", level)
	}
}
