package proxy

import (
	"fmt"
	"io"
	"strings"
	"testing"
)

const forwarded = "X-Forwarded-For: 127.0.0.1\nX-Forwarded-Host: shop.test\nX-Forwarded-Proto: http\n"

func TestTheHeadThatTheShopGets(t *testing.T) {
	const start = "GET / HTTP/1.1\nHost: shop.test\n"
	const claims = "X-Forwarded-For: 192.0.2.1\nX-Forwarded-For: 192.0.2.2\nX-Forwarded-Proto: https\nX-Forwarded-Host: www.test\n" +
		"Forwarded: for=192.0.2.1\nX-Real-Ip: 192.0.2.1\n"
	cookies := "Cookie: a=" + strings.Repeat("x", 12<<10) + "\n"
	for _, test := range []struct {
		name, sent, want string
		trusted          bool
	}{
		{name: "odd spellings stay", sent: "GET /a//b!c/../%2f?x=%7e&y;z=%zz HTTP/1.1\nHost: Shop.Test:80\n",
			want: "GET /a//b!c/../%2f?x=%7e&y;z=%zz HTTP/1.1\nHost: Shop.Test:80\n" + strings.Replace(forwarded, "shop.test", "Shop.Test:80", 1)},
		{name: "a leading double slash is no host", sent: "GET //a/b? HTTP/1.1\nHost: shop.test\n", want: "GET //a/b? HTTP/1.1\nHost: shop.test\n" + forwarded},
		{name: "cookies stay", sent: start + `Cookie: j={"a":"b\"c"};q="x"` + "\nCookie: z\n", want: start + `Cookie: j={"a":"b\"c"};q="x"` + "\nCookie: z\n" + forwarded},
		{name: "12 KiB of cookies", sent: start + cookies, want: start + cookies + forwarded},
		{name: "repeats keep their order", sent: start + "Keep-Alive: 1\nA: 1\nA: 2\nA: 3\n", want: start + "A: 1\nA: 2\nA: 3\n" + forwarded},
		{name: "hop-by-hop headers go",
			sent: start + "Connection: close, x-one\nConnection: ,X-Two\nX-One: 1\nX-Two: 2\nX-Three: 3\nProxy-Connection: x\nProxy-Authorization: x\nTE: gzip\n",
			want: start + "X-Three: 3\n" + forwarded},
		{name: "TE keeps trailers", sent: start + "TE: gzip, trailers\n", want: start + "Te: trailers\n" + forwarded},
		{name: "h2c is not offered", sent: start + "Connection: Upgrade, HTTP2-Settings\nUpgrade: h2c\nHTTP2-Settings: AA\n", want: start + forwarded},
		{name: "Connection cannot remove identity", trusted: true,
			sent: start + "Connection: x-user, cookie, authorization, host, x-forwarded-for, x-real-ip\nX-User: u\nCookie: s=1\nAuthorization: t\nX-Real-Ip: 192.0.2.1\n",
			want: start + "X-User: u\nCookie: s=1\nAuthorization: t\nX-Real-Ip: 192.0.2.1\n" + forwarded},
		{name: "a stranger's forwarding headers go", sent: start + claims + "X_Forwarded_For: 192.0.2.9\nX-Original-URL: /buy\n", want: start + forwarded},
		{name: "a trusted proxy's stay", trusted: true, sent: start + claims,
			want: start + "X-Forwarded-Proto: https\nX-Forwarded-Host: www.test\nForwarded: for=192.0.2.1\nX-Real-Ip: 192.0.2.1\nX-Forwarded-For: 192.0.2.1, 192.0.2.2, 127.0.0.1\n"},
		{name: "a client's Stockgate headers go", trusted: true, sent: start + "stockgate-reservation: x\nSTOCKGATE-OTHER: x\nStockgate_Reservation: x\n", want: start + forwarded},
		{name: "a purchase carries our reservation alone",
			sent: "GET /buy HTTP/1.1\nHost: shop.test\nstockgate-reservation: x\nConnection: Stockgate-Reservation, X-Sku\nX-Sku: 1\nStockgate-Reservation: y\nStockgate_Reservation: z\n",
			want: "GET /buy HTTP/1.1\nHost: shop.test\nStockgate-Reservation: r1\nX-Sku: 1\n" + forwarded},
		{name: "the absolute form", sent: "GET http://shop.test?a=/b HTTP/1.1\nHost: other.test\n", want: "GET /?a=/b HTTP/1.1\nHost: shop.test\n" + forwarded},
		{name: "HTTP/1.0", sent: "GET / HTTP/1.0\nHost: shop.test\n", want: start + forwarded},
		{name: "an empty POST", sent: "POST / HTTP/1.1\nHost: shop.test\n", want: "POST / HTTP/1.1\nHost: shop.test\n" + forwarded + "Content-Length: 0\n"},
	} {
		t.Run(test.name, func(t *testing.T) {
			r, s := rawRig(t, rigOptions{Config: Config{Keep: []string{"x-user"}}, trusted: test.trusted})
			_, _, head := s.through(r, test.sent+"\n")
			equal(t, "head", head, test.want)
		})
	}
}

func TestBodiesArriveUnchanged(t *testing.T) {
	for _, path := range []string{"/", "/buy"} {
		for _, size := range []int{1, smallBody - 100, smallBody, 100_000} {
			body := "--b\r\ncontent-disposition:  form-data; name=f\r\n\r\n" + strings.Repeat("\x00", size) + "\r\n--b--\r\n"
			r, s := rawRig(t, rigOptions{})
			client := r.dial().send(fmt.Sprintf("PUT %s HTTP/1.1\nHost: shop.test\nContent-Type: multipart/form-data; boundary=b\nContent-Length: %d\n\n", path, len(body)))
			go func() { _, _ = io.WriteString(client, body) }()
			shop := s.accept()
			equal(t, "the length is kept", strings.Contains(shop.head(), fmt.Sprintf("Content-Length: %d\n", len(body))), true)
			equal(t, "the body is the same", shop.take(len(body)) == body, true)
			shop.send(answerOK)
			equal(t, "answer", client.reply().body, "ok")
		}
	}
}

func TestExpectIsAnsweredHereAndNoTypeIsInvented(t *testing.T) {
	r, s := rawRig(t, rigOptions{})
	client := r.dial().send("POST / HTTP/1.1\nHost: shop.test\nExpect: 100-continue\nContent-Length: 2\n\n")
	equal(t, "interim answer", client.head(), "HTTP/1.1 100 Continue\n")
	client.send("hi")
	equal(t, "head", s.accept().head(), "POST / HTTP/1.1\nHost: shop.test\n"+forwarded+"Content-Length: 2\n")
}

func TestHostIsTheServersWhenAskedOrAbsent(t *testing.T) {
	for request, rewrite := range map[string]bool{get("/"): true, "GET / HTTP/1.0\n\n": false} {
		r, s := rawRig(t, rigOptions{Config: Config{RewriteHost: rewrite}})
		_, _, head := s.through(r, request)
		equal(t, "host line", strings.Split(head, "\n")[1], "Host: "+strings.TrimPrefix(s.url, "http://"))
	}
}

func TestConnectIsRefused(t *testing.T) {
	r, s := rawRig(t, rigOptions{})
	equal(t, "status", r.do("CONNECT shop.test:443 HTTP/1.1\nHost: shop.test\n\n").status, 400)
	equal(t, "connections to the shop", len(s.conns), 0)
}
