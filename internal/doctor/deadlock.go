package doctor

import (
	"context"
	"database/sql"
	"fmt"
	"regexp"
	"strings"
)

var (
	deadlockSection = regexp.MustCompile(`(?s)LATEST DETECTED DEADLOCK\n-+\n(\S+ +\S+)(.*?)\*\*\* WE ROLL BACK TRANSACTION \((\d+)\)`)
	transactionHead = regexp.MustCompile(`\*\*\* \(\d+\) TRANSACTION:`)
	statementVerb   = regexp.MustCompile(`thread id \d+.*\n\s*([A-Za-z]+)`)
	awaitedLock     = regexp.MustCompile("WAITING FOR THIS LOCK TO BE GRANTED:\\s+.*?(?:index (\\S+) of )?table `([^`]*)`\\.`([^`]*)`")
)

// deadlock sums up InnoDB's latest one. Statements are named by their first
// word only, because the rest holds buyers' data.
func (r *report) deadlock(ctx context.Context, db *sql.DB) {
	const check = "mysql.deadlock"
	var engine, name, status, database string
	err := db.QueryRowContext(ctx, "SHOW ENGINE INNODB STATUS").Scan(&engine, &name, &status)
	if err == nil {
		err = db.QueryRowContext(ctx, "SELECT DATABASE()").Scan(&database)
	}
	if err != nil {
		r.add(Warn, check, "run doctor as a user with the PROCESS privilege", "the latest deadlock cannot be read: %v", err)
		return
	}
	section := deadlockSection.FindStringSubmatch(status)
	if section == nil {
		r.ok(check, "there has been no deadlock since the server started")
		return
	}
	var waits []string
	ours := false
	for i, transaction := range transactionHead.Split(section[2], -1)[1:] {
		lock := awaitedLock.FindStringSubmatch(transaction)
		if lock == nil {
			continue
		}
		ours = ours || lock[2] == database
		wait := fmt.Sprintf("transaction %d", i+1)
		if verb := statementVerb.FindStringSubmatch(transaction); verb != nil {
			wait += " (" + strings.ToUpper(verb[1]) + ")"
		}
		wait += " waited for a lock on " + lock[3]
		if lock[1] != "" {
			wait += ", index " + lock[1]
		}
		waits = append(waits, wait)
	}
	if !ours {
		r.ok(check, "the latest deadlock, at %s, was in another database", section[1])
		return
	}
	r.add(Warn, check, "Stockgate retries its own transactions; if this recurs, look for another program that writes to these tables",
		"at %s server time, %s; each held what another needed, and the server rolled back transaction %s",
		section[1], strings.Join(waits, ", and "), section[3])
}
