package proxy

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"stockgate/internal/testenv"
)

var dateLine = regexp.MustCompile(`Date: .*\n`)

func TestTheAnswerThatTheClientGets(t *testing.T) {
	long := "X-Tags: " + strings.Repeat("t", 20<<10) + "\n"
	for _, test := range []struct{ name, method, sent, head, body string }{
		{"nothing is invented", "GET", answerOK, "HTTP/1.1 200 OK\nContent-Length: 2\n", "ok"},
		{"status, repeats and cookies stay", "GET",
			"HTTP/1.1 418 Out Of Tea\nConnection: x-hop\nX-Hop: 1\nKeep-Alive: timeout=5\nLink: 1\nLink: 2\nSet-Cookie: a=\"1\";secure\nSet-Cookie: a=2\nServer: s\nContent-Encoding: gzip\nContent-Length: 1\n\nz",
			"HTTP/1.1 418 Out Of Tea\nServer: s\nContent-Encoding: gzip\nContent-Length: 1\nLink: 1\nLink: 2\nSet-Cookie: a=\"1\";secure\nSet-Cookie: a=2\n", "z"},
		{"the shop's close is its own", "GET", "HTTP/1.0 200 OK\nConnection: close\nContent-Length: 2\n\nok", "HTTP/1.1 200 OK\nContent-Length: 2\n", "ok"},
		{"interim answers are skipped", "GET", "HTTP/1.1 100 Continue\n\nHTTP/1.1 103 Early Hints\nLink: x\n\n" + answerOK, "HTTP/1.1 200 OK\nContent-Length: 2\n", "ok"},
		{"HEAD keeps the length", "HEAD", "HTTP/1.1 200 OK\nContent-Length: 99999999\n\n", "HTTP/1.1 200 OK\nContent-Length: 99999999\n", ""},
		{"HEAD of chunks", "HEAD", "HTTP/1.1 200 OK\nTransfer-Encoding: chunked\n\n", "HTTP/1.1 200 OK\n", ""},
		{"304 has no body", "GET", "HTTP/1.1 304 Not Modified\nEtag: e\nContent-Length: 5\n\n", "HTTP/1.1 304 Not Modified\nEtag: e\n", ""},
		{"204 has no body", "GET", "HTTP/1.1 204 No Content\n\n", "HTTP/1.1 204 No Content\n", ""},
		{"short chunks are joined", "GET", "HTTP/1.1 200 OK\nTransfer-Encoding: chunked\n\n1\no\n1\nk\n0\n\n", "HTTP/1.1 200 OK\nContent-Length: 2\n", "ok"},
		{"20 KiB of headers", "GET", "HTTP/1.1 204 No Content\n" + long + "\n", "HTTP/1.1 204 No Content\n" + long, ""},
	} {
		for _, path := range []string{"/", "/buy"} {
			t.Run(test.name+path, func(t *testing.T) {
				r, s := rawRig(t, rigOptions{})
				client, shop, _ := s.through(r, test.method+" "+path+" HTTP/1.1\nHost: shop.test\n\n")
				shop.send(test.sent)
				equal(t, "head", dateLine.ReplaceAllString(client.head(), ""), test.head)
				equal(t, "body", client.take(len(test.body)), test.body)
				equal(t, "the next request's status", client.send(get("/refuse")).reply().status, 429)
			})
		}
	}
}

func TestBrokenAnswersAre502AndMayHaveBeenActedOn(t *testing.T) {
	for name, sent := range map[string]string{
		"no answer":           "",
		"not HTTP":            "Set-Cookie: secret\n\n",
		"a bad header":        "HTTP/1.1 200 OK\nSet-Cookie: secret\nContent-Length: x\n\n",
		"a short body":        "HTTP/1.1 200 OK\nSet-Cookie: secret\nContent-Length: 9\n\nab",
		"broken chunks":       "HTTP/1.1 200 OK\nTransfer-Encoding: chunked\n\n5\nab",
		"an unasked upgrade":  "HTTP/1.1 101 Switching Protocols\nConnection: Upgrade\nUpgrade: websocket\n\n",
		"endless interims":    strings.Repeat("HTTP/1.1 103 Early Hints\n\n", 100) + answerOK,
		"too many headers":    "HTTP/1.1 200 OK\nX: " + strings.Repeat("x", maxAnswerHead) + "\n\n",
		"too long a body":     fmt.Sprintf("HTTP/1.1 200 OK\nContent-Length: %d\n\n", maxBuffered+1),
		"too long, unlabeled": "HTTP/1.1 200 OK\n\n" + strings.Repeat("x", maxBuffered+1),
	} {
		t.Run(name, func(t *testing.T) {
			r, s := rawRig(t, rigOptions{})
			client, shop, _ := s.through(r, get("/buy"))
			_ = shop.send(sent).Close()
			got := client.reply()
			equal(t, "status", got.status, 502)
			equal(t, "not sent", got.notSent(), false)
			equal(t, "the error quotes the answer", strings.Contains(got.body, "secret"), false)
			equal(t, "failures", r.proxy.Stats().Failed, 1)
		})
	}
}

func TestBytesAfterAnAnswerReachNoOtherClient(t *testing.T) {
	r, s := rawRig(t, rigOptions{})
	first, shop, _ := s.through(r, get("/"))
	shop.send(answerOK + "HTTP/1.1 200 OK\nContent-Length: 4\n\nevil")
	equal(t, "first answer", first.reply().body, "ok")
	second, shop, _ := s.through(r, get("/"))
	shop.send(answerOK)
	equal(t, "second answer", second.reply().body, "ok")
}

func TestIdleConnectionsAreClosedBeforeTheShopWould(t *testing.T) {
	r, s := rawRig(t, rigOptions{})
	client, shop, _ := s.through(r, get("/"))
	shop.send(answerOK)
	client.reply()
	equal(t, "closed by the proxy", shop.ended(), true)
}

// withIdleConnection returns a rig whose pool holds one connection that cannot
// grow too old, and the shop's end of it.
func withIdleConnection(t *testing.T) (*rig, *rawShop, *wire) {
	r, s := rawRig(t, rigOptions{})
	u := r.proxy.fallback.upstreams[0]
	conn := must(r.proxy.fallback.connect(reuseNone, epoch.AddDate(1, 0, 0)))
	conn.idleSince = uptime() + testPatience
	u.mu.Lock()
	defer u.mu.Unlock()
	u.idle = append(u.idle, conn)
	return r, s, s.accept()
}

func TestAConnectionThatTheShopClosedFailsNoRequest(t *testing.T) {
	for _, request := range []string{get("/buy"), get("/"), "POST / HTTP/1.1\nHost: shop.test\n\n"} {
		r, s, idle := withIdleConnection(t)
		_ = idle.Close()
		u := r.proxy.fallback.upstreams[0]
		testenv.Eventually(t, "the close to arrive", func() bool {
			u.mu.Lock()
			defer u.mu.Unlock()
			return peek(u.idle[0].conn) == socketClosed
		})
		client, shop, _ := s.through(r, request)
		shop.send(answerOK)
		equal(t, request, client.reply().body, "ok")
	}
}

func TestOnlyReadsAreSentAgainWhenAReusedConnectionDies(t *testing.T) {
	for _, start := range []string{"GET /buy", "PUT /buy", "POST /buy", "PUT /", "POST /", "DELETE /"} {
		r, s, idle := withIdleConnection(t)
		client := r.dial().send(start + " HTTP/1.1\nHost: shop.test\n\n")
		equal(t, "the idle connection is reused", strings.HasPrefix(idle.head(), start), true)
		_ = idle.Close()
		got := client.reply()
		equal(t, start+": status", got.status, 502)
		equal(t, start+": not sent", got.notSent(), false)
		equal(t, start+": further connections", len(s.conns), 0)
	}
}
