package proxy

import (
	"container/list"
	"sync"
	"time"
)

// kind is what a request is for, in order of priority.
type kind uint8

const (
	purchase kind = iota
	lookup
	browsing
	kinds
)

// maxWaiting bounds the queue of each kind.
const maxWaiting = 8192

// gate caps the requests that a shop works on at once. Browsing stops a
// quarter short of the cap and lookups an eighth, so purchases always have room.
type gate struct {
	limits [kinds]int

	mu       sync.Mutex
	inFlight int
	waiting  [kinds]list.List // of chan struct{}, closed on admission
}

func newGate(limit int) *gate {
	return &gate{limits: [kinds]int{purchase: limit, lookup: limit - (limit+6)/8, browsing: limit - (limit+2)/4}}
}

// enter reports whether a place came free within wait. If so, leave must follow.
func (g *gate) enter(k kind, wait time.Duration) bool {
	g.mu.Lock()
	if g.inFlight < g.limits[k] {
		g.inFlight++
		g.mu.Unlock()
		return true
	}
	if g.waiting[k].Len() >= maxWaiting {
		g.mu.Unlock()
		return false
	}
	admitted := make(chan struct{})
	place := g.waiting[k].PushBack(admitted)
	g.mu.Unlock()

	timer := time.NewTimer(wait)
	defer timer.Stop()
	select {
	case <-admitted:
		return true
	case <-timer.C:
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	select {
	case <-admitted:
		return true
	default:
		g.waiting[k].Remove(place)
		return false
	}
}

func (g *gate) leave() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.inFlight--
	for k := range kinds {
		if first := g.waiting[k].Front(); first != nil && g.inFlight < g.limits[k] {
			g.inFlight++
			admitted, _ := g.waiting[k].Remove(first).(chan struct{})
			close(admitted)
			return
		}
	}
}

func (g *gate) load() (inFlight, waiting int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for k := range kinds {
		waiting += g.waiting[k].Len()
	}
	return g.inFlight, waiting
}
