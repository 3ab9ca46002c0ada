package stock

import "time"

// Entry is a SKU while a transaction works on it.
type Entry struct {
	SKU
	// Round numbers the run of the buyer limit that is in force. The SKUs of a
	// sale share one, and a second sale has a new one.
	Round int64
	// Archived is the part of Sold whose reservations have been pruned.
	Archived int64
	// Touched means that the version must rise; Joined, that a holder is new.
	Touched, Joined bool
}

// HolderKind says whose units a Holder counts.
type HolderKind byte

// The kinds of holder.
const (
	ByBuyer     HolderKind = 'b'
	ByCap       HolderKind = 'c'
	ByUnpaidCap HolderKind = 'u'
)

// Holder is a buyer, or a capped group of buyers, in one round.
type Holder struct {
	Round int64
	Kind  HolderKind
	Name  string
}

func (c Cap) holder(round int64) Holder {
	if c.Unpaid {
		return Holder{round, ByUnpaidCap, c.Key}
	}
	return Holder{round, ByCap, c.Key}
}

// Holding is a holder's units as they were read, and the change since.
type Holding struct {
	Units, Change int64
}

// Book is the part of the ledger that one transaction has read. Its methods
// are the rules: they decide requests one after another, and leave in the book
// what has to be written.
type Book struct {
	Now      time.Time
	SKUs     map[string]*Entry
	Holdings map[Holder]Holding
	// Changed has every record that was made or changed, and Removed every one
	// that was pruned.
	Changed, Removed map[string]*Record
	// Events is filled only while KeepEvents is set.
	Events     []Event
	KeepEvents bool

	byID     map[string]*Record
	byRepeat map[Repeat]*Record
	byBuyer  map[string][]*Record
}

// NewBook returns an empty book with room for about this many decisions.
func NewBook(size int) *Book {
	return &Book{
		SKUs:     map[string]*Entry{},
		Holdings: make(map[Holder]Holding, size),
		Changed:  make(map[string]*Record, size),
		Removed:  map[string]*Record{},
		byID:     make(map[string]*Record, size),
		byRepeat: map[Repeat]*Record{},
		byBuyer:  make(map[string][]*Record, size),
	}
}

// Add enters a record, unless the book has it already.
func (b *Book) Add(r *Record) {
	if b.byID[r.ID] != nil {
		return
	}
	b.byID[r.ID] = r
	if repeat := r.Repeat(); repeat != (Repeat{}) {
		b.byRepeat[repeat] = r
	}
	if r.Cart == "" {
		b.byBuyer[r.Buyer] = append(b.byBuyer[r.Buyer], r)
	}
}

// Record returns the record with this id, or nil.
func (b *Book) Record(id string) *Record { return b.byID[id] }

// AppendHolders appends the holders whose units limit a purchase of one SKU.
func (b *Book) AppendHolders(holders []Holder, sku, buyer string, caps []Cap) []Holder {
	entry := b.SKUs[sku]
	if entry == nil {
		return holders
	}
	holders = append(holders, Holder{entry.Round, ByBuyer, buyer})
	for _, limit := range caps {
		holders = append(holders, limit.holder(entry.Round))
	}
	return holders
}

// HasUnits reports whether a buyer has anything that counts against a SKU's limit.
func (b *Book) HasUnits(buyer, sku string) bool {
	entry := b.SKUs[sku]
	return entry != nil && b.units(Holder{entry.Round, ByBuyer, buyer}) > 0
}

// Rises reports whether each holder of a record has more units than were read,
// and its buyer was read to have none.
func (b *Book) Rises(r *Record) bool {
	for _, line := range r.Lines {
		if own := b.Holdings[Holder{line.Round, ByBuyer, r.Buyer}]; own.Change <= 0 || own.Units > 0 {
			return false
		}
		for _, limit := range r.Caps {
			if b.Holdings[limit.holder(line.Round)].Change <= 0 {
				return false
			}
		}
	}
	return true
}

// count adds a record's units to every figure that they belong to, or with a
// sign of -1 takes them out. Each change takes them out, edits the record and
// adds them again, so the sums cannot drift.
func (b *Book) count(r *Record, sign int64) {
	for _, line := range r.Lines {
		held, sold := line.counts(r.State)
		held, sold = held*sign, sold*sign
		entry := b.SKUs[line.SKU]
		entry.Held += held
		entry.Sold += sold
		entry.Available -= held + sold
		entry.Touched = true
		if r.Buyer != "" {
			b.hold(Holder{line.Round, ByBuyer, r.Buyer}, held+sold)
		}
		for _, limit := range r.Caps {
			if limit.Unpaid {
				b.hold(limit.holder(line.Round), held)
			} else {
				b.hold(limit.holder(line.Round), held+sold)
			}
		}
	}
}

func (b *Book) hold(holder Holder, units int64) {
	holding := b.Holdings[holder]
	holding.Change += units
	b.Holdings[holder] = holding
}

func (b *Book) units(holder Holder) int64 {
	holding := b.Holdings[holder]
	return holding.Units + holding.Change
}

// edit applies a change to a record. An empty event announces nothing.
func (b *Book) edit(r *Record, event EventType, change func()) {
	b.count(r, -1)
	change()
	b.enter(r, event)
}

func (b *Book) enter(r *Record, event EventType) {
	b.count(r, +1)
	r.UpdatedAt = b.Now
	b.Changed[r.ID] = r
	if event == "" {
		return
	}
	r.Events++
	if b.KeepEvents {
		b.Events = append(b.Events, Event{
			ID: EventID(r.ID, r.Events), Type: event, At: b.Now, Sequence: r.Events, Reservation: r.Reservation(),
		})
	}
}

// Expire releases a hold whose time has run out, and reports whether it did.
func (b *Book) Expire(r *Record) bool {
	if r.State != Held || b.Now.Before(r.ExpiresAt) {
		return false
	}
	b.edit(r, EventReleased, func() { r.State, r.Reason = Released, ReasonExpired })
	return true
}

// Prune removes a record that finished before the cutoff, and reports whether
// it did. Its units stay sold, and still count against their buyer.
func (b *Book) Prune(r *Record, cutoff time.Time) bool {
	if !r.Finished() || r.UpdatedAt.After(cutoff) {
		return false
	}
	for _, line := range r.Lines {
		_, sold := line.counts(r.State)
		b.SKUs[line.SKU].Archived += sold
		b.SKUs[line.SKU].Touched = true
	}
	b.Removed[r.ID] = r
	delete(b.Changed, r.ID)
	delete(b.byID, r.ID)
	delete(b.byRepeat, r.Repeat())
	return true
}

// Anonymous reports whether nothing in the record names its buyer.
func (r *Record) Anonymous() bool { return r.Buyer == "" }

// Erase removes what names the buyer from a finished record, and reports
// whether it did.
func (b *Book) Erase(r *Record) bool {
	if !r.Finished() || r.Anonymous() {
		return false
	}
	delete(b.byRepeat, r.Repeat())
	r.Buyer, r.OrderID, r.Details = "", "", Details{Refunds: r.Refunds}
	b.Changed[r.ID] = r
	return true
}

// Tally adds up the units of stored reservations, for an audit.
type Tally map[string]Level

// Add counts n reservations that have these lines and this state.
func (t Tally) Add(state State, lines []Line, n int64) {
	for _, line := range lines {
		held, sold := line.counts(state)
		level := t[line.SKU]
		level.Held += held * n
		level.Sold += sold * n
		t[line.SKU] = level
	}
}

// Differences compares a SKU's counts with its reservations.
func (t Tally) Differences(entry Entry) []Difference {
	name := entry.SKU.SKU
	held, sold := t[name].Held, t[name].Sold+entry.Archived
	var differences []Difference
	for _, count := range []Difference{
		{name, "held", entry.Held, held},
		{name, "sold", entry.Sold, sold},
		{name, "available", entry.Available, entry.Total - held - sold},
	} {
		if count.Recorded != count.Expected {
			differences = append(differences, count)
		}
	}
	return differences
}
