package node

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest"

	"stockgate/internal/config"
	"stockgate/internal/testenv"
	"stockgate/stockd/outbox"
	"stockgate/stockd/stock"
)

var admin = config.Admin{Listen: "127.0.0.1:0", Token: "admin", ServiceToken: "service"}

func start(t *testing.T, cfg config.Common, prepare ...func(*Node)) *Node {
	t.Helper()
	n, err := New(t.Context(), &cfg, Stores{}, zap.NewNop())
	if err != nil {
		t.Fatal(err)
	}
	for _, step := range prepare {
		step(n)
	}
	n.Start()
	t.Cleanup(func() {
		if err := n.Close(); err != nil {
			t.Error(err)
		}
	})
	testenv.Eventually(t, "/readyz", func() bool { status, _ := call(t, n, "GET /readyz", "", ""); return status == http.StatusOK })
	return n
}

func call(t *testing.T, n *Node, line, token, body string) (int, string) {
	t.Helper()
	method, path, _ := strings.Cut(line, " ")
	request, _ := http.NewRequestWithContext(t.Context(), method, "http://"+n.Addr().String()+path, strings.NewReader(body))
	request.Header.Set("Authorization", "Bearer "+token)
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	answer, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(answer)
}

func expect(t *testing.T, n *Node, line, token, body string, wantStatus int, wantText string) {
	t.Helper()
	if status, answer := call(t, n, line, token, body); status != wantStatus || !strings.Contains(answer, wantText) {
		t.Errorf("%s: got %d %s, want %d with %s", line, status, answer, wantStatus, wantText)
	}
}

// totals records what the ledger holds each time that the hook runs.
type totals struct {
	mu   sync.Mutex
	seen []int64
}

func (s *totals) watch(n *Node) {
	n.AfterChange(func(ctx context.Context) {
		skus, _ := n.Ledger.SKUs(ctx)
		s.mu.Lock()
		defer s.mu.Unlock()
		for _, sku := range skus {
			s.seen = append(s.seen, sku.Available)
		}
	})
}

func TestTheHookRunsBetweenAChangeAndItsAnswer(t *testing.T) {
	for _, relayed := range []bool{false, true} {
		t.Run(fmt.Sprint("relayed=", relayed), func(t *testing.T) {
			cfg := config.Common{Redis: testenv.Redis(t).URL, MySQL: testenv.MySQL(t), Admin: admin}
			if relayed {
				cfg.Stockd = []string{"http://" + testenv.FreeAddr(t), "http://" + start(t, cfg).Addr().String() + "/"}
			}
			var hook totals
			n := start(t, cfg, hook.watch)

			expect(t, n, "PUT /v1/skus/a%2Fb", "admin", `{"total": 5}`, 200, `"a/b"`)
			expect(t, n, "PUT /v1/skus/a%2Fb", "service", `{"total": 6}`, 403, "forbidden")
			expect(t, n, "PUT /v1/skus/a%2Fb", "", `{"total": 6}`, 401, "unauthorized")
			expect(t, n, "PUT /v1/skus/a%2Fb", "admin", `{"total": -1}`, 400, "bad_request")
			expect(t, n, "GET /v1/skus?sku=a%2Fb", "service", "", 200, `"a/b"`)
			id := stock.NewID()
			result, err := n.Ledger.Reserve(t.Context(), stock.Request{ID: id, Buyer: "ann", Items: []stock.Item{{SKU: "a/b", Quantity: 1}}})
			if err != nil || result.Refusal != nil {
				t.Fatal(result.Refusal, err)
			}
			expect(t, n, "POST /v1/skus/a%2Fb/add", "admin", `{"id": "1", "quantity": 3}`, 200, "")
			expect(t, n, "POST /v1/reservations/"+id+"/order", "service", "", 200, "ordered")
			expect(t, n, "POST /v1/reservations/"+id+"/release", "service", "", 200, "released")

			hook.mu.Lock()
			defer hook.mu.Unlock()
			if !slices.Equal(hook.seen, []int64{5, 7, 8}) {
				t.Errorf("the hook saw %v", hook.seen)
			}
		})
	}
}

func TestWithNoStockdTheRelaySaysThatNothingChanged(t *testing.T) {
	n := start(t, config.Common{Redis: "redis://" + testenv.FreeAddr(t), Stockd: []string{"http://" + testenv.FreeAddr(t)}, Admin: admin})
	expect(t, n, "PUT /v1/skus/a", "admin", `{"total": 5}`, 503, `"code":"unavailable"`)
}

func TestRedisAloneHasNoLedger(t *testing.T) {
	n := start(t, config.Common{Redis: testenv.Redis(t).URL, Admin: admin})
	if n.Ledger != nil {
		t.Errorf("the ledger is %T", n.Ledger)
	}
	expect(t, n, "GET /v1/skus", "admin", "", 404, "")
	expect(t, n, "GET /healthz", "", "", 200, "ok")
}

func TestEventsReachTheShopAndTheMetrics(t *testing.T) {
	shop := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer shop.Close()
	n := start(t, config.Common{
		Redis: testenv.Redis(t).URL, MySQL: testenv.MariaDB(t), Admin: admin,
		Events: outbox.Config{Webhook: &outbox.WebhookConfig{URL: shop.URL, Secret: strings.Repeat("A", 32)}},
	})
	expect(t, n, "PUT /v1/skus/a", "admin", `{"total": 5}`, 200, "")
	expect(t, n, "POST /v1/reservations", "service", `{"buyer": "ann", "items": [{"sku": "a", "quantity": 1}]}`, 201, "held")
	testenv.Eventually(t, "the delivery in /metrics", func() bool {
		_, metrics := call(t, n, "GET /metrics", "", "")
		return strings.Contains(metrics, "\nstockgate_events_delivered_total 1\n") && strings.Contains(metrics, "\nstockgate_redis_up 1\n")
	})
}

func TestAFloodOfOneMessageIsCut(t *testing.T) {
	var out zaptest.Buffer
	n := &Node{Log: newLogger(config.Log{Level: "info", Format: "json"}, &out)}
	server := n.stdLog("from net/http")
	for i := range 1000 {
		n.Log.Debug("too fine")
		server.Printf("connection %d failed", i)
	}
	n.Log.Info("something else")
	if lines := out.Lines(); len(lines) > 3*logBurst || strings.Contains(out.String(), "too fine") || !strings.Contains(lines[len(lines)-1], "something else") {
		t.Errorf("%d lines:\n%.2000s", len(lines), &out)
	}
}
