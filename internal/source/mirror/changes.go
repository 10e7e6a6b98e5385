package mirror

import (
	"reflect"
	"slices"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/unschedwatch/unschedwatch/internal/kube/autoscaler"
	"github.com/unschedwatch/unschedwatch/internal/kube/trim"
)

// Urgency says how soon a change calls for new answers. A greater one is sooner.
type Urgency int

// The urgencies.
const (
	// Irrelevant changes alter no answer.
	Irrelevant Urgency = iota
	// Routine changes go on all the time in a healthy cluster, and seldom alter more than a figure.
	// They cannot make a workload stuck by themselves.
	Routine
	// Prompt changes are those that someone who watches an incident is waiting to see.
	Prompt
)

// Changes remembers the most urgent of some changes. It is safe for concurrent use.
type Changes struct {
	mu   sync.Mutex
	most Urgency
}

// Note records a change.
func (c *Changes) Note(urgency Urgency) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.most = max(c.most, urgency)
}

// Take returns the most urgent change, and forgets all.
func (c *Changes) Take() Urgency {
	c.mu.Lock()
	defer c.mu.Unlock()
	most := c.most
	c.most = Irrelevant
	return most
}

// reduce returns what is worth keeping of an object that is not a pod, or nil if nothing is.
// Two versions of an object then differ only if they may give different answers.
func reduce(object runtime.Object) runtime.Object {
	object.(metav1.Object).SetResourceVersion("")
	switch o := object.(type) {
	case *v1.Node:
		return trim.Node(o)
	case *v1.Event:
		if !trim.ExplainsPods(o) {
			return nil
		}
	case *appsv1.ReplicaSet:
		if owner := metav1.GetControllerOfNoCopy(o); owner != nil && owner.Kind == "Deployment" {
			return nil // The Deployment repeats its condition.
		}
	case *batchv1.Job:
		if o.Status.CompletionTime != nil {
			return nil
		}
	}
	return object
}

// urgencyOf judges a change between two reduced objects. One of them may be nil.
func urgencyOf(before, after runtime.Object) Urgency {
	switch {
	case reflect.DeepEqual(before, after), haveOneStatus(before, after):
		return Irrelevant
	case isTelling(after):
		return Prompt
	case isTelling(before):
		if _, hasExpired := before.(*v1.Event); !hasExpired {
			return Prompt
		}
	}
	return Routine
}

// haveOneStatus looks past the times in Cluster Autoscaler's status, which it rewrites every few seconds.
func haveOneStatus(before, after runtime.Object) bool {
	a, wasStatus := before.(*v1.ConfigMap)
	b, isStatus := after.(*v1.ConfigMap)
	return wasStatus && isStatus && slices.Equal(autoscaler.ParseStatus(a), autoscaler.ParseStatus(b))
}

// isTelling reports whether a change to an object is likely to bring another root cause or fix.
func isTelling(object runtime.Object) bool {
	switch o := object.(type) {
	case *v1.Node, *v1.PersistentVolumeClaim, *v1.PersistentVolume, *storagev1.StorageClass, *v1.Event, *v1.ConfigMap:
		return true
	case *appsv1.Deployment:
		return slices.ContainsFunc(o.Status.Conditions, func(c appsv1.DeploymentCondition) bool { return c.Type == appsv1.DeploymentReplicaFailure })
	case *appsv1.ReplicaSet:
		return slices.ContainsFunc(o.Status.Conditions, func(c appsv1.ReplicaSetCondition) bool { return c.Type == appsv1.ReplicaSetReplicaFailure })
	default:
		return false
	}
}
