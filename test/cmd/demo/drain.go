package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
)

// playDrain starts over with a cluster in which nothing is stuck, foresees a drain, and makes that happen.
func (d *demo) playDrain(ctx context.Context) error {
	say("Now a cluster in which nothing is stuck yet: two full nodes, and a Deployment with a budget.")
	d.quietly(ctx, "kubectl", "delete", "pods,nodes", "--all", "--force")
	if err := errors.Join(d.err, d.StartControllers(ctx)); err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	go wait.UntilWithContext(ctx, d.startPods, 100*time.Millisecond)
	untilWebIsWhole := func() {
		d.quietly(ctx, "kubectl", "wait", "poddisruptionbudget/web", "--for=jsonpath={.status.currentHealthy}=4", "--timeout=1m")
	}
	d.show(ctx, "kubectl", "create", "-f", "testdata/demo/drain.yaml")
	untilWebIsWhole()
	d.show(ctx, "unschedwatch", "check")

	say("What would a drain of node-a do?")
	d.show(ctx, "unschedwatch", "plan", "--drain", "node-a")
	if d.err != nil {
		return d.err
	}

	say("Drain it all the same. One pod goes and finds no place, and the budget keeps the other.")
	drain := []string{"drain", "node-a", "--ignore-daemonsets", "--delete-emptydir-data"}
	output, err := d.command(ctx, "kubectl", append(drain, "--timeout=7s")...).CombinedOutput()
	if err == nil {
		return errors.New("the drain has ended, though it was foreseen to hang")
	}
	lines := strings.Split(strings.TrimSpace(string(output)), "\n")
	fmt.Printf("\n$ kubectl %s --timeout=7s\n%s\n...\n", strings.Join(drain, " "), strings.Join(lines[:min(len(lines), 4)], "\n"))
	d.show(ctx, "kubectl", "get", "pods", "-o", nodeColumns)

	say("With the node that the plan asks for, the same drain is safe, and ends.")
	if err := d.addPlannedNodes(ctx, "--drain", "node-a"); err != nil {
		return err
	}
	untilWebIsWhole()
	d.show(ctx, "unschedwatch", "plan", "--drain", "node-a", "--fail-if-short")
	d.show(ctx, "kubectl", append(drain, "--timeout=1m")...)
	untilWebIsWhole()
	d.show(ctx, "kubectl", "get", "pods", "-o", nodeColumns)
	return d.err
}

const nodeColumns = "custom-columns=NAME:.metadata.name,PHASE:.status.phase,NODE:.spec.nodeName"

// startPods stands in for the kubelets. What fails is tried again in the next round.
func (d *demo) startPods(ctx context.Context) {
	pods, err := d.Client.CoreV1().Pods("").List(ctx, metav1.ListOptions{FieldSelector: "status.phase=Pending,spec.nodeName!="})
	if err != nil {
		return
	}
	for _, pod := range pods.Items {
		pod.Status = v1.PodStatus{Phase: v1.PodRunning, Conditions: []v1.PodCondition{{Type: v1.PodReady, Status: v1.ConditionTrue, LastTransitionTime: metav1.Now()}}}
		_, _ = d.PatchStatus(ctx, &pod)
	}
}
