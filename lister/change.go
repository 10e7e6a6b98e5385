package lister

import (
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/unschedwatch/unschedwatch/conditions"
)

// Departure says why a pod left a [Lister].
type Departure string

// The departures.
const (
	// Placed means that the pod was bound to a node. If the pod shows no node,
	// this is inferred: a filtered watch reports a pod that stops matching with
	// its old content. Far more rarely, such a pod has finished without a node
	// or lost a selected label. Read the pod if the difference matters.
	Placed Departure = "Placed"
	// Gone means that the pod was deleted, is terminating or has finished.
	Gone Departure = "Gone"
	// Lost means that the pod left while the watch was down, or that it still
	// waits but is no longer selected.
	Lost Departure = "Lost"
)

// Change is one event in the life of a waiting pod. A pod that is recreated
// under the same name departs, and then arrives as a new pod.
type Change struct {
	// Pod is the latest known version.
	Pod *v1.Pod
	// Previous is the version before, or nil if the pod is new to the subscriber.
	Previous *v1.Pod
	// Departure is empty while the pod still waits.
	Departure Departure
}

type subscriber struct{ handle func(Change) }

// Subscribe calls handle for each pod now in the cache, and after that for each
// change, until cancel is called. Calls come one at a time and in order, and
// earlier subscribers hear first.
//
// handle holds up the cache, so it must be quick. It may list, but it must not
// subscribe or cancel.
func (l *Lister) Subscribe(handle func(Change)) (cancel func()) {
	if handle == nil {
		return func() {}
	}
	s := &subscriber{handle}
	l.delivery.Lock()
	defer l.delivery.Unlock()
	for _, it := range l.byAge {
		handle(Change{Pod: it.pod})
	}
	l.subscribers = append(l.subscribers, s)
	return func() {
		l.delivery.Lock()
		defer l.delivery.Unlock()
		l.subscribers = slices.DeleteFunc(l.subscribers, func(other *subscriber) bool { return other == s })
	}
}

func (l *Lister) set(pod *v1.Pod) {
	l.delivery.Lock()
	defer l.delivery.Unlock()
	old := l.byName[nameOf(pod)]
	if old != nil && old.pod.UID != pod.UID {
		l.apply(old, Change{Pod: old.pod, Departure: Lost})
		old = nil
	}
	switch {
	case old != nil && old.pod == pod: // A resync.
	case conditions.StateOf(pod) != conditions.None && l.selection.Has(pod):
		l.apply(old, Change{Pod: pod})
	case old != nil:
		l.apply(old, Change{Pod: pod, Departure: departure(pod, Lost)})
	}
}

func (l *Lister) delete(pod *v1.Pod, missed bool) {
	l.delivery.Lock()
	defer l.delivery.Unlock()
	old := l.byName[nameOf(pod)]
	if old == nil {
		return
	}
	// A pod that was really deleted carries a deletionTimestamp.
	otherwise := Placed
	if missed {
		otherwise = Lost
	}
	l.apply(old, Change{Pod: pod, Departure: departure(pod, otherwise)})
}

// departure reads from pod why it left, or returns otherwise if pod does not show it.
func departure(pod *v1.Pod, otherwise Departure) Departure {
	switch {
	case pod.Spec.NodeName != "":
		return Placed
	case conditions.StateOf(pod) == conditions.None:
		return Gone
	default:
		return otherwise
	}
}

func (l *Lister) apply(old *item, change Change) {
	if old != nil {
		change.Previous = old.pod
	}
	if change.Departure == "" {
		l.store(old, change.Pod)
	} else {
		l.store(old, nil)
	}
	for _, s := range l.subscribers {
		s.handle(change)
	}
	l.signalChanged()
}
