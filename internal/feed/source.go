// Package feed lists and watches pods or nodes with client-go's informer, and
// adds what that lacks: lists whose memory is bounded by a page, time limits,
// and a way to ask whether the watch is open.
package feed

import (
	"context"
	"fmt"
	"time"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/retry"

	"github.com/unschedwatch/unschedwatch/internal/trim"
)

// The first page of unbound pods comes from an index, while those after it walk
// all pods once between them. So a single read asks for large pages. A feed starts
// with small ones, because a page in full would set its process's peak memory,
// and lets them grow with what it holds.
const (
	largePage = 2500
	smallPage = 250
	grownPage = 1000
)

// Object is what a feed carries.
type Object interface {
	*v1.Pod | *v1.Node
	runtime.Object
}

// Source is a selection of objects on an API server.
type Source[T Object] struct {
	resource string
	example  T
	list     func(context.Context, metav1.ListOptions) (runtime.Object, error)
	watch    func(context.Context, metav1.ListOptions) (watch.Interface, error)
	reduce   func(T) T
}

// Pods selects pods. Each passes through reduce, which must be idempotent.
func Pods(client kubernetes.Interface, namespace, labelSelector, fieldSelector string, reduce func(*v1.Pod) *v1.Pod) Source[*v1.Pod] {
	pods := client.CoreV1().Pods(namespace)
	return Source[*v1.Pod]{
		resource: "pods", example: &v1.Pod{}, reduce: reduce,
		list: func(ctx context.Context, o metav1.ListOptions) (runtime.Object, error) {
			o.LabelSelector, o.FieldSelector = labelSelector, fieldSelector
			return pods.List(ctx, o)
		},
		watch: func(ctx context.Context, o metav1.ListOptions) (watch.Interface, error) {
			o.LabelSelector, o.FieldSelector = labelSelector, fieldSelector
			return pods.Watch(ctx, o)
		},
	}
}

// Nodes selects all nodes, trimmed.
func Nodes(client kubernetes.Interface) Source[*v1.Node] {
	nodes := client.CoreV1().Nodes()
	return Source[*v1.Node]{
		resource: "nodes", example: &v1.Node{}, reduce: trim.Node, watch: nodes.Watch,
		list: func(ctx context.Context, o metav1.ListOptions) (runtime.Object, error) { return nodes.List(ctx, o) },
	}
}

func (s Source[T]) withPageTimeout(limit time.Duration) Source[T] {
	list := s.list
	s.list = func(ctx context.Context, o metav1.ListOptions) (runtime.Object, error) {
		ctx, cancel := context.WithTimeout(ctx, limit)
		defer cancel()
		return list(ctx, o)
	}
	return s
}

// List reads the selection once.
func (s Source[T]) List(ctx context.Context) ([]T, error) {
	items, _, err := s.listPages(ctx, largePage)
	return items, err
}

// listPages asks for the latest resourceVersion, because at version 0 the
// server ignores the page size, and it reduces each page before the next.
func (s Source[T]) listPages(ctx context.Context, size int64) (items []T, resourceVersion string, err error) {
	err = retry.OnError(retry.DefaultRetry, apierrors.IsResourceExpired, func() error {
		items = nil
		options := metav1.ListOptions{Limit: size}
		for {
			page, err := s.list(ctx, options)
			if err != nil {
				return err
			}
			if err := meta.EachListItemWithAlloc(page, func(item runtime.Object) error {
				if typed, ok := item.(T); ok {
					items = append(items, s.reduce(typed))
				}
				return nil
			}); err != nil {
				return err
			}
			position, err := meta.ListAccessor(page)
			if err != nil {
				return err
			}
			resourceVersion, options.Continue = position.GetResourceVersion(), position.GetContinue()
			if options.Continue == "" {
				return nil
			}
			options.Limit = max(size, min(int64(len(items)/10), grownPage))
		}
	})
	if err != nil {
		return nil, "", fmt.Errorf("list %s: %w", s.resource, err)
	}
	return items, resourceVersion, nil
}
