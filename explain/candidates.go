package explain

import (
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/unschedwatch/unschedwatch/fit"
)

// examine returns the answers for the closest of the eligible nodes,
// and for some of those that are out of use, which rank behind all full ones.
func examine(facts *podFacts, result *fit.Result) []fit.NodeResult {
	examined := result.Closest(min(maxExamined, len(facts.eligible)))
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
	return a.Code == b.Code && (!isNamed || a.Detail == b.Detail)
}

// candidatesElsewhere is for a pod whose eligible nodes lack its volume, device or partner. It
// returns the closest node that has them, among those that the pod keeps itself from.
func candidatesElsewhere(view *clusterView, base trial, closest fit.NodeResult) []trial {
	isLack := func(b fit.Blocker) bool {
		return b.Code == fit.VolumeTopology || b.Code == fit.PodAffinity || lacksResource(view.byName[closest.Name], b)
	}
	if !slices.ContainsFunc(closest.Blockers, isLack) || len(pinsOf(base.pod)) > 0 {
		return nil
	}
	unbound := base.editing(func(spec *v1.PodSpec) {
		spec.NodeSelector, spec.Tolerations = nil, []v1.Toleration{{Operator: v1.TolerationOpExists}}
		if spec.Affinity != nil {
			spec.Affinity.NodeAffinity = nil
		}
	})
	var candidates []trial
	for _, r := range unbound.check().Closest(maxCandidates) {
		isLacking := slices.ContainsFunc(r.Blockers, func(b fit.Blocker) bool {
			return slices.ContainsFunc(closest.Blockers, func(own fit.Blocker) bool { return isLack(own) && isSameSort(own, b) })
		})
		if !isLacking {
			candidates = append(candidates, base.on(view.byName[r.Name]))
		}
	}
	return candidates
}
