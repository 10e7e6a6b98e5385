package conditions

import (
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/unschedwatch/unschedwatch/internal/base/record"
)

// TransitionTime returns the lastTransitionTime of pod's PodScheduled
// condition, or pod's creation time if that is null or there is no condition.
//
// For a verdict this is the scheduler's first failure and not its latest. It
// includes any time that the pod spent behind a scheduling gate.
func TransitionTime(pod *v1.Pod) time.Time {
	if pod == nil {
		return time.Time{}
	}
	if c := find(pod, v1.PodScheduled); c != nil && !c.LastTransitionTime.IsZero() {
		return c.LastTransitionTime.Time
	}
	return pod.CreationTimestamp.Time
}

// Since returns when pod began to wait. Unlike [TransitionTime], it is moved
// neither by a reset nor by the scheduler's answer to one.
func Since(pod *v1.Pod) time.Time {
	if r := record.Of(pod); !r.Since.IsZero() {
		return r.Since.Time
	}
	return TransitionTime(pod)
}

// Slice splits pods by their [TransitionTime]: after threshold is fresh, and at
// or before it is stale. Order is kept. A pod with no PodScheduled condition is
// in neither slice.
func Slice(pods []*v1.Pod, threshold time.Time) (fresh, stale []*v1.Pod) {
	for _, pod := range pods {
		if find(pod, v1.PodScheduled) == nil {
			continue
		}
		if TransitionTime(pod).After(threshold) {
			fresh = append(fresh, pod)
		} else {
			stale = append(stale, pod)
		}
	}
	return fresh, stale
}
