package demand_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	v1 "k8s.io/api/core/v1"

	"github.com/unschedwatch/unschedwatch/demand"
	pt "github.com/unschedwatch/unschedwatch/internal/testing/podtest"
)

const boot = 20 * time.Second

type nodeOptions = []func(*v1.Node)

// buy grows the group called grown for pods, and has one node of 4 cpu come up.
func (h *host) buy(pods []*v1.Pod, options ...func(*v1.Node)) (node string) {
	h.Bought("grown", pods)
	h.clock.Step(boot)
	node = fmt.Sprint("grown-", len(h.cluster.Nodes()))
	h.nodeArrives(node, options...)
	h.clock.Step(time.Second)
	return node
}

func inZoneA(app string, count int) []*v1.Pod {
	return replicas(app, count, "3", pt.Selects(zone, "a"), pt.Owner("ReplicaSet", app))
}

func TestHoldNeedsTwoPurchasesThatAreWrongAlike(t *testing.T) {
	right := pt.NodeLabel(zone, "a")
	for name, c := range map[string]struct {
		options nodeOptions
		running *v1.Pod
		isHeld  bool
	}{
		"the wrong zone":          {nodeOptions{pt.NodeLabel(zone, "b")}, nil, true},
		"a taint":                 {nodeOptions{right, pt.Tainted}, nil, true},
		"too small":               {nodeOptions{right, pt.Allocatable(v1.ResourceCPU, "3")}, pt.Pod("agent", pt.CPU("1"), pt.Owner("DaemonSet", "agent")), true},
		"wrong, and used by some": {nil, pt.Pod("other"), true},
		"right, and full":         {nodeOptions{right}, pt.Pod("sibling", pt.CPU("3")), false},
		"of another group":        {nodeOptions{func(n *v1.Node) { n.Name = "other-" + n.Name }}, nil, false},
		"with a start-up taint":   {nodeOptions{right, pt.Taint("node.cilium.io/agent-not-ready", "")}, nil, false},
		"old, and ready again":    {nodeOptions{func(n *v1.Node) { n.CreationTimestamp.Time = longAgo }}, nil, false},
		"still booting":           {nodeOptions{pt.NotReady("starting")}, nil, false},
	} {
		h, pods, stranger := newHost(t), inZoneA("web", 1), replicas("stranger", 1, "3", pt.Selects(zone, "z"))
		for purchase := range 2 {
			assert.Empty(t, h.dropped(pods), "%s, before purchase %d", name, purchase)
			node := h.buy(pods, c.options...)
			if c.running != nil {
				h.cluster.Set(pt.With(c.running, pt.On(node), func(p *v1.Pod) { p.Name += node }))
			}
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

func TestNoHoldWhileAGroupsNodesDiffer(t *testing.T) {
	h, pods := newHost(t), inZoneA("web", 1)
	h.buy(pods, pt.NodeLabel(zone, "b"))
	h.buy(pods, pt.NodeLabel(zone, "c"))
	assert.Empty(t, h.dropped(pods), "the group spans zones")

	h, pods = newHost(t), inZoneA("web", 3)
	h.buy(pods)
	h.buy(pods)
	h.nodeArrives("grown-right", pt.NodeLabel(zone, "a"))
	assert.Equal(t, []string{"web-0 FitsNow"}, h.dropped(pods), "a right node ends the hold")
	h.buy(pods)
	assert.Equal(t, []string{"web-0 FitsNow"}, h.dropped(pods), "and the evidence starts over")
}

func TestPurchasesMadeBeforeAWrongNodeCameAreOne(t *testing.T) {
	h, pods := newHost(t), inZoneA("web", 2)
	h.Bought("grown", pods[:1])
	h.clock.Step(6 * time.Second)
	h.Bought("grown", pods[1:])
	h.clock.Step(boot - 6*time.Second)
	h.nodeArrives("grown-0")
	h.clock.Step(time.Second)
	h.Bought("grown", pods[:1])
	h.clock.Step(5 * time.Second)
	h.nodeArrives("grown-1")
	assert.Empty(t, h.dropped(pods), "the second node is too early to be of the retry")
	h.clock.Step(boot - 5*time.Second)
	h.nodeArrives("grown-2")
	assert.Len(t, h.dropped(pods), 2)
}

func TestNodeMayBeCreatedBeforeThePurchaseIsTold(t *testing.T) {
	h, pods := newHost(t), inZoneA("web", 1)
	for range 2 {
		created := h.clock.Now().Add(-time.Second)
		h.buy(pods, func(n *v1.Node) { n.CreationTimestamp.Time = created })
	}
	assert.Equal(t, []string{"web-0 Held"}, h.dropped(pods))
}

func TestHoldIsForTheWorkloadsPodsThatAskTheSame(t *testing.T) {
	h, pods := newHost(t), inZoneA("web", 2)
	h.buy(pods[:1])
	h.buy(pods[:1])
	moved := pt.With(pods[0], pt.Selects(zone, "b"), func(p *v1.Pod) { p.Name = "moved" })
	assert.Equal(t, []string{"web-0 Held", "web-1 Held"}, h.dropped(slices.Concat(pods, inZoneA("db", 1), []*v1.Pod{moved})))
}

func TestNoHoldWhileAnotherGroupWouldDo(t *testing.T) {
	h, pods := newHost(t), inZoneA("web", 1)
	h.buy(pods)
	h.buy(pods)
	h.templates = map[string]*v1.Node{"grown": pt.Node("grown", "4", longAgo, pt.NodeLabel(zone, "a")), "other": pt.Node("other", "4", longAgo, pt.NodeLabel(zone, "b"))}
	assert.Equal(t, []string{"web-0 Held"}, h.dropped(pods))
	h.templates["other"].Labels[zone] = "a"
	assert.Empty(t, h.dropped(pods))
}

func TestNoHoldByNodesThatAPartnerWillUse(t *testing.T) {
	h, pods := newHost(t), replicas("web", 1, "3", pt.Joins("db", zone))
	h.buy(pods, pt.NodeLabel(zone, "a"))
	h.buy(pods, pt.NodeLabel(zone, "a"))
	assert.Empty(t, h.dropped(pods))
}

func TestNoPodStarvesWhileWrongNodesKeepComing(t *testing.T) {
	for _, buysAlways := range []bool{false, true} {
		h, pods, timeline := newHost(t), inZoneA("web", 1), ""
		for second := range 600 {
			if second%5 == 0 {
				h.nodeArrives(fmt.Sprint("grown-", second))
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
