package room

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"stockgate/bench/rig"
)

const storefront = `
bots: {challenge: {difficulty: 20000}}
waiting_rooms: {drop: {skus: [shoe], admit: 100/s, turn: 8s}}
routes:
  - name: buy
    match: POST /buy
    challenge: always
    waiting_room: drop
    reserve: {sku: "form:sku", then: forward, outcome: [{status: 200, is: sold}]}
  - {name: product, match: GET /product, waiting_room: drop}
`

const note = `<b>"尺码" & 9</b>`

func serveStorefront(w http.ResponseWriter, r *http.Request) {
	if r.Method == http.MethodPost {
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		fmt.Fprint(w, "Ordered ", r.PostFormValue("sku"), r.PostFormValue("note"))
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	fmt.Fprintf(w, `<p>At %s<form method="post" action="/buy"><input name="sku" value="shoe"><input name="note" value='%s'><button name="submit">Buy</button></form>`, r.URL.Path, note)
}

// openStorefront lets guests buy, on the embedded stores.
func openStorefront(t *testing.T, shoe string) *rig.Node {
	shop := httptest.NewServer(http.HandlerFunc(serveStorefront))
	t.Cleanup(shop.Close)
	gateway := rig.Gateway(t, rig.Config{Upstream: shop.URL, Identity: "trusted_proxies: []", YAML: storefront})
	gateway.PutSKU("shoe", shoe)
	return gateway
}

func TestABrowserGoesFromTheChallengeThroughTheLineToAPurchase(t *testing.T) {
	t.Parallel()
	gateway, browser := openStorefront(t, startingIn(10*time.Minute, 1)), rig.NewBrowser(t, "en")
	browser.Do(chromedp.Navigate(gateway.URL+"/"), chromedp.Click("button"))
	browser.AwaitText("Starts in")
	browser.Look("draw-en")
	if loaded := browser.Eval(`performance.getEntriesByType("resource").filter(r => !r.name.startsWith(location.origin)).length`); loaded != "0" {
		t.Errorf("the page loaded %s things from elsewhere", loaded)
	}

	gateway.PutSKU("shoe", startingIn(-time.Second, 1))
	browser.AwaitText("Ordered shoe" + note)
	traffic := gateway.MustCall(http.MethodGet, "/v1/gateway/traffic", "")
	if traffic.Field(`counts.#(result=="challenge_required").count`) != "1" || gateway.Level("shoe").Sold != 1 {
		t.Errorf("the stock is %+v after %s", gateway.Level("shoe"), traffic.Body)
	}
}

func TestThePageFollowsTheLine(t *testing.T) {
	t.Parallel()
	for language, texts := range map[string][3]string{
		"en":    {"Estimated wait", "Sold out", "Please allow cookies"},
		"zh-CN": {"预计等待", "已售罄", "请允许使用 Cookie"},
	} {
		t.Run(language, func(t *testing.T) {
			t.Parallel()
			gateway, browser := openStorefront(t, `{"total": 1}`), rig.NewBrowser(t, language)
			const ahead = 40
			for range ahead {
				rig.Send(http.MethodGet, gateway.URL+"/product", "")
			}
			browser.Do(chromedp.Navigate(gateway.URL + "/product#reviews"))
			browser.AwaitText(texts[0])
			if position, _ := strconv.Atoi(browser.Eval(`document.querySelector("[data-show=position]").innerText`)); position < 1 || position > ahead {
				t.Errorf("the page shows position %d behind %d", position, ahead)
			}
			browser.Look("line-" + language)

			gateway.PutSKU("shoe", `{"total": 0}`)
			browser.AwaitText(texts[1])
			browser.Look("sold-out-" + language)
			gateway.PutSKU("shoe", `{"total": 100}`)
			browser.AwaitText("At /product")

			gateway.PutSKU("shoe", `{"paused": true}`)
			next := rig.Send(http.MethodGet, gateway.URL+"/product", "").Field("next")
			if _, err := chromedp.Call(browser.Context, emulation.SetDocumentCookieDisabled, emulation.SetDocumentCookieDisabledParams{Disabled: true}); err != nil {
				t.Fatal(err)
			}
			browser.Do(chromedp.Navigate(gateway.URL + next))
			if shown := browser.AwaitText(texts[2]); strings.Contains(shown, texts[0]) {
				t.Errorf("without cookies the page shows %q", shown)
			}
		})
	}
}

func TestAFormIsNotPostedByItselfAfterASellOut(t *testing.T) {
	t.Parallel()
	gateway, browser := openStorefront(t, `{"total": 1, "paused": true}`), rig.NewBrowser(t, "en")
	browser.Do(chromedp.Navigate(gateway.URL+"/"), chromedp.Click("button"))
	browser.AwaitText("paused")
	gateway.PutSKU("shoe", `{"total": 0, "paused": false}`)
	browser.AwaitText("Sold out")
	gateway.PutSKU("shoe", `{"total": 1}`)
	browser.AwaitText("It is your turn")
	browser.Look("turn-en")
	if level := gateway.Level("shoe"); level.Available != 1 {
		t.Fatalf("before the click, the stock is %+v", level)
	}
	browser.Do(chromedp.Click("#resume button"))
	browser.AwaitText("Ordered shoe")
}
