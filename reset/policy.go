package reset

import (
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/unschedwatch/unschedwatch/conditions"
	"github.com/unschedwatch/unschedwatch/internal/base/record"
)

// Policy decides when a verdict is stale.
type Policy interface {
	// StaleAt returns the moment from which pod's verdict is stale, or false
	// if, as things stand, it never will be. verdict is the later of the
	// condition's transition time and the pod's last reset.
	//
	// It is asked only about Unschedulable pods. A [Loop] asks again when the
	// pod changes, at the returned moment, and before it writes. StaleAt must
	// be quick and safe for concurrent use, and must not call the Loop.
	StaleAt(pod *v1.Pod, verdict time.Time) (time.Time, bool)
}

// PolicyFunc is a function that implements [Policy].
type PolicyFunc func(pod *v1.Pod, verdict time.Time) (time.Time, bool)

// StaleAt implements [Policy].
func (f PolicyFunc) StaleAt(pod *v1.Pod, verdict time.Time) (time.Time, bool) { return f(pod, verdict) }

// OlderThan makes a verdict stale once it is age old.
func OlderThan(age time.Duration) Policy { return olderThan(age) }

type olderThan time.Duration

func (p olderThan) StaleAt(_ *v1.Pod, verdict time.Time) (time.Time, bool) {
	return verdict.Add(time.Duration(p)), true
}

// Before makes a verdict stale if it is not after threshold, which must not be
// in the future. One threshold resets a pod once.
func Before(threshold time.Time) Policy { return before{threshold} }

type before struct{ threshold time.Time }

func (p before) StaleAt(pod *v1.Pod, verdict time.Time) (time.Time, bool) {
	return verdict, !verdict.After(p.threshold) && !record.Of(pod).Answers(p.threshold)
}

// IsStale reports whether pod is Unschedulable with a verdict that policy finds
// stale at now. A brake may still hold its reset back.
func IsStale(policy Policy, pod *v1.Pod, now time.Time) bool {
	if policy == nil || conditions.StateOf(pod) != conditions.Unschedulable {
		return false
	}
	at, ok := policy.StaleAt(pod, verdictTime(pod, record.Of(pod)))
	return ok && !at.After(now)
}

// verdictTime is the later of pod's transition time and its last reset. A
// restore brings back the old transition time, but not the old place in the queue.
func verdictTime(pod *v1.Pod, rec record.Record) time.Time {
	return later(conditions.TransitionTime(pod), rec.ResetAt.Time)
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
