package demand

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/unschedwatch/unschedwatch/internal/kube/podset"
)

// Rollout is some pods that take the place of others, a few at a time.
type Rollout struct {
	// Old has the pods that run now, in the order in which they go.
	Old []types.NamespacedName
	// New has the pods that come, in order. Each is taken to be available once it has a place.
	New []*v1.Pod
	// OldWaiting has pods of the old template that wait for a node. While fewer than MinAvailable
	// pods have a place, they take a new node before those of New do. The plan does not list them.
	OldWaiting []*v1.Pod
	// MinAvailable is how many pods, old and new together, must have a place at all
	// times. Old ones go as soon as that allows. With 0, they all go first.
	MinAvailable int
}

// rollout is what remains to be done of a [Rollout].
type rollout struct {
	old                 []types.NamespacedName
	waiting, oldWaiting []*member
	// surplus is how many more pods are available than must be.
	surplus int
	// isStuck is set once no kind of new node has taken its next pod.
	isStuck bool
}

func (p *packer) newRollout(from Rollout) *rollout {
	r := &rollout{old: slices.Clone(from.Old), surplus: len(from.Old) - max(0, from.MinAvailable)}
	for _, pod := range podset.WithoutNil(from.New) {
		r.waiting = append(r.waiting, p.join(pod))
	}
	for _, pod := range podset.WithoutNil(from.OldWaiting) {
		r.oldWaiting = append(r.oldWaiting, p.join(pod))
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

// advance removes one old pod, or else places one new pod.
func (p *packer) advance(r *rollout) bool {
	switch {
	case r.surplus > 0 && len(r.old) > 0:
		p.evict(r.old[0])
		r.old, r.surplus = r.old[1:], r.surplus-1
		return true
	case len(r.waiting) == 0:
		return false
	}
	names := p.withRoom(r.waiting[0].class, 0, len(p.bins))
	i := p.cluster.FirstFit(r.waiting[0].named, names)
	if i >= 0 {
		p.placeNextOf(r, p.byName[names[i]])
	}
	return i >= 0
}

func (p *packer) unblockOne(rollouts []*rollout) bool {
	for _, r := range rollouts {
		if p.growth == nil || len(r.waiting) == 0 || r.isStuck {
			continue
		}
		if b := p.addNodeFor(r.waiting[0], max(1, len(r.waiting)-len(r.old))); b != nil {
			if !p.placeOldWaiting(r, b) {
				p.placeNextOf(r, b)
			}
			return true
		}
		r.isStuck = true
	}
	return false
}

// placeOldWaiting reports whether any of r's old pods has taken room on b.
func (p *packer) placeOldWaiting(r *rollout, b *bin) (placed bool) {
	for r.surplus < 0 && len(r.oldWaiting) > 0 && p.fits(r.oldWaiting[0], b) {
		m := r.oldWaiting[0]
		p.occupy(m, b)
		r.old, r.oldWaiting = append(r.old, nameOf(m.named)), r.oldWaiting[1:]
		r.surplus++
		placed = true
	}
	return placed
}

func (p *packer) placeNextOf(r *rollout, b *bin) {
	p.place(r.waiting[0], b)
	r.waiting, r.surplus, r.isStuck = r.waiting[1:], r.surplus+1, false
}

func (p *packer) evict(name types.NamespacedName) {
	old, _ := p.cluster.Pod(name)
	p.cluster.Delete(podNamed(name))
	if b := p.byName[old.Node]; b != nil {
		b.free, p.roomy = p.scale.of(p.cluster.Free(b.name)), roomy{}
	}
}
