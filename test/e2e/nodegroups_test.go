package e2e

import (
	"context"
	"flag"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	applyv1 "k8s.io/client-go/applyconfigurations/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/unschedwatch/unschedwatch/internal/kube/autoscaler"
	"github.com/unschedwatch/unschedwatch/internal/testing/podtest"
	"github.com/unschedwatch/unschedwatch/test/controlplane"
)

var clusterAutoscaler = flag.String("cluster-autoscaler", "", "a Cluster Autoscaler that has the provider kwok, and the wiring of examples/_cluster-autoscaler")

const (
	// boot is how long a node that Cluster Autoscaler has bought takes to become ready, and scan how often that looks.
	boot, scan = 20 * time.Second, time.Second
	// kwokGroup is the annotation by which the provider knows a node's group.
	kwokGroup = "cluster-autoscaler.kwok.nodegroup/name"
)

func needClusterAutoscaler(t *testing.T) {
	t.Helper()
	if *clusterAutoscaler == "" {
		t.Skip("make cluster-autoscaler runs this")
	}
}

// nodeGroup returns the template of a group at size zero. Its nodes have the label pool, and are in zone a.
func nodeGroup(name, cpu string, maxSize int, options ...func(*v1.Node)) *v1.Node {
	labels := []func(*v1.Node){podtest.NodeLabel("pool", name), podtest.NodeLabel(zone, "a"), podtest.NotReady("starting")}
	node := podtest.Node(name, cpu, time.Now(), append(labels, options...)...)
	node.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "Node"}
	node.Annotations = map[string]string{kwokGroup: name, "cluster-autoscaler.kwok.nodegroup/max-count": strconv.Itoa(maxSize)}
	return node
}

// startClusterAutoscaler returns once it has written its status.
func (e *env) startClusterAutoscaler(groups []*v1.Node, args ...string) *process {
	templates := "apiVersion: v1\nkind: List\nitems:\n" + string(must(yaml.Marshal(groups))(e.t))
	config := fmt.Sprintf("{apiVersion: v1alpha1, readNodesFrom: configmap, configmap: {name: templates}, nodegroups: {fromNodeAnnotationKey: %s}, nodes: {skipTaint: true}}", kwokGroup)
	configMaps := e.Client.CoreV1().ConfigMaps(metav1.NamespaceSystem)
	for name, data := range map[string]map[string]string{"templates": {"templates": templates}, "kwok-provider-config": {"config": "---\n" + config}} {
		must(configMaps.Apply(e.ctx, applyv1.ConfigMap(name, metav1.NamespaceSystem).WithData(data), metav1.ApplyOptions{FieldManager: "test"}))(e.t)
	}
	p := e.spawn("env", append([]string{
		"KWOK_PROVIDER_MODE=local", "POD_NAMESPACE=" + metav1.NamespaceSystem, *clusterAutoscaler, "--cloud-provider=kwok", "--kubeconfig=" + e.Kubeconfig,
		"--address=" + must(controlplane.FreeAddress(e.ctx))(e.t), "--leader-elect=false", "--scan-interval=" + scan.String(), "--kube-client-qps=50",
	}, args...)...)
	e.until("Cluster Autoscaler runs", func() bool {
		status, err := configMaps.Get(e.ctx, autoscaler.StatusName, metav1.GetOptions{})
		return err == nil && strings.Contains(status.Data["status"], "autoscalerStatus: Running")
	})
	return p
}

// bootNodes stands in for the kubelets of the nodes that are bought. finish may change each as it
// becomes ready, and is told how many were bought before it. The result counts them.
func (e *env) bootNodes(finish func(node *v1.Node, earlier int)) *atomic.Int64 {
	type purchase struct {
		at      time.Time
		earlier int
	}
	bought, seen := &atomic.Int64{}, map[string]purchase{}
	e.everyNode(func(ctx context.Context, node *v1.Node) {
		if node.Spec.ProviderID == "" || !slices.ContainsFunc(node.Spec.Taints, isNotReadyTaint) {
			return
		}
		if _, isKnown := seen[node.Name]; !isKnown {
			seen[node.Name] = purchase{time.Now(), int(bought.Add(1) - 1)}
		}
		if p := seen[node.Name]; time.Since(p.at) >= boot {
			node.Labels[v1.LabelHostname] = node.Name
			finish(node, p.earlier)
			e.makeReady(ctx, node)
		}
	})
	return bought
}

// everyNode visits the nodes several times a second until the test ends, so a request that fails is soon made again.
func (e *env) everyNode(visit func(context.Context, *v1.Node)) {
	e.background(func(ctx context.Context) error {
		wait.UntilWithContext(ctx, func(ctx context.Context) {
			if nodes, err := e.Client.CoreV1().Nodes().List(ctx, metav1.ListOptions{}); err == nil {
				for i := range nodes.Items {
					visit(ctx, &nodes.Items[i])
				}
			}
		}, 250*time.Millisecond)
		return nil
	})
}

func isNotReadyTaint(taint v1.Taint) bool { return taint.Key == v1.TaintNodeNotReady }

// makeReady writes a node's labels and taints, and that it is ready. It does nothing if the node has changed.
func (e *env) makeReady(ctx context.Context, node *v1.Node) {
	status := node.Status
	status.Conditions = []v1.NodeCondition{{Type: v1.NodeReady, Status: v1.ConditionTrue, LastTransitionTime: metav1.Now()}}
	node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, isNotReadyTaint)
	if updated, err := e.Client.CoreV1().Nodes().Update(ctx, node, metav1.UpdateOptions{}); err == nil {
		updated.Status, updated.ResourceVersion = status, ""
		_, _ = e.Client.CoreV1().Nodes().UpdateStatus(ctx, updated, metav1.UpdateOptions{})
	}
}
