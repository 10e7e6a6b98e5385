package e2e

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var screenshots = flag.String("screenshots", "", "save pictures of the status page in this folder, which must be an absolute path")

// tab is a page in headless Chromium.
type tab struct {
	*env
	browser context.Context
}

func findChromium(t *testing.T) string {
	return tool(t, "chromium", "chromium-browser", "google-chrome")
}

// tab starts a browser. chromedp turns off its sandbox for root only.
func (e *env) tab() tab {
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(findChromium(e.t)), chromedp.DisableGPU, chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("hide-scrollbars", true), chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	ctx, cancel := context.WithTimeout(e.ctx, 5*patience)
	e.t.Cleanup(cancel)
	ctx, stopBrowser := chromedp.NewExecAllocator(ctx, options...)
	e.t.Cleanup(stopBrowser)
	ctx, closeTab := chromedp.NewContext(ctx)
	e.t.Cleanup(closeTab)
	b := tab{e, ctx}
	b.do(chromedp.EmulateViewport(1280, 800))
	return b
}

func (b tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	require.NoError(b.t, chromedp.Do(b.browser, steps...))
}

func evaluate[T bool | float64 | string | []string](b tab, script string) T {
	b.t.Helper()
	return must(chromedp.Run(b.browser, chromedp.Evaluate[T](script)))(b.t)
}

// texts returns the text of each element that a selector finds.
func (b tab) texts(selector string) []string {
	b.t.Helper()
	return evaluate[[]string](b, fmt.Sprintf("[...document.querySelectorAll(%q)].map(e => e.textContent)", selector))
}

// pressEnter waits for the page that the key leads to.
func (b tab) pressEnter() {
	b.t.Helper()
	must(chromedp.RunResponse(b.browser, chromedp.KeyEvent(kb.Enter)))(b.t)
}

// tabTo presses Tab until the focus is on what a selector finds.
func (b tab) tabTo(selector string) {
	b.t.Helper()
	for presses := 0; !evaluate[bool](b, fmt.Sprintf("document.activeElement.matches(%q)", selector)); presses++ {
		require.Less(b.t, presses, 100, "the keyboard does not reach %s", selector)
		b.do(chromedp.KeyEvent(kb.Tab))
	}
}

// untilRefreshed asks for refreshes as a tab does that comes into view.
func (b tab) untilRefreshed(condition string) {
	b.t.Helper()
	b.until(condition, func() bool {
		return evaluate[bool](b, `document.dispatchEvent(new Event("visibilitychange")); `+condition)
	})
}

// checkLayout looks at the page on a desktop and on a phone.
func (b tab) checkLayout(name string) {
	b.t.Helper()
	for _, width := range []int64{360, 1280} {
		b.do(chromedp.EmulateViewport(width, 800))
		assert.LessOrEqual(b.t, evaluate[float64](b, "document.documentElement.scrollWidth"), float64(width), "%s must not scroll sideways", name)
		if *screenshots != "" {
			picture := must(chromedp.Run(b.browser, chromedp.FullScreenshot(100)))(b.t)
			require.NoError(b.t, os.WriteFile(filepath.Join(*screenshots, fmt.Sprintf("%s-%d.png", name, width)), picture, 0o600))
		}
	}
}

const workloadLinks = ".groups tbody th a"

// step runs a subtest in the same tab.
func (b tab) step(name string, test func(b tab)) {
	b.t.Run(name, func(t *testing.T) {
		b := tab{&env{b.Cluster, t, b.ctx, b.ns}, b.browser}
		b.do(chromedp.EmulateViewport(1280, 800))
		test(b)
	})
}

func (b tab) open(url string) {
	b.t.Helper()
	b.do(chromedp.Navigate("about:blank"), chromedp.Navigate(url))
}

func (b tab) title() string { return evaluate[string](b, "document.title") }

// shown returns the text that is rendered.
func (b tab) shown() string { return evaluate[string](b, "document.body.innerText") }

func (b tab) untilShown(text string) {
	b.t.Helper()
	b.untilRefreshed(fmt.Sprintf("document.body.innerText.includes(%q)", text))
}

// withText is a script that gives the first element which a selector finds, and which has some text.
func withText(selector, text string) string {
	return fmt.Sprintf("[...document.querySelectorAll(%q)].find(e => e.textContent.includes(%q))", selector, text)
}

// follow waits for the page that a link leads to.
func (b tab) follow(selector, text string) {
	b.t.Helper()
	evaluate[bool](b, withText(selector, text)+".focus(); true")
	b.pressEnter()
}

// isInView reports whether all of the element that a script gives is on the screen.
func (b tab) isInView(element string) bool {
	b.t.Helper()
	return evaluate[bool](b, "(box => box?.height > 0 && box.top >= 0 && box.bottom <= innerHeight)("+element+"?.getBoundingClientRect())")
}

// isGreen reports whether anything on the page is.
func (b tab) isGreen() bool {
	return evaluate[bool](b, `[...document.querySelectorAll("main *")].some(e => {
		const [red, green, blue] = getComputedStyle(e).color.match(/\d+/g).map(Number);
		return green > 1.5 * Math.max(red, blue);
	})`)
}

// copyAndPaste presses the first copy button under what a selector finds, and returns what is then on the clipboard.
func (b tab) copyAndPaste(selector string) string {
	b.t.Helper()
	b.tabTo(selector + " .copy")
	b.do(chromedp.KeyEvent(kb.Enter))
	b.until("it has copied", func() bool { return strings.Contains(b.shown(), "Copied") })
	evaluate[bool](b, `document.body.appendChild(document.createElement("textarea")).focus(); true`)
	b.do(chromedp.KeyEvent("v", chromedp.KeyModifiers(kb.ModifierCtrl)))
	return evaluate[string](b, "document.activeElement.value")
}
