package shelf

import (
	"sync"
	"time"
)

// lapse is a gap between two readings of the list that counts as an outage.
const lapse = time.Second

// contact follows whether the ledger is answering.
type contact struct {
	mutex       sync.Mutex
	last, since time.Time
}

func (c *contact) heard() {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	now := time.Now()
	if now.Sub(c.last) > lapse {
		c.since = now
	}
	c.last = now
}

// Contact says how long ago the ledger last answered, and for how long it has
// been answering without a lapse.
func (s *Shelf) Contact() (silent, steady time.Duration) {
	s.contact.mutex.Lock()
	defer s.contact.mutex.Unlock()
	if silent = time.Since(s.contact.last); silent <= lapse {
		steady = time.Since(s.contact.since)
	}
	return silent, steady
}
