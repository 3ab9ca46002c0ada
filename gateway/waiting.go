package gateway

import (
	"context"
	"errors"
	"net/url"
	"slices"
	"time"

	"github.com/valyala/fasthttp"

	"stockgate/gateway/page"
	"stockgate/gateway/room"
	"stockgate/stockd/stock"
)

const (
	roomPath         = OwnPrefix + "room/"
	ticketAttributes = "; Path=/; Max-Age=86400; HttpOnly; SameSite=Lax"
	// holdMargin keeps a repeat from arriving just after its hold has ended,
	// when it would reserve afresh out of turn.
	holdMargin = time.Second
)

var lineFull = &stock.Refusal{Code: stock.Busy, Detail: room.ErrFull.Error(), RetryAfter: time.Minute}

// roomVisit is what a call knows about its place in line.
type roomVisit struct {
	// turn is the room in which the buyer has their turn, if any.
	turn   *room.Room
	ticket room.Ticket
	status room.Status
}

// waits reports whether the request needs a turn. Where a route names
// products, only the room's own do.
func (c *call) waits() bool {
	r := c.route.room
	return r != nil && (!c.route.guarded() || slices.ContainsFunc(c.wanted, func(w wanted) bool { return r.Covers(w.product) }))
}

// waitsOut reports whether a refusal is one to sit out in the room.
func (c *call) waitsOut(refusal *stock.Refusal) bool {
	return c.route.room != nil && (refusal.Code == stock.NotStarted || refusal.Code == stock.Paused) && c.route.room.OpensWith(refusal.SKU)
}

// knownPlace refuses from memory a client whose ticket says to wait, so that
// asking again spends no limit.
func (c *call) knownPlace() *stock.Refusal {
	if !c.waits() {
		return nil
	}
	if place := c.shownPlace(); place.State == room.Waiting && !c.mayHoldInRoom() {
		return c.keepWaiting(place)
	}
	return nil
}

// awaitTurn lets a verified buyer go on if it is their turn, and otherwise
// gives them a place.
func (c *call) awaitTurn() *stock.Refusal {
	if !c.waits() {
		return nil
	}
	r := c.route.room
	if len(c.client.Buyer()) == 0 {
		return refusalOf(Unidentified)
	}
	if c.shownPlace().State == room.YourTurn && !r.Spent(context.Background(), &c.waiting.ticket) {
		c.waiting.turn = r
		return nil
	}
	if c.mayHoldInRoom() {
		if decided, refusal := c.admitHolder(); decided {
			return refusal
		}
	}
	if refusal := c.nothingToWaitFor(); refusal != nil {
		return refusal
	}
	if c.dry {
		if stats := r.Stats(); stats.State != room.Waiting || stats.Waiting > 0 {
			return refusalOf(Waiting)
		}
		return nil
	}

	var err error
	if c.waiting.ticket, err = r.Join(context.Background(), c.client.Buyer()); errors.Is(err, room.ErrFull) {
		return lineFull
	} else if err != nil {
		return refusalOf(stock.Unavailable)
	}
	if place := r.Place(&c.waiting.ticket, c.now); place.State != room.YourTurn {
		return c.keepWaiting(place)
	}
	c.waiting.turn = r
	return nil
}

// useTurn follows a purchase.
func (c *call) useTurn() {
	if c.waiting.turn != nil && !c.dry {
		c.waiting.turn.Use(context.Background(), &c.waiting.ticket)
	}
}

// shownPlace is the place on the client's ticket, if they have one of their own.
func (c *call) shownPlace() room.Place {
	r := c.route.room
	var signed bool
	c.waiting.ticket, signed = r.Open(c.request.Cookie(r.Cookie))
	if !signed || !r.Owns(c.client.Buyer(), &c.waiting.ticket) {
		return room.Place{State: room.Lost}
	}
	return r.Place(&c.waiting.ticket, c.now)
}

// concerns reports whether the request is about one of its room's SKUs.
func (c *call) concerns(sku string) bool {
	return !c.route.guarded() || slices.ContainsFunc(c.wanted, func(w wanted) bool { return w.product.SKU == sku })
}

func (c *call) mayHoldInRoom() bool {
	for name, level := range c.route.room.Levels() {
		if level.Held+level.Sold == 0 || !c.concerns(name) {
			continue
		}
		if reading, err := c.shelf.Fetch(c.shelf.Products()[name], level.Version); err == nil && c.mayHold(reading) {
			return true
		}
	}
	return false
}

// admitHolder lets a buyer reach the reservation that they have without a
// turn. It leaves undecided a request that would take new units.
func (c *call) admitHolder() (decided bool, refusal *stock.Refusal) {
	if r := c.route.reserve; r == nil || r.checkOnly || r.step != noCart && r.step < stepReserve {
		// A holder from an earlier sale must still get into the draw for this one.
		return c.route.room.Stats().State != room.NotStarted, nil
	}
	request, refusal := c.ledgerRequest()
	if refusal != nil {
		return true, refusal
	}
	request.DryRun = true
	result, err := c.askLedger(&request)
	switch {
	case err != nil:
		return true, refusalOf(stock.Unavailable)
	case result.Refusal != nil:
		return !c.waitsOut(result.Refusal), result.Refusal
	}
	ending := result.Reservation.State == stock.Held && time.Until(result.Reservation.ExpiresAt) < holdMargin
	return result.Replayed && !ending, nil
}

// nothingToWaitFor keeps newcomers out of a line for what is sold out or over.
func (c *call) nothingToWaitFor() *stock.Refusal {
	for _, w := range c.wanted {
		if level, listed := c.route.room.Levels()[w.product.SKU]; listed {
			if refusal := level.Refuse(c.now, w.quantity); refusal != nil && !c.waitsOut(refusal) {
				return refusal
			}
		}
	}
	if state := c.route.room.Stats().State; !c.route.guarded() && (state == room.SoldOut || state == room.Ended) {
		return refusalOf(stock.Code(state))
	}
	return nil
}

// keepWaiting is the refusal that hands over the ticket.
func (c *call) keepWaiting(place room.Place) *stock.Refusal {
	r := c.route.room
	var sku string
	if at := slices.IndexFunc(c.wanted, func(w wanted) bool { return r.Covers(w.product) }); at >= 0 {
		sku = c.wanted[at].product.SKU
	}
	c.waiting.status = r.Status(place, []byte(sku), c.now)
	c.next.url = r.Seal(append(append(append(c.next.url[:0], roomPath...), r.Name...), '/'), &c.waiting.ticket)
	if sku != "" {
		c.next.url = append(append(c.next.url, "?sku="...), url.QueryEscape(sku)...)
	}
	c.next.members = c.waiting.status.AppendJSON(append(c.next.members[:0], `,"line":`...))
	c.next.page = (*call).roomPage
	if !c.dry {
		c.giveTicket(r)
	}
	return &stock.Refusal{Code: Waiting, RetryAfter: time.Duration(c.waiting.status.PollSeconds) * time.Second}
}

// stayInLine shows a sell-out to a browser with a place on the room's page,
// which goes on polling for units that come back.
func (c *call) stayInLine(refusal *stock.Refusal) {
	if c.route.room == nil || refusal.Code != stock.SoldOut || !page.Wanted(c.header()) || !c.waits() {
		return
	}
	if place := c.shownPlace(); place.State == room.Waiting || place.State == room.YourTurn {
		_ = c.keepWaiting(place)
		c.waiting.status.State = room.SoldOut // The room's own figures may be a moment behind.
	}
}

func (c *call) giveTicket(r *room.Room) {
	c.scratch = append(r.Seal(append(append(c.scratch[:0], r.Cookie...), '='), &c.waiting.ticket), ticketAttributes...)
	c.response.Header.AddBytesV(fasthttp.HeaderSetCookie, c.scratch)
}

func (c *call) roomPage() ([]byte, error) {
	return c.renderRoom(c.route.room, string(c.next.url), page.Repeat(&c.request))
}

func (c *call) renderRoom(r *room.Room, poll string, resume page.Resume) ([]byte, error) {
	frame := page.Frame{Language: page.LanguageOf(c.header()), Resume: resume}
	return r.Render(&room.View{Frame: frame, Status: c.waiting.status, Poll: poll})
}
