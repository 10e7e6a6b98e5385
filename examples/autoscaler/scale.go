package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/klog/v2"

	"github.com/unschedwatch/unschedwatch/conditions"
	"github.com/unschedwatch/unschedwatch/explain"
)

const boughtLabel = "example.com/bought-by-autoscaler"

// minAge is how long a verdict must have stood. A scheduler that is catching up
// can answer a reset before it has seen every new node. It then tries again
// after its backoff, which is at most 10s by default.
const minAge = 15 * time.Second

// scale buys nodes for the pods in demand, at each interval. It remembers
// nothing: leaving out the pods that a new node may take is demand's job.
func scale(ctx context.Context, client kubernetes.Interface, s settings, demand func() ([]*v1.Pod, error)) error {
	wait.JitterUntilWithContext(ctx, func(ctx context.Context) {
		pods, err := demand()
		if err == nil {
			_, standing := conditions.Slice(pods, time.Now().Add(-minAge))
			err = buy(ctx, client, nodesFor(standing), s.maxNodes)
		}
		if err != nil {
			klog.FromContext(ctx).Info("No decision this time", "err", err)
		}
	}, s.interval, 0, true)
	return nil
}

func nodeSize() v1.ResourceList {
	return v1.ResourceList{v1.ResourceCPU: resource.MustParse("4"), v1.ResourceMemory: resource.MustParse("16Gi"), v1.ResourcePods: resource.MustParse("110")}
}

// nodesFor packs the pods that lack room onto empty nodes, and counts the nodes.
func nodesFor(pods []*v1.Pod) int {
	var free []v1.ResourceList
	for _, pod := range pods {
		if code := explain.Causes(pod)[0].Code; code != explain.InsufficientResource && code != explain.TooManyPods && code != explain.NoNodes {
			continue
		}
		needs := explain.Requests([]*v1.Pod{pod})
		needs[v1.ResourcePods] = resource.MustParse("1")
		if slices.ContainsFunc(free, func(node v1.ResourceList) bool { return take(node, needs) }) {
			continue
		}
		if node := nodeSize(); take(node, needs) {
			free = append(free, node)
		}
	}
	return len(free)
}

// take subtracts needs from free, if it has room.
func take(free, needs v1.ResourceList) bool {
	for name, amount := range needs {
		if amount.Cmp(free[name]) > 0 {
			return false
		}
	}
	for name, amount := range needs {
		left := free[name]
		left.Sub(amount)
		free[name] = left
	}
	return true
}

func buy(ctx context.Context, client kubernetes.Interface, count, limit int) error {
	if count == 0 {
		return nil
	}
	bought, err := client.CoreV1().Nodes().List(ctx, metav1.ListOptions{LabelSelector: boughtLabel})
	if err != nil {
		return fmt.Errorf("count nodes: %w", err)
	}
	for range min(count, limit-len(bought.Items)) {
		node, err := client.CoreV1().Nodes().Create(ctx, &v1.Node{
			ObjectMeta: metav1.ObjectMeta{GenerateName: "bought-", Labels: map[string]string{boughtLabel: "true"}},
			Status: v1.NodeStatus{
				Capacity: nodeSize(), Allocatable: nodeSize(),
				Conditions: []v1.NodeCondition{{Type: v1.NodeReady, Status: v1.ConditionTrue, LastTransitionTime: metav1.Now()}},
			},
		}, metav1.CreateOptions{})
		if err != nil {
			return fmt.Errorf("buy a node: %w", err)
		}
		klog.FromContext(ctx).Info("Bought a node", "node", klog.KObj(node))
	}
	return nil
}
