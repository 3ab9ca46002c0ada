package room

import (
	"context"
	"crypto/rand"
	"fmt"
	"strconv"
	"time"

	"stockgate/lua"
)

const undrawn = -1

// line is the state in Redis at one moment; lua/room.lua explains the fields.
type line struct {
	epoch                                 string
	now                                   int64 // on Redis's clock, in milliseconds
	drawn, joined, head, tail, open, kept int64

	order order
	asked int64
}

func newEpoch() string { return rand.Text()[:epochBytes] }

// Join returns the buyer's ticket. It is for the place that they have, or for
// the last one if they have none or their turn has lapsed.
func (r *Room) Join(ctx context.Context, buyer []byte) (Ticket, error) {
	t := Ticket{person: r.personOf(buyer)}
	// Redis cannot undo the shuffle, so it has to be told that a number has lapsed.
	for lapsed := ""; ; lapsed = strconv.FormatInt(t.number, 10) {
		l, number, err := r.advance(ctx, string(t.person[:]), lapsed)
		if err != nil {
			return Ticket{}, err
		}
		if number < 0 {
			return Ticket{}, ErrFull
		}
		copy(t.epoch[:], l.epoch)
		t.number, t.issued = number, l.now
		if lapsed != "" || l.drawn == undrawn || l.order.position(number) >= l.tail && !r.spent(ctx, l, &t) {
			return t, nil
		}
	}
}

// Use notes that the ticket's turn has ended in a purchase. If Redis does not
// hear of it, a unit is kept for that turn until it lapses.
func (r *Room) Use(ctx context.Context, t *Ticket) {
	if l := r.line.Load(); l.knows(t) {
		lua.RoomUse.Run(ctx, r.deps.Redis, r.keys, l.epoch, l.order.position(t.number))
	}
}

// Spent reports whether a turn was used before a sell-out stopped the clock.
// It must not take the units that come back. Only then is Redis asked.
func (r *Room) Spent(ctx context.Context, t *Ticket) bool { return r.spent(ctx, r.line.Load(), t) }

func (r *Room) spent(ctx context.Context, l *line, t *Ticket) bool {
	position := l.order.position(t.number)
	if !l.knows(t) || position >= l.kept {
		return false
	}
	used, err := lua.RoomUsed.Run(ctx, r.deps.Redis, r.keys, position).Bool()
	return err == nil && used
}

// Clear empties the line. Those who were in it join again when they next poll.
func (r *Room) Clear(ctx context.Context) error {
	if err := lua.RoomClear.Run(ctx, r.deps.Redis, r.keys, newEpoch()).Err(); err != nil {
		return fmt.Errorf("clear the line %s: %w", r.Name, err)
	}
	r.Advance(ctx)
	return nil
}

func (r *Room) advance(ctx context.Context, person, lapsed string) (l *line, number int64, err error) {
	offer, known := r.currentOffer(), r.line.Load()
	l = &line{asked: r.asked.Add(1)}
	reply, err := lua.RoomAdvance.Run(ctx, r.deps.Redis, r.keys,
		newEpoch(), offer.startMilli(), offer.running(time.Now()), offer.units,
		float64(r.interval)/float64(time.Millisecond), r.turn.Milliseconds(), r.capacity,
		known.epoch, known.drawn, known.joined, known.head, known.tail,
		person, lapsed).Slice()
	if err != nil {
		return nil, 0, fmt.Errorf("advance the line %s: %w", r.Name, err)
	}
	l.epoch, _ = reply[0].(string)
	for i, field := range []*int64{&l.now, &l.drawn, &l.joined, &l.head, &l.tail, &l.open, &l.kept, &number} {
		*field, _ = reply[i+1].(int64)
	}
	if l.order = known.order; l.epoch != known.epoch || l.drawn != known.drawn {
		// The count is in the seed, so no order exists before the last early arrival.
		l.order = newOrder(r.shuffle.Seal(nil, fmt.Appendf(nil, "%s %d", l.epoch, l.drawn)), l.drawn)
	}

	r.learning.Lock()
	defer r.learning.Unlock()
	if l.asked > r.line.Load().asked {
		r.line.Store(l)
	}
	return l, number, nil
}

func (l *line) knows(t *Ticket) bool { return string(t.epoch[:]) == l.epoch && t.number < l.joined }
