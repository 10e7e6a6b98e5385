package pack

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/unschedwatch/unschedwatch/fit"
)

// Replacer returns the pod that a victim's controller makes in its place, or nil if it makes none or that is not known.
// It may add that pod's claims to cluster.
type Replacer func(victim fit.Occupant, cluster *fit.Cluster) *v1.Pod

// NoReplacement is a [Replacer] for a request that is not about the victims.
func NoReplacement(fit.Occupant, *fit.Cluster) *v1.Pod { return nil }

// Victim is a running pod that was preempted.
type Victim struct {
	fit.Occupant
	By *v1.Pod
	// Replacement may be nil. If it is placed, NewPlace says where. Neither is among the packing's other lists.
	Replacement *v1.Pod
	NewPlace    *Placement
}

// IsExpendable reports whether a pod has a negative priority, as those do that only hold room for others. No node is added for one.
func IsExpendable(o fit.Occupant) bool { return o.Priority < 0 }

// placeOrPreempt gives the pods of c a place in turn, and stops at one that has none even by preemption.
func (p *packer) placeOrPreempt(c *class) {
	for !c.isPlaced() {
		b := p.findOrFreeBin(c.waiting[0])
		if b == nil {
			return
		}
		p.placeNext(c, b)
	}
}

// findOrFreeBin is like findBin, but preempts if it must and may.
func (p *packer) findOrFreeBin(m *member) *bin {
	if b := p.findBin(m); b != nil {
		return b
	}
	return p.preemptFor(m)
}

// preemptFor is for a member that no bin takes. It evicts the pods that the scheduler would, and returns their bin, or nil.
func (p *packer) preemptFor(m *member) *bin {
	c := m.class
	if p.replace == nil || c.isInDoubt || c.hasNoVictimsAt == p.searching.changes+1 || !p.cluster.HasPodsBelow(c.level.priority) {
		return nil
	}
	preemption, found := p.cluster.Preemption(m.named(), p.nodesToPreemptOn(c))
	if !found {
		c.hasNoVictimsAt = p.searching.changes + 1
		return nil
	}
	for _, victim := range preemption.Victims {
		p.evict(victim.NamespacedName)
		if !victim.Terminating && !p.requeue(victim.NamespacedName) && !p.leaving.Has(victim.NamespacedName) {
			p.addVictim(victim, m.pod)
		}
	}
	b := p.binNamed(preemption.Node)
	p.searching.preemptedAt = b.position
	return b
}

// nodesToPreemptOn starts where the last preemption was, since the nodes before that had their turn.
// It leaves out the new nodes, whose DaemonSet pods only stand for those to come.
func (p *packer) nodesToPreemptOn(c *class) []string {
	if pinned := p.binsNamed(c.pins); pinned != nil {
		return openNames(pinned)
	}
	start := min(p.searching.preemptedAt, len(p.measured))
	if p.random != nil {
		start = p.random.IntN(max(1, len(p.measured)))
	}
	return openNames(p.bins[start:len(p.measured)], p.bins[:start])
}

// openNames leaves out the bins that are closed. It is never nil, which would stand for all nodes.
func openNames(lists ...[]*bin) []string {
	names := make([]string, 0, len(lists[0]))
	for _, bins := range lists {
		for _, b := range bins {
			if !b.isClosed {
				names = append(names, b.name)
			}
		}
	}
	return names
}

// requeue takes back the placement of a victim that the packer has placed itself. It returns false for any other.
func (p *packer) requeue(name types.NamespacedName) bool {
	m := p.members[name]
	if m == nil {
		return false
	}
	i := slices.IndexFunc(p.placed, func(placed placement) bool { return placed.member == m })
	if i < 0 {
		return false
	}
	p.placed = slices.Delete(p.placed, i, i+1)
	m.class.waiting = append(m.class.waiting, m)
	return true
}

func (p *packer) addVictim(o fit.Occupant, by *v1.Pod) {
	victim := &Victim{Occupant: o, By: by, Replacement: p.replace(o, p.cluster)}
	p.victims = append(p.victims, victim)
	if victim.Replacement != nil {
		m := p.join(victim.Replacement)
		m.replaces = victim
		m.class.waiting = append(m.class.waiting, m)
	}
}
