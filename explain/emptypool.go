package explain

import (
	"fmt"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/kube/needs"
	"github.com/unschedwatch/unschedwatch/internal/sim/fleet"
)

// This file treats a NodePool that has no nodes as a place for a pod. No
// fix for one is verified, since only a node shows what the pool can make.

// poolThatDeclares returns a NodePool which says outright that its nodes can meet a requirement, or nil.
func (view *clusterView) poolThatDeclares(r requirement) *fleet.Pool {
	pools := view.fleet.Pools()
	if i := slices.IndexFunc(pools, func(p *fleet.Pool) bool { return !r.isField && p.Declares(r.NodeSelectorRequirement) }); i >= 0 {
		return pools[i]
	}
	return nil
}

// correctTowardsPool offers to correct a requirement that nearly names a label of some NodePool. It returns a nil pool if there is none.
func correctTowardsPool(facts *podFacts, fixes *fixList, t trial, r requirement) (intended requirement, pool *fleet.Pool) {
	valuesOf := map[string][]string{}
	for _, p := range facts.view.fleet.Pools() {
		for _, own := range p.Requirements() {
			if own.Operator == v1.NodeSelectorOpIn {
				valuesOf[own.Key] = append(valuesOf[own.Key], own.Values...)
			}
		}
	}
	intended, isNear := r.corrected(maps.Keys(valuesOf), func(key string) []string { return valuesOf[key] })
	if pool = facts.view.poolThatDeclares(intended); !isNear || pool == nil {
		return r, nil
	}
	t = t.editing(r.replace(&intended)).with(ChangeSelector, costTypo, fmt.Sprintf("change %s to %s in the %s", r, intended, facts.target.placeOf(t.pod, r)))
	fixes.add(toleratingPool(t, pool, costCompletion).proposal(fit.Unknown))
	return intended, pool
}

func toleratingPool(t trial, pool *fleet.Pool, c cost) trial {
	for _, taint := range needs.Of(t.pod).Untolerated(pool.Sample()) {
		tolerated := t.editing(func(spec *v1.PodSpec) { spec.Tolerations = append(spec.Tolerations, tolerationOf(taint)) })
		t = tolerated.with(AddToleration, c, "add the toleration "+describeToleration(tolerationOf(taint)))
		c = costCompletion
	}
	return t
}

// offerEmptyPool is for a pod that Karpenter adds no node for, and that only taints keep from a pool which has no such nodes.
func offerEmptyPool(facts *podFacts, rep *report, fixes *fixList) {
	if len(facts.view.fleet.Pools()) == 0 || len(facts.result.OnAnyNewNode()) > 0 {
		return
	}
	matches := facts.view.fleet.Matches(facts.pod)
	hasOwnPool := len(matches) > 0 && matches[0].IsWhole()
	for _, m := range matches {
		hasNodes := func(node *v1.Node) bool { // Those from before the pool was tainted do not count.
			return facts.view.fleet.PoolOf(node) == m.Pool && len(needs.Of(facts.pod).Untolerated(node)) > 0
		}
		if m.IsWhole() || len(m.Unmet) > 0 || slices.ContainsFunc(facts.view.nodes, hasNodes) {
			continue
		}
		switch taint := m.Untolerated[0]; {
		case seemsToHaveItsDevice(facts.pod, m.Pool.Sample()), !hasOwnPool && asksForPool(facts.pod, m.Pool):
			text := fmt.Sprintf("it does not tolerate the taint %s of %s, which has no node with it yet, and which it would otherwise use", taint.ToString(), m.Pool)
			rep.foundFirst(UntoleratedTaint, taint.Key, text)
			rep.newNode.ruleOutSameKind()
			fixes.add(toleratingPool(facts.newTrial(), m.Pool, costToleration).proposal(fit.Unknown))
			return
		case !hasOwnPool:
			fixes.add(toleratingPool(facts.newTrial(), m.Pool, costElsewhere).proposal(fit.Unknown))
		}
	}
}

func seemsToHaveItsDevice(pod *v1.Pod, node *v1.Node) bool {
	return slices.ContainsFunc(needs.ExtendedResources(pod), func(name v1.ResourceName) bool { return seemsToHave(node, name) })
}

// asksForPool reports whether a pod asks for a label that a pool declares, other than one that most pools have.
func asksForPool(pod *v1.Pod, pool *fleet.Pool) bool {
	return slices.ContainsFunc(requirementsOf(pod)[0], func(r requirement) bool { return r.picksPool() && pool.Declares(r.NodeSelectorRequirement) })
}

// isForPool reports whether a toleration matches a taint of some NodePool.
func (view *clusterView) isForPool(toleration v1.Toleration) bool {
	return slices.ContainsFunc(view.fleet.Pools(), func(p *fleet.Pool) bool {
		return slices.ContainsFunc(p.Sample().Spec.Taints, func(taint v1.Taint) bool { return needs.Matches(toleration, taint) })
	})
}
