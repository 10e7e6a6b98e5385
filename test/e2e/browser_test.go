package e2e

import (
	"context"
	"net"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/go-logr/logr"
	"github.com/stretchr/testify/assert"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/app/monitor"
	"github.com/unschedwatch/unschedwatch/internal/testing/podtest"
	"github.com/unschedwatch/unschedwatch/reset"
)

func TestStatusPageInABrowser(t *testing.T) {
	findChromium(t)
	s := stageBadDay(t)
	m := s.monitor("monitor", "--check").untilReady()
	b := s.tab()
	b.do(chromedp.Navigate(m.statusURL))
	b.untilRefreshed(`document.body.textContent.includes("still refuses the pod") && document.body.textContent.includes("refuses to create")`)
	assert.Equal(t, []string{"web", "train", "app", "cache", "report"}, b.texts(workloadLinks))
	b.untilRefreshed(`document.title === "36 stuck · unschedwatch" && !document.body.textContent.includes("seconds old")`) // Two are refused, and one has no answer.
	assert.Equal(t, []string{"36", "12+"}, b.texts("#stuck, #needed"), "the pod of another scheduler may need more")
	assert.Subset(t, b.texts("#plan a"), []string{"StatefulSet/web in shop", "Job/train in ml", "StatefulSet/cache in shop"})
	b.checkLayout("overview")

	for query, want := range map[string][]string{
		"namespace=ml": {"train"}, "cause=InsufficientResource": {"web", "cache"}, "q=WEB-0017": {"web"}, "q=500Gi+shop": {"cache"},
		"namespace=ml&cause=InsufficientResource": {}, "namespace=ml&page=7": {"train"},
	} {
		b.do(chromedp.Navigate(m.statusURL + "?" + query))
		assert.Equal(t, want, b.texts(workloadLinks), query)
	}

	// By keyboard alone: filter, open a workload, and come back to the filter.
	b.do(chromedp.Navigate(m.statusURL))
	b.tabTo("select[name=namespace]")
	b.do(chromedp.KeyEvent("s"))
	b.tabTo("input[name=q]")
	b.do(chromedp.KeyEvent("cpu"))
	b.pressEnter()
	assert.Equal(t, "?namespace=shop&cause=&q=cpu", evaluate[string](b, "location.search"))
	assert.Equal(t, []string{"web"}, b.texts(workloadLinks))
	b.tabTo(workloadLinks)
	b.pressEnter()
	assert.Equal(t, []string{"StatefulSet/web in shop", "What is at risk"}, b.texts("h2"))
	assert.Len(t, b.texts(".pods code"), 24)
	assert.ElementsMatch(t, []string{"1200m free of 4", "1 free of 4", "500m free of 4", "8 free of 8", "16 free of 16"}, b.texts(".room"))
	assert.Contains(t, b.texts(".nodes .why")[0], "(300m short)")
	assert.Contains(t, strings.Join(b.texts(".nodes .why"), "\n"), "untolerated taint dedicated=batch:NoSchedule")
	assert.Contains(t, b.texts(".bars tr"), "InsufficientResource(cpu)3")
	assert.InDelta(t, 1200.0/1500, evaluate[float64](b, `document.querySelector(".free").offsetWidth / document.querySelector(".request").offsetWidth`), 0.03)
	b.checkLayout("workload")
	b.tabTo("#back")
	b.pressEnter()
	assert.Equal(t, []string{"web"}, b.texts(workloadLinks))

	// A larger workload arrives above the row that the reader is on.
	b.do(chromedp.EmulateViewport(360, 400), chromedp.Navigate(m.statusURL))
	b.tabTo("input[name=q]")
	b.do(chromedp.KeyEvent("half a wor"))
	b.tabTo(workloadLinks + `[href*="train"]`)
	const place = "document.activeElement.getBoundingClientRect().top"
	before := evaluate[float64](b, place)
	s.batch.manyPods("flood", 30, podtest.CPU("100"), podtest.Owner("Job", "flood"))
	b.untilRefreshed(`document.querySelector("` + workloadLinks + `").textContent === "flood"`)
	assert.Equal(t, "train", evaluate[string](b, "document.activeElement.textContent"))
	assert.InDelta(t, before, evaluate[float64](b, place), 1.5)
	assert.Equal(t, "half a wor", evaluate[string](b, `document.querySelector("input[name=q]").value`))
	for _, loaded := range evaluate[[]string](b, `performance.getEntriesByType("resource").map(e => e.name)`) {
		assert.Equal(t, m.statusURL+"/", loaded, "it loads nothing but itself")
	}

	s.succeeds(m.terminate())
	b.until("its own timer finds the monitor gone", func() bool { return evaluate[bool](b, `!document.getElementById("offline").hidden`) })
	assert.Contains(t, b.texts(workloadLinks), "train")
	assert.Regexp(t, "^Not current", b.title())
}

// TestMarkupStaysTextInABrowser has a fake API server, since a real one refuses markup in most names.
func TestMarkupStaysTextInABrowser(t *testing.T) {
	findChromium(t)
	e := onShared(t)
	evil := func(what string) string {
		return what + `"'></title></option></textarea><img src=x onerror=document.title=1><script>document.title=1</script>`
	}
	since, device := time.Now().Add(-time.Hour), v1.ResourceName(evil("example.com/resource"))
	pod := podtest.Pod(evil("pod"), podtest.In(evil("namespace")), podtest.Owner(evil("Kind"), evil("workload")), podtest.Verdict(since),
		podtest.Message("0/2 nodes are available: 2 Insufficient "+evil("message")), podtest.Selects("pool", evil("pool")), func(p *v1.Pod) {
			p.Spec.Containers[0].Resources.Requests = v1.ResourceList{device: resource.MustParse("2")}
		})
	node := func(name string, options ...func(*v1.Node)) *v1.Node {
		options = append(options, podtest.NodeLabel("pool", evil("pool")), podtest.NodeLabel(v1.LabelTopologyZone, evil("zone")), podtest.Allocatable(device, "2"))
		return podtest.Node(evil(name), "4", since.Add(-time.Hour), options...)
	}
	client := fake.NewClientset(pod, node("node"), node("tainted", podtest.Taint(evil("taint"), evil("value"))),
		podtest.With(pod, podtest.Message(podtest.NoCPU), podtest.Owner("Job", evil("planned")), func(p *v1.Pod) { p.Name = evil("second") }),
		podtest.With(pod, podtest.On(evil("node")), func(p *v1.Pod) { p.Name = evil("running") }),
		&v1.Event{
			ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: "event"}, InvolvedObject: v1.ObjectReference{Kind: "Pod", Name: pod.Name},
			Source: v1.EventSource{Component: "karpenter"}, Reason: "FailedScheduling", Message: evil("event"), LastTimestamp: metav1.Now(),
		})
	listener := must(new(net.ListenConfig).Listen(e.ctx, "tcp", "127.0.0.1:0"))(t)
	e.background(func(ctx context.Context) error {
		return monitor.Run(klog.NewContext(ctx, logr.Discard()), client, monitor.Options{
			Version: evil("version"), Fit: &fit.Options{}, Check: true, Status: listener, Probe: func(context.Context) error { return nil },
			Reset: reset.Options{Policy: reset.OlderThan(time.Minute), Clock: clock.RealClock{}},
		})
	})

	b, home := e.tab(), "http://"+listener.Addr().String()
	expectText := func(page string, whats ...string) {
		t.Helper()
		// The second look is at what a refresh has patched in.
		for range 2 {
			shown := evaluate[string](b, "document.body.innerText")
			for _, what := range whats {
				assert.Contains(t, shown, evil(what), page)
			}
			assert.Len(t, b.texts("img, script, [onerror]"), 1, "%s must have only its own script", page)
			assert.Contains(t, evaluate[string](b, "document.title"), "unschedwatch", page)
			evaluate[bool](b, `document.querySelector("main").replaceChildren(); true`)
			b.untilRefreshed(`document.querySelector("main").hasChildNodes()`)
		}
	}
	b.do(chromedp.Navigate(home))
	b.untilRefreshed(`document.querySelector(".autoscaler") !== null`)
	expectText("the overview", "version", "namespace", "Kind", "workload", "example.com/resource", "event", "node", "pool", "zone")
	b.checkLayout("markup")
	b.tabTo(workloadLinks + `[href*="Kind"]`)
	b.pressEnter()
	expectText("the workload", "pod", "namespace", "workload", "message", "event", "node", "tainted", "taint", "value", "example.com/resource")
	b.checkLayout("markup-workload")

	b.open(home + "?view=risks")
	b.untilShown("failed check")
	expectText("what is at risk", "namespace", "workload", "node")
	b.open(home + "?view=nodes")
	expectText("the nodes", "node", "zone")
	b.follow(".nodes a", "node")
	expectText("a node", "node", "workload")

	b.do(chromedp.Navigate(home + "?" + url.Values{"namespace": {evil("namespace")}, "q": {evil("workload")}}.Encode()))
	assert.Equal(t, []string{evil("workload")}, b.texts(workloadLinks))
	assert.Equal(t, evil("workload"), evaluate[string](b, `document.querySelector("input[name=q]").value`))
	b.do(chromedp.Navigate(home + "?" + url.Values{"cause": {evil("cause")}}.Encode()))
	expectText("a filter", "cause")
	b.do(chromedp.Navigate(home + "?" + url.Values{"workload": {evil("absent")}}.Encode()))
	expectText("a workload that is gone", "absent")
}
