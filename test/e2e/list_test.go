package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/unschedwatch/unschedwatch/conditions"
	"github.com/unschedwatch/unschedwatch/internal/testing/podtest"
	"github.com/unschedwatch/unschedwatch/lister"
	"github.com/unschedwatch/unschedwatch/test/controlplane"
	"github.com/unschedwatch/unschedwatch/test/proxy"
)

func TestEachState(t *testing.T) {
	e := onShared(t)
	e.stalePod("unschedulable")
	e.stalePod("nominated", podtest.Nominated)
	e.pod("reset", podtest.Condition(v1.ConditionUnknown, v1.PodReasonUnschedulable, longAgo))
	e.pod("error", podtest.Condition(v1.ConditionFalse, v1.PodReasonSchedulerError, longAgo))
	e.pod("other", podtest.Condition(v1.ConditionFalse, "Waiting", longAgo))
	e.pod("unjudged")
	if e.Minor >= 27 {
		e.pod("gated", podtest.Gated)
	} else {
		e.pod("gated", podtest.Condition(v1.ConditionFalse, v1.PodReasonSchedulingGated, longAgo))
	}
	stateless := []*v1.Pod{e.stalePod("bound", podtest.Bound), e.stalePod("failed", podtest.Phase(v1.PodFailed))}
	e.stalePod("terminating", func(p *v1.Pod) { p.Finalizers = []string{"example.com/hold"} })
	e.delete("terminating")
	stateless = append(stateless, e.get("terminating"))

	states := map[string]string{}
	for name, it := range e.json("list", "--all-states") {
		states[name] = it.State
		assert.Equal(t, name == "unschedulable", it.Stale, name)
	}
	assert.Equal(t, map[string]string{
		"unschedulable": "Unschedulable", "nominated": "Nominated", "reset": "Reset", "error": "SchedulerError",
		"other": "Other", "unjudged": "Unjudged", "gated": "Gated",
	}, states)

	r := e.run("list", "-o", "name", "--fail-if-stale")
	assert.Equal(t, 3, r.code)
	assert.Equal(t, e.ns+"/nominated\n"+e.ns+"/unschedulable\n", r.stdout)
	assert.Contains(t, r.stderr, "5 pods in other states")

	assert.Equal(t, map[string]item{"unschedulable": {Name: "unschedulable", Outcome: "reset"}}, e.json("reset"))
	for _, pod := range stateless {
		assert.Equal(t, pod.ResourceVersion, e.get(pod.Name).ResourceVersion, pod.Name)
	}
}

func TestListerFiltersOnTheServer(t *testing.T) {
	e := onShared(t)
	e.manyPods("many", 520, podtest.Verdict(longAgo)) // More than a page.
	e.stalePod("other-scheduler", func(p *v1.Pod) { p.Spec.SchedulerName = "volcano" })
	p := e.proxy(e.user("reader", controlplane.LeastRules()[0]))
	p.Set(func(w http.ResponseWriter, r *http.Request, upstream http.Handler) {
		assert.Contains(t, r.Header.Get("Accept"), "protobuf")
		assert.Contains(t, r.URL.Query().Get("fieldSelector"), "spec.nodeName=,")
		assert.NotEqual(t, "0", r.URL.Query().Get("resourceVersion"))
		upstream.ServeHTTP(w, r)
	})
	options := lister.Options{Namespace: e.ns, SchedulerName: v1.DefaultSchedulerName}
	l := must(lister.New(e.client(p.Config()), options))(t)
	e.background(l.Run)
	require.NoError(t, l.WaitForSync(e.ctx))

	pods := must(l.List())(t)
	require.Len(t, pods, 520)
	assert.Equal(t, "app", pods[0].Spec.Containers[0].Image, "pods are whole")
	assert.Equal(t, podtest.Names(pods), podtest.Names(must(lister.Fetch(e.ctx, e.client(p.Config()), options))(t)))
}

func TestListerTellsPlacedFromGone(t *testing.T) {
	e := onShared(t)
	placed, _, lost := e.stalePod("placed"), e.stalePod("gone"), e.stalePod("lost")
	p := e.proxy(e.Config)
	l := must(lister.New(e.client(p.Config()), lister.Options{Namespace: e.ns}))(t)
	left := make(chan lister.Change, 3)
	defer l.Subscribe(func(c lister.Change) {
		if c.Departure != "" {
			left <- c
		}
	})()
	e.background(l.Run)
	e.until("the watch is open", func() bool { return l.Err() == nil })

	require.NoError(t, e.Bind(e.ctx, placed, "node"))
	assert.Equal(t, lister.Placed, (<-left).Departure)
	e.delete("gone")
	assert.Equal(t, lister.Gone, (<-left).Departure)

	p.Set(proxy.Status(http.StatusServiceUnavailable))
	p.Cut()
	e.until("the lister says that it is behind", func() bool { return l.Err() != nil })
	require.NoError(t, e.Bind(e.ctx, lost, "node"))
	p.Set(proxy.On("watch pods", proxy.First(1, proxy.Expired))) // A watch that could resume would show the binding.
	assert.Equal(t, lister.Lost, (<-left).Departure)
	assert.Empty(t, must(l.ListByState(conditions.States()...))(t))
}

func TestErrors(t *testing.T) {
	e := onShared(t)
	e.stalePod("pod")
	empty := filepath.Join(t.TempDir(), "empty")
	require.NoError(t, os.WriteFile(empty, nil, 0o600))
	silent, halfSilent := e.proxy(e.Config), e.proxy(e.Config)
	silent.Set(proxy.Hang)
	halfSilent.Set(proxy.When(func(r *http.Request) bool { return r.URL.Path != "/version" }, proxy.Hang))
	stranger := rest.CopyConfig(e.Config)
	stranger.BearerToken = "wrong"

	for name, c := range map[string]struct {
		args    []string
		code    int
		says    string
		monitor bool // Whether the monitor gives up too. It waits out an outage.
	}{
		"no kubeconfig": {[]string{"--kubeconfig", empty}, 1, "set KUBECONFIG", true},
		"no such file":  {[]string{"--kubeconfig", empty + "-not"}, 2, "no such file", true},
		"unreachable":   {[]string{e.kubeconfig(&rest.Config{Host: "https://" + must(controlplane.FreeAddress(e.ctx))(t)})}, 1, "cannot reach the API server", false},
		"silent":        {[]string{e.kubeconfig(silent.Config()), "--request-timeout=1s"}, 1, "no answer within 1s", false},
		"silent later":  {[]string{e.kubeconfig(halfSilent.Config()), "--request-timeout=2s"}, 1, "pods", false},
		"401":           {[]string{e.kubeconfig(stranger)}, 1, "rejected the credentials", true},
		"403":           {[]string{e.kubeconfig(e.user("nobody"))}, 1, `" on "pods" `, true},
		"bad selector":  {[]string{"-l", "a in ("}, 2, "bad selector", true},
	} {
		commands := [][]string{{"list", "-o", "json"}, {"explain"}, {"reset"}, {"reset", "--wait"}, {"wait", "-l", "app", "--timeout=4s"}}
		if c.monitor {
			commands = append(commands, []string{"monitor", "--metrics-address=", "--status-address="})
		}
		for _, command := range commands {
			r := e.run(append(command, c.args...)...)
			assert.Equal(t, c.code, r.code, "%s: %v: %s", name, command, r.stderr)
			assert.Contains(t, r.stderr, c.says, "%s: %v", name, command)
			assert.Empty(t, r.stdout, "%s: %v", name, command)
		}
	}

	reader := e.kubeconfig(e.user("reader", controlplane.LeastRules()[0]))
	r := e.run("reset", reader)
	assert.Equal(t, 1, r.code)
	assert.Contains(t, r.stdout, "failed")
	assert.Contains(t, r.stderr, `Grant "patch" on "pods/status"`)
	assert.Equal(t, "reset", e.json("reset", "--dry-run", reader)["pod"].Outcome)
	assert.Contains(t, e.succeeds(e.run("explain", reader)).stderr, "Nodes could not be read")
	assert.Empty(t, e.everReset())
}

func TestDumpGivesTheSameAsTheCluster(t *testing.T) {
	e := withScheduler(t)
	e.kubectl("create", "-f", "testdata/demo/nodes.yaml", "-f", "testdata/demo/pods.yaml")
	e.succeeds(e.run("wait", "-l", "app", "--count=6", "--for=judged"))
	e.PauseScheduler()
	(&env{e.Cluster, t, e.ctx, metav1.NamespaceSystem}).pod("dns", podtest.On("worker-1")) // Pods of only one namespace would count as partial.
	e.json("reset", "--older-than=0", "--max-outstanding=1")

	dir := t.TempDir()
	save := func(name, text string) []string {
		path := filepath.Join(dir, name)
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		return []string{"-f", path}
	}
	e.kubectl("cluster-info", "dump", "-A", "--output-directory", filepath.Join(dir, "folder"))
	dumps := [][]string{
		save("json", e.kubectl("get", "pods,nodes", "-A", "-o", "json")),
		save("yaml", e.kubectl("get", "pods,nodes", "-A", "-o", "yaml", "--show-managed-fields")),
		append(save("raw-pods", e.kubectl("get", "--raw", "/api/v1/pods")), save("raw-nodes", e.kubectl("get", "--raw", "/api/v1/nodes"))...),
		save("cluster-info", e.kubectl("cluster-info", "dump", "-A")),
		save("cluster-info-yaml", e.kubectl("cluster-info", "dump", "-A", "-o", "yaml")),
		{"-f", filepath.Join(dir, "folder")},
	}
	for _, command := range [][]string{{"list", "-A", "--all-states", "--older-than=1h", "-o", "json"}, {"explain", "-A", "-o", "json"}} {
		live := e.succeeds(e.run(command...)).stdout
		require.Contains(t, live, "InsufficientResource")
		for _, dump := range dumps {
			assert.Equal(t, live, e.succeeds(e.run(append(command, dump...)...)).stdout, "%v", dump)
		}
	}
	r := e.run(append(save("table", e.kubectl("get", "pods", "-A")), "list", "--now", time.Now().Format(time.RFC3339))...)
	assert.Equal(t, 2, r.code)
	assert.Contains(t, r.stderr, "kubectl's table")
}
