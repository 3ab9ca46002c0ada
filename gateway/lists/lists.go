// Package lists holds who is allowed, denied and banned. Every gateway has all
// the entries in memory, so a request never waits for a store, and any gateway
// can fill a Redis that has lost them.
package lists

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"stockgate/stockd/stock"
)

// MaxEntries is the most that one list holds, with the ended ones that it remembers.
const MaxEntries = 100_000

// store keeps the entries that are made at run time.
type store interface {
	// exchange sends the unsent records, and merges those of other gateways.
	exchange(ctx context.Context, l *Lists) error
}

// Lists is safe for concurrent use.
type Lists struct {
	index *index
	log   *zap.Logger

	exchanging sync.Mutex
	store      store
	interval   time.Duration
	failing    bool

	mutex      sync.Mutex
	configured map[key]bool
	records    map[key]*record // replaced, never changed
	sizes      map[List]int
	unsent     map[key]*record
}

func newLists(store store, interval time.Duration, log *zap.Logger) *Lists {
	return &Lists{
		index: newIndex(), log: log, store: store, interval: interval,
		records: map[key]*record{}, sizes: map[List]int{}, unsent: map[key]*record{},
	}
}

// Run keeps the lists in step with their store until ctx ends.
func (l *Lists) Run(ctx context.Context) {
	exchange, prune := time.Tick(l.interval), time.Tick(time.Minute)
	for {
		select {
		case <-exchange:
			l.Sync(ctx)
		case now := <-prune:
			l.prune(now)
		case <-ctx.Done():
			l.Sync(ctx)
			return
		}
	}
}

// Sync brings the lists and their store in step now, and reports whether it could.
func (l *Lists) Sync(ctx context.Context) bool {
	l.exchanging.Lock()
	defer l.exchanging.Unlock()
	// The store has its own deadline, and a caller who leaves is not a fault.
	err := l.store.exchange(context.WithoutCancel(ctx), l)
	if err != nil && !l.failing {
		l.log.Warn("changes to lists and bans hold on this gateway alone until they can be stored", zap.Error(err))
	}
	l.failing = err != nil
	return err == nil
}

// Configure replaces the entries of the config file.
func (l *Lists) Configure(entries []Entry) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	before := l.configured
	l.configured = make(map[key]bool, len(entries))
	for i := range entries {
		l.configured[entries[i].key()] = true
	}
	for _, keys := range []map[key]bool{l.configured, before} {
		for k := range keys {
			l.reindex(k.subject)
		}
	}
}

// Entries returns those of a list that are in force, by subject.
func (l *Lists) Entries(now time.Time, list List) []Entry {
	entries := []Entry{}
	l.mutex.Lock()
	for k := range l.configured {
		if k.list == list {
			entries = append(entries, Entry{List: list, Subject: k.subject, Configured: true})
		}
	}
	for k, r := range l.records {
		if k.list == list && r.inForce(now) {
			entries = append(entries, r.Entry)
		}
	}
	l.mutex.Unlock()
	slices.SortStableFunc(entries, func(a, b Entry) int { return cmp.Compare(a.Subject, b.Subject) })
	return entries
}

// Add puts all the subjects on a list, or none. A zero until is for good.
func (l *Lists) Add(now time.Time, list List, subjects []Subject, until time.Time, reason string) error {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	size := l.sizes[list]
	for _, subject := range subjects {
		if l.records[key{list, subject}] == nil {
			size++
		}
	}
	if size > max(MaxEntries, l.sizes[list]) {
		return stock.Refuse(stock.TooLarge, "the %s list holds %d entries at most, with those that ended in the last day; list ranges in place of addresses", list, MaxEntries)
	}
	for _, subject := range subjects {
		l.write(now, record{Entry: Entry{List: list, Subject: subject, Until: until, Reason: reason}})
	}
	return nil
}

// Remove takes all the subjects off a list, or none.
func (l *Lists) Remove(now time.Time, list List, subjects []Subject) error {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	for _, subject := range subjects {
		switch k := (key{list, subject}); {
		case l.records[k].inForce(now):
		case l.configured[k]:
			return stock.Refuse(stock.Conflict, "%s is under bots.%s in the config; remove it there, and reload", subject, list)
		default:
			return stock.Refuse(stock.NotFound, "%s is not on the %s list; name it as the list shows it", subject, list)
		}
	}
	for _, subject := range subjects {
		l.write(now, record{Entry: Entry{List: list, Subject: subject, Until: now}, Removed: true})
	}
	return nil
}

// Ban bans a subject for first, or for twice as long as its last ban, up to
// longest. It does nothing to one that is banned, or when the list is full.
func (l *Lists) Ban(now time.Time, subject Subject, first, longest time.Duration, reason string) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	last, count := l.records[key{Bans, subject}], 1
	if last.inForce(now) || last == nil && l.sizes[Bans] >= MaxEntries {
		return
	}
	if last != nil && !last.forgotten(now) {
		count += last.Count
	}
	term := first
	for doubled := 1; doubled < count && term < longest; doubled++ {
		term *= 2
	}
	l.write(now, record{Entry: Entry{List: Bans, Subject: subject, Until: now.Add(min(term, longest)), Count: count, Reason: reason}})
}

// write makes a change, which outranks the last one whatever the clocks say.
// It and the functions below, up to prune, need the mutex.
func (l *Lists) write(now time.Time, r record) {
	r.Until, r.Stamp = r.Until.UTC(), now.UnixMicro()
	if last := l.records[r.key()]; last != nil {
		r.Stamp = max(r.Stamp, last.Stamp+1)
	}
	l.merge(&r)
	l.unsent[r.key()] = &r
}

// merge takes a record, unless there is a later one.
func (l *Lists) merge(r *record) {
	last := l.records[r.key()]
	if last != nil && last.Stamp > r.Stamp {
		return
	}
	if last == nil {
		l.sizes[r.List]++
	}
	l.records[r.key()] = r
	delete(l.unsent, r.key())
	l.reindex(r.Subject)
}

func (l *Lists) reindex(subject Subject) {
	until := func(list List) int64 {
		switch r := l.records[key{list, subject}]; {
		case l.configured[key{list, subject}]:
			return forever
		case r == nil || r.Removed:
			return 0
		case r.Until.IsZero():
			return forever
		default:
			return r.Until.UnixMilli()
		}
	}
	l.index.set(subject, terms{allow: until(Allow), deny: until(Deny), ban: until(Bans)})
}

func (l *Lists) prune(now time.Time) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	for k, r := range l.records {
		if r.forgotten(now) {
			delete(l.records, k)
			delete(l.unsent, k)
			l.sizes[k.list]--
			l.reindex(k.subject)
		}
	}
}

// toSend returns up to most of the records that the store lacks.
func (l *Lists) toSend(most int) []*record {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	var records []*record
	for _, r := range l.unsent {
		if records = append(records, r); len(records) == most {
			break
		}
	}
	return records
}

// exchanged notes what the store took, and merges what it gave.
func (l *Lists) exchanged(sent, received []*record) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	for _, r := range sent {
		if l.unsent[r.key()] == r {
			delete(l.unsent, r.key())
		}
	}
	for _, r := range received {
		l.merge(r)
	}
}
