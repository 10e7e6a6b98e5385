package feed

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/cache"
)

// Handler receives the objects of a [Feed], or of a host's informer.
type Handler[T runtime.Object] struct {
	// Set receives an object that was added or changed.
	Set func(object T)
	// Delete receives the last known state of an object that left. If missed
	// is true, a relist found it gone and that state may be out of date.
	Delete func(object T, missed bool)
}

// OnAdd implements [cache.ResourceEventHandler].
func (h Handler[T]) OnAdd(object any, _ bool) { h.OnUpdate(nil, object) }

// OnUpdate implements [cache.ResourceEventHandler].
func (h Handler[T]) OnUpdate(_, object any) {
	if typed, ok := object.(T); ok {
		h.Set(typed)
	}
}

// OnDelete implements [cache.ResourceEventHandler].
func (h Handler[T]) OnDelete(object any) {
	tombstone, missed := object.(cache.DeletedFinalStateUnknown)
	if missed {
		object = tombstone.Obj
	}
	if typed, ok := object.(T); ok {
		h.Delete(typed, missed)
	}
}

// Informer is the part of a host's informer that this module uses.
type Informer interface {
	AddEventHandler(cache.ResourceEventHandler) (cache.ResourceEventHandlerRegistration, error)
	RemoveEventHandler(cache.ResourceEventHandlerRegistration) error
	HasSynced() bool
}

// SyncState returns a function that tells whether the handler behind
// registration has seen informer's first list. Test doubles, such as
// controller-runtime's, may return no registration.
func SyncState(informer Informer, registration cache.ResourceEventHandlerRegistration) func() bool {
	if registration == nil {
		return informer.HasSynced
	}
	return registration.HasSynced
}

// Poll blocks until synced returns true or ctx ends.
func Poll(ctx context.Context, synced func() bool) error {
	return wait.PollUntilContextCancel(ctx, 10*time.Millisecond, true,
		func(context.Context) (bool, error) { return synced(), nil })
}
