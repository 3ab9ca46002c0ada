package main

import (
	"fmt"
	"net"
	"net/http"
	"os/exec"
	"strconv"
	"time"

	"stockgate/bench/peers"
	"stockgate/bench/rig"
	"stockgate/internal/testenv"
)

// The edge and its Redis share one core, so a call to Redis is paid for. The
// load and the shop share the other.
const edgeCPU, loadCPU = "0", "1"

const warmUp = time.Second

// An edge starts contenders in front of one shop, each with a Redis of its own.
type edge struct {
	*session
	shop string // host:port
}

func newEdge(s *session) edge {
	e := edge{s, testenv.FreeAddr(s)}
	peers.Shop(s, loadCPU, e.shop)
	return e
}

// edgeLoad asks for a page, or with the path "/buy?sku=…" for a product.
func edgeLoad(method, path string, users int, want ...int) load {
	return load{method: method, path: path, connections: 256, users: users, want: want, cpus: loadCPU}
}

// limits are a route's limits for each user and each device.
func limits(rate string) string {
	return fmt.Sprintf("[{by: user, rate: %s}, {by: device, rate: %[1]s}]", rate)
}

// stockgate starts a gateway that limits every page.
func (e edge) stockgate(rate string) server {
	v, _ := e.gateway(rig.Config{YAML: "routes:\n  - {name: pages, match: '/{rest...}', limits: " + limits(rate) + "}"})
	return v
}

func (e edge) gateway(cfg rig.Config) (server, *rig.Node) {
	redis := e.redis()
	cfg.Redis, cfg.Upstream, cfg.CPUs = redis.URL, "http://"+e.shop, edgeCPU
	node := rig.Gateway(e, cfg)
	return server{name: "Stockgate", url: node.URL, programs: []int{node.PID()}, stores: []int{redis.PID()}, redis: redis.Client()}, node
}

func (e edge) nginxLua(settings peers.Settings) server {
	redis := e.redis()
	_, settings.RedisPort, _ = net.SplitHostPort(redis.Addr)
	settings.Listen, settings.Shop = testenv.FreeAddr(e), e.shop
	name := "nginx + Lua + Redis"
	if settings.Remember {
		name += ", refusals kept 1 s"
	}
	pid := peers.NginxLua(e, edgeCPU, settings).PID()
	return server{name: name, url: "http://" + settings.Listen, programs: []int{pid}, stores: []int{redis.PID()}, redis: redis.Client()}
}

func (e edge) haproxy(limit int) server {
	listen := testenv.FreeAddr(e)
	pid := peers.HAProxy(e, edgeCPU, peers.Settings{Listen: listen, Shop: e.shop, Limit: limit}).PID()
	return server{name: "HAProxy, limits on one node only", url: "http://" + listen, programs: []int{pid}}
}

func (e edge) bareServer() server {
	return e.startPeer("Ceiling: fasthttp, a constant", peers.Constant, "", edgeCPU)
}

func (e edge) bareProxy() server {
	return e.startPeer("Ceiling: fasthttp proxy, no limits", peers.Proxy, e.shop, edgeCPU)
}

func (e edge) redis() *testenv.RedisServer {
	redis := testenv.Redis(e)
	e.must(exec.Command(testenv.Tool(e, "taskset"), "-a", "-p", "-c", edgeCPU, strconv.Itoa(redis.PID())).Run())
	return redis
}

// contender warms a server up with the load. Its turns must pass the checks.
func (e edge) contender(v server, l load, checks ...func(sample) error) contender {
	l.send(e.session, v.url, warmUp)
	return contender{v.name, func() sample {
		got := v.measure(e.session, func() answers { return l.send(e.session, v.url, e.duration) })
		for _, check := range checks {
			if err := check(got); err != nil {
				e.Fatalf("%s: %v", v.name, err)
			}
		}
		return got
	}}
}

// ceiling is the rate at which fasthttp can refuse the load's requests when it decides nothing.
func (e edge) ceiling(l load) contender {
	l.want = []int{http.StatusConflict}
	return e.contender(e.bareServer(), l)
}
