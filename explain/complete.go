package explain

import (
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/sim"
)

const (
	// callBudget is the work for all groups of one call, which share it equally. Each may also place its own pods a few times.
	callBudget      = 40_000
	playsWithinPods = 4
	// A simulation costs in proportion to the cluster, so only the largest groups get any: simulatedNodes divided by its nodes.
	simulatedNodes, minSimulatedGroups = 100_000, 10
	// budgetPerChoice is what it takes to simulate one more choice of pods to move.
	budgetPerChoice = 200
	// maxExtensions bounds how often one proposal is extended.
	maxExtensions = 12
)

// completer turns a proposal, which places one pod, into a fix for the whole workload. It
// simulates the proposal, and for as long as pods are left stuck, extends it (extend.go).
type completer struct {
	*target
	budget sim.Budget
	// hasPlayed is false until the first proposal, which is simulated whatever the budget.
	hasPlayed bool
	// oldPods are those that wait with an earlier template than the workload's.
	oldPods []*v1.Pod
	// isOfOldRevision is set if the group's oldest pod is one of those.
	isOfOldRevision bool
}

// newCompleter takes the group's oldest pod, or nil if it has none.
func newCompleter(t *target, oldest *v1.Pod) *completer {
	c := &completer{target: t, budget: t.view.budgetPerGroup + sim.Budget(playsWithinPods*len(t.waiting()))}
	c.oldPods = t.view.world.WaitingOfOldRevisions(t.key)
	c.isOfOldRevision = slices.Contains(c.oldPods, oldest)
	return c
}

// attempt is a proposal, and what the simulator makes of it.
type attempt struct {
	proposal
	// kinds are those that it may add nodes of.
	kinds   []fit.NodeKind
	outcome sim.Outcome
}

func (a attempt) isDone() bool { return a.outcome.IsWhole() && len(a.outcome.Harmed) == 0 }

// lacksRoom reports whether a pod of the workload, or one that it preempts, is left with no place.
func (a attempt) lacksRoom() bool {
	return a.outcome.Stuck != nil || (len(a.outcome.Harmed) > 0 && len(a.outcome.Victims) > 0)
}

func (a attempt) isBetterThan(other attempt) bool {
	switch {
	case len(a.outcome.Harmed) > 0 || len(other.outcome.Harmed) > 0:
		return len(a.outcome.Harmed) == 0
	case a.isDone() || a.outcome.Placed != other.outcome.Placed:
		return a.isDone() || a.outcome.Placed > other.outcome.Placed
	default:
		return other.outcome.Refusal != nil && (a.outcome.Refusal == nil || a.outcome.Refusal.Error() != other.outcome.Refusal.Error())
	}
}

// complete returns false for a proposal that must not be offered.
func (c *completer) complete(p proposal, mayAddNodes bool) (_ result, isSound bool) {
	if len(p.podEdits) > 0 && c.isOfOldRevision {
		if r := c.recipeFor(p, false); !r.isRouted || len(r.change.Applied) == 0 { // The template has moved on.
			return result{}, false
		}
	}
	p = c.withRecreation(p)
	if !p.isTried || c.isLeftOut || (c.hasPlayed && c.budget <= 0) {
		return c.unplayed(p)
	}
	c.hasPlayed = true
	best, ok := c.settle(p, c.kindsLike(p.like))
	if !ok {
		return c.unplayed(p)
	}
	if p.isOnly(ChangeRollout) && !best.isDone() && best.outcome.IsCertain() {
		return result{}, false // It would cost a running pod, and stick again.
	}
	for i := 0; i < maxExtensions && !best.isDone() && best.outcome.IsCertain(); i++ {
		if best, ok = c.extend(best, mayAddNodes); !ok {
			break
		}
	}
	return c.resultOf(best), len(best.outcome.Harmed) == 0
}

// unplayed is complete for a proposal that is not simulated. Only a simulation can show that a running pod may go.
func (c *completer) unplayed(p proposal) (_ result, isSound bool) {
	if slices.ContainsFunc(p.steps, func(s step) bool { return len(s.moved) > 0 || s.raisesPace || s.preempts }) {
		return result{}, false
	}
	return c.resultOf(attempt{proposal: p}), true
}

// settle plays a proposal. If only old pods are in the way of its new ones, it also lets those go first.
func (c *completer) settle(p proposal, kinds []fit.NodeKind) (attempt, bool) {
	p = c.withRecreation(p)
	a, ok := c.play(p, kinds)
	if !ok || a.isDone() || a.outcome.OldPods == 0 || p.has(ChangeRollout) || len(p.podEdits) == 0 {
		return a, ok
	}
	if pace, canChange := c.paceStep(costCompletion); canChange {
		if faster, ok := c.play(p.with(pace), kinds); ok && faster.isDone() {
			if c.view.isPreventive && len(c.view.withdrawn) > 0 { // The rollout comes first, while those nodes are still in use.
				faster.proposal = p
			}
			return faster, true
		}
	}
	return a, true
}

// play returns false if the proposal cannot be simulated.
func (c *completer) play(p proposal, kinds []fit.NodeKind) (attempt, bool) {
	r := c.recipeFor(p, false)
	if !r.isRouted {
		return attempt{}, false
	}
	goal := sim.Goal{Workloads: c.keys, Kinds: kinds, Refused: c.view.refused()}
	if p.origin != nil && p.has(Wait) {
		goal.Contested = []*v1.Node{p.origin}
	}
	outcome, err := c.view.world.Play(r.change, goal, &c.budget)
	return attempt{p, kinds, outcome}, err == nil
}

// kindsLike returns the kind of a node, if that is worth copying.
func (c *completer) kindsLike(node string) []fit.NodeKind {
	if node == "" {
		return nil
	}
	if kind := c.view.newNodeModels().kindOf[node]; kind != nil && kind.isHealthy {
		return []fit.NodeKind{kind.NodeKind}
	}
	return nil
}

// withRecreation adds the deletion of the pods that a StatefulSet would wait for, and not replace.
func (c *completer) withRecreation(p proposal) proposal {
	if c.key.Kind != statefulSet || c.stored == nil || c.view.asIfRefused {
		return p
	}
	stale := c.oldPods
	if len(p.podEdits) > 0 {
		stale = c.waiting()
	}
	if len(stale) > 0 && !p.has(RecreatePod) && (p.isTried || len(p.podEdits) > 0) {
		p = p.with(recreationStep(stale, costWait))
	}
	if lowering, isNeeded := c.partitionStep(stale); isNeeded && p.has(RecreatePod) && !p.has(ChangeRollout) {
		p = p.with(lowering)
	}
	return p
}
