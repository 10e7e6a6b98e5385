package demand

import (
	"cmp"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/kube/needs"
)

// load takes in the pods that wait, and measures the room that exists. A pod for
// which the scheduler is making room is placed there at once.
func (p *packer) load(pods []*v1.Pod) {
	before := p.cluster.Clone()
	var nominated []*member
	for _, pod := range pods {
		m := p.join(pod)
		if m.named == pod && isOnItsWay(before, pod) {
			nominated = append(nominated, m)
		} else {
			m.class.waiting = append(m.class.waiting, m)
		}
		p.cluster.Delete(m.named) // Any room that it holds is its own to use.
	}
	markFollowed(p.classes)

	weights := map[*bin]float64{}
	for _, node := range before.Nodes() {
		b := &bin{name: node.Name, node: node, capacity: p.scale.of(node.Status.Allocatable), free: p.scale.of(p.cluster.Free(node.Name))}
		weights[b] = p.scale.weight(b.free)
		p.addBin(b)
	}
	p.existing = len(p.bins)
	slices.SortStableFunc(p.bins, func(a, b *bin) int { return cmp.Compare(weights[a], weights[b]) })
	for _, m := range nominated {
		p.place(m, p.byName[m.pod.Status.NominatedNodeName])
	}
}

// isOnItsWay reports whether pod will fit the node that it is nominated for, once
// the pods that are terminating there have gone.
func isOnItsWay(cluster *fit.Cluster, pod *v1.Pod) bool {
	node := pod.Status.NominatedNodeName
	if node == "" {
		return false
	}
	vacated := cluster.Clone()
	for _, o := range cluster.PodsOn(node) {
		if o.Terminating {
			vacated.Delete(podNamed(o.NamespacedName))
		}
	}
	answer, _ := vacated.Check(pod).Node(node)
	return answer.State == fit.Fits
}

// fillRoom places what it can on the nodes that exist, level by level.
func (p *packer) fillRoom() {
	byLevel := map[level][]*class{}
	for _, c := range p.classes {
		byLevel[c.level] = append(byLevel[c.level], c)
	}
	for _, l := range slices.SortedFunc(maps.Keys(byLevel), level.compare) {
		dependent, plain := splitPlain(byLevel[l])
		for _, c := range dependent {
			p.placeInRoom(c)
		}
		p.fillExisting(plain)
		p.retry(dependent, p.placeInRoom)
	}
	p.retry(p.classes, p.placeInRoom) // A partner may be of a lower level.
}

func (p *packer) placeInRoom(c *class) {
	names := p.withRoom(c, 0, p.existing)
	if c.isFollowed || len(needs.AffinityTerms(&c.waiting[0].pod.Spec)) > 0 {
		slices.Reverse(names) // Others may have to follow the first, so it takes the most room.
	}
	p.placeEach(c, names)
}

func (p *packer) fillExisting(classes []*class) {
	bins := p.bins[:p.existing]
	// resumeAt has, for a class that has been refused, the next bin that takes it.
	resumeAt := map[*class]int{}
	for i, b := range bins {
		if classes = slices.DeleteFunc(classes, (*class).isPlaced); len(classes) == 0 {
			return
		}
		mayTry := func(c *class) bool { return resumeAt[c] <= i }
		p.fill(b, classes, mayTry, func(c *class) {
			resumeAt[c] = len(bins)
			names := p.withRoom(c, i+1, len(bins))
			if found := p.cluster.FirstFit(c.waiting[0].named, names); found >= 0 {
				resumeAt[c] = slices.Index(bins, p.byName[names[found]])
			}
		})
	}
}
