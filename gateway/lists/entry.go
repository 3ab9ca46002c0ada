package lists

import (
	"fmt"
	"net/netip"
	"strings"
	"time"
	"unicode/utf8"

	"stockgate/gateway/identity"
	"stockgate/stockd/stock"
)

// List is the name of a list.
type List string

// The lists. An operator fills the first two, and the gateways the third.
const (
	Allow List = "allow"
	Deny  List = "deny"
	Bans  List = "bans"
)

// Subject is whom an entry is about, in its one spelling: "user:NAME",
// "device:ID", or "ip:" and an address or a range.
type Subject string

// ParseSubject reads a subject. An address or a range needs no "ip:".
func ParseSubject(text string) (Subject, error) {
	if kind, name, _ := strings.Cut(text, ":"); kind == "user" || kind == "device" {
		if name == "" || name != strings.TrimSpace(name) || len(text) > stock.MaxTextBytes || !utf8.ValidString(name) {
			return "", fmt.Errorf("%.80q names no %s; follow the colon with the name alone, in at most %d bytes of UTF-8 altogether", text, kind, stock.MaxTextBytes)
		}
		return Subject(text), nil
	}
	prefix, ok := identity.ParseRange(strings.TrimPrefix(text, "ip:"))
	switch {
	case !ok:
		return "", fmt.Errorf("%.80q names nobody; write user:NAME, device:ID, an address, or a range such as 203.0.113.0/24", text)
	case prefix.IsSingleIP():
		return Subject("ip:" + prefix.Addr().String()), nil
	}
	return Subject("ip:" + prefix.Masked().String()), nil
}

// addresses reports whether s is an address or a range, and which.
func (s Subject) addresses() (netip.Prefix, bool) {
	if text, found := strings.CutPrefix(string(s), "ip:"); found {
		return identity.ParseRange(text)
	}
	return netip.Prefix{}, false
}

// Entry is one subject on one list.
type Entry struct {
	List    List    `json:"list"`
	Subject Subject `json:"subject"`
	Reason  string  `json:"reason,omitempty"`
	// Until is zero for an entry that stays until it is removed.
	Until time.Time `json:"until,omitzero"`
	// Count is how many bans in a row the subject has had.
	Count int `json:"count,omitzero"`
	// Configured marks an entry of the config file.
	Configured bool `json:"configured,omitzero"`
}

type key struct {
	list    List
	subject Subject
}

func (e *Entry) key() key { return key{e.List, e.Subject} }

// An ended ban is remembered so that the next one is longer. Any other ended
// entry is, so that a gateway that was cut off does not bring it back.
const (
	rememberBan   = time.Hour
	rememberEntry = 24 * time.Hour
)

// record is the last change to a key. Of two, the one with the later stamp wins.
type record struct {
	Entry
	Removed bool  `json:"removed,omitzero"`
	Stamp   int64 `json:"stamp"` // Unix microseconds
}

func (r *record) inForce(now time.Time) bool {
	return r != nil && !r.Removed && (r.Until.IsZero() || now.Before(r.Until))
}

// forgetAt is zero for a record that must be kept.
func (r *record) forgetAt() time.Time {
	switch {
	case r.Until.IsZero():
		return time.Time{}
	case r.List == Bans:
		return r.Until.Add(rememberBan)
	}
	return r.Until.Add(rememberEntry)
}

func (r *record) forgotten(now time.Time) bool { return !r.Until.IsZero() && now.After(r.forgetAt()) }
