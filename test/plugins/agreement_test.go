package plugins_test

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/unschedwatch/unschedwatch/explain"
	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/testing/clustergen"
	"github.com/unschedwatch/unschedwatch/internal/testing/podtest"
	"github.com/unschedwatch/unschedwatch/test/plugins"
)

var (
	pairs     = flag.Int("pairs", 100_000, "pairs of a pod and a node to compare")
	firstSeed = flag.Uint64("seed", 1, "seed of the first cluster")
)

// tally counts the pairs that were compared.
type tally struct {
	pairs  int
	states map[fit.State]int
	// decidedBy counts the pairs that one reason alone refused. A model that lacked
	// the rule behind a reason would be wrong on each of them.
	decidedBy map[string]int
}

func TestModelAgreesWithThePlugins(t *testing.T) {
	total := &tally{states: map[fit.State]int{}, decidedBy: map[string]int{}}
	for seed := *firstSeed; total.pairs < *pairs; seed++ {
		nodes := []int{6, 15, 30, 40}[seed%4]
		compare(t, total, clustergen.Options{Seed: seed, Nodes: nodes, Running: 3 * nodes, Waiting: 120, Minor: 37})
	}
	t.Logf("%d pairs: %v", total.pairs, total.states)
	for _, reason := range slices.Sorted(maps.Keys(total.decidedBy)) {
		t.Logf("%7d only for: %s", total.decidedBy[reason], reason)
	}

	assert.Less(t, total.states[fit.Unknown], total.pairs/500)
	assert.Greater(t, total.states[fit.Fits], total.pairs/10)
	for _, reason := range []string{
		"were unschedulable", "untolerated taint", "Pod's node affinity/selector", "required features", "free ports",
		"Insufficient cpu", "Insufficient memory", "Insufficient ephemeral-storage", "Insufficient example.com/gpu",
		"Insufficient example.com/fpga", "Insufficient hugepages-2Mi", "Too many pods",
		"topology spread constraints", "missing required label", "pod affinity rules", "match pod anti-affinity", "existing pods anti-affinity",
		"PersistentVolume's node affinity", "volume zone", "persistent volumes to bind", "ReadWriteOncePod", "available disk",
		"max volume count", "driver is not installed", "enough free storage",
		"cannot allocate all claims", "resourceclaim not available on the node", "Insufficient example.com/tpu",
	} {
		assert.True(t, slices.ContainsFunc(slices.Collect(maps.Keys(total.decidedBy)), func(r string) bool { return strings.Contains(r, reason) }),
			"no pair was decided by %q alone", reason)
	}
}

func compare(t *testing.T, total *tally, options clustergen.Options) {
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	generated := clustergen.New(options)
	scheduler, err := plugins.New(ctx, generated.Objects())
	require.NoError(t, err)
	model := clustergen.Model(generated.Objects()...)

	for _, pod := range generated.Waiting {
		refusals, whole, err := scheduler.Refusals(ctx, pod)
		require.NoError(t, err, "seed %d, %s", options.Seed, pod.Name)
		result := model.Check(pod)
		for _, node := range result.Closest(options.Nodes) {
			total.pairs++
			total.states[node.State]++
			if problem := total.disagreement(pod, node, refusals[node.Name], whole); problem != "" {
				t.Fatalf("seed %d, %s on %s: %s\nmodel: %s %v, unchecked %v\nscheduler: %v %v",
					options.Seed, pod.Name, node.Name, problem, node.State, node.Blockers, result.Unchecked(), whole, refusals[node.Name])
			}
		}
	}
}

// disagreement compares the state, and then the causes: each of the scheduler's must be
// among the model's, and each of the model's must be that of a plugin which refused.
func (total *tally) disagreement(pod *v1.Pod, node fit.NodeResult, refusals []plugins.Refusal, whole *plugins.Refusal) string {
	if whole != nil {
		refusals = []plugins.Refusal{*whole}
	}
	if len(refusals) == 1 && len(refusals[0].Reasons) == 1 && whole == nil {
		total.decidedBy[refusals[0].Reasons[0]]++
	}
	if node.State != fit.Unknown && (node.State == fit.Fits) != (len(refusals) == 0) {
		return "the states differ"
	}

	found, possible := sets.New[string](), sets.New[fit.Code]()
	for _, b := range node.Blockers {
		found.Insert(causeName(b.Code, b.Detail))
	}
	theirs := sets.New[string]()
	for _, refusal := range refusals {
		possible.Insert(codesOf(refusal.Plugin)...)
		for _, reason := range refusal.Reasons {
			cause := explain.Parse(reason)[0]
			name := causeName(fit.Code(cause.Code), cause.Detail)
			if strings.Contains(reason, "enough free storage") {
				name = string(fit.VolumeCapacity)
			}
			if theirs.Insert(name); !found.Has(name) && !isLeftUnchecked(pod, reason) {
				return "the model lacks " + name
			}
		}
	}
	for _, b := range node.Blockers {
		// The plugin for resources gives all its reasons, and the others only their first.
		isResource := b.Code == fit.InsufficientResource || b.Code == fit.TooManyPods
		if whole == nil && (!possible.Has(b.Code) || (isResource && !theirs.Has(causeName(b.Code, b.Detail)))) {
			return fmt.Sprintf("no plugin found %q", b)
		}
	}
	return ""
}

func causeName(code fit.Code, detail string) string {
	if code == fit.InsufficientResource {
		return string(code) + " " + detail
	}
	return string(code)
}

// isLeftUnchecked reports whether reason is one that the model answers with unknown, or that only repeats another plugin's.
func isLeftUnchecked(pod *v1.Pod, reason string) bool {
	return reason == "cannot fit resource" || (reason == "Insufficient example.com/fpga" && len(pod.Status.Conditions) == 0)
}

func codesOf(plugin string) []fit.Code {
	return map[string][]fit.Code{
		"NodeUnschedulable":    {fit.NodeUnschedulable},
		"TaintToleration":      {fit.UntoleratedTaint},
		"NodeAffinity":         {fit.NodeAffinity},
		"NodeDeclaredFeatures": {fit.NodeFeature},
		"NodePorts":            {fit.HostPort},
		"NodeResourcesFit":     {fit.InsufficientResource, fit.TooManyPods},
		"PodTopologySpread":    {fit.TopologySpread},
		"InterPodAffinity":     {fit.PodAffinity, fit.PodAntiAffinity},
		"VolumeRestrictions":   {fit.VolumeLimit},
		"NodeVolumeLimits":     {fit.VolumeLimit},
		"VolumeBinding":        {fit.VolumeUnbound, fit.VolumeTopology, fit.VolumeCapacity},
		"DynamicResources":     {fit.DeviceClaim},
		"VolumeZone":           {fit.VolumeTopology},
	}[plugin]
}

// Two names may be two schedulers, or two profiles of one, which do hold room for each other.
func TestNominationByAnotherSchedulerIsUnknown(t *testing.T) {
	nominated := podtest.Pod("nominated", podtest.Nominated, podtest.CPU("4"), func(p *v1.Pod) { p.Spec.SchedulerName = "volcano" })
	objects, pod := []runtime.Object{podtest.Node("node", "4", time.Now()), nominated}, podtest.Pod("pod", podtest.CPU("1"))
	scheduler, err := plugins.New(t.Context(), objects)
	require.NoError(t, err)
	feasible, err := scheduler.Feasible(t.Context(), pod)
	require.NoError(t, err)
	assert.Equal(t, 1, feasible)
	assert.Equal(t, fit.Unknown, clustergen.Model(objects...).Check(pod).State())
}
