package gateway

import (
	"time"

	"stockgate/limiter"
)

// suspectFor is how long a client stays suspicious after a limit refused it.
const suspectFor = 10 * time.Minute

// suspect notes a client whom a limit of its own has refused, and its address,
// so that dropping a cookie does not clear it.
func (c *call) suspect() {
	once := limiter.Limit{Rate: 1, Period: suspectFor, Burst: 1}
	c.suspects.Add(c.now, c.client.UserKey(), once)
	c.suspects.Add(c.now, c.client.Address, once)
}

func (c *call) suspicious() bool {
	then := c.now.Add(-suspectFor)
	return c.suspects.Since(then, c.client.UserKey()) || c.suspects.Since(then, c.client.Address)
}
