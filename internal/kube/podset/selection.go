// Package podset says which pods belong to a set, and keeps them in order.
package podset

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/unschedwatch/unschedwatch/internal/kube/needs"
)

// Selection narrows pods by namespace, label and scheduler. The zero value selects all.
type Selection struct {
	Namespace     string
	Labels        labels.Selector
	SchedulerName string
}

// Has reports whether pod is selected.
func (s Selection) Has(pod *v1.Pod) bool {
	return (s.Namespace == "" || s.Namespace == pod.Namespace) &&
		(s.SchedulerName == "" || s.SchedulerName == needs.Scheduler(pod)) &&
		(s.Labels == nil || s.Labels.Matches(labels.Set(pod.Labels)))
}

// Scope says where the pods are, as in "in namespace shop".
func (s Selection) Scope() string {
	if s.Namespace == "" {
		return "in any namespace"
	}
	return "in namespace " + s.Namespace
}

// LabelSelector returns the label selector as the API server takes it.
func (s Selection) LabelSelector() string {
	if s.Labels == nil {
		return ""
	}
	return s.Labels.String()
}

// WithoutNil returns pods, or if an embedder has left a nil among them, a copy without it.
func WithoutNil(pods []*v1.Pod) []*v1.Pod {
	if !slices.Contains(pods, nil) {
		return pods
	}
	return slices.DeleteFunc(slices.Clone(pods), func(pod *v1.Pod) bool { return pod == nil })
}

// IsAll reports whether every pod is selected.
func (s Selection) IsAll() bool {
	return s.Namespace == "" && s.SchedulerName == "" && (s.Labels == nil || s.Labels.Empty())
}
