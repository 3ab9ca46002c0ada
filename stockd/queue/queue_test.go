package queue

import (
	"context"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"go.uber.org/zap"

	"stockgate/internal/redispipe"
	"stockgate/internal/testenv"
	"stockgate/stockd/ledger"
	"stockgate/stockd/mysql"
	"stockgate/stockd/stock"
	"stockgate/stockd/view"
)

// fixture is both ends of an empty queue. Nothing drains until a test says so.
type fixture struct {
	*testing.T
	*Queue
	drainer *Drainer
	books   *ledger.Ledger
	redis   redis.UniversalClient
	// a and b are this test's SKUs.
	a, b string
}

func (f fixture) check(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f fixture) terms() map[string]stock.Terms {
	skus, err := f.books.SKUs(f.Context(), f.a, f.b)
	f.check(err)
	terms := map[string]stock.Terms{}
	for _, sku := range skus {
		terms[sku.SKU] = sku.Terms
	}
	return terms
}

func (f fixture) stockUp(sku string, total, perBuyer int64) {
	f.Helper()
	skus, err := f.books.PutSKUs(f.Context(), []stock.SKUUpdate{{SKU: sku, Total: &total, PerBuyer: &perBuyer, Mode: new(stock.Queued)}}, false)
	f.check(err)
	f.check(f.view.Repair(f.Context(), skus))
}

func request(buyer, sku string, quantity int64) stock.Request {
	return stock.Request{ID: stock.NewID(), Buyer: buyer, Items: []stock.Item{{SKU: sku, Quantity: quantity}}}
}

// admit checks the refusal's code, or with none that the request is queued.
func (f fixture) admit(r stock.Request, want stock.Code) stock.Admission {
	f.Helper()
	got, err := f.Admit(f.Context(), r, f.terms())
	f.check(err)
	if want == "" && got.ID == "" || want != "" && (got.Refusal == nil || got.Refusal.Code != want) {
		f.Fatalf("%s wants %v: got %+v (%v), want %q", r.Buyer, r.Items, got, got.Refusal, want)
	}
	return got
}

// read takes the queue's requests, as a drainer does before it decides them.
func (f fixture) read() []redis.XMessage {
	f.Helper()
	f.redis.XGroupCreate(f.Context(), streamKey, consumerGroup, "0")
	streams, err := f.redis.XReadGroup(f.Context(), &redis.XReadGroupArgs{
		Group: consumerGroup, Consumer: consumer, Streams: []string{streamKey, ">"}, Block: -1,
	}).Result()
	f.check(err)
	return streams[0].Messages
}

func (f fixture) drain() { f.check(f.drainer.drain(f.Context(), f.read())) }

func (f fixture) run() {
	ctx, stop := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { f.drainer.Run(ctx) })
	f.Cleanup(func() { stop(); running.Wait() })
}

// state is queued, lost, the refusal's code, or the reservation's state.
func (f fixture) state(id string) string {
	f.Helper()
	ticket, err := f.Ticket(f.Context(), id)
	f.check(err)
	switch {
	case ticket.Lost:
		return "lost"
	case ticket.Refusal != nil:
		return string(ticket.Refusal.Code)
	case ticket.Reservation != nil:
		return string(ticket.Reservation.State)
	}
	return "queued"
}

func (f fixture) wantState(id, want string) {
	f.Helper()
	if got := f.state(id); got != want {
		f.Fatalf("the ticket is %s, want %s", got, want)
	}
}

func (f fixture) awaitHeld(id string) {
	f.Helper()
	testenv.Eventually(f, "the request to be held", func() bool { return f.state(id) == "held" })
}

var scenarios = map[string]func(f fixture){
	"10 units admit 10 of 100 buyers, and all 10 win": func(f fixture) {
		f.stockUp(f.a, 10, 1)
		ids, terms := make(chan string, 100), f.terms()
		var crowd sync.WaitGroup
		for i := range cap(ids) {
			crowd.Go(func() {
				if got, _ := f.Admit(f.Context(), request(strconv.Itoa(i), f.a, 1), terms); got.ID != "" {
					ids <- got.ID
				}
			})
		}
		crowd.Wait()
		if close(ids); len(ids) != 10 {
			f.Fatalf("%d were admitted", len(ids))
		}
		f.admit(request("late", f.a, 1), stock.Busy)
		f.run()
		for id := range ids {
			f.awaitHeld(id)
		}
	},
	"a second click and a resend share a ticket": func(f fixture) {
		f.stockUp(f.a, 2, 1)
		first := request("ann", f.a, 1)
		for _, r := range []stock.Request{first, first, request("ann", f.a, 1)} {
			if got := f.admit(r, ""); got.ID != first.ID {
				f.Fatalf("got the ticket %s, want %s", got.ID, first.ID)
			}
		}
		f.admit(request("bob", f.a, 1), "")
		f.wantState(first.ID, "queued")
	},
	"the limit counts what is queued, what was drained and what was bought": func(f fixture) {
		f.stockUp(f.a, 100, 6)
		bought := request("ann", f.a, 1)
		_, err := f.books.Reserve(f.Context(), bought)
		f.check(err)
		f.check(f.drainer.copyAllHoldings(f.Context(), f.terms()[f.a]))
		if !f.admit(request("ann", f.a, 6), stock.BuyerLimit).Holder {
			f.Error("a holder was not marked")
		}
		f.admit(request("ann", f.a, 2), "")
		f.admit(request("ann", f.a, 4), stock.BuyerLimit)
		f.drain()
		f.admit(request("ann", f.a, 4), stock.BuyerLimit)

		_, err = f.books.Change(f.Context(), stock.Change{ID: bought.ID, Action: stock.Release})
		f.check(err)
		f.check(f.drainer.copyAllHoldings(f.Context(), f.terms()[f.a]))
		f.admit(request("ann", f.a, 4), "")
	},
	"a sale's limit covers all its SKUs": func(f fixture) {
		f.stockUp(f.a, 5, 1)
		f.stockUp(f.b, 5, 1)
		_, err := f.books.PutSale(f.Context(), stock.SaleUpdate{Name: f.a, SKUs: &[]string{f.a, f.b}})
		f.check(err)
		both := request("ann", f.a, 1)
		both.Items = append(both.Items, stock.Item{SKU: f.b, Quantity: 1})
		f.admit(both, stock.BuyerLimit)
		f.admit(request("ann", f.a, 1), "")
		f.admit(request("ann", f.b, 1), stock.BuyerLimit)
		f.drain()
		f.admit(request("ann", f.b, 1), stock.BuyerLimit)
	},
	"a refused cart takes nothing": func(f fixture) {
		f.stockUp(f.a, 1, 5)
		f.stockUp(f.b, 1, 5)
		cart := request("ann", f.a, 1)
		cart.Items = append(cart.Items, stock.Item{SKU: f.b, Quantity: 1}, stock.Item{SKU: f.b, Quantity: 1})
		if got := f.admit(cart, stock.NotEnough); got.Refusal.SKU != f.b {
			f.Errorf("the refusal names %q", got.Refusal.SKU)
		}
		f.admit(request("bob", f.a, 1), "")
	},
	"a unit is counted once on its way through": func(f fixture) {
		f.stockUp(f.a, 2, 1)
		ann := request("ann", f.a, 1)
		f.admit(ann, "")
		// Committed and published, and not yet settled.
		_, err := f.books.Reserve(f.Context(), ann)
		f.check(err)
		f.stockUp(f.a, 2, 1)
		f.admit(request("bob", f.a, 1), "")
		f.admit(request("cy", f.a, 1), stock.Busy)
		f.drain()
		f.admit(request("cy", f.a, 1), stock.SoldOut)
		f.stockUp(f.a, 3, 1)
		f.admit(request("cy", f.a, 1), "")
	},
	"the ledger's refusal is final, and frees the place": func(f fixture) {
		f.stockUp(f.a, 1, 1)
		id := f.admit(request("ann", f.a, 1), "").ID
		f.stockUp(f.a, 0, 1)
		messages := f.read()
		f.check(f.drainer.drain(f.Context(), messages))
		f.wantState(id, "sold_out")
		f.stockUp(f.a, 1, 1)
		f.admit(request("ann", f.a, 1), "")
	},
	"a ticket shows the reservation as it is now": func(f fixture) {
		f.stockUp(f.a, 1, 1)
		id := f.admit(request("ann", f.a, 1), "").ID
		f.drain()
		_, err := f.books.Change(f.Context(), stock.Change{ID: id, Action: stock.Release})
		f.check(err)
		f.wantState(id, "released")
	},
	"a dead drainer's requests are taken over and granted once": func(f fixture) {
		f.stockUp(f.a, 3, 3)
		committed, untouched := request("ann", f.a, 1), request("bob", f.a, 1)
		f.admit(committed, "")
		f.admit(untouched, "")
		messages := f.read()
		_, err := f.books.Reserve(f.Context(), committed)
		f.check(err)
		f.wantState(committed.ID, "queued")

		f.drainer.takeoverAfter = time.Millisecond
		f.run()
		f.awaitHeld(committed.ID)
		f.awaitHeld(untouched.ID)
		f.check(f.drainer.drain(f.Context(), messages)) // It was only slow.
		if pending := f.redis.XPending(f.Context(), streamKey, consumerGroup).Val(); pending.Count != 0 {
			f.Errorf("%d requests are still pending", pending.Count)
		}
		f.admit(request("cy", f.a, 2), stock.NotEnough)
		f.admit(request("cy", f.a, 1), "")
	},
	"what Redis loses ends as lost, unless it was committed": func(f fixture) {
		f.stockUp(f.a, 5, 1)
		drained := f.admit(request("ann", f.a, 1), "").ID
		f.drain()
		lost := f.admit(request("bob", f.a, 1), "").ID
		f.redis.FlushAll(f.Context())
		f.lostAfter = time.Hour
		f.wantState(lost, "queued")
		f.lostAfter = 0
		f.wantState(lost, "lost")
		f.wantState(drained, "held")

		if got, err := f.Admit(f.Context(), request("bob", f.a, 1), f.terms()); got != (stock.Admission{}) || err != nil {
			f.Fatalf("with no view: got %+v, %v, want it left to the ledger", got, err)
		}
		f.run()
		f.stockUp(f.a, 5, 1)
		f.awaitHeld(f.admit(request("bob", f.a, 1), "").ID)
	},
	"an evicted stream strands no unit": func(f fixture) {
		f.stockUp(f.a, 1, 1)
		id := f.admit(request("ann", f.a, 1), "").ID
		f.redis.Del(f.Context(), streamKey)
		f.lostAfter = 0
		f.wantState(id, "lost")
		f.admit(request("bob", f.a, 1), "")
	},
	"a full queue sheds": func(f fixture) {
		f.stockUp(f.a, 5, 1)
		f.maxQueued = 1
		f.admit(request("ann", f.a, 1), "")
		f.admit(request("bob", f.a, 1), stock.Busy)
	},
}

func TestQueue(t *testing.T) {
	for kind, start := range testenv.RedisKinds() {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			client, err := redispipe.Open(start(t), zap.NewNop())
			fixture{T: t}.check(err)
			defer client.Close()
			db, err := mysql.Open(t.Context(), testenv.MySQL(t))
			fixture{T: t}.check(err)
			defer db.Close()
			// The ledger publishes nothing, so that each test decides what Redis knows.
			books := ledger.New(db, ledger.Options{Log: zap.NewNop()})
			defer books.Close()

			for name, scenario := range scenarios {
				t.Run(name, func(t *testing.T) {
					client.FlushAll(t.Context())
					queue := New(client, view.New(client, client), books)
					scenario(fixture{t, queue, NewDrainer(client, books, zap.NewNop()), books, client, name + " {a}", name + " {b}"})
				})
			}
		})
	}
}
