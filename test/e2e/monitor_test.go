package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/unschedwatch/unschedwatch/conditions"
	"github.com/unschedwatch/unschedwatch/internal/testing/podtest"
	"github.com/unschedwatch/unschedwatch/test/controlplane"
	"github.com/unschedwatch/unschedwatch/test/proxy"
)

func TestMonitorIsReadOnlyByDefault(t *testing.T) {
	e := onShared(t)
	pod := e.stalePod("pod", podtest.CPU("1500m"))
	e.pod("unjudged")
	p := e.proxy(e.Config)
	m := e.monitor("monitor", "-n", e.ns, e.kubeconfig(p.Config())).untilReady()

	ns := fmt.Sprintf("namespace=%q", e.ns)
	for series, want := range map[string]float64{
		"pods{" + ns + `,state="Unschedulable"}`: 1, "pods{" + ns + `,state="Unjudged"}`: 1, "stale_pods{" + ns + "}": 1,
		`pods_by_cause{cause="InsufficientResource",` + ns + "}": 1, `requested_resources{resource="cpu"}`: 1.5,
		"api_reachable": 1, "leader": 0, "resets_total": 0,
	} {
		assert.Equal(t, want, m.metric(series), series)
	}
	_, served := e.fetch(m.statusURL + "/api/v1/pods")
	assert.JSONEq(t, e.run("list", "--all-states", "-o", "json").stdout, served)

	require.NoError(t, e.Bind(e.ctx, pod, "node"))
	m.untilMetric("time_to_schedule_seconds_count", 1)
	assert.GreaterOrEqual(t, m.metric("time_to_schedule_seconds_sum"), time.Hour.Seconds())
	m.untilLogs(`departure="Placed"`)
	e.succeeds(m.terminate())
	for _, request := range p.Requests("") {
		assert.Contains(t, []string{"/version", "list pods", "watch pods"}, request.What)
	}
}

func TestWriteThatKeepsFailingGivesOneEvent(t *testing.T) {
	events := rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"events"}, Verbs: []string{"create", "patch"}}
	for want, rules := range [][]rbacv1.PolicyRule{{controlplane.LeastRules()[0]}, {controlplane.LeastRules()[0], events}} {
		t.Run(fmt.Sprint("events=", want), func(t *testing.T) {
			e := onShared(t)
			e.stalePod("pod")
			m := e.monitor("monitor", "-n", e.ns, "--reset", e.kubeconfig(e.user("user", rules...))).untilReady()
			e.until("it has failed often", func() bool { return m.metric("write_failures_total") >= 6 })
			m.untilLogs("Write keeps failing")

			list := must(e.Client.CoreV1().Events(e.ns).List(e.ctx, metav1.ListOptions{}))(t).Items
			require.Len(t, list, want)
			for _, event := range list {
				assert.Equal(t, []string{v1.EventTypeWarning, "pod", "1"}, []string{event.Type, event.InvolvedObject.Name, fmt.Sprint(event.Count)})
			}
			e.succeeds(m.terminate())
		})
	}
}

func TestOnlyTheLeaderWrites(t *testing.T) {
	e := onShared(t)
	proxies := []*proxy.Proxy{e.proxy(e.Config), e.proxy(e.Config)}
	var replicas []*monitorProcess
	for _, p := range proxies {
		replicas = append(replicas, e.monitor("monitor", "-n", e.ns, "--reset", "--restore-after=1h", "--leader-elect", e.kubeconfig(p.Config())).untilReady())
	}
	leader := -1
	e.until("one leads", func() bool {
		leader = slices.IndexFunc(replicas, func(m *monitorProcess) bool { return m.metric("leader") == 1 })
		return leader >= 0
	})
	follower := replicas[1-leader]
	e.stalePod("first")
	follower.untilMetric(fmt.Sprintf(`pods{namespace=%q,state="Reset"}`, e.ns), 1)
	assert.GreaterOrEqual(t, follower.metric(fmt.Sprintf(`oldest_pod_age_seconds{namespace=%q}`, e.ns)), time.Hour.Seconds(), "a reset keeps the age")
	assert.Empty(t, proxies[1-leader].Requests(proxy.Write))

	replicas[leader].Kill()
	e.stalePod("second")
	e.untilCount(conditions.Reset, 2)
	assert.Equal(t, 1.0, follower.metric("leader"))

	e.succeeds(follower.terminate())
	assert.Empty(t, e.inState(conditions.Reset), "it restores its predecessor's reset too")
	lease := must(e.Client.CoordinationV1().Leases(e.ns).Get(e.ctx, "unschedwatch", metav1.GetOptions{}))(t)
	assert.Empty(t, *lease.Spec.HolderIdentity)
}

func TestLeaderThatLosesItsLeaseStopsWriting(t *testing.T) {
	e := onShared(t)
	e.stalePod("before")
	p := e.proxy(e.Config)
	m := e.monitor("monitor", "-n", e.ns, "--reset", "--restore-after=1h", "--leader-elect", e.kubeconfig(p.Config()))
	e.untilCount(conditions.Reset, 1)
	setHolder := func(holder string) {
		must(e.Client.CoordinationV1().Leases(e.ns).Patch(e.ctx, "unschedwatch", types.MergePatchType,
			fmt.Appendf(nil, `{"spec":{"holderIdentity":%q,"leaseDurationSeconds":3600}}`, holder), metav1.PatchOptions{}))(t)
	}
	setHolder("another")
	m.untilMetric("leader", 0)
	e.stalePod("after")
	m.untilMetric(fmt.Sprintf("stale_pods{namespace=%q}", e.ns), 1)
	assert.Len(t, p.Requests(proxy.Write), 1, "it neither resets nor restores")

	setHolder("")
	e.untilCount(conditions.Reset, 2)
}

func TestMonitorAndWaitOutliveAnAPIServerRestart(t *testing.T) {
	e := onOwnCluster(t)
	pod := e.stalePod("pod")
	m := e.monitor("monitor").untilReady()
	waiting := e.start("wait", "pod", "--for=scheduled")
	waiting.untilLogs("Unschedulable")

	e.KillAPIServer()
	late := e.monitor("monitor")
	late.untilLogs("does not answer")
	assert.Equal(t, http.StatusServiceUnavailable, late.status("/readyz"))
	assert.Equal(t, -1.0, late.metric(`requested_resources{resource="cpu"}`), "no pod figures before the first sync")
	e.until("the monitor is not ready", func() bool { return m.status("/readyz") == http.StatusServiceUnavailable })
	assert.Equal(t, http.StatusOK, m.status("/healthz"))
	assert.Zero(t, m.metric("api_reachable"))
	status, _ := e.fetch(m.statusURL + "/api/v1/pods")
	assert.Equal(t, http.StatusServiceUnavailable, status)
	_, page := e.fetch(m.statusURL)
	assert.Contains(t, page, "This page is not current")
	e.succeeds(late.terminate())

	require.NoError(t, e.StartAPIServer(e.ctx))
	require.NoError(t, e.Bind(e.ctx, pod, "node"))
	e.stalePod("new")
	m.untilReady()
	e.until("it has caught up", func() bool {
		_, body := e.fetch(m.statusURL + "/api/v1/pods")
		items := e.items(body)
		return len(items) == 1 && items["new"].Stale
	})
	e.succeeds(waiting.result())
}

func TestNoRightToTheLeaseIsAnError(t *testing.T) {
	verbs := []string{"get", "create", "update"}
	for i, missing := range verbs {
		t.Run(missing, func(t *testing.T) {
			e := onShared(t)
			e.stalePod("pod")
			rules := controlplane.LeastRules()
			if i > 0 {
				rules = append(rules, rbacv1.PolicyRule{APIGroups: []string{"coordination.k8s.io"}, Resources: []string{"leases"}, Verbs: verbs[:i]})
			}
			r := e.monitor("monitor", "-n", e.ns, "--reset", "--leader-elect", e.kubeconfig(e.user("user", rules...))).result()
			assert.Equal(t, 1, r.code)
			assert.Contains(t, r.stderr, fmt.Sprintf(`Grant %q on "leases"`, missing))
			assert.Empty(t, e.everReset())
		})
	}
}

func TestSilentWatchIsReplaced(t *testing.T) {
	e := onOwnCluster(t) // Other tests' writes could push the watch's version out of the server's history.
	pod := e.stalePod("pod")
	healthy, forMonitor, forWait := e.proxy(e.Config), e.proxy(e.Config), e.proxy(e.Config)
	e.monitor("monitor", "-n", e.ns, "-l", "selects=nothing", e.kubeconfig(healthy.Config())).untilReady()
	for _, p := range []*proxy.Proxy{forMonitor, forWait} {
		p.Set(proxy.On("watch pods", proxy.First(1, proxy.Silent)))
	}
	m := e.monitor("monitor", "-n", e.ns, e.kubeconfig(forMonitor.Config())).untilReady()
	waiting := e.start("wait", "pod", "--for=scheduled", e.kubeconfig(forWait.Config()))
	waiting.untilLogs("Unschedulable")

	require.NoError(t, e.Bind(e.ctx, pod, "node"))
	m.untilMetric("time_to_schedule_seconds_count", 1)
	e.succeeds(waiting.result())
	for _, p := range []*proxy.Proxy{forMonitor, forWait} {
		assert.Len(t, p.Requests("list pods"), 1)
		assert.Len(t, p.Requests("watch pods"), 2)
	}
	assert.Len(t, healthy.Requests("watch pods"), 1, "the API server's bookmarks keep a quiet watch open")
}
