package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/unschedwatch/unschedwatch/internal/testing/podtest"
	"github.com/unschedwatch/unschedwatch/test/proxy"
)

// These tests are of the page as it is read: its refreshes, its filter and its layout.

func saying(clauses string) podtest.Option {
	return podtest.Message("0/9 nodes are available: " + clauses + ".")
}

const untolerated = "2 node(s) had untolerated taint {spot: }"

// manyWorkloads makes more than one page of them. The first, worst, has the most pods.
func (e *env) manyWorkloads() {
	e.manyPods("worst", 9, podtest.Verdict(longAgo), podtest.Owner("Job", "worst"), saying("7 Insufficient cpu, "+untolerated))
	for i := range 55 {
		e.stalePod(fmt.Sprintf("job-%02d-pod", i), podtest.Owner("Job", fmt.Sprintf("job-%02d", i)))
	}
}

func TestReaderKeepsTheirPlaceInABrowser(t *testing.T) {
	findChromium(t)
	e := onShared(t)
	e.manyWorkloads()
	m, b := e.monitor("monitor", "-n", e.ns).untilReady(), e.tab()

	b.step("a phone", func(b tab) {
		b.do(chromedp.EmulateViewport(390, 720))
		b.open(m.statusURL)
		assert.True(b.t, b.isInView(withText(workloadLinks, "worst")))
		assert.True(b.t, b.isInView(`document.querySelector(".fix")`))
		assert.True(b.t, b.isInView(withText("a", "Next")))
		assert.GreaterOrEqual(b.t, evaluate[float64](b, "(a => Math.min(a.offsetWidth, a.offsetHeight))("+withText("a", "Next")+")"), 44.0)
		assert.NotRegexp(b.t, "stale verdicts|unanswered resets", b.shown())
		b.checkLayout("long")
		b.open(b.monitor("monitor", "-n", b.ns, "--reset", "--dry-run").untilReady().statusURL)
		assert.Contains(b.t, b.shown(), "stale verdicts")
	})
	b.step("filter and then Back", func(b tab) {
		b.open(m.statusURL)
		for _, word := range []string{"job-1", "7"} {
			evaluate[bool](b, `(q => { q.focus(); q.setSelectionRange(9, 9); return true; })(document.querySelector("input[name=q]"))`)
			b.do(chromedp.KeyEvent(word))
			b.pressEnter()
		}
		require.Equal(b.t, []string{"job-17"}, b.texts(workloadLinks))
		evaluate[bool](b, "history.back(); true")
		b.until("it has gone back", func() bool {
			rows, err := chromedp.Run(b.browser, chromedp.Evaluate[float64](`document.readyState === "complete" ? document.querySelectorAll("`+workloadLinks+`").length : 0`))
			return err == nil && rows == 10
		})
		b.refresh()
		assert.Equal(b.t, "job-1", evaluate[string](b, `document.querySelector("input[name=q]").value`))
	})
	b.step("dropdowns get new values", func(b tab) {
		b.open(m.statusURL)
		b.tabTo("select[name=cause]")
		b.do(chromedp.KeyEvent("I"))
		b.tabTo("input[name=q]")
		b.do(chromedp.KeyEvent("typed"))
		b.stalePod("a-port", podtest.Verdict(longAgo.Add(-time.Hour)), saying("9 node(s) didn't have free ports for the requested pod ports"))
		b.untilShown("a-port")
		assert.Contains(b.t, b.texts("option"), "HostPort")
		assert.Equal(b.t, []string{"InsufficientResource", "typed"}, evaluate[[]string](b, `["cause", "q"].map(name => document.forms[0][name].value)`))
	})
	b.step("the top row changes rank", func(b tab) {
		b.open(m.statusURL)
		top := func(name string) float64 {
			return evaluate[float64](b, withText(workloadLinks, name)+`.closest("tr").getBoundingClientRect().top`)
		}
		evaluate[bool](b, fmt.Sprintf("scrollBy(0, %f); true", top("job-35")+20))
		before := top("job-36")
		b.manyPods("more", 3, podtest.Verdict(longAgo), podtest.Owner("Job", "job-35"))
		b.untilRefreshed(`document.querySelectorAll("` + workloadLinks + `")[1].textContent === "job-35"`)
		assert.InDelta(b.t, before, top("job-36"), 1.5)
	})
	b.step("a tab that is out of sight", func(b tab) {
		b.open(m.statusURL)
		before := b.title()
		evaluate[bool](b, `Object.defineProperty(document, "hidden", {value: true}); true`)
		b.stalePod("one-more")
		b.untilRefreshed(fmt.Sprintf("document.title !== %q", before))
	})
	b.step("paused", func(b tab) {
		b.open(m.statusURL)
		toggle := func() { evaluate[bool](b, `document.querySelector("#pause input").click(); true`) }
		toggle()
		expectPause := func(when string) {
			assert.True(b.t, b.isInView(withText("p", "Paused")), when)
			assert.Regexp(b.t, "^Paused", b.title(), when)
			assert.NotRegexp(b.t, "has changed since|s ago", b.shown(), when)
			assert.True(b.t, evaluate[bool](b, `document.querySelector("#pause input").checked`), when)
		}
		expectPause("at once")
		b.follow("a", "Next")
		expectPause("after Next")
		evaluate[bool](b, `document.body.appendChild(Object.assign(document.createElement("button"), {onclick: () => location.reload()})).focus(); true`)
		b.pressEnter()
		expectPause("after a reload")
		assert.Zero(b.t, evaluate[float64](b, `window.calls = 0; window.fetch = () => calls++; document.dispatchEvent(new Event("visibilitychange")); calls`))
		toggle()
		assert.NotContains(b.t, b.title()+b.shown(), "Paused")
	})
}

// refresh makes one, and waits for it.
func (b tab) refresh() {
	b.t.Helper()
	evaluate[bool](b, `document.getElementById("clock").textContent = "old"; true`)
	b.untilRefreshed(`document.getElementById("clock").textContent !== "old"`)
}

func TestFilterMatchesWhatIsShownInABrowser(t *testing.T) {
	findChromium(t)
	e := onOwnCluster(t)
	shop, ml := e.namespace("shop"), e.namespace("ml")
	e.node("plain", "4")
	e.node("spot", "4", podtest.Taint("spot", ""), podtest.NodeLabel("pool", "spot"))
	shop.incident().fill("plain", "3")
	shop.incident().fill("spot", "3")
	nextSecond()
	now := podtest.Verdict(time.Now())
	shop.manyPods("web", 3, now, podtest.Owner("StatefulSet", "web"), podtest.CPU("2"), saying("1 Insufficient cpu, "+untolerated))
	shop.manyPods("both", 2, now, podtest.Owner("Job", "both"), podtest.CPU("2"), podtest.Selects("pool", "spot"), saying(untolerated))
	for i, cpu := range []string{"2", "3"} { // The template of the CronJob has changed between two runs.
		job := fmt.Sprint("nightly-", time.Now().Unix()/60-int64(i))
		ml.pod(job+"-pod", now, podtest.Owner("Job", job), podtest.CPU(cpu), saying("1 Insufficient cpu, "+untolerated))
	}
	m, b := e.monitor("monitor", "--fit").untilReady(), e.tab()
	m.untilMetric("fit_current", 1)

	b.step("text", func(b tab) {
		for query, want := range map[string][]string{"q=taint": {"both"}, "q=shop/web": {"web"}, "q=sts/web": {"web"}, "q=shop/web-0002": {"web"}, "q=ml/web": {}} {
			b.open(m.statusURL + "?" + query)
			assert.Equal(b.t, want, b.texts(workloadLinks), query)
		}
		b.open(m.statusURL + "?q=web-0002")
		assert.Contains(b.t, b.texts(".groups")[0], "web-0002", "the row shows why it matches")
	})
	b.step("the chart", func(b tab) {
		for _, cause := range []string{"InsufficientResource", "UntoleratedTaint"} {
			b.open(m.statusURL + "?namespace=shop")
			count := evaluate[string](b, withText(".bars tr", cause)+".lastChild.textContent")
			b.follow(".bars a", cause)
			assert.Contains(b.t, evaluate[string](b, "location.search"), "namespace=shop")
			assert.Regexp(b.t, "^"+count+" pods in", b.texts("#summary")[0], cause)
		}
	})
	b.step("two groups of a CronJob", func(b tab) {
		b.open(m.statusURL + "?namespace=ml")
		for _, differing := range []string{`[...document.querySelectorAll(".groups tbody tr")].map(row => row.id)`, `[...document.querySelectorAll(".groups tbody th")].map(th => th.textContent)`} {
			values := evaluate[[]string](b, differing)
			require.Len(b.t, values, 2)
			assert.NotEqual(b.t, values[0], values[1])
		}
		b.follow(workloadLinks, "nightly")
		headings := b.texts("h2")
		require.Len(b.t, headings, 2)
		assert.NotEqual(b.t, headings[0], headings[1])
	})
}

func TestTypingSurvivesARefreshInABrowser(t *testing.T) {
	findChromium(t)
	e := onShared(t)
	e.stalePod("last")
	m, b := e.monitor("monitor", "-n", e.ns).untilReady(), e.tab()
	startTyping := func(b tab) {
		b.open(m.statusURL)
		b.tabTo("input[name=q]")
		b.do(chromedp.KeyEvent("half a wor"))
	}
	expectTyping := func(b tab) {
		assert.Equal(b.t, "half a wor", evaluate[string](b, `document.activeElement.value ?? ""`))
	}

	b.step("the last workload goes", func(b tab) {
		startTyping(b)
		b.delete("last")
		b.untilShown("No pod waits for a node")
		expectTyping(b)
	})
	b.step("the monitor restarts during an outage", func(b tab) {
		b.stalePod("kept")
		b.untilShown("kept")
		startTyping(b)
		b.succeeds(m.terminate())
		down := must(proxy.Start(b.Config))(b.t)
		down.Stop()
		address := "--status-address=" + strings.TrimPrefix(m.statusURL, "http://")
		cutOff := b.start("monitor", "-n", b.ns, address, "--metrics-address=", b.kubeconfig(down.Config()))
		b.untilShown("This page is not current")
		expectTyping(b)
		assert.Equal(b.t, []string{"kept"}, b.texts(workloadLinks))
		assert.Regexp(b.t, "^Not current", b.title())

		b.succeeds(cutOff.terminate())
		b.start("monitor", "-n", b.ns, address, "--metrics-address=", "--fit")
		b.untilRefreshed(`document.title.startsWith("1 stuck")`)
		expectTyping(b)
	})
}

func TestFilteredViewReloadsWithoutJavaScriptInABrowser(t *testing.T) {
	findChromium(t)
	e := onShared(t)
	e.stalePod("job-first")
	m, b := e.monitor("monitor", "-n", e.ns).untilReady(), e.tab()
	must(chromedp.Call(b.browser, emulation.SetScriptExecutionDisabled, emulation.SetScriptExecutionDisabledParams{Value: true}))(t)
	b.open(m.statusURL + "?q=job#workloads")
	assert.NotContains(t, b.shown(), "Pause")
	e.stalePod("job-second")
	e.stalePod("unmatched")
	b.until("it has reloaded", func() bool {
		shown, err := chromedp.Run(b.browser, chromedp.Evaluate[string]("document.body.innerText")) // It fails during the reload.
		return err == nil && strings.Contains(shown, "job-second")
	})
	assert.Equal(t, []string{"job-first", "job-second"}, b.texts(workloadLinks))
}
