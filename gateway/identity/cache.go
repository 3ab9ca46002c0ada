package identity

import (
	"crypto/sha256"
	"hash/maphash"
	"time"

	"github.com/maypok86/otter/v2"
)

// maxCredentialBytes is the longest token or session that is looked at.
const maxCredentialBytes = 8 << 10

// cache remembers for a while what was learned about a credential, and never
// the credential itself.
type cache[V any] struct {
	seed    maphash.Seed
	entries *otter.Cache[uint64, entry[V]]
}

type entry[V any] struct {
	digest  [sha256.Size]byte
	expires time.Time
	value   V
}

func newCache[V any](size int) cache[V] {
	return cache[V]{maphash.MakeSeed(), otter.Must(&otter.Options[uint64, entry[V]]{MaximumSize: size})}
}

// peek finds an entry by a fast hash, which is not proof of the credential.
func (c cache[V]) peek(credential []byte) (entry[V], bool) {
	e, found := c.entries.GetIfPresent(maphash.Bytes(c.seed, credential))
	return e, found && time.Until(e.expires) > 0
}

func (c cache[V]) get(credential []byte) (value V, found bool) {
	if e, found := c.peek(credential); found && e.digest == sha256.Sum256(credential) {
		return e.value, true
	}
	return value, false
}

func (c cache[V]) put(credential []byte, value V, life time.Duration) {
	c.entries.Set(maphash.Bytes(c.seed, credential), entry[V]{sha256.Sum256(credential), time.Now().Add(life), value})
}
