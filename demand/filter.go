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
	// what may be wrong. It is asked about recent nodes only, and must not call the Filter.
	GroupOf func(node *v1.Node) string
	// Hold is the longest that a pod is held back after a purchase. Zero means [DefaultHold].
	Hold time.Duration
	// Clock is the real one if nil.
	Clock clock.PassiveClock
}

// Filter keeps the pending pods that are worth buying nodes for. It is safe for
// concurrent use. What it remembers is in memory, and a new Filter holds no pod back.
//
// No pod starves. One that has fitted for six minutes is no longer dropped as [FitsNow].
// One is [Held] for at most [FilterOptions.Hold] in all, until more is bought for it.
type Filter struct {
	options FilterOptions

	mu   sync.Mutex
	pods map[podKey]*history
}

type podKey struct {
	types.NamespacedName
	uid types.UID
}

// history is what a Filter remembers of a pod.
type history struct {
	seen time.Time
	// fitsSince is zero unless the pod fitted when it was last judged.
	fitsSince time.Time
	// heldAt is when it was last judged if it was held then, and otherwise zero.
	heldAt time.Time
	// heldFor is how long it had been held by then, since the last purchase.
	heldFor time.Duration
	// boughtAt has the first purchase from each group since a hold last reached its limit.
	boughtAt map[string]time.Time
}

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
	return &Filter{options: options, pods: map[podKey]*history{}}, nil
}

// Apply drops the pods that fit the room in cluster when packed together, those that no
// new node would help, and those that a node which was just bought for them refuses.
//
// It keeps a pod that it cannot judge. It also keeps one with no verdict from the scheduler,
// such as an autoscaler makes for itself. Nodes that are still booting are the caller's
// to count: add them to a clone of the model, or leave out the pods that they are for.
func (f *Filter) Apply(cluster *fit.Cluster, pods []*v1.Pod) Selection {
	f.mu.Lock()
	defer f.mu.Unlock()
	now := f.options.Clock.Now()
	maps.DeleteFunc(f.pods, func(_ podKey, h *history) bool { return now.Sub(h.seen) > memory })

	cluster = cluster.Clone() // All pods are to see the same state.
	judged, omitted := setAside(cluster, pods)
	judged = withOwnVerdict(judged)
	dropped := map[*v1.Pod]Omission{}
	for _, o := range omitted {
		if o.Reason == Gated {
			dropped[o.Pod] = o
		}
	}
	selection := Selection{Cluster: cluster}
	if len(judged) > 0 {
		selection.Cluster = f.judge(cluster, judged, now, dropped)
	}
	for _, pod := range pods {
		if o, isDropped := dropped[pod]; isDropped {
			selection.Dropped = append(selection.Dropped, o)
		} else {
			selection.Kept = append(selection.Kept, pod)
		}
	}
	return selection
}

// judge adds to dropped, and returns the model with the pods that fit placed.
func (f *Filter) judge(cluster *fit.Cluster, pods []*v1.Pod, now time.Time, dropped map[*v1.Pod]Omission) *fit.Cluster {
	packing := pack.NewRoom(cluster, cluster.NodeKinds()).Pack(pack.Request{Cluster: cluster, Pods: pods})
	for _, placed := range packing.Placed {
		h := f.historyOf(placed.Pod, now)
		h.release(now)
		h.fitsSince = cmp.Or(h.fitsSince, now)
		if now.Sub(h.fitsSince) < patience {
			dropped[placed.Pod] = Omission{placed.Pod, FitsNow, "there is room for it on the node " + placed.Node}
		}
	}

	recent := f.recentNodes(packing.Cluster, now)
	for _, left := range packing.Leftover {
		// A tie that only the packing has made may never come about.
		ties := cluster.Check(left.Pods[0]).OnAnyNewNode()
		refusals := newRefusals(packing.Cluster, left.Pods[0], recent)
		for _, pod := range left.Pods {
			h := f.historyOf(pod, now)
			h.fitsSince = time.Time{}
			if len(ties) > 0 {
				h.release(now)
				dropped[pod] = Omission{pod, NoNodeHelps, describeBlockers(ties)}
			} else if why := h.hold(refusals, now, f.options.Hold); why != "" {
				dropped[pod] = Omission{pod, Held, why}
			}
		}
	}
	return packing.Cluster
}

func (f *Filter) historyOf(pod *v1.Pod, now time.Time) *history {
	key := podKey{nameOf(pod), pod.UID}
	if f.pods[key] == nil {
		f.pods[key] = &history{}
	}
	f.pods[key].seen = now
	return f.pods[key]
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
