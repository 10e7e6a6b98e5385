// Package feed lists objects, and watches pods or nodes with client-go's informer.
// It adds what client-go lacks: lists that are decoded as they arrive, time limits,
// and a way to ask whether the watch is open.
package feed

import (
	"context"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"

	"github.com/unschedwatch/unschedwatch/internal/trim"
)

// Object is what a feed carries.
type Object interface {
	*v1.Pod | *v1.Node
	runtime.Object
}

// Source is a [Collection] that can also be watched.
type Source[T Object] struct {
	Collection
	watch  func(context.Context, metav1.ListOptions) (watch.Interface, error)
	reduce func(T) T
}

// Pods selects pods. Each passes through reduce, which must be idempotent.
func Pods(client kubernetes.Interface, namespace, labelSelector, fieldSelector string, reduce func(*v1.Pod) *v1.Pod) Source[*v1.Pod] {
	pods := client.CoreV1().Pods(namespace)
	return Source[*v1.Pod]{watch: pods.Watch, reduce: reduce, Collection: Collection{
		Resource: "pods", Example: &v1.Pod{}, REST: client.CoreV1().RESTClient(), List: Untyped(pods.List),
		Namespace: namespace, LabelSelector: labelSelector, FieldSelector: fieldSelector,
	}}
}

// Nodes selects all nodes, trimmed.
func Nodes(client kubernetes.Interface) Source[*v1.Node] {
	nodes := client.CoreV1().Nodes()
	return Source[*v1.Node]{watch: nodes.Watch, reduce: trim.Node, Collection: Collection{
		Resource: "nodes", Example: &v1.Node{}, REST: client.CoreV1().RESTClient(), List: Untyped(nodes.List), Mask: trim.NodeMask(),
	}}
}

// Read lists the selection once.
func (s Source[T]) Read(ctx context.Context) ([]T, error) {
	items, _, err := s.read(ctx)
	return items, err
}

func (s Source[T]) read(ctx context.Context) (items []T, resourceVersion string, err error) {
	resourceVersion, err = s.Each(ctx, func() { items = nil }, func(object runtime.Object) {
		if typed, ok := object.(T); ok {
			items = append(items, s.reduce(typed))
		}
	})
	if err != nil {
		return nil, "", err
	}
	return items, resourceVersion, nil
}
