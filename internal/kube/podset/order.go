package podset

import (
	"cmp"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
)

// Key orders by time, then by namespace and name.
type Key struct {
	unix            int64
	namespace, name string
}

// KeyOf places pod at the second of t.
func KeyOf(pod *v1.Pod, t time.Time) Key { return Key{t.Unix(), pod.Namespace, pod.Name} }

// Compare returns the order of k and other, as [cmp.Compare] does.
func (k Key) Compare(other Key) int {
	if k.unix != other.unix {
		return cmp.Compare(k.unix, other.unix)
	}
	if k.namespace != other.namespace {
		return cmp.Compare(k.namespace, other.namespace)
	}
	return cmp.Compare(k.name, other.name)
}

// Sort sorts pods by the time that timeOf gives, asking once for each.
func Sort(pods []*v1.Pod, timeOf func(*v1.Pod) time.Time) {
	type keyed struct {
		key Key
		pod *v1.Pod
	}
	all := make([]keyed, len(pods))
	for i, pod := range pods {
		all[i] = keyed{KeyOf(pod, timeOf(pod)), pod}
	}
	slices.SortFunc(all, func(a, b keyed) int { return a.key.Compare(b.key) })
	for i := range all {
		pods[i] = all[i].pod
	}
}

// Item is an element of an [Ordered]. Its key must not change while it is in one.
type Item interface {
	comparable
	SortKey() Key
}

// Ordered is a set of items in key order. Insert and Delete move pointers, which for
// tens of thousands of items takes microseconds.
type Ordered[T Item] []T

// Insert adds item, which must not be in s.
func (s *Ordered[T]) Insert(item T) { *s = slices.Insert(*s, s.search(item.SortKey()), item) }

// Delete removes item if it is in s.
func (s *Ordered[T]) Delete(item T) {
	key := item.SortKey()
	for i := s.search(key); i < len(*s) && (*s)[i].SortKey() == key; i++ {
		switch {
		case (*s)[i] != item:
			continue
		case i == 0: // A queue is taken from the front, where nothing need move.
			clear((*s)[:1])
			*s = (*s)[1:]
		default:
			*s = slices.Delete(*s, i, i+1)
		}
		return
	}
}

func (s *Ordered[T]) search(key Key) int {
	i, _ := slices.BinarySearchFunc(*s, key, func(item T, key Key) int { return item.SortKey().Compare(key) })
	return i
}
