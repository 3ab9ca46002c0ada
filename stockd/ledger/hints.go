package ledger

import (
	"errors"
	"hash/maphash"
	"sync"
	"time"

	"stockgate/stockd/stock"
)

const (
	seenBits = 1 << 24
	// maxAtShop bounds each of the two generations of remembered records.
	maxAtShop = 8192
	// distrust is how long batches read everything after a guess has failed.
	distrust = time.Second
)

// errUnproven means that a job was refused on a guess. A grant is proven by the
// guards of its own writes, but a refusal writes nothing.
var errUnproven = errors.New("a refusal rests on a guess")

// hints let a batch skip reads whose answer this process can guess: that a
// buyer whom it has not seen is new, and that a reservation which it has just
// sent to the shop is unchanged. A wrong guess breaks a unique key, a ceiling
// or a revision, and the batch runs again without guessing.
type hints struct {
	mu   sync.Mutex
	seed maphash.Seed
	// seen is a Bloom filter of holders, emptied before it fills up.
	seen      []uint64
	seenCount int
	// atShop has the newer generation first.
	atShop [2]map[string]storedRecord
	// wrongAt is when a guess last failed.
	wrongAt time.Time
}

func newHints() *hints {
	return &hints{seed: maphash.MakeSeed(), seen: make([]uint64, seenBits/64), atShop: [2]map[string]storedRecord{{}, {}}}
}

func (h *hints) trusted() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return time.Since(h.wrongAt) > distrust
}

func (h *hints) failed() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.wrongAt = time.Now()
}

// meet notes the holders, and reports whether all of them are new.
func (h *hints) meet(holders []stock.Holder) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	allNew := true
	for _, holder := range holders {
		at := maphash.Comparable(h.seed, holder) % seenBits
		if word, bit := &h.seen[at/64], uint64(1)<<(at%64); *word&bit == 0 {
			*word |= bit
			h.seenCount++
		} else {
			allNew = false
		}
	}
	if h.seenCount > seenBits/8 {
		clear(h.seen)
		h.seenCount = 0
	}
	return allNew
}

// remember keeps the records that a batch has committed with an open attempt,
// because the shop's answer will soon change each of them.
func (h *hints) remember(b *batch) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for id, r := range b.book.Changed {
		delete(h.atShop[0], id)
		delete(h.atShop[1], id)
		if r.Attempt.ID == "" {
			continue
		}
		if len(h.atShop[0]) >= maxAtShop {
			h.atShop = [2]map[string]storedRecord{{}, h.atShop[0]}
		}
		h.atShop[0][id] = storedRecord{*r, b.stored[id].revision + 1}
	}
}

// recall gives a change the record that it concerns, if that is remembered. Its
// SKUs never change, so they can be trusted in any case.
func (h *hints) recall(j *job) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, generation := range h.atShop {
		if record, found := generation[j.id]; found {
			j.recalled, j.skus = &record, skusOf(&record.Record)
			return
		}
	}
}

func skusOf(r *stock.Record) []string {
	names := make([]string, len(r.Lines))
	for i, line := range r.Lines {
		names[i] = line.SKU
	}
	return names
}
