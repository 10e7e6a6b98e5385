package fleet

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/kube/needs"
	"github.com/unschedwatch/unschedwatch/internal/kube/nodeset"
	"github.com/unschedwatch/unschedwatch/internal/sim"
	"github.com/unschedwatch/unschedwatch/internal/sim/pack"
)

// expect has a request count on the nodes that are coming, and returns those in the order of its Arrivals.
// One that has joined is taken out of the model, since the arrival stands for it, unless some pod names it.
func (f *Fleet) expect(request *pack.Request) []Arrival {
	coming := slices.DeleteFunc(f.Coming(), func(a Arrival) bool { return len(a.Kind.Nodes) == 0 })
	if len(coming) == 0 {
		return nil
	}
	named := sets.New[string]()
	for _, pod := range request.Pods {
		named.Insert(needs.NamedNodes(pod)...)
	}
	request.Cluster = request.Cluster.Clone()
	for _, a := range coming {
		request.Arrivals = append(request.Arrivals, a.Kind)
		if a.Node != nil && !named.Has(a.Node.Name) {
			request.Cluster.Delete(a.Node)
		}
	}
	return coming
}

// Growth returns what a packer may add of some kinds, beyond the nodes that it has added already.
func (f *Fleet) Growth(kinds []fit.NodeKind, already []sim.Addition) pack.Limits {
	if !f.HasAutoscaler() {
		return pack.Limits{}
	}
	return pack.Limits{
		Allows:   func(counts []int) bool { return f.Obstacle(slices.Concat(already, Additions(kinds, counts))) == nil },
		IsByHand: func(kind int) bool { return f.supplierFor(kinds[kind].Nodes[0]) == nil },
		Serves: func(kind int, pod *v1.Pod) bool {
			return f.mismatchWith(pod, []sim.Addition{{Kind: kinds[kind], Count: 1}}) == nil
		},
	}
}

// WithComingKinds adds to some kinds those of which the only nodes are on their way.
func (f *Fleet) WithComingKinds(kinds []fit.NodeKind) []fit.NodeKind {
	kinds = slices.Clip(kinds)
	for _, a := range f.Coming() {
		if !a.isSized || len(a.Kind.Nodes) == 0 {
			continue
		}
		node := a.Kind.Nodes[0]
		if !slices.ContainsFunc(kinds, func(kind fit.NodeKind) bool { return kind.Nodes[0] == node || f.isOneMachine(kind.Nodes[0], node) }) {
			kinds = append(kinds, a.Kind)
		}
	}
	return kinds
}

// isOneMachine reports whether a node is in use, and of the pool, the type and the zone of one that is coming.
func (f *Fleet) isOneMachine(node, coming *v1.Node) bool {
	pool := f.PoolOf(node)
	isSame := func(key string) bool { return node.Labels[key] == coming.Labels[key] }
	return pool != nil && pool == f.PoolOf(coming) && isSame(v1.LabelInstanceTypeStable) && isSame(v1.LabelTopologyZone) && !slices.ContainsFunc(node.Spec.Taints, pool.IsStartupTaint)
}

// isProven reports whether an autoscaler is known to make nodes of a kind, which then come into use.
func (f *Fleet) isProven(kind fit.NodeKind) bool {
	node := kind.Nodes[0]
	if pool := f.PoolOf(node); pool != nil {
		return pool.makes(node) && !slices.ContainsFunc(node.Spec.Taints, pool.IsStartupTaint)
	}
	return f.supplierFor(node) != nil
}

// Forecast is where some pods go if the autoscalers add what they are known to be able to.
type Forecast struct {
	*Fleet
	// Awaited is by [pack.Placement.Arrival].
	Awaited []Arrival
	kinds   []fit.NodeKind
	supply
	// unbounded has, for a supplier, what it would have to add for the pods that are left.
	unbounded map[supplier]supply
}

// supply is a packing with new nodes.
type supply struct {
	*pack.Packing
	added  []sim.Addition
	places map[*v1.Pod]pack.Placement
}

func newSupply(request pack.Request, present []fit.NodeKind) supply {
	s := supply{Packing: pack.NewRoom(request.Cluster, slices.Concat(present, request.Kinds, request.Arrivals)).Pack(request), places: map[*v1.Pod]pack.Placement{}}
	counts := make([]int, len(request.Kinds))
	for _, node := range s.Added {
		counts[node.Kind]++
	}
	s.added = Additions(request.Kinds, counts)
	for _, placed := range s.Placed {
		s.places[placed.Pod] = placed
	}
	return s
}

// Forecast packs all pods that wait, since they compete for the nodes that are coming, and for the limits.
func (f *Fleet) Forecast(pods []*v1.Pod) *Forecast {
	working := slices.DeleteFunc(slices.Clone(f.world.NodeKinds()), func(kind fit.NodeKind) bool { return !slices.ContainsFunc(kind.Nodes, nodeset.IsWorthCopying) })
	proven := slices.DeleteFunc(f.WithComingKinds(working), func(kind fit.NodeKind) bool { return !f.isProven(kind) })
	return f.Pack(pack.Request{Cluster: f.world.Cluster(), Pods: pods, Kinds: proven})
}

// Pack carries out a request on the world's model, with the nodes that are coming, and within the autoscalers' limits.
func (f *Fleet) Pack(request pack.Request) *Forecast {
	request.Limits = f.Growth(request.Kinds, nil)
	if f.HasAutoscaler() { // Growth does not look at spreads, since a scenario moves the pod's siblings.
		request.Limits.Serves = func(kind int, pod *v1.Pod) bool {
			return f.ObstacleFor(pod, []sim.Addition{{Kind: request.Kinds[kind], Count: 1}}) == nil
		}
	}
	fc := &Forecast{Fleet: f, kinds: request.Kinds, unbounded: map[supplier]supply{}}
	fc.Awaited = f.expect(&request)
	fc.supply = newSupply(request, f.world.NodeKinds())
	return fc
}

// ObstacleToMore returns what keeps one more node of a kind from being added, or nil.
func (fc *Forecast) ObstacleToMore(kind fit.NodeKind) *Obstacle {
	return fc.Obstacle(append(slices.Clip(fc.added), sim.Addition{Kind: kind, Count: 1}))
}

// needsOf returns all that a supplier would have to add, if nothing were in its way. It returns false if that would not place a pod that is left.
func (fc *Forecast) needsOf(s supplier, pod *v1.Pod) ([]sim.Addition, bool) {
	if _, isKnown := fc.unbounded[s]; !isKnown {
		request := pack.Request{Cluster: fc.Cluster}
		request.Kinds = slices.DeleteFunc(slices.Clone(fc.kinds), func(kind fit.NodeKind) bool { return fc.supplierFor(kind.Nodes[0]) != s || !fc.isProven(kind) })
		for _, left := range fc.Leftover {
			request.Pods = append(request.Pods, left.Pods...)
		}
		if fc.unbounded[s] = (supply{}); len(request.Kinds) > 0 {
			fc.unbounded[s] = newSupply(request, fc.world.NodeKinds())
		}
	}
	_, isPlaced := fc.unbounded[s].places[pod]
	return slices.Concat(fc.partOf(s, fc.added), fc.unbounded[s].added), isPlaced
}
