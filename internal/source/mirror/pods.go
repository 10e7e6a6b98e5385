package mirror

import (
	"reflect"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/kube/catalog"
)

// podSink gives pods to the model, and keeps nothing of them itself.
type podSink struct {
	cluster *fit.Cluster
	changes *Changes
	// unseen has the model's pods that the list under way has yet to show.
	unseen sets.Set[types.NamespacedName]
}

func (s *podSink) BeginList() {
	s.unseen = sets.New[types.NamespacedName]()
	for occupant := range s.cluster.PodsIn(metav1.NamespaceAll) {
		s.unseen.Insert(occupant.NamespacedName)
	}
}

func (s *podSink) EndList() {
	for name := range s.unseen {
		s.cluster.Delete(&v1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: name.Namespace, Name: name.Name}})
	}
	s.unseen = nil
	s.cluster.MarkComplete(fit.Pods)
	s.changes.Note(catalog.Routine) // A pod may have been replaced by a namesake with other ports or claims.
}

func (s *podSink) Set(object runtime.Object) {
	s.unseen.Delete(nameOf(object.(metav1.Object)))
	s.apply(object, s.cluster.Set)
}

func (s *podSink) Delete(object runtime.Object) { s.apply(object, s.cluster.Delete) }

// apply notes a change only if it bears on where pods fit. Most writes to a pod, such as of its readiness, do not.
func (s *podSink) apply(object runtime.Object, change func(runtime.Object)) {
	name := nameOf(object.(metav1.Object))
	before, _ := s.cluster.Pod(name)
	change(object)
	after, _ := s.cluster.Pod(name)
	after.Pending, after.Unready = before.Pending, before.Unready
	if !reflect.DeepEqual(before, after) {
		s.changes.Note(catalog.Routine)
	}
}
