package explain

import (
	"math"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unschedwatch/unschedwatch/internal/kube/needs"
	"github.com/unschedwatch/unschedwatch/internal/kube/workload"
)

// carry makes to spec the changes that lead from before to after. Those two are a pod, and have what admission
// has added to it, which spec may lack. It returns false if spec lacks something that is to change.
func carry(before, after, spec *v1.PodSpec) (isWhole bool) {
	carryTolerations(before, after, spec)
	carryAffinity(before, after, spec)
	if before.SchedulerName != after.SchedulerName {
		spec.SchedulerName = after.SchedulerName
	}
	if before.PriorityClassName != after.PriorityClassName {
		spec.PriorityClassName = after.PriorityClassName
		if spec.Priority != nil { // A template leaves these to admission.
			spec.Priority, spec.PreemptionPolicy = after.Priority, after.PreemptionPolicy
		}
	}
	carried := []bool{
		carrySelector(before, after, spec), carryNodeAffinity(before, after, spec), carrySpreads(before, after, spec),
		carryClaims(before, after, spec), carryContainers(before, after, spec),
	}
	return !slices.Contains(carried, false)
}

func differ[T any](a, b T) bool { return !equality.Semantic.DeepEqual(a, b) }

// lacking returns the items of from that other does not have.
func lacking[T any](from, other []T) []T {
	return slices.DeleteFunc(slices.Clone(from), func(item T) bool {
		return slices.ContainsFunc(other, func(candidate T) bool { return !differ(item, candidate) })
	})
}

func carryTolerations(before, after, spec *v1.PodSpec) {
	if differ(before.Tolerations, after.Tolerations) {
		kept := lacking(spec.Tolerations, lacking(before.Tolerations, after.Tolerations))
		spec.Tolerations = slices.Concat(kept, lacking(lacking(after.Tolerations, before.Tolerations), kept))
	}
}

func carrySelector(before, after, spec *v1.PodSpec) bool {
	for key, value := range before.NodeSelector {
		if kept, isKept := after.NodeSelector[key]; isKept && kept == value {
			continue
		}
		if stated, isStated := spec.NodeSelector[key]; !isStated || stated != value {
			return false
		}
		delete(spec.NodeSelector, key)
	}
	for key, value := range after.NodeSelector {
		if old, had := before.NodeSelector[key]; !had || old != value {
			put(&spec.NodeSelector, key, value)
		}
	}
	return true
}

func carryNodeAffinity(before, after, spec *v1.PodSpec) bool {
	termsOf := func(of *v1.PodSpec) []v1.NodeSelectorTerm { return needs.NodeTerms(&v1.Pod{Spec: *of}) }
	switch {
	case !differ(termsOf(before), termsOf(after)):
		return true
	case differ(termsOf(before), termsOf(spec)):
		return false
	}
	spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution = after.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	return true
}

// carryAffinity is for the rules about other pods. A trimmed pod lacks its preferred terms, so those are only added to.
func carryAffinity(before, after, spec *v1.PodSpec) {
	if differ(needs.AffinityTerms(before), needs.AffinityTerms(after)) && len(needs.AffinityTerms(spec)) > 0 {
		carryTerms(before.Affinity.PodAffinity, after.Affinity.PodAffinity, spec.Affinity.PodAffinity)
	}
	if differ(needs.AntiAffinityTerms(before), needs.AntiAffinityTerms(after)) && len(needs.AntiAffinityTerms(spec)) > 0 {
		carryTerms((*v1.PodAffinity)(before.Affinity.PodAntiAffinity), (*v1.PodAffinity)(after.Affinity.PodAntiAffinity), (*v1.PodAffinity)(spec.Affinity.PodAntiAffinity))
	}
}

func carryTerms(before, after, to *v1.PodAffinity) {
	to.RequiredDuringSchedulingIgnoredDuringExecution = nil
	for _, term := range after.RequiredDuringSchedulingIgnoredDuringExecution {
		to.RequiredDuringSchedulingIgnoredDuringExecution = append(to.RequiredDuringSchedulingIgnoredDuringExecution, asWritten(term))
	}
	for _, added := range lacking(after.PreferredDuringSchedulingIgnoredDuringExecution, before.PreferredDuringSchedulingIgnoredDuringExecution) {
		added.PodAffinityTerm = asWritten(added.PodAffinityTerm)
		to.PreferredDuringSchedulingIgnoredDuringExecution = append(to.PreferredDuringSchedulingIgnoredDuringExecution, added)
	}
}

// asWritten takes out of a term's selector what the API server has merged into it.
func asWritten(term v1.PodAffinityTerm) v1.PodAffinityTerm {
	if term.LabelSelector == nil {
		return term
	}
	term.LabelSelector = term.LabelSelector.DeepCopy()
	term.LabelSelector.MatchExpressions = slices.DeleteFunc(term.LabelSelector.MatchExpressions, func(r metav1.LabelSelectorRequirement) bool {
		return slices.Contains(term.MatchLabelKeys, r.Key) || slices.Contains(term.MismatchLabelKeys, r.Key)
	})
	return term
}

// carrySpreads keeps each constraint's own selector, since no fix changes that and the API server may.
func carrySpreads(before, after, spec *v1.PodSpec) bool {
	for i, changed := range after.TopologySpreadConstraints {
		old := before.TopologySpreadConstraints[i]
		if !differ(old, changed) {
			continue
		}
		at := slices.IndexFunc(spec.TopologySpreadConstraints, func(c v1.TopologySpreadConstraint) bool {
			return c.TopologyKey == old.TopologyKey && c.WhenUnsatisfiable == old.WhenUnsatisfiable
		})
		if at < 0 {
			return false
		}
		changed.LabelSelector = spec.TopologySpreadConstraints[at].LabelSelector
		spec.TopologySpreadConstraints[at] = changed
	}
	return true
}

func carryClaims(before, after, spec *v1.PodSpec) bool {
	for _, changed := range lacking(after.Volumes, before.Volumes) {
		at := slices.IndexFunc(spec.Volumes, func(v v1.Volume) bool { return v.Name == changed.Name && differ(v, changed) })
		if at < 0 {
			return false
		}
		spec.Volumes[at] = changed
	}
	return true
}

func carryContainers(before, after, spec *v1.PodSpec) bool {
	if differ(before.Resources, after.Resources) {
		if spec.Resources == nil {
			return false
		}
		carryResources(*before.Resources, *after.Resources, spec.Resources)
	}
	for _, changed := range workload.Containers(after) {
		old, stated := workload.Container(before, changed.Name), workload.Container(spec, changed.Name)
		if !differ(old, changed) {
			continue
		}
		if stated == nil { // A webhook has added it.
			return false
		}
		carryResources(old.Resources, changed.Resources, &stated.Resources)
		for _, dropped := range lacking(old.Ports, changed.Ports) {
			dropHostPort(dropped.HostPort)(spec)
		}
	}
	return true
}

// carryResources has a limit follow its request where the two must be equal, or were mistyped alike.
func carryResources(before, after v1.ResourceRequirements, to *v1.ResourceRequirements) {
	for name := range before.Requests {
		if !isListed(after.Requests, name) {
			delete(to.Requests, name)
			delete(to.Limits, name)
		}
	}
	for name, amount := range after.Requests {
		old := before.Requests[name]
		if old.Equal(amount) {
			continue
		}
		if limit, isLimited := to.Limits[name]; isLimited && isSlip(old, amount) && !isDevice(name) {
			to.Limits[name] = scaledLike(limit, old, amount)
		}
		if isDevice(name) {
			put(&to.Limits, name, amount)
		}
		put(&to.Requests, name, amount)
	}
	for name, amount := range after.Limits {
		if !before.Limits[name].Equal(amount) {
			put(&to.Limits, name, amount)
		}
	}
}

// isSlip reports whether one amount is the other in a larger unit.
func isSlip(written, intended resource.Quantity) bool {
	ratio := math.Round(written.AsApproximateFloat64() / intended.AsApproximateFloat64())
	return ratio == 1000 || ratio == 1024
}

// scaledLike returns a limit in the unit that its request was corrected to. It was at least that request, so it has the same slip.
func scaledLike(limit, written, intended resource.Quantity) resource.Quantity {
	ratio := math.Round(written.AsApproximateFloat64() / intended.AsApproximateFloat64())
	return *resource.NewMilliQuantity(int64(math.Round(limit.AsApproximateFloat64()*1000/ratio)), intended.Format)
}
