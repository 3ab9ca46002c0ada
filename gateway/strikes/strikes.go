// Package strikes remembers which clients this gateway has refused lately, and
// how fast they keep coming.
package strikes

import (
	"hash/maphash"
	"sync"
	"time"

	"stockgate/limiter"
)

// There is room for 131,072 clients. A newcomer replaces the one in its set
// that was refused longest ago, so a full table can only forgive.
const sets, ways = 1 << 15, 4

// Table is safe for concurrent use. Its memory is fixed when it is made.
type Table struct {
	seed    maphash.Seed // secret, so that nobody can aim at another's record
	started time.Time
	sets    *[sets]set
}

type set struct {
	mutex   sync.Mutex
	records [ways]record
}

// record's times count from the table's start.
type record struct {
	hash      uint64
	refusedAt time.Duration
	// clearAt is when all of its strikes will have been forgiven.
	clearAt time.Duration
}

// New returns an empty table.
func New() *Table { return &Table{seed: maphash.MakeSeed(), started: time.Now(), sets: new([sets]set)} }

// Add counts a refusal of the client, and reports whether it is one more than
// the allowance forgives. The count then starts afresh.
func (t *Table) Add(now time.Time, client []byte, allowance limiter.Limit) (over bool) {
	hash, at := maphash.Bytes(t.seed, client), now.Sub(t.started)
	s := &t.sets[hash%sets]
	s.mutex.Lock()
	defer s.mutex.Unlock()
	r := s.find(hash)
	if r.hash != hash {
		*r = record{hash: hash}
	}
	// Requests do not get here in time order.
	r.refusedAt = max(r.refusedAt, at)
	each := allowance.Period / time.Duration(allowance.Rate)
	r.clearAt = max(r.clearAt, r.refusedAt) + each
	if over = r.clearAt-r.refusedAt > each*time.Duration(allowance.Burst); over {
		r.clearAt = 0
	}
	return over
}

// Since reports whether the client has been refused since then.
func (t *Table) Since(then time.Time, client []byte) bool {
	hash := maphash.Bytes(t.seed, client)
	s := &t.sets[hash%sets]
	s.mutex.Lock()
	defer s.mutex.Unlock()
	r := s.find(hash)
	return r.hash == hash && r.refusedAt >= then.Sub(t.started)
}

// find returns the hash's record, or else the one to replace.
func (s *set) find(hash uint64) *record {
	oldest := &s.records[0]
	for i := range s.records {
		r := &s.records[i]
		if r.hash == hash {
			return r
		}
		if r.refusedAt < oldest.refusedAt {
			oldest = r
		}
	}
	return oldest
}
