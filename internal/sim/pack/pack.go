// Package pack stands in for the scheduler and for an autoscaler. It places pods in the room that
// a cluster has, plays rollouts, and adds nodes for what is left. A pod is placed only where it [fit.Fits].
//
//   - Pods that are alike form a class (class.go), so that what rules out one rules out the rest.
//   - The packer (packer.go) has a clone of the model, and a bin for each node. Arithmetic on
//     the bins only proposes a place (search.go). The model decides, for every pod.
//   - Pods whose place depends on other pods or on volumes go first, each to the first node
//     that takes it. Then one node after another is filled with the plain pods (fill.go).
//   - That is done for the room that exists (room.go), and then for new nodes (growth.go),
//     each of the kind that suits the pods which are left (offer.go).
//   - A pod that finds no room may preempt. Its victims' replacements then wait like other pods (preempt.go).
//   - A session (session.go) goes on from there, as pods are evicted and nodes come and go.
//   - The scheduler packs less tightly. A request can ask for its way (scatter.go), and
//     a packing can estimate the spare nodes that it calls for (spare.go).
package pack

import (
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/kube/workload"
)

// Request is what is to be packed.
type Request struct {
	// Cluster is the model that the [Room] was measured in, or a changed clone of it.
	// It must have the same nodes, and the same pods on all but those of Changed.
	Cluster *fit.Cluster
	Changed []string
	// Pods may lack names of their own. Rollouts are played after those have taken what room they can.
	Pods     []*v1.Pod
	Rollouts []Rollout
	// Closed are nodes that replace their namesakes, and take no pod, whatever that tolerates.
	Closed []*v1.Node
	// Observer, if set, hears of each pod that comes or goes.
	Observer Observer
	// Arrivals has the kind of each new node that is there from the start.
	Arrivals []fit.NodeKind
	// Kinds may be added, as far as Limits allow. Of two that are as good, the first is chosen.
	Kinds  []fit.NodeKind
	Limits Limits
	// GrowsFor, if set, picks the pods that nodes are added for.
	GrowsFor func(*v1.Pod) bool
	// Replace, if set, lets pods preempt. Nodes are also added for the replacements of their victims.
	Replace Replacer
	// Seed, unless it is 0, has pods placed as the scheduler might, and not tightly.
	Seed uint64
	// Siblings, with a seed, has replicas spread as the scheduler does by default. It counts a workload's pods by node.
	Siblings func(workload.Key) map[string]int
	// ScoresWidely, with a seed, leaves the choice of a node mostly to chance where the scheduler has scores that are not worked out here.
	ScoresWidely bool
	// OneByOne, with a seed, has each new node filled before the next one comes, by the pods in the order given.
	OneByOne bool
}

// Limits say what can be added of [Request.Kinds], each of which they know by its position. Any may be nil.
type Limits struct {
	// Allows says whether so many nodes of each kind can be added.
	Allows func(counts []int) bool
	// Serves says whether a kind can be added for pods like one that it would take.
	Serves func(kind int, pod *v1.Pod) bool
	// IsByHand picks the kinds that no autoscaler adds. Of two kinds that are equally plain, such a one is chosen last.
	IsByHand func(kind int) bool
}

// Placement is a pod and its node. A new node has a name that no real one can.
type Placement struct {
	Pod  *v1.Pod
	Node string
	// ThanksTo is the position in [Request.Kinds] of the kind without which the pod would have no place, or -1.
	ThanksTo int
	// Arrival is the position of the node in [Request.Arrivals], or -1.
	Arrival int
}

// NewNode is a node that was added.
type NewNode struct {
	Name string
	// Kind is a position in [Request.Kinds].
	Kind int
}

// Leftover is some pods that have no place, for one reason.
type Leftover struct {
	Pods []*v1.Pod
	// First is the first of them, under a name that no other pod of the request has.
	First *v1.Pod
}

// Packing is the outcome of a [Request]. It is a packing that exists, and may not be the tightest.
type Packing struct {
	// Cluster is the model with the packing carried out.
	Cluster *fit.Cluster
	// Placed is in an order in which each placement is valid.
	Placed   []Placement
	Added    []NewNode
	Leftover []Leftover
	// Victims is in the order of preemption. It leaves out the pods that were going anyway.
	Victims []*Victim

	packer *packer
}

// Pack carries out a request on a clone of its model.
func (r *Room) Pack(request Request) *Packing {
	s := r.Begin(request)
	s.Settle()
	s.grow()
	return s.packer.packing(s.rollouts)
}

func (p *packer) isShort(rollouts []*rollout) bool {
	return slices.ContainsFunc(p.classes, func(c *class) bool { return !c.isPlaced() }) ||
		slices.ContainsFunc(rollouts, func(r *rollout) bool { return len(r.waiting) > 0 })
}

// helpedByNodes leaves out the classes that something would keep off any new node.
func (p *packer) helpedByNodes(growsFor func(*v1.Pod) bool) []*class {
	if !p.cluster.IsComplete(fit.Nodes) || !p.cluster.IsComplete(fit.Pods) {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(p.classes), func(c *class) bool {
		if !c.isPlaced() && c.waiting[0].replaces != nil {
			if IsExpendable(c.waiting[0].replaces.Occupant) {
				return true
			}
		} else if growsFor != nil && !growsFor(c.sample) {
			return true
		}
		return !c.isPlaced() && len(p.cluster.Check(c.waiting[0].named()).OnAnyNewNode()) > 0
	})
}

// arrivalOf returns the position of a bin's node in [Request.Arrivals], or -1.
func (p *packer) arrivalOf(b *bin) int {
	if position := b.position - len(p.measured); position >= 0 && position < p.arrivals {
		return position
	}
	return -1
}

func (p *packer) added() (nodes []NewNode) {
	for _, b := range p.bins[p.existing:] {
		nodes = append(nodes, NewNode{b.name, b.offer.position})
	}
	return nodes
}

func (p *packer) packing(rollouts []*rollout) *Packing {
	packing := &Packing{Cluster: p.cluster, packer: p, Victims: p.victims, Added: p.added()}
	for _, placed := range p.placed {
		placement := Placement{Pod: placed.pod, Node: placed.bin.name, ThanksTo: -1, Arrival: p.arrivalOf(placed.bin)}
		if placed.thanksTo != nil {
			placement.ThanksTo = placed.thanksTo.position
		}
		if placed.replaces != nil {
			placed.replaces.NewPlace = &placement
		} else {
			packing.Placed = append(packing.Placed, placement)
		}
	}
	leave := func(waiting []*member) {
		waiting = slices.DeleteFunc(slices.Clone(waiting), func(m *member) bool { return m.replaces != nil })
		if len(waiting) == 0 {
			return
		}
		left := Leftover{First: waiting[0].named()}
		for _, m := range waiting {
			left.Pods = append(left.Pods, m.pod)
		}
		packing.Leftover = append(packing.Leftover, left)
	}
	for _, c := range p.classes {
		leave(c.waiting)
	}
	for _, r := range rollouts { // Its first pod holds up the others.
		leave(r.waiting)
	}
	return packing
}
