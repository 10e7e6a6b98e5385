package explain

import (
	"cmp"
	"errors"
	"slices"
	"sort"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/unschedwatch/unschedwatch/internal/sim"
	"github.com/unschedwatch/unschedwatch/internal/sim/admission"
)

// maxNextFixes is how many proposals are tried for a pod that an earlier one leaves stuck.
const maxNextFixes = 2

// extend returns the first extension that does better than an attempt, or false and that attempt. The gentlest come first.
func (c *completer) extend(a attempt, mayAddNodes bool) (attempt, bool) {
	extensions := []func(attempt) (attempt, bool){c.withinBounds, c.onAlikeNodes, c.withDeeperCuts}
	if mayAddNodes {
		extensions = append(extensions, c.withOwnKind, c.withAnyKind)
	}
	if !a.onlyAddsNode() { // That one is to say what nodes alone achieve.
		extensions = append(extensions, c.withNextFix)
	}
	for _, extension := range extensions {
		if next, ok := extension(a); ok && next.isBetterThan(a) {
			return next, true
		}
	}
	return a, false
}

// withinBounds is for a pod that a LimitRange refuses.
func (c *completer) withinBounds(a attempt) (attempt, bool) {
	bound, isBound := errors.AsType[*admission.BoundError](a.outcome.Refusal)
	if !isBound {
		return a, false
	}
	p, ok := c.boundProposal(bound)
	if !ok {
		return a, false
	}
	return c.settle(a.then(p), a.kinds)
}

// onAlikeNodes repairs all of the nodes that have the fault of the one that was tried.
func (c *completer) onAlikeNodes(a attempt) (attempt, bool) {
	i := slices.IndexFunc(a.steps, func(s step) bool { return s.repaired != nil })
	if i < 0 || len(a.steps[i].repaired.alike) == 0 {
		return a, false
	}
	all := a.steps[i].repaired.widened(a.outcome.Wanted)
	p := a.proposal
	p.steps = slices.Insert(p.without(func(s step) bool { return s.repaired == a.steps[i].repaired }).steps, i, all.steps()...)
	p.change.Set = slices.Clip(p.change.Set)
	for _, node := range all.nodes[1:] {
		p.change.Set = append(p.change.Set, repairedCopy(node))
	}
	return c.settle(p, a.kinds)
}

// withDeeperCuts finds the largest requests at which all pods fit. If several are cut, they go down in step.
func (c *completer) withDeeperCuts(a attempt) (best attempt, found bool) {
	i := slices.IndexFunc(a.steps, func(s step) bool { return s.cut != nil })
	if i < 0 || a.addsNode() {
		return a, false
	}
	shares := a.steps[i].cut.deeperShares()
	sort.Search(len(shares), func(at int) bool {
		if c.budget <= 0 {
			return true
		}
		next, ok := c.settle(a.cutTo(shares[at]), a.kinds)
		if ok && next.isDone() {
			best, found = next, true
		}
		return ok && next.isDone()
	})
	return best, found
}

func (c *completer) withOwnKind(a attempt) (attempt, bool) {
	if len(a.kinds) > 0 || a.origin == nil || !a.lacksRoom() {
		return a, false
	}
	next, ok := c.settle(a.proposal, c.kindsLike(a.origin.Name))
	return next, ok && next.isDone()
}

func (c *completer) withAnyKind(a attempt) (attempt, bool) {
	kinds := c.view.newNodeModels().healthyKinds()
	if len(a.kinds) == len(kinds) || !a.lacksRoom() {
		return a, false
	}
	return c.settle(a.proposal, kinds)
}

// withNextFix searches afresh for the pod that is still stuck, in the cluster as the attempt leaves it.
func (c *completer) withNextFix(a attempt) (attempt, bool) {
	if a.outcome.Stuck == nil || c.budget <= 0 {
		return a, false
	}
	c.budget -= sim.Budget(len(c.view.nodes))
	pod := a.outcome.Stuck
	facts := newPodFacts(c.view.after(a.outcome.Cluster), &Group{Namespace: pod.Namespace, Workload: c.named, Pods: []*v1.Pod{pod}}, pod, nil)
	if !facts.isBlockedEverywhere() {
		return a, false
	}
	s := search{facts: facts, report: &report{}, fixes: &fixList{}}
	s.run()
	s.fixes.drop(func(p proposal) bool { return !p.isTried || p.addsNode() || p.has(ChangeReplicas) || !c.isReal(p) })
	s.fixes.drop(c.view.comesTooLate)
	slices.SortStableFunc(s.fixes.proposals, func(a, b proposal) int { return cmp.Compare(a.cost(), b.cost()) })
	for _, p := range s.fixes.proposals[:min(len(s.fixes.proposals), maxNextFixes)] {
		if next, ok := c.settle(a.then(p), a.kinds); ok && next.isBetterThan(a) {
			return next, true
		}
	}
	return a, false
}

// isReal is false for a proposal that is about a node or a pod which only the simulator has made.
func (c *completer) isReal(p proposal) bool {
	isMadeUp := func(object runtime.Object) bool {
		_, exists := c.view.cluster.Pod(nameOf(object.(*v1.Pod)))
		return !exists
	}
	return (p.origin == nil || c.view.byName[p.origin.Name] != nil) && !slices.ContainsFunc(p.change.Delete, isMadeUp)
}
