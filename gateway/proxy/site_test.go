package proxy

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"stockgate/internal/testenv"
)

func TestUpstreamsAreChosenByHost(t *testing.T) {
	hosts := map[string]URLs{}
	for _, name := range []string{"api.shop.test", "*.shop.test", "*.eu.shop.test", "::1"} {
		hosts[name] = URLs{shop(t, says(name))}
	}
	r := newRig(t, rigOptions{Config: Config{Servers: URLs{shop(t, says("default"))}, Hosts: hosts}})
	for host, want := range map[string]string{
		"api.shop.test": "api.shop.test", "API.Shop.Test.:8443": "api.shop.test", "a.b.shop.test": "*.shop.test",
		"de.eu.shop.test": "*.eu.shop.test", "shop.test": "default", "myshop.test": "default", "[::1]:80": "::1",
	} {
		equal(t, host, r.do("GET / HTTP/1.1\nHost: "+host+"\n\n").body, want)
	}
	equal(t, "an unknown host with no default", newRig(t, rigOptions{Config: Config{Hosts: hosts}}).do(get("/")).status, 502)
}

func (r *rig) spread(target string) string {
	counts := map[string]int{}
	client := r.dial()
	for range 6 {
		counts[client.send(get(target)).reply().body]++
	}
	return fmt.Sprint(counts)
}

func TestAPurchaseMovesOnFromAServerThatRefusesToConnect(t *testing.T) {
	doomed := httptest.NewServer(says("b"))
	r := newRig(t, rigOptions{Config: Config{Servers: URLs{shop(t, says("a")), doomed.URL}, HealthInterval: time.Hour}})
	equal(t, "both up", r.spread("/buy"), "map[a:3 b:3]")
	doomed.Close()
	equal(t, "one gone", r.spread("/buy"), "map[a:6]")
	equal(t, "its health", r.proxy.Stats().Healthy[doomed.URL], false)
}

func TestHealthChecksTakeAServerOutAndBringItBack(t *testing.T) {
	var sick [2]atomic.Bool
	var urls URLs
	for i, name := range []string{"a", "b"} {
		urls = append(urls, shop(t, func(w http.ResponseWriter, req *http.Request) {
			if req.URL.Path == "/health" && sick[i].Load() {
				w.WriteHeader(http.StatusServiceUnavailable)
			}
			says(name)(w, req)
		}))
	}
	r := newRig(t, rigOptions{Config: Config{Servers: urls, Health: "/health", HealthInterval: 10 * time.Millisecond}})
	set := func(i int, isSick bool) {
		sick[i].Store(isSick)
		testenv.Eventually(t, "the check to notice", func() bool { return r.proxy.Stats().Healthy[urls[i]] != isSick })
	}
	set(0, true)
	equal(t, "a is sick", r.spread("/"), "map[b:6]")
	set(1, true)
	equal(t, "all are sick, so all are tried", r.spread("/"), "map[a:3 b:3]")
	set(0, false)
	equal(t, "a is back", r.spread("/"), "map[a:6]")
}

func writePEM(t *testing.T, kind string, der []byte) string {
	path := filepath.Join(t.TempDir(), "file.pem")
	equal(t, "writing "+kind, os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600), nil)
	return path
}

func TestTLSOnBothSides(t *testing.T) {
	secure := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		says(req.Header.Get("X-Forwarded-Proto"))(w, req)
		if req.URL.Path == "/slow" {
			_ = http.NewResponseController(w).Flush()
			time.Sleep(watchInterval * 3 / 2)
			says(" again")(w, req)
		}
	}))
	secure.Config.ErrorLog = log.New(io.Discard, "", 0)
	secure.StartTLS()
	t.Cleanup(secure.Close)
	files := TLSConfig{
		Cert: writePEM(t, "CERTIFICATE", secure.Certificate().Raw),
		Key:  writePEM(t, "PRIVATE KEY", must(x509.MarshalPKCS8PrivateKey(secure.TLS.Certificates[0].PrivateKey))),
	}
	r := newRig(t, rigOptions{Config: Config{Servers: URLs{secure.URL}, CAFile: files.Cert}, tls: files})
	roots := must(loadRoots(files.Cert))
	client := newWire(t, must(tls.Dial("tcp", r.addr, &tls.Config{RootCAs: roots})))
	equal(t, "a page", client.send(get("/")).reply().body, "https")
	equal(t, "a purchase", client.send(get("/buy")).reply().body, "https")
	equal(t, "a stream with a pause", client.send(get("/slow")).reply().body, "https again")

	got := inFrontOf(t, secure.URL).do(get("/buy"))
	equal(t, "an unknown authority: status", got.status, 502)
	equal(t, "an unknown authority: not sent", got.notSent(), true)

	brief := defaultPatience
	brief.head = 50 * time.Millisecond
	equal(t, "a silent client is dropped", newRig(t, rigOptions{tls: files, patience: &brief}).dial().ended(), true)
}

func echoForwardedFor(w http.ResponseWriter, req *http.Request) {
	says(req.Header.Get("X-Forwarded-For"))(w, req)
}

func TestIPv6OnBothSides(t *testing.T) {
	server := &httptest.Server{
		Listener: must(net.Listen("tcp", "[::1]:0")),
		Config:   &http.Server{Handler: http.HandlerFunc(echoForwardedFor)},
	}
	server.Start()
	t.Cleanup(server.Close)
	r := newRig(t, rigOptions{Config: Config{Servers: URLs{server.URL}}, listen: "[::1]:0"})
	equal(t, "peer", r.do(get("/")).body, "::1")
	equal(t, "a mapped IPv4 peer", peerAddress(&net.TCPAddr{IP: net.ParseIP("::ffff:192.0.2.1")}).String(), "192.0.2.1")
}

func TestAUnixSocketReplacesOnlyAnAbandonedOne(t *testing.T) {
	t.Chdir(t.TempDir()) // A socket's path must be short.
	crashed := must(net.ListenUnix("unix", &net.UnixAddr{Name: "gate.sock"}))
	crashed.SetUnlinkOnClose(false)
	_ = crashed.Close()
	newRig(t, rigOptions{Config: Config{Servers: URLs{shop(t, echoForwardedFor)}}, listen: "unix:gate.sock"})

	equal(t, "writing a file", os.WriteFile("notes", nil, 0o600), nil)
	for _, taken := range []string{"unix:gate.sock", "unix:notes"} {
		_, err := Listen(taken, TLSConfig{})
		equal(t, taken+" is refused", err != nil, true)
	}
	equal(t, "peer", newWire(t, must(net.Dial("unix", "gate.sock"))).send(get("/")).reply().body, "127.0.0.1")
}
