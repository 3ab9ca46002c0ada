package outbox

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"stockgate/internal/pace"
	"stockgate/internal/testenv"
	"stockgate/stockd/ledger"
	"stockgate/stockd/mysql"
	"stockgate/stockd/sqlite"
	"stockgate/stockd/stock"
)

const secret = "whsec_dGhpcyBzZWNyZXQgaXMgZm9yIHRoZSB0ZXN0cyE="

var life = []stock.EventType{stock.EventHeld, stock.EventOrdered, stock.EventSold}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func openLedger(tb testing.TB, store string) *ledger.Ledger {
	var db *ledger.DB
	switch store {
	case "MySQL":
		db = must(mysql.Open(tb.Context(), testenv.MySQL(tb)))
	case "MariaDB":
		db = must(mysql.Open(tb.Context(), testenv.MariaDB(tb)))
	default:
		db = must(sqlite.Open(tb.Context(), filepath.Join(tb.TempDir(), "ledger.db")))
	}
	l := ledger.New(db, ledger.Options{Log: zap.NewNop(), Events: true})
	tb.Cleanup(func() { l.Close(); _ = db.Close() })
	must(l.PutSKUs(tb.Context(), []stock.SKUUpdate{{SKU: "a", Total: new(int64(1e9))}}, false))
	return l
}

// buy makes count reservations and applies the actions to each.
func buy(tb testing.TB, l *ledger.Ledger, count int, actions ...stock.Action) {
	var buyers errgroup.Group
	buyers.SetLimit(500)
	for range count {
		buyers.Go(func() error {
			id := stock.NewID()
			result, err := l.Reserve(tb.Context(), stock.Request{ID: id, Buyer: id, Items: []stock.Item{{SKU: "a", Quantity: 1}}})
			for _, action := range actions {
				if err == nil && result.Refusal == nil {
					result, err = l.Change(tb.Context(), stock.Change{ID: id, Action: action})
				}
			}
			if result.Refusal != nil {
				return result.Refusal
			}
			return err
		})
	}
	if err := buyers.Wait(); err != nil {
		tb.Fatal(err)
	}
}

// start runs a relay with short waits until the test ends.
func start(tb testing.TB, relay *Relay) {
	relay.firstRetry = 5 * time.Millisecond
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { relay.Run(ctx) })
	tb.Cleanup(func() { cancel(); running.Wait() })
}

func awaitBacklog(tb testing.TB, l *ledger.Ledger, pending, dead int64) {
	tb.Helper()
	testenv.Eventually(tb, fmt.Sprintf("%d pending and %d dead events", pending, dead), func() bool {
		gotPending, gotDead, err := l.EventBacklog(tb.Context())
		return err == nil && gotPending == pending && gotDead == dead
	})
}

// received is what a shop has accepted, by reservation.
type received struct {
	mu     sync.Mutex
	events map[string][]stock.EventType
}

func (r *received) add(body []byte) {
	var event stock.Event
	must(0, json.Unmarshal(body, &event))
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.events == nil {
		r.events = map[string][]stock.EventType{}
	}
	r.events[event.Reservation.ID] = append(r.events[event.Reservation.ID], event.Type)
}

func (r *received) check(t *testing.T, reservations int) {
	t.Helper()
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.events) != reservations {
		t.Errorf("heard of %d reservations, want %d", len(r.events), reservations)
	}
	for id, types := range r.events {
		if !slices.Equal(types, life) {
			t.Errorf("%s: got %v", id, types)
		}
	}
}

// shop verifies each signature with the standard's own library, then accepts
// the event unless refuse has answered.
func shop(t *testing.T, got *received, refuse func(http.ResponseWriter, *http.Request) bool) *WebhookConfig {
	verifier := must(webhooks.NewWebhook(secret))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if err := verifier.Verify(body, r.Header); err != nil {
			t.Errorf("%s %s: %v", r.Method, r.URL, err)
		}
		if !refuse(w, r) {
			got.add(body)
		}
	}))
	t.Cleanup(server.Close)
	return &WebhookConfig{URL: server.URL, Secret: secret}
}

func TestTwoRelaysKeepEachReservationInOrderThroughFailures(t *testing.T) {
	for _, store := range []string{"MySQL", "MariaDB", "SQLite"} {
		t.Run(store, func(t *testing.T) {
			t.Parallel()
			l := openLedger(t, store)
			var (
				got   received
				calls atomic.Int64
			)
			hook := shop(t, &got, func(w http.ResponseWriter, _ *http.Request) bool {
				switch calls.Add(1) % 10 {
				case 0:
					panic(http.ErrAbortHandler)
				case 5:
					w.WriteHeader(http.StatusServiceUnavailable)
					return true
				}
				return false
			})
			for range 2 {
				start(t, must(New(Config{Webhook: hook}, l, nil, zap.NewNop())))
			}
			buy(t, l, 100, stock.Order, stock.Confirm)
			awaitBacklog(t, l, 0, 0)
			got.check(t, 100)
		})
	}
}

func TestADeadLetterHoldsBackItsReservationUntilItIsReplayed(t *testing.T) {
	l := openLedger(t, "MySQL")
	var (
		got     received
		mended  atomic.Bool
		refused atomic.Int64
	)
	hook := shop(t, &got, func(w http.ResponseWriter, r *http.Request) bool {
		if mended.Load() {
			return false
		}
		refused.Add(1)
		http.Redirect(w, r, "/login", http.StatusFound)
		return true
	})
	hook.Attempts = 3
	relay := must(New(Config{Webhook: hook}, l, nil, zap.NewNop()))
	buy(t, l, 1, stock.Order, stock.Confirm)
	start(t, relay)
	awaitBacklog(t, l, 2, 1)
	dead := must(l.DeadEvents(t.Context(), "", 10)).Deliveries[0]
	if refused.Load() != 3 || dead.Event.Type != stock.EventHeld || dead.LastError != "the receiver answered 302 Found" {
		t.Errorf("after %d tries: %+v", refused.Load(), dead)
	}

	mended.Store(true)
	must(l.ReplayEvents(t.Context()))
	testenv.Eventually(t, "the counts", func() bool { return relay.Stats() == Stats{Delivered: 3, Failed: 3, Buried: 1} })
	got.check(t, 1)
}

func TestStoppingRecordsTheDeliveryInFlight(t *testing.T) {
	l := openLedger(t, "SQLite")
	arrived, answer := make(chan struct{}), make(chan struct{})
	hook := shop(t, new(received), func(http.ResponseWriter, *http.Request) bool {
		close(arrived)
		<-answer
		return false
	})
	buy(t, l, 1)
	ctx, cancel := context.WithCancel(t.Context())
	go func() { <-arrived; cancel(); close(answer) }()
	must(New(Config{Webhook: hook}, l, nil, zap.NewNop())).Run(ctx)
	if pending, _, err := l.EventBacklog(t.Context()); err != nil || pending != 0 {
		t.Errorf("%d pending, %v", pending, err)
	}
}

func TestADeliveryThatHangsHoldsUpNoOther(t *testing.T) {
	l := openLedger(t, "SQLite")
	var calls atomic.Int64
	answer := make(chan struct{})
	defer close(answer)
	hook := shop(t, new(received), func(http.ResponseWriter, *http.Request) bool {
		if calls.Add(1) == 1 {
			<-answer
		}
		return false
	})
	hook.Timeout = maxTimeout
	relay := must(New(Config{Webhook: hook}, l, nil, zap.NewNop()))
	buy(t, l, 50, stock.Order, stock.Confirm)
	start(t, relay)
	testenv.Eventually(t, "the other reservations", func() bool { return relay.Stats() == Stats{Delivered: 49 * 3} })
}

func TestFailuresOfAWebhook(t *testing.T) {
	post := func(cfg *WebhookConfig) error {
		return must(newWebhook(*cfg)).post(t.Context(), stock.Event{ID: "1"})
	}
	down := post(&WebhookConfig{URL: "http://" + testenv.FreeAddr(t) + "/hook?key=hunter2", Secret: secret})
	if down == nil || strings.Contains(down.Error(), "hunter2") {
		t.Errorf("a receiver that is down gave %v", down)
	}
	hung := shop(t, new(received), func(_ http.ResponseWriter, r *http.Request) bool { <-r.Context().Done(); return true })
	hung.Timeout = 200 * time.Millisecond
	if err := post(hung); err == nil {
		t.Error("no answer counted as a delivery")
	}
}

func TestRetryAfterPutsOffTheNextTry(t *testing.T) {
	l := openLedger(t, "SQLite")
	tries := make(chan time.Time, 10)
	hook := shop(t, new(received), func(w http.ResponseWriter, _ *http.Request) bool {
		tries <- time.Now()
		w.Header().Set("Retry-After", "1")
		w.WriteHeader(http.StatusTooManyRequests)
		return true
	})
	buy(t, l, 1)
	start(t, must(New(Config{Webhook: hook}, l, nil, zap.NewNop())))
	first, second := <-tries, <-tries
	if gap := second.Sub(first); gap < 990*time.Millisecond {
		t.Errorf("tried again after %s", gap)
	}
}

func TestTheDefaultAttemptsLastAboutADay(t *testing.T) {
	var total time.Duration
	for failures := range defaultAttempts - 1 {
		total += pace.Backoff(firstRetry, lastRetry, failures)
	}
	if total < 19*time.Hour || total > 25*time.Hour || pace.Backoff(firstRetry, lastRetry, maxAttempts) < lastRetry*4/5 {
		t.Errorf("the waits add up to %s", total)
	}
}

func TestEventsWaitForRedisAndReachTheStreamInOrder(t *testing.T) {
	l, server := openLedger(t, "MySQL"), testenv.Redis(t)
	client := server.Client()
	server.Stop()
	relay := must(New(Config{Stream: "shop:events"}, l, client, zap.NewNop()))
	buy(t, l, 20, stock.Order, stock.Confirm)
	start(t, relay)
	testenv.Eventually(t, "a failure", func() bool { return relay.Stats().Failed > 0 })
	server.Start()
	awaitBacklog(t, l, 0, 0)

	var got received
	for _, entry := range must(client.XRange(t.Context(), "shop:events", "-", "+").Result()) {
		body := entry.Values["event"].(string)
		if !strings.HasPrefix(body, fmt.Sprintf(`{"id":"%s","type":"%s"`, entry.Values["id"], entry.Values["type"])) {
			t.Errorf("the fields disagree: %v", entry.Values)
		}
		got.add([]byte(body))
	}
	got.check(t, 20)
}

func BenchmarkRelay(b *testing.B) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer server.Close()
	for name, cfg := range map[string]Config{"webhook": {Webhook: &WebhookConfig{URL: server.URL, Secret: secret}}, "stream": {Stream: "events"}} {
		b.Run(name, func(b *testing.B) {
			l := openLedger(b, "MySQL")
			relay := must(New(cfg, l, testenv.Redis(b).Client(), zap.NewNop()))
			buy(b, l, b.N)
			b.ResetTimer()
			start(b, relay)
			testenv.Eventually(b, "every event", func() bool { return relay.Stats().Delivered == int64(b.N) })
			b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "events/s")
		})
	}
}
