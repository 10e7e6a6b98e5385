package feed

import (
	"context"
	"errors"
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/unschedwatch/unschedwatch/internal/kube/catalog"
)

// Feed is a [Stream] that remembers its objects, so that it can tell a [Handler] which
// of them a new list lacks. The handler sees a list only once all of it has arrived.
type Feed[T catalog.Object] struct {
	stream *Stream
	cache  *objectCache[T]
}

// New returns a feed that has not started. It calls handler from one goroutine.
func New[T catalog.Object](source Source[T], handler Handler[T]) *Feed[T] {
	cache := &objectCache[T]{handler: handler, objects: map[types.NamespacedName]T{}}
	return &Feed[T]{NewStream(source.Collection, cache), cache}
}

// Serve lists and watches until ctx ends, and leaves no goroutine behind.
func (f *Feed[T]) Serve(ctx context.Context) { f.stream.Run(ctx) }

// Refresh lists once more, and shows the handler what has changed. Serve must have returned.
func (f *Feed[T]) Refresh(ctx context.Context) error { return f.stream.list(ctx) }

// HasSynced reports whether the handler has seen the first list.
func (f *Feed[T]) HasSynced() bool { return f.cache.hasSynced.Load() }

// Err returns nil while the watch is open, and otherwise why it is not.
func (f *Feed[T]) Err() error {
	if err := f.stream.State().Err; !errors.Is(err, ErrNotListed) {
		return err
	}
	return ErrNotOpen
}

// WaitForSync blocks until the handler has seen the first list, and the watch has been
// tried. It fails early if the server answers either with 401 or 403, which a retry is
// unlikely to cure. It reports each denial once, so the next call waits for the next try.
func (f *Feed[T]) WaitForSync(ctx context.Context) error {
	select {
	case <-f.stream.allowed: // This wins over a later denial.
		return nil
	default:
	}
	select {
	case <-f.stream.allowed:
		return nil
	case err := <-f.stream.denied:
		return err
	case <-ctx.Done():
		return errors.Join(context.Cause(ctx), f.Err())
	}
}

// objectCache is the sink of a feed.
type objectCache[T catalog.Object] struct {
	handler   Handler[T]
	objects   map[types.NamespacedName]T
	hasSynced atomic.Bool
	// listed has the objects of the list that is under way, and is nil between lists.
	listed []T
}

func (c *objectCache[T]) BeginList() { c.listed = []T{} }

func (c *objectCache[T]) EndList() {
	listed, earlier := c.listed, c.objects
	c.listed, c.objects = nil, make(map[types.NamespacedName]T, len(listed))
	for _, object := range listed {
		c.objects[nameOf(object)] = object
	}
	for name, old := range earlier {
		if _, remains := c.objects[name]; !remains {
			c.handler.Delete(old, true)
		}
	}
	for _, object := range listed {
		old, existed := earlier[nameOf(object)]
		if version := object.GetResourceVersion(); existed && version != "" && version == old.GetResourceVersion() {
			c.objects[nameOf(object)] = old // The handler may hold it, and a second copy would double the memory.
			continue
		}
		c.handler.Set(object)
	}
	c.hasSynced.Store(true)
}

func (c *objectCache[T]) Set(object runtime.Object) {
	switch typed, ok := object.(T); {
	case !ok:
	case c.listed != nil:
		c.listed = append(c.listed, typed)
	default:
		c.objects[nameOf(typed)] = typed
		c.handler.Set(typed)
	}
}

func (c *objectCache[T]) Delete(object runtime.Object) {
	if typed, ok := object.(T); ok {
		delete(c.objects, nameOf(typed))
		c.handler.Delete(typed, false)
	}
}

func nameOf(object metav1.Object) types.NamespacedName {
	return types.NamespacedName{Namespace: object.GetNamespace(), Name: object.GetName()}
}
