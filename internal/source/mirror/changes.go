package mirror

import (
	"reflect"
	"slices"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/unschedwatch/unschedwatch/internal/kube/autoscaler"
	"github.com/unschedwatch/unschedwatch/internal/kube/catalog"
)

// Changes remembers the most urgent of some changes. It is safe for concurrent use.
type Changes struct {
	mu   sync.Mutex
	most catalog.Urgency
}

// Note records a change.
func (c *Changes) Note(urgency catalog.Urgency) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.most = max(c.most, urgency)
}

// Take returns the most urgent change, and forgets all.
func (c *Changes) Take() catalog.Urgency {
	c.mu.Lock()
	defer c.mu.Unlock()
	most := c.most
	c.most = catalog.Irrelevant
	return most
}

// isRedundant reports whether an object can add nothing to what the monitor says.
func isRedundant(object catalog.Object) bool {
	switch o := object.(type) {
	case *appsv1.ReplicaSet:
		owner := metav1.GetControllerOfNoCopy(o)
		return owner != nil && owner.Kind == "Deployment" // The Deployment repeats its condition.
	case *batchv1.Job:
		return o.Status.CompletionTime != nil
	default:
		return false
	}
}

// urgencyOf judges a change between two trimmed objects of a kind. One of them may be nil.
func urgencyOf(entry *catalog.Entry, before, after catalog.Object) catalog.Urgency {
	if reflect.DeepEqual(before, after) || haveOneStatus(before, after) {
		return catalog.Irrelevant
	}
	urgency := catalog.Routine
	if after != nil {
		urgency = entry.UrgencyOf(after)
	}
	if before != nil && entry.Kind != catalog.Events { // An Event that has expired is no news.
		urgency = max(urgency, entry.UrgencyOf(before))
	}
	return urgency
}

// haveOneStatus looks past the time in Cluster Autoscaler's status, which it rewrites every few seconds. It
// lets the time through now and then, or the autoscaler would seem to have stopped.
func haveOneStatus(before, after runtime.Object) bool {
	a, wasStatus := before.(*v1.ConfigMap)
	b, isStatus := after.(*v1.ConfigMap)
	if !wasStatus || !isStatus {
		return false
	}
	was, is := autoscaler.ParseStatus(a), autoscaler.ParseStatus(b)
	return slices.Equal(was.Groups, is.Groups) && was.IsUnhealthy == is.IsUnhealthy && is.Time.Sub(was.Time) < autoscaler.StatusLife/3
}
