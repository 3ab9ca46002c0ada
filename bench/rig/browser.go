package rig

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	"github.com/chromedp/chromedp"

	"stockgate/internal/testenv"
)

// Browser is one tab of a headless Chromium with a profile of its own.
type Browser struct {
	Context context.Context
	tb      testenv.TB
}

// NewBrowser starts a browser that asks for pages in a language, such as "zh-CN".
func NewBrowser(tb testenv.TB, language string) *Browser {
	tb.Helper()
	// The sandbox cannot start as root or in most containers. Only shop.test resolves, so it stays on loopback.
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(testenv.Tool(tb, "chromium")), chromedp.NoSandbox,
		chromedp.Flag("accept-lang", language), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP shop.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	ctx, stop := chromedp.NewExecAllocator(context.Background(), options...)
	tb.Cleanup(stop)
	ctx, closeTab := chromedp.NewContext(ctx)
	tb.Cleanup(closeTab)
	b := &Browser{Context: ctx, tb: tb}
	b.must(chromedp.Do(ctx))
	return b
}

// Do runs actions in the tab.
func (b *Browser) Do(actions ...chromedp.Action[chromedp.Void]) {
	b.tb.Helper()
	ctx, cancel := context.WithTimeout(b.Context, testenv.Patience)
	defer cancel()
	b.must(chromedp.Do(ctx, actions...))
}

// Eval returns the value of a JavaScript expression as text, or "" between pages.
func (b *Browser) Eval(expression string) string {
	ctx, cancel := context.WithTimeout(b.Context, testenv.Patience)
	defer cancel()
	value, _ := chromedp.Run(ctx, chromedp.Evaluate[string]("String("+expression+")"))
	return value
}

// AwaitText waits until the page shows text, and returns all that it shows.
func (b *Browser) AwaitText(text string) (shown string) {
	b.tb.Helper()
	b.tb.Cleanup(func() {
		if !strings.Contains(shown, text) {
			b.tb.Logf("the page shows %q", shown)
		}
	})
	testenv.Eventually(b.tb, "the page to show "+text, func() bool {
		shown = b.Eval("document.body.innerText")
		return strings.Contains(shown, text)
	})
	return shown
}

// Look fails if the page is wider than a phone or a desktop. It saves
// screenshots of both in the directory that STOCKGATE_TEST_SHOTS names, if any.
func (b *Browser) Look(name string) {
	b.tb.Helper()
	for screen, size := range map[string][2]int64{"phone": {360, 640}, "desktop": {1280, 720}} {
		b.Do(chromedp.EmulateViewport(size[0], size[1]))
		if b.Eval("document.documentElement.scrollWidth <= innerWidth") != "true" {
			b.tb.Fatalf("%s is wider than a %s", name, screen)
		}
		if dir := os.Getenv("STOCKGATE_TEST_SHOTS"); dir != "" {
			image, err := chromedp.Run(b.Context, chromedp.CaptureScreenshot())
			b.must(err)
			b.must(os.WriteFile(filepath.Join(dir, name+"-"+screen+".png"), image, 0o600))
		}
	}
}

func (b *Browser) must(err error) {
	b.tb.Helper()
	if err != nil {
		b.tb.Fatalf("browser: %v", err)
	}
}
