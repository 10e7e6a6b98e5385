// Package selection narrows pods by namespace, label and scheduler.
package selection

import (
	"cmp"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// Pods is a selection of pods. The zero value selects all.
type Pods struct {
	Namespace     string
	Labels        labels.Selector
	SchedulerName string
}

// Has reports whether pod is selected.
func (s Pods) Has(pod *v1.Pod) bool {
	return (s.Namespace == "" || s.Namespace == pod.Namespace) &&
		(s.SchedulerName == "" || s.SchedulerName == cmp.Or(pod.Spec.SchedulerName, v1.DefaultSchedulerName)) &&
		(s.Labels == nil || s.Labels.Matches(labels.Set(pod.Labels)))
}

// LabelSelector returns the label selector as the API server takes it.
func (s Pods) LabelSelector() string {
	if s.Labels == nil {
		return ""
	}
	return s.Labels.String()
}
