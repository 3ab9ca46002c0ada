package main

import (
	"fmt"

	"stockgate/internal/testenv"
)

var stored = row{"stored", "Reserving beside many stored reservations, 512 buyers at once", func(s *session) []contender {
	size, l := 1_000_000/s.shrink, buyers(512)
	mysql := testenv.PrivateMySQL(s)
	full := stockgateSale(s, mysql, fmt.Sprintf("%d or more stored", size), "for_update")
	full.fill(s, size)

	// A table is empty only once, so each turn gets a new one.
	empty := func() (got sample) {
		s.briefly(func(s *session) { got = stockgateSale(s, mysql, "Empty", "for_update").sell(s, l, s.duration) })
		return got
	}
	return []contender{full.contender(s, l), {"An empty table", empty}}
}}
