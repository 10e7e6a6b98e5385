package explain

import (
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/base/units"
	"github.com/unschedwatch/unschedwatch/internal/kube/needs"
)

// isMutual reports whether the pod behind b, whose anti-affinity refuses this pod,
// is also one that this pod's own anti-affinity avoids.
func isMutual(t trial, b fit.Blocker) bool {
	return slices.ContainsFunc(t.judge().Blockers, func(other fit.Blocker) bool {
		return other.Code == fit.PodAntiAffinity && other.Subject.Pod == b.Subject.Pod && termIndex(other) >= 0
	})
}

func describeAntiAffinity(d *diagnosis, t trial, b fit.Blocker) {
	holder, ok := d.holderOf(b)
	if !ok {
		d.ruleOutNewNode()
		d.found(PodAntiAffinity, "", b.Detail)
		return
	}
	i := termIndex(b)
	if i < 0 && isMutual(t, b) {
		return // The blocker for the pod's own term says it.
	}
	if i < 0 {
		d.found(PodAntiAffinity, "", fmt.Sprintf("it is kept off %s by the anti-affinity of %s", t.origin.Name, d.describeHolder(holder)))
		return
	}
	key := needs.AntiAffinityTerms(&t.pod.Spec)[i].TopologyKey
	domains := sets.New[string]()
	for _, node := range d.meant {
		domains.Insert(node.Labels[key])
	}
	if own := d.runningPods()[revisionIn(d.pod.Labels)]; d.isSameRevision(holder) && own != nil && own.count >= domains.Len() {
		d.found(PodAntiAffinity, key, fmt.Sprintf("it has at least %s, and its anti-affinity allows one for each %s, of which its nodes have %d",
			units.Count(own.count+len(d.group.Pods), "replica"), key, domains.Len()))
		return
	}
	d.found(PodAntiAffinity, key, fmt.Sprintf("its anti-affinity keeps it from %s=%s, which has %s", key, t.origin.Labels[key], d.describeHolder(holder)))
}

func antiAffinityRemedies(d *diagnosis, t trial, b fit.Blocker) []trial {
	if b.Subject.Pod.Name == "" {
		return []trial{t.waiving(b).with(ChangePodAffinity, costSlip, "correct the invalid term of its anti-affinity")}
	}
	holder, ok := d.holderOf(b)
	if !ok || t.isOnNewNode() {
		return nil
	}
	trials := d.holderRemedies(t, b)
	if d.isSameRevision(holder) {
		d.offerFewerReplicas()
	}
	switch i := termIndex(b); {
	case i >= 0:
		key := needs.AntiAffinityTerms(&t.pod.Spec)[i].TopologyKey
		relaxed := t.editing(func(spec *v1.PodSpec) {
			rules := spec.Affinity.PodAntiAffinity
			rules.PreferredDuringSchedulingIgnoredDuringExecution = append(rules.PreferredDuringSchedulingIgnoredDuringExecution, preferred(needs.AntiAffinityTerms(spec)[i]))
			rules.RequiredDuringSchedulingIgnoredDuringExecution = slices.Delete(needs.AntiAffinityTerms(spec), i, i+1)
		})
		trials = append(trials, relaxed.with(ChangePodAffinity, costRelax, "make its anti-affinity for "+key+" preferred and not required"))
	case d.isSibling(holder) && t.has(ChangePodAffinity):
		// The running replicas keep the old rule, and repel the new pod in their turn.
		trials = append(trials, t.removing(holder).with(ChangeRollout, costSlip, "replace "+d.nameOf(holder)+", whose old rule would still repel it"))
	case !d.isSibling(holder):
		owner := workloadOwning(holder.OwnerKind, holder.OwnerName, holder.Labels).String()
		if holder.OwnerKind == "" {
			owner = d.nameOf(holder)
		}
		trials = append(trials, t.waiving(b).with(ChangePodAffinity, costElsewhere, "narrow the anti-affinity of "+owner+", or change the labels that it selects on this pod"))
	}
	return trials
}

func preferred(term v1.PodAffinityTerm) v1.WeightedPodAffinityTerm {
	const heaviest = 100
	return v1.WeightedPodAffinityTerm{Weight: heaviest, PodAffinityTerm: term}
}
