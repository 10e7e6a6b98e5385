package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/net/html"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unschedwatch/unschedwatch/conditions"
	"github.com/unschedwatch/unschedwatch/explain"
	"github.com/unschedwatch/unschedwatch/internal/app/report"
	"github.com/unschedwatch/unschedwatch/internal/testing/podtest"
	"github.com/unschedwatch/unschedwatch/test/controlplane"
	"github.com/unschedwatch/unschedwatch/test/proxy"
)

// badDay is a cluster with a real scheduler and several incidents at once.
type badDay struct {
	*env
	shop, ml, batch *env
}

func scheduledBy(name string) podtest.Option { return func(p *v1.Pod) { p.Spec.SchedulerName = name } }

func (e *env) gate(pod *v1.Pod) {
	if e.Minor >= 27 {
		podtest.Gated(pod)
	}
}

func (e *env) scaleUp(pod, group string) {
	e.incident().create(&v1.Event{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "event-"}, InvolvedObject: v1.ObjectReference{Kind: "Pod", Namespace: e.ns, Name: pod, UID: e.get(pod).UID},
		Source: v1.EventSource{Component: "cluster-autoscaler"}, Reason: "TriggeredScaleUp", LastTimestamp: metav1.Now(),
		Message: "pod triggered scale-up: [{" + group + " 2->3 (max: 20)}]",
	})
}

func stageBadDay(t *testing.T) badDay {
	e := withScheduler(t)
	require.NoError(t, e.StartControllers(e.ctx, "deployment", "replicaset"))
	s := badDay{e, e.namespace("shop"), e.namespace("ml"), e.namespace("batch")}
	in := func(pool, zone string) func(*v1.Node) {
		return func(n *v1.Node) { n.Labels["pool"], n.Labels[v1.LabelTopologyZone] = pool, zone }
	}
	for i, used := range []string{"3500m", "3", "2800m"} {
		name := fmt.Sprint("general-", i+1)
		s.node(name, "4", in("general", "eu-1a"))
		s.shop.incident().fill(name, used)
	}
	s.node("batch-1", "8", in("batch", "eu-1b"), podtest.Taint("dedicated", "batch"))
	nextSecond()

	s.shop.manyPods("web", 24, podtest.CPU("1500m"), podtest.Selects("pool", "general"), podtest.Owner("StatefulSet", "web"))
	s.shop.pod("cache-0", podtest.Verdict(time.Now().Add(-3*time.Hour)), podtest.Owner("StatefulSet", "cache"), func(p *v1.Pod) {
		p.Spec.Containers[0].Resources.Requests = v1.ResourceList{v1.ResourceMemory: resource.MustParse("500Gi")}
	})
	s.shop.pod("report", scheduledBy("default-schedular"))
	s.batch.incident().deploy(2, func(p *v1.Pod) { p.Spec.PriorityClassName = "absent" })
	s.ml.manyPods("train", 8, podtest.CPU("2"), podtest.Selects("pool", "gpu"), podtest.Owner("Job", "train"))
	s.shop.untilCount(conditions.Unschedulable, 25)
	s.ml.untilCount(conditions.Unschedulable, 8)
	s.shop.scaleUp("web-0000", "general")
	s.ml.scaleUp("train-0000", "gpu")
	nextSecond()
	s.node("gpu-1", "16", in("gpu", "eu-1b"), podtest.Taint("surprise", "yes"))
	return s
}

// untilServes waits until a route gives the JSON that a command prints, and returns that.
func (m *monitorProcess) untilServes(route string, command ...string) (printed string) {
	e := m.e
	var served string
	defer func() { assert.JSONEq(e.t, printed, served) }()
	e.until(route+" agrees with the command", func() bool {
		printed = e.succeeds(e.run(append(command, "-o", "json")...)).stdout
		_, served = e.fetch(m.statusURL + route)
		return assert.JSONEq(new(assert.CollectT), printed, served)
	})
	return printed
}

// textsOf returns the text of each element of a page that has a class.
func textsOf(t *testing.T, page, class string) (texts []string) {
	for node := range must(html.Parse(strings.NewReader(page)))(t).Descendants() {
		for _, attribute := range node.Attr {
			if attribute.Key == "class" && attribute.Val == class {
				texts = append(texts, node.FirstChild.Data)
			}
		}
	}
	return texts
}

// untilAgrees checks the JSON, the page and the metrics against explain and plan. It returns the groups by workload.
func (m *monitorProcess) untilAgrees() map[string]report.Group {
	t := m.e.t
	var explanation report.Explanation
	require.NoError(t, json.Unmarshal([]byte(m.untilServes("/api/v1/explain", "explain", "-A")), &explanation))
	m.untilServes("/api/v1/plan", "plan", "-A")

	groups, want, series := map[string]report.Group{}, map[string][]string{}, map[string]float64{}
	for _, g := range explanation.Items {
		groups[g.Workload.Name] = g
		for class, text := range map[string]string{"fix": g.NextStep, "helps": string(g.NewNodeHelps)} {
			want[class] = append(want[class], text)
		}
		for _, cause := range append([]explain.RootCause{g.RootCause}, g.RootCause.Also...) {
			cause.Also = nil
			want["cause"], want["because"] = append(want["cause"], cause.String()), append(want["because"], cause.Text)
		}
		if g.Autoscaler != nil {
			want["autoscaler"] = append(want["autoscaler"], g.Autoscaler.Source+": "+g.Autoscaler.Text)
		}
		series[fmt.Sprintf("pods_by_root_cause{cause=%q,namespace=%q,new_node_helps=%q}", g.RootCause.Code, g.Namespace, g.NewNodeHelps)] += float64(g.Count + g.Missing)
	}
	_, page := m.e.fetch(m.statusURL)
	for class, texts := range want {
		assert.Equal(t, texts, textsOf(t, page, class))
	}
	for name, count := range series {
		assert.Equal(t, count, m.metric(name), name)
	}
	return groups
}

func TestMonitorAgreesWithExplainAndPlan(t *testing.T) {
	s := stageBadDay(t)
	p := s.proxy(s.Config)
	m, plain := s.monitor("monitor", "--fit", s.kubeconfig(p.Config())).untilReady(), s.monitor("monitor").untilReady()
	s.until("the workload that is refused shows, and the pod with no verdict is no longer new", func() bool {
		_, page := s.fetch(m.statusURL)
		return strings.Contains(page, "refuses to create") && !strings.Contains(page, "seconds old")
	})
	groups := m.untilAgrees()
	require.Len(t, groups, 5)
	assert.NotEqual(t, "yes", string(groups["cache"].NewNodeHelps), "no node has 500Gi")
	assert.NotContains(t, groups["cache"].NextStep, "Add a node like")
	assert.EqualValues(t, "ScalingUp", groups["web"].Autoscaler.State)
	assert.Equal(t, "gpu-1", groups["train"].Autoscaler.RefusedBy)
	assert.Equal(t, 8.0, m.metric(`pods_refused_by_new_node{namespace="ml"}`))
	assert.Equal(t, 12.0, m.metric(`nodes_needed{kind="general/eu-1a"}`))

	_, page := s.fetch(plain.statusURL)
	assert.Contains(t, page, "messages alone")
	assert.NotContains(t, textsOf(t, page, "helps"), "yes")
	assert.NotContains(t, page, "verified")
	_, metrics := s.fetch(plain.metricsURL + "/metrics")
	assert.NotRegexp(t, "root_cause|nodes_needed|refused_by|fit_current", metrics)
	assert.Positive(t, plain.metric(`oldest_waiting_pod_age_seconds{namespace="shop",state="Unjudged"}`))
	status, _ := s.fetch(plain.statusURL + "/api/v1/plan")
	assert.Equal(t, http.StatusNotFound, status)

	// Each kind of change arrives by its watch.
	update(s.incident(), &v1.Node{}, "gpu-1", func(n *v1.Node) { n.Spec.Taints = nil })
	s.shop.delete("on-general-1")
	s.batch.kubectl("delete", "deployment,replicaset", "--all", "-n", "batch")
	s.ml.untilCount(conditions.Unschedulable, 0)
	s.shop.untilCount(conditions.Unschedulable, 23)
	assert.Len(t, m.untilAgrees(), 3)
	for _, request := range p.Requests("") {
		assert.NotEqual(t, proxy.Write, request.What)
	}
	assert.Len(t, p.Requests("list pods"), 2, "one for the waiting pods, and one for the model")
	assert.NotContains(t, s.succeeds(m.terminate()).stderr, "Cannot list")
}

func TestModelDropsWhatLeftWhileItsWatchWasDown(t *testing.T) {
	e := onOwnCluster(t)
	for _, name := range []string{"stays", "goes"} {
		e.node(name, "4")
		e.incident().fill(name, "3")
	}
	e.stalePod("pod", podtest.CPU("2"))
	p := e.proxy(e.Config)
	release := make(chan struct{})
	isOfTheModel := func(r *http.Request) bool {
		return r.URL.Query().Has("watch") && !strings.Contains(r.URL.RawQuery, "nodeName") && (strings.HasSuffix(r.URL.Path, "/pods") || strings.HasSuffix(r.URL.Path, "/nodes"))
	}
	p.Set(proxy.When(isOfTheModel, proxy.First(2, func(w http.ResponseWriter, r *http.Request, upstream http.Handler) {
		select {
		case <-release:
			proxy.Expired(w, r, upstream)
		case <-r.Context().Done():
		}
	})))
	m := e.monitor("monitor", "--fit", e.kubeconfig(p.Config())).untilReady()
	m.untilMetric(`nodes_needed{kind="-/-"}`, 1)

	e.delete("on-stays")
	e.kubectl("delete", "node", "goes")
	close(release)
	nodes := m.untilAgrees()["pod"].Fit.Nodes
	require.Len(t, nodes, 1)
	assert.EqualValues(t, "fits", nodes[0].State)
}

func TestMonitorSaysWhatItMayNotFollow(t *testing.T) {
	e := onShared(t)
	e.stalePod("pod", podtest.CPU("1"))
	m := e.monitor("monitor", "-n", e.ns, "--fit", "--reset", e.kubeconfig(e.user("user", controlplane.LeastRules()...))).untilReady()
	m.untilMetric("resets_total", 1)
	m.untilLogs("Cannot list and watch all that --fit needs")
	e.until("the page says so", func() bool {
		_, page := e.fetch(m.statusURL)
		return strings.Contains(page, "messages alone") && strings.Contains(page, "cannot list and watch nodes, pods")
	})
	assert.Zero(t, m.metric("fit_current"))
	_, metrics := e.fetch(m.metricsURL + "/metrics")
	assert.NotContains(t, metrics, "root_cause")
	status, _ := e.fetch(m.statusURL + "/api/v1/plan")
	assert.Equal(t, http.StatusServiceUnavailable, status)
	e.succeeds(m.terminate())
}
