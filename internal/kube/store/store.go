// Package store holds objects of the catalog's kinds, and knows of which kinds it holds all.
// It is behind fit.Cluster, explain.Related and the manifests of a plan.
package store

import (
	"cmp"
	"iter"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/unschedwatch/unschedwatch/internal/base/cow"
	"github.com/unschedwatch/unschedwatch/internal/kube/catalog"
)

// Store is a set of objects, which it shares and never modifies. The zero value is empty.
// Several goroutines may read one, but [Store.Clone] counts as a write.
type Store struct {
	now   *cow.Epoch
	kinds cow.Table[catalog.Kind, shelf]
}

// shelf is what a store has of one kind.
type shelf struct {
	objects cow.Table[types.NamespacedName, catalog.Object]
	// wholeIn has the namespaces from which no object is missing, where "" stands for all.
	wholeIn []string
}

// Clone returns a store that changes independently of s. It takes constant time.
func (s *Store) Clone() Store {
	s.now = &cow.Epoch{}
	return Store{now: &cow.Epoch{}, kinds: s.kinds}
}

// Draft is like [Store.Clone], but only reads s, which must not change while the draft is in use.
func (s *Store) Draft() *Store { return &Store{now: &cow.Epoch{}, kinds: s.kinds} }

func (s *Store) shelf(kind catalog.Kind) shelf {
	found, _ := s.kinds.Get(kind)
	return found
}

// Set adds an object or replaces its namesake. It ignores a kind that the catalog lacks.
func (s *Store) Set(object runtime.Object) {
	entry, typed := catalog.Of(object)
	if entry == nil {
		return
	}
	edited := s.shelf(entry.Kind)
	edited.objects.Set(s.now, entry.NameOf(typed), typed)
	s.kinds.Set(s.now, entry.Kind, edited)
}

// Delete removes the namesake of an object, and returns it. It returns nil if there is none.
func (s *Store) Delete(object runtime.Object) catalog.Object {
	entry, typed := catalog.Of(object)
	if entry == nil {
		return nil
	}
	edited, name := s.shelf(entry.Kind), entry.NameOf(typed)
	old, exists := edited.objects.Get(name)
	if exists {
		edited.objects.Delete(s.now, name)
		s.kinds.Set(s.now, entry.Kind, edited)
	}
	return old
}

// Forget makes a kind as if it had never been read.
func (s *Store) Forget(kind catalog.Kind) { s.kinds.Delete(s.now, kind) }

// MarkWhole says that s has every object of a kind in a namespace, or for "" in all.
func (s *Store) MarkWhole(kind catalog.Kind, namespace string) {
	if s.IsWhole(kind, namespace) {
		return
	}
	edited := s.shelf(kind)
	edited.wholeIn = append(slices.Clip(edited.wholeIn), namespace)
	s.kinds.Set(s.now, kind, edited)
}

// IsWhole reports whether an object that s lacks in a namespace does not exist. For "", that goes for all namespaces.
func (s *Store) IsWhole(kind catalog.Kind, namespace string) bool {
	wholeIn := s.shelf(kind).wholeIn
	return slices.Contains(wholeIn, metav1.NamespaceAll) || slices.Contains(wholeIn, namespace)
}

// Get returns an object, or nil.
func (s *Store) Get(kind catalog.Kind, name types.NamespacedName) catalog.Object {
	object, _ := s.shelf(kind).objects.Get(name)
	return object
}

// All yields the objects of a kind, in no fixed order.
func (s *Store) All(kind catalog.Kind) iter.Seq[catalog.Object] {
	return s.shelf(kind).objects.Values()
}

// Get returns the object of the type T with a name. The catalog must have that type.
func Get[T catalog.Object](s *Store, namespace, name string) (object T, exists bool) {
	object, exists = s.Get(catalog.For[T]().Kind, types.NamespacedName{Namespace: namespace, Name: name}).(T)
	return object, exists
}

// All yields the objects of the type T, in no fixed order.
func All[T catalog.Object](s *Store) iter.Seq[T] {
	return func(yield func(T) bool) {
		for object := range s.All(catalog.For[T]().Kind) {
			if !yield(object.(T)) {
				return
			}
		}
	}
}

// Sorted returns the objects of the type T by namespace and name, as the API server lists them.
func Sorted[T catalog.Object](s *Store) []T {
	return slices.SortedFunc(All[T](s), func(a, b T) int {
		return cmp.Or(cmp.Compare(a.GetNamespace(), b.GetNamespace()), cmp.Compare(a.GetName(), b.GetName()))
	})
}

// ByNamespace returns the objects of the type T, each namespace's by name.
func ByNamespace[T catalog.Object](s *Store) map[string][]T {
	all := map[string][]T{}
	for _, object := range Sorted[T](s) {
		all[object.GetNamespace()] = append(all[object.GetNamespace()], object)
	}
	return all
}
