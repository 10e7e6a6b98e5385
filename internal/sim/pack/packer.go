package pack

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/kube/devices"
	"github.com/unschedwatch/unschedwatch/internal/kube/needs"
	"github.com/unschedwatch/unschedwatch/internal/kube/store"
	"github.com/unschedwatch/unschedwatch/internal/kube/workload"
)

// packer places pods in a model of its own.
//
// While it packs, it should not call Check or Clone on that model: the next change
// would then copy the model's lists, and the next pod would count its neighbours afresh.
type packer struct {
	*Room
	cluster *fit.Cluster

	// members is by name. joined also counts those that a [Session] has removed.
	members map[types.NamespacedName]*member
	joined  int
	classes []*class
	byKey   map[string]*class

	// bins has the nodes that exist, and then those that the packer has added. It
	// shares the room's until they change.
	bins     []*bin
	existing int
	// arrivals is how many of the bins that exist are those of [Request.Arrivals]. They come right after the room's.
	arrivals int
	// newPositions has the bins that the room lacks.
	newPositions map[string]int
	searching    searching

	// placed is in the order of placing.
	placed []placement
	// growth is nil until new nodes may be added.
	growth *growth
	// random is nil unless pods are to be scattered.
	random       *rand.Rand
	siblings     func(workload.Key) map[string]int
	scoresWidely bool
	oneByOne     bool

	// replace is nil if no pod may preempt. leaving has the old pods of the rollouts, which need no replacement.
	replace Replacer
	leaving sets.Set[types.NamespacedName]
	victims []*Victim

	// observer may be nil.
	observer Observer
}

// bin is a node's room.
type bin struct {
	name     string
	position int
	// node is what a new node is modelled on.
	node           *v1.Node
	capacity, free size
	// isShared is set for a bin of the [Room], which must not be changed.
	isShared bool
	// isChanged is set if the node's labels and taints may no longer be those of node.
	isChanged bool
	// isClosed is set while the node takes no pod. It then has nothing free.
	isClosed bool
	// offer is nil for a node that exists.
	offer *offer
}

type placement struct {
	*member
	bin *bin
	// thanksTo is the kind of new node without which the pod would have no place, if any.
	thanksTo *offer
}

func newPacker(r *Room, request Request) *packer {
	p := &packer{
		Room:         r,
		cluster:      request.Cluster.Clone(),
		byKey:        map[string]*class{},
		members:      map[types.NamespacedName]*member{},
		bins:         slices.Clone(r.measured),
		newPositions: map[string]int{},
		arrivals:     len(request.Arrivals),
		oneByOne:     request.OneByOne,
		siblings:     request.Siblings,
		scoresWidely: request.ScoresWidely,
		replace:      request.Replace,
		observer:     request.Observer,
		leaving:      sets.New[types.NamespacedName](),
	}
	if request.Seed != 0 {
		p.random = rand.New(rand.NewPCG(request.Seed, 0))
	}
	for _, name := range request.Changed {
		if b := p.measureAgain(name); b != nil {
			b.isChanged = true
		}
	}
	for _, node := range request.Closed {
		p.setNode(node, true)
	}
	for _, kind := range request.Arrivals {
		b := p.newBin(newOffer(p.scale, kind))
		b.offer = nil
		p.addBin(b)
	}
	p.existing = len(p.bins)
	return p
}

// join makes pod a member of its class, in which it does not wait yet.
func (p *packer) join(pod *v1.Pod) *member {
	m := &member{pod: pod, name: nameOf(pod), turn: p.joined}
	p.joined++
	if pod.Name == "" || p.members[m.name] != nil {
		m.name.Name = fmt.Sprintf("%s #%d", cmp.Or(pod.Name, pod.GenerateName), m.turn)
	}
	p.members[m.name] = m
	m.class = p.classOf(m)
	return m
}

func (p *packer) classOf(m *member) *class {
	pod := m.pod
	objects := p.objectsFor(pod)
	key := classKey(pod, objects)
	if p.byKey[key] == nil {
		c := newClass(pod, p.scale, p.reachOf(pod), devices.AreAskedBy(objects, pod))
		c.isInDoubt = c.asksForDevices && slices.ContainsFunc(p.cluster.Check(m.named()).Unchecked(), devices.IsAboutAnError)
		p.byKey[key] = c
		p.classes = append(p.classes, c)
	}
	return p.byKey[key]
}

// objectsFor returns the model's objects if pod may have claims among them.
func (p *packer) objectsFor(pod *v1.Pod) *store.Store {
	if len(storageOf(pod))+len(pod.Spec.ResourceClaims) == 0 && !needs.HasExtendedResource(pod) {
		return &store.Store{}
	}
	return (*store.Store)(p.cluster.Objects())
}

// binNamed returns nil for a node that the model lacks.
func (p *packer) binNamed(name string) *bin {
	if i, ok := p.positions[name]; ok {
		return p.bins[i]
	}
	if i, ok := p.newPositions[name]; ok {
		return p.bins[i]
	}
	return nil
}

// writable returns the bin in b's position, which the packer may change.
func (p *packer) writable(b *bin) *bin {
	if b = p.bins[b.position]; b.isShared {
		b = new(*b)
		b.free = slices.Clone(b.free)
		b.isShared = false
		p.bins[b.position] = b
	}
	return b
}

// measureAgain is for a node that may have more room than before. It returns its bin, or nil if it has none.
func (p *packer) measureAgain(name string) *bin {
	b := p.binNamed(name)
	if b == nil {
		return nil
	}
	b = p.writable(b)
	if b.isClosed {
		clear(b.free)
		p.searching.noteChanged()
		return b
	}
	b.free = p.scale.of(p.cluster.Free(name))
	p.searching.noteFreed(b)
	return b
}

// setNode replaces a node, and closes or opens its bin.
func (p *packer) setNode(node *v1.Node, isClosed bool) {
	if b := p.binNamed(node.Name); b != nil {
		p.cluster.Set(node)
		p.writable(b).isClosed = isClosed
		p.measureAgain(node.Name)
	}
}

// newBin adds a node to the model, and returns its bin, which is not in use yet.
func (p *packer) newBin(o *offer) *bin {
	b := &bin{position: len(p.bins), node: o.node, capacity: o.capacity, free: slices.Clone(o.capacity), offer: o}
	b.name = fmt.Sprint("new node ", len(p.bins)-len(p.measured)+1) // No real node's name has a space.
	for p.cluster.AddNode(o.kind, b.name) != nil {                  // The model is that of an earlier plan.
		b.name += "+"
	}
	return b
}

func (p *packer) addBin(b *bin) {
	p.bins = append(p.bins, b)
	p.newPositions[b.name] = b.position
	p.searching.changes++
}

// fits asks the model.
func (p *packer) fits(m *member, b *bin) bool {
	return !m.class.isInDoubt && p.cluster.FirstFit(m.asked(), []string{b.name}) == 0
}

func (p *packer) occupy(m *member, b *bin) {
	if m.twins == nil || !p.cluster.PlaceLike(m.twins.placed, m.name.Name, b.name) {
		_ = p.cluster.Place(m.named(), b.name) // The pod has a name, and the node is in the model.
	}
	if m.twins != nil {
		m.twins.placed = m.name
	}
	p.writable(b).free.add(m.class.size, -1)
	p.searching.changes++
	if p.observer != nil {
		placed, _ := p.cluster.Pod(m.name)
		p.observer.Came(placed)
	}
}

func (p *packer) place(m *member, b *bin) {
	p.occupy(m, b)
	placed := placement{member: m, bin: p.bins[b.position]}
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

// evict takes a pod out of the model, if it is there.
func (p *packer) evict(name types.NamespacedName) {
	if old, takesRoom := p.cluster.Pod(name); takesRoom {
		p.cluster.Evict(name)
		p.measureAgain(old.Node)
		if p.observer != nil {
			p.observer.Went(old)
		}
	}
}

// placeEach gives the pods of c a place in turn, and stops at one that has none.
func (p *packer) placeEach(c *class) {
	for !c.isPlaced() {
		b := p.findBin(c.waiting[0])
		if b == nil {
			return
		}
		p.placeNext(c, b)
	}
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
