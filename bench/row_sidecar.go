package main

import (
	"net/http"

	"stockgate/bench/rig"
	"stockgate/internal/testenv"
)

// sidecar starts a gateway that also listens as a sidecar, and returns that address.
func (e edge) sidecar(yaml string) (server, string) {
	addr := testenv.FreeAddr(e)
	v, _ := e.gateway(rig.Config{YAML: "sidecar: {listen: " + addr + "}\n" + yaml})
	return v, addr
}

func (v server) at(name, url string) server {
	v.name, v.url = name, url
	return v
}

var sidecarCheck = row{"check", "Refused from memory: 1,000 users over their limit, by /check and by the proxy", func(s *session) []contender {
	e := newEdge(s)
	v, addr := e.sidecar("routes:\n  - {name: pages, match: '/{rest...}', limits: " + limits("1/h") + "}")
	direct := edgeLoad(http.MethodGet, "/page", 1000, http.StatusOK, http.StatusTooManyRequests)
	direct.send(s, v.url, warmUp) // Everyone spends their one request.
	direct.want = []int{http.StatusTooManyRequests}
	check := direct
	check.path, check.headers = "/check", "X-Forwarded-Method: GET\r\nX-Forwarded-Uri: /page\r\nX-Forwarded-For: 203.0.113.1\r\n"
	return []contender{e.contender(v.at("Stockgate, /check", "http://"+addr), check), e.contender(v.at("Stockgate, proxy mode", v.url), direct)}
}}

var limiterCall = row{"limiter-call", "The limiter call", func(s *session) []contender {
	e := newEdge(s)
	v, addr := e.sidecar("limits: {spent: {rate: 1/h}, wide: {rate: 100000/10s}, exact: {rate: 90/10s}}")
	call := func(name, limit string, keys int) contender {
		l := edgeLoad(http.MethodPost, "/limit", keys, http.StatusOK)
		l.body = `{"limit":"` + limit + `","key":"u%d"}`
		return e.contender(v.at(name, "http://"+addr), l)
	}
	return []contender{
		call("1,000 keys over their limit", "spent", 1000),
		call("1,000 hot keys under a wide limit", "wide", 1000),
		call("50,000 keys, each call decided in Redis", "exact", 50_000),
	}
}}

var behindProxies = row{"proxies", "A page through each proxy: alone, allowed by the sidecar, and refused by it", func(s *session) []contender {
	e := newEdge(s)
	gateway, addr := e.sidecar(`routes:
  - {name: open, match: /page, limits: [{by: ip, rate: 1000000/s}]}
  - {name: spent, match: /spent, limits: [{by: ip, rate: 1/h}]}`)
	rig.Send(http.MethodGet, gateway.url+"/spent", "")
	allowed, refused := edgeLoad(http.MethodGet, "/page", 1, http.StatusOK), edgeLoad(http.MethodGet, "/spent", 1, http.StatusTooManyRequests)

	contenders := []contender{e.contender(gateway.at("Stockgate as the proxy, allowed", gateway.url), allowed)}
	for _, kind := range rig.ProxyKinds {
		alone := kind.Start(s, rig.ProxyConfig{Shop: e.shop, CPUs: edgeCPU})
		asking := kind.Start(s, rig.ProxyConfig{Shop: e.shop, Sidecar: addr, CPUs: edgeCPU})
		both := gateway
		both.programs = []int{asking.PID(), gateway.programs[0]}
		contenders = append(contenders,
			e.contender(server{name: kind.Name + ": no sidecar", url: alone.URL, programs: []int{alone.PID()}}, allowed),
			e.contender(both.at(kind.Name+": allowed", asking.URL), allowed),
			e.contender(both.at(kind.Name+": refused", asking.URL), refused))
	}
	return contenders
}}
