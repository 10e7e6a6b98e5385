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
	clock     *clocktesting.FakeClock
	cluster   *fit.Cluster
	templates map[string]*v1.Node
}

// newHost takes a node's group from its name, up to the first dash.
func newHost(t *testing.T, objects ...[]runtime.Object) *host {
	h := &host{clock: clocktesting.NewFakeClock(longAgo.Add(time.Hour + time.Millisecond)), cluster: modelOf(objects...)}
	var err error
	h.Filter, err = demand.NewFilter(demand.FilterOptions{
		Clock: h.clock,
		GroupOf: func(node *v1.Node) string {
			group, _, _ := strings.Cut(node.Name, "-")
			return group
		},
		Templates: func() map[string]*v1.Node { return h.templates },
	})
	require.NoError(t, err)
	return h
}

func (h *host) nodeArrives(name string, options ...func(*v1.Node)) {
	h.cluster.Set(pt.Node(name, "4", h.clock.Now().Truncate(time.Second), options...))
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

func TestFilterKeepsAPodThatTheSchedulersProfileMayRefuse(t *testing.T) {
	h := newHost(t, with(pt.Node("n", "64", longAgo)))
	for _, clause := range []string{"didn't match scheduler-enforced node affinity", "didn't match pod topology spread constraints", "didn't match Pod's required features"} {
		pods := replicas("web", 1, "1", pt.Message("0/1 nodes are available: 1 node(s) "+clause+"."))
		assert.Empty(t, h.dropped(pods), clause)
		assert.Equal(t, demand.Unknown, demand.NewPlan(h.cluster, pods, demand.PlanOptions{}).Unplaced[0].Reason, clause)
	}
}

func TestHostThatPacksForItselfGetsOnlyHolds(t *testing.T) {
	filter, err := demand.NewFilter(demand.FilterOptions{HoldsOnly: true})
	require.NoError(t, err)
	pods := slices.Concat(replicas("web", 4, "2"), replicas("pinned", 1, "9", pt.Pinned("n")), replicas("gated", 1, "1", pt.Gated))
	assert.Equal(t, pods, filter.Apply(modelOf(with(pt.Node("n", "8", longAgo))), pods).Kept)
}

func TestNegativeHoldIsRefused(t *testing.T) {
	_, err := demand.NewFilter(demand.FilterOptions{Hold: -time.Second})
	assert.ErrorIs(t, err, demand.ErrInvalidOptions)
}
