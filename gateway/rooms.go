package gateway

import (
	"bytes"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/valyala/fasthttp"

	"stockgate/gateway/extract"
	"stockgate/gateway/page"
	"stockgate/gateway/room"
	"stockgate/internal/setting"
	"stockgate/stockd/stock"
)

var polledSKU, _ = extract.ParseSource("query:sku")

func compileRooms(from map[string]room.Config) (map[string]*room.Room, error) {
	rooms := make(map[string]*room.Room, len(from))
	for _, name := range slices.Sorted(maps.Keys(from)) {
		var err error
		if rooms[name], err = room.New(name, from[name]); err != nil {
			return nil, setting.Under(name, err)
		}
	}
	return rooms, nil
}

// roomNamed is nil for no name.
func (r *rules) roomNamed(name string) (*room.Room, error) {
	if name != "" && r.rooms[name] == nil {
		return nil, setting.Errorf("waiting_room", "waiting_rooms has no room named %q; add it, as in waiting_rooms: {%[1]s: {skus: [\"1001\"], admit: 50/s}}", name)
	}
	return r.rooms[name], nil
}

// ReadPages reads the rooms' own templates from where locate finds them.
func (c *Config) ReadPages(locate func(string) string) error {
	for name, config := range c.WaitingRooms {
		if config.Page == "" {
			continue
		}
		if err := config.ReadPage(locate(config.Page)); err != nil {
			return setting.Under("waiting_rooms."+name, err)
		}
		c.WaitingRooms[name] = config
	}
	return nil
}

func (g *Gateway) connectRooms(next, before *rules) {
	for name, r := range next.rooms {
		r.Connect(room.Deps{Redis: g.deps.Redis, Shelf: g.shelf, Secret: g.deps.Secret, Log: g.deps.Log}, before.rooms[name])
	}
}

// advanceRooms moves the lines on until ctx ends.
func (g *Gateway) advanceRooms(ctx context.Context) {
	ticker := time.NewTicker(room.AdvanceEvery)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		var rooms sync.WaitGroup
		for _, r := range g.rules.Load().rooms {
			rooms.Go(func() { r.Advance(ctx) })
		}
		rooms.Wait()
	}
}

// Rooms describes the waiting rooms, by name.
func (g *Gateway) Rooms() []room.Stats {
	rooms := g.rules.Load().rooms
	all := make([]room.Stats, 0, len(rooms))
	for _, name := range slices.Sorted(maps.Keys(rooms)) {
		all = append(all, rooms[name].Stats())
	}
	return all
}

// ClearRoom empties a room's line, on every gateway.
func (g *Gateway) ClearRoom(ctx context.Context, name string) error {
	r := g.rules.Load().rooms[name]
	if r == nil {
		return stock.Refuse(stock.NotFound, "there is no waiting room named %q", name)
	}
	return r.Clear(ctx)
}

// servePlace answers a poll from memory. It asks for no identity, since a page
// may have none to send: a ticket shows a place, but buys only for its owner.
func (c *call) servePlace(path []byte) *stock.Refusal {
	name, token, _ := bytes.Cut(path, []byte("/"))
	r := c.rules.rooms[string(name)]
	if r == nil {
		return refusalOf(stock.NotFound)
	}
	var signed bool
	if c.waiting.ticket, signed = r.Open(token); !signed {
		return refusalOf(stock.NotFound)
	}
	sku, _ := polledSKU.Value(&c.request) // Without one, the status is the whole room's.
	place := r.Place(&c.waiting.ticket, c.now)
	c.waiting.status = r.Status(place, sku, c.now)
	if place.State == room.YourTurn {
		c.giveTicket(r)
	}
	if !page.Wanted(c.header()) {
		c.answer(fasthttp.StatusOK, "application/json", personal)
		c.scratch = c.waiting.status.AppendJSON(c.scratch[:0])
		c.response.SetBody(c.scratch)
		return nil
	}
	body, err := c.renderRoom(r, string(c.header().RequestURI()), page.Return(&c.request))
	return c.serveBody(page.ContentType, body, err)
}
