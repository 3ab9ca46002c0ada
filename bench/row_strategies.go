package main

import "stockgate/internal/testenv"

var strategies = row{"strategies", "The four strategies on one hot SKU, 512 buyers at once", func(s *session) []contender {
	mysql := testenv.PrivateMySQL(s)
	var contenders []contender
	for _, strategy := range []string{"for_update", "version", "conditional", "redis_lock"} {
		contenders = append(contenders, stockgateSale(s, mysql, strategy, strategy).contender(s, buyers(512)))
	}
	return contenders
}}
