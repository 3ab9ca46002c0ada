package testenv

import (
	"syscall"

	"github.com/redis/go-redis/v9"
)

// RedisServer is a private redis-server that keeps nothing on disk.
type RedisServer struct {
	Addr string // host:port
	URL  string // redis://host:port

	tb      TB
	args    []string
	process *Process
}

// Redis starts a server for this test. Options are added to its command line.
func Redis(tb TB, options ...string) *RedisServer {
	tb.Helper()
	addr := FreeAddr(tb)
	args := []string{"--bind", "127.0.0.1", "--port", port(addr), "--dir", tb.TempDir(), "--save", ""}
	s := &RedisServer{Addr: addr, URL: "redis://" + addr, tb: tb, args: append(args, options...)}
	s.Start()
	return s
}

// Client returns a new client, which is closed when the test ends.
func (s *RedisServer) Client() *redis.Client {
	client := redis.NewClient(&redis.Options{Addr: s.Addr, ReadTimeout: Patience})
	s.tb.Cleanup(func() { _ = client.Close() })
	return client
}

// Start brings a stopped server back, empty, on the same address.
func (s *RedisServer) Start() {
	s.tb.Helper()
	s.process = Start(s.tb, Tool(s.tb, "redis-server"), s.args...)
	s.process.AwaitListening(s.Addr)
}

// Stop ends the server as a crash would.
func (s *RedisServer) Stop() { s.process.Kill() }

// Pause freezes the server: connections stay open and nothing is answered.
func (s *RedisServer) Pause() { s.process.Signal(syscall.SIGSTOP) }

// Resume undoes Pause.
func (s *RedisServer) Resume() { s.process.Signal(syscall.SIGCONT) }

// PID returns the server's process id.
func (s *RedisServer) PID() int { return s.process.PID() }
