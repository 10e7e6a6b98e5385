// Package feed lists and watches the kinds of the catalog.
//
// A [Collection] says which objects, and how much of each. Its lists are decoded as they
// arrive. A [Stream] keeps a sink current with one and holds no objects, and a [Feed] is
// a stream that remembers them. Every watch in this module is a stream, so all share its
// time limits and its backoff. client-go's informer is not used, because its backoff
// grows to a minute and cannot be set.
package feed

import (
	"context"
	"strings"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"

	"github.com/unschedwatch/unschedwatch/internal/kube/catalog"
	"github.com/unschedwatch/unschedwatch/internal/kube/podset"
	"github.com/unschedwatch/unschedwatch/internal/kube/trim"
	"github.com/unschedwatch/unschedwatch/internal/kube/wire"
)

// Untouched selects the objects of a kind as the API server has them. The namespace "" stands for all.
func Untouched(client kubernetes.Interface, kind catalog.Kind, namespace string) Collection {
	entry := kind.Entry()
	namespace = entry.Scope(namespace)
	return Collection{
		Entry: entry, Client: entry.Client(client, namespace), Namespace: namespace, FieldSelector: entry.FieldSelector,
		Decode:   masked(entry, wire.Drop[metav1.PartialObjectMetadata]()),
		clientIn: func(namespace string) catalog.Client { return entry.Client(client, namespace) },
	}
}

// Untrimmed is like [Untouched], but leaves out the bulk that no rule can need: managedFields, and a node's images.
func Untrimmed(client kubernetes.Interface, kind catalog.Kind, namespace string) Collection {
	c, mask := Untouched(client, kind, namespace), wire.Drop[metav1.PartialObjectMetadata]("ObjectMeta.ManagedFields")
	if kind == catalog.Nodes {
		mask = wire.Drop[v1.Node]("ObjectMeta.ManagedFields", "Status.Images")
	}
	c.Decode = masked(c.Entry, mask)
	return c
}

// Trimmed selects only the objects and the fields that the catalog says are read.
func Trimmed(client kubernetes.Interface, kind catalog.Kind, namespace string) Collection {
	c := Untouched(client, kind, namespace)
	c.Decode, c.keep = masked(c.Entry, c.Entry.Mask()), c.Entry.Reduce
	c.Reduce = func(object runtime.Object) runtime.Object {
		trimmed, _ := c.Entry.Trim(object.(catalog.Object))
		return trimmed
	}
	return c
}

// RunningPods selects the unfinished pods that match all of some field selectors, with what a model reads of them.
// withSpecs is for a model that keeps their specs.
func RunningPods(client kubernetes.Interface, withSpecs bool, fieldSelectors ...string) Collection {
	c := Untouched(client, catalog.Pods, metav1.NamespaceAll)
	c.FieldSelector = strings.Join(append(fieldSelectors, unfinished), ",")
	c.Decode = trim.NewRunningPods(withSpecs).Decode
	return c
}

const unfinished = "status.phase!=Succeeded,status.phase!=Failed"

// Source is a [Collection] whose objects are of the type T.
type Source[T catalog.Object] struct{ Collection }

// Pods selects pods. Each passes through reduce, unless that is nil.
func Pods(client kubernetes.Interface, namespace, labelSelector, fieldSelector string, reduce func(*v1.Pod) *v1.Pod) Source[*v1.Pod] {
	c := Untouched(client, catalog.Pods, namespace)
	c.LabelSelector, c.FieldSelector = labelSelector, fieldSelector
	if decode := c.Decode; reduce != nil {
		c.Reduce = func(object runtime.Object) runtime.Object { return reduce(object.(*v1.Pod)) }
		c.Decode = func(item []byte) (runtime.Object, error) {
			object, err := decode(item)
			if err != nil {
				return nil, err
			}
			return c.Reduce(object), nil
		}
	}
	return Source[*v1.Pod]{c}
}

// UnboundPods selects the unfinished pods that have no node. It has the server leave
// out the others, which in a large cluster are nearly all.
func UnboundPods(client kubernetes.Interface, selection podset.Selection, trimmed bool) Source[*v1.Pod] {
	fieldSelector := "spec.nodeName=," + unfinished
	if selection.SchedulerName != "" {
		fieldSelector += "," + fields.OneTermEqualSelector("spec.schedulerName", selection.SchedulerName).String()
	}
	s := Pods(client, selection.Namespace, selection.LabelSelector(), fieldSelector, nil)
	if trimmed {
		trimmer := trim.NewPods()
		s.Decode = trimmer.Decode
		s.Reduce = func(object runtime.Object) runtime.Object { return trimmer.Trim(object.(*v1.Pod)) }
	}
	return s
}

// Nodes selects all nodes, trimmed.
func Nodes(client kubernetes.Interface) Source[*v1.Node] {
	return Source[*v1.Node]{Trimmed(client, catalog.Nodes, metav1.NamespaceAll)}
}

// Read lists the selection once.
func (s Source[T]) Read(ctx context.Context) (items []T, err error) {
	_, err = s.Each(ctx, func() { items = nil }, func(object runtime.Object) {
		if typed, ok := object.(T); ok {
			items = append(items, typed)
		}
	})
	if err != nil {
		return nil, err
	}
	return items, nil
}

// IsDenied reports whether err is a 401 or a 403.
func IsDenied(err error) bool { return apierrors.IsUnauthorized(err) || apierrors.IsForbidden(err) }
