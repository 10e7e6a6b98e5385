package e2e

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/app/manifest"
	"github.com/unschedwatch/unschedwatch/internal/kube/catalog"
	"github.com/unschedwatch/unschedwatch/internal/kube/needs"
	"github.com/unschedwatch/unschedwatch/internal/sim"
	"github.com/unschedwatch/unschedwatch/internal/testing/podtest"
)

// TestForecastAgreesWithAdmission compares each pod with the one that the API server makes in a dry run.
func TestForecastAgreesWithAdmission(t *testing.T) {
	e := onOwnCluster(t)
	restart := func(args ...string) {
		e.KillAPIServer()
		require.NoError(t, e.StartAPIServer(e.ctx, args...))
	}
	restart("--enable-admission-plugins=ExtendedResourceToleration,PodNodeSelector")
	defer restart()
	policies := []string{
		`{apiVersion: v1, kind: Namespace, metadata: {name: ` + e.ns + `, annotations: {scheduler.alpha.kubernetes.io/node-selector: team=a}}}`,
		`{apiVersion: v1, kind: LimitRange, metadata: {name: bounds}, spec: {limits: [{type: Container, default: {cpu: "2"}, max: {cpu: "4", memory: 1Gi}, min: {cpu: 100m}, maxLimitRequestRatio: {cpu: "4"}},
		  {type: Pod, max: {cpu: "6"}}]}}`,
		`{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: vm}, handler: vm, overhead: {podFixed: {cpu: 250m}},
		  scheduling: {nodeSelector: {vm: "yes"}, tolerations: [{key: vm, operator: Exists}]}}`,
		`{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: usual}, value: 7, globalDefault: true}`,
		`{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: high}, value: 9}`,
	}
	specs := []string{
		`containers: [{name: a, image: a}, {name: b, image: b, resources: {limits: {cpu: "3", example.com/gpu: "1"}}}]`,
		`initContainers: [{name: i, image: i, resources: {limits: {cpu: "4"}}}], containers: [{name: a, image: a, resources: {requests: {cpu: "1"}}}]`,
		`hostNetwork: true, priorityClassName: high, containers: [{name: a, image: a, ports: [{containerPort: 80}]}]`,
		`runtimeClassName: vm, nodeSelector: {disk: ssd}, containers: [{name: a, image: a}]`,
		`runtimeClassName: vm, nodeSelector: {vm: "no"}, containers: [{name: a, image: a}]`,
		`nodeSelector: {team: b}, containers: [{name: a, image: a}]`,
		`runtimeClassName: absent, containers: [{name: a, image: a}]`,
		`priorityClassName: absent, containers: [{name: a, image: a}]`,
		`containers: [{name: a, image: a, resources: {requests: {cpu: "3"}}}]`,
		`containers: [{name: a, image: a, resources: {limits: {cpu: "5"}}}]`,
		`containers: [{name: a, image: a, resources: {requests: {cpu: 50m}}}]`,
		`containers: [{name: a, image: a, resources: {requests: {cpu: 200m}}}]`,
		`containers: [{name: a, image: a, resources: {limits: {cpu: "4"}}}, {name: b, image: b, resources: {limits: {cpu: "4"}}}]`,
	}
	if e.Minor >= 31 {
		specs = append(specs, `containers: [{name: a, image: a}], affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [
			{topologyKey: zone, labelSelector: {}, matchLabelKeys: [app], mismatchLabelKeys: [tier]}]}}`)
	}
	if e.Minor >= 34 { // When these get their requests has changed in 1.37.
		specs = append(specs,
			`resources: {limits: {cpu: "3"}}, containers: [{name: a, image: a}]`,
			`resources: {limits: {cpu: "3", memory: 2Gi}}, containers: [{name: a, image: a, resources: {requests: {cpu: "1"}}}]`,
			`resources: {requests: {cpu: "3"}}, containers: [{name: a, image: a}]`,
			`resources: {requests: {cpu: "1"}}, containers: [{name: a, image: a}]`)
	}
	decode := func(text string) catalog.Object {
		var head metav1.TypeMeta
		require.NoError(t, yaml.Unmarshal([]byte(text), &head))
		object, warning, err := manifest.Decode(head.Kind, must(yaml.YAMLToJSON([]byte(text)))(t))
		require.NoError(t, err)
		require.Empty(t, warning)
		return object.(catalog.Object)
	}
	existing := fit.New(fit.Options{})
	managed := podtest.Node("node", "4", time.Now(), podtest.NodeLabel("cloud.google.com/gke-nodepool", "default"))
	managed.Status.NodeInfo.KubeletVersion = e.Version
	existing.Set(managed)
	for _, text := range policies {
		text = strings.ReplaceAll(text, "\t", " ")
		e.apply("---\n" + text)
		entry, policy := catalog.Of(decode(text))
		policy.SetNamespace(entry.Scope(e.ns))
		existing.Set(policy)
		existing.MarkComplete(fit.Kind(entry.Kind))
	}
	dryRun := func(text string) (*v1.Pod, error) {
		var pod v1.Pod
		require.NoError(t, yaml.Unmarshal([]byte(text), &pod))
		return e.Client.CoreV1().Pods(e.ns).Create(e.ctx, &pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	}
	manifestOf := func(spec string) string {
		return "{apiVersion: v1, kind: Pod, metadata: {name: pod, labels: {app: a, tier: b}}, spec: {" + strings.ReplaceAll(spec, "\t", " ") + "}}"
	}
	e.until("admission knows the classes", func() bool {
		pod, err := dryRun(manifestOf(specs[2] + ", runtimeClassName: vm"))
		return err == nil && pod.Spec.NodeSelector["team"] != ""
	})
	outline := func(pod *v1.Pod) v1.PodSpec {
		spec := v1.PodSpec{Overhead: needs.Requests(pod), NodeSelector: pod.Spec.NodeSelector, Priority: pod.Spec.Priority, Affinity: pod.Spec.Affinity}
		spec.Tolerations = slices.DeleteFunc(pod.Spec.Tolerations, func(t v1.Toleration) bool { return t.TolerationSeconds != nil })
		slices.SortFunc(spec.Tolerations, func(a, b v1.Toleration) int { return strings.Compare(a.Key, b.Key) })
		for _, port := range needs.HostPorts(&pod.Spec) {
			spec.Hostname += fmt.Sprint(port.HostPort)
		}
		return spec
	}
	for _, spec := range specs {
		added := manifest.NewObjects(e.ns)
		require.NoError(t, added.Add(decode(manifestOf(spec))))
		forecast := must(sim.New(sim.Options{Cluster: existing}).Forecast(sim.Change{Applied: added.All()}))(t)
		stored, err := dryRun(manifestOf(spec))
		if err != nil {
			assert.Len(t, forecast.Refused, 1, "%s: %v", spec, err)
			continue
		}
		require.Len(t, forecast.Pods, 1, "%s: %v", spec, forecast.Refused)
		assert.True(t, equality.Semantic.DeepEqual(outline(stored), outline(forecast.Pods[0])), "%s:\n%+v\n%+v", spec, outline(stored), outline(forecast.Pods[0]))
	}
}

// TestPlanAgreesWithQuotas has the API server judge each object in a dry run, in a namespace of its own for each policy.
func TestPlanAgreesWithQuotas(t *testing.T) {
	e := withControllers(t)
	e.node("node", "64", podtest.Allocatable("example.com/gpu", "8"))
	e.apply("---\n{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: high}, value: 9}")
	e.incident().create(podtest.LateClass("fast", "disk.example.com"), podtest.LateClass("slow", "disk.example.com"))
	pod := func(spec, resources string) string {
		return "{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: c, image: c, resources: {" + resources + "}}], " + spec + "}}"
	}
	claim := func(class, size string) string {
		return "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: c}, spec: {storageClassName: " + class + ", accessModes: [ReadWriteOnce], resources: {requests: {storage: " + size + "}}}}"
	}
	plain, sized := pod("", ""), pod("", "requests: {cpu: 500m}, limits: {cpu: 2}")
	quota := func(spec string) string {
		return "{apiVersion: v1, kind: ResourceQuota, metadata: {name: q}, spec: {" + spec + "}}"
	}
	for policy, objects := range map[string][2]string{ // It refuses the first, and admits the second.
		quota("hard: {cpu: 1}"):                         {plain, sized},
		quota("hard: {limits.cpu: 1}"):                  {sized, pod("", "limits: {cpu: 1}")},
		quota("hard: {requests.example.com/gpu: 1}"):    {pod("", "limits: {example.com/gpu: 2}"), plain},
		quota("hard: {pods: 0}, scopes: [BestEffort]"):  {plain, sized},
		quota("hard: {pods: 0}, scopes: [Terminating]"): {pod("activeDeadlineSeconds: 9", ""), plain},
		quota("hard: {pods: 0}, scopeSelector: {matchExpressions: [{scopeName: PriorityClass, operator: In, values: [high]}]}"): {pod("priorityClassName: high", ""), plain},
		quota("hard: {requests.storage: 2Gi}"):                                      {claim("fast", "3Gi"), claim("fast", "2Gi")},
		quota("hard: {fast.storageclass.storage.k8s.io/persistentvolumeclaims: 0}"): {claim("fast", "1Gi"), claim("slow", "1Gi")},
		quota("hard: {count/statefulsets.apps: 0}"):                                 {app("StatefulSet", "serviceName: app", "v1", "1"), app("Deployment", "", "v1", "1")},
		"{apiVersion: v1, kind: LimitRange, metadata: {name: l}, spec: {limits: [{type: PersistentVolumeClaim, min: {storage: 2Gi}}]}}": {claim("fast", "1Gi"), claim("fast", "2Gi")},
	} {
		in := inNamespace(t, e.Cluster)
		in.apply("---\n" + policy)
		refused, admitted := in.file("---\n"+objects[0]), in.file("---\n"+objects[1])
		in.until(policy+" is in force", func() bool {
			refusal := in.spawn(filepath.Join(in.Bin, "kubectl"), "create", "--dry-run=server", "-f", refused).result().stderr
			return strings.Contains(refusal, "forbidden") && !strings.Contains(refusal, "status unknown")
		})
		in.kubectl("create", "--dry-run=server", "-f", admitted)
		assert.Equal(t, 3, in.run("plan", "--fail-if-short", "--add", refused).code, policy)
		assert.Equal(t, 0, in.run("plan", "--fail-if-short", "--add", admitted).code, policy)
	}
}
