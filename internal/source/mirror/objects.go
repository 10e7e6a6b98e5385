package mirror

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/kube/catalog"
)

// objectSink gives the model the objects of one kind other than pods, and notes how urgent each change is.
type objectSink struct {
	entry   *catalog.Entry
	cluster *fit.Cluster
	changes *Changes
	// isPart is set if another sink has the rest of the kind.
	isPart bool
	// latest has what the model was last given. The two share the objects.
	latest map[types.NamespacedName]catalog.Object
	// unseen has the objects that the list under way has yet to show.
	unseen sets.Set[types.NamespacedName]
}

func newObjectSink(entry *catalog.Entry, cluster *fit.Cluster, changes *Changes) *objectSink {
	return &objectSink{entry: entry, cluster: cluster, changes: changes, latest: map[types.NamespacedName]catalog.Object{}}
}

func (s *objectSink) BeginList() { s.unseen = sets.KeySet(s.latest) }

func (s *objectSink) EndList() {
	for name := range s.unseen {
		s.put(name, nil)
	}
	s.unseen = nil
	if !s.isPart {
		s.cluster.MarkComplete(fit.Kind(s.entry.Kind))
	}
}

func (s *objectSink) Set(object runtime.Object) {
	after := object.(catalog.Object)
	name := nameOf(after)
	s.unseen.Delete(name)
	after.SetResourceVersion("") // Two versions then differ only if they may give different answers.
	if isRedundant(after) {
		after = nil
	}
	s.put(name, after)
}

func (s *objectSink) Delete(object runtime.Object) { s.put(nameOf(object.(metav1.Object)), nil) }

// put removes the object with a name if after is nil.
func (s *objectSink) put(name types.NamespacedName, after catalog.Object) {
	before := s.latest[name]
	urgency := urgencyOf(s.entry, before, after)
	switch {
	case urgency == catalog.Irrelevant:
		return
	case after == nil:
		delete(s.latest, name)
		s.cluster.Delete(before)
	default:
		s.latest[name] = after
		s.cluster.Set(after)
	}
	s.changes.Note(urgency) // Whoever sees the note must find the change made.
}
