package demand_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/unschedwatch/unschedwatch/demand"
	"github.com/unschedwatch/unschedwatch/fit"
	pt "github.com/unschedwatch/unschedwatch/internal/testing/podtest"
)

type host struct {
	*demand.Filter
	clock   *clocktesting.FakeClock
	cluster *fit.Cluster
}

// newHost takes a node's group from its name, up to the first dash.
func newHost(t *testing.T, objects ...[]runtime.Object) *host {
	clk := clocktesting.NewFakeClock(longAgo.Add(time.Hour + time.Millisecond))
	filter, err := demand.NewFilter(demand.FilterOptions{Clock: clk, GroupOf: func(node *v1.Node) string {
		group, _, _ := strings.Cut(node.Name, "-")
		return group
	}})
	require.NoError(t, err)
	return &host{filter, clk, modelOf(objects...)}
}

func (h *host) nodeArrives(name, cpu string, options ...func(*v1.Node)) {
	h.cluster.Set(pt.Node(name, cpu, h.clock.Now().Truncate(time.Second), options...))
}

func (h *host) dropped(pods []*v1.Pod) (dropped []string) {
	for _, o := range h.Apply(h.cluster, pods).Dropped {
		dropped = append(dropped, fmt.Sprint(o.Pod.Name, " ", o.Reason))
	}
	return dropped
}

func TestFilterPacksThePodsThatFitTogether(t *testing.T) {
	h, pods := newHost(t, with(pt.Node("n", "4", longAgo))), replicas("web", 5, "2")
	selection := h.Apply(h.cluster, pods)
	assert.Equal(t, pods[2:], selection.Kept)
	assert.Equal(t, demand.Omission{Pod: pods[0], Reason: demand.FitsNow, Detail: "there is room for it on the node n"}, selection.Dropped[0])
	assert.Equal(t, "0 fit, 2 like n for 3", summarize(demand.NewPlan(selection.Cluster, selection.Kept, demand.PlanOptions{})))
}

func TestFilterDropsWhatNoNodeHelps(t *testing.T) {
	const driverKey = "topology.topolvm.io/node"
	promised := pt.Claim("promised", "late")
	promised.Annotations = map[string]string{"volume.kubernetes.io/selected-node": "n"}
	h := newHost(t, full("n", "4", pt.NodeLabel(driverKey, "n")), with(
		pt.LateClass("late", "disk.example.com"), pt.Claim("unbound", ""), pt.Claim("late", "late"), promised,
		pt.Claim("local", "disk", pt.BoundTo("local")), pt.Volume("local", "disk", "1Gi", pt.TiedTo(driverKey, "n")),
		pt.Claim("zonal", "disk", pt.BoundTo("zonal")), pt.Volume("zonal", "disk", "1Gi", pt.TiedTo(zone, "elsewhere"))))
	pods := slices.Concat(replicas("pinned", 1, "1", pt.Pinned("n")), replicas("hostname", 1, "1", pt.Selects(v1.LabelHostname, "n")), replicas("gated", 1, "1", pt.Gated))
	for _, claim := range []string{"absent", "unbound", "promised", "local", "late", "zonal"} {
		pods = append(pods, replicas(claim, 1, "1", pt.Claims(claim))...)
	}
	// The host may have kinds that the cluster lacks.
	pods = slices.Concat(pods, replicas("huge", 1, "500"), replicas("arm", 1, "1", pt.Selects(v1.LabelArchStable, "arm64")))
	assert.Equal(t, []string{
		"pinned-0 NoNodeHelps", "hostname-0 NoNodeHelps", "gated-0 Gated", "absent-0 NoNodeHelps", "unbound-0 NoNodeHelps", "promised-0 NoNodeHelps", "local-0 NoNodeHelps",
	}, h.dropped(pods))
}

func TestFilterKeepsWhatItCannotJudge(t *testing.T) {
	h := newHost(t, with(pt.Node("n", "64", longAgo)))
	pods := slices.Concat(
		[]*v1.Pod{pt.Pod("made-up", pt.CPU("1")), {}, nil, pt.Pod("drained", pt.Condition(v1.ConditionTrue, "", longAgo))},
		replicas("volcano", 1, "1", func(pod *v1.Pod) { pod.Spec.SchedulerName = "volcano" }),
		replicas("numa", 1, "1", pt.Message("0/1 nodes are available: 1 cannot align container.")))
	assert.Equal(t, pods, h.Apply(h.cluster, pods).Kept)

	unsynced := slices.Concat(replicas("web", 1, "1"), replicas("db", 1, "1", pt.Claims("data")))
	assert.Equal(t, unsynced, h.Apply(fit.New(fit.Options{}), unsynced).Kept)
}

func TestPodThatFitsAndIsNotPlacedComesBack(t *testing.T) {
	h, pods := newHost(t, with(pt.Node("n", "4", longAgo))), replicas("web", 1, "1")
	for minute := range 30 {
		assert.Equal(t, minute < 6, len(h.dropped(pods)) == 1, "minute %d", minute)
		h.clock.Step(time.Minute)
	}
}

func TestCopyOfAPodDoesNotRenewItsSixMinutes(t *testing.T) {
	h, pods := newHost(t, with(pt.Node("n", "4", longAgo))), slices.Concat(replicas("web", 1, "3"), replicas("web", 1, "3"))
	assert.Len(t, h.dropped(pods), 1)
	h.clock.Step(6 * time.Minute)
	assert.Empty(t, h.dropped(pods))
}

func TestHoldAfterASlowBoot(t *testing.T) {
	h, pods := newHost(t), replicas("web", 1, "1", pt.Selects(zone, "a"))
	h.Bought("grown", pods)
	require.NoError(t, h.cluster.AddNode(h.cluster.KindLike(pt.Node("template", "4", longAgo, pt.NodeLabel(zone, "a"))), "grown-1"))
	assert.Equal(t, []string{"web-0 FitsNow"}, h.dropped(pods))
	h.clock.Step(7 * time.Minute)
	selection := h.Apply(h.cluster, pods)
	assert.Equal(t, "1 fit", summarize(demand.NewPlan(selection.Cluster, selection.Kept, demand.PlanOptions{})))
	h.nodeArrives("grown-1", "4", pt.NodeLabel(zone, "b"))
	assert.Equal(t, []string{"web-0 Held"}, h.dropped(pods))
}

func TestHoldThatEndsEarlyLeavesItsRestForTheNextNode(t *testing.T) {
	h, pods := newHost(t), replicas("web", 1, "1", pt.Selects(zone, "a"))
	h.Bought("grown", pods)
	h.nodeArrives("grown-1", "4")
	assert.NotEmpty(t, h.dropped(pods))
	h.clock.Step(10 * time.Second)
	h.cluster.Delete(pt.Node("grown-1", "4", longAgo))
	assert.Empty(t, h.dropped(pods))

	h.clock.Step(2 * time.Minute)
	h.nodeArrives("grown-2", "4")
	for second := 0; second <= 60; second += 10 {
		assert.Equal(t, second < 60, len(h.dropped(pods)) == 1, "second %d", second)
		h.clock.Step(10 * time.Second)
	}
}

func TestHold(t *testing.T) {
	right := pt.NodeLabel(zone, "a")
	for name, c := range map[string]struct {
		node, cpu string
		options   []func(*v1.Node)
		running   *v1.Pod
		isHeld    bool
	}{
		"the wrong zone":          {"grown-1", "4", []func(*v1.Node){pt.NodeLabel(zone, "b")}, nil, true},
		"a taint":                 {"grown-1", "4", []func(*v1.Node){right, pt.Tainted}, nil, true},
		"too small":               {"grown-1", "3", []func(*v1.Node){right}, pt.Pod("agent", pt.CPU("1"), pt.Owner("DaemonSet", "agent")), true},
		"wrong, and used by some": {"grown-1", "4", nil, pt.Pod("other"), true},
		"right, and full":         {"grown-1", "4", []func(*v1.Node){right}, pt.Pod("sibling", pt.CPU("3")), false},
		"of another group":        {"other-1", "4", nil, nil, false},
		"with a start-up taint":   {"grown-1", "4", []func(*v1.Node){right, pt.Taint("node.cilium.io/agent-not-ready", "")}, nil, false},
		"old, and ready again":    {"grown-1", "4", []func(*v1.Node){func(n *v1.Node) { n.CreationTimestamp.Time = longAgo }}, nil, false},
		"still booting":           {"grown-1", "4", []func(*v1.Node){pt.NotReady("starting")}, nil, false},
	} {
		h, pods, stranger := newHost(t), replicas("web", 1, "3", pt.Selects(zone, "a")), replicas("stranger", 1, "3", pt.Selects(zone, "z"))
		h.Bought("grown", pods)
		h.nodeArrives(c.node, c.cpu, c.options...)
		if c.running != nil {
			h.cluster.Set(pt.With(c.running, pt.On(c.node)))
		}
		dropped := h.dropped(append(pods, stranger...))
		if !c.isHeld {
			assert.Empty(t, dropped, name)
			continue
		}
		assert.Equal(t, []string{"web-0 Held"}, dropped, name)
		h.clock.Step(demand.DefaultHold)
		assert.Empty(t, h.dropped(pods), name)
	}
}

func TestNoHoldByANodeThatSiblingsWillFillOrThatCameEarlier(t *testing.T) {
	h, pods := newHost(t), replicas("web", 2, "3")
	h.nodeArrives("grown-0", "1")
	h.clock.Step(time.Second)
	h.Bought("grown", pods)
	h.nodeArrives("grown-1", "4")
	assert.Equal(t, []string{"web-0 FitsNow"}, h.dropped(pods))
}

func TestNoHoldByANodeThatAPartnerWillUse(t *testing.T) {
	h, pods := newHost(t), slices.Concat(replicas("db", 1, "3"), replicas("web", 1, "3", pt.Joins("db", zone)))
	h.Bought("grown", pods)
	h.nodeArrives("grown-1", "4", pt.NodeLabel(zone, "a"))
	assert.Equal(t, []string{"db-0 FitsNow"}, h.dropped(pods))
}

func TestNoPodStarvesWhileWrongNodesKeepComing(t *testing.T) {
	for _, buysAlways := range []bool{false, true} {
		h, pods, timeline := newHost(t), replicas("web", 1, "1", pt.Selects(zone, "a")), ""
		for second := range 600 {
			if second%5 == 0 {
				h.nodeArrives(fmt.Sprint("grown-", second), "4")
			}
			isOffered := len(h.dropped(pods)) == 0
			if timeline += map[bool]string{true: "o", false: "H"}[isOffered]; isOffered || buysAlways {
				h.Bought("grown", pods)
			}
			h.clock.Step(time.Second)
		}
		assert.Regexp(t, `^(o+H{70}){7,}o*H{0,70}$`, timeline)
	}
}

func TestNegativeHoldIsRefused(t *testing.T) {
	_, err := demand.NewFilter(demand.FilterOptions{Hold: -time.Second})
	assert.ErrorIs(t, err, demand.ErrInvalidOptions)
}
