package explain

import (
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/kube/needs"
)

// examine returns the answers for the closest of the eligible nodes,
// and for some of those that are out of use, which rank behind all full ones. It leaves out those that are withdrawn.
func examine(facts *podFacts, result *fit.Result) []fit.NodeResult {
	examined := result.Closest(min(maxExamined, len(facts.eligible)))
	examined = slices.DeleteFunc(examined, func(r fit.NodeResult) bool { return facts.view.withdrawn.Has(r.Name) })
	for _, node := range facts.view.unavailable {
		isListed := func(r fit.NodeResult) bool { return r.Name == node.Name }
		if len(examined) < 2*maxExamined && facts.isEligible(node) && !slices.ContainsFunc(examined, isListed) {
			answer, _ := result.Node(node.Name)
			examined = append(examined, answer)
		}
	}
	return examined
}

// isNoBetter reports whether r has every sort of blocker that other has.
func isNoBetter(r, other fit.NodeResult) bool {
	return !slices.ContainsFunc(other.Blockers, func(a fit.Blocker) bool {
		return !slices.ContainsFunc(r.Blockers, func(b fit.Blocker) bool { return isSameSort(a, b) })
	})
}

func isSameSort(a, b fit.Blocker) bool {
	isNamed := a.Code == fit.InsufficientResource || a.Code == fit.UntoleratedTaint
	return a.Code == b.Code && a.Subject.Fault == b.Subject.Fault && (!isNamed || a.Detail == b.Detail)
}

// candidatesElsewhere is for a pod whose eligible nodes lack its volume, device or partner. It
// returns the closest node that has them, among those that the pod keeps itself from.
func candidatesElsewhere(view *clusterView, base trial, closest fit.NodeResult) []trial {
	lacks := slices.DeleteFunc(slices.Clone(closest.Blockers), func(b fit.Blocker) bool {
		return b.Code != fit.VolumeTopology && b.Code != fit.PodAffinity && !lacksSupply(b) && !lacksResource(view.byName[closest.Name], b)
	})
	if len(lacks) == 0 || len(pinsOf(base.pod)) > 0 {
		return nil
	}
	return candidatesWithout(view, base, lacks...)
}

// candidatesWithout returns base on the closest nodes that have none of some blockers, whatever their labels and taints.
func candidatesWithout(view *clusterView, base trial, lacks ...fit.Blocker) (candidates []trial) {
	unbound := base.editing(func(spec *v1.PodSpec) {
		spec.NodeSelector, spec.Tolerations = nil, []v1.Toleration{{Operator: v1.TolerationOpExists}}
		if spec.Affinity != nil {
			spec.Affinity.NodeAffinity = nil
		}
	})
	for _, r := range unbound.check().Closest(maxCandidates) {
		isLacking := slices.ContainsFunc(r.Blockers, func(b fit.Blocker) bool {
			return slices.ContainsFunc(lacks, func(own fit.Blocker) bool { return isSameSort(own, b) || (own.Code == b.Code && lacksSupply(b)) })
		})
		if node := view.byName[r.Name]; !isLacking && node != nil {
			candidates = append(candidates, base.on(node))
		}
	}
	return candidates
}

// lacksSupply reports whether b is for devices or storage that its node would not have even if it were empty.
func lacksSupply(b fit.Blocker) bool {
	return b.Subject.Fault == fit.NotPublished || b.Subject.Fault == fit.NoMatch || b.Subject.Fault == fit.TooLarge
}

// candidatesWithSupply returns t on the closest nodes that have the devices or the storage which b is for.
func candidatesWithSupply(view *clusterView, t trial, b fit.Blocker) []trial {
	if !lacksSupply(b) {
		return nil
	}
	return candidatesWithout(view, t, b)
}

// describeSupplyElsewhere names a node that has what b is for, and says what keeps the pod from it. It returns "" if there is none.
func describeSupplyElsewhere(view *clusterView, t trial, b fit.Blocker) string {
	asks := needs.Of(t.pod)
	for _, candidate := range candidatesWithSupply(view, t, b) {
		switch untolerated := asks.Untolerated(candidate.origin); {
		case !asks.Selects(candidate.origin):
			return "; " + candidate.node + " has what it asks for, but the pod does not select that node"
		case len(untolerated) > 0:
			return "; " + candidate.node + " has what it asks for, but the pod does not tolerate its taint " + untolerated[0].ToString()
		}
	}
	return ""
}

// noteSupplyBehindTaints says why the nodes that a pod does tolerate are not among its eligible ones, if that is for their devices or storage.
func noteSupplyBehindTaints(facts *podFacts, rep *report, t trial) {
	if !rep.hasCause(UntoleratedTaint) {
		return
	}
	asks := needs.Of(t.pod)
	i := slices.IndexFunc(facts.view.nodes, asks.MayUse)
	if i < 0 {
		return
	}
	for _, b := range t.on(facts.view.nodes[i]).runFilters().Blockers {
		if lacksSupply(b) && !rep.hasCause(Code(b.Code)) {
			rep.note("the nodes that it tolerates will not do: on " + facts.view.nodes[i].Name + ", " + b.Detail)
		}
	}
}
