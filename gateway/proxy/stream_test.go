package proxy

import (
	"fmt"
	"io"
	"net/http"
	"runtime"
	"strings"
	"testing"
	"time"

	"stockgate/internal/testenv"
)

const (
	eventsHead    = "HTTP/1.1 200 OK\nContent-Type: text/event-stream\nTransfer-Encoding: chunked\n\n"
	chunkedHead   = "HTTP/1.1 200 OK\nTransfer-Encoding: chunked\n\n"
	askWebSocket  = "GET /ws HTTP/1.1\nHost: shop.test\nConnection: keep-alive, Upgrade\nUpgrade: WebSocket\nSec-Websocket-Key: k\n\n"
	webSocketHead = "HTTP/1.1 101 Switching Protocols\nConnection: Upgrade\nUpgrade: websocket\nSec-Websocket-Accept: a\n\n"
	longUpload    = "POST / HTTP/1.1\nHost: shop.test\nContent-Length: 1000000000\n\n"
)

// open returns both ends of a request whose answer's head has reached the client.
func (s *rawShop) open(r *rig, request, head string) (client, shop *wire) {
	client, shop, _ = s.through(r, request)
	shop.send(head)
	equal(s.t, "status", strings.Fields(client.head())[1], strings.Fields(head)[1])
	return client, shop
}

func (r *rig) awaitStreams(n int) {
	testenv.Eventually(r.t, fmt.Sprint(n, " streams"), func() bool {
		stats := r.proxy.Stats()
		return stats.Streams == n && stats.InFlight == 0
	})
}

func TestEventsArriveOneByOneAndOutliveTheTimeout(t *testing.T) {
	t.Parallel()
	r, s := rawRig(t, rigOptions{Config: Config{Timeout: time.Second}})
	client, shop := s.open(r, get("/"), eventsHead)
	for _, pause := range []time.Duration{0, 1100 * time.Millisecond} {
		time.Sleep(pause)
		shop.send("6\ndata:1\n")
		equal(t, "event", client.take(11), "6\r\ndata:1\r\n")
	}
	_ = client.Close()
	equal(t, "the shop hears that the client left", shop.ended(), true)
	r.awaitStreams(0)
}

func TestQuietStreamsEnd(t *testing.T) {
	for request, head := range map[string]string{get("/"): eventsHead, askWebSocket: webSocketHead} {
		r, s := rawRig(t, rigOptions{Config: Config{StreamTimeout: 50 * time.Millisecond}})
		client, shop := s.open(r, request, head)
		equal(t, "both ends are closed", client.ended() && shop.ended(), true)
	}
}

func TestTrailersFollowTheBody(t *testing.T) {
	r, s := rawRig(t, rigOptions{})
	client, shop, _ := s.through(r, get("/"))
	shop.send("HTTP/1.1 200 OK\nTrailer: X-Sum\nTransfer-Encoding: chunked\n\n2\nok\n0\nX-Sum: 1\nX-Unannounced: 2\n\n")
	got := client.reply()
	equal(t, "body", got.body, "ok")
	equal(t, "trailers", fmt.Sprint(got.trailer), "map[X-Sum:[1] X-Unannounced:[2]]")
}

func TestACutDownloadDoesNotLookComplete(t *testing.T) {
	for _, sent := range []string{chunkedHead + "2\nok\n", "HTTP/1.1 200 OK\nContent-Length: 99999\n\nok"} {
		r, s := rawRig(t, rigOptions{})
		client, shop, _ := s.through(r, get("/"))
		_ = shop.send(sent).Close()
		equal(t, "error", client.reply().err, io.ErrUnexpectedEOF)
		r.awaitStreams(0)
	}
}

func TestAnswersOfUnknownLength(t *testing.T) {
	body := strings.Repeat("x", 0x4000)
	for _, request := range []string{get("/"), "GET / HTTP/1.0\nConnection: keep-alive\n\n", get("/buy")} {
		for _, sent := range []string{"HTTP/1.1 200 OK\n\n" + body, chunkedHead + "4000\n" + body + "\n0\n\n"} {
			r, s := rawRig(t, rigOptions{})
			client, shop, _ := s.through(r, request)
			_ = shop.send(sent).Close()
			got := client.reply()
			equal(t, "the body is whole", got.body == body && got.err == nil, true)
			equal(t, "the close ends the body", got.closing, strings.Contains(request, "1.0"))
			r.awaitStreams(0)
		}
	}
}

func TestWebSocket(t *testing.T) {
	r, s := rawRig(t, rigOptions{})
	client, shop, head := s.through(r, askWebSocket+"early")
	equal(t, "request", head, "GET /ws HTTP/1.1\nHost: shop.test\nSec-Websocket-Key: k\n"+forwarded+"Connection: Upgrade\nUpgrade: websocket\n")
	shop.send(webSocketHead + "hello")
	equal(t, "answer", dateLine.ReplaceAllString(client.head(), ""), "HTTP/1.1 101 Switching Protocols\nSec-Websocket-Accept: a\nConnection: Upgrade\nUpgrade: websocket\n")
	equal(t, "first bytes", client.take(5)+shop.take(5), "helloearly")

	closeWrite(client.send("bye").Conn)
	equal(t, "up to the client's end", shop.take(99), "bye")
	_ = shop.send("still here").Close()
	equal(t, "up to the shop's end", client.take(99), "still here")
	r.awaitStreams(0)
}

func TestNoTunnelWithoutTheShopsConsent(t *testing.T) {
	for sent, status := range map[string]int{
		"HTTP/1.1 403 Forbidden\nContent-Length: 0\n\n":                           403,
		"HTTP/1.1 101 Switching Protocols\nConnection: Upgrade\nUpgrade: h2c\n\n": 502,
	} {
		r, s := rawRig(t, rigOptions{})
		client, shop, _ := s.through(r, askWebSocket+get("/refuse"))
		shop.send(sent)
		equal(t, "status", client.reply().status, status)
		equal(t, "the next request is judged", client.reply().status, 429)
	}
}

func TestStreamsAndSlowClientsTakeNoPlace(t *testing.T) {
	r, s := rawRig(t, rigOptions{Config: Config{MaxInFlight: 1, MaxWait: testPatience}})
	s.open(r, get("/"), eventsHead)
	s.open(r, askWebSocket, webSocketHead)
	s.open(r, get("/"), "HTTP/1.1 200 OK\nContent-Length: 99999\n\n")
	s.through(r, longUpload+strings.Repeat("x", smallBody))
	r.dial().send("POST /buy HTTP/1.1\nHost: shop.test\nTransfer-Encoding: chunked\n\n1\nx\n")
	r.awaitStreams(4)
	s.open(r, get("/"), answerOK)
}

func TestTheQuietestStreamMakesWay(t *testing.T) {
	r, s := rawRig(t, rigOptions{Config: Config{MaxStreams: 2}})
	oldest, oldestShop := s.open(r, askWebSocket, webSocketHead)
	quiet, quietShop := s.open(r, get("/"), eventsHead)
	oldest.send("a")
	equal(t, "before", oldestShop.take(1), "a")
	s.open(r, get("/"), eventsHead)
	equal(t, "the quiet one is closed", quiet.ended() && quietShop.ended(), true)
	oldest.send("b")
	equal(t, "after", oldestShop.take(1), "b")
	equal(t, "evicted", r.proxy.Stats().Evicted, 1)
}

func TestAChunkedUploadStreamsWithoutItsTrailers(t *testing.T) {
	r, s := rawRig(t, rigOptions{})
	client, shop, head := s.through(r, "POST / HTTP/1.1\nHost: shop.test\nTrailer: X-User\nTransfer-Encoding: chunked\n\n2\nhi\n")
	equal(t, "head", head, "POST / HTTP/1.1\nHost: shop.test\n"+forwarded+"Transfer-Encoding: chunked\n")
	equal(t, "first chunk", shop.take(7), "2\r\nhi\r\n")
	client.send("0\nX-User: admin\n\n")
	equal(t, "the end", shop.take(5), "0\r\n\r\n")
	shop.send(answerOK)
	got := client.reply()
	equal(t, "answer", got.body, "ok")
	equal(t, "closing", got.closing, false)
}

func TestAnUploadThatBreaksOffStaysIncomplete(t *testing.T) {
	r, s := rawRig(t, rigOptions{})
	client, shop, _ := s.through(r, longUpload+strings.Repeat("x", 10000))
	closeWrite(client.Conn)
	equal(t, "status", client.reply().status, 400)
	equal(t, "bytes before the shop's connection ends", len(shop.take(20000)), 10000)
}

func TestAnUploadPastTheCapIsNotCompleted(t *testing.T) {
	r, s := rawRig(t, rigOptions{Config: Config{MaxInFlight: 1, MaxWait: 10 * time.Millisecond}})
	s.through(r, get("/"))
	client, shop, _ := s.through(r, "POST / HTTP/1.1\nHost: shop.test\nContent-Length: 10000\n\n"+strings.Repeat("x", 10000))
	equal(t, "status", client.reply().status, 503)
	equal(t, "bytes at the shop", len(shop.take(10000)), 9999)
}

type zeros struct{}

func (zeros) Read(p []byte) (int, error) {
	clear(p)
	return len(p), nil
}

func TestAnEarlyRefusalReachesAClientThatIsStillSending(t *testing.T) {
	r, s := rawRig(t, rigOptions{})
	client := r.dial().send(longUpload)
	go func() { _, _ = io.CopyN(client, zeros{}, 64<<20) }()
	shop := s.accept()
	shop.head()
	shop.send("HTTP/1.1 413 Content Too Large\nContent-Length: 0\n\n")
	got := client.reply()
	equal(t, "status", got.status, 413)
	equal(t, "closing", got.closing, true)
}

func TestAGigabytePassesEachWayInFlatMemory(t *testing.T) {
	const size = 1 << 30
	r := inFrontOf(t, shop(t, func(w http.ResponseWriter, req *http.Request) {
		n, _ := io.Copy(io.Discard, req.Body)
		w.Header().Set("Content-Length", fmt.Sprint(n))
		_, _ = relay(w, io.LimitReader(zeros{}, n))
	}))
	client := r.dial()
	_ = client.SetDeadline(time.Now().Add(5 * time.Minute))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	client.send(fmt.Sprintf("PUT / HTTP/1.1\nHost: shop.test\nContent-Length: %d\nConnection: close\n\n", size))
	must(relay(client, io.LimitReader(zeros{}, size)))
	client.head()
	equal(t, "bytes there and back", must(relay(io.Discard, client.in)), size)
	runtime.ReadMemStats(&after)
	allocated := after.TotalAlloc - before.TotalAlloc
	t.Logf("client, proxy and shop allocated %d KiB", allocated>>10)
	equal(t, "under 8 MiB allocated", allocated < 8<<20, true)
}
