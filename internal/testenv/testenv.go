// Package testenv starts the real servers and programs that the tests and the
// benchmark run against. Each is private, listens on a free loopback port, and
// ends with the process that started it, even if that process is killed.
package testenv

import (
	"errors"
	"math/rand/v2"
	"net"
	"strconv"
	"time"
)

// TB is the part of testing.TB that this package needs. The benchmark, which
// is not a test, brings its own.
type TB interface {
	Helper()
	Fatalf(format string, args ...any)
	Logf(format string, args ...any)
	Failed() bool
	Cleanup(func())
	TempDir() string
}

// Patience bounds every wait. It is long because test machines are often busy,
// and costs nothing while things work.
const Patience = 90 * time.Second

var errTimeout = errors.New("gave up after " + Patience.String())

// Eventually waits until done reports true, and fails the test if it never does.
func Eventually(tb TB, what string, done func() bool) {
	tb.Helper()
	if err := poll(done); err != nil {
		tb.Fatalf("waiting for %s: %v", what, err)
	}
}

func poll(done func() bool) error {
	deadline := time.Now().Add(Patience)
	for pause := time.Millisecond; !done(); pause = min(2*pause, 50*time.Millisecond) {
		if time.Now().After(deadline) {
			return errTimeout
		}
		time.Sleep(pause)
	}
	return nil
}

// Ports come from below the range that the kernel gives to outgoing
// connections, so none can take the port of a server that is restarting.
const firstPort, portCount = 12000, 20000

// FreeAddr returns a loopback address that nothing listens on, and that no
// other test is given until this one ends.
func FreeAddr(tb TB) string {
	tb.Helper()
	addr, claim, err := claimAddr()
	must(tb, err)
	tb.Cleanup(func() { _ = claim.Close() })
	return addr
}

// claimAddr holds the UDP port of the same number, as a lock that test
// processes running side by side all respect.
func claimAddr() (addr string, claim net.PacketConn, err error) {
	for range 100 {
		addr = "127.0.0.1:" + strconv.Itoa(firstPort+rand.IntN(portCount))
		if claim, err = net.ListenPacket("udp", addr); err != nil {
			continue
		}
		var probe net.Listener
		if probe, err = net.Listen("tcp", addr); err == nil {
			return addr, claim, probe.Close()
		}
		_ = claim.Close()
	}
	return "", nil, err
}

func port(addr string) string {
	_, number, _ := net.SplitHostPort(addr)
	return number
}

func must(tb TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatalf("%v", err)
	}
}
