package gateway

import (
	"context"
	"errors"
	"net/netip"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/goccy/go-yaml"
	"github.com/valyala/fasthttp"
	"go.uber.org/zap"

	"stockgate/gateway/lists"
	"stockgate/internal/redispipe"
	"stockgate/internal/testenv"
	"stockgate/limiter"
	"stockgate/stockd"
	"stockgate/stockd/ledger"
	"stockgate/stockd/mysql"
	"stockgate/stockd/queue"
	"stockgate/stockd/stock"
	"stockgate/stockd/view"
)

const faultRoutes = `
upstream: http://127.0.0.1:1
trusted_proxies: [127.0.0.1]
identity: {user: {header: X-User}}
routes:
  - {name: hold, match: POST /hold, reserve: {sku: "query:sku", then: respond}}
  - {name: order, match: POST /order, reserve: {sku: "query:sku", then: forward, outcome: [{status: 200, is: sold}]}}
`

// faultyLedger is a real ledger whose answers can be delayed or lost.
type faultyLedger struct {
	*ledger.Ledger
	afterReserve  func() error
	afterSnapshot func()
}

func (l *faultyLedger) Reserve(ctx context.Context, request stock.Request) (stock.Result, error) {
	result, err := l.Ledger.Reserve(ctx, request)
	if err == nil && l.afterReserve != nil {
		err = l.afterReserve()
	}
	return result, err
}

func (l *faultyLedger) Snapshot(ctx context.Context, sku string, knownVersion int64) (stock.Snapshot, error) {
	if l.afterSnapshot != nil {
		defer l.afterSnapshot()
	}
	return l.Ledger.Snapshot(ctx, sku, knownVersion)
}

// faultSite is a gateway that sells one unit of A. Its shelf is never renewed,
// so a test stays in the moment between two renewals.
type faultSite struct {
	*testing.T
	gateway *Gateway
	books   *faultyLedger
	view    *view.View
	daemon  *stockd.Daemon
}

func newFaultSite(t *testing.T, terms stock.SKUUpdate) *faultSite {
	t.Parallel()
	s, log := &faultSite{T: t}, zap.NewNop()
	client := testenv.Redis(t).Client()
	pipe, err := redispipe.New(client, redispipe.Options{Log: log, Timeout: testenv.Patience})
	s.ok(err)
	t.Cleanup(pipe.Close)
	db, err := mysql.Open(t.Context(), testenv.MySQL(t))
	s.ok(err)
	s.view = view.New(pipe, client)
	// The ledger's clock stands still, so that a purchase is in time on any machine.
	start := time.Now()
	s.books = &faultyLedger{Ledger: ledger.New(db, ledger.Options{View: s.view, Now: func() time.Time { return start }})}
	s.daemon = stockd.New(stockd.Options{Ledger: s.books.Ledger, View: s.view, Redis: client, Log: log})
	t.Cleanup(func() { s.books.Close(); _ = db.Close() })

	terms.SKU, terms.Total = "A", new(int64(1))
	_, err = s.books.PutSKUs(t.Context(), []stock.SKUUpdate{terms}, false)
	s.ok(err)
	var config Config
	s.ok(yaml.Unmarshal([]byte(faultRoutes), &config))
	s.gateway, err = New(&config, Deps{
		Limiter: limiter.New(pipe, log), Redis: pipe, Lists: lists.InRedis(pipe, log),
		Ledger: s.books, View: s.view, Queue: queue.New(pipe, s.view, s.books),
		Secret: []byte("a secret of thirty-two characters"), Log: log,
	})
	s.ok(err)
	t.Cleanup(func() { s.gateway.Close(t.Context()) })
	s.ok(s.gateway.Refresh(t.Context()))
	return s
}

func (s *faultSite) ok(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func purchaseOfA(path, user string) Input {
	request := new(fasthttp.Request)
	request.Header.SetMethod(fasthttp.MethodPost)
	request.SetRequestURI(path + "?sku=A")
	request.Header.Set("X-User", user)
	return Input{Request: request, Peer: netip.MustParseAddr("127.0.0.1")}
}

func (s *faultSite) hold(user string, status int) {
	s.Helper()
	var response fasthttp.Response
	s.gateway.Decide(purchaseOfA("/hold", user), &response)
	if response.StatusCode() != status {
		s.Fatalf("%s got %d %s; want %d", user, response.StatusCode(), response.Body(), status)
	}
}

func (s *faultSite) levelOfA() stock.Level {
	skus, err := s.books.SKUs(s.Context(), "A")
	s.ok(err)
	return skus[0].Level
}

func (s *faultSite) awaitSoldOutInRedis() {
	testenv.Eventually(s, "Redis to hear of the last unit", func() bool {
		level, known, _ := s.view.Level(s.Context(), "A")
		return known && level.Available == 0
	})
}

func requestForA(buyer string) stock.Request {
	return stock.Request{ID: stock.NewID(), Buyer: buyer, Items: []stock.Item{{SKU: "A", Quantity: 1}}}
}

var errAnswerLost = errors.New("the answer was lost")

func TestALastMomentWinnerIsNotToldEnded(t *testing.T) {
	s := newFaultSite(t, stock.SKUUpdate{})
	end := time.Now().Add(3 * time.Second)
	_, err := s.books.PutSKUs(t.Context(), []stock.SKUUpdate{{SKU: "A", WindowUpdate: stock.WindowUpdate{EndsAt: &end}}}, false)
	s.ok(err)
	s.books.afterSnapshot = sync.OnceFunc(func() {
		_, err := s.books.Reserve(t.Context(), requestForA("ann"))
		s.ok(err)
		time.Sleep(time.Until(end))
	})
	_, err = s.gateway.shelf.Fetch(s.gateway.shelf.Products()["A"], 0)
	s.ok(err)

	s.hold("ann", fasthttp.StatusOK)
	s.hold("bob", fasthttp.StatusForbidden)
}

func TestAWinnerIsNotJudgedByASnapshotThatWasOnItsWay(t *testing.T) {
	s := newFaultSite(t, stock.SKUUpdate{})
	first := requestForA("bob")
	_, err := s.books.Reserve(t.Context(), first)
	s.ok(err)

	var delayed atomic.Bool
	read, arrive := make(chan struct{}), make(chan struct{})
	s.books.afterSnapshot = func() {
		if !delayed.Swap(true) {
			close(read)
			<-arrive
		}
	}
	go func() { _, _ = s.gateway.shelf.Fetch(s.gateway.shelf.Products()["A"], 0) }()
	<-read
	_, err = s.books.Change(t.Context(), stock.Change{ID: first.ID, Action: stock.Release})
	s.ok(err)
	_, err = s.books.Reserve(t.Context(), requestForA("ann"))
	s.ok(err)
	testenv.Eventually(t, "Redis to hear of the winner", func() bool {
		level, _, _ := s.view.Level(t.Context(), "A")
		return level.Version == s.levelOfA().Version
	})

	time.AfterFunc(300*time.Millisecond, func() { close(arrive) })
	s.hold("ann", fasthttp.StatusOK)
}

func TestTheQueueDoesNotRefuseAPurchaseThatMayHaveCommitted(t *testing.T) {
	s := newFaultSite(t, stock.SKUUpdate{Mode: new(stock.Fallback)})
	s.books.afterReserve = func() error {
		s.awaitSoldOutInRedis()
		return errAnswerLost
	}
	s.hold("ann", fasthttp.StatusServiceUnavailable)
	if held := s.levelOfA().Held; held != 1 {
		t.Errorf("%d are held; want 1", held)
	}
}

func TestAWinnerReachesTheLedgerWhileTheQueueLags(t *testing.T) {
	s := newFaultSite(t, stock.SKUUpdate{Mode: new(stock.Queued)})
	var draining sync.WaitGroup
	t.Cleanup(draining.Wait)
	draining.Go(func() { s.daemon.Run(t.Context()) })
	s.hold("ann", fasthttp.StatusAccepted)
	testenv.Eventually(t, "the queue to drain", func() bool { return s.daemon.Stats().Queue.Granted > 0 })

	s.gateway.queueing.awayUntil.Store(time.Now().Add(time.Hour).UnixNano())
	s.hold("ann", fasthttp.StatusOK)
}

func TestAnAttemptWhoseAnswerIsLostIsUndone(t *testing.T) {
	s := newFaultSite(t, stock.SKUUpdate{})
	s.books.afterReserve = func() error { return errAnswerLost }
	if verdict := s.gateway.Decide(purchaseOfA("/order", "ann"), new(fasthttp.Response)); verdict.Refusal != stock.Unavailable {
		t.Fatalf("got %+v", verdict)
	}
	testenv.Eventually(t, "the unit to come back", func() bool { return s.levelOfA().Available == 1 })
}

func TestALostAttemptIsUndoneOnACartThatChangedHands(t *testing.T) {
	s := newFaultSite(t, stock.SKUUpdate{})
	asGuest, signedIn := requestForA("device:1"), requestForA("ann")
	asGuest.Cart, signedIn.Cart = "cart", "cart"
	signedIn.Attempt = stock.Attempt{ID: signedIn.ID, Deadline: time.Now().Add(time.Hour)}
	held, err := s.books.Reserve(t.Context(), asGuest)
	s.ok(err)
	ordered, err := s.books.Reserve(t.Context(), signedIn)
	if s.ok(err); ordered.Reservation.State != stock.Ordered {
		t.Fatalf("got %+v", ordered)
	}

	s.gateway.undoIfCommitted(signedIn, held.Reservation)
	testenv.Eventually(t, "the cart to be held again", func() bool {
		now, _ := s.books.Get(t.Context(), asGuest.ID)
		return now.State == stock.Held
	})
}

func TestADryRunForwardsTheHolderOfAUnit(t *testing.T) {
	s := newFaultSite(t, stock.SKUUpdate{})
	s.hold("ann", fasthttp.StatusCreated)
	if explained := s.gateway.Explain(purchaseOfA("/order", "ann")); explained.Verdict != string(forwarded) {
		t.Errorf("got %+v", explained)
	}
}

func TestCleanupsNeitherFloodTheLedgerNorCrowdOutOutcomes(t *testing.T) {
	r := newReports(zap.NewNop())
	var asking atomic.Int64
	back := make(chan struct{})
	for range maxReports {
		r.later(func(context.Context) error {
			asking.Add(1)
			<-back
			return nil
		})
	}
	var tries atomic.Int64
	r.send(func(context.Context) error {
		if tries.Add(1) < 3 {
			return errAnswerLost
		}
		return nil
	})
	testenv.Eventually(t, "the outcome to be heard", func() bool { return tries.Load() == 3 && asking.Load() >= parallelCleanups })
	if got := asking.Load(); got != parallelCleanups {
		t.Errorf("%d cleanups ask the ledger at once; want %d", got, parallelCleanups)
	}
	close(back)
	r.close(t.Context())
	if got := asking.Load(); got != maxReports {
		t.Errorf("%d cleanups ran; want %d", got, maxReports)
	}
}
