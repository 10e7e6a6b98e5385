package mirror

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/unschedwatch/unschedwatch/fit"
)

// store is the sink for each kind but pods. It keeps the reduced objects.
type store struct {
	changes *Changes
	// cluster, if set, gets the same objects, and so shares their memory.
	cluster      *fit.Cluster
	markComplete func()
	// unseen has the objects that the list under way has yet to show.
	unseen sets.Set[types.NamespacedName]

	// mu guards writes to objects, and reads from other goroutines than the stream's.
	mu      sync.Mutex
	objects map[types.NamespacedName]runtime.Object
}

func newStore(changes *Changes, cluster *fit.Cluster, markComplete func()) *store {
	return &store{changes: changes, cluster: cluster, markComplete: markComplete, objects: map[types.NamespacedName]runtime.Object{}}
}

func (s *store) BeginList() { s.unseen = sets.KeySet(s.objects) }

func (s *store) EndList() {
	for name := range s.unseen {
		s.put(name, nil)
	}
	s.unseen = nil
	s.markComplete()
}

func (s *store) Set(object runtime.Object) {
	name := nameOf(object.(metav1.Object))
	s.unseen.Delete(name)
	s.put(name, reduce(object))
}

func (s *store) Delete(object runtime.Object) { s.put(nameOf(object.(metav1.Object)), nil) }

// put removes the object with a name if after is nil.
func (s *store) put(name types.NamespacedName, after runtime.Object) {
	before := s.objects[name]
	urgency := urgencyOf(before, after)
	if urgency == Irrelevant {
		return
	}
	defer s.changes.Note(urgency) // Whoever sees the note must find the change made.
	s.mu.Lock()
	defer s.mu.Unlock()
	if after == nil {
		delete(s.objects, name)
	} else {
		s.objects[name] = after
	}
	switch {
	case s.cluster == nil:
	case after == nil:
		s.cluster.Delete(before)
	default:
		s.cluster.Set(after)
	}
}

// list returns the objects by name, as the API server would.
func (s *store) list() []runtime.Object {
	s.mu.Lock()
	objects := slices.Collect(maps.Values(s.objects))
	s.mu.Unlock()
	slices.SortFunc(objects, func(a, b runtime.Object) int {
		first, second := a.(metav1.Object), b.(metav1.Object)
		return cmp.Or(cmp.Compare(first.GetNamespace(), second.GetNamespace()), cmp.Compare(first.GetName(), second.GetName()))
	})
	return objects
}
