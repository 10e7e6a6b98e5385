package e2e

import (
	"cmp"
	"context"
	"encoding/json"
	"encoding/pem"
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/stretchr/testify/assert"
	admissionv1 "k8s.io/api/admission/v1"
	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unschedwatch/unschedwatch/internal/base/units"
	"github.com/unschedwatch/unschedwatch/internal/kube/custom"
	"github.com/unschedwatch/unschedwatch/internal/testing/podtest"
	"github.com/unschedwatch/unschedwatch/test/controlplane"
)

var (
	karpenter       = flag.String("karpenter", "", "Karpenter, built with its provider kwok")
	karpenterModule = flag.String("karpenter-module", "", "the folder of its Go module, which has the CRDs")
)

const gpu = "nvidia.com/gpu"

// karpenterSite is a cluster with Karpenter, a node for the system's own pods, and a DaemonSet that takes 500m of every node.
type karpenterSite struct {
	*site
	process *process
	// broken names what does not work for now: the agent that lifts a start-up taint, "kubelet", or "device plugin".
	broken atomic.Pointer[string]
	// claimPatch, if set, is a JSON patch for each new NodeClaim. It stands for a cloud that will not launch it.
	claimPatch atomic.Pointer[string]
}

func withKarpenter(c livingCluster) *karpenterSite {
	k := &karpenterSite{site: c.asSite()}
	k.broken.Store(new(""))
	k.kubectl("create", "-f", filepath.Join(*karpenterModule, "pkg/apis/crds"), "-f", filepath.Join(*karpenterModule, "kwok/apis/crds"))
	k.kubectl("wait", "--for=condition=Established", "crd", "--all")
	k.serveWebhook()
	k.everyNode(k.tend)
	k.node("system", "2", podtest.Taint("CriticalAddonsOnly", ""))
	agent := daemonSet()
	agent.Name, agent.Spec.Selector.MatchLabels["app"] = "agent", "agent"
	agent.Spec.Template = template(podtest.Label("app", "agent"), podtest.CPU("500m"))
	agent.Spec.Template.Spec.Tolerations = []v1.Toleration{{Operator: v1.TolerationOpExists}}
	k.create(agent)
	k.class("0s")
	k.start("on-demand")
	return k
}

// start starts Karpenter, with a cloud that offers one capacity type.
func (k *karpenterSite) start(capacityType string) {
	k.process = k.spawn(*karpenter, "--disable-leader-election", "--instance-types-file-path="+k.file(instanceTypes(capacityType)), "--log-output-paths=stderr",
		"--metrics-port="+freePort(k.env), "--health-probe-port="+freePort(k.env), "--batch-idle-duration=2s")
}

func freePort(e *env) string {
	_, port, _ := strings.Cut(must(controlplane.FreeAddress(e.ctx))(e.t), ":")
	return port
}

// instanceTypes has m.large, m.xlarge and m.2xlarge, of 2 to 8 cpu, a.xlarge for arm64 and g.xlarge with a GPU, each in three zones.
func instanceTypes(capacityType string) string {
	var types []string
	add := func(name, arch string, cpu, price int, more string) {
		var offerings []string
		for _, z := range []string{"a", "b", "c"} {
			offerings = append(offerings, fmt.Sprintf(`{"Price": %d, "Requirements": [{"key": %q, "operator": "In", "values": [%q]},
				{"key": "karpenter.sh/capacity-type", "operator": "In", "values": [%q]}]}`, price, zone, z, capacityType))
		}
		types = append(types, fmt.Sprintf(`{"name": %q, "architecture": %q, "operatingSystems": ["linux"], "resources": {"cpu": "%d", "memory": "%dGi"%s}, "offerings": [%s]}`,
			name, arch, cpu, 4*cpu, more, strings.Join(offerings, ",")))
	}
	add("m.large", "amd64", 2, 2, "")
	add("m.xlarge", "amd64", 4, 4, "")
	add("m.2xlarge", "amd64", 8, 8, "")
	add("a.xlarge", "arm64", 4, 5, "")
	add("g.xlarge", "amd64", 4, 20, `, "`+gpu+`": "1"`)
	return "[" + strings.Join(types, ",") + "]"
}

// serveWebhook has each node start as a real one does, and applies claimPatch.
func (k *karpenterSite) serveWebhook() {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		assert.NoError(k.t, json.NewDecoder(r.Body).Decode(&review))
		patch := k.claimPatch.Load()
		if review.Request.Kind.Kind == "Node" {
			patch = new(`[{"op": "add", "path": "/spec/taints/-", "value": {"key": "` + v1.TaintNodeNotReady + `", "effect": "NoSchedule"}}]`)
		}
		review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true}
		if patch != nil {
			review.Response.Patch, review.Response.PatchType = []byte(*patch), new(admissionv1.PatchTypeJSONPatch)
		}
		assert.NoError(k.t, json.NewEncoder(w).Encode(review))
	}))
	k.t.Cleanup(server.Close)
	k.create(&admissionregistrationv1.MutatingWebhookConfiguration{ObjectMeta: named("cloud"), Webhooks: []admissionregistrationv1.MutatingWebhook{{
		Name: "cloud.example.com", AdmissionReviewVersions: []string{"v1"}, SideEffects: new(admissionregistrationv1.SideEffectClassNone),
		ClientConfig:   admissionregistrationv1.WebhookClientConfig{URL: &server.URL, CABundle: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})},
		ObjectSelector: &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: custom.NodePoolLabel, Operator: metav1.LabelSelectorOpExists}}},
		Rules: []admissionregistrationv1.RuleWithOperations{{
			Operations: []admissionregistrationv1.OperationType{admissionregistrationv1.Create},
			Rule:       admissionregistrationv1.Rule{APIGroups: []string{"", custom.KarpenterGroup}, APIVersions: []string{"v1"}, Resources: []string{"nodes", "nodeclaims"}},
		}},
	}}})
}

// tend stands in for a node's kubelet and its agents. The provider has given the node the capacity of its pods' requests.
func (k *karpenterSite) tend(ctx context.Context, node *v1.Node) {
	broken := *k.broken.Load()
	if node.Labels["karpenter.sh/registered"] == "" || broken == "kubelet" {
		return
	}
	before := node.DeepCopy()
	if node.Labels[v1.LabelInstanceTypeStable] == "g.xlarge" {
		node.Status.Allocatable[gpu] = resource.MustParse("1")
	}
	if broken == "device plugin" {
		delete(node.Status.Allocatable, gpu)
	}
	node.Status.Capacity = node.Status.Allocatable.DeepCopy()
	node.Status.Capacity[v1.ResourceCPU] = units.Plus(*node.Status.Allocatable.Cpu(), resource.MustParse("100m"))
	node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(taint v1.Taint) bool { return taint.Key == warming && broken != warming })
	if len(node.Status.Conditions) == 0 || len(node.Status.Allocatable) != len(before.Status.Allocatable) {
		node.Status.Conditions = []v1.NodeCondition{{Type: v1.NodeReady, Status: v1.ConditionTrue, LastTransitionTime: metav1.Now()}}
		_, _ = k.Client.CoreV1().Nodes().UpdateStatus(ctx, node, metav1.UpdateOptions{})
	} else if node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, isNotReadyTaint); len(node.Spec.Taints) != len(before.Spec.Taints) {
		_, _ = k.Client.CoreV1().Nodes().Update(ctx, node, metav1.UpdateOptions{})
	}
}

// class makes or changes the class default, whose nodes register after a delay.
func (k *karpenterSite) class(delay string) {
	k.env.apply(fmt.Sprintf("---\n{apiVersion: karpenter.kwok.sh/v1alpha1, kind: KWOKNodeClass, metadata: {name: default}, spec: {nodeRegistrationDelay: %s}}", delay))
}

// poolSpec is what sets a NodePool apart. Each field is YAML in flow style, without its brackets.
type poolSpec struct {
	// types is m.large, m.xlarge and m.2xlarge if it is empty, and zones is a and b.
	types, zones, labels, taints, startupTaints, limits string
	// requirements, if set, replaces those for types and zones.
	requirements string
	// more has further fields of the spec.
	more string
}

// pool makes or changes one of the class default, and waits until Karpenter has judged it.
func (k *karpenterSite) pool(name string, p poolSpec) {
	requirements := cmp.Or(p.requirements, fmt.Sprintf("{key: %s, operator: In, values: [%s]}, {key: %s, operator: In, values: [%s]}",
		v1.LabelInstanceTypeStable, cmp.Or(p.types, "m.large, m.xlarge, m.2xlarge"), zone, cmp.Or(p.zones, "a, b")))
	k.env.apply(fmt.Sprintf(`---
{apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: %s}, spec: {limits: {%s}, disruption: {consolidateAfter: Never, budgets: [{nodes: "0"}]},
  template: {metadata: {labels: {%s}}, spec: {nodeClassRef: {group: karpenter.kwok.sh, kind: KWOKNodeClass, name: default},
    requirements: [%s], taints: [%s], startupTaints: [%s]}}, %s}}`, name, p.limits, p.labels, requirements, p.taints, p.startupTaints, p.more))
	k.untilShows("nodepool/"+name, `{.status.conditions[?(@.type=="Ready")].status}`, "True")
}

// untilClaimSays waits for a reason or a message in the conditions of a NodeClaim.
func (k *karpenterSite) untilClaimSays(text string) {
	k.untilShows("nodeclaims", "{.items[*].status.conditions}", text)
}

// fill has Karpenter add a node for a pod of another workload, which leaves 400m of it.
func (k *karpenterSite) fill(cpu string, options ...podtest.Option) {
	k.runOther(cpu, options...)
	k.untilShows("nodeclaims", `{.items[*].status.conditions[?(@.type=="Initialized")].status}`, "True")
}
