package sidecar

import (
	"bufio"
	"fmt"
	"net"
	"net/http"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"stockgate/bench/rig"
	"stockgate/internal/testenv"
)

func (s sidecar) call(path, method, target, body string, headers ...string) rig.Answer {
	verb := http.MethodPost
	if body == "" && path == "/check" {
		verb = http.MethodGet
	}
	return rig.Send(verb, s.url+path, body, append(headers, "X-Forwarded-Method: "+method, "X-Forwarded-Uri: "+target)...)
}

func (s sidecar) check(method, target string, headers ...string) rig.Answer {
	return s.call("/check", method, target, "", headers...)
}

// rawStatus sends a request as it is written, from a local address or else to a Unix socket.
func rawStatus(t *testing.T, from, addr, request string) int {
	t.Helper()
	dialer, network := net.Dialer{}, "unix"
	if from != "" {
		dialer.LocalAddr, network = &net.TCPAddr{IP: net.ParseIP(from)}, "tcp"
	}
	conn, err := dialer.Dial(network, addr)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	fmt.Fprint(conn, strings.ReplaceAll(request, "\n", "\r\n"))
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	return response.StatusCode
}

const pageCheck = "GET /check HTTP/1.1\nHost: s\nX-Forwarded-Method: GET\nX-Forwarded-Uri: /\n\n"

func TestCheck(t *testing.T) {
	t.Parallel()
	rules := strings.Replace(exampleRules(t), "{header: X-User}", "{header: X-User}, guest", 1)
	s := startSidecar(t, rig.Config{}, rules+moreRoutes+`
  - {name: unsettled, match: POST /unsettled, reserve: {sku: "query:sku", then: forward, outcome: [{status: 200, is: sold}]}}
  - {name: any-method, match: /any, settle: api, reserve: {sku: "query:sku", then: forward}}
  - {name: by-host, match: {path: /hosted, host: a.example}, limits: [{by: route, rate: 1/h}]}
`)
	s.PutSKU("a", `{"total": 3}`)

	allowed := expect(t, "a purchase", s.check("POST", "/api/orders?sku=a", "X-User: ann", "Stockgate-Reservation: forged"), "200")
	id := allowed.Header.Get("Stockgate-Reservation")
	if got := s.MustCall(http.MethodGet, "/v1/reservations/"+id, ""); got.Field("state") != "ordered" || got.Field("buyer") != "ann" || len(allowed.Body) > 0 {
		t.Errorf("the answer's body is %q and its reservation %s", allowed.Body, got.Body)
	}
	expect(t, "a second click", s.check("POST", "/api/orders?sku=a", "X-User: ann"), "409 in_progress")
	s.MustCall(http.MethodPost, "/v1/reservations/"+id+"/release", "")
	expect(t, "after the shop released it", s.check("POST", "/any?sku=a", "X-User: ann"), "200")

	expect(t, "a product in no sale", s.check("POST", "/unsettled?sku=other"), "200")
	expect(t, "a route that only checks", s.check("POST", "/api/worded?sku=a"), "200")
	expectDetail(t, s.check("POST", "/api/orders?sku=a"), "401 unidentified", "a guest cannot reserve")
	expectDetail(t, s.check("POST", "/unsettled?sku=a", "X-User: bob"), "400 bad_request", "settle: api")
	expectDetail(t, s.check("POST", "/api/basket", "X-User: bob"), "400 bad_request", "did not send it")
	expectDetail(t, s.call("/check", "POST", "/api/holds", `{"sku": "a"}`, "X-User: bob", jsonType), "421 misdirected", "/serve")
	expectDetail(t, s.check("GET", "/.stockgate/stock/a"), "421 misdirected", "/serve")
	expectDetail(t, s.check("OPTIONS", "/any?sku=a", "Access-Control-Request-Method: POST"), "421 misdirected", "preflight")
	expectDetail(t, s.check("POST", "/api/orders?sku=a", "X-Forwarded-Uri: /", "X-User: bob"), "400 bad_request", "X-Forwarded-Uri")
	expectDetail(t, rig.Send(http.MethodGet, s.url+"/check", ""), "400 bad_request", "X-Forwarded-Uri")
	if got := s.Level("a"); got.Held != 1 {
		t.Errorf("refusals and checks have reserved: %+v", got)
	}

	// The described method must not decide whether the call's answer has a body.
	expect(t, "the first", s.check("HEAD", "/hosted", "X-Forwarded-Host: a.example"), "200")
	expect(t, "the second", s.check("HEAD", "/hosted", "X-Forwarded-Host: a.example"), "429 rate_limited")
	expect(t, "another host", s.check("HEAD", "/hosted", "X-Forwarded-Host: b.example"), "200")
}

// Envoy sends the client's method, Host and allowed headers, with the target after path_prefix.
func TestEnvoysDocumentedRequests(t *testing.T) {
	t.Parallel()
	cfg := realStores(t)
	database := testenv.PrivateMySQL(t)
	cfg.MySQL = database.DSN
	s := startSidecar(t, cfg, exampleRules(t)+moreRoutes)
	s.PutSKU("a", `{"total": 2}`)
	s.PutSKU("b", `{"total": 2}`)
	_, prefix, _ := strings.Cut(rig.SidecarFile(t, "envoy.yaml"), "path_prefix: ")
	prefix, _, _ = strings.Cut(prefix, "\n")
	ask := func(target, body string, headers ...string) rig.Answer {
		return rig.Send(http.MethodPost, s.url+prefix+target, body, append(headers, "X-Envoy-Expected-Rq-Timeout-Ms: 20000", "X-Forwarded-For: 203.0.113.1")...)
	}

	if got := expect(t, "a purchase", ask("/api/orders?sku=a", "", bearer("ann")), "200"); got.Header.Get("Stockgate-Reservation") == "" || len(got.Body) > 0 {
		t.Errorf("a purchase was allowed with %v and %q", got.Header, got.Body)
	}
	expect(t, "the client's own description", ask("/api/orders?sku=a", "", "X-Forwarded-Method: GET", "X-Forwarded-Uri: /"), "401 unidentified")
	expect(t, "a path that climbs", ask("/../api/orders?sku=a", ""), "401 unidentified")
	expectDetail(t, ask("/api/basket", `{"sku": "a"}`, bearer("bob"), jsonType, "X-Envoy-Auth-Partial-Body: true"), "400 bad_request", "did not send it")
	expect(t, "a whole body", ask("/api/basket", `{"sku": "a"}`, bearer("bob"), jsonType, "X-Envoy-Auth-Partial-Body: false"), "200")
	expect(t, "sold out", ask("/api/orders?sku=a", "", bearer("cy")), "409 sold_out")

	// A 5xx would let a filter that fails open admit the purchase.
	database.Stop()
	if got := expect(t, "without the ledger", ask("/api/orders?sku=b", "", bearer("cy")), "429 unavailable"); got.Header.Get("Retry-After") == "" {
		t.Errorf("there is no Retry-After in %v", got.Header)
	}
}

// APISIX sends five X-Forwarded headers and those of request_headers, and relays those of client_headers.
func TestAPISIXsDocumentedRequests(t *testing.T) {
	t.Parallel()
	s := startSidecar(t, rig.Config{}, exampleRules(t)+moreRoutes)
	s.PutSKU("a", `{"total": 1}`)
	listed := func(anchor, header string) bool {
		_, list, _ := strings.Cut(rig.SidecarFile(t, "apisix.yaml"), anchor+" [")
		list, _, _ = strings.Cut(list, "]")
		return strings.Contains(strings.ToLower(" "+list+","), " "+strings.ToLower(header)+",")
	}
	ask := func(method, target, body string, clients ...string) rig.Answer {
		headers := []string{"X-Forwarded-Proto: https", "X-Forwarded-Host: shop.example", "X-Forwarded-For: 203.0.113.1"}
		for _, header := range clients {
			if name, _, _ := strings.Cut(header, ":"); listed("&seen", name) {
				headers = append(headers, header)
			}
		}
		return s.call("/check", method, target, body, headers...)
	}

	if got := expect(t, "a purchase", ask("POST", "/api/basket", `{"sku": "a"}`, bearer("ann"), jsonType), "200"); got.Header.Get("Stockgate-Reservation") == "" {
		t.Errorf("a purchase was allowed with %v", got.Header)
	}
	expect(t, "sold out", ask("POST", "/api/orders?sku=a", "", bearer("bob")), "409 sold_out")
	for range 30 {
		expect(t, "within the limit", ask("GET", "/search", ""), "200")
	}
	for name := range expect(t, "over the limit", ask("GET", "/search", "", "Origin: https://shop.example"), "429 rate_limited").Header {
		if name != "Date" && name != "Content-Length" && name != "Connection" && !listed("&relayed", name) {
			t.Errorf("APISIX would not relay %s", name)
		}
	}
}

func TestAnyGatewayTakesAReportAndNobodyCanForgeOne(t *testing.T) {
	t.Parallel()
	stores := realStores(t)
	first, second := startSidecar(t, stores, exampleRules(t)), startSidecar(t, stores, exampleRules(t))
	first.PutSKU("a", `{"total": 1}`)
	decide := func() string {
		return string(expect(t, "a purchase", first.call("/decide", "POST", "/api/orders?sku=a", "", bearer("ann")), "200").Body)
	}
	report := func(what, body string) rig.Answer { return rig.Send(http.MethodPost, second.url+"/report/"+what, body) }
	const head = "\nHTTP/1.1 200 \r\nContent-Type: application/json\r\n\r\n"

	old := decide()
	payload, _, _ := strings.Cut(old, ".")
	for _, forged := range []string{"", payload, payload + ".AAAAAAAAAAAAAAAAAAAAAA", "A" + old} {
		expect(t, "a forged ticket", report("unsent", forged+"\n"), "403 untrusted")
	}
	expect(t, "an unreadable answer", report("answered", old+"\nnonsense"), "400 bad_request")
	expect(t, "an answer that was cut", report("cut", old+head+`{"success": false}`), "204")
	if got := first.Level("a"); got.Held != 1 {
		t.Fatalf("the unit was freed without proof: %+v", got)
	}
	expect(t, "a failure", report("answered", old+head+`{"success": false}`), "204")

	fresh := decide()
	expect(t, "the old ticket again", report("unsent", old+"\n"), "204")
	expect(t, "a sale", report("answered", fresh+head+`{"success": true, "data": 7}`), "204")
	if got := first.Level("a"); got != (rig.Level{Total: 1, Sold: 1}) {
		t.Errorf("after a sale: %+v", got)
	}
}

func TestLimit(t *testing.T) {
	t.Parallel()
	s := startSidecar(t, rig.Config{}, "limits: {sms: {rate: 3/10m}}")
	ask := func(body string) rig.Answer { return rig.Send(http.MethodPost, s.url+"/limit", body) }
	for _, step := range []struct{ body, want string }{
		{`{"limit": "sms", "key": "ann", "cost": 2}`, "true 1"},
		{`{"limit": "sms", "key": "ann", "cost": 2}`, "false"},
		{`{"limit": "sms", "key": "ann"}`, "true 0"},
		{`{"limit": "sms", "key": "ann"}`, "false 0"},
		{`{"limit": "sms", "key": "bob"}`, "true 2"},
	} {
		got := expect(t, step.body, ask(step.body), "200")
		wait, _ := strconv.ParseFloat(got.Field("retry_after"), 64)
		if !strings.HasPrefix(got.Field("allowed")+" "+got.Field("remaining"), step.want) || (wait > 0) != (got.Field("allowed") == "false") || wait > 200 {
			t.Errorf("%s: got %s, want %s", step.body, got.Body, step.want)
		}
	}
	expectDetail(t, ask(`{"limit": "mail", "key": "ann"}`), "404 not_found", "top-level key limits")
	expectDetail(t, ask(`{"limit": "sms"}`), "400 bad_request", "key must")
	expectDetail(t, ask(`{"limit": "sms", "key": "cy", "cost": 0}`), "400 bad_request", "cost must")
	expectDetail(t, ask(`{"limit": "sms", "key": "cy", "cost": 4}`), "400 bad_request", "cost must")
	expectDetail(t, ask(`{"limit": "sms", "key": "cy", "costs": 3}`), "400 bad_request", "costs")
	expectDetail(t, ask(strings.Repeat(" ", 100_000)), "400 bad_request", "4096 bytes")
	expect(t, "GET", rig.Send(http.MethodGet, s.url+"/limit", ""), "405 method_not_allowed")
}

func TestOnlyConfiguredCallers(t *testing.T) {
	t.Parallel()
	addr := testenv.FreeAddr(t)
	rig.Gateway(t, rig.Config{Identity: "trusted_proxies: [127.0.0.2]", YAML: "limits: {sms: {rate: 3/m}}\nsidecar: {listen: " + addr + ", applications: [127.0.0.3]}"})
	const limit = "POST /limit HTTP/1.1\nHost: s\nContent-Length: 25\n\n" + `{"limit":"sms","key":"k"}`
	for from, want := range map[string][2]int{"127.0.0.1": {403, 403}, "127.0.0.2": {200, 200}, "127.0.0.3": {403, 200}} {
		if got := [2]int{rawStatus(t, from, addr, pageCheck), rawStatus(t, from, addr, limit)}; got != want {
			t.Errorf("from %s, /check and /limit gave %v, want %v", from, got, want)
		}
	}
}

func TestASidecarAloneOnAUnixSocket(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	socket := filepath.Join(dir, "s")
	path := rig.WriteFile(t, dir, "c.yaml", fmt.Sprintf("sidecar: {listen: 'unix:%s'}\nadmin: {listen: %s}\nroutes: [{name: all, match: '/{rest...}', limits: [{by: ip, rate: 1/h}]}]", socket, testenv.FreeAddr(t)))
	gateway := testenv.Start(t, testenv.Program(t, "stockgate"), "serve", "-c", path)
	gateway.Await("the socket", func() bool { return strings.Contains(gateway.Output(), "serving as a sidecar") })
	// With no trusted_proxies, clients are still told apart.
	for _, step := range []struct {
		client string
		want   int
	}{{"203.0.113.1", 200}, {"203.0.113.2", 200}, {"203.0.113.3, 203.0.113.1", 429}} {
		if got := rawStatus(t, "", socket, strings.Replace(pageCheck, "\n\n", "\nX-Forwarded-For: "+step.client+"\n\n", 1)); got != step.want {
			t.Errorf("for %s: got %d, want %d", step.client, got, step.want)
		}
	}
	if err := gateway.Stop(); err != nil {
		t.Error(err)
	}
}

func TestConfigs(t *testing.T) {
	t.Parallel()
	const (
		sidecar = "sidecar: {listen: 127.0.0.1:8082}\n"
		user    = "identity: {user: {jwt: {secret: " + jwtSecret + "}}}\n"
		route   = "routes: [{name: buy, match: POST /buy, "
		forward = route + `reserve: {sku: "query:sku", then: forward`
	)
	for text, want := range map[string]string{
		rig.SidecarFile(t, "stockgate.yaml"):                                      "",
		sidecar + user + forward + ", settle: api}}]":                             "",
		sidecar + user + forward + "}, settle: api}]":                             "",
		sidecar + forward + ", outcome: [{status: 200, is: sold}]}}]":             "",
		sidecar + route + `reserve: {sku: "query:sku", then: check}}]`:            "",
		sidecar + user + forward + "}}]":                                          "add `settle: api`",
		sidecar + forward + ", settle: api}}]":                                    "needs a verified user",
		sidecar + user + forward + ", settle: soon}}]":                            "must be api, webhook or poll",
		sidecar + user + forward + ", settle: api}, settle: poll}]":               "keep one",
		sidecar + user + forward + ", settle: webhook}}]":                         "top-level settle key has none",
		sidecar + user + forward + "}, settle: poll}]":                            "top-level settle key has none",
		sidecar + route + "settle: api}]":                                         "reserves nothing",
		sidecar + route + "cart: edit, settle: api}]":                             "cannot put a cart behind forward-auth",
		sidecar + "limits: {sms: {rate: often}}":                                  "limits.sms.rate",
		"sidecar: {applications: [10.0.0.1]}":                                     "sidecar.listen: is missing",
		"listen: :80\nupstream: http://s\n" + user + forward + ", settle: api}}]": "only a sidecar",
	} {
		check := exec.Command(testenv.Program(t, "stockgate"), "check", "-c", rig.WriteFile(t, t.TempDir(), "c.yaml", text))
		check.Env = append(check.Environ(), "JWT_SECRET="+jwtSecret, "STOCKGATE_ADMIN_TOKEN="+rig.Token)
		if output, err := check.CombinedOutput(); (err == nil) != (want == "") || !strings.Contains(string(output), want) {
			t.Errorf("%s\ngave %s, want %q", text, output, want)
		}
	}
}
