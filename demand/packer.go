package demand

import (
	"cmp"
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/kube/needs"
)

// packer places pods in a model of its own. It is for one goroutine.
//
// While it packs, it must not call Check or Clone on that model: the next change
// would then copy the model's lists, and a new node would index all nodes again.
type packer struct {
	cluster *fit.Cluster
	scale   scale
	// samples has one node of each kind, whether it exists or is on offer.
	samples []*v1.Node

	members []*member
	classes []*class
	byKey   map[string]*class
	reaches map[string]*reach
	names   sets.Set[types.NamespacedName]

	// bins has the nodes that exist, those with the least room first, and then the new ones.
	bins     []*bin
	existing int
	byName   map[string]*bin
	roomy    roomy
	// placed is in the order of placing.
	placed []placement
	// growth is nil until new nodes may be added.
	growth *growth
}

// bin is a node's room.
type bin struct {
	name string
	// node is what a new node is modelled on.
	node           *v1.Node
	capacity, free size
	// offer is nil for a node that exists.
	offer *offer
}

// takesAnother reports whether b, which has a pod of c, might take one more.
func (b *bin) takesAnother(c *class) bool { return !c.onePerNode && b.free.holds(c.size) }

type placement struct {
	*member
	bin *bin
	// thanksTo is the kind of new node without which the pod would have no place, if any.
	thanksTo *offer
}

// newPacker takes the kinds that the cluster has, and any that are on offer.
func newPacker(cluster *fit.Cluster, kinds []fit.NodeKind) *packer {
	p := &packer{
		cluster: cluster.Clone(), byKey: map[string]*class{}, reaches: map[string]*reach{},
		names: sets.New[types.NamespacedName](), byName: map[string]*bin{},
	}
	for _, kind := range kinds {
		p.samples = append(p.samples, kind.NewNode("sample"))
	}
	p.scale = newScale(p.samples)
	return p
}

// join makes pod a member of its class, in which it does not wait yet.
func (p *packer) join(pod *v1.Pod) *member {
	m := &member{pod: pod, named: pod, turn: len(p.members)}
	if pod.Name == "" || p.names.Has(nameOf(pod)) {
		renamed := *pod
		renamed.Name = fmt.Sprintf("%s #%d", cmp.Or(pod.Name, pod.GenerateName), m.turn)
		m.named = &renamed
	}
	p.names.Insert(nameOf(m.named))
	p.members = append(p.members, m)

	key := classKey(pod)
	if p.byKey[key] == nil {
		p.byKey[key] = newClass(pod, p.scale, p.reachOf(pod))
		p.classes = append(p.classes, p.byKey[key])
	}
	m.class = p.byKey[key]
	return m
}

func (p *packer) reachOf(pod *v1.Pod) *reach {
	key := reachKey(pod)
	if p.reaches[key] == nil {
		r := &reach{needs: needs.Of(pod)}
		for _, node := range p.samples {
			if r.has(node) {
				r.freedom++
			}
		}
		p.reaches[key] = r
	}
	return p.reaches[key]
}

func (p *packer) addBin(b *bin) {
	p.bins = append(p.bins, b)
	p.byName[b.name] = b
}

// fits asks the model.
func (p *packer) fits(m *member, b *bin) bool {
	return p.cluster.FirstFit(m.named, []string{b.name}) == 0
}

func (p *packer) occupy(m *member, b *bin) {
	_ = p.cluster.Place(m.named, b.name) // The pod has a name, and the node is in the model.
	b.free.add(m.class.size, -1)
}

func (p *packer) place(m *member, b *bin) {
	p.occupy(m, b)
	placed := placement{member: m, bin: b}
	if p.growth != nil {
		placed.thanksTo = cmp.Or(b.offer, p.growth.latest)
	}
	p.placed = append(p.placed, placed)
}

// placeNext places the first of the pods that wait in c.
func (p *packer) placeNext(c *class, b *bin) {
	p.place(c.waiting[0], b)
	c.waiting = c.waiting[1:]
	if p.growth != nil {
		p.growth.notePlaced(c, b)
	}
}

// roomy is the bins that had room for a size, among those from one position to another.
// The pods of a StatefulSet are each a class, and this spares them a pass over all bins.
type roomy struct {
	size     size
	from, to int
	bins     []*bin
}

// withRoom returns the names of those of p.bins[from:to] that have room for a pod of c.
func (p *packer) withRoom(c *class, from, to int) []string {
	r := &p.roomy
	if !slices.Equal(r.size, c.size) || r.from != from || r.to > to {
		*r = roomy{size: c.size, from: from, to: from, bins: r.bins[:0]}
	}
	r.bins, r.to = append(r.bins, p.bins[r.to:to]...), to
	r.bins = slices.DeleteFunc(r.bins, func(b *bin) bool { return !b.free.holds(c.size) })
	names := make([]string, len(r.bins))
	for i, b := range r.bins {
		names[i] = b.name
	}
	return names
}

// placeEach gives the pods of c, in turn, the first of the named nodes that takes them.
// It stops at one that has no place, and returns the nodes that may yet take it.
func (p *packer) placeEach(c *class, names []string) (left []string) {
	for !c.isPlaced() && len(names) > 0 {
		i := p.cluster.FirstFit(c.waiting[0].named, names)
		if i < 0 {
			break
		}
		b := p.byName[names[i]]
		p.placeNext(c, b)
		if c.dependence != onNeighbours {
			names, i = names[i:], 0
		}
		if !b.takesAnother(c) {
			copy(names[1:], names[:i]) // This moves no more than was searched.
			names = names[1:]
		}
	}
	if c.dependence != onNeighbours {
		return nil
	}
	return names
}

// maxRounds bounds how often the pods that depend on their neighbours are tried again.
const maxRounds = 5

// retry calls try for each class that later pods may have let in, for as long as that places any.
func (p *packer) retry(classes []*class, try func(*class)) {
	classes = slices.DeleteFunc(slices.Clone(classes), func(c *class) bool { return c.dependence != onNeighbours })
	for range maxRounds {
		before := len(p.placed)
		for _, c := range classes {
			if !c.isPlaced() {
				try(c)
			}
		}
		if len(p.placed) == before {
			return
		}
	}
}

func nameOf(pod *v1.Pod) types.NamespacedName {
	return types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name}
}
