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

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/utils/clock"

	pt "github.com/unschedwatch/unschedwatch/internal/podtest"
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

func manyPods(n, workloads int) (pods []runtime.Object) {
	for i := range n {
		pods = append(pods, pt.Pod(fmt.Sprint("pod-", i), pt.CPU("1"), pt.Owner("Job", fmt.Sprint("job-", i%workloads)), pt.Verdict(time.Now())))
	}
	return pods
}

func TestPageIsBounded(t *testing.T) {
	page := get(t, synced(t, manyPods(200, 60)...).statusRoutes(), "/").Body.String()
	assert.Equal(t, 50, strings.Count(page, "Job in default"))
	assert.Contains(t, page, "Page 1 of 2")
	assert.Contains(t, page, "<title>200 stuck")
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
