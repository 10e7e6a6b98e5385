package pack

import (
	"cmp"
	"math"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/kube/nodeset"
)

// leastUse is the share of a node below which a smaller kind is preferred, even if that takes more nodes.
const leastUse = 0.25

// offer is a kind of node that may be added.
type offer struct {
	kind fit.NodeKind
	// position is that in [Request.Kinds].
	position int
	// node is a new one, and capacity is what its DaemonSet pods leave of it.
	node     *v1.Node
	capacity size
	// specialness and byHand rank it: the lower comes first.
	specialness, byHand int

	// wanted is the total of the waiting pods that could use such a node.
	wanted size
	// slack is the room on its new nodes that has yet to be filled.
	slack size
	// refused has the plain classes that the model kept off one of its nodes.
	refused sets.Set[*class]
}

// growth is the choice among the kinds on offer.
type growth struct {
	scale  scale
	offers []*offer
	// suitable has the offers that are large enough for a class, and within its reach.
	suitable map[*class][]*offer
	// counted has the classes whose waiting pods are in the offers' totals.
	counted sets.Set[*class]
	// latest is the kind of the node that was added last.
	latest *offer
	// counts has the nodes that have been added, by position. allows is [Limits.Allows].
	counts []int
	allows func(counts []int) bool
}

func newOffer(s scale, kind fit.NodeKind) *offer {
	o := &offer{kind: kind, node: kind.NewNode("new node"), wanted: s.zero(), slack: s.zero(), refused: sets.New[*class]()}
	o.specialness = nodeset.Specialness(o.node)
	o.capacity = s.of(o.node.Status.Allocatable)
	o.capacity.add(s.of(kind.Overhead()), -1)
	return o
}

// newGrowth offers kinds to some classes.
func newGrowth(s scale, kinds []fit.NodeKind, limits Limits, classes []*class) *growth {
	g := &growth{scale: s, suitable: map[*class][]*offer{}, counted: sets.New(classes...), counts: make([]int, len(kinds)), allows: limits.Allows}
	for i, kind := range kinds {
		o := newOffer(s, kind)
		o.position = i
		if limits.IsByHand != nil && limits.IsByHand(i) {
			o.byHand = 1
		}
		g.offers = append(g.offers, o)
		for _, c := range classes {
			if o.capacity.holds(c.size) && c.reach.has(o.node) && (limits.Serves == nil || limits.Serves(i, c.sample)) {
				g.suitable[c] = append(g.suitable[c], o)
				o.wanted.add(c.size, float64(len(c.waiting)))
			}
		}
	}
	return g
}

func (g *growth) mayAddFor(c *class) bool { return len(g.suitable[c]) > 0 && g.counted.Has(c) }

// allowsMore reports whether count further nodes of a kind can be added.
func (g *growth) allowsMore(o *offer, count int) bool {
	if g.allows == nil {
		return true
	}
	counts := slices.Clone(g.counts)
	counts[o.position] += count
	return g.allows(counts)
}

func (g *growth) noteAdded(b *bin) {
	g.counts[b.offer.position]++
	g.latest = b.offer
	b.offer.slack.add(b.capacity, 1)
}

func (g *growth) notePlaced(c *class, b *bin) {
	g.discount(c, 1)
	if b.offer != nil {
		b.offer.slack.add(c.size, -1)
	}
}

// giveUp stops sizing nodes for the pods that wait in c.
func (g *growth) giveUp(c *class) {
	g.discount(c, len(c.waiting))
	g.counted.Delete(c)
}

func (g *growth) discount(c *class, pods int) {
	if g.counted.Has(c) {
		for _, o := range g.suitable[c] {
			o.wanted.add(c.size, -float64(pods))
		}
	}
}

// forgetSlack is for when the room on the new nodes is spoken for, or of no use to any pod.
func (g *growth) forgetSlack() {
	for _, o := range g.offers {
		clear(o.slack)
	}
}

// choicesFor orders the kinds for the next node of a class. Plain kinds come before those
// with taints or with devices that would lie idle. Then comes the kind that would take the
// most, unless it would be mostly empty, then the smallest, and then the first on offer.
func (g *growth) choicesFor(c *class, count int) []*offer {
	slack := g.scale.zero()
	for _, o := range g.suitable[c] {
		slack.add(o.slack, 1)
	}
	ranks := map[*offer][]int{}
	for _, o := range g.suitable[c] {
		load := g.loadOn(o, c, count, slack)
		emptiness, taken := 0, -roughly(g.scale.weight(load))
		if use := 1 / o.capacity.timesHeld(load); use < leastUse {
			emptiness = -roughly(use)
		}
		ranks[o] = []int{o.specialness, o.byHand, g.idleDevices(o, c), emptiness, taken, roughly(g.scale.weight(o.capacity))}
	}
	return slices.SortedStableFunc(slices.Values(g.suitable[c]), func(a, b *offer) int { return slices.Compare(ranks[a], ranks[b]) })
}

// loadOn estimates what a new node would take: pods of c, and its share of the others
// that the slack leaves.
func (g *growth) loadOn(o *offer, c *class, count int, slack size) size {
	if c.onePerNode {
		count = 1
	}
	load := g.scale.zero()
	load.add(c.size, min(float64(count), math.Floor(o.capacity.timesHeld(c.size))))

	others, room := slices.Clone(o.wanted), slices.Clone(o.capacity)
	if g.counted.Has(c) {
		others.add(c.size, -float64(len(c.waiting)))
	}
	room.add(load, -1)
	unmet := 1 - min(1, slack.timesHeld(others))
	load.add(others, min(unmet, room.timesHeld(others)))
	return load
}

// idleDevices counts the extended resources of o that c does not ask for, and as one more any DRA devices.
func (g *growth) idleDevices(o *offer, c *class) (count int) {
	if o.kind.HasDevices() && !c.asksForDevices {
		count++
	}
	for i, name := range g.scale.names {
		if o.capacity[i] > 0 && c.size[i] == 0 && strings.Contains(string(name), "/") {
			count++
		}
	}
	return count
}

// roughly maps positive numbers that are within a few percent of each other to the same step, mostly.
func roughly(x float64) int {
	return int(math.Round(20 * math.Log(cmp.Or(x, math.SmallestNonzeroFloat64))))
}
