package main

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

// A server is everything that works on one contender's requests.
type server struct {
	name     string
	url      string
	programs []int         // process ids, counted for CPU and memory
	stores   []int         // process ids, counted for CPU
	redis    *redis.Client // nil when it uses none
}

// A sample is the outcome of one turn.
type sample struct {
	answers
	cpu      time.Duration
	commands map[string]int // run by Redis, inside scripts too
	memory   int            // resident bytes
	// finished is how long the row's own task took, where it has one.
	finished time.Duration
	figures  []figure
}

// measure adds to the answers of work what they cost the server.
func (v server) measure(s *session, work func() answers) sample {
	cpu, commands := v.cpuTime(s), v.redisCommands(s)
	got := sample{answers: work()}
	got.cpu, got.commands = v.cpuTime(s)-cpu, v.redisCommands(s)
	for name, calls := range commands {
		got.commands[name] -= calls
	}
	for _, pid := range v.programs {
		got.memory += procNumber(s, pid, "statm", 2) * os.Getpagesize()
	}
	return got
}

func (v server) cpuTime(s *session) (total time.Duration) {
	const userField, systemField, tick = 14, 15, 10 * time.Millisecond
	for _, group := range [][]int{v.programs, v.stores} {
		for _, pid := range group {
			total += time.Duration(procNumber(s, pid, "stat", userField)+procNumber(s, pid, "stat", systemField)) * tick
		}
	}
	return total
}

// procNumber reads a field of a file in /proc, counting from 1 as proc(5) does.
func procNumber(s *session, pid int, file string, field int) int {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, file))
	s.must(err)
	number, err := strconv.Atoi(strings.Fields(string(text))[field-1])
	s.must(err)
	return number
}

func (v server) redisCommands(s *session) map[string]int {
	commands := map[string]int{}
	if v.redis == nil {
		return commands
	}
	info, err := v.redis.InfoMap(context.Background(), "commandstats").Result()
	s.must(err)
	for name, stats := range info["Commandstats"] {
		var calls int
		_, err := fmt.Sscanf(stats, "calls=%d", &calls)
		s.must(err)
		commands[strings.TrimPrefix(name, "cmdstat_")] = calls
	}
	return commands
}

func (x sample) rate() float64 { return float64(x.count()) / x.Elapsed.Seconds() }

func (x sample) scriptCalls() int {
	return x.commands["eval"] + x.commands["evalsha"] + x.commands["eval_ro"] + x.commands["evalsha_ro"]
}
