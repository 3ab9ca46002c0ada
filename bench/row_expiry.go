package main

import (
	"fmt"
	"time"

	"stockgate/internal/testenv"
)

var expiry = row{"expiry", "Holds that expire together while 64 buyers go on", func(s *session) []contender {
	holds, l := 100_000/s.shrink, buyers(64)
	mysql := testenv.PrivateMySQL(s)
	v := stockgateSale(s, mysql, "None expire", "for_update")
	expiring := func() sample {
		v.fill(s, holds)
		return expireDuring(s, v, holds, l)
	}
	return []contender{{fmt.Sprintf("%d expire", holds), expiring}, v.contender(s, l)}
}}

// expireDuring measures the load from the instant when the holds run out until all are back on sale.
func expireDuring(s *session, v sale, holds int, l load) sample {
	const held = "stage = 1"
	// Holds that are made through the API end seconds apart, so their timers are set in the table.
	instant := time.Now().Add(time.Second + time.Duration(holds)*100*time.Microsecond)
	_, err := v.db.Exec("UPDATE reservations SET expires_at = ?, due_at = ? WHERE "+held+" ORDER BY id LIMIT ?", instant.UnixMicro(), instant.UnixMicro(), holds)
	s.must(err)
	before := v.reserved()
	if time.Now().After(instant) {
		s.Fatalf("setting %d timers took so long that they ran out meanwhile", holds)
	}
	time.Sleep(time.Until(instant))

	var finished time.Duration
	anyDue := fmt.Sprintf("SELECT EXISTS (SELECT 1 FROM reservations WHERE %s AND due_at = %d)", held, instant.UnixMicro())
	got := v.measure(s, func() answers {
		return l.sendDuring(s, v.url, func() {
			testenv.Eventually(s, "the holds to expire", func() bool { return v.number(s, anyDue) == 0 })
			finished = time.Since(instant)
		})
	})
	got.finished = finished
	v.expectTaken(s, before-holds, l, got.answers)
	return got
}
