package fleet

import (
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/unschedwatch/unschedwatch/internal/kube/needs"
)

// Karpenter spreads pods over the domains that any of its pools allows, where the scheduler counts only those that have a node.
// So a domain that only another pool can reach stays empty, and stops the pod's own pools once they are maxSkew ahead of it.

// skewAgainst returns nil unless a spread keeps Karpenter from adding any node for a pod, as its siblings are placed now.
func (f *Fleet) skewAgainst(pod *v1.Pod) *Obstacle {
	spreads := needs.HardSpreads(&pod.Spec)
	if len(f.pools) == 0 || len(spreads) == 0 {
		return nil
	}
	if o, isKnown := f.skews[pod]; isKnown {
		return o
	}
	var o *Obstacle
	for _, i := range spreads {
		if o = f.skewOf(pod, pod.Spec.TopologySpreadConstraints[i]); o != nil {
			break
		}
	}
	f.skews[pod] = o
	return o
}

func (f *Fleet) skewOf(pod *v1.Pod, spread v1.TopologySpreadConstraint) *Obstacle {
	key := spread.TopologyKey
	own, others, pool := f.domainsFor(pod, spread)
	if pool == nil || len(others) == 0 {
		return nil
	}
	counts := f.siblingsBy(pod, spread)
	emptiest := func(domains sets.Set[string]) string {
		return slices.MinFunc(sets.List(domains), func(a, b string) int { return counts[a] - counts[b] })
	}
	behind := emptiest(others)
	if counts[emptiest(own)]+1-counts[behind] <= int(spread.MaxSkew) {
		return nil
	}
	return &Obstacle{
		Trouble: Skewed, Text: fmt.Sprintf("it spreads the pods over %s=%s too, which %s does not allow, and the others are already maxSkew ahead of that", key, behind, pool),
		Remedy: fmt.Sprintf("widen the requirement %s of %s to allow %s, or rule that out in the pods' node affinity", key, pool, behind),
	}
}

// domainsFor returns the domains that a pod's own pools can reach, the further ones that Karpenter
// counts for it, and the first of those pools. That is nil unless each of them lists its domains.
func (f *Fleet) domainsFor(pod *v1.Pod, spread v1.TopologySpreadConstraint) (own, others sets.Set[string], first *Pool) {
	key, alternatives := spread.TopologyKey, f.askedBy(pod)
	isAskedFor := func(value string) bool {
		return slices.ContainsFunc(alternatives, func(asked []Unmet) bool {
			return !slices.ContainsFunc(asked, func(u Unmet) bool { return currentKey(u.Asked.Key) == currentKey(key) && !allowsValue(u.Asked, value) })
		})
	}
	honorsTaints := ptr.Deref(spread.NodeTaintsPolicy, v1.NodeInclusionPolicyIgnore) == v1.NodeInclusionPolicyHonor
	own, others = sets.New[string](), sets.New[string]()
	for _, m := range f.Matches(pod) {
		values := slices.DeleteFunc(m.Pool.valuesOf(key), func(value string) bool { return !isAskedFor(value) })
		switch {
		case m.IsWhole() && len(values) == 0:
			return nil, nil, nil
		case m.IsWhole():
			if own.Insert(values...); first == nil {
				first = m.Pool
			}
		case !honorsTaints || len(m.Untolerated) == 0:
			others.Insert(values...)
		}
	}
	return own, others.Difference(own), first
}

// valuesOf returns those that the pool lists for a label.
func (p *Pool) valuesOf(key string) (values []string) {
	for _, r := range p.requirementsOn(key) {
		if r.Operator == v1.NodeSelectorOpIn {
			values = append(values, r.Values...)
		}
	}
	return slices.DeleteFunc(values, func(value string) bool {
		return !p.Declares(requirement{Key: key, Operator: v1.NodeSelectorOpIn, Values: []string{value}})
	})
}

// siblingsBy counts the running pods that a spread selects, by domain.
func (f *Fleet) siblingsBy(pod *v1.Pod, spread v1.TopologySpreadConstraint) map[string]int {
	selector, err := metav1.LabelSelectorAsSelector(spread.LabelSelector)
	if err != nil {
		return nil
	}
	domainOf, counts := map[string]string{}, map[string]int{}
	for _, node := range f.world.Cluster().Nodes() {
		domainOf[node.Name] = node.Labels[spread.TopologyKey]
	}
	for o := range f.world.Cluster().PodsIn(pod.Namespace) {
		isOtherRevision := slices.ContainsFunc(spread.MatchLabelKeys, func(key string) bool { return o.Labels[key] != pod.Labels[key] })
		if !o.Terminating && !o.Nominated && !isOtherRevision && selector.Matches(labels.Set(o.Labels)) {
			counts[domainOf[o.Node]]++
		}
	}
	return counts
}
