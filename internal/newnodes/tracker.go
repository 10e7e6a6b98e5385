// Package newnodes is the state behind the nodes policy: since when each node
// has been usable, and when the scheduler last wrote to each pod.
package newnodes

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"

	"github.com/unschedwatch/unschedwatch/conditions"
	"github.com/unschedwatch/unschedwatch/internal/feed"
	"github.com/unschedwatch/unschedwatch/internal/needs"
	"github.com/unschedwatch/unschedwatch/internal/nodeset"
	"github.com/unschedwatch/unschedwatch/internal/record"
	"github.com/unschedwatch/unschedwatch/lister"
)

// Tracker is a reset policy that is told about nodes and pods. It is safe for
// concurrent use.
type Tracker struct {
	settle time.Duration
	clock  clock.PassiveClock
	watch  atomic.Pointer[feed.Feed[*v1.Node]] // Set if Follow has opened one.

	mu        sync.Mutex
	changed   chan struct{}
	nodes     map[string]*knownNode
	usable    []*usableNode // By serial. Retired ones are swept out in batches.
	serial    uint64
	pods      map[types.NamespacedName]*knownPod
	lastWrite time.Time // The scheduler's latest write to any pending pod.
}

type knownPod struct {
	messageSeen time.Time // When a change of message was last seen.
	search      search
}

// search is the state of looking for the earliest node that puts one version of
// a pod in doubt. Resuming it checks only the nodes that have changed since.
type search struct {
	pod     *v1.Pod
	from    time.Time
	checked uint64
	found   *usableNode
	at      time.Time
}

// New returns a Tracker that knows no nodes.
func New(settle time.Duration, clk clock.PassiveClock) *Tracker {
	return &Tracker{
		settle: settle, clock: clk, changed: make(chan struct{}),
		nodes: map[string]*knownNode{}, pods: map[types.NamespacedName]*knownPod{},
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

// Load tells t about a snapshot of the cluster.
func (t *Tracker) Load(nodes []*v1.Node, pods []*v1.Pod) {
	for _, node := range nodes {
		t.SetNode(node)
	}
	for _, pod := range pods {
		if conditions.StateOf(pod) != conditions.None {
			t.ObservePod(lister.Change{Pod: pod})
		}
	}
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
	close(t.changed)
	t.changed = make(chan struct{})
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
		if change.Departure == lister.Placed {
			t.lastWrite = now
		}
		return
	}
	known := t.pods[name]
	if known == nil {
		known = &knownPod{}
		t.pods[name] = known
	}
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

// StaleAt returns when the earliest node became usable that could hold pod, that
// is no older than the verdict, and that the scheduler has not written since.
func (t *Tracker) StaleAt(pod *v1.Pod, verdictTime time.Time) (time.Time, bool) {
	written, exact := record.VerdictWrittenAt(pod)
	t.mu.Lock()
	defer t.mu.Unlock()
	known := t.pods[nameOf(pod)]
	if known == nil {
		known = &knownPod{}
	}
	if !exact {
		written = known.messageSeen
	}
	// A write, or a reset, in the same second as the node counts as after it.
	from := verdictTime
	for _, answered := range []time.Time{written, record.Of(pod).ResetAt.Time} {
		if next := answered.Truncate(time.Second).Add(time.Second); next.After(from) {
			from = next
		}
	}

	s := &known.search
	if s.pod != pod || !s.from.Equal(from) || (s.found != nil && s.found.retired) {
		*s = search{pod: pod, from: from}
	}
	t.resume(s)
	return s.at, s.found != nil
}

func (t *Tracker) resume(s *search) {
	start, _ := slices.BinarySearchFunc(t.usable, s.checked+1,
		func(n *usableNode, serial uint64) int { return cmp.Compare(n.serial, serial) })
	s.checked = t.serial
	var pod *needs.Pod
	for _, n := range t.usable[start:] {
		if n.retired || n.current().since.Before(s.from) || (s.found != nil && !n.shapes[0].since.Before(s.at)) {
			continue
		}
		if pod == nil {
			pod = needs.Of(s.pod)
		}
		if since, holds := n.holdsSince(pod); holds && !since.Before(s.from) && (s.found == nil || since.Before(s.at)) {
			s.found, s.at = n, since
		}
	}
}

// SettledAt returns the earliest time to reset a verdict that became stale at
// staleAt. It moves on each time that the scheduler writes.
func (t *Tracker) SettledAt(staleAt time.Time) time.Time {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.lastWrite.After(staleAt) {
		staleAt = t.lastWrite
	}
	return staleAt.Add(t.settle)
}

func message(pod *v1.Pod) string {
	c, _ := conditions.Get(pod, v1.PodScheduled)
	return c.Message
}

func nameOf(pod *v1.Pod) types.NamespacedName {
	return types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name}
}
