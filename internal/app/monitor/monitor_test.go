package monitor

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/utils/clock"

	"github.com/unschedwatch/unschedwatch/internal/app/report"
	pt "github.com/unschedwatch/unschedwatch/internal/testing/podtest"
	"github.com/unschedwatch/unschedwatch/lister"
	"github.com/unschedwatch/unschedwatch/reset"
)

// outage is a check that can be made to fail.
type outage struct{ atomic.Bool }

func (o *outage) check() error {
	if o.Load() {
		return errors.New("down")
	}
	return nil
}

func TestReadiness(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var server, watch outage
		h := &health{clock: clock.RealClock{}, probe: func(context.Context) error { return server.check() }}
		go h.run(t.Context(), watch.check)
		readyAfter := func(d time.Duration) bool {
			time.Sleep(d)
			synctest.Wait()
			return h.ready() == nil
		}
		assert.False(t, readyAfter(time.Minute), "before the first sync")
		h.markSynced(watch.check)
		assert.True(t, readyAfter(time.Hour))

		server.Store(true)
		watch.Store(true)
		assert.True(t, readyAfter(29*time.Second))
		assert.False(t, h.reachable())
		assert.False(t, readyAfter(time.Second))
		server.Store(false)
		assert.False(t, readyAfter(time.Minute), "the server is back, but the watch is not")
		watch.Store(false)
		assert.True(t, readyAfter(0))

		server.Store(true)
		assert.False(t, readyAfter(30*time.Second), "a silent server leaves the watch open")
	})
}

func synced(tb testing.TB, pods ...runtime.Object) *monitor {
	m, err := newMonitor(fake.NewClientset(pods...), Options{
		Pods: lister.Options{Trim: true}, Reset: reset.Options{Policy: reset.OlderThan(time.Minute), Clock: clock.RealClock{}},
	})
	require.NoError(tb, err)
	go func() { _ = m.pods.Run(tb.Context()) }()
	require.NoError(tb, m.pods.WaitForSync(tb.Context()))
	m.health.markSynced(func() error { return nil })
	return m
}

func get(tb testing.TB, routes http.Handler, path string) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	routes.ServeHTTP(w, httptest.NewRequestWithContext(tb.Context(), http.MethodGet, path, http.NoBody))
	return w
}

func TestDemandFiguresCountResetPodsAndNotGatedOnes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		now := time.Now()
		m := synced(t,
			pt.Pod("stale", pt.CPU("1"), pt.Verdict(now.Add(-time.Minute))),
			pt.Pod("reset", pt.CPU("2"), pt.Outstanding(now.Add(-time.Hour), now)),
			pt.Pod("nominated", pt.CPU("4"), pt.Verdict(now.Add(-9*time.Hour)), pt.Nominated),
			pt.Pod("gated", pt.CPU("8"), pt.Gated, pt.In("batch"), pt.Created(now.Add(-9*time.Hour))))
		metrics := get(t, m.metricsRoutes(), "/metrics").Body.String()
		for _, series := range []string{
			`pods{namespace="default",state="Reset"} 1`, `pods{namespace="batch",state="Gated"} 1`, `stale_pods{namespace="default"} 1`,
			`pods_by_cause{cause="InsufficientResource",namespace="default"} 2`, `requested_resources{resource="cpu"} 3`,
			`oldest_pod_age_seconds{namespace="default"} 3600`, `oldest_pod_age_seconds{namespace="batch"} 0`, `reset_outcomes_total{outcome="gone"} 0`,
		} {
			assert.Contains(t, metrics, "\n"+prefix+series+"\n")
		}
		assert.Equal(t, http.StatusNotFound, get(t, m.metricsRoutes(), "/api/v1/pods").Code, "pod names stay off the metrics address")
	})
}

func TestOldestWaitIsGivenForEachState(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		hourAgo := time.Now().Add(-time.Hour)
		held := pt.Condition(v1.ConditionFalse, v1.PodReasonSchedulingGated, hourAgo)
		metrics := get(t, synced(t,
			pt.Pod("unanswered", pt.Created(hourAgo)), pt.Pod("new", pt.Created(time.Now())),
			pt.Pod("gated", pt.In("batch"), pt.Gated, held), pt.Pod("let-go", pt.In("queue"), held),
		).metricsRoutes(), "/metrics").Body.String()
		assert.Equal(t, []string{
			`{namespace="batch",state="Gated"} 3600`, `{namespace="default",state="Unjudged"} 3600`, `{namespace="queue",state="Unjudged"} 3600`,
		}, seriesOf(metrics, "oldest_waiting_pod_age_seconds"))
	})
}

// seriesOf returns the labels and value of each series of a metric.
func seriesOf(metrics, name string) (series []string) {
	for line := range strings.Lines(metrics) {
		if rest, ok := strings.CutPrefix(line, prefix+name); ok && (rest[0] == '{' || rest[0] == ' ') {
			series = append(series, strings.TrimSpace(rest))
		}
	}
	return series
}

func asksFor(names ...string) pt.Option {
	return func(p *v1.Pod) {
		p.Spec.Containers[0].Resources.Requests = v1.ResourceList{}
		for _, name := range names {
			p.Spec.Containers[0].Resources.Requests[v1.ResourceName(name)] = resource.MustParse("1")
		}
	}
}

func TestPodsCannotMakeSeriesWithoutBound(t *testing.T) {
	verdict, madeUp := pt.Verdict(time.Now()), make([]string, 5000)
	for i := range madeUp {
		madeUp[i] = fmt.Sprint("a.example.com/name-", i)
	}
	pods := []runtime.Object{
		pt.Pod("greedy", verdict, asksFor(append(madeUp, "cpu", "nvidia.com/gpu")...)),
		pt.Pod("real-1", verdict, asksFor("nvidia.com/gpu")), pt.Pod("real-2", verdict, asksFor("nvidia.com/gpu")),
	}
	metrics := get(t, synced(t, pods...).metricsRoutes(), "/metrics").Body.String()
	assert.Equal(t, []string{`{resource="cpu"} 1`, `{resource="memory"} 0`, `{resource="nvidia.com/gpu"} 3`}, seriesOf(metrics, "requested_resources"))
	assert.Equal(t, []string{"5000"}, seriesOf(metrics, "requested_resources_omitted"))

	for i, name := range madeUp[:500] {
		pods = append(pods, pt.Pod(fmt.Sprint("pod-", i), asksFor(name), pt.Owner(name, name), verdict, pt.Message("0/1 nodes are available: 1 "+name)))
	}
	metrics = get(t, synced(t, pods...).metricsRoutes(), "/metrics").Body.String()
	assert.Contains(t, seriesOf(metrics, "requested_resources"), `{resource="nvidia.com/gpu"} 3`)
	assert.Less(t, strings.Count(metrics, "\n"+prefix), 100)
}

func TestLabelValuesAreBoundedOverTime(t *testing.T) {
	var values labelValues
	start, ever := time.Now(), sets.New[string]()
	for minute := range 120 {
		wanted := map[string]int{"steady": 1}
		for i := range 10 {
			wanted[fmt.Sprint(minute, "-", i)] = 1
		}
		admitted := values.admit(wanted, start.Add(time.Duration(minute)*time.Minute))
		assert.Contains(t, admitted, "steady")
		ever = ever.Union(admitted)
	}
	assert.Len(t, ever, 2*maxLabelValues-1, "each other place is given out once an hour")
}

func TestKindsBeyondTheBoundAreAddedUp(t *testing.T) {
	plan := &report.Plan{}
	for i := range maxLabelValues + 3 {
		plan.Add = append(plan.Add, report.NewNodes{Pool: fmt.Sprint("pool-", i), Count: 100 - i})
	}
	c, registry := newFitCollector(nil), prometheus.NewRegistry()
	registry.MustRegister(prometheus.CollectorFunc(func(out chan<- prometheus.Metric) { c.collectPlan(out, plan) }))
	series := seriesOf(get(t, promhttp.HandlerFor(registry, promhttp.HandlerOpts{}), "/").Body.String(), "nodes_needed")
	assert.Len(t, series, maxLabelValues+1)
	assert.Subset(t, series, []string{`{kind="pool-0/-"} 100`, `{kind="other"} 201`})
}

func TestTrendKeepsAnHourAndShowsGaps(t *testing.T) {
	var tr trend
	now := time.Unix(6000, 0)
	tr.sample(now, 1)
	tr.sample(now.Add(30*time.Second), 0)
	tr.sample(now.Add(2*time.Minute), 0)
	assert.Equal(t, []int{-1, 1, -1, 0}, tr.lastHour(now.Add(2 * time.Minute))[56:])
	assert.NotContains(t, tr.lastHour(now.Add(time.Hour)), 1)
}

func manyPods(n, workloads int) (pods []runtime.Object) {
	for i := range n {
		pods = append(pods, pt.Pod(fmt.Sprint("pod-", i), pt.CPU("1"), pt.Owner("Job", fmt.Sprint("job-", i%workloads)), pt.Verdict(time.Now())))
	}
	return pods
}

func TestPageIsBounded(t *testing.T) {
	routes := synced(t, append(manyPods(200, 59), pt.Pod("loud", pt.Verdict(time.Now()), pt.Owner("Job", strings.Repeat("x", 1e6))))...).statusRoutes()
	page, last := get(t, routes, "/").Body.String(), get(t, routes, "/?page=2").Body.String()
	assert.Equal(t, 10, strings.Count(last, "Job in default"))
	assert.Less(t, len(last), 30_000)
	assert.Equal(t, 50, strings.Count(page, "Job in default"))
	assert.Contains(t, page, "Page 1 of 2")
	assert.Contains(t, page, "<title>201 stuck")
}

func TestReadersShareAListUntilAPodChanges(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := fake.NewClientset(manyPods(2, 1)...)
		pods, err := lister.New(client, lister.Options{})
		require.NoError(t, err)
		go func() { _ = pods.Run(t.Context()) }()
		require.NoError(t, pods.WaitForSync(t.Context()))
		var shared sharedPodList
		read := func() *podList {
			synctest.Wait()
			list, err := shared.get(pods)
			require.NoError(t, err)
			return list
		}
		first := read()
		assert.Same(t, first, read())

		require.NoError(t, client.Tracker().Add(pt.Pod("late", pt.Verdict(time.Now()))))
		assert.Len(t, read().pods, 3)
		assert.Len(t, first.pods, 2)
	})
}

func TestStalledReaderHoldsUpNobody(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		routes, paths := synced(t, manyPods(200, 60)...).statusRoutes(), []string{"/", "/api/v1/pods", "/api/v1/explain"}
		resume := make(chan struct{})
		var stalled []*httptest.ResponseRecorder
		for i := range 30 {
			w := stallingWriter{httptest.NewRecorder(), resume}
			stalled = append(stalled, w.ResponseRecorder)
			go routes.ServeHTTP(w, httptest.NewRequestWithContext(t.Context(), http.MethodGet, paths[i%len(paths)], http.NoBody))
		}
		synctest.Wait()
		var replies []string
		for _, path := range paths {
			replies = append(replies, get(t, routes, path).Body.String())
		}
		close(resume)
		synctest.Wait()
		for i, w := range stalled {
			assert.Equal(t, http.StatusOK, w.Code)
			assert.Equal(t, replies[i%len(paths)], w.Body.String())
		}
	})
}

type stallingWriter struct {
	*httptest.ResponseRecorder
	resume <-chan struct{}
}

func (w stallingWriter) Write(p []byte) (int, error) {
	<-w.resume
	return w.ResponseRecorder.Write(p)
}

func BenchmarkRoutes(b *testing.B) {
	for _, n := range []int{5_000, 50_000} {
		m := synced(b, manyPods(n, 500)...)
		for path, routes := range map[string]http.Handler{"/metrics": m.metricsRoutes(), "/": m.statusRoutes()} {
			b.Run(fmt.Sprint(n, path), func(b *testing.B) {
				for b.Loop() {
					get(b, routes, path)
				}
			})
		}
	}
}
