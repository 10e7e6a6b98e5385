// Package fleet says which nodes a cluster's autoscalers have asked for, and which they could still add. It goes by
// Karpenter's NodePools and NodeClaims, and by Cluster Autoscaler's status. It does no I/O, and reads no Events on pods.
//
//   - A supplier is a NodePool (pool.go) or a node group (group.go). An [Obstacle] keeps one from adding nodes.
//   - An [Arrival] is a node that has been asked for, and is not in use yet (arrival.go).
//   - A pool's labels and taints can prove that it has no node for a pod (match.go), and so can a spread (spread.go).
//   - Neither autoscaler publishes its machine types. So only a node that exists, or is coming, can
//     show that it has one that will do. A [Forecast] packs pods onto such nodes (forecast.go).
//   - An [Outlook] sums that up for the pods of one workload (outlook.go).
package fleet

import (
	"cmp"
	"slices"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/kube/autoscaler"
	"github.com/unschedwatch/unschedwatch/internal/kube/catalog"
	"github.com/unschedwatch/unschedwatch/internal/kube/custom"
	"github.com/unschedwatch/unschedwatch/internal/kube/store"
	"github.com/unschedwatch/unschedwatch/internal/sim"
)

// Clock says whether more than a period has gone by since start.
type Clock func(period time.Duration, start time.Time) bool

// At returns a clock that stands at a time, or for the zero time at the present.
func At(now time.Time) Clock {
	now = cmp.Or(now, time.Now())
	return func(period time.Duration, start time.Time) bool { return now.Sub(start) > period }
}

// Fleet is the autoscalers of a cluster at one moment. It is for one goroutine.
type Fleet struct {
	world     *sim.World
	hasPassed Clock
	// pools is in the order in which Karpenter tries them. knowsPools is set if there are no others.
	pools      []*Pool
	knowsPools bool
	// launchFailures returns the Events on the NodeClaims that could not be launched.
	launchFailures func() []*v1.Event
	// status is nil unless Cluster Autoscaler's was read.
	status *autoscaler.Status
	groups []*group

	// arrivals is nil until allArrivals has been called.
	arrivals   []Arrival
	supplierOf map[*v1.Node]supplier
	// skews remembers the answers of skewAgainst.
	skews map[*v1.Pod]*Obstacle
}

// supplier is a NodePool or a node group.
type supplier interface {
	source() string
	// String is like "the NodePool default".
	String() string
	// obstacle returns nil if nothing is known to keep it from adding all of some nodes of its own kinds.
	obstacle(additions []sim.Addition) *Obstacle
}

// Trouble is a sort of [Obstacle].
type Trouble int

// The sorts.
const (
	// Full is a limit that has been reached.
	Full Trouble = iota
	// Broken is a launch that fails.
	Broken
	// Stalled is a node that has joined, and does not come into use.
	Stalled
	// LacksDevice is a node that has joined, and does not advertise a device that it was launched for.
	LacksDevice
	// Idle is an autoscaler that adds no node at all.
	Idle
	// Unsuited is a supplier that does not make such nodes.
	Unsuited
	// Skewed is a spread that waits for a domain which the supplier cannot reach.
	Skewed
	// Expendable is a pod whose priority is too low to be bought for.
	Expendable
)

// Obstacle keeps an autoscaler from adding a node.
type Obstacle struct {
	Trouble Trouble
	// Text is a statement and Remedy an order, with no capital and no full stop.
	Text, Remedy string
	// Command, if set, carries out the remedy.
	Command []string
}

// New reads the autoscalers' objects among those of a world.
func New(world *sim.World, hasPassed Clock) *Fleet {
	objects := world.Objects()
	f := &Fleet{world: world, hasPassed: hasPassed, supplierOf: map[*v1.Node]supplier{}, skews: map[*v1.Pod]*Obstacle{}}
	f.knowsPools = objects.IsWhole(catalog.NodePools, metav1.NamespaceAll)
	f.launchFailures = sync.OnceValue(func() []*v1.Event {
		return slices.DeleteFunc(store.Sorted[*v1.Event](objects), func(e *v1.Event) bool {
			return e.InvolvedObject.Kind != catalog.NodeClaims.Entry().Name() || (e.Reason != autoscaler.InsufficientCapacity && e.Reason != autoscaler.NodeClassNotReady)
		})
	})
	f.readPools(store.Sorted[*custom.NodePool](objects), store.Sorted[*custom.NodeClaim](objects))
	f.readStatus(store.Sorted[*v1.ConfigMap](objects))
	return f
}

// HasAutoscaler reports whether the objects show one.
func (f *Fleet) HasAutoscaler() bool { return f.knowsPools || len(f.pools) > 0 || f.status != nil }

// Pools returns Karpenter's.
func (f *Fleet) Pools() []*Pool { return f.pools }

// PoolOf returns nil for a node that is of no pool that was read.
func (f *Fleet) PoolOf(node metav1.Object) *Pool {
	name := node.GetLabels()[custom.NodePoolLabel]
	if i := slices.IndexFunc(f.pools, func(p *Pool) bool { return p.Name == name }); i >= 0 {
		return f.pools[i]
	}
	return nil
}

// supplierFor returns nil for a node that no autoscaler is known to have made.
func (f *Fleet) supplierFor(node *v1.Node) supplier {
	s, isKnown := f.supplierOf[node]
	if isKnown {
		return s
	}
	if pool := f.PoolOf(node); pool != nil {
		s = pool
	} else if g := f.groupOf(node); g != nil {
		s = g
	}
	f.supplierOf[node] = s
	return s
}

// Supplier names the NodePool or the node group that makes nodes of a kind, or returns "" if none is known to.
func (f *Fleet) Supplier(kind fit.NodeKind) string {
	if s := f.supplierFor(kind.Nodes[0]); s != nil {
		return s.String()
	}
	return ""
}

// Obstacle returns nil if nothing is known to keep all of some nodes from being added. Those that no autoscaler makes can be added by hand.
func (f *Fleet) Obstacle(additions []sim.Addition) *Obstacle {
	var asked []supplier
	for _, added := range additions {
		node := added.Kind.Nodes[0]
		s := f.supplierFor(node)
		switch name := node.Labels[custom.NodePoolLabel]; {
		case added.Count == 0 || slices.Contains(asked, s):
		case s != nil:
			asked = append(asked, s)
			if o := s.obstacle(f.partOf(s, additions)); o != nil {
				return o
			}
		case name != "" && f.knowsPools:
			return &Obstacle{Trouble: Unsuited, Text: "the NodePool " + name + " no longer exists", Remedy: "create the NodePool " + name + " again"}
		}
	}
	return nil
}

func (f *Fleet) partOf(s supplier, additions []sim.Addition) []sim.Addition {
	return slices.DeleteFunc(slices.Clone(additions), func(added sim.Addition) bool { return added.Count == 0 || f.supplierFor(added.Kind.Nodes[0]) != s })
}

// Additions pairs kinds with their counts, and leaves out those of none.
func Additions(kinds []fit.NodeKind, counts []int) (additions []sim.Addition) {
	for i, count := range counts {
		if count > 0 {
			additions = append(additions, sim.Addition{Kind: kinds[i], Count: count})
		}
	}
	return additions
}
