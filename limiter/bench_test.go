package limiter

import (
	"runtime"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"stockgate/internal/testenv"
)

// Each request has a user and a device limit, and 256 are in flight.
func BenchmarkAllow(b *testing.B) {
	for _, load := range []struct {
		name, rate string
		users      uint64
		plain      bool
	}{
		{name: "flood", rate: "5/10s", users: 1000},
		{name: "hot", rate: "10000000/10s", users: 1000},
		{name: "cold", rate: "99/10s", users: 50000},
		{name: "cold_unbatched", rate: "99/10s", users: 50000, plain: true},
	} {
		b.Run(load.name, func(b *testing.B) {
			server := testenv.Redis(b)
			l := newNode(b, server.URL)
			if load.plain {
				l.batches = nil
			}
			user, device := check(l, "user", load.rate, ""), check(l, "device", load.rate, "")
			var next atomic.Uint64
			before := redisCPU(b, server)
			b.ReportAllocs()
			b.SetParallelism(max(256/runtime.GOMAXPROCS(0), 1))
			b.ResetTimer()
			b.RunParallel(func(pb *testing.PB) {
				checks, key := []Check{user, device}, make([]byte, 0, 20)
				for pb.Next() {
					key = strconv.AppendUint(key[:0], next.Add(1)%load.users, 10)
					checks[0].Key, checks[1].Key = key, key
					l.Allow(time.Now(), checks)
				}
			})
			b.ReportMetric(float64(redisCPU(b, server)-before)/float64(b.N), "redis-ns/op")
			b.ReportMetric(float64(l.pipe.Stats().RoundTrips)/float64(b.N), "trips/op")
		})
	}
}

func redisCPU(b *testing.B, server *testenv.RedisServer) (used time.Duration) {
	info := server.Client().InfoMap(background, "cpu")
	for _, field := range []string{"used_cpu_user", "used_cpu_sys"} {
		seconds, err := time.ParseDuration(info.Item("CPU", field) + "s")
		if err != nil {
			b.Fatal(err)
		}
		used += seconds
	}
	return used
}

func BenchmarkRefused(b *testing.B) {
	l := newNode(b, testenv.Redis(b).URL)
	checks := []Check{check(l, "ip", "50/h", "203.0.113.7"), check(l, "user", "1/h", "customer-1234567")}
	allow(l, checks...)
	allow(l, checks...)
	now := time.Now()
	b.ReportAllocs()
	for b.Loop() {
		if _, refused := l.Refused(now, checks); !refused {
			b.Fatal("the refusal was forgotten")
		}
	}
}
