package room

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"go.uber.org/zap"

	"stockgate/gateway/shelf"
	"stockgate/internal/redispipe"
	"stockgate/internal/testenv"
	"stockgate/stockd/stock"
)

// sale is a room over one SKU whose figures the test sets. Nothing moves until it says so.
type sale struct {
	*testing.T
	*Room
	shelf.Source
	redis redis.UniversalClient
	sku   stock.SKU
}

func (s *sale) Catalog(context.Context, string) (stock.Catalog, error) {
	return stock.Catalog{SKUs: []stock.Terms{s.sku.Terms}}, nil
}

func (s *sale) SKUs(context.Context, ...string) ([]stock.SKU, error) { return []stock.SKU{s.sku}, nil }

func (s *sale) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *sale) set(units int64, window stock.Window) {
	s.sku = stock.SKU{Terms: stock.Terms{SKU: "shoe", Window: window}, Level: stock.Level{Available: units}}
	s.must(s.deps.Shelf.Refresh(s.Context()))
	s.Advance(s.Context())
}

func (s *sale) join(names ...string) (tickets []Ticket) {
	for _, name := range names {
		s.ReadStock()
		ticket, err := s.Join(s.Context(), []byte(name))
		s.must(err)
		tickets = append(tickets, ticket)
	}
	return tickets
}

// pass moves the line's own clock on, and lets time-stamped purchases age.
func (s *sale) pass(d time.Duration) {
	s.must(s.redis.HIncrBy(s.Context(), s.keys[0], "clock", d.Milliseconds()).Err())
	s.must(s.redis.Del(s.Context(), s.keys[4]).Err())
	s.Advance(s.Context())
}

// expect takes a letter for each ticket: waiting, turn, lapsed or gone.
func (s *sale) expect(tickets []Ticket, want string) {
	s.Helper()
	var got string
	for _, ticket := range tickets {
		got += map[State]string{Waiting: "w", YourTurn: "T", Lapsed: "l", Lost: "g"}[s.Place(&ticket, time.Now()).State]
	}
	if got != want {
		s.Fatalf("the line is %s, want %s", got, want)
	}
}

func people(n int) (names []string) {
	for i := range n {
		names = append(names, "person-"+strconv.Itoa(i))
	}
	return names
}

var (
	open   = stock.Window{}
	paused = stock.Window{Paused: true}
	later  = stock.Window{StartsAt: time.Now().Add(24 * time.Hour)}
)

func TestLine(t *testing.T) {
	scenes := map[string]struct {
		admit string
		play  func(*sale)
	}{
		"draw":      {"1/h", earlyArrivalsAreShuffled},
		"rate":      {"1/10m", callsKeepToTheRate},
		"stock":     {"1000/s", callsKeepToTheStock},
		"absent":    {"1000/s", theAbsentDoNotStrandTheLastUnit},
		"sell-out":  {"1000/s", aSellOutKeepsOnlyUnusedTurns},
		"pause":     {"1000/s", aPauseCallsNobody},
		"loss":      {"1000/s", aLostLineIsRestoredOnlyAfterTheDraw},
		"next-sale": {"1000/s", aNewStartBeginsANewLine},
		"capacity":  {"1000/s", aFullLineKeepsItsPeople},
	}
	for kind, start := range testenv.RedisKinds() {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			client, err := redispipe.Open(start(t), zap.NewNop())
			if err != nil {
				t.Fatal(err)
			}
			t.Cleanup(func() { client.Close() })
			for name, scene := range scenes {
				t.Run(name, func(t *testing.T) {
					s := &sale{T: t, redis: client}
					s.Room, err = New(name, Config{SKUs: []string{"shoe"}, Admit: scene.admit, Turn: time.Hour, Capacity: 50})
					s.must(err)
					s.Connect(Deps{Redis: client, Shelf: shelf.New(s, zap.NewNop()), Secret: []byte("secret"), Log: zap.NewNop()}, nil)
					scene.play(s)
				})
			}
		})
	}
}

func earlyArrivalsAreShuffled(s *sale) {
	s.set(0, later)
	tickets := s.join(people(40)...)
	if place := s.Place(&tickets[0], time.Now()); place != (Place{State: Waiting}) {
		s.Fatalf("before the draw, a person is shown %+v", place)
	}
	s.set(0, open)
	tickets = append(tickets, s.join("late", "later")...)
	var positions []int64
	for i, again := range s.join(append(people(40), "late", "later")...) {
		if again.number != tickets[i].number {
			s.Fatalf("joining again changed number %d to %d", tickets[i].number, again.number)
		}
		positions = append(positions, s.Place(&again, time.Now()).Position)
	}
	if slices.IsSorted(positions) || !slices.Equal(positions[40:], []int64{41, 42}) {
		s.Fatalf("the positions are %v", positions)
	}
}

func callsKeepToTheRate(s *sale) {
	s.set(100, open)
	tickets := s.join(people(4)...)
	s.pass(5 * time.Minute)
	s.expect(tickets, "Twww")
	s.pass(5 * time.Minute)
	s.expect(tickets, "TTww")
	s.pass(30 * time.Minute) // Admissions are not saved up.
	s.expect(tickets, "TTTw")
}

func callsKeepToTheStock(s *sale) {
	s.set(2, open)
	tickets := s.join(people(5)...)
	s.expect(tickets, "TTwww")
	for range 2 {
		s.Use(s.Context(), &tickets[0])
	}
	s.set(1, open)
	s.pass(time.Minute)
	s.expect(tickets, "TTwww")
	s.set(2, open) // The hold has expired.
	s.expect(tickets, "TTTww")
	s.pass(59 * time.Minute)
	s.expect(tickets, "llTTw")
	s.expect(s.join("person-1", "person-1"), "ww")
	if status := s.Status(s.Place(&tickets[4], time.Now()), nil, time.Now()); status.Position != 1 || status.WaitSeconds != 3600 {
		s.Fatalf("behind two turns for two units, the status is %+v", status)
	}
	if got := s.Stats(); got.Waiting != 2 || got.Turns != 2 || got.Admitted != 4 {
		s.Fatalf("the stats are %+v", got)
	}
}

func theAbsentDoNotStrandTheLastUnit(s *sale) {
	s.set(1, open)
	tickets := s.join(people(10)...)
	for _, want := range []string{"lTwwwwwwww", "llTTwwwwww", "llllTTTTww"} {
		s.pass(time.Hour)
		s.expect(tickets, want)
	}
	s.Use(s.Context(), &tickets[4])
	s.set(0, open)
	s.pass(time.Hour)
	s.set(1, open)
	s.expect(tickets, "llllllllTw")
}

func aSellOutKeepsOnlyUnusedTurns(s *sale) {
	s.set(2, open)
	tickets := s.join(people(3)...)
	s.Use(s.Context(), &tickets[0]) // for both units
	s.set(0, open)
	clock := s.redis.HGet(s.Context(), s.keys[0], "clock").Val()
	s.afterTheLastJoin()
	if now := s.redis.HGet(s.Context(), s.keys[0], "clock").Val(); now != clock {
		s.Fatalf("while sold out, the clock ran from %s to %s", clock, now)
	}
	s.set(1, open)
	if !s.Spent(s.Context(), &tickets[0]) || s.Spent(s.Context(), &tickets[1]) {
		s.Fatal("only the turn that was used should be spent")
	}
	s.expect(s.join(people(3)...), "wTw")
}

func aPauseCallsNobody(s *sale) {
	s.set(1, open)
	tickets := s.join(people(2)...)
	s.set(5, paused)
	s.pass(0)
	s.expect(tickets, "Tw")
	s.set(5, open)
	s.expect(tickets, "TT")
}

// afterTheLastJoin lets Redis's clock pass the time on every ticket.
func (s *sale) afterTheLastJoin() {
	joined := s.line.Load().now
	testenv.Eventually(s, "the clock to move", func() bool {
		s.Advance(s.Context())
		return s.line.Load().now > joined
	})
}

func aLostLineIsRestoredOnlyAfterTheDraw(s *sale) {
	s.set(1, later)
	early := s.join("ann")
	s.must(s.redis.Del(s.Context(), s.keys...).Err())
	s.afterTheLastJoin()
	s.expect(early, "g")

	s.set(1, open)
	tickets := s.join(people(3)...)
	s.must(s.redis.Del(s.Context(), s.keys...).Err())
	s.afterTheLastJoin()
	tickets = append(tickets, s.join("late")...)
	s.expect(tickets, "Twww")
	s.pass(time.Hour)
	s.expect(tickets, "lTww")

	s.must(s.Clear(s.Context()))
	s.afterTheLastJoin()
	s.expect(tickets, "gggg")
}

func aNewStartBeginsANewLine(s *sale) {
	s.set(1, open)
	tickets := s.join(people(2)...)
	s.must(s.redis.HIncrBy(s.Context(), s.keys[0], "started", time.Hour.Milliseconds()).Err())
	s.set(1, later) // While others see it started, this gateway may only be behind.
	s.expect(tickets, "Tw")
	s.must(s.redis.HSet(s.Context(), s.keys[0], "started", 0).Err())
	s.afterTheLastJoin()
	s.expect(tickets, "gg")
}

func aFullLineKeepsItsPeople(s *sale) {
	s.set(1, later)
	s.join(people(50)...)
	if _, err := s.Join(s.Context(), []byte("one more")); !errors.Is(err, ErrFull) {
		s.Fatalf("got %v, want ErrFull", err)
	}
	s.expect(s.join("person-7"), "w")
}
