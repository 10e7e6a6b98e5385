package explain

import (
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	corev1helper "k8s.io/component-helpers/scheduling/corev1"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/base/units"
	"github.com/unschedwatch/unschedwatch/internal/kube/needs"
)

// isMovable reports whether it would be sensible to ask for a pod to go elsewhere.
func (f *podFacts) isMovable(o fit.Occupant) bool {
	isPartner := slices.ContainsFunc(needs.AffinityTerms(&f.pod.Spec), func(term v1.PodAffinityTerm) bool {
		return termSelects(term, f.pod.Namespace, o.Namespace, o.Labels)
	})
	return !isPartner && !o.IsPerNode() && !o.Nominated && !f.isSibling(o) && o.Priority <= corev1helper.PodPriority(f.pod)
}

// makeRoom frees an amount of a resource on the trial's node: by waiting for the pods that
// are terminating if that is enough, and otherwise by moving as few as will do.
func makeRoom(facts *podFacts, t trial, name v1.ResourceName, short resource.Quantity) []trial {
	type occupant struct {
		fit.Occupant
		takes resource.Quantity
	}
	var leaving, movable []occupant
	for _, o := range t.cluster.PodsOn(t.node) {
		switch next := (occupant{o, o.Requests()[name]}); {
		case next.takes.IsZero():
		case o.Terminating:
			leaving = append(leaving, next)
		case facts.isMovable(o):
			movable = append(movable, next)
		}
	}
	for _, occupants := range [][]occupant{leaving, movable} {
		slices.SortStableFunc(occupants, func(a, b occupant) int { return a.takes.Cmp(b.takes) })
		var chosen []fit.Occupant
		for lacking := short; len(occupants) > 0 && len(chosen) < maxListed; {
			// Take the smallest that is enough, or else the largest.
			i := slices.IndexFunc(occupants, func(x occupant) bool { return x.takes.Cmp(lacking) >= 0 })
			if i >= 0 {
				return []trial{vacate(facts, t, FreeNode, append(chosen, occupants[i].Occupant)...)}
			}
			last := occupants[len(occupants)-1]
			chosen, occupants, lacking = append(chosen, last.Occupant), occupants[:len(occupants)-1], units.Minus(lacking, last.takes)
		}
	}
	return nil
}

// vacate takes pods off their node. Those that are terminating only need waiting for.
func vacate(facts *podFacts, t trial, action Action, pods ...fit.Occupant) trial {
	var names []string
	for _, o := range pods {
		names = append(names, facts.nameOf(o))
	}
	t = t.removing(pods...)
	if pods[0].Terminating {
		return t.with(Wait, costWait, fmt.Sprintf("wait for %s on %s to finish terminating", listOf(names), pods[0].Node))
	}
	return t.with(action, costMove, fmt.Sprintf("move %s off %s", listOf(names), pods[0].Node))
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
