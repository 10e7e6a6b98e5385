// Package conditions reads and sets pod conditions, classifies the pods that
// wait for a node, and slices them by time.
//
// A verdict is the condition PodScheduled=False with reason Unschedulable.
//
// The package does no I/O and reads no clock. Only [Set] modifies its argument.
package conditions

import (
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Get returns a copy of pod's condition of type t, and whether pod has one.
func Get(pod *v1.Pod, t v1.PodConditionType) (v1.PodCondition, bool) {
	if c := find(pod, t); c != nil {
		return *c, true
	}
	return v1.PodCondition{}, false
}

// Set adds c to pod, or replaces the condition of the same type, and reports
// whether pod changed. It ignores c.LastTransitionTime: that time becomes now if
// the condition is new or its status changes, and otherwise stays as it was.
//
// Set changes pod in memory only. Copy a pod from a cache first.
func Set(pod *v1.Pod, c v1.PodCondition, now time.Time) bool {
	if pod == nil {
		return false
	}
	c.LastTransitionTime = metav1.NewTime(now.Truncate(time.Second))
	old := find(pod, c.Type)
	if old == nil {
		pod.Status.Conditions = append(pod.Status.Conditions, c)
		return true
	}
	if old.Status == c.Status {
		c.LastTransitionTime = old.LastTransitionTime
	}
	if old.LastProbeTime.Equal(&c.LastProbeTime) {
		c.LastProbeTime = old.LastProbeTime // The same instant may be in another zone.
	}
	changed := *old != c
	*old = c
	return changed
}

func find(pod *v1.Pod, t v1.PodConditionType) *v1.PodCondition {
	if pod == nil {
		return nil
	}
	for i := range pod.Status.Conditions {
		if pod.Status.Conditions[i].Type == t {
			return &pod.Status.Conditions[i]
		}
	}
	return nil
}
