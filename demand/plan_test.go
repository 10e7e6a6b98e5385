package demand_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/unschedwatch/unschedwatch/demand"
	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/sim/pack"
	"github.com/unschedwatch/unschedwatch/internal/testing/clustergen"
	pt "github.com/unschedwatch/unschedwatch/internal/testing/podtest"
)

const (
	zone = v1.LabelTopologyZone
	gpu  = "example.com/gpu"
)

var longAgo = time.Unix(1_000_000, 0)

// full returns a node with no cpu left, and the pod that uses it up.
func full(name, cpu string, options ...func(*v1.Node)) []runtime.Object {
	return []runtime.Object{pt.Node(name, cpu, longAgo, options...), pt.Pod("on-"+name, pt.On(name), pt.CPU(cpu))}
}

func modelOf(objects ...[]runtime.Object) *fit.Cluster {
	return clustergen.Model(slices.Concat(objects...)...)
}

func with(objects ...runtime.Object) []runtime.Object { return objects }

// replicas returns pods that have a verdict.
func replicas(app string, count int, cpu string, options ...pt.Option) (pods []*v1.Pod) {
	for i := range count {
		pods = append(pods, pt.With(pt.Pod(fmt.Sprint(app, "-", i), pt.Verdict(longAgo), pt.Label("app", app), pt.CPU(cpu)), options...))
	}
	return pods
}

func asks(name v1.ResourceName, amount string) pt.Option {
	return func(pod *v1.Pod) { pod.Spec.Containers[0].Resources.Requests[name] = resource.MustParse(amount) }
}

func priority(value int32) pt.Option { return func(pod *v1.Pod) { pod.Spec.Priority = &value } }

func summarize(plan *demand.Plan) string {
	text := fmt.Sprint(len(plan.FitNow), " fit")
	for _, add := range plan.Add {
		text += fmt.Sprintf(", %d like %s for %d", add.Count, add.Kind.Nodes[0].Name, len(add.Pods))
	}
	for _, o := range plan.Unplaced {
		text += fmt.Sprintf(", %s %s", o.Pod.Name, o.Reason)
	}
	return text
}

func TestPlan(t *testing.T) {
	zones := slices.Concat(full("a", "4", pt.NodeLabel(zone, "a")), full("b", "4", pt.NodeLabel(zone, "b")), full("c", "4", pt.NodeLabel(zone, "c")))
	sizes := slices.Concat(full("small", "4"), full("large", "16"))
	withDaemon := with(pt.Node("n", "4", longAgo), pt.Pod("agent", pt.On("n"), pt.CPU("500m"), pt.Owner("DaemonSet", "agent")), pt.Pod("busy", pt.On("n"), pt.CPU("3")))
	inGang := pt.Label("scheduling.x-k8s.io/pod-group", "train")
	for name, c := range map[string]struct {
		cluster []runtime.Object
		pods    []*v1.Pod
		want    string
	}{
		"no pods":                    {sizes, nil, "0 fit"},
		"no nodes":                   {nil, replicas("web", 1, "1"), "0 fit, web-0 NoKindFits"},
		"room first":                 {with(pt.Node("n", "4", longAgo)), replicas("web", 9, "1"), "4 fit, 2 like n for 5"},
		"small holes are not wasted": {with(pt.Node("four", "4", longAgo), pt.Node("three", "3", longAgo)), slices.Concat(replicas("a", 1, "3"), replicas("b", 2, "2")), "3 fit"},
		"priority takes the room":    {with(pt.Node("n", "4", longAgo)), slices.Concat(replicas("low", 1, "4"), replicas("high", 2, "1", priority(9))), "2 fit, 1 like n for 1"},
		"DaemonSets take their part": {withDaemon, replicas("web", 4, "2"), "0 fit, 4 like n for 4"},
		"too large with DaemonSets":  {withDaemon, replicas("web", 1, "4"), "0 fit, web-0 NoKindFits"},
		"the fewest nodes":           {sizes, replicas("web", 11, "2"), "0 fit, 2 like large for 11"},
		"a small one for the rest":   {sizes, replicas("web", 9, "2"), "0 fit, 1 like large for 8, 1 like small for 1"},
		"no node is mostly empty":    {slices.Concat(full("small", "4"), full("huge", "96")), replicas("web", 3, "2"), "0 fit, 2 like small for 3"},
		"one to a node":              {sizes, replicas("web", 3, "1", pt.Avoids("web", v1.LabelHostname)), "0 fit, 3 like small for 3"},
		"they share with others":     {full("n", "4"), slices.Concat(replicas("big", 3, "3"), replicas("web", 3, "1", pt.HostPort(80))), "0 fit, 3 like n for 6"},
		"cpu is paired with memory": {full("n", "4"), slices.Concat(replicas("cpu", 8, "1500m", asks("memory", "8Gi")), replicas("mem", 8, "500m", asks("memory", "24Gi"))),
			"0 fit, 4 like n for 16"},
		"a spread":      {zones, replicas("web", 6, "1", pt.Spreads("web", zone)), "0 fit, 1 like a for 2, 1 like b for 2, 1 like c for 2"},
		"one to a zone": {zones, replicas("db", 4, "1", pt.Avoids("db", zone)), "0 fit, 1 like a for 1, 1 like b for 1, 1 like c for 1, db-3 NoKindFits"},
		"a new node opens an old one": {append(full("a", "4", pt.NodeLabel(zone, "a")), pt.Node("b", "4", longAgo, pt.NodeLabel(zone, "b"))),
			replicas("web", 6, "1", pt.Spreads("web", zone)), "1 fit, 1 like a for 5"},
		"a partner that waits too": {full("n", "4"), slices.Concat(replicas("web", 1, "1", pt.Joins("db", v1.LabelHostname)), replicas("db", 1, "1")), "0 fit, 1 like n for 2"},
		"the zone of a volume": {append(zones, pt.Claim("data", "disk", pt.BoundTo("pv")), pt.Volume("pv", "disk", "1Gi", pt.TiedTo(zone, "c"))),
			slices.Concat(replicas("web", 3, "1"), replicas("db", 1, "1", pt.Claims("data"))), "0 fit, 1 like c for 4"},
		"devices are for those that ask": {slices.Concat(full("a-gpu", "16", pt.Allocatable(gpu, "1")), full("plain", "4")),
			slices.Concat(replicas("web", 3, "2"), replicas("train", 1, "15", asks(gpu, "1"))), "0 fit, 2 like plain for 3, 1 like a-gpu for 1"},
		"a tainted pool comes last":   {slices.Concat(full("a", "16", pt.Taint("spot", "")), full("b", "4")), replicas("web", 2, "4", pt.Tolerates("spot", "")), "0 fit, 2 like b for 2"},
		"a broken kind is not copied": {full("n", "4", pt.NotReady("no network")), replicas("web", 1, "1"), "0 fit, web-0 NoKindFits"},
		"beyond help": {sizes, slices.Concat(replicas("pinned", 1, "1", pt.Pinned("small")), replicas("claim", 1, "1", pt.Claims("absent")), replicas("gated", 1, "1", pt.Gated)),
			"0 fit, pinned-0 NoNodeHelps, claim-0 NoNodeHelps, gated-0 Gated"},
		"unknown is no place": {with(pt.Node("n", "4", longAgo)),
			slices.Concat(replicas("gang", 1, "1", inGang), replicas("numa", 1, "1", pt.Message("0/1 nodes are available: 1 cannot align container."))),
			"0 fit, gang-0 Unknown, numa-0 Unknown"},
		"a preemption is under way": {with(pt.Node("node", "4", longAgo), pt.Pod("victim", pt.On("node"), pt.CPU("4"), pt.Terminating)), replicas("web", 1, "4", pt.Nominated), "1 fit"},
		"a nomination has lapsed":   {full("node", "4"), replicas("web", 1, "4", pt.Nominated), "0 fit, 1 like node for 1"},
		"names are not needed":      {full("n", "4"), append(replicas("web", 2, "3", func(p *v1.Pod) { p.Name = "" }), nil, pt.Pod("bound", pt.Bound)), "0 fit, 2 like n for 2"},
		"namesakes are two pods":    {full("n", "4"), slices.Concat(replicas("web", 1, "3"), replicas("web", 1, "3")), "0 fit, 2 like n for 2"},
	} {
		cluster := modelOf(c.cluster)
		before := clustergen.Answers(cluster, replicas("probe", 1, "1"))
		assert.Equal(t, c.want, summarize(demand.NewPlan(cluster, c.pods, demand.PlanOptions{})), name)
		assert.Equal(t, before, clustergen.Answers(cluster, replicas("probe", 1, "1")), name)
	}
}

func TestPlanWithoutRunningPodsPromisesNothing(t *testing.T) {
	cluster := fit.New(fit.Options{})
	cluster.Set(pt.Node("n", "4", longAgo))
	cluster.MarkComplete(fit.Nodes)
	plan := demand.NewPlan(cluster, slices.Concat(replicas("web", 1, "1"), replicas("huge", 1, "5")), demand.PlanOptions{})
	assert.Equal(t, "0 fit, web-0 Unknown, huge-0 NoKindFits", summarize(plan))
	assert.Contains(t, plan.Unplaced[0].Detail, "running pods")
}

func TestTemplateGetsTheDaemonSetsThatWouldRunOnIt(t *testing.T) {
	daemon := func(name, node string, options ...pt.Option) *v1.Pod {
		return pt.With(pt.Pod(name+node, pt.On(node), pt.CPU("1"), pt.Owner("DaemonSet", name)), options...)
	}
	cluster := modelOf(full("a", "4"), full("b", "8"), with(daemon("logs", "a"), daemon("logs", "b"), daemon("only-b", "b")))
	template := pt.Node("gpu", "8", longAgo, pt.Allocatable(gpu, "8"), pt.NodeLabel("pool", "gpu"))
	delete(template.Labels, v1.LabelHostname)
	planFor := func(kind fit.NodeKind, options ...pt.Option) string {
		pods := replicas("train", 14, "1", append(options, asks(gpu, "1"))...)
		return summarize(demand.NewPlan(cluster, pods, demand.PlanOptions{Kinds: append(demand.Kinds(cluster), kind)}))
	}
	kind := cluster.KindLike(template)
	assert.Equal(t, "0 fit, 2 like gpu for 14", planFor(kind))
	assert.Equal(t, "0 fit, 14 like gpu for 14", planFor(kind, pt.Avoids("train", v1.LabelHostname)))
	assert.Equal(t, "0 fit, 3 like gpu for 14", planFor(kind.WithDaemons(daemon("driver", "", pt.Selects("pool", "gpu")))))
	assert.Empty(t, kind.WithDaemons(daemon("logs", "", pt.Selects("pool", "other"))).Overhead())
	assert.Equal(t, int64(2), new(cluster.KindLike(pt.Node("like-b", "8", longAgo)).Overhead()).Cpu().Value())
}

func TestRollout(t *testing.T) {
	for name, c := range map[string]struct {
		minAvailable int
		cpu          string
		want         string
	}{
		"one may be unavailable":   {1, "4", "2 fit"},
		"none may be":              {2, "4", "0 fit, 1 like a for 2"},
		"all go first":             {0, "4", "2 fit"},
		"the new pods are too big": {1, "5", "0 fit, new-0 NoKindFits, new-1 NoKindFits"},
	} {
		old := []types.NamespacedName{{Namespace: "default", Name: "on-a"}, {Namespace: "default", Name: "on-b"}}
		rollout := demand.Rollout{Old: old, New: replicas("new", 2, c.cpu), MinAvailable: c.minAvailable}
		assert.Equal(t, c.want, summarize(demand.NewPlan(modelOf(full("a", "4"), full("b", "4")), nil, demand.PlanOptions{Rollouts: []demand.Rollout{rollout}})), name)
	}
}

func TestOldPodsThatWaitTakeANewNodeFirst(t *testing.T) {
	rollout := demand.Rollout{
		Old:        []types.NamespacedName{{Namespace: "default", Name: "on-a"}},
		OldWaiting: replicas("old", 2, "4"), New: replicas("new", 3, "1"), MinAvailable: 2,
	}
	assert.Equal(t, "0 fit, 2 like a for 3", summarize(demand.NewPlan(modelOf(full("a", "4")), nil, demand.PlanOptions{Rollouts: []demand.Rollout{rollout}})))
}

func TestPartnerLeavesRoomForThePodsThatFollowIt(t *testing.T) {
	cluster := modelOf(with(pt.Node("gap", "1", longAgo), pt.Node("roomy", "4", longAgo)))
	pods := slices.Concat(replicas("web", 1, "2", pt.Joins("cache", v1.LabelHostname)), replicas("cache", 1, "1"), replicas("other", 1, "1"))
	assert.Equal(t, "3 fit", summarize(demand.NewPlan(cluster, pods, demand.PlanOptions{})))
}

func TestReachOfASharedVolumeThatHasYetToBeMadeIsUnknown(t *testing.T) {
	h := newHost(t, with(pt.Node("n", "4", longAgo), pt.LateClass("late", "files.example.com"), pt.Claim("shared", "late")))
	pods := replicas("web", 2, "3", pt.Claims("shared"))
	assert.Equal(t, "1 fit, web-1 Unknown", summarize(demand.NewPlan(h.cluster, pods, demand.PlanOptions{})))
	assert.Equal(t, []string{"web-0 FitsNow"}, h.dropped(pods))
}

func TestSpareNodesAreForMixedSizesOnly(t *testing.T) {
	cluster := modelOf(full("n", "8"))
	alike := demand.NewPlan(cluster, replicas("web", 100, "2"), demand.PlanOptions{}).Add[0]
	assert.Equal(t, []int{25, 0}, []int{alike.Count, alike.Spare})

	// These fill 25 nodes, but a scheduler that has spread the small ones has no room for the large.
	mixed := demand.NewPlan(cluster, slices.Concat(replicas("small", 140, "1"), replicas("large", 20, "3")), demand.PlanOptions{}).Add[0]
	assert.Equal(t, []int{27, 2}, []int{mixed.Count, mixed.Spare})
}

// TestPlanIsAPackingThatExists plays each plan again, with full checks on a fresh model.
func TestPlanIsAPackingThatExists(t *testing.T) {
	placed, added := 0, 0
	for seed := range uint64(60) {
		generated := clustergen.Small(seed)
		for _, pod := range generated.Waiting {
			pod.Status.NominatedNodeName = ""
		}
		cluster := clustergen.Model(generated.Objects()...)
		plan := demand.NewPlan(cluster, generated.Waiting, demand.PlanOptions{})
		require.Equal(t, summarize(plan), summarize(demand.NewPlan(cluster, generated.Waiting, demand.PlanOptions{})), "seed %d", seed)

		waiting, kindOf := slices.Clone(plan.FitNow), map[string]fit.NodeKind{}
		for _, add := range plan.Add {
			waiting = append(waiting, add.Pods...)
			for _, p := range add.Pods {
				kindOf[p.Node] = add.Kind
			}
		}
		require.Len(t, generated.Waiting, len(waiting)+len(plan.Unplaced))
		request := pack.Request{Cluster: cluster, Pods: generated.Waiting, Kinds: demand.Kinds(cluster)}
		for _, p := range pack.NewRoom(cluster, slices.Concat(cluster.NodeKinds(), request.Kinds)).Pack(request).Placed {
			if _, exists := cluster.Check(p.Pod).Node(p.Node); !exists {
				require.NoError(t, cluster.AddNode(kindOf[p.Node], p.Node))
				added++
			}
			answer, _ := cluster.Check(p.Pod).Node(p.Node)
			require.Equal(t, fit.Fits, answer.State, "seed %d: %s: %v", seed, p.Pod.Name, answer)
			require.NoError(t, cluster.Place(p.Pod, p.Node))
			placed++
		}
		assert.Equal(t, clustergen.Answers(cluster, generated.Waiting[:5]), clustergen.Answers(plan.Cluster, generated.Waiting[:5]), "seed %d", seed)
	}
	assert.Greater(t, placed, 800)
	assert.Greater(t, added, 200)
}

func TestPlanSaysWhatTheSchedulerMayStrand(t *testing.T) {
	small, large := replicas("small", 2, "2"), replicas("large", 1, "4")
	plan := demand.NewPlan(modelOf(full("n", "4")), slices.Concat(small, large), demand.PlanOptions{})
	assert.Equal(t, []int{2, 1}, []int{plan.Add[0].Count, plan.AtRisk})
	atRisk := func(pods ...[]*v1.Pod) int {
		return demand.NewPlan(modelOf(full("n", "4")), slices.Concat(pods...), demand.PlanOptions{}).AtRisk
	}
	assert.Equal(t, 1, atRisk(large, small), "the scheduler need not keep to the given order")
	assert.Zero(t, atRisk(small, replicas("urgent", 1, "4", priority(9))), "it keeps to priority")
	assert.Zero(t, atRisk(replicas("alike", 5, "1500m")))
}
