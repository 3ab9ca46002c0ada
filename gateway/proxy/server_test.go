package proxy

import (
	"context"
	"fmt"
	"io"
	"net"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/valyala/fasthttp"

	"stockgate/internal/testenv"
)

func TestUnreadableRequestsAndPanicsGoThroughOnError(t *testing.T) {
	r := inFrontOf(t)
	for _, test := range []struct {
		request string
		status  int
	}{
		{"GET / HTTP/1.1\nHost: shop.test\nCookie: " + strings.Repeat("x", 200_000) + "\n\n", 431},
		{get("/" + strings.Repeat("x", maxRequestHead)), 431},
		{"POST / HTTP/1.1\nHost: shop.test\nContent-Length: 9\n" + strings.Repeat("a:\n", maxHeaders-1) + "\n", 431},
		{"nonsense\n\n", 400},
		{"POST / HTTP/1.1\nHost: shop.test\nContent-Length: 1\nContent-Length: 2\n\n", 400},
		{get("/panic"), 500},
	} {
		got := r.do(test.request)
		equal(t, "status", got.status, test.status)
		equal(t, "written by OnError", strings.HasPrefix(got.body, "OnError: "), true)
		equal(t, "closing", got.closing, true)
	}
}

func TestARefusedRequestsBodyIsNeverReadAsARequest(t *testing.T) {
	r := inFrontOf(t, shop(t, says("next")))
	const post = "POST /refuse HTTP/1.1\nHost: shop.test\n"
	smuggled := strings.ReplaceAll(get("/panic"), "\n", "\r\n")
	for _, test := range []struct {
		repeats          int
		chunked, closing bool
	}{{repeats: 1}, {repeats: 2000}, {repeats: 50_000, closing: true}, {repeats: 2000, chunked: true, closing: true}} {
		body := strings.Repeat(smuggled, test.repeats)
		client := r.dial()
		if test.chunked {
			client.send(post + "Transfer-Encoding: chunked\n\n")
			body = fmt.Sprintf("%x\r\n%s\r\n0\r\n\r\n", len(body), body)
		} else {
			client.send(post + fmt.Sprintf("Content-Length: %d\n\n", len(body)))
		}
		_, _ = io.WriteString(client, body)
		got := client.reply()
		equal(t, "status", got.status, 429)
		equal(t, "closing", got.closing, test.closing)
		if test.closing {
			equal(t, "what follows", client.take(1), "")
		} else {
			equal(t, "the next answer", client.send(get("/")).reply().body, "next")
		}
	}
}

// drip sends a byte at a time until the connection fails.
func (w *wire) drip() {
	for _, err := w.Write([]byte("x")); err == nil; _, err = w.Write([]byte("x")) {
		time.Sleep(20 * time.Millisecond)
	}
}

func TestSlowClientsAreDropped(t *testing.T) {
	t.Parallel()
	const brief = 400 * time.Millisecond
	options := rigOptions{patience: &patience{head: brief, idle: brief, body: brief, perByte: defaultPatience.perByte, write: brief, linger: brief}}
	run := func(name string, test func(*testing.T, *rig, *rawShop)) {
		t.Run(name, func(t *testing.T) {
			r, s := rawRig(t, options)
			test(t, r, s)
			testenv.Eventually(t, "the connection to end", func() bool { return r.server.Connections() == 0 })
		})
	}
	run("silent", func(t *testing.T, r *rig, _ *rawShop) {
		client := r.dial()
		equal(t, "closed without a word", client.take(1) == "" && client.ended(), true)
	})
	run("idle", func(t *testing.T, r *rig, _ *rawShop) {
		equal(t, "status", r.do(get("/refuse")).status, 429)
	})
	run("dripping a head", func(t *testing.T, r *rig, _ *rawShop) {
		client := r.dial().send("GET / HTTP/1.1\nX: ")
		go client.drip()
		equal(t, "status", client.reply().status, 408)
	})
	run("dripping a body", func(t *testing.T, r *rig, _ *rawShop) {
		client := r.dial().send(longUpload + strings.Repeat("x", smallBody))
		go client.drip()
		equal(t, "status", client.reply().status, 408)
	})
	run("not reading", func(t *testing.T, r *rig, s *rawShop) {
		_, shop := s.open(r, get("/"), "HTTP/1.1 200 OK\nContent-Length: 1000000000\n\n")
		_, err := io.CopyN(shop, zeros{}, 1e9)
		equal(t, "the shop is let go", err != nil && !isTimeout(err), true)
	})
	run("but not a quiet WebSocket", func(t *testing.T, r *rig, s *rawShop) {
		client, shop := s.open(r, askWebSocket, webSocketHead)
		time.Sleep(2 * brief)
		_ = client.send("a").Close()
		equal(t, "message", shop.take(2), "a")
		_ = shop.Close()
	})
}

func liveBytes() int {
	runtime.GC()
	runtime.GC() // The second empties the pools.
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc + stats.StackInuse)
}

func TestIdleClientsInACrowdKeepNoLargeBuffers(t *testing.T) {
	const clients = 200
	patient := defaultPatience
	patient.head = time.Hour
	r := newRig(t, rigOptions{Config: Config{Servers: URLs{shop(t, says(strings.Repeat("x", 30<<10)))}}, patience: &patient})
	for range crowd {
		r.dial()
	}
	equal(t, "status", r.do(get("/refuse")).status, 429)
	request := "GET /buy HTTP/1.1\nHost: shop.test\nCookie: " + strings.Repeat("x", 15<<10) + "\n\n"
	before := liveBytes()
	for range clients {
		equal(t, "status", r.do(request).status, 200)
	}
	// 10,000 of this size take 480 MiB, and the test's own ends are counted too.
	if each := (liveBytes() - before) / clients; each > 48<<10 {
		t.Errorf("each idle client holds %d bytes", each)
	}
}

func TestLargeUnfinishedRequestsShareABudget(t *testing.T) {
	r := inFrontOf(t, shop(t, says("ok")))
	var hoarders []*wire
	for range heavyBudget / maxBuffered {
		client := r.dial().send(fmt.Sprintf("POST /buy HTTP/1.1\nHost: shop.test\nContent-Length: %d\n\n", maxBuffered))
		must(io.CopyN(client, zeros{}, maxBuffered-1000))
		hoarders = append(hoarders, client)
	}
	testenv.Eventually(t, "the budget to fill", func() bool { return r.server.heavy.Load() > heavyBudget-5000 })
	equal(t, "one more", r.do("GET / HTTP/1.1\nCookie: "+strings.Repeat("x", 10000)).status, 503)
	equal(t, "a light request", r.do("GET / HTTP/1.1\nHost: shop.test\n"+strings.Repeat("a: b\n", maxHeaders-1)+"\n").body, "ok")
	for _, client := range hoarders {
		_ = client.Close()
	}
	testenv.Eventually(t, "the budget to empty", func() bool { return r.server.heavy.Load() == 0 })
}

func TestShutdownDrains(t *testing.T) {
	r, s := rawRig(t, rigOptions{})
	buyer, buyerShop, _ := s.through(r, get("/buy"))
	reader, readerShop := s.open(r, get("/"), chunkedHead)
	events, _ := s.open(r, get("/"), eventsHead)
	socket, _ := s.open(r, askWebSocket, webSocketHead)
	idle := r.dial().send(get("/refuse"))
	idle.reply()

	stopped := make(chan error, 1)
	go func() { stopped <- r.server.Shutdown(context.Background()) }()
	equal(t, "the event stream ends cleanly", events.take(99), "0\r\n\r\n")
	equal(t, "the WebSocket and the idle client are closed", socket.ended() && idle.ended(), true)
	equal(t, "Shutdown has returned early", len(stopped), 0)

	buyerShop.send(answerOK)
	got := buyer.reply()
	equal(t, "the purchase's answer", got.body, "ok")
	equal(t, "closing", got.closing, true)
	readerShop.send("2\nok\n0\n\n")
	equal(t, "the download", reader.take(99), "2\r\nok\r\n0\r\n\r\n")
	equal(t, "Shutdown", await(t, "Shutdown", stopped), nil)
}

func TestShutdownCutsOffAtItsDeadline(t *testing.T) {
	r, s := rawRig(t, rigOptions{})
	client, shop := s.open(r, get("/"), chunkedHead)
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	equal(t, "Shutdown", r.server.Shutdown(ctx), context.Canceled)
	equal(t, "both ends are closed", client.ended() && shop.ended(), true)
}

type outOfFilesOnce struct {
	net.Listener
	failed bool
}

func (l *outOfFilesOnce) Accept() (net.Conn, error) {
	if !l.failed {
		l.failed = true
		return nil, &net.OpError{Op: "accept", Err: syscall.EMFILE}
	}
	return l.Listener.Accept()
}

func TestServingOutlastsAShortageOfFiles(t *testing.T) {
	listener := must(Listen("127.0.0.1:0", TLSConfig{}))
	server := NewServer(func(ctx *fasthttp.RequestCtx) { ctx.SetBodyString("ok") }, ServerOptions{})
	go func() { _ = server.Serve(&outOfFilesOnce{Listener: listener}) }()
	equal(t, "answer", newWire(t, must(net.Dial("tcp", listener.Addr().String()))).send(get("/")).reply().body, "ok")
	equal(t, "Shutdown", server.Shutdown(context.Background()), nil)
}
