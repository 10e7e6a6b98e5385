package lister_test

import (
	"context"
	"fmt"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/fake"

	"github.com/unschedwatch/unschedwatch/lister"
)

func exampleClient() kubernetes.Interface {
	return fake.NewClientset(&v1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web"},
		Status:     v1.PodStatus{Conditions: []v1.PodCondition{{Type: v1.PodScheduled, Status: v1.ConditionFalse, Reason: v1.PodReasonUnschedulable}}},
	})
}

func Example() {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	l, err := lister.New(exampleClient(), lister.Options{Namespace: "shop"})
	if err != nil {
		panic(err)
	}
	go func() { _ = l.Run(ctx) }()
	if err := l.WaitForSync(ctx); err != nil {
		panic(err)
	}

	for ctx.Err() == nil {
		changed := l.Changed() // Before listing, so that no change is missed.
		pods, err := l.List()
		fmt.Println(len(pods), err)
		cancel() // A real program goes on.
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
	// Output: 1 <nil>
}

func ExampleNew_hostInformer() {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	factory := informers.NewSharedInformerFactory(exampleClient(), 0)
	l, err := lister.New(nil, lister.Options{Informer: factory.Core().V1().Pods().Informer()})
	if err != nil {
		panic(err)
	}
	factory.Start(ctx.Done())
	if err := l.WaitForSync(ctx); err != nil {
		panic(err)
	}
	pods, err := l.List()
	fmt.Println(pods[0].Name, err)
	// Output: web <nil>
}

func ExampleFetch() {
	pods, err := lister.Fetch(context.Background(), exampleClient(), lister.Options{})
	fmt.Println(pods[0].Name, err)
	// Output: web <nil>
}
