package limiter

import (
	"sync"
	"sync/atomic"
)

// Both tables have room for 262,144 keys. A key's hash picks one small set,
// and a newcomer replaces the entry of that set that matters least. They hold
// no pointers, so the collector never scans them.
const (
	refusalSets, refusalWays = 1 << 16, 4
	bucketSets, bucketWays   = 1 << 15, 8
)

// refusals remembers until when a key is refused. That cannot outlive the
// truth: tokens come back only with time, and other nodes can only take more.
// A forgotten refusal costs one question to Redis.
type refusals [refusalSets][refusalWays]refusal

// refusal is read without a lock. It stores its key mixed with its deadline, so
// a reader that sees half of a write matches no key.
type refusal struct {
	until, keyXorUntil atomic.Uint64
}

// A refusal of three tokens says nothing about a request for one.
func refusalKey(hash uint64, cost int) uint64 { return hash + uint64(cost) }

// until returns zero for a key that is not remembered.
func (t *refusals) until(hash uint64, cost int) moment {
	key := refusalKey(hash, cost)
	set := &t[key%refusalSets]
	var latest moment
	for i := range set {
		if until := set[i].until.Load(); until^set[i].keyXorUntil.Load() == key {
			latest = max(latest, moment(until))
		}
	}
	return latest
}

func (t *refusals) remember(hash uint64, cost int, until moment) {
	key := refusalKey(hash, cost)
	set := &t[key%refusalSets]
	slot := &set[0]
	for i := range set {
		ends := set[i].until.Load()
		if ends^set[i].keyXorUntil.Load() == key {
			slot = &set[i]
			break
		}
		if moment(ends) < moment(slot.until.Load()) {
			slot = &set[i]
		}
	}
	slot.until.Store(uint64(until))
	slot.keyXorUntil.Store(key ^ uint64(until))
}

// bucket is what this node knows about one key under one rule.
type bucket struct {
	seen   moment // the latest use; requests do not get here in time order
	fullAt moment
	lease  lease
	uses   usage
}

// buckets forgets the keys that were used longest ago.
type buckets [bucketSets]struct {
	mu      sync.Mutex
	hashes  [bucketWays]uint64
	entries [bucketWays]bucket
}

// lock finds or makes a key's bucket, which is the caller's until it unlocks.
func (t *buckets) lock(hash uint64, at moment) (*bucket, *sync.Mutex) {
	set := &t[hash%bucketSets]
	set.mu.Lock()
	for i := range set.hashes {
		if set.hashes[i] == hash {
			b := &set.entries[i]
			b.seen = max(b.seen, at)
			return b, &set.mu
		}
	}
	oldest := 0
	for i := range set.entries {
		if set.hashes[i] == 0 {
			oldest = i
			break
		}
		if set.entries[i].seen < set.entries[oldest].seen {
			oldest = i
		}
	}
	set.hashes[oldest], set.entries[oldest] = hash, bucket{seen: at, fullAt: at}
	return &set.entries[oldest], &set.mu
}
