package explain

import (
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/base/units"
	"github.com/unschedwatch/unschedwatch/internal/kube/needs"
	"github.com/unschedwatch/unschedwatch/internal/kube/workload"
	"github.com/unschedwatch/unschedwatch/internal/sim"
)

// isMutual reports whether the pod behind b, whose anti-affinity refuses this pod,
// is also one that this pod's own anti-affinity avoids.
func isMutual(t trial, b fit.Blocker) bool {
	return slices.ContainsFunc(t.runFilters().Blockers, func(other fit.Blocker) bool {
		return other.Code == fit.PodAntiAffinity && other.Subject.Pod == b.Subject.Pod && termIndex(other) >= 0
	})
}

func describeAntiAffinity(facts *podFacts, rep *report, t trial, b fit.Blocker) {
	holder, ok := facts.view.holderOf(b)
	if !ok {
		rep.newNode.ruleOut()
		rep.found(PodAntiAffinity, "", b.Detail)
		return
	}
	i := termIndex(b)
	if i < 0 && isMutual(t, b) {
		return // The blocker for the pod's own term says it.
	}
	if i < 0 {
		rep.found(PodAntiAffinity, "", fmt.Sprintf("it is kept off %s by the anti-affinity of %s", t.origin.Name, facts.describeHolder(holder)))
		return
	}
	key := needs.AntiAffinityTerms(&t.pod.Spec)[i].TopologyKey
	domains := sets.New[string]()
	for _, node := range facts.eligible {
		domains.Insert(node.Labels[key])
	}
	if own := facts.runningPods()[workload.Revision(facts.pod.Labels)]; facts.isSameRevision(holder) && own != nil && own.count >= domains.Len() {
		rep.found(PodAntiAffinity, key, fmt.Sprintf("it has at least %s, and its anti-affinity allows one for each %s, of which its nodes have %d",
			units.Count(own.count+len(facts.group.Pods), "replica"), key, domains.Len()))
		return
	}
	rep.found(PodAntiAffinity, key, fmt.Sprintf("its anti-affinity keeps it from %s=%s, which has %s", key, t.origin.Labels[key], facts.describeHolder(holder)))
}

func antiAffinityRemedies(facts *podFacts, t trial, b fit.Blocker) []trial {
	if b.Subject.Pod.Name == "" {
		return []trial{t.waiving(b).with(ChangePodAffinity, costTypo, "correct the invalid term of its anti-affinity")}
	}
	holder, ok := facts.view.holderOf(b)
	if !ok || t.isOnNewNode() {
		return nil
	}
	trials := holderRemedies(facts, t, b)
	switch i := termIndex(b); {
	case i >= 0:
		key := needs.AntiAffinityTerms(&t.pod.Spec)[i].TopologyKey
		relaxed := t.editing(func(spec *v1.PodSpec) {
			rules := spec.Affinity.PodAntiAffinity
			rules.PreferredDuringSchedulingIgnoredDuringExecution = append(rules.PreferredDuringSchedulingIgnoredDuringExecution, preferred(needs.AntiAffinityTerms(spec)[i]))
			rules.RequiredDuringSchedulingIgnoredDuringExecution = slices.Delete(needs.AntiAffinityTerms(spec), i, i+1)
		})
		trials = append(trials, relaxed.with(ChangePodAffinity, costRelax, "make its anti-affinity for "+key+" preferred and not required"))
	case facts.isSibling(holder) && t.has(ChangePodAffinity):
		// The running replicas keep the old rule, and repel the new pod in their turn.
		replaced := t.removing(holder)
		if facts.target.stored == nil { // Otherwise the simulator finds whether the rollout removes them.
			replaced = replaced.waiving(b).with(ChangeRollout, costTypo, "replace "+facts.nameOf(holder)+", whose old rule would still repel it")
		}
		trials = append(trials, replaced)
	case !facts.isSibling(holder):
		owner := workloadAt(sim.KeyOf(holder)).String()
		if holder.OwnerKind == "" {
			owner = facts.nameOf(holder)
		}
		trials = append(trials, t.waiving(b).with(ChangePodAffinity, costElsewhere, "narrow the anti-affinity of "+owner+", or change the labels that it selects on this pod"))
	}
	return trials
}

func preferred(term v1.PodAffinityTerm) v1.WeightedPodAffinityTerm {
	const heaviest = 100
	return v1.WeightedPodAffinityTerm{Weight: heaviest, PodAffinityTerm: term}
}
