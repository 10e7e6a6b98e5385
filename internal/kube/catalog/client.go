package catalog

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	coreinformers "k8s.io/client-go/informers/core"
	storageinformers "k8s.io/client-go/informers/storage"
	"k8s.io/client-go/rest"
)

// Client is client-go's typed client for one kind, in a form that is the same for all kinds.
type Client struct {
	Group Group
	Get   func(ctx context.Context, name string) (Object, error)
	List  func(context.Context, metav1.ListOptions) (runtime.Object, error)
	Watch func(context.Context, metav1.ListOptions) (watch.Interface, error)
}

// Group is the client of an API group, such as CoreV1().
type Group interface{ RESTClient() rest.Interface }

// InformerFactory is the part of client-go's SharedInformerFactory that the rows use.
type InformerFactory interface {
	Core() coreinformers.Interface
	Storage() storageinformers.Interface
}

type typedClient[T Object, L runtime.Object] interface {
	Get(context.Context, string, metav1.GetOptions) (T, error)
	List(context.Context, metav1.ListOptions) (L, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

func clientOf[T Object, L runtime.Object](group Group, typed typedClient[T, L]) Client {
	return Client{
		Group: group,
		Get: func(ctx context.Context, name string) (Object, error) {
			return typed.Get(ctx, name, metav1.GetOptions{})
		},
		List: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			return typed.List(ctx, options)
		},
		Watch: typed.Watch,
	}
}
