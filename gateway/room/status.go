package room

import (
	"strconv"
	"time"
)

// State is what a person in line is told.
type State string

// The states.
const (
	NotStarted State = "not_started"
	Paused     State = "paused"
	Waiting    State = "waiting"
	YourTurn   State = "your_turn"
	Lapsed     State = "lapsed"
	Lost       State = "lost" // the ticket is for a line that is gone
	SoldOut    State = "sold_out"
	Ended      State = "ended"
)

const fastestPoll, slowestPoll = time.Second, 10 * time.Second

// Place is where a ticket stands, whatever the state of the sale.
type Place struct {
	// State is Waiting, YourTurn, Lapsed or Lost.
	State State
	// Position is 1 for the next to be called, and 0 if there is none to tell.
	Position int64
}

// Place does no I/O. It makes a ticket whose turn has come a pass.
func (r *Room) Place(t *Ticket, now time.Time) Place {
	l := r.line.Load()
	if !l.knows(t) || l.drawn == undrawn {
		// Another gateway may have heard from Redis a moment later than this one.
		switch {
		case !l.knows(t) && l.now > t.issued:
			return Place{State: Lost}
		case t.pass && now.Sub(time.UnixMilli(t.issued)) < r.turn:
			return Place{State: YourTurn}
		}
		return Place{State: Waiting}
	}
	switch position := l.order.position(t.number); {
	case position < l.tail:
		return Place{State: Lapsed}
	case t.pass:
	case position < l.head:
		t.pass, t.issued = true, l.now
	default:
		return Place{State: Waiting, Position: position - l.head + 1}
	}
	return Place{State: YourTurn}
}

// Status is the answer to a poll.
type Status struct {
	State    State
	Position int64
	// People are in line and have not been called.
	People    int64
	Available int64
	// Held units are unpaid, and may come back.
	Held int64
	// WaitSeconds is the time to the start, or an estimate of that to the turn.
	WaitSeconds int64
	PollSeconds int64
}

// Status joins a place to the state of the sale, or of the SKU that the buyer
// came for. It does no I/O.
func (r *Room) Status(place Place, sku []byte, now time.Time) Status {
	l, o := r.line.Load(), r.lastOffer().only(sku)
	s := Status{State: o.state(now), Position: place.Position, People: l.joined - l.head, Available: o.units + o.later, Held: o.held}
	var wait time.Duration
	poll := slowestPoll / 2
	switch {
	case s.State == Ended || s.State == SoldOut:
	case place.State == Lost || place.State == Lapsed:
		s.State = place.State
	case s.State == NotStarted && o.live > 0:
		wait = o.starts.Sub(now)
		poll = wait
	case s.State == Waiting:
		s.State, wait = place.State, time.Duration(min(float64(place.Position)*float64(r.interval), float64(longestWait)))
		poll = wait / 2
		if place.Position > 0 && place.Position > o.units-l.open {
			wait = max(wait, r.turn) // Only a turn that lapses can leave a unit for this person.
		}
	}
	s.WaitSeconds = int64((wait + time.Second - 1) / time.Second)
	// Nobody may sleep through their turn.
	s.PollSeconds = int64(max(min(poll, slowestPoll, r.turn/4), fastestPoll) / time.Second)
	return s
}

// longestWait keeps an estimate far from overflow.
const longestWait = 365 * 24 * time.Hour

// AppendJSON avoids reflection: with a long line, polls are most of our work.
func (s *Status) AppendJSON(dst []byte) []byte {
	dst = append(append(append(dst, `{"state":"`...), s.State...), '"')
	if s.Position > 0 {
		dst = strconv.AppendInt(append(dst, `,"position":`...), s.Position, 10)
	}
	dst = strconv.AppendInt(append(dst, `,"people":`...), s.People, 10)
	dst = strconv.AppendInt(append(dst, `,"available":`...), s.Available, 10)
	dst = strconv.AppendInt(append(dst, `,"held":`...), s.Held, 10)
	dst = strconv.AppendInt(append(dst, `,"wait_seconds":`...), s.WaitSeconds, 10)
	dst = strconv.AppendInt(append(dst, `,"poll_seconds":`...), s.PollSeconds, 10)
	return append(dst, '}')
}
