package ledger_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	driver "github.com/go-sql-driver/mysql"

	"stockgate/internal/testenv"
	"stockgate/stockd/ledger"
	"stockgate/stockd/mysql"
	"stockgate/stockd/stock"
)

// faults hold on every database.
var faults = []func(*world){unwritableRequestFailsAlone, closeAnswersEveryRequest, fullQueueSheds, runExpiresHolds}

// serverFaults need row locks or a network.
var serverFaults = []func(*world){stuckRowFailsOnlyItsRequests, lostCommitIsResolvedByID, silentCommitDoesNotHoldTheLane, lockingStatementsUseThePrimaryKey}

func unwritableRequestFailsAlone(w *world) {
	w.put("A", 20, 1)
	requests := make([]stock.Request, 20)
	for i := range requests {
		requests[i] = ask(buyer(i), "A")
	}
	// The database will never accept this one's event.
	w.ok(w.dbs[0].Exec("INSERT INTO outbox VALUES ('" + stock.EventID(requests[7].ID, 1) + "', 3, 0, 0, '', '')"))
	results, errs := w.a.Together(w.ctx, requests, nil)
	for i, result := range results {
		same(w, "granted to "+buyer(i), outcome(result, errs[i]) == done, i != 7)
	}
	w.counts("A", 1, 19, 0)
}

func closeAnswersEveryRequest(w *world) {
	w.put("A", 1000, 1)
	var granted atomic.Int64
	together(100, func(i int) {
		if i == 50 {
			w.a.Close()
		}
		if _, err := w.a.Reserve(w.ctx, ask(buyer(i), "A")); err == nil {
			granted.Add(1)
		} else if !errors.Is(err, stock.ErrBusy) {
			w.Error(err)
		}
	})
	same(w, "shed", w.a.Stats().Shed, 100-granted.Load())
	same(w, "held", w.sku("A").Held, granted.Load())
}

func fullQueueSheds(w *world) {
	requests := make([]stock.Request, 16_400)
	for i := range requests {
		requests[i] = stock.Request{ID: "x", Buyer: "ann", Items: []stock.Item{{SKU: "Z", Quantity: 1}}}
	}
	results, errs := w.a.Together(w.ctx, requests, nil)
	same(w, "the last to be queued", outcome(results[16_383], errs[16_383]), stock.UnknownSKU)
	same(w, "the next is shed", errors.Is(errs[16_384], stock.ErrBusy), true)
}

func runExpiresHolds(w *world) {
	w.put("A", 1200, 1)
	w.crowd(1200, func(i int) stock.Request { return ask(buyer(i), "A") })
	ctx, stop := context.WithCancel(w.ctx)
	together(2, func(i int) {
		if i == 0 {
			w.a.Run(ctx)
			return
		}
		defer stop()
		w.advance(stock.DefaultHold)
		testenv.Eventually(w, "every hold to expire", func() bool { return w.a.Stats().Expired == 1200 })
	})
	w.counts("A", 1200, 0, 0)
}

func stuckRowFailsOnlyItsRequests(w *world) {
	w.put("free", 100, 1)
	w.put("stuck", 100, 1)
	w.update(stock.SKUUpdate{SKU: "stuck too", Total: new(int64(100)), Strategy: new(stock.Version)})
	other := must(testenv.OpenDB(w, w.address).Begin())
	defer func() { _ = other.Rollback() }()
	must(other.Exec("UPDATE skus FORCE INDEX (PRIMARY) SET joined = joined + 1 WHERE name IN ('stuck', 'stuck too')"))

	var requests []stock.Request
	for i := range 30 {
		requests = append(requests, ask(buyer(i), []string{"free", "stuck", "free stuck"}[i%3]))
	}
	requests = append(requests, stock.Request{ID: "x", Buyer: "ann", Items: []stock.Item{{SKU: "stuck too", Quantity: 1}}})
	impatient := ledger.New(w.dbs[1], ledger.Options{MaxWait: 900 * time.Millisecond})
	defer impatient.Close()
	together(2, func(i int) {
		switch i {
		case 0:
			if _, errs := w.a.Together(w.ctx, requests, nil); errors.Join(errs...) != nil {
				w.Errorf("a request that waited for the row: %v", errors.Join(errs...))
			}
		case 1:
			defer func() { _ = other.Rollback() }()
			if _, err := impatient.Reserve(w.ctx, ask("bob", "stuck")); !errors.Is(err, stock.ErrBusy) {
				w.Errorf("a request that ran out of time got %v", err)
			}
			testenv.Eventually(w, "the free SKU to sell", func() bool { return w.sku("free").Held == 10 })
			testenv.Eventually(w, "a counted lock timeout", func() bool { return w.a.Stats().LockTimeouts > 0 })
		}
	})
	w.counts("free", 80, 20, 0)
	w.counts("stuck", 80, 20, 0)
}

// cutter relays to the database, and can lose the answer to a COMMIT.
type cutter struct {
	net.Listener
	// loseCommits is how many answers to lose. With thenDie, the database is gone after that.
	loseCommits atomic.Int64
	thenDie     atomic.Bool
	// muteCommit leaves the next one unanswered, on a connection that stays open.
	muteCommit atomic.Bool
}

func (c *cutter) relay(server string) {
	for {
		client, err := c.Accept()
		if err != nil {
			return
		}
		upstream := must(net.Dial("tcp", server))
		go func() { _, _ = io.Copy(client, upstream); _ = upstream.Close() }()
		go func() {
			defer client.Close()
			for buffer := make([]byte, 1<<16); ; {
				n, err := client.Read(buffer)
				commit := bytes.HasSuffix(buffer[:n], []byte("\x03COMMIT"))
				if commit && c.muteCommit.Swap(false) {
					_ = upstream.Close()
					continue
				}
				if commit && c.loseCommits.Add(-1) >= 0 {
					if c.thenDie.Load() {
						_ = c.Close()
					}
					_ = client.Close()
				}
				if _, _ = upstream.Write(buffer[:n]); err != nil {
					_ = upstream.(*net.TCPConn).CloseWrite()
					return
				}
			}
		}()
	}
}

// behindCutter replaces the first ledger with one whose connections can be cut.
func (w *world) behindCutter(maxWait time.Duration) *cutter {
	config := must(driver.ParseDSN(w.address))
	wire := &cutter{Listener: must(net.Listen("tcp", "127.0.0.1:0"))}
	go wire.relay(config.Addr)
	config.Addr = wire.Addr().String()
	db := must(mysql.Connect(config.FormatDSN()))
	cut := ledger.New(db, ledger.Options{Now: w.now, MaxWait: maxWait})
	w.Cleanup(func() { cut.Close(); _, _ = db.Close(), wire.Close() })
	w.a = cut
	return wire
}

func silentCommitDoesNotHoldTheLane(w *world) {
	w.put("A", 1, 1)
	wire := w.behindCutter(500 * time.Millisecond)
	wire.muteCommit.Store(true)
	request := ask("ann", "A")
	testenv.Eventually(w, "a resend to be decided", func() bool {
		ctx, cancel := context.WithTimeout(w.ctx, time.Second)
		defer cancel()
		return outcome(w.a.Reserve(ctx, request)) == done
	})
	same(w, "a commit was left unanswered", w.a.Stats().UncertainCommits > 0, true)
	w.counts("A", 0, 1, 0)
}

func lostCommitIsResolvedByID(w *world) {
	wire := w.behindCutter(time.Minute)
	for i, strategy := range strategies {
		w.strategy = strategy
		w.put(string(strategy), 1, 1)
		wire.loseCommits.Store(1)
		w.reserve(done, w.forwarded(ask("ann", string(strategy))))
		w.counts(string(strategy), 0, 1, 0)
		same(w, "uncertain commits", w.a.Stats().UncertainCommits, int64(i+1))
	}

	w.put("A", 2, 1)
	wire.loseCommits.Store(1)
	wire.thenDie.Store(true)
	request := ask("ann", "A")
	if _, err := w.a.Reserve(w.ctx, request); err == nil || errors.Is(err, stock.ErrUnreachable) || errors.Is(err, stock.ErrBusy) {
		w.Fatalf("a commit of unknown outcome gave %v", err)
	}
	same(w, "a resend elsewhere", outcome(w.b.Reserve(w.ctx, request)), done)
	_, err := w.a.Reserve(w.ctx, ask("bob", "A"))
	same(w, "without the database", errors.Is(err, stock.ErrUnreachable) && errors.Is(w.a.Ping(w.ctx), stock.ErrUnreachable), true)
	w.counts("A", 1, 1, 0)
}

func lockingStatementsUseThePrimaryKey(w *world) {
	w.put("a", 1, 1)
	w.reserve(done, stock.Request{ID: "a", Buyer: "ann", Items: items("a")})
	for _, statement := range ledger.LockingStatements() {
		var plan []byte
		w.ok(w.dbs[0].SQL().QueryRow("EXPLAIN FORMAT=JSON " + statement).Scan(&plan))
		if !bytes.Contains(plan, []byte(`"key": "PRIMARY"`)) {
			w.Errorf("%s has the plan %s", statement, plan)
		}
	}
}

func TestABadAddressNeverShowsThePassword(t *testing.T) {
	for _, dsn := range []string{"app:hunter2@tcp(db", "app:hunter2@tcp(127.0.0.1:1)/", "app:a/hunter2%zz"} {
		if _, err := mysql.Connect(dsn); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s gave %v", dsn, err)
		}
	}
}
