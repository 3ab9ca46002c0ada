// Package room is a waiting line that knows the stock.
//
// Redis gives each person one number, and moves two marks along the line: how
// far it has been called, and how far the turns have lapsed. A gateway keeps
// only those marks. With the number on a signed ticket, they tell where anyone
// stands.
package room

import (
	"context"
	"errors"
	"html/template"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
	"go.uber.org/zap"

	"stockgate/gateway/shelf"
	"stockgate/internal/sign"
)

// AdvanceEvery is how often each gateway calls Advance.
const AdvanceEvery = 250 * time.Millisecond

// ErrFull means that the line has as many people as its capacity.
var ErrFull = errors.New("the line is full")

// Deps are what a room works with.
type Deps struct {
	Redis  redis.Scripter
	Shelf  *shelf.Shelf
	Secret []byte
	Log    *zap.Logger
}

// Room is one line under one config. It is safe for concurrent use.
type Room struct {
	Name string
	// Cookie is the name of the cookie that holds a ticket.
	Cookie string

	ids      map[string]bool // SKUs, or their aliases
	interval time.Duration   // between admissions
	turn     time.Duration
	capacity int
	page     *template.Template

	deps                     Deps
	keys                     []string
	tickets, people, shuffle *sign.Signer
	offer                    atomic.Pointer[offer]
	*memory
}

// memory is what a room keeps across reloads.
type memory struct {
	line atomic.Pointer[line]
	// asked numbers the calls to Redis, so that a late answer replaces no newer one.
	asked    atomic.Int64
	learning sync.Mutex
	failing  atomic.Bool
}

// Connect readies the room. It takes over the line of before, which may be nil.
func (r *Room) Connect(deps Deps, before *Room) {
	r.deps = deps
	for _, key := range []string{"line", "places", "calls", "used", "recent"} {
		r.keys = append(r.keys, "stockgate:room:{"+r.Name+"}:"+key)
	}
	r.tickets = sign.New(deps.Secret, "ticket for "+r.Name)
	r.people = sign.New(deps.Secret, "person in "+r.Name)
	r.shuffle = sign.New(deps.Secret, "shuffle of "+r.Name)
	if before != nil {
		r.memory = before.memory
		return
	}
	r.memory = new(memory)
	r.line.Store(&line{drawn: undrawn})
}

// Advance reads the stock, lets unused turns lapse and calls the next people.
// The rate is kept in Redis, so it does not matter how many gateways do so.
func (r *Room) Advance(ctx context.Context) {
	r.ReadStock()
	_, _, err := r.advance(ctx, "", "")
	if failed := err != nil; r.failing.Swap(failed) != failed && failed && ctx.Err() == nil {
		r.deps.Log.Warn("a waiting room stands still until Redis is back", zap.String("room", r.Name), zap.Error(err))
	}
}

// Stats describe a whole line, as one gateway last heard of it.
type Stats struct {
	Name  string `json:"name"`
	State State  `json:"state"`
	// Waiting have not been called yet.
	Waiting int64 `json:"waiting"`
	// Turns are open: called, and neither used nor lapsed.
	Turns    int64 `json:"turns"`
	Admitted int64 `json:"admitted"`
}

// Stats does no I/O.
func (r *Room) Stats() Stats {
	l := r.line.Load()
	return Stats{Name: r.Name, State: r.lastOffer().state(time.Now()), Waiting: l.joined - l.head, Turns: l.open, Admitted: l.head}
}
