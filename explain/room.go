package explain

import (
	"fmt"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	corev1helper "k8s.io/component-helpers/scheduling/corev1"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/base/units"
	"github.com/unschedwatch/unschedwatch/internal/kube/kubectl"
	"github.com/unschedwatch/unschedwatch/internal/kube/needs"
	"github.com/unschedwatch/unschedwatch/internal/kube/workload"
	"github.com/unschedwatch/unschedwatch/internal/sim"
)

// isMovable reports whether it would be sensible to ask for a pod to go elsewhere.
func (f *podFacts) isMovable(o fit.Occupant) bool {
	if f.target.isLeftOut {
		return false // Nothing would show that it finds a place.
	}
	isPartner := slices.ContainsFunc(needs.AffinityTerms(&f.pod.Spec), func(term v1.PodAffinityTerm) bool {
		return termSelects(term, f.pod.Namespace, o.Namespace, o.Labels)
	})
	return !isPartner && !o.IsPerNode() && !o.Nominated && !f.isSibling(o) && o.Priority <= corev1helper.PodPriority(f.pod) && !f.view.isProtected(o)
}

// isProtected reports whether a PodDisruptionBudget allows no eviction of a pod now.
func (view *clusterView) isProtected(o fit.Occupant) bool {
	return slices.ContainsFunc(view.budgets()[o.Namespace], func(budget *policyv1.PodDisruptionBudget) bool {
		selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector)
		return err == nil && budget.Status.DisruptionsAllowed == 0 && selector.Matches(labels.Set(o.Labels))
	})
}

// occupant is a pod, and what it takes of one resource.
type occupant struct {
	fit.Occupant
	takes resource.Quantity
}

// makeRoom frees an amount of a resource on the trial's node: by waiting for the pods that are terminating if that
// is enough, and otherwise by moving as few as will do. A pod may have nowhere to go, so it offers a few choices,
// as far as there is a budget to simulate them.
func makeRoom(facts *podFacts, t trial, name v1.ResourceName, short resource.Quantity) (trials []trial) {
	var leaving, movable []occupant
	for _, o := range t.cluster.PodsOn(t.node) {
		if !o.Terminating && !facts.isMovable(o) {
			continue
		}
		switch next := (occupant{o, o.Requests()[name]}); {
		case next.takes.IsZero():
		case o.Terminating:
			leaving = append(leaving, next)
		default:
			movable = append(movable, next)
		}
	}
	if chosen := fewestFor(short, leaving); len(chosen) > 0 {
		return []trial{vacate(facts, t, Wait, chosen...)}
	}
	choices := 1 + min(maxCandidates-1, int(facts.view.budgetPerGroup/budgetPerChoice))
	for len(trials) < choices {
		chosen := fewestFor(short, movable)
		if len(chosen) == 0 {
			break
		}
		trials = append(trials, vacate(facts, t, FreeNode, chosen...))
		movable = slices.DeleteFunc(movable, func(o occupant) bool { return sim.KeyOf(o.Occupant) == sim.KeyOf(chosen[0]) })
	}
	return trials
}

// fewestFor returns some occupants that together take an amount, or none if that would be too many.
func fewestFor(amount resource.Quantity, occupants []occupant) (chosen []fit.Occupant) {
	slices.SortStableFunc(occupants, func(a, b occupant) int { return a.takes.Cmp(b.takes) })
	for len(occupants) > 0 && len(chosen) < maxListed {
		// Take the smallest that is enough, or else the largest.
		if i := slices.IndexFunc(occupants, func(o occupant) bool { return o.takes.Cmp(amount) >= 0 }); i >= 0 {
			return append(chosen, occupants[i].Occupant)
		}
		last := occupants[len(occupants)-1]
		chosen = append(chosen, last.Occupant)
		occupants = occupants[:len(occupants)-1]
		amount = units.Minus(amount, last.takes)
	}
	return nil
}

// cleanUpTime is how long after its grace period a pod may take to go.
const cleanUpTime = 2 * time.Minute

// overdue returns those of some pods that should have finished terminating.
func (view *clusterView) overdue(pods []fit.Occupant) []fit.Occupant {
	return slices.DeleteFunc(slices.Clone(pods), func(o fit.Occupant) bool { return !o.Terminating || !view.clock.hasPassed(cleanUpTime, o.Deadline()) })
}

// vacate takes pods off their node. Those that are terminating only need waiting for, unless they are overdue.
func vacate(facts *podFacts, t trial, action Action, pods ...fit.Occupant) trial {
	node := pods[0].Node
	if stuck := facts.view.overdue(pods); len(stuck) > 0 {
		text := fmt.Sprintf("see why %s on %s has not ended since %s, such as for a finalizer or the kubelet", facts.namesOf(stuck), node, units.ClockTime(stuck[0].Deadline()))
		return t.removing(pods...).waiving(fit.Blocker{}).with(FreeNode, costUnblock, text) // No simulation can verify that.
	}
	if pods[0].Terminating {
		return t.removing(pods...).with(Wait, costWait, fmt.Sprintf("wait for %s on %s to finish terminating", facts.namesOf(pods), node))
	}
	if slices.ContainsFunc(pods, func(o fit.Occupant) bool { return o.OwnerKind == "" }) {
		text := fmt.Sprintf("delete %s on %s, if that may go: a pod with no controller is not made again", facts.namesOf(pods), node)
		// No simulation can verify that, so it waives a blocker that stands for the loss.
		return t.removing(pods...).waiving(fit.Blocker{}).with(action, costLoss, text)
	}
	s := newStep(action, costMove, "")
	if drained, commands := facts.drain(t, pods); len(commands) > 0 {
		pods, s = drained, s.running(commands...)
	}
	s.text, s.moved = fmt.Sprintf("move %s off %s", facts.namesOf(pods), node), pods
	return t.removing(pods...).taking(s)
}

// drain returns the commands that evict some pods from a node while it is cordoned, so that their replacements go elsewhere.
// kubectl selects by labels, so it also returns all that those evict. There are no commands if that would do harm.
func (f *podFacts) drain(t trial, pods []fit.Occupant) (evicted []fit.Occupant, commands [][]string) {
	node := "node/" + pods[0].Node
	for _, pod := range pods {
		if slices.ContainsFunc(evicted, func(o fit.Occupant) bool { return o.NamespacedName == pod.NamespacedName }) {
			continue
		}
		selector, err := labels.ValidatedSelectorFromSet(pod.Labels)
		if err != nil || selector.Empty() {
			return nil, nil
		}
		for _, o := range t.cluster.PodsOn(pod.Node) {
			if !selector.Matches(labels.Set(o.Labels)) || o.Terminating {
				continue
			}
			if o.OwnerKind == "" || !f.isMovable(o) || f.view.hasEmptyDir(o) {
				return nil, nil
			}
			evicted = append(evicted, o)
		}
		commands = append(commands, kubectl.Command("", "drain", node, "--pod-selector="+selector.String()))
	}
	if !f.view.byName[pods[0].Node].Spec.Unschedulable || t.has(FixNode) {
		commands = append(commands, kubectl.Command("", "uncordon", node))
	}
	return evicted, commands
}

// hasEmptyDir reports whether a pod is known to have data that an eviction would delete. A drain refuses such a pod.
func (view *clusterView) hasEmptyDir(o fit.Occupant) bool {
	stored := view.world.Stored(sim.KeyOf(o))
	return stored != nil && slices.ContainsFunc(workload.Template(stored).Spec.Volumes, func(v v1.Volume) bool { return v.EmptyDir != nil })
}

func (f *podFacts) namesOf(pods []fit.Occupant) string {
	names := make([]string, len(pods))
	for i, o := range pods {
		names[i] = f.nameOf(o)
	}
	return listOf(names)
}

// nameOf leaves out the namespace of a pod that is in the group's own.
func (f *podFacts) nameOf(o fit.Occupant) string {
	if o.Namespace == f.pod.Namespace {
		return "the pod " + o.Name
	}
	return "the pod " + o.String()
}

// holderRemedies moves the pod that is behind a blocker, if that makes sense.
func holderRemedies(facts *podFacts, t trial, b fit.Blocker) []trial {
	holder, ok := facts.view.holderOf(b)
	if !ok || t.isOnNewNode() || (!holder.Terminating && !facts.isMovable(holder)) {
		return nil
	}
	return []trial{vacate(facts, t, FreeNode, holder)}
}
