package pack

import (
	"cmp"
	"iter"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/kube/needs"
	"github.com/unschedwatch/unschedwatch/internal/kube/store"
)

// Room is what the nodes of a cluster have free. It is measured once, for any number of
// requests, and is for one goroutine.
type Room struct {
	scale scale
	// samples has one node of each kind, whether it exists or is on offer.
	samples []*v1.Node
	// measured has a bin for each node, those with the least room first. positions is by name.
	measured  []*bin
	positions map[string]int
	// most has the most that any node has free of each resource.
	most    size
	reaches map[string]*reach
	// reclaimable has the answers of [Room.reclaimableBy].
	reclaimable map[int32]map[int]size
}

// NewRoom takes the kinds that the cluster has, and any that will be on offer.
func NewRoom(cluster *fit.Cluster, kinds []fit.NodeKind) *Room {
	r := &Room{positions: map[string]int{}, reaches: map[string]*reach{}, reclaimable: map[int32]map[int]size{}}
	for _, kind := range kinds {
		r.samples = append(r.samples, kind.NewNode("sample"))
	}
	r.scale = newScale(r.samples, (*store.Store)(cluster.Objects()))
	weights := map[*bin]float64{}
	for _, node := range cluster.Nodes() {
		b := &bin{name: node.Name, node: node, capacity: r.scale.of(node.Status.Allocatable), free: r.scale.of(cluster.Free(node.Name)), isShared: true}
		weights[b] = r.scale.weight(b.free)
		r.measured = append(r.measured, b)
	}
	slices.SortStableFunc(r.measured, func(a, b *bin) int { return cmp.Compare(weights[a], weights[b]) })
	r.most = r.scale.of(nil)
	for i, b := range r.measured {
		for resource, free := range b.free {
			r.most[resource] = max(r.most[resource], free)
		}
		b.position = i
		r.positions[b.name] = i
	}
	return r
}

// Node returns the node with a name, or nil.
func (r *Room) Node(name string) *v1.Node {
	if i, exists := r.positions[name]; exists {
		return r.measured[i].node
	}
	return nil
}

// EmptiestFirst yields the nodes.
func (r *Room) EmptiestFirst() iter.Seq[*v1.Node] {
	return func(yield func(*v1.Node) bool) {
		for _, b := range slices.Backward(r.measured) {
			if !yield(b.node) {
				return
			}
		}
	}
}

// Nodes returns how many there are.
func (r *Room) Nodes() int { return len(r.measured) }

func (r *Room) reachOf(pod *v1.Pod) *reach {
	key := reachKey(pod)
	if r.reaches[key] == nil {
		within := &reach{needs: needs.Of(pod)}
		for _, node := range r.samples {
			if within.has(node) {
				within.freedom++
			}
		}
		r.reaches[key] = within
	}
	return r.reaches[key]
}

// load takes in the pods that wait. A pod for which the scheduler is making room is placed there at once.
func (p *packer) load(before *fit.Cluster, pods []*v1.Pod) {
	var nominated []*member
	for _, pod := range pods {
		m := p.join(pod)
		if m.name == nameOf(pod) && isOnItsWay(before, pod) {
			nominated = append(nominated, m)
		} else {
			m.class.waiting = append(m.class.waiting, m)
		}
		p.evict(m.name) // Any room that it holds is its own to use.
	}
	markFollowed(p.classes)
	for _, m := range nominated {
		p.place(m, p.binNamed(m.pod.Status.NominatedNodeName))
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
			vacated.Evict(o.NamespacedName)
		}
	}
	answer, _ := vacated.Check(pod).Node(node)
	return answer.State == fit.Fits
}

// fillRoom places what it can on the nodes that exist, level by level.
func (p *packer) fillRoom() {
	if p.random != nil {
		p.scatter()
		return
	}
	byLevel, sorted := map[level][]*class{}, 0
	for {
		for ; sorted < len(p.classes); sorted++ { // A preemption can add a class.
			c := p.classes[sorted]
			byLevel[c.level] = append(byLevel[c.level], c)
		}
		if len(byLevel) == 0 {
			break
		}
		next := slices.MinFunc(slices.Collect(maps.Keys(byLevel)), level.compare)
		dependent, plain := splitPlain(byLevel[next])
		delete(byLevel, next)
		all := slices.Concat(dependent, plain)
		for _, c := range dependent {
			p.placeEach(c)
		}
		p.fillExisting(plain)
		p.retry(dependent, p.placeEach)
		if p.replace != nil && p.cluster.HasPodsBelow(next.priority) {
			for _, c := range all {
				p.placeOrPreempt(c)
			}
		}
	}
	p.retry(p.classes, p.placeEach) // A partner may be of a lower level.
}

func (p *packer) fillExisting(classes []*class) {
	// resumeAt has, for a class that has been refused, the next bin that takes it.
	resumeAt := map[*class]int{}
	areTooLarge := !slices.ContainsFunc(classes, func(c *class) bool { return p.most.holds(c.size) })
	for i := range p.existing {
		if areTooLarge && p.isAsMeasured(i) {
			continue
		}
		if classes = slices.DeleteFunc(classes, (*class).isPlaced); len(classes) == 0 {
			return
		}
		mayTry := func(c *class) bool { return resumeAt[c] <= i }
		p.fill(p.bins[i], classes, mayTry, func(c *class) {
			resumeAt[c] = p.existing
			if next := p.firstFit(c.waiting[0], slices.Values(p.bins[i+1:p.existing])); next != nil {
				resumeAt[c] = next.position
			}
		})
	}
}

// isAsMeasured reports whether the bin at a position is still the room's.
func (p *packer) isAsMeasured(position int) bool {
	return position < len(p.measured) && p.bins[position] == p.measured[position]
}
