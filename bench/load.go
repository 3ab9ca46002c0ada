package main

import (
	"crypto/rand"
	_ "embed"
	"encoding/json"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"stockgate/bench/rig"
	"stockgate/internal/testenv"
)

//go:embed load.lua
var loadScript string

// A load is a crowd, each of whose connections sends a request as soon as the last is answered.
type load struct {
	method, path string
	connections  int
	// users take turns. With none, every request comes from a new user.
	users int
	// want lists the statuses that are right.
	want []int
	cpus string
	// headers are further lines, each with its CRLF. In body, %d is the user's number.
	headers, body string
}

// answers is what came back from a load.
type answers struct {
	Elapsed, P50, P99 time.Duration
	Errors            int
	Statuses          map[int]int
}

func (a answers) count() (n int) {
	for _, count := range a.Statuses {
		n += count
	}
	return n
}

// start sends the load to url for at most the given time.
func (l load) start(s *session, url string, duration time.Duration) *testenv.Process {
	prefix := ""
	if l.users == 0 {
		prefix = rand.Text()[:8]
	}
	script := rig.WriteFile(s, s.TempDir(), "load.lua", loadScript)
	return rig.StartOn(s, l.cpus, testenv.Tool(s, "wrk"), "--threads", "1", "--connections", strconv.Itoa(l.connections),
		"--duration", strconv.Itoa(int(duration.Seconds())), "--timeout", "60", "--script", script,
		url+l.path, "--", l.method, strconv.Itoa(l.users), prefix, l.headers, l.body)
}

// send runs the load to its end.
func (l load) send(s *session, url string, duration time.Duration) answers {
	return l.collect(s, l.start(s, url, duration))
}

// sendDuring runs the load for as long as work takes.
func (l load) sendDuring(s *session, url string, work func()) answers {
	wrk := l.start(s, url, testenv.Patience)
	work()
	wrk.Signal(os.Interrupt)
	return l.collect(s, wrk)
}

// collect waits for wrk, and fails unless every request got a right answer.
func (l load) collect(s *session, wrk *testenv.Process) (got answers) {
	s.must(wrk.Wait())
	_, summary, _ := strings.Cut(wrk.Output(), "{")
	s.must(json.Unmarshal([]byte("{"+summary), &got))
	if got.Errors > 0 || got.count() == 0 {
		s.Fatalf("%s %s: %d answers and %d broken requests", l.method, l.path, got.count(), got.Errors)
	}
	for status := range got.Statuses {
		if !slices.Contains(l.want, status) {
			s.Fatalf("%s %s: answers by status are %v; want only %v", l.method, l.path, got.Statuses, l.want)
		}
	}
	return got
}
