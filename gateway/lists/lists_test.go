package lists

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/zap"

	"stockgate/gateway/identity"
)

func alone() *Lists { return InRedis(nil, zap.NewNop()) }

func clientAt(address, user, device string) *identity.Client {
	client := &identity.Client{IP: netip.MustParseAddr(address), User: []byte(user)}
	if device != "" {
		client.Device = []byte("device:" + device)
	}
	return client
}

func add(tb testing.TB, l *Lists, list List, subjects ...Subject) {
	tb.Helper()
	if err := l.Add(time.Now(), list, subjects, time.Time{}, ""); err != nil {
		tb.Fatal(err)
	}
}

func users(n int) []Subject {
	subjects := make([]Subject, n)
	for i := range subjects {
		subjects[i] = Subject(fmt.Sprint("user:", i))
	}
	return subjects
}

func TestASubjectHasOneSpelling(t *testing.T) {
	for text, want := range map[string]Subject{
		"192.0.2.1": "ip:192.0.2.1", "ip:192.0.2.1/32": "ip:192.0.2.1", "::ffff:192.0.2.1": "ip:192.0.2.1",
		"192.0.2.9/24": "ip:192.0.2.0/24", "2001:DB8:0::1/64": "ip:2001:db8::/64", "user:ip:张三": "user:ip:张三",
		"ann": "", "user:": "", "user: ann": "", "device:\xff": "", "192.0.2.0/33": "", "user:" + strings.Repeat("a", 251): "",
	} {
		if got, err := ParseSubject(text); got != want || (err == nil) != (want != "") {
			t.Errorf("%q gave %q, %v; want %q", text, got, err, want)
		}
	}
}

func TestTheNarrowestEntryDecides(t *testing.T) {
	l, now := alone(), time.Now()
	add(t, l, Deny, "ip:10.0.0.0/8", "ip:10.1.1.1", "ip:2001:db8::/32", "user:mal", "device:rig", "user:both")
	add(t, l, Allow, "ip:10.1.0.0/16", "user:ann", "device:till", "user:both", "user:staff")
	for _, subject := range []Subject{"user:bot", "user:staff", "ip:192.0.2.1", "ip:10.1.2.3"} {
		l.Ban(now, subject, time.Minute, time.Hour, "")
	}
	for _, c := range []struct {
		address, user, device string
		want                  Standing
	}{
		{"11.0.0.1", "", "", Unlisted}, {"10.2.0.1", "", "", Denied}, {"10.1.0.1", "", "", Allowed}, {"10.1.1.1", "", "", Denied},
		{"2001:db8:5::1", "", "", Denied}, {"a00::1", "", "", Unlisted}, {"11.0.0.1", "rig", "mal", Unlisted},
		{"10.2.0.1", "ann", "rig", Allowed}, {"10.1.0.1", "mal", "till", Denied}, {"10.2.0.1", "bob", "till", Allowed},
		{"11.0.0.1", "both", "", Denied}, {"11.0.0.1", "bot", "", Banned}, {"11.0.0.1", "staff", "", Allowed},
		{"192.0.2.1", "", "", Doubted}, {"192.0.2.1", "bob", "", Unlisted}, {"192.0.2.1", "", "phone", Unlisted}, {"10.1.2.3", "", "", Allowed},
	} {
		if got, _ := l.Standing(now, clientAt(c.address, c.user, c.device), true); got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
	client := clientAt("11.0.0.1", "bob", "phone")
	if allocations := testing.AllocsPerRun(100, func() { l.Standing(now, client, true) }); allocations > 0 {
		t.Errorf("a look-up makes %v allocations", allocations)
	}
}

func TestBansGrowAndAreForgotten(t *testing.T) {
	l, now, bot := alone(), time.Now(), clientAt("192.0.2.1", "bot", "")
	ban := func(want time.Duration) {
		t.Helper()
		for range 2 { // A request that was in flight does not lengthen it.
			l.Ban(now, "user:bot", time.Minute, 5*time.Minute, "")
		}
		if standing, left := l.Standing(now, bot, true); standing != Banned || left != want {
			t.Fatalf("got %v for %s, want a ban of %s", standing, left, want)
		}
	}
	for _, minutes := range []int{1, 2, 4, 5, 5} {
		length := time.Duration(minutes) * time.Minute
		ban(length)
		now = now.Add(length)
	}
	now = now.Add(rememberBan + time.Second)
	ban(time.Minute)
	if err := l.Remove(now, Bans, []Subject{"user:bot"}); err != nil {
		t.Fatal(err)
	}
	ban(time.Minute)
	if l.prune(now.Add(2 * rememberBan)); len(l.records)+len(l.unsent)+l.sizes[Bans]+int(l.index.size.Load()) > 0 {
		t.Error("a forgotten ban still takes memory")
	}
}

func TestAFullListTakesNoMore(t *testing.T) {
	l, now := alone(), time.Now()
	l.sizes[Deny], l.sizes[Bans] = MaxEntries-1, MaxEntries
	if err := l.Add(now, Deny, users(2), time.Time{}, ""); err == nil || len(l.Entries(now, Deny)) > 0 {
		t.Errorf("two entries went into room for one: %v", err)
	}
	add(t, l, Deny, "user:mal")
	add(t, l, Deny, "user:mal")
	if l.Ban(now, "user:bot", time.Minute, time.Hour, ""); len(l.Entries(now, Bans)) > 0 {
		t.Error("a ban went into a full list")
	}
}

func TestAReloadKeepsTheEntriesOfRunTime(t *testing.T) {
	l := alone()
	l.Configure([]Entry{{List: Deny, Subject: "user:a"}, {List: Deny, Subject: "user:b"}})
	add(t, l, Deny, "user:b")
	l.Configure([]Entry{{List: Deny, Subject: "user:c"}})
	got := slices.DeleteFunc([]string{"a", "b", "c"}, func(user string) bool {
		standing, _ := l.Standing(time.Now(), clientAt("192.0.2.1", user, ""), false)
		return standing != Denied
	})
	if !slices.Equal(got, []string{"b", "c"}) {
		t.Errorf("%v are denied", got)
	}
}

func BenchmarkStanding(b *testing.B) {
	for _, size := range []int{0, 10, MaxEntries - 2} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			l, now, client := alone(), time.Now(), clientAt("192.0.2.1", "ann", "phone")
			if size > 0 {
				add(b, l, Deny, append(users(size), "ip:10.0.0.0/8", "ip:10.1.1.1")...)
			}
			for b.Loop() {
				l.Standing(now, client, true)
			}
		})
	}
}
