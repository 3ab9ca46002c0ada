package e2e

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"stockgate/bench/rig"
)

func TestTheChallengePage(t *testing.T) {
	gateway := rig.Gateway(t, rig.Config{Upstream: rig.NewShop(t).URL, Identity: cookieDevices,
		YAML: "bots: {challenge: {difficulty: 50000}}\nroutes: [{name: product, match: /product, challenge: always}]"})
	browser := rig.NewBrowser(t, "en")
	// Unlike an address of this machine, a name is not a secure context without TLS.
	visit := func(origin, target string) {
		browser.Do(chromedp.Navigate(strings.Replace(origin, "127.0.0.1", "shop.test", 1) + target))
	}
	must := func(_ chromedp.Void, err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}

	must(chromedp.Call(browser.Context, emulation.SetScriptExecutionDisabled, emulation.SetScriptExecutionDisabledParams{Value: true}))
	visit(gateway.URL, "/product")
	browser.AwaitText("needs JavaScript")
	must(chromedp.Call(browser.Context, emulation.SetScriptExecutionDisabled, emulation.SetScriptExecutionDisabledParams{}))

	must(chromedp.Call(browser.Context, emulation.SetDocumentCookieDisabled, emulation.SetDocumentCookieDisabledParams{Disabled: true}))
	visit(gateway.URL, "/product")
	browser.AwaitText("needs cookies")
	browser.Look("challenge-no-cookies")
	must(chromedp.Call(browser.Context, emulation.SetDocumentCookieDisabled, emulation.SetDocumentCookieDisabledParams{}))

	// A proxy that drops cookies is something that the page cannot see beforehand.
	target, _ := url.Parse(gateway.URL)
	dropping := httptest.NewServer(&httputil.ReverseProxy{
		Rewrite:        func(r *httputil.ProxyRequest) { r.SetURL(target) },
		ModifyResponse: func(r *http.Response) error { r.Header.Del("Set-Cookie"); return nil },
	})
	defer dropping.Close()
	visit(dropping.URL, "/product")
	browser.AwaitText("needs cookies")

	visit(gateway.URL, rig.ChallengePath+"?return=/product")
	browser.AwaitText("a page")
	if got := browser.Eval("[isSecureContext, location.pathname]"); got != "false,/product" {
		t.Errorf("the browser's security and path are %s", got)
	}
}
