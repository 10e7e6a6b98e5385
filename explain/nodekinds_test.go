package explain_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/unschedwatch/unschedwatch/internal/testing/clustergen"
	pt "github.com/unschedwatch/unschedwatch/internal/testing/podtest"
)

func TestLabelsThatIdentifyANode(t *testing.T) {
	for label, identifies := range map[string]bool{
		"nvidia.com/gfd.timestamp=1767000000":                             true,
		"doks.digitalocean.com/node-id=a,b":                               true,
		"rke.cattle.io/machine=a,b":                                       true,
		"example.com/serial=7f3a9c21-1,0b44e7d9-2":                        true,
		"example.com/address=10-0-0-7,10-0-1-9":                           true,
		"example.com/slot=1,2,3":                                          true,
		"example.com/slot=1,2":                                            false,
		"example.com/slot=1,2,1,2":                                        false,
		"example.com/tier=gold,silver,bronze":                             false,
		"example.com/rack=r1,r2,r3":                                       false,
		"topology.kubernetes.io/zone=eu-1a,eu-1b,eu-1c":                   false,
		"eks.amazonaws.com/nodegroup-image=ami-0a1b2c3d4e,ami-9f8e7d6c5b": false,
	} {
		t.Run(label, func(t *testing.T) {
			key, list, _ := strings.Cut(label, "=")
			values := strings.Split(list, ",")
			var all []runtime.Object
			for i, value := range values {
				name := fmt.Sprint("worker-", i)
				all = append(all, node(name, pt.NodeLabel(key, value)), filler(name, "4"))
			}
			kinds := clustergen.Model(all...).NodeKinds()
			assert.Equal(t, identifies, len(kinds) == 1)
			assert.Equal(t, identifies, kinds[0].NewNode("new").Labels[key] == "new")

			want := "InsufficientResource(cpu) yes [AddNode] verified"
			if identifies {
				want = "InsufficientResource(cpu) no [FreeNode]"
			}
			play(t, map[string]scene{"pinned by it": {objects: append(all, stuck("p", pt.CPU("1"), pt.Selects(key, values[0]))), want: want}})
		})
	}
}

func TestPassingTaintsAreNotTolerated(t *testing.T) {
	scenes := map[string]scene{
		"a pool that is reserved under the key of EKS": {
			objects: objects(node("a", pt.Taint("eks.amazonaws.com/nodegroup", "gpu")), stuck("p")), want: "UntoleratedTaint(eks.amazonaws.com/nodegroup) unknown [AddToleration] verified",
		},
	}
	for taint, want := range map[string]string{
		"eks.amazonaws.com/nodegroup=unschedulable":           "NodeUnschedulable yes [AddNode] verified",
		"cni.istio.io/not-ready":                              "NodeNotReady no [FixNode] verified",
		"readiness.k8s.io/gpu-driver":                         "NodeNotReady no [FixNode] verified",
		"remediator.aks.microsoft.com/unschedulable":          "NodeUnschedulable yes [FixNode] verified",
		"remediator.kubernetes.azure.com/unschedulable":       "NodeUnschedulable yes [FixNode] verified",
		"status-taint.cluster-autoscaler.kubernetes.io/drain": "NodeUnschedulable yes [FixNode] verified",
		"karpenter.sh/rebooting":                              "NodeUnschedulable yes [FixNode] verified",
	} {
		key, value, _ := strings.Cut(taint, "=")
		scenes[taint] = scene{objects(node("a", pt.Taint(key, value)), stuck("p")), want, sayings(key, "!the toleration")}
	}
	play(t, scenes)
}
