package lists

import (
	"hash/maphash"
	"maps"
	"math"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"stockgate/gateway/identity"
)

// Standing is what the lists say about a client.
type Standing int

// The standings.
const (
	Unlisted Standing = iota
	Allowed
	Denied
	Banned
	// Doubted is a client with no user and no device, at an address that is
	// banned. It may be the bot, or anyone else who has just arrived there.
	Doubted
)

const forever = math.MaxInt64

// terms say until when, in Unix milliseconds, a subject is on each list.
type terms struct{ allow, deny, ban int64 }

func (t terms) standing(now int64, withBans bool) (Standing, time.Duration) {
	switch {
	case t.deny == forever:
		return Denied, 0
	case t.deny > now:
		return Denied, time.Duration(t.deny-now) * time.Millisecond
	case t.allow > now:
		return Allowed, 0
	case t.ban > now && withBans:
		return Banned, time.Duration(t.ban-now) * time.Millisecond
	}
	return Unlisted, 0
}

// index is read with no lock and no allocation. It has one writer at a time.
type index struct {
	// The seeds are secret, so nobody can find a name with another's hash.
	users, devices, ranges maphash.Seed

	terms sync.Map // a subject's hash to its terms
	size  atomic.Int64
	// lengths are those that the ranges have, longest first.
	lengths  atomic.Pointer[[]length]
	ofLength map[length]int
}

type length struct {
	bits int
	is6  bool
}

func newIndex() *index {
	x := &index{users: maphash.MakeSeed(), devices: maphash.MakeSeed(), ranges: maphash.MakeSeed(), ofLength: map[length]int{}}
	x.lengths.Store(new([]length))
	return x
}

// Standing returns what the narrowest entry about a client says, and how long
// a refusal will last, if it has an end.
func (l *Lists) Standing(now time.Time, client *identity.Client, withBans bool) (Standing, time.Duration) {
	x := l.index
	if x.size.Load() == 0 {
		return Unlisted, 0
	}
	at, device := now.UnixMilli(), client.DeviceID()
	for _, hash := range [...]uint64{maphash.Bytes(x.users, client.User), maphash.Bytes(x.devices, device)} {
		if standing, left := x.find(hash).standing(at, withBans); standing != Unlisted {
			return standing, left
		}
	}
	banned := false
	for _, length := range *x.lengths.Load() {
		if length.is6 != client.IP.Is6() {
			continue
		}
		found := x.find(x.hashRange(netip.PrefixFrom(client.IP, length.bits)))
		if standing, left := found.standing(at, false); standing != Unlisted {
			return standing, left
		}
		banned = banned || found.ban > at
	}
	if banned && withBans && len(client.User) == 0 && !client.Unnamed && len(device) == 0 {
		return Doubted, 0
	}
	return Unlisted, 0
}

func (x *index) find(hash uint64) terms {
	value, _ := x.terms.Load(hash)
	found, _ := value.(terms)
	return found
}

func (x *index) hashRange(prefix netip.Prefix) uint64 {
	type plain struct {
		addr [16]byte
		bits int
	}
	return maphash.Comparable(x.ranges, plain{prefix.Masked().Addr().As16(), prefix.Bits()})
}

// set replaces a subject's terms. Empty ones remove it.
func (x *index) set(subject Subject, next terms) {
	prefix, isRange := subject.addresses()
	var hash uint64
	switch kind, name, _ := strings.Cut(string(subject), ":"); {
	case isRange:
		hash = x.hashRange(prefix)
	case kind == "user":
		hash = maphash.String(x.users, name)
	default:
		hash = maphash.String(x.devices, name)
	}
	change := 0
	if next == (terms{}) {
		if _, had := x.terms.LoadAndDelete(hash); had {
			change = -1
		}
	} else if _, had := x.terms.Swap(hash, next); !had {
		change = 1
	}
	x.size.Add(int64(change))
	if isRange {
		x.countLength(length{prefix.Bits(), prefix.Addr().Is6()}, change)
	}
}

func (x *index) countLength(of length, change int) {
	if x.ofLength[of] += change; x.ofLength[of] == 0 {
		delete(x.ofLength, of)
	}
	if len(x.ofLength) != len(*x.lengths.Load()) {
		x.lengths.Store(new(slices.SortedFunc(maps.Keys(x.ofLength), func(a, b length) int { return b.bits - a.bits })))
	}
}
