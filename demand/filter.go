package demand

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/clock"

	"github.com/unschedwatch/unschedwatch/conditions"
	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/sim/pack"
)

// DefaultHold is what a zero [FilterOptions.Hold] stands for.
const DefaultHold = 70 * time.Second

const (
	// patience is how long a pod is dropped for fitting. A working scheduler has tried
	// it again by then, so if it still waits, the scheduler is down or knows better.
	patience = 6 * time.Minute
	// memory is how long a purchase counts, and how long a pod that is not seen is remembered.
	memory = 20 * time.Minute
)

// ErrInvalidOptions is wrapped by every error about a bad option.
var ErrInvalidOptions = errors.New("invalid demand options")

// FilterOptions configure [NewFilter]. The zero value is valid, and holds no pod back.
type FilterOptions struct {
	// GroupOf returns the group that node belongs to, under the name that [Filter.Bought]
	// is given, or "" for none. It should ask the provider, since a node's labels are
	// what may be wrong. It should return "" for a node that the host takes to be booting still.
	// It is asked about recent nodes only, and must not call the Filter.
	GroupOf func(node *v1.Node) string
	// Templates, if set, returns what the host expects a new node of each group to be like. A pod
	// is then not held while some other group would take it. It must not call the Filter.
	Templates func() map[string]*v1.Node
	// Hold is the longest that a pod is held back after a purchase. Zero means [DefaultHold].
	Hold time.Duration
	// HoldsOnly has the Filter drop a pod only as [Held]. It is for a host that has already put pods into the room
	// that exists, as Cluster Autoscaler has. The Filter would count that room a second time.
	HoldsOnly bool
	// Clock is the real one if nil.
	Clock clock.PassiveClock
}

// Filter keeps the pending pods that are worth buying nodes for. It is safe for
// concurrent use. What it remembers is in memory, and a new Filter holds no pod back.
//
// No pod starves. One that has fitted for six minutes is no longer dropped as [FitsNow].
// One is [Held] for at most [FilterOptions.Hold], and then not again until more is bought for it.
type Filter struct {
	options FilterOptions

	mu      sync.Mutex
	fitting map[podKey]*fitting
	bought  map[batch]*purchases
}

type podKey struct {
	types.NamespacedName
	uid types.UID
}

// fitting is when a pod that has fitted ever since was first and last judged.
type fitting struct{ since, seen time.Time }

// Selection is the answer of a [Filter]. Each pod is in Kept or in Dropped, in the order given.
type Selection struct {
	Kept    []*v1.Pod
	Dropped []Omission
	// Cluster is the model with the pods that fit placed. Plan for Kept in this one,
	// or their room is counted twice.
	Cluster *fit.Cluster
}

// NewFilter returns a Filter that knows of no purchase.
func NewFilter(options FilterOptions) (*Filter, error) {
	if options.Hold = cmp.Or(options.Hold, DefaultHold); options.Hold < 0 {
		return nil, fmt.Errorf("%w: Hold is %v, but must be positive, or zero for the default", ErrInvalidOptions, options.Hold)
	}
	if options.Clock == nil {
		options.Clock = clock.RealClock{}
	}
	return &Filter{options: options, fitting: map[podKey]*fitting{}, bought: map[batch]*purchases{}}, nil
}

// Apply drops the pods that fit the room in cluster when packed together, those that no
// new node would help, and those for which a group keeps bringing up wrong nodes.
//
// It keeps a pod that it cannot judge. It also keeps one with no verdict from the scheduler,
// such as an autoscaler makes for itself. Nodes that are still booting are the caller's
// to count: add them to a clone of the model, or leave out the pods that they are for.
func (f *Filter) Apply(cluster *fit.Cluster, pods []*v1.Pod) Selection {
	f.mu.Lock()
	defer f.mu.Unlock()
	now := f.options.Clock.Now()
	maps.DeleteFunc(f.fitting, func(_ podKey, h *fitting) bool { return now.Sub(h.seen) > memory })
	f.forgetPurchases(now.Add(-memory))

	cluster = cluster.Clone() // All pods are to see the same state.
	judged, omitted := setAside(cluster, pods)
	judged = withOwnVerdict(judged)
	dropped := map[*v1.Pod]Omission{}
	for _, o := range omitted {
		if o.Reason == Gated && !f.options.HoldsOnly {
			dropped[o.Pod] = o
		}
	}
	if len(judged) > 0 && !f.options.HoldsOnly {
		cluster, judged = f.pack(cluster, judged, now, dropped)
	}
	f.hold(cluster, judged, now, dropped)

	selection := Selection{Cluster: cluster}
	for _, pod := range pods {
		if o, isDropped := dropped[pod]; isDropped {
			selection.Dropped = append(selection.Dropped, o)
		} else {
			selection.Kept = append(selection.Kept, pod)
		}
	}
	return selection
}

// pack adds to dropped the pods that need no node, or that none would help. It returns the
// model with the pods that fit placed, and the pods that a new node may help.
func (f *Filter) pack(cluster *fit.Cluster, pods []*v1.Pod, now time.Time, dropped map[*v1.Pod]Omission) (_ *fit.Cluster, needy []*v1.Pod) {
	packing := pack.NewRoom(cluster, cluster.NodeKinds()).Pack(pack.Request{Cluster: cluster, Pods: pods})
	for _, placed := range packing.Placed {
		key := podKey{nameOf(placed.Pod), placed.Pod.UID}
		if f.fitting[key] == nil {
			f.fitting[key] = &fitting{since: now}
		}
		f.fitting[key].seen = now
		if now.Sub(f.fitting[key].since) < patience {
			dropped[placed.Pod] = Omission{placed.Pod, FitsNow, "there is room for it on the node " + placed.Node}
		}
	}
	for _, left := range packing.Leftover {
		// A tie that only the packing has made may never come about.
		ties := cluster.Check(left.Pods[0]).OnAnyNewNode()
		for _, pod := range left.Pods {
			delete(f.fitting, podKey{nameOf(pod), pod.UID})
			if len(ties) > 0 {
				dropped[pod] = Omission{pod, NoNodeHelps, describeBlockers(ties)}
			} else {
				needy = append(needy, pod)
			}
		}
	}
	return packing.Cluster, needy
}

// withOwnVerdict returns the pods that the scheduler has refused, without any later copies of them.
func withOwnVerdict(pods []*v1.Pod) (refused []*v1.Pod) {
	seen := sets.New[types.NamespacedName]()
	for _, pod := range pods {
		state := conditions.StateOf(pod)
		if pod.Name != "" && !seen.Has(nameOf(pod)) && (state.IsDemand() || state == conditions.Nominated) {
			seen.Insert(nameOf(pod))
			refused = append(refused, pod)
		}
	}
	return refused
}

func nameOf(pod *v1.Pod) types.NamespacedName {
	return types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name}
}
