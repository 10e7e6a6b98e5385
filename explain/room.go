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
func (d *diagnosis) isMovable(o fit.Occupant) bool {
	isPartner := slices.ContainsFunc(needs.AffinityTerms(&d.pod.Spec), func(term v1.PodAffinityTerm) bool {
		return termSelects(term, d.pod.Namespace, o.Namespace, o.Labels)
	})
	return !isPartner && !o.IsPerNode() && !o.Nominated && !d.isSibling(o) && o.Priority <= corev1helper.PodPriority(d.pod)
}

// makeRoom frees an amount of a resource on the site: by waiting for the pods that
// are terminating if that is enough, and otherwise by moving as few as will do.
func (d *diagnosis) makeRoom(t trial, name v1.ResourceName, short resource.Quantity) []trial {
	type tenant struct {
		fit.Occupant
		takes resource.Quantity
	}
	var leaving, movable []tenant
	for _, o := range t.cluster.PodsOn(t.node) {
		switch next := (tenant{o, o.Requests()[name]}); {
		case next.takes.IsZero():
		case o.Terminating:
			leaving = append(leaving, next)
		case d.isMovable(o):
			movable = append(movable, next)
		}
	}
	for _, tenants := range [][]tenant{leaving, movable} {
		slices.SortStableFunc(tenants, func(a, b tenant) int { return a.takes.Cmp(b.takes) })
		var chosen []fit.Occupant
		for lacking := short; len(tenants) > 0 && len(chosen) < maxListed; {
			// Take the smallest that is enough, or else the largest.
			i := slices.IndexFunc(tenants, func(x tenant) bool { return x.takes.Cmp(lacking) >= 0 })
			if i >= 0 {
				return []trial{d.vacate(t, FreeNode, append(chosen, tenants[i].Occupant)...)}
			}
			last := tenants[len(tenants)-1]
			chosen, tenants, lacking = append(chosen, last.Occupant), tenants[:len(tenants)-1], units.Minus(lacking, last.takes)
		}
	}
	return nil
}

// vacate takes pods off their node. Those that are terminating only need waiting for.
func (d *diagnosis) vacate(t trial, action Action, pods ...fit.Occupant) trial {
	var names []string
	for _, o := range pods {
		names = append(names, d.nameOf(o))
	}
	t = t.removing(pods...)
	if pods[0].Terminating {
		return t.with(Wait, costWait, fmt.Sprintf("wait for %s on %s to finish terminating", listOf(names), pods[0].Node))
	}
	return t.with(action, costMove, fmt.Sprintf("move %s off %s", listOf(names), pods[0].Node))
}

// nameOf leaves out the namespace of a pod that is in the group's own.
func (d *diagnosis) nameOf(o fit.Occupant) string {
	if o.Namespace == d.pod.Namespace {
		return "the pod " + o.Name
	}
	return "the pod " + o.String()
}

// holderRemedies moves the pod that is behind a blocker, if that makes sense.
func (d *diagnosis) holderRemedies(t trial, b fit.Blocker) []trial {
	holder, ok := d.holderOf(b)
	if !ok || t.isOnNewNode() || (!holder.Terminating && !d.isMovable(holder)) {
		return nil
	}
	return []trial{d.vacate(t, FreeNode, holder)}
}
