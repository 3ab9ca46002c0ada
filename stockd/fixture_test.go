package stockd

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"stockgate/internal/redispipe"
	"stockgate/internal/testenv"
	"stockgate/stockd/client"
	"stockgate/stockd/ledger"
	"stockgate/stockd/lock"
	"stockgate/stockd/mysql"
	"stockgate/stockd/stock"
	"stockgate/stockd/view"
)

const adminToken, serviceToken = "the admin token", "the service token"

// fixture is a daemon on real Redis and MySQL. Its background work is off until run.
type fixture struct {
	testing.TB
	*Daemon
	books  *ledger.Ledger
	db     *ledger.DB
	dsn    string
	redis  *testenv.RedisServer
	server *httptest.Server
	client *client.Client
	logs   *observer.ObservedLogs
}

func newFixture(tb testing.TB) *fixture { return fixtureWith(tb, ledger.Options{}) }

func fixtureWith(tb testing.TB, options ledger.Options) *fixture {
	tb.Helper()
	dsn, redis := testenv.MySQL(tb), testenv.Redis(tb)
	core, logs := observer.New(zap.InfoLevel)
	log := zap.New(core)
	f := &fixture{TB: tb, dsn: dsn, redis: redis, logs: logs}

	redisClient := must(redispipe.Open(redis.URL, log))(f)
	pipe := must(redispipe.New(redisClient, redispipe.Options{Log: log, Timeout: testenv.Patience}))(f)
	stockView := view.New(pipe, redisClient)
	f.db = must(mysql.Open(tb.Context(), dsn))(f)
	options.View, options.Locks, options.Log = stockView, lock.New(pipe, log), log
	f.books = ledger.New(f.db, options)
	f.Daemon = New(Options{Ledger: f.books, View: stockView, Redis: redisClient, Token: adminToken, ServiceToken: serviceToken, Log: log})
	f.server = httptest.NewServer(f.Handler())
	tb.Cleanup(func() {
		f.server.Close()
		f.books.Close()
		pipe.Close()
		_, _ = f.db.Close(), redisClient.Close()
	})
	f.client = f.clientOf(f.server.URL)
	return f
}

func must[T any](value T, err error) func(testing.TB) T {
	return func(tb testing.TB) T {
		tb.Helper()
		if err != nil {
			tb.Fatal(err)
		}
		return value
	}
}

func (f *fixture) clientOf(urls ...string) *client.Client {
	c := client.New(urls, adminToken, zap.NewNop())
	f.Cleanup(c.Close)
	return c
}

func (f *fixture) run() {
	ctx, stop := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { f.Run(ctx) })
	f.Cleanup(func() { stop(); running.Wait() })
}

// stockUp creates a SKU, and waits until its publish has reached Redis.
func (f *fixture) stockUp(sku string, total int64) {
	f.Helper()
	must(f.client.PutSKUs(f.Context(), []stock.SKUUpdate{{SKU: sku, Total: &total}}, false))(f)
	f.awaitView(sku)
}

func (f *fixture) level(sku string) stock.SKU {
	f.Helper()
	return must(f.sku(f.Context(), sku))(f)
}

func (f *fixture) awaitView(sku string) {
	f.Helper()
	testenv.Eventually(f, "the view of "+sku+" to match the ledger", func() bool {
		level, _, _ := f.view.Level(f.Context(), sku)
		return level == view.LevelOf(f.level(sku))
	})
}

func request(buyer, sku string, quantity int64) stock.Request {
	return stock.Request{ID: stock.NewID(), Buyer: buyer, Items: []stock.Item{{SKU: sku, Quantity: quantity}}}
}

type answer struct {
	status int
	header http.Header
	body   string
}

func (a answer) field(path string) string { return gjson.Get(a.body, path).String() }

// newRequest takes a call written as "METHOD /path".
func (f *fixture) newRequest(token, call, body string) *http.Request {
	f.Helper()
	method, path, _ := strings.Cut(call, " ")
	r := must(http.NewRequestWithContext(f.Context(), method, f.server.URL+path, strings.NewReader(body)))(f)
	r.Header.Set("Authorization", "Bearer "+token)
	return r
}

func (f *fixture) send(r *http.Request) answer {
	f.Helper()
	response, err := f.server.Client().Do(r)
	if err != nil {
		f.Fatal(err)
	}
	defer response.Body.Close()
	return answer{response.StatusCode, response.Header, string(must(io.ReadAll(response.Body))(f))}
}

// expect makes an admin's call, and checks the status and any "path=value" of the body.
func (f *fixture) expect(call, body string, status int, fields ...string) answer {
	f.Helper()
	got := f.send(f.newRequest(adminToken, call, body))
	f.check(call, got, status, fields...)
	return got
}

func (f *fixture) check(call string, got answer, status int, fields ...string) {
	f.Helper()
	if got.status != status {
		f.Errorf("%s: got %d, want %d: %s", call, got.status, status, got.body)
		return
	}
	for _, field := range fields {
		if path, want, _ := strings.Cut(field, "="); got.field(path) != want {
			f.Errorf("%s: want %s in %s", call, field, got.body)
		}
	}
}
