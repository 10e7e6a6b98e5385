package newnodes

import (
	"cmp"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/unschedwatch/unschedwatch/internal/base/record"
	"github.com/unschedwatch/unschedwatch/internal/kube/needs"
)

// search is the state of looking for the earliest node that puts one version of
// a pod in doubt. Resuming it looks only at the nodes that have changed since.
type search struct {
	pod     *v1.Pod
	from    time.Time
	checked uint64
	found   *usableNode
	at      time.Time
}

// unansweredFrom returns the time from which a node is news to the pod's verdict.
func (k *knownPod) unansweredFrom(pod *v1.Pod, verdictTime time.Time) time.Time {
	written, exact := record.VerdictWrittenAt(pod)
	if !exact {
		written = k.messageSeen
	}
	// A write, or a reset, in the same second as the node counts as after it.
	from := verdictTime
	for _, answered := range []time.Time{written, record.Of(pod).ResetAt.Time} {
		from = later(from, answered.Truncate(time.Second).Add(time.Second))
	}
	return from
}

// resume reports whether a node that the pod has not been checked on could hold it, and is news.
func (t *Tracker) resume(known *knownPod, pod *v1.Pod, from time.Time) bool {
	s := &known.search
	if s.pod != pod || !s.from.Equal(from) || (s.found != nil && s.found.retired) {
		*s = search{pod: pod, from: from, checked: known.check.covers}
	}
	start, _ := slices.BinarySearchFunc(t.usable, s.checked+1,
		func(n *usableNode, serial uint64) int { return cmp.Compare(n.serial, serial) })
	s.checked = t.serial
	for _, c := range candidates(t.usable[start:], pod, from) {
		if s.found == nil || c.since.Before(s.at) {
			s.found, s.at = c.usableNode, c.since
		}
	}
	return s.found != nil
}

// candidate is a node that could have held a pod, if it were empty, since some time.
type candidate struct {
	*usableNode
	since time.Time
}

// candidates returns those of nodes that have become candidates at or after from.
func candidates(nodes []*usableNode, pod *v1.Pod, from time.Time) (found []candidate) {
	var asks *needs.Pod
	for _, n := range nodes {
		if n.retired || n.current().since.Before(from) {
			continue
		}
		if asks == nil {
			asks = needs.Of(pod)
		}
		if since, holds := n.holdsSince(asks); holds && !since.Before(from) {
			found = append(found, candidate{n, since})
		}
	}
	return found
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
