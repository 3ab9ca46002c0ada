package proxy

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/valyala/fasthttp"

	"stockgate/internal/testenv"
)

func TestARequestThatTimesOutWasSentOnce(t *testing.T) {
	for _, start := range []string{"GET /buy", "PUT /buy", "GET /"} {
		r, s := rawRig(t, rigOptions{Config: Config{Timeout: 300 * time.Millisecond}})
		client, shop, _ := s.through(r, start+" HTTP/1.1\nHost: shop.test\n\n")
		got := client.reply()
		equal(t, "status", got.status, 504)
		equal(t, "not sent", got.notSent(), false)
		equal(t, "a further request", shop.head(), "")
		equal(t, "further connections", len(s.conns), 0)
	}
}

func TestPurchasesThatProvablyWereNotSent(t *testing.T) {
	const post = "POST /buy HTTP/1.1\nHost: shop.test\n"
	for _, test := range []struct {
		name, request string
		status        int
	}{
		{"past its deadline", get("/buy/late"), 503},
		{"a body that breaks off", post + "Content-Length: 20000\n\n" + strings.Repeat("x", 10000), 400},
		{"broken chunks", post + "Transfer-Encoding: chunked\n\nzz\n", 400},
		{"too large a body", post + fmt.Sprintf("Content-Length: %d\n\n", maxBuffered+1) + strings.Repeat("x", smallBody), 413},
	} {
		t.Run(test.name, func(t *testing.T) {
			r, s := rawRig(t, rigOptions{})
			client := r.dial().send(test.request)
			closeWrite(client.Conn)
			got := client.reply()
			equal(t, "status", got.status, test.status)
			equal(t, "not sent", got.notSent(), true)
			equal(t, "connections to the shop", len(s.conns), 0)
		})
	}
	t.Run("late on an open connection", func(t *testing.T) {
		r, _, idle := withIdleConnection(t)
		equal(t, "not sent", r.do(get("/buy/late")).notSent(), true)
		equal(t, "what the shop got", idle.head(), "")
	})
	t.Run("no shop", func(t *testing.T) {
		got := inFrontOf(t, "http://"+testenv.FreeAddr(t)).do(get("/buy"))
		equal(t, "status", got.status, 502)
		equal(t, "not sent", got.notSent(), true)
	})
}

func TestAsk(t *testing.T) {
	url := shop(t, func(w http.ResponseWriter, req *http.Request) {
		fmt.Fprintln(w, req.RequestURI, req.Header)
	})
	var req fasthttp.Request
	var resp fasthttp.Response
	req.SetRequestURI("/carts/a%2Fb?x=1")
	req.Header.Set("Cookie", "s=1")
	equal(t, "error", inFrontOf(t, url).proxy.Ask(&req, &resp), nil)
	equal(t, "answer", string(resp.Body()), "/carts/a%2Fb?x=1 map[Cookie:[s=1]]\n")
	equal(t, "not sent without an upstream", errors.Is(inFrontOf(t).proxy.Ask(&req, &resp), ErrNotSent), true)
}

func TestBrowsingCannotTakeThePurchasesPlaces(t *testing.T) {
	r, s := rawRig(t, rigOptions{Config: Config{MaxInFlight: 4, MaxWait: 20 * time.Millisecond}})
	for range 3 {
		s.through(r, get("/"))
	}
	equal(t, "a fourth page", r.do(get("/")).status, 503)
	s.through(r, get("/buy"))
	got := r.do(get("/buy"))
	equal(t, "a purchase past the cap", got.status, 503)
	equal(t, "not sent", got.notSent(), true)
	equal(t, "busy", r.proxy.Stats().Busy, 2)
	equal(t, "further connections", len(s.conns), 0)
}

func TestAWaitingPurchaseGoesFirst(t *testing.T) {
	r, s := rawRig(t, rigOptions{Config: Config{MaxInFlight: 1, MaxWait: testPatience}})
	_, shop, _ := s.through(r, get("/"))
	for i, target := range []string{"/page", "/buy"} {
		r.dial().send(get(target))
		testenv.Eventually(t, "a request to wait", func() bool { return r.proxy.Stats().Waiting == i+1 })
	}
	for _, target := range []string{"/buy", "/page"} {
		shop.send("HTTP/1.1 204 No Content\nConnection: close\n\n")
		shop = s.accept()
		equal(t, "next at the shop", strings.Fields(shop.head())[1], target)
	}
}

func TestACrowdStaysUnderTheCapAndGetsItsOwnAnswers(t *testing.T) {
	const limit = 8
	var working, excess atomic.Int64
	url := shop(t, func(w http.ResponseWriter, req *http.Request) {
		body, _ := io.ReadAll(req.Body)
		if working.Add(1) > limit {
			excess.Add(1)
		}
		time.Sleep(time.Millisecond)
		working.Add(-1)
		_, _ = w.Write(body)
	})
	r := newRig(t, rigOptions{Config: Config{Servers: URLs{url}, MaxInFlight: limit, MaxWait: testPatience}})
	var crowd sync.WaitGroup
	for i := range 40 {
		client := r.dial()
		crowd.Go(func() {
			for j := range 12 {
				body := strings.Repeat(fmt.Sprint(i, j), []int{1, 900, 9000}[j%3])
				got := client.send(fmt.Sprintf("POST %s HTTP/1.1\nHost: shop.test\nContent-Length: %d\n\n%s", []string{"/", "/buy"}[j%2], len(body), body)).reply()
				equal(t, "its own answer", got.body == body, true)
			}
		})
	}
	crowd.Wait()
	equal(t, "requests beyond the cap", excess.Load(), 0)
	testenv.Eventually(t, "every place to be free", func() bool {
		stats := r.proxy.Stats()
		return stats.InFlight+stats.Waiting+stats.Streams == 0
	})
}

func TestCloseLetsRequestsFinish(t *testing.T) {
	r, s := rawRig(t, rigOptions{})
	client, shop, _ := s.through(r, get("/buy"))
	r.proxy.Close()
	shop.send(answerOK)
	equal(t, "answer", client.reply().body, "ok")
	equal(t, "its connection is closed afterwards", shop.ended(), true)
}
