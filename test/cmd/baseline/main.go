// Command baseline does the benchmark's work with stock client-go, over
// protobuf. It uses none of this project's code.
//
// Its argument names the work, and KUBECONFIG the cluster. It prints one number
// a line, and then stays until it is killed if its memory is to be measured.
package main

import (
	"context"
	"fmt"
	"runtime"
	"time"

	"golang.org/x/sync/errgroup"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/unschedwatch/unschedwatch/test/stock"
)

const unbound = "spec.nodeName="

func main() {
	stock.Main(map[string]stock.Work{
		"all-pods": allPods, "unbound-pods": unboundPods, "watch": watch, "patch": patch, "update": update,
		"list": func(ctx context.Context, client kubernetes.Interface) error {
			pods, err := list(ctx, client)
			fmt.Println(len(pods))
			return err
		},
	})
}

// allPods prints 0 when its informer has synced. When told to go on, it prints
// the time that a scan for unschedulable pods takes.
func allPods(ctx context.Context, client kubernetes.Interface) error {
	pods := stock.Pods(ctx, client, "")
	fmt.Println(0)
	stock.AwaitLine()
	return stock.PrintMedianTime(func() (int, error) {
		all, err := pods.Lister().List(labels.Everything())
		var unschedulable []*v1.Pod
		for _, pod := range all {
			if pod.Spec.NodeName == "" && hasVerdict(pod) {
				unschedulable = append(unschedulable, pod)
			}
		}
		return len(unschedulable), err
	})
}

func hasVerdict(pod *v1.Pod) bool {
	for _, c := range pod.Status.Conditions {
		if c.Type == v1.PodScheduled {
			return c.Status == v1.ConditionFalse && c.Reason == v1.PodReasonUnschedulable
		}
	}
	return false
}

// unboundPods prints its live heap once its informer has synced.
func unboundPods(ctx context.Context, client kubernetes.Interface) error {
	pods := stock.Pods(ctx, client, unbound)
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	fmt.Println(stats.HeapAlloc)
	stock.AwaitLine()
	runtime.KeepAlive(pods)
	return nil
}

// watch prints 0 when its watch is open, and then the time of each event.
func watch(ctx context.Context, client kubernetes.Interface) error {
	pods := client.CoreV1().Pods("")
	now, err := pods.List(ctx, metav1.ListOptions{Limit: 1})
	if err != nil {
		return err
	}
	events, err := pods.Watch(ctx, metav1.ListOptions{FieldSelector: unbound, ResourceVersion: now.ResourceVersion})
	if err != nil {
		return err
	}
	fmt.Println(0)
	for range events.ResultChan() {
		fmt.Println(time.Now().UnixNano())
	}
	return nil
}

func list(ctx context.Context, client kubernetes.Interface) ([]v1.Pod, error) {
	pods, err := client.CoreV1().Pods("").List(ctx, metav1.ListOptions{FieldSelector: unbound})
	if err != nil {
		return nil, err
	}
	return pods.Items, nil
}

// patch sets each condition to Unknown, with no guard and no record.
func patch(ctx context.Context, client kubernetes.Interface) error {
	body := fmt.Appendf(nil, `{"status":{"conditions":[{"type":"PodScheduled","status":"Unknown","lastTransitionTime":%q}]}}`,
		time.Now().UTC().Format(time.RFC3339))
	return each(ctx, client, 16, func(pod *v1.Pod) (*v1.Pod, error) {
		return client.CoreV1().Pods(pod.Namespace).Patch(ctx, pod.Name, types.StrategicMergePatchType, body, metav1.PatchOptions{}, "status")
	})
}

func update(ctx context.Context, client kubernetes.Interface) error {
	return each(ctx, client, 1, func(pod *v1.Pod) (*v1.Pod, error) {
		pod.Status.Conditions[0].Status, pod.Status.Conditions[0].LastTransitionTime = v1.ConditionUnknown, metav1.Now()
		return client.CoreV1().Pods(pod.Namespace).UpdateStatus(ctx, pod, metav1.UpdateOptions{})
	})
}

func each(ctx context.Context, client kubernetes.Interface, workers int, write func(*v1.Pod) (*v1.Pod, error)) error {
	pods, err := list(ctx, client)
	if err != nil {
		return err
	}
	var group errgroup.Group
	group.SetLimit(workers)
	for i := range pods {
		group.Go(func() error { _, err := write(&pods[i]); return err })
	}
	return group.Wait()
}
