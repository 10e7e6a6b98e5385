package cli

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/unschedwatch/unschedwatch/internal/app/report"
)

func savedNode(name string, cpu int) string {
	return fmt.Sprintf(`{kind: Node, metadata: {name: %s}, status: {allocatable: {cpu: "%d", memory: 8Gi, pods: "9"}, conditions: [{type: Ready, status: "True"}]}}`, name, cpu)
}

const systemPod = `{kind: Pod, metadata: {name: dns, namespace: kube-system}, spec: {nodeName: a, priority: 2000000000, containers: [{name: c}]}}`

func TestPlanNamesTheVictims(t *testing.T) {
	const containers = `containers: [{name: c, resources: {requests: {cpu: "1"}}}]`
	cluster := func(priority int, more ...string) string {
		class := fmt.Sprintf(`{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: batch}, value: %d}`, priority)
		return saved(t, append(more, savedNode("a", 4), systemPod, class,
			`{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: high}, value: 100}`,
			fmt.Sprintf(`{kind: Pod, metadata: {name: db-0, namespace: data, ownerReferences: [{kind: StatefulSet, name: db, controller: true}]}, spec: {nodeName: a, priority: %d, %s}}`, priority, containers),
		)...)
	}
	const set = `{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db, namespace: data, uid: db, resourceVersion: "1", creationTimestamp: "2026-01-01T00:00:00Z"}, spec: {template: {spec: {priorityClassName: batch, ` + containers + `}}}}`
	manifest := saved(t, `{kind: Pod, metadata: {name: urgent}, spec: {priorityClassName: high, containers: [{name: c, resources: {requests: {cpu: "4"}}}]}}`)
	for name, c := range map[string]struct {
		dump                         string
		code, unplaced, unknown, add int
		says                         string
	}{
		"it finds a place":      {cluster(0, set, savedNode("b", 2)), exitDone, 0, 0, 0, "1 placed again"},
		"it finds none":         {cluster(0, set), exitCheckFailed, 1, 0, 1, "1 with no place on the nodes that exist"},
		"it only held the room": {cluster(-10, set), exitDone, 1, 0, 0, "1 with no place on the nodes that exist"},
		"its set was not saved": {cluster(0, savedNode("b", 2)), exitCheckFailed, 1, 1, 0, "1 unknown"},
	} {
		t.Run(name, func(t *testing.T) {
			args := "plan --fail-if-short -f " + c.dump + " --add " + manifest
			code, stdout, stderr := execute(t, args+" -o json")
			assert.Equal(t, c.code, code, stderr)
			var got report.Plan
			require.NoError(t, json.Unmarshal([]byte(stdout), &got))
			require.Len(t, got.Preempted, 1, stdout)
			victim := got.Preempted[0]
			assert.Equal(t, "data StatefulSet/db", victim.Namespace+" "+victim.Workload.String())
			assert.Equal(t, []int{1, 1, c.unplaced, c.unknown, c.add}, []int{got.FitNow, victim.Count, victim.Unplaced, victim.Unknown, len(got.Add)})

			_, stdout, _ = execute(t, args)
			t.Log(stdout)
			assert.Contains(t, stdout, "That preempts 1 running pod: "+c.says)
		})
	}
}

func TestPlanHandsOutDevices(t *testing.T) {
	dump := saved(t, savedNode("a", 16), systemPod, `{kind: Pod, metadata: {name: web, namespace: shop}, spec: {nodeName: a, containers: [{name: c}]}}`,
		`{apiVersion: resource.k8s.io/v1, kind: DeviceClass, metadata: {name: gpu}, spec: {}}`,
		`{apiVersion: resource.k8s.io/v1, kind: ResourceSlice, metadata: {name: a}, spec: {driver: gpu.example.com, nodeName: a,
  pool: {name: a, generation: 1, resourceSliceCount: 1}, devices: [{name: gpu-0}, {name: gpu-1}]}}`)
	manifests := saved(t,
		`{apiVersion: resource.k8s.io/v1, kind: ResourceClaimTemplate, metadata: {name: one}, spec: {spec: {devices: {requests: [{name: gpu, exactly: {deviceClassName: gpu}}]}}}}`,
		`{apiVersion: apps/v1, kind: Deployment, metadata: {name: infer}, spec: {replicas: 5,
  template: {spec: {resourceClaims: [{name: gpu, resourceClaimTemplateName: one}], containers: [{name: c}]}}}}`)
	_, stdout, stderr := execute(t, "plan -o json -f "+dump+" --add "+manifests)
	var got report.Plan
	require.NoError(t, json.Unmarshal([]byte(stdout), &got), stderr)
	require.Len(t, got.Add, 1, stdout+stderr)
	assert.Equal(t, []int{2, 3, 2}, []int{got.FitNow, got.Short, got.Add[0].Count})
}

func TestPlanDoubtsClaimsThatFitOnlyOneByOne(t *testing.T) {
	dump := saved(t, strings.Replace(savedNode("a", 16), "{name: a}", "{name: a, labels: {topology.example.com/node: a}}", 1), systemPod,
		`{kind: Namespace, metadata: {name: default}}`, `{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: high}, value: 100}`,
		`{kind: Pod, metadata: {name: web, namespace: shop}, spec: {nodeName: a, containers: [{name: c}]}}`,
		`{apiVersion: storage.k8s.io/v1, kind: CSIDriver, metadata: {name: lvm}, spec: {storageCapacity: true}}`,
		`{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: local}, provisioner: lvm, volumeBindingMode: WaitForFirstConsumer}`,
		`{apiVersion: storage.k8s.io/v1, kind: CSIStorageCapacity, metadata: {name: a}, storageClassName: local, capacity: 100Gi,
  nodeTopology: {matchLabels: {topology.example.com/node: a}}}`)
	for size, want := range map[string]int{"50Gi": exitDone, "70Gi": exitCheckFailed} {
		spec := `spec: {storageClassName: local, accessModes: [ReadWriteOnce], resources: {requests: {storage: ` + size + `}}}`
		set := saved(t, `{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db}, spec: {template: {spec: {containers: [{name: c}]}},
  volumeClaimTemplates: [{metadata: {name: data}, `+spec+`}, {metadata: {name: logs}, `+spec+`}]}}`)
		code, stdout, stderr := execute(t, "plan --fail-if-short -f "+dump+" --add "+set)
		assert.Equal(t, want, code, stdout+stderr)
		assert.Equal(t, want != exitDone, strings.Contains(stdout, "not for their sum"), stdout)
	}
}

func TestManifestsOnAClusterWithNoNodes(t *testing.T) {
	_, stdout, stderr := execute(t, "plan -f "+saved(t, `{apiVersion: v1, kind: NodeList, items: []}`, systemPod)+" --add "+saved(t, deployment(1)))
	assert.Contains(t, stdout, "the cluster has no nodes", stderr)
}
