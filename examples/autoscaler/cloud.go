package main

import (
	"context"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/klog/v2"
)

const (
	boughtLabel = "example.com/bought-by-autoscaler"
	poolLabel   = "example.com/pool"
)

// templates says what the nodes of each group should be like. A template has its group's name.
func templates() map[string]*v1.Node {
	template := func(name, pool, zone, cpu, memory string) *v1.Node {
		size := v1.ResourceList{v1.ResourceCPU: resource.MustParse(cpu), v1.ResourceMemory: resource.MustParse(memory), v1.ResourcePods: resource.MustParse("110")}
		return &v1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{boughtLabel: "true", poolLabel: pool, v1.LabelTopologyZone: zone}},
			Status:     v1.NodeStatus{Capacity: size, Allocatable: size},
		}
	}
	return map[string]*v1.Node{
		"general-a": template("general-a", "general", "a", "4", "16Gi"),
		"general-b": template("general-b", "general", "b", "4", "16Gi"),
		"highmem-a": template("highmem-a", "highmem", "a", "4", "64Gi"),
	}
}

// groupOf goes by the provider's ID, and not by labels, which may be wrong.
func groupOf(node *v1.Node) string {
	group, _, _ := strings.Cut(strings.TrimPrefix(node.Spec.ProviderID, "example://"), "/")
	return group
}

// cloud stands in for a provider. It is for one goroutine.
type cloud struct {
	settings
	client kubernetes.Interface
	bought int
	// booting has the nodes that were bought, and have not been seen in the cluster.
	booting []*v1.Node
}

// grow buys nodes, which join the cluster after the boot time. It returns how many the limit allowed.
func (c *cloud) grow(ctx context.Context, template *v1.Node, count int) int {
	count = max(0, min(count, c.maxNodes-c.bought))
	for range count {
		node := template.DeepCopy()
		node.Name = template.Name + "-" + rand.String(5)
		node.Labels[v1.LabelHostname] = node.Name
		node.Spec.ProviderID = "example://" + template.Name + "/" + node.Name
		c.bought++
		if c.faultyNodes == 0 || c.bought <= c.faultyNodes {
			spoil(node, c.fault)
		}
		c.booting = append(c.booting, node)
		klog.FromContext(ctx).Info("Bought a node", "node", klog.KObj(node))
		time.AfterFunc(c.boot, func() { register(ctx, c.client, node.DeepCopy()) })
	}
	return count
}

func spoil(node *v1.Node, fault string) {
	switch fault {
	case "zone":
		node.Labels[v1.LabelTopologyZone] = "elsewhere"
	case "label":
		delete(node.Labels, poolLabel)
	case "taint":
		node.Spec.Taints = []v1.Taint{{Key: "example.com/unexpected", Effect: v1.TaintEffectNoSchedule}}
	}
}

// register keeps trying, as a kubelet does, until ctx ends.
func register(ctx context.Context, client kubernetes.Interface, node *v1.Node) {
	_ = wait.PollUntilContextCancel(ctx, time.Second, true, func(ctx context.Context) (bool, error) {
		node.CreationTimestamp = metav1.Now() // A real API server sets this itself, but the tests' fake one does not.
		node.Status.Conditions = []v1.NodeCondition{{Type: v1.NodeReady, Status: v1.ConditionTrue, LastTransitionTime: metav1.Now()}}
		_, err := client.CoreV1().Nodes().Create(ctx, node, metav1.CreateOptions{})
		if err != nil {
			klog.FromContext(ctx).Error(err, "A node could not register", "node", klog.KObj(node))
		}
		return err == nil || apierrors.IsAlreadyExists(err), nil
	})
}
