package pack

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/unschedwatch/unschedwatch/internal/kube/podset"
)

// Rollout is some pods that come one after another, and may take the place of others.
type Rollout struct {
	// Old has the pods that run now, in the order in which they go.
	Old []types.NamespacedName
	// New has the pods that come, in order. Each is taken to be available once it has a place.
	New []*v1.Pod
	// OldWaiting has pods of the old template that wait for a node. While fewer than MinAvailable
	// pods have a place, they take room before those of New do. The packing does not list them.
	OldWaiting []*v1.Pod
	// MinAvailable is how many pods, old and new together, must have a place at all
	// times. Old ones go as soon as that allows. With 0, they all go first.
	MinAvailable int
	// Leeway is set for a Deployment's rolling update. It is by how many the pods that have a place
	// may exceed MinAvailable. If pods are scattered, so many new ones may come before an old one
	// has gone, and the old ones go in their ReplicaSet's order.
	Leeway int
}

// rollout is what remains to be done of a [Rollout].
type rollout struct {
	old                 []types.NamespacedName
	waiting, oldWaiting []*member
	// surplus is how many more pods are available than must be.
	surplus, leeway int
	// placedOn counts its new pods by node.
	placedOn map[string]int
	// oldTriedOn is how many bins there were when oldWaiting last had its turn.
	oldTriedOn int
	// isStuck is set once no kind of new node has taken its next pod.
	isStuck bool
}

func (p *packer) newRollout(from Rollout) *rollout {
	r := &rollout{old: slices.Clone(from.Old), surplus: len(from.Old) - max(0, from.MinAvailable), placedOn: map[string]int{}}
	p.leaving.Insert(from.Old...)
	if p.random != nil {
		r.leeway = from.Leeway
	}
	for _, pod := range podset.WithoutNil(from.New) {
		r.waiting = append(r.waiting, p.join(pod))
	}
	for _, pod := range podset.WithoutNil(from.OldWaiting) {
		m := p.join(pod)
		r.oldWaiting = append(r.oldWaiting, m)
		p.leaving.Insert(m.name)
	}
	return r
}

// roll takes the rollouts as far as they go, and then fills the room that they have freed.
func (p *packer) roll(rollouts []*rollout) {
	if len(rollouts) == 0 {
		return
	}
	// One may free room for another, so a node is added only when none can go on without.
	for p.advanceAll(rollouts) || p.unblockOne(rollouts) {
		continue
	}
	p.fillRoom()
}

func (p *packer) advanceAll(rollouts []*rollout) (advanced bool) {
	for _, r := range rollouts {
		for p.advance(r) {
			advanced = true
		}
	}
	return advanced
}

// advance removes the old pods that may go, or else places one new pod.
func (p *packer) advance(r *rollout) bool {
	p.placeOldWaiting(r)
	if r.surplus < r.leeway && r.leeway > 0 && p.random.IntN(4) > 0 && p.placeNew(r) { // An old pod takes time to end.
		return true
	}
	return p.evictSurplus(r) || p.placeNew(r)
}

func (p *packer) evictSurplus(r *rollout) (evicted bool) {
	count := min(r.surplus, len(r.old))
	if count <= 0 {
		return false
	}
	if r.leeway > 0 {
		p.crowdedFirst(r)
	}
	for _, name := range r.old[:count] {
		p.evict(name)
	}
	r.old = r.old[count:]
	r.surplus -= count
	if p.random != nil { // Any pod that waits may get the room before the rollout's own does.
		p.scatter()
	}
	return true
}

func (p *packer) placeNew(r *rollout) (placed bool) {
	if len(r.waiting) == 0 {
		return false
	}
	b := p.findOrFreeBin(r.waiting[0])
	if b != nil {
		p.placeNextOf(r, b)
	}
	return b != nil
}

// placeOldWaiting gives the old pods that wait their turn, at the start and after each new node.
func (p *packer) placeOldWaiting(r *rollout) (placed bool) {
	if r.oldTriedOn == len(p.bins) {
		return false
	}
	r.oldTriedOn = len(p.bins)
	for r.surplus < 0 && len(r.oldWaiting) > 0 {
		m := r.oldWaiting[0]
		b := p.findBin(m)
		if b == nil {
			break
		}
		p.occupy(m, b)
		r.old = slices.Insert(r.old, 0, m.name)
		r.oldWaiting = r.oldWaiting[1:]
		r.surplus++
		placed = true
	}
	return placed
}

// unblockOne adds a node for a rollout, or finds that none would help it. It returns false if there is neither to do.
func (p *packer) unblockOne(rollouts []*rollout) bool {
	for _, r := range rollouts {
		if p.growth == nil || len(r.waiting) == 0 || r.isStuck {
			continue
		}
		next := r.waiting[0]
		b := p.addNodeFor(next, max(1, len(r.waiting)-len(r.old)))
		switch {
		case b == nil:
			r.isStuck = true
			next.class.refusal = refusal{} // Some bins may have been passed over.
		case !p.placeOldWaiting(r):
			p.placeNextOf(r, b)
		}
		return true
	}
	return false
}

func (p *packer) placeNextOf(r *rollout, b *bin) {
	p.place(r.waiting[0], b)
	r.waiting = r.waiting[1:]
	r.surplus++
	r.placedOn[b.name]++
	r.isStuck = false
}
