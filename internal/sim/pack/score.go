package pack

import (
	"math"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/unschedwatch/unschedwatch/internal/kube/nodeset"
	"github.com/unschedwatch/unschedwatch/internal/kube/workload"
)

// The shares of a node's score that are left to chance. The scheduler's main score, [shareLeft], goes from 0 to 1.
const (
	// narrowNoise stands for its lesser scores, such as for balance and for images, and for its random choice among equals.
	narrowNoise = 0.15
	// usualNoise stands for its spreading of replicas too.
	usualNoise = 0.3
	// wideNoise stands for the scores that outweigh the main one, such as for a preferred affinity.
	wideNoise = 1.5
)

// The scheduler spreads replicas that have no constraints of their own as if they had two soft ones, with these maxSkews.
const defaultHostSkew, defaultZoneSkew, spreadWeight = 3, 5, 2

// scored is a bin that has room for a pod.
type scored struct {
	*bin
	score float64
}

// score fills in how much the scheduler would like each of some bins for a pod of c.
func (p *packer) score(sample []scored, c *class) {
	noise := usualNoise
	isKnown := p.siblings != nil && len(p.bins) <= allCompared && !hasPreferences(c.sample) && !slices.ContainsFunc(sample, isDisliked)
	switch {
	case isKnown:
		noise = narrowNoise
	case p.scoresWidely:
		noise = wideNoise
	}
	for i, b := range sample {
		sample[i].score = shareLeft(b.free, b.capacity, c.size) + noise*p.random.Float64()
		if p.oneByOne && b.position >= len(p.measured) {
			sample[i].score = -float64(b.position)
		}
	}
	if isKnown && isSpreadByDefault(c) {
		p.spread(sample, p.siblings(c.workload))
	}
}

// shareLeft is the scheduler's main score: the mean share of a node's cpu and memory that a pod would leave free.
func shareLeft(free, capacity, pod size) float64 {
	cpu := (free[cpuIndex] - pod[cpuIndex]) / max(1, capacity[cpuIndex])
	memory := (free[memoryIndex] - pod[memoryIndex]) / max(1, capacity[memoryIndex])
	return (cpu + memory) / 2
}

func hasPreferences(pod *v1.Pod) bool {
	isSoft := func(c v1.TopologySpreadConstraint) bool { return c.WhenUnsatisfiable == v1.ScheduleAnyway }
	a := pod.Spec.Affinity
	switch {
	case slices.ContainsFunc(pod.Spec.TopologySpreadConstraints, isSoft):
		return true
	case a == nil:
		return false
	default:
		return (a.NodeAffinity != nil && len(a.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution) > 0) ||
			(a.PodAffinity != nil && len(a.PodAffinity.PreferredDuringSchedulingIgnoredDuringExecution) > 0) ||
			(a.PodAntiAffinity != nil && len(a.PodAntiAffinity.PreferredDuringSchedulingIgnoredDuringExecution) > 0)
	}
}

func isDisliked(b scored) bool {
	return slices.ContainsFunc(b.node.Spec.Taints, func(t v1.Taint) bool { return t.Effect == v1.TaintEffectPreferNoSchedule })
}

func isSpreadByDefault(c *class) bool {
	return len(c.sample.Spec.TopologySpreadConstraints) == 0 &&
		slices.Contains([]string{workload.Deployment, workload.ReplicaSet, workload.StatefulSet}, c.workload.Kind)
}

// spread lowers the scores of the bins whose node or zone has replicas. onNode counts those.
func (p *packer) spread(sample []scored, onNode map[string]int) {
	inZone, zones := map[string]int{}, sets.New[string]()
	for name, count := range onNode {
		if b := p.binNamed(name); b != nil && nodeset.Zone(b.node) != "" {
			inZone[nodeset.Zone(b.node)] += count
		}
	}
	for _, b := range sample {
		zones.Insert(nodeset.Zone(b.node))
	}
	perHost, perZone := math.Log(float64(len(sample)+2)), math.Log(float64(len(zones)+2))
	crowding := func(b scored) float64 {
		return float64(onNode[b.name])*perHost + float64(inZone[nodeset.Zone(b.node)])*perZone + defaultHostSkew - 1 + defaultZoneSkew - 1
	}
	var most float64
	for _, b := range sample {
		most = max(most, crowding(b))
	}
	for i, b := range sample {
		sample[i].score -= spreadWeight * crowding(b) / most
	}
}
