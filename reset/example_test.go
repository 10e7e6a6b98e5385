package reset_test

import (
	"context"
	"fmt"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/fake"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/unschedwatch/unschedwatch/conditions"
	"github.com/unschedwatch/unschedwatch/lister"
	"github.com/unschedwatch/unschedwatch/reset"
)

// exampleClient has one pod, which has been unschedulable for an hour.
func exampleClient() kubernetes.Interface {
	pod := &v1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web"}}
	conditions.Set(pod, v1.PodCondition{Type: v1.PodScheduled, Status: v1.ConditionFalse, Reason: v1.PodReasonUnschedulable}, time.Now().Add(-time.Hour))
	return fake.NewClientset(pod)
}

// Reset the stale verdicts, and stay to restore those that get no answer.
func Example() {
	client := exampleClient()
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	pods, err := lister.New(client, lister.Options{})
	if err != nil {
		panic(err)
	}
	loop, err := reset.NewLoop(client, pods, reset.Options{RestoreAfter: time.Second})
	if err != nil {
		panic(err)
	}
	go func() { _ = pods.Run(ctx) }()
	results, err := loop.RunOnce(ctx)

	fmt.Println(results[0].Pod.Name, results[0].Outcome, err)
	// Output: web restored <nil>
}

// List the pods, slice them at a threshold, and reset the stale ones. This
// restores nothing: for that, see the example of Once.
func ExampleBefore() {
	ctx, client := context.Background(), exampleClient()
	threshold := time.Now().Add(-5 * time.Minute)

	pods, err := lister.Fetch(ctx, client, lister.Options{})
	if err != nil {
		panic(err)
	}
	_, stale := conditions.Slice(pods, threshold)
	results, err := reset.Once(ctx, client, stale, reset.Options{Policy: reset.Before(threshold)})

	fmt.Println(results[0].Pod.Name, results[0].Outcome, err)
	// Output: web reset <nil>
}

// A pass that is also given the pods in the Reset state restores the overdue ones.
func ExampleOnce() {
	ctx, client := context.Background(), exampleClient()
	clock := clocktesting.NewFakeClock(time.Now())
	for range 2 {
		pods, err := lister.Fetch(ctx, client, lister.Options{}, conditions.Unschedulable, conditions.Reset)
		if err != nil {
			panic(err)
		}
		results, err := reset.Once(ctx, client, pods, reset.Options{Clock: clock})
		fmt.Println(results[0].Pod.Name, results[0].Outcome, err)
		clock.Step(reset.DefaultRestoreAfter)
	}
	// Output:
	// web reset <nil>
	// web restored <nil>
}

func ExampleLoop() {
	client := exampleClient()
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	pods, err := lister.New(client, lister.Options{})
	if err != nil {
		panic(err)
	}
	loop, err := reset.NewLoop(client, pods, reset.Options{
		OnResult: func(r reset.Result) {
			fmt.Println(r.Pod.Name, r.Outcome)
			stop() // A stopping loop restores what is outstanding.
		},
	})
	if err != nil {
		panic(err)
	}
	go func() { _ = pods.Run(ctx) }()
	fmt.Println(loop.Run(ctx))
	// Output:
	// web reset
	// web restored
	// <nil>
}

func ExamplePolicyFunc() {
	shopOnly := reset.PolicyFunc(func(pod *v1.Pod, verdict time.Time) (time.Time, bool) {
		return verdict.Add(10 * time.Minute), pod.Namespace == "shop"
	})
	pods, err := lister.Fetch(context.Background(), exampleClient(), lister.Options{})
	fmt.Println(reset.IsStale(shopOnly, pods[0], time.Now()), err)
	// Output: true <nil>
}

// A policy of your own can narrow the nodes policy. Here the tracker is given the
// nodes. Its Fetch reads them, and for a Loop, its Follow watches them.
func ExampleNodeTracker() {
	ctx, client := context.Background(), exampleClient()
	pods, err := lister.Fetch(ctx, client, lister.Options{})
	if err != nil {
		panic(err)
	}
	nodes, err := reset.NewNodeTracker(reset.NodesOptions{}, nil)
	if err != nil {
		panic(err)
	}
	ready := v1.NodeCondition{Type: v1.NodeReady, Status: v1.ConditionTrue, LastTransitionTime: metav1.NewTime(time.Now().Add(-time.Minute))}
	nodes.Load([]*v1.Node{{Status: v1.NodeStatus{Conditions: []v1.NodeCondition{ready}}}}, pods)

	shopOnly := reset.PolicyFunc(func(pod *v1.Pod, verdict time.Time) (time.Time, bool) {
		at, stale := nodes.StaleAt(pod, verdict)
		return at, stale && pod.Namespace == "shop"
	})
	results, err := reset.Once(ctx, client, pods, reset.Options{Policy: shopOnly, Nodes: nodes})
	fmt.Println(results[0].Pod.Name, results[0].Outcome, err)
	// Output: web reset <nil>
}
