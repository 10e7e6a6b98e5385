// Package feed lists objects, and watches them with client-go's informer.
// It adds what client-go lacks: lists that are decoded as they arrive, time limits,
// a way to ask whether the watch is open, and a [Stream], which keeps no objects.
package feed

import (
	"context"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/unschedwatch/unschedwatch/internal/kube/trim"
	"github.com/unschedwatch/unschedwatch/internal/kube/wire"
)

// Source is a [Collection] whose objects are of the type T.
type Source[T Message] struct{ Collection }

// Client is client-go's typed client for one kind, whose lists are of the type L.
type Client[L runtime.Object] interface {
	List(context.Context, metav1.ListOptions) (L, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

// Of selects whole objects like example. If client is for one namespace, the caller must set Namespace too.
func Of[T Message, L runtime.Object](example T, resource string, group interface{ RESTClient() rest.Interface }, client Client[L]) Source[T] {
	s := Source[T]{newCollection(example, resource, group, client)}
	return s.reduced(wire.Drop[metav1.PartialObjectMetadata](), func(object T) T { return object })
}

func newCollection[L runtime.Object](example Message, resource string, group interface{ RESTClient() rest.Interface }, client Client[L]) Collection {
	return Collection{Resource: resource, Example: example, Group: group, List: Untyped(client.List), watch: client.Watch}
}

// Pods selects pods. Each passes through reduce.
func Pods(client kubernetes.Interface, namespace, labelSelector, fieldSelector string, reduce func(*v1.Pod) *v1.Pod) Source[*v1.Pod] {
	s := Of(&v1.Pod{}, "pods", client.CoreV1(), client.CoreV1().Pods(namespace))
	s.Namespace, s.LabelSelector, s.FieldSelector = namespace, labelSelector, fieldSelector
	return s.reduced(wire.Drop[v1.Pod](), reduce)
}

// Nodes selects all nodes, trimmed.
func Nodes(client kubernetes.Interface) Source[*v1.Node] {
	return Of(&v1.Node{}, "nodes", client.CoreV1(), client.CoreV1().Nodes()).reduced(trim.NodeMask(), trim.Node)
}

// reduced passes each object through reduce, which reads only what mask leaves.
func (s Source[T]) reduced(mask *wire.Mask, reduce func(T) T) Source[T] {
	decode := Masked(s.Example, mask)
	s.Reduce = func(object runtime.Object) runtime.Object {
		if typed, ok := object.(T); ok {
			return reduce(typed)
		}
		return object
	}
	s.Decode = func(item []byte) (runtime.Object, error) {
		object, err := decode(item)
		if err != nil {
			return nil, err
		}
		return s.Reduce(object), nil
	}
	return s
}

// Read lists the selection once.
func (s Source[T]) Read(ctx context.Context) ([]T, error) {
	items, _, err := s.read(ctx)
	return items, err
}

func (s Source[T]) read(ctx context.Context) (items []T, resourceVersion string, err error) {
	resourceVersion, err = s.Each(ctx, func() { items = nil }, func(object runtime.Object) {
		if typed, ok := object.(T); ok {
			items = append(items, typed)
		}
	})
	if err != nil {
		return nil, "", err
	}
	return items, resourceVersion, nil
}
