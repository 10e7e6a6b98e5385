package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unschedwatch/unschedwatch/conditions"
	"github.com/unschedwatch/unschedwatch/internal/testing/podtest"
)

// app returns the manifest of a workload. Its probe has fields that the API server defaults.
func app(kind, spec, image, cpu string) string {
	return fmt.Sprintf(`apiVersion: apps/v1
kind: %s
metadata: {name: app}
spec:
  %s
  selector: {matchLabels: {app: app}}
  template:
    metadata: {labels: {app: app}}
    spec:
      terminationGracePeriodSeconds: 0
      containers:
        - {name: main, image: %s, resources: {limits: {cpu: %q}}, ports: [{containerPort: 80}], readinessProbe: {tcpSocket: {port: 80}}}
`, kind, spec, image, cpu)
}

// untilRolledOut stands in for the kubelets. It returns false once a pod is refused and no other can go on.
func (in *incident) untilRolledOut(replicas int, image string, mayStick bool) (done bool) {
	in.until("the rollout ends or sticks", func() bool {
		current, refused, others := 0, 0, 0
		for _, pod := range in.pods() {
			switch ready, _ := conditions.Get(&pod, v1.PodReady); {
			case pod.Labels["app"] != "app":
			case conditions.StateOf(&pod) == conditions.Unschedulable:
				refused++
			case pod.Spec.NodeName != "" && ready.Status != v1.ConditionTrue:
				pod.Status = v1.PodStatus{Phase: v1.PodRunning, Conditions: []v1.PodCondition{{Type: v1.PodReady, Status: v1.ConditionTrue, LastTransitionTime: metav1.Now()}}}
				_, _ = in.PatchStatus(in.ctx, &pod) // It may have gone.
				return false
			case pod.Spec.NodeName != "" && pod.Spec.Containers[0].Image == image:
				current++
			default:
				others++
			}
		}
		done = current == replicas && refused+others == 0
		return done || (mayStick && refused > 0 && in.plan().FitNow == 0)
	})
	return done
}

// TestPlanForetellsARollout has two nodes of 4 cpu, which the first manifest fills.
func TestPlanForetellsARollout(t *testing.T) {
	e := withControllers(t)
	const (
		noneUnavailable = "replicas: 4\n  strategy: {rollingUpdate: {maxUnavailable: 0}}"
		surging         = "updateStrategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}"
		four            = "replicas: 4\n  serviceName: app"
	)
	for name, c := range map[string]struct {
		kind, before, after, image, cpu string
		replicas, nodes                 int
		isShort                         bool
	}{
		"unchanged":            {"Deployment", noneUnavailable, noneUnavailable, "v1", "2", 4, 0, false},
		"scaled up":            {"Deployment", "replicas: 4", "replicas: 7", "v1", "2", 7, 2, true},
		"a quarter may go":     {"Deployment", "replicas: 4", "replicas: 4", "v2", "2", 4, 0, false},
		"none may go":          {"Deployment", noneUnavailable, noneUnavailable, "v2", "2", 4, 1, true},
		"recreated larger":     {"Deployment", "replicas: 4\n  strategy: {type: Recreate}", "replicas: 2\n  strategy: {type: Recreate}", "v2", "4", 2, 0, false},
		"more and smaller":     {"Deployment", "replicas: 4", "replicas: 8", "v2", "1", 8, 2, true},
		"a set that does so":   {"StatefulSet", four, "replicas: 8\n  serviceName: app", "v2", "1", 8, 1, true},
		"a StatefulSet":        {"StatefulSet", four, four, "v2", "2", 4, 0, false},
		"one that grows":       {"StatefulSet", four, four, "v2", "3", 4, 2, true},
		"a DaemonSet":          {"DaemonSet", "", "", "v2", "3", 2, 0, false},
		"one that would surge": {"DaemonSet", surging, surging, "v2", "3", 2, 0, true},
	} {
		t.Run(name, func(t *testing.T) {
			in := inNamespace(t, e.Cluster).incident()
			defer in.clear()
			in.node("a", "4")
			in.node("b", "4")
			in.env.apply(app(c.kind, c.before, "v1", "2"))
			in.untilRolledOut(map[bool]int{true: 2, false: 4}[c.kind == "DaemonSet"], "v1", false)

			after := app(c.kind, c.after, c.image, c.cpu)
			p := in.planLiveAndSaved("--add", in.file(after))
			if name != "unchanged" && name != "scaled up" { // A snapshot cannot show that a template is the same.
				in.expectTheSameFromASnapshot([]string{"plan", "-n", in.ns, "--add", in.file(after)})
			}
			require.Equal(t, c.isShort, p.Short > 0, "%+v", p)
			assert.Equal(t, c.isShort, len(p.Explained) > 0)
			assert.Equal(t, c.isShort, in.run("plan", "--add", in.file(after), "--fail-if-short").code == 3)
			assert.Equal(t, c.nodes, p.nodes())

			in.env.apply(after)
			assert.Equal(t, !c.isShort, in.untilRolledOut(c.replicas, c.image, c.isShort))
			assert.Equal(t, c.isShort, in.plan("--add", in.file(after)).Short > 0, "applied again")
			if c.nodes > 0 {
				in.carryOutAtOnce(p)
				in.untilRolledOut(c.replicas, c.image, false)
			}
		})
	}
}

func TestPlanForAStatefulSetWithClaimsInAPoolAtZero(t *testing.T) {
	e := onOwnCluster(t)
	// A scheduler may see a pod before its claim. In so quiet a cluster, one that then
	// misses the claim's arrival would by default not try the pod again for 5 minutes.
	require.NoError(t, e.StartScheduler(e.ctx, "--pod-max-in-unschedulable-pods-duration=10s"))
	require.NoError(t, e.StartControllers(e.ctx))
	in := e.incident()
	in.node("a", "4", podtest.NodeLabel(v1.LabelTopologyZone, "a"))
	in.env.apply(strings.ReplaceAll(app("DaemonSet", "", "agent", "1"), "app: app", "app: agent"))
	class := podtest.LateClass("local", "kubernetes.io/no-provisioner")
	class.Annotations = map[string]string{"storageclass.kubernetes.io/is-default-class": "true"}
	in.create(class)
	for i, zone := range []string{"a", "b", "b"} {
		in.create(podtest.Volume(fmt.Sprint("pv-", i), "local", "1Gi", podtest.TiedTo(v1.LabelTopologyZone, zone), func(pv *v1.PersistentVolume) {
			pv.Spec.Local = &v1.LocalVolumeSource{Path: "/data"}
		}))
	}
	in.until("the agent runs and the volumes are available", func() bool {
		return strings.Count(in.kubectl("get", "pv"), "Available") == 3 && len(in.pods()) == 1 && in.pods()[0].Spec.NodeName != ""
	})
	set := app("StatefulSet", `replicas: 3
  serviceName: app
  volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]`, "v1", "2")
	p := in.planLiveAndSaved("--add", in.file(set))
	require.Len(t, p.Unplaced, 1)
	assert.Equal(t, []int{1, 2}, []int{p.FitNow, p.Unplaced[0].Count})
	assert.Contains(t, p.Unplaced[0].Reason, "no spare volume")

	withNodeType := []string{"--add", in.file(set), "--node-type", in.file(`{"kind": "Node", "metadata": {"name": "in-b", "labels": {"topology.kubernetes.io/zone": "b"}},
		"status": {"capacity": {"cpu": "4", "memory": "8Gi"}}}`)}
	p = in.planLiveAndSaved(withNodeType...)
	in.expectTheSameFromASnapshot(append([]string{"plan", "-n", in.ns}, withNodeType...))
	require.Equal(t, 2, p.nodes(), "the DaemonSet leaves room for one pod on each")
	for i := range p.nodes() {
		in.node(fmt.Sprint("b-", i), "4", podtest.NodeLabel(v1.LabelTopologyZone, "b"))
	}
	in.env.apply(set)
	in.untilRolledOut(3, "v1", false)
}

func TestPlanForAnExtendedResourceThatDRABacks(t *testing.T) {
	if shared.Minor < 36 {
		t.Skip("a DeviceClass backs an extended resource from 1.36")
	}
	in := withControllers(t).incident()
	class := podtest.DeviceClass(podtest.GPUDriver, podtest.GPUDriver)
	class.Spec.ExtendedResourceName = new("example.com/gpu")
	in.node("a", "16")
	in.create(class, podtest.GPUs("a", "a100", 2))
	manifest := strings.Replace(app("Deployment", "replicas: 3", "v1", "1"), "limits: {", "limits: {example.com/gpu: 1, ", 1)
	p := in.planLiveAndSaved("--add", in.file(manifest))
	assert.Equal(t, []int{2, 1, 1}, []int{p.FitNow, p.Short, p.nodes()})

	in.env.apply(manifest)
	in.untilPlaced(2)
	in.untilCount(conditions.Unschedulable, 1)
	in.node("b", "16")
	in.create(podtest.GPUs("b", "a100", 2))
	in.untilPlaced(3)
}

func TestPlanWarnsOfTheChangesThatTheAPIServerRefuses(t *testing.T) {
	if shared.Minor < 34 {
		t.Skip("resource.k8s.io/v1 is served from 1.34")
	}
	const (
		requests     = `{devices: {requests: [{name: gpu, exactly: {deviceClassName: gpu.example.com}}]}}`
		priority     = `{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: usual}, value: 10}`
		storageClass = `{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: disk}, provisioner: example.com/a}`
		claim        = `{apiVersion: resource.k8s.io/v1, kind: ResourceClaim, metadata: {name: shared}, spec: ` + requests + `}`
		template     = `{apiVersion: resource.k8s.io/v1, kind: ResourceClaimTemplate, metadata: {name: own}, spec: {spec: ` + requests + `}}`
		pod          = `{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: c, image: app}],
			resourceClaims: [{name: gpu, resourceClaimTemplateName: own}], volumes: [{name: v, persistentVolumeClaim: {claimName: data}}]}}`
	)
	in := onOwnCluster(t).incident()
	in.node("a", "4")
	in.env.apply(strings.Join([]string{priority, storageClass, claim, template}, "\n---\n"))
	for _, c := range []struct{ object, from, to, field string }{
		{priority, "value: 10", "value: 20", "value"},
		{priority, "value: 10", "value: 10, preemptionPolicy: Never", "preemptionPolicy"},
		{priority, "value: 10", "value: 10, globalDefault: true", ""},
		{storageClass, "example.com/a", "example.com/b", "provisioner"},
		{storageClass, "example.com/a", "example.com/a, volumeBindingMode: WaitForFirstConsumer", "volumeBindingMode"},
		{storageClass, "example.com/a", "example.com/a, allowVolumeExpansion: true", ""},
		{claim, "exactly: {", "exactly: {count: 2, ", "spec"},
		{claim, "name: shared", "name: shared, labels: {team: a}", ""},
		{template, "exactly: {", "exactly: {count: 2, ", "spec"},
		{template, "name: own", "name: own, labels: {team: a}", ""},
	} {
		changed := in.file(strings.Replace(c.object, c.from, c.to, 1))
		applied := in.spawn(filepath.Join(in.Bin, "kubectl"), "apply", "--dry-run=server", "-f", changed).result()
		warnings := in.succeeds(in.run("plan", "-n", in.ns, "--add", changed, "--add", in.file(pod))).stderr
		if c.field == "" {
			assert.Zero(t, applied.code, applied.stderr)
			assert.NotContains(t, warnings, "does not let change", c.to)
		} else {
			assert.Contains(t, applied.stderr, "is invalid", c.to)
			assert.Contains(t, warnings, "exists with another "+c.field+",", c.to)
		}
	}
}
