// Package newnodes is the state behind the nodes policy: since when each node
// has been usable, when the scheduler last wrote to each pod, and whether the pod fits.
//
// A pod becomes a suspect when a node that the scheduler has not answered for could hold
// it if it were empty (search.go). That takes no request. Its verdict is stale only once
// a check in a model has shown that it fits the node (check.go), and the cluster is read
// for that model only while there are suspects (read.go).
package newnodes

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/clock"

	"github.com/unschedwatch/unschedwatch/conditions"
	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/base/record"
	"github.com/unschedwatch/unschedwatch/internal/kube/feed"
	"github.com/unschedwatch/unschedwatch/internal/kube/nodeset"
	"github.com/unschedwatch/unschedwatch/lister"
)

// evidence is where the model comes from in which suspects are checked.
type evidence int

const (
	onRequest evidence = iota // It is read when Verify is called.
	assumed                   // It has only what Load was given.
	saved                     // It was given to LoadCluster.
	followed                  // It is read as needed, in the background.
)

// Tracker is a reset policy that is told about nodes and pods. It is safe for
// concurrent use.
type Tracker struct {
	settle time.Duration
	clock  clock.PassiveClock
	fit    fit.Options
	// wanted wakes the background reader.
	wanted chan struct{}
	watch  atomic.Pointer[feed.Feed[*v1.Node]] // Set if Follow has opened one.

	mu        sync.Mutex
	changed   chan struct{}
	nodes     map[string]*knownNode
	usable    []*usableNode // By serial. Retired ones are swept out in batches.
	serial    uint64
	pods      map[types.NamespacedName]*knownPod
	lastWrite time.Time // The scheduler's latest write to any pending pod.
	// placements counts the pods that have been seen to get a node.
	placements uint64

	evidence evidence
	model    *fit.Cluster         // Set if the evidence is assumed or saved.
	client   kubernetes.Interface // For the background reader.
	suspects map[types.NamespacedName]suspect
	// unchecked is what the latest checks could not see.
	unchecked sets.Set[string]
}

type knownPod struct {
	// pod is the latest version that was observed, if any was.
	pod         *v1.Pod
	messageSeen time.Time // When a change of message was last seen.
	search      search
	check       check
}

// New returns a Tracker that knows no nodes. options are for the models that it makes.
func New(settle time.Duration, clk clock.PassiveClock, options fit.Options) *Tracker {
	return &Tracker{
		settle: settle, clock: clk, fit: options, changed: make(chan struct{}), wanted: make(chan struct{}, 1),
		nodes: map[string]*knownNode{}, pods: map[types.NamespacedName]*knownPod{},
		suspects: map[types.NamespacedName]suspect{}, unchecked: sets.New[string](),
	}
}

// Changed returns a channel that is closed when more verdicts may be stale. A
// heartbeat does not close it.
func (t *Tracker) Changed() <-chan struct{} {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.changed
}

// Settle returns how long the scheduler is left alone.
func (t *Tracker) Settle() time.Duration { return t.settle }

// Load tells t about some nodes and pods. Until [Tracker.Verify] has read better, it
// takes those of the pods that have a node to be all that do.
func (t *Tracker) Load(nodes []*v1.Node, pods []*v1.Pod) {
	t.observe(nodes, pods)
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.evidence == followed {
		return
	}
	model := t.modelOfNodes()
	for _, pod := range pods {
		if pod != nil {
			model.Set(pod)
		}
	}
	model.MarkComplete(fit.Pods)
	t.rely(assumed, model)
}

// LoadCluster tells t about a snapshot, in which it checks all pods.
func (t *Tracker) LoadCluster(cluster *fit.Cluster, pods []*v1.Pod) {
	t.observe(cluster.Nodes(), pods)
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.evidence != followed {
		model := cluster.Clone()
		placeThoseBeingBound(model, t.podsWithClaims())
		t.rely(saved, model)
	}
}

func (t *Tracker) observe(nodes []*v1.Node, pods []*v1.Pod) {
	for _, node := range nodes {
		if node != nil {
			t.SetNode(node)
		}
	}
	for _, pod := range pods {
		if pod != nil && conditions.StateOf(pod) != conditions.None {
			t.ObservePod(lister.Change{Pod: pod})
		}
	}
}

// rely changes the evidence, and forgets what the old one has shown.
func (t *Tracker) rely(on evidence, model *fit.Cluster) {
	t.evidence, t.model = on, model
	clear(t.unchecked)
	for _, known := range t.pods {
		known.search, known.check = search{}, check{}
	}
	t.signal()
}

func (t *Tracker) signal() {
	close(t.changed)
	t.changed = make(chan struct{})
}

// SetNode tells t about a new or changed node.
func (t *Tracker) SetNode(node *v1.Node) {
	t.mu.Lock()
	defer t.mu.Unlock()
	known := t.nodes[node.Name]
	if known == nil {
		known = &knownNode{}
		t.nodes[node.Name] = known
	}
	defer func() { known.node = node }()

	stamp, usable := nodeset.UsableSince(node)
	if !usable {
		t.retire(known)
		return
	}
	shapes := known.nextShapes(node, stamp, t.clock.Now().Truncate(time.Second))
	if shapes == nil {
		known.usable.current().node = node // Let go of the older copy.
		return
	}
	t.retire(known)
	t.serial++
	known.usable = &usableNode{serial: t.serial, shapes: shapes}
	t.usable = append(t.usable, known.usable)
	t.signal()
}

func (t *Tracker) deleteNode(node *v1.Node, _ bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if known := t.nodes[node.Name]; known != nil {
		t.retire(known)
		delete(t.nodes, node.Name)
	}
}

func (t *Tracker) retire(known *knownNode) {
	if known.usable == nil {
		return
	}
	known.usable.retired, known.usable = true, nil
	if len(t.usable) > 2*len(t.nodes) {
		t.usable = slices.DeleteFunc(t.usable, func(n *usableNode) bool { return n.retired })
	}
}

// ObservePod tells t about a change to a pending pod.
func (t *Tracker) ObservePod(change lister.Change) {
	t.mu.Lock()
	defer t.mu.Unlock()
	name, now := nameOf(change.Pod), t.clock.Now()
	if change.Departure != "" {
		delete(t.pods, name)
		delete(t.suspects, name)
		if change.Departure == lister.Placed {
			t.lastWrite = now
			t.placements++
		}
		return
	}
	known := t.pods[name]
	if known == nil {
		known = &knownPod{}
		t.pods[name] = known
	}
	known.pod = change.Pod
	written, _ := record.VerdictWrittenAt(change.Pod)
	if change.Previous == nil {
		if written.IsZero() && conditions.StateOf(change.Pod) == conditions.Unschedulable {
			written = conditions.TransitionTime(change.Pod)
		}
		if written.After(now) { // The API server's clock is ahead of ours.
			written = now
		}
		if written.After(t.lastWrite) {
			t.lastWrite = written
		}
		return
	}
	if message(change.Pod) != message(change.Previous) {
		known.messageSeen, t.lastWrite = now, now
	} else if before, _ := record.VerdictWrittenAt(change.Previous); written.After(before) {
		t.lastWrite = now
	}
}

func message(pod *v1.Pod) string {
	c, _ := conditions.Get(pod, v1.PodScheduled)
	return c.Message
}

func nameOf(pod *v1.Pod) types.NamespacedName {
	return types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name}
}
