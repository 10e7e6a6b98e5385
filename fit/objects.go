package fit

import (
	"cmp"
	"iter"

	v1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/unschedwatch/unschedwatch/internal/kube/catalog"
	"github.com/unschedwatch/unschedwatch/internal/kube/store"
)

// Objects is what a [Cluster] held at one moment, besides its nodes and pods. A kind is
// named as in RBAC, such as Kind("resourceclaims"). The objects must not be modified.
type Objects store.Store

// Objects returns the cluster's objects. It takes constant time, and later changes do not show.
func (c *Cluster) Objects() *Objects {
	c = c.locked()
	defer c.mu.Unlock()
	return new(Objects(c.model.objects.Clone()))
}

func (o *Objects) store() *store.Store { return cmp.Or((*store.Store)(o), &store.Store{}) }

// Get returns an object, or nil. The namespace is "" for a kind that has none.
func (o *Objects) Get(kind Kind, namespace, name string) runtime.Object {
	return o.store().Get(catalog.Kind(kind), types.NamespacedName{Namespace: namespace, Name: name})
}

// All yields the objects of a kind, in no fixed order.
func (o *Objects) All(kind Kind) iter.Seq[runtime.Object] {
	return func(yield func(runtime.Object) bool) {
		for object := range o.store().All(catalog.Kind(kind)) {
			if !yield(object) {
				return
			}
		}
	}
}

// IsComplete reports whether an object of a kind that is absent from a namespace
// is known not to exist. The namespace "" stands for all.
func (o *Objects) IsComplete(kind Kind, namespace string) bool {
	return o.store().IsWhole(catalog.Kind(kind), namespace)
}

// Claims yields the PersistentVolumeClaims, in no fixed order. They must not be modified.
func (c *Cluster) Claims() iter.Seq[*v1.PersistentVolumeClaim] {
	return store.All[*v1.PersistentVolumeClaim](c.Objects().store())
}

// Volumes is like [Cluster.Claims], for the PersistentVolumes.
func (c *Cluster) Volumes() iter.Seq[*v1.PersistentVolume] {
	return store.All[*v1.PersistentVolume](c.Objects().store())
}

// StorageClasses is like [Cluster.Claims], for the StorageClasses.
func (c *Cluster) StorageClasses() iter.Seq[*storagev1.StorageClass] {
	return store.All[*storagev1.StorageClass](c.Objects().store())
}

func (m *model) volume(name string) (_ *v1.PersistentVolume, exists bool) {
	return store.Get[*v1.PersistentVolume](&m.objects, "", name)
}

func (m *model) class(name string) (_ *storagev1.StorageClass, exists bool) {
	return store.Get[*storagev1.StorageClass](&m.objects, "", name)
}
