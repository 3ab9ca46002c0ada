package shops

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/golang-jwt/jwt/v5"

	"stockgate/bench/rig"
)

const (
	springSecret = "the-key-of-a-shop-that-runs-on-loopback-for-the-length-of-a-test"
	firstOrderID = 1893456789012345678
)

// springShop is the API that configs/spring.yaml describes, with no stock check.
// A user's name says how their order goes wrong.
type springShop struct {
	mu     sync.Mutex
	orders map[string]int // by user and product
}

func (s *springShop) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var claims jwt.RegisteredClaims
	token := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
	if _, err := jwt.ParseWithClaims(token, &claims, func(*jwt.Token) (any, error) { return []byte(springSecret), nil }); err != nil {
		w.WriteHeader(http.StatusUnauthorized)
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	user, ordering := claims.Subject, r.Method == http.MethodPost
	key := user + " " + r.FormValue("skuCode")
	if ordering && user != "banned" && user != "fails-early" {
		s.orders[key] = firstOrderID + len(s.orders)
	}
	switch {
	case ordering && user == "banned":
		fmt.Fprint(w, `{"code": 403, "message": "no"}`)
	case ordering && strings.HasPrefix(user, "fails"):
		fmt.Fprint(w, `{"code": 500, "message": "system error"}`)
	case s.orders[key] == 0:
		fmt.Fprint(w, `{"code": 200, "data": null}`)
	default:
		fmt.Fprintf(w, `{"code": 200, "data": {"orderId": %d}}`, s.orders[key])
	}
}

func (s *springShop) count() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.orders)
}

func TestSpring(t *testing.T) {
	t.Parallel()
	shop := &springShop{orders: map[string]int{}}
	server := httptest.NewServer(shop)
	defer server.Close()
	gateway := rig.Gateway(t, rig.Config{
		Upstream: server.URL, Identity: behindProxy, YAML: configOf(t, "spring", map[string]string{"SHOP_JWT_SECRET": springSecret}),
	})
	gateway.PutSKU("1001", `{"total": 20}`)
	buy := func(user, query, form string) rig.Answer {
		token, _ := jwt.NewWithClaims(jwt.SigningMethodHS512, jwt.RegisteredClaims{Subject: user}).SignedString([]byte(springSecret))
		return rig.Send(http.MethodPost, gateway.URL+"/api/seckill"+query, form,
			"Authorization: Bearer "+token, "Content-Type: application/x-www-form-urlencoded")
	}

	for _, step := range []struct {
		user, query, form, want string
		sold                    int
	}{
		{"", "?skuCode=1001", "", "200 401", 0},
		{"banned", "?skuCode=1001", "", "200 403", 0},
		{"fails-early", "?skuCode=1001", "", "200 500", 0},
		{"fails-late", "?skuCode=1001", "", "200 500", 1},
		{"ann", "", "skuCode=1001", "200 200", 2},
		{"ann", "?skuCode=1001", "", "200 409", 2},
		{"bob", "?skuCode=1001&quantity=2", "", "200 409", 2},
		{"bob", "?skuCode=7", "skuCode=1001", "200 400", 2},
		{"bob", "?skuCode=7", "", "200 200", 2},
	} {
		got := buy(step.user, step.query, step.form).Kind()
		if level := gateway.Level("1001"); got != step.want || level.Sold != step.sold || level.Held != 0 {
			t.Fatalf("%+v: got %s and %+v", step, got, level)
		}
	}
	if got := gateway.MustCall(http.MethodGet, "/v1/reservations?buyer=fails-late", "").Field("reservations.0.order_id"); got != strconv.Itoa(firstOrderID) {
		t.Errorf("the lookup's order id was stored as %q", got)
	}

	tally := rig.Tally(rig.Crowd(100, func(i int) rig.Answer {
		answer := buy("buyer"+strconv.Itoa(i), "?skuCode=1001", "")
		for try := 0; answer.Kind() == "200 503" && try < 4; try++ {
			answer = buy("buyer"+strconv.Itoa(i), "?skuCode=1001", "")
		}
		return answer
	}))
	// One of the shop's orders is for the product outside the sale.
	if tally["200 200"] != 18 || tally["200 409"] != 82 || shop.count() != 21 {
		t.Errorf("the crowd got %v, and the shop has %d orders", tally, shop.count())
	}
	gateway.Audit()
}
