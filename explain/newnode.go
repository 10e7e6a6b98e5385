package explain

import (
	"cmp"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/base/units"
	"github.com/unschedwatch/unschedwatch/internal/kube/needs"
	"github.com/unschedwatch/unschedwatch/internal/kube/nodeset"
)

func onNewNode(view *clusterView, t trial, kind *newKind) trial {
	like := kind.Nodes[0]
	t = t.at(view.newNodeModels().modelFor(t.pod, kind), kind.name, like)
	t.addition, t.like = &step{action: AddNode, cost: costAddNode, text: "add a node like " + nodeset.DescribeKind(like), means: byNode}, like.Name
	// Where the model cannot tell which zone would do, naming a kind would be a guess.
	switch {
	case view.hasUnreadVolume(t.pod):
		t.addition, t.like = new(newStep(AddNode, costAddNode, "add a node in the zone of its volumes, unless they are local ones")), ""
	case !view.knows(fit.Pods) && caresForZones(&t.pod.Spec):
		t.addition, t.like = new(newStep(AddNode, costNewKind, "add a node in a domain that its spread and its pod affinity allow")), ""
	}
	return t
}

func (view *clusterView) hasUnreadVolume(pod *v1.Pod) bool {
	return slices.ContainsFunc(view.claimsOf(pod), func(u claimUse) bool {
		if u.Claim == nil {
			return !view.knows(fit.PersistentVolumeClaims)
		}
		return u.Claim.Spec.VolumeName != "" && u.Volume == nil && !view.knows(fit.PersistentVolumes)
	})
}

// caresForZones reports whether other pods can rule out more than their own node.
func caresForZones(spec *v1.PodSpec) bool {
	isWide := func(term v1.PodAffinityTerm) bool { return term.TopologyKey != v1.LabelHostname }
	return len(needs.AffinityTerms(spec)) > 0 || slices.ContainsFunc(needs.AntiAffinityTerms(spec), isWide) ||
		slices.ContainsFunc(topologyKeys(spec, fit.TopologySpread), func(key *string) bool { return *key != v1.LabelHostname })
}

// offerNewNode offers a new node on which t needs no further step, if some kind has one.
func offerNewNode(facts *podFacts, rep *report, fixes *fixList, t trial) (offered bool) {
	if rep.newNode.isRuledOut() && len(t.steps) == 0 {
		return false
	}
	try := func(kind *newKind) bool {
		candidate := onNewNode(facts.view, t, kind)
		answer := candidate.runFilters()
		if answer.State == fit.Blocked {
			return false
		}
		fixes.add(candidate.proposal(answer.State))
		if len(t.steps) == 0 {
			rep.newNode.kindFits = answer.State == fit.Fits || isSureToFit(facts, candidate)
		}
		return true
	}

	// The commonest kind among the pod's eligible nodes nearly always does, and spares a full check.
	models := facts.view.newNodeModels()
	if i := slices.IndexFunc(models.kinds, func(k *newKind) bool { return k.isHealthy && facts.isEligible(k.Nodes[0]) && isPlain(k.Nodes[0]) }); i >= 0 && try(models.kinds[i]) {
		return true
	}
	result := t.at(models.withAll, "", nil).check()
	var kinds []*newKind
	for _, node := range slices.AppendSeq(slices.Collect(result.Nodes(fit.Fits)), result.Nodes(fit.Unknown)) {
		if kind := models.kindOf[node.Name]; kind.name == node.Name {
			kinds = append(kinds, kind)
		}
	}
	slices.SortStableFunc(kinds, func(a, b *newKind) int {
		return cmp.Compare(nodeset.Specialness(a.Nodes[0]), nodeset.Specialness(b.Nodes[0]))
	})
	return slices.ContainsFunc(kinds[:min(len(kinds), maxExamined)], try)
}

func isPlain(node *v1.Node) bool { return nodeset.Specialness(node) == 0 }

// isSureToFit reports whether a new node takes the pod, though the model lacks
// something. An empty node is under any limit on volumes. And where the running pods
// were not read, the DaemonSets among them are taken to need half a node at most.
func isSureToFit(facts *podFacts, candidate trial) bool {
	if slices.ContainsFunc(facts.clauses, func(c clause) bool { return c.Code == VolumeLimit || c.Code == VolumeCapacity }) {
		return false
	}
	assumed := candidate.cluster.Clone()
	assumed.MarkComplete(fit.CSIDrivers, fit.CSINodes, fit.VolumeAttachments, fit.StorageClasses)
	if !facts.view.knows(fit.Pods) {
		if facts.dependsOnOtherPods() || !leavesHalf(candidate.pod, candidate.origin) {
			return false
		}
		assumed.MarkComplete(fit.Pods)
	}
	answer, _ := assumed.Check(candidate.pod).Node(candidate.node)
	return answer.State == fit.Fits
}

func (f *podFacts) dependsOnOtherPods() bool {
	spec := &f.pod.Spec
	isAboutPods := func(c clause) bool { return c.Code == PodAffinity || c.Code == PodAntiAffinity || c.Code == HostPort }
	return len(needs.HardSpreads(spec))+len(needs.AffinityTerms(spec))+len(needs.AntiAffinityTerms(spec))+len(needs.HostPorts(spec)) > 0 || slices.ContainsFunc(f.clauses, isAboutPods)
}

func leavesHalf(pod *v1.Pod, node *v1.Node) bool {
	requests := needs.Requests(pod)
	return !slices.ContainsFunc([]v1.ResourceName{v1.ResourceCPU, v1.ResourceMemory, v1.ResourceEphemeralStorage}, func(name v1.ResourceName) bool {
		left := units.Minus(node.Status.Allocatable[name], requests[name])
		return left.Cmp(requests[name]) < 0
	})
}

// newNodeCandidates returns base on the new nodes that come nearest to taking it: one like the
// closest node, and one like the largest in each resource that the closest lacks.
func newNodeCandidates(facts *podFacts, base trial, closest fit.NodeResult) []trial {
	if len(pinsOf(base.pod)) > 0 {
		return nil
	}
	origins := []*v1.Node{facts.view.byName[closest.Name]}
	for _, b := range closest.Blockers {
		if b.Code == fit.InsufficientResource {
			origins = append(origins, facts.supplyOf(v1.ResourceName(b.Detail)).largest)
		}
	}
	var candidates []trial
	for _, origin := range origins {
		kind := facts.view.newNodeModels().kindOf[origin.Name]
		if kind.isHealthy && len(candidates) < maxCandidates && !slices.ContainsFunc(candidates, func(t trial) bool { return t.node == kind.name }) {
			candidates = append(candidates, onNewNode(facts.view, base, kind))
		}
	}
	return candidates
}
