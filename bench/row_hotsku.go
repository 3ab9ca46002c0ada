package main

import (
	"stockgate/bench/peers"
	"stockgate/internal/testenv"
)

var hotSKU = row{"hot-sku", "One hot SKU over HTTP, 512 buyers at once", func(s *session) []contender {
	return reserving(s, buyers(512))
}}

var oneBuyer = row{"one-buyer", "One buyer at a time", func(s *session) []contender {
	return reserving(s, buyers(1))
}}

func reserving(s *session, l load) []contender {
	mysql := testenv.PrivateMySQL(s)
	return []contender{
		stockgateSale(s, mysql, "Stockgate", "for_update").contender(s, l),
		peerSale(s, mysql, "FOR UPDATE for each request", peers.ForUpdate).contender(s, l),
		peerSale(s, mysql, "A row for each unit, SKIP LOCKED", peers.SkipLocked).contender(s, l),
	}
}
