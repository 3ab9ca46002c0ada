package main

import (
	"fmt"
	"log"
	"os"
	"runtime"
	"slices"

	"stockgate/bench/rig"
	"stockgate/internal/testenv"
)

// A session is to a row what *testing.T is to a test: it owns the row's
// servers and files, and ends the row at the first failure.
type session struct {
	plan
	cleanups []func()
	err      error
}

func inSession(p plan, work func(*session)) error {
	s := &session{plan: p}
	untilFatal(func() { work(s) })
	for _, cleanup := range slices.Backward(s.cleanups) {
		untilFatal(cleanup)
	}
	return s.err
}

// untilFatal runs f on a goroutine that Fatalf may end.
func untilFatal(f func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		f()
	}()
	<-done
}

// briefly runs work with servers of its own, which end when it returns.
func (s *session) briefly(work func(*session)) {
	s.must(inSession(s.plan, work))
}

func (s *session) Helper()                         {}
func (s *session) Failed() bool                    { return s.err != nil }
func (s *session) Cleanup(f func())                { s.cleanups = append(s.cleanups, f) }
func (s *session) Logf(format string, args ...any) { log.Printf(format, args...) }

func (s *session) Fatalf(format string, args ...any) {
	if s.err == nil {
		s.err = fmt.Errorf(format, args...)
	}
	runtime.Goexit()
}

func (s *session) TempDir() string {
	dir, err := os.MkdirTemp("", "stockgate-bench-")
	s.must(err)
	s.Cleanup(func() { s.must(os.RemoveAll(dir)) })
	return dir
}

func (s *session) must(err error) {
	if err != nil {
		s.Fatalf("%v", err)
	}
}

const peerCommand = "peer"

// startPeer runs one of peers.Serve's kinds.
func (s *session) startPeer(name, kind, target, cpus string) server {
	self, err := os.Executable()
	s.must(err)
	listen := testenv.FreeAddr(s)
	process := rig.StartOn(s, cpus, self, peerCommand, kind, listen, target)
	process.AwaitListening(listen)
	return server{name: name, url: "http://" + listen, programs: []int{process.PID()}}
}
