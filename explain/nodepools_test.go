package explain_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"

	pt "github.com/unschedwatch/unschedwatch/internal/testing/podtest"
)

// nodePool makes the Ready pool general, as an embedder has it. spec is YAML in flow style, without its brackets.
func nodePool(t *testing.T, spec string) runtime.Object {
	pool := &unstructured.Unstructured{}
	require.NoError(t, yaml.Unmarshal([]byte(`{apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: general}, spec: {`+spec+`},
  status: {resources: {cpu: 4}, conditions: [{type: Ready, status: "True"}]}}`), pool))
	return pool
}

// The states that the real Karpenter has been in are judged in internal/cli.
func TestNodePools(t *testing.T) {
	full := func(more ...runtime.Object) []runtime.Object {
		return append(more, node("a", pt.NodeLabel("karpenter.sh/nodepool", "general")), filler("a", "4"), stuck("p", pt.CPU("1")))
	}
	refusal := event("Pod", "p", "FailedScheduling", "Failed to schedule pod, all available instance types exceed limits for nodepool (NodePool=general)", 9)
	refusal.Source.Component = "karpenter"
	const want = "InsufficientResource(cpu) yes [FixAutoscaler]"
	play(t, map[string]scene{
		"at its limit":       {full(nodePool(t, "limits: {cpu: 4}")), want, sayings("used 4 of its limit of 4 cpu", "from 4 to 8", "!AddNode")},
		"static":             {full(nodePool(t, "replicas: 1")), want, sayings("is static", "!AddNode")},
		"only an Event":      {full(refusal), want, sayings("exceed limits", "!AddNode")},
		"a taint came later": {full(nodePool(t, "template: {spec: {taints: [{key: batch, effect: NoSchedule}]}}")), want, sayings("has the taint batch", "!AddNode")},
	})
}
