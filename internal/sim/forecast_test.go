package sim_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/app/manifest"
	"github.com/unschedwatch/unschedwatch/internal/kube/catalog"
	"github.com/unschedwatch/unschedwatch/internal/sim"
	pt "github.com/unschedwatch/unschedwatch/internal/testing/podtest"
)

// The package e2e compares rollouts and admission with the real controllers and API server.
// These are the cases that it does not stage.

const (
	template = `template: {spec: {containers: [{name: c, image: v1}]}}`
	changed  = `template: {spec: {containers: [{name: c, image: v2}]}}`
)

func manifestOf(kind, spec string) string {
	return fmt.Sprintf("{kind: %s, metadata: {name: app}, spec: {%s}}", kind, spec)
}

func decoded(t *testing.T, documents []string) (objects []runtime.Object) {
	for _, document := range documents {
		raw, err := yaml.YAMLToJSON([]byte(document))
		require.NoError(t, err)
		var head metav1.TypeMeta
		require.NoError(t, yaml.Unmarshal(raw, &head))
		object, warning, err := manifest.Decode(head.Kind, raw)
		require.NoError(t, err)
		require.Empty(t, warning)
		objects = append(objects, object)
	}
	return objects
}

// forecast applies some manifests to a cluster of two nodes, a and b, which are their own zones.
func forecast(t *testing.T, applied, stored []string, running []*v1.Pod) *sim.Forecast {
	cluster := fit.New(fit.Options{})
	for _, name := range []string{"a", "b"} {
		cluster.Set(pt.Node(name, "4", time.Time{}, pt.NodeLabel("zone", name)))
	}
	for _, pod := range running {
		cluster.Set(pod)
	}
	cluster.MarkComplete(fit.Kinds()...)
	cluster.MarkComplete(fit.Kind(catalog.LimitRanges))
	namespace := pt.Pod("any").Namespace
	for _, object := range decoded(t, stored) {
		if entry, _ := catalog.Of(object); !entry.ClusterScoped {
			object.(metav1.Object).SetNamespace(namespace)
		}
		cluster.Set(object)
	}
	objects := manifest.NewObjects(namespace)
	for _, object := range decoded(t, applied) {
		require.NoError(t, objects.Add(object))
	}
	f, err := sim.New(sim.Options{Cluster: cluster}).Forecast(sim.Change{Applied: objects.All()})
	require.NoError(t, err)
	return f
}

// members returns the running pods app-0, app-1 and so on.
func members(count int, options ...pt.Option) (pods []*v1.Pod) {
	for i := range count {
		pods = append(pods, pt.With(pt.Pod(fmt.Sprint("app-", i), pt.On("a")), options...))
	}
	return pods
}

// changesOf has +name for each pod that is made and -name for each that goes, rollouts last.
func changesOf(f *sim.Forecast) string {
	var changes []string
	for _, pod := range f.Pods {
		changes = append(changes, "+"+pod.Name)
	}
	for _, rollout := range f.Rollouts {
		for _, old := range rollout.Old {
			changes = append(changes, "-"+old.Name)
		}
		for _, pod := range rollout.New {
			changes = append(changes, "+"+pod.Name)
		}
	}
	return strings.Join(changes, " ")
}

func TestPodsOfNewWorkloads(t *testing.T) {
	const autoscaler = `{kind: HorizontalPodAutoscaler, metadata: {name: h}, spec: {minReplicas: 2, scaleTargetRef: {kind: Deployment, name: app}}}`
	hook := func(events string) string {
		return `{kind: Pod, metadata: {name: hook, annotations: {helm.sh/hook: "` + events + `"}}, spec: {containers: [{name: c}]}}`
	}
	for name, c := range map[string]struct {
		applied []string
		want    string
	}{
		"a Job":                          {[]string{manifestOf("Job", template)}, "+app-job-#1"},
		"a Job with few completions":     {[]string{manifestOf("Job", "parallelism: 5, completions: 2, "+template)}, "+app-job-#1 +app-job-#2"},
		"a suspended Job":                {[]string{manifestOf("Job", "suspend: true, "+template)}, ""},
		"a CronJob":                      {[]string{manifestOf("CronJob", "jobTemplate: {spec: {parallelism: 2, "+template+"}}")}, "+app-cronjob-#1 +app-cronjob-#2"},
		"a suspended CronJob":            {[]string{manifestOf("CronJob", "suspend: true, jobTemplate: {spec: {"+template+"}}")}, ""},
		"an autoscaler's floor":          {[]string{manifestOf("Deployment", template), autoscaler}, "+app-new-#1 +app-new-#2"},
		"an autoscaler of no replicas":   {[]string{manifestOf("Deployment", "replicas: 0, "+template), autoscaler}, ""},
		"a paused Deployment":            {[]string{manifestOf("Deployment", "paused: true, "+template)}, ""},
		"the last of two namesakes":      {[]string{manifestOf("Deployment", "replicas: 9, "+template), manifestOf("Deployment", template)}, "+app-new-#1"},
		"a StatefulSet that starts at 5": {[]string{manifestOf("StatefulSet", "replicas: 2, ordinals: {start: 5}, "+template)}, "+app-5 +app-6"},
		"a DaemonSet":                    {[]string{manifestOf("DaemonSet", template)}, "+app-#a +app-#b"},
		"a hook of an upgrade":           {[]string{hook("pre-delete,pre-upgrade")}, "+hook"},
		"a hook of a test":               {[]string{hook("test")}, ""},
	} {
		assert.Equal(t, c.want, changesOf(forecast(t, c.applied, nil, nil)), name)
	}
}

func TestPodsOfWorkloadsThatExist(t *testing.T) {
	for name, c := range map[string]struct{ kind, applied, want string }{
		"a Job that grows":             {"Job", "parallelism: 4, " + template, "+app-job-#1"},
		"a probe that is added":        {"Deployment", "template: {spec: {containers: [{name: c, image: v1, readinessProbe: {tcpSocket: {port: 80}}}]}}", "-app-0 -app-1 -app-2 +app-new-#1 +app-new-#2 +app-new-#3"},
		"a paused Deployment":          {"Deployment", "replicas: 4, paused: true, " + changed, "+app-old-#1"},
		"a Deployment with no count":   {"Deployment", template, ""},
		"a StatefulSet that shrinks":   {"StatefulSet", "replicas: 2, " + template, "-app-2"},
		"a partition":                  {"StatefulSet", "updateStrategy: {rollingUpdate: {partition: 1}}, " + changed, "-app-2 -app-1 +app-2 +app-1"},
		"a StatefulSet under OnDelete": {"StatefulSet", "replicas: 4, updateStrategy: {type: OnDelete}, " + changed, "+app-3"},
	} {
		stored, running := manifestOf(c.kind, "replicas: 3, "+template), members(3, pt.Owner(c.kind, "app"))
		switch c.kind {
		case "Job":
			stored = manifestOf(c.kind, "parallelism: 3, "+template)
		case "Deployment":
			running = members(3, pt.Owner("ReplicaSet", "app-old"), pt.Label("pod-template-hash", "old"))
		}
		assert.Equal(t, c.want, changesOf(forecast(t, []string{manifestOf(c.kind, c.applied)}, []string{stored}, running)), name)
	}
}

func TestOnlyAChangedTemplateRollsOut(t *testing.T) {
	withSpec := func(container, volume string) []string {
		return []string{manifestOf("StatefulSet", "template: {spec: {containers: [{name: c, image: v1, "+container+"}], volumes: ["+volume+"]}}")}
	}
	const (
		probe     = "readinessProbe: {tcpSocket: {port: 53}}"
		defaulted = "readinessProbe: {tcpSocket: {port: 53}, periodSeconds: 10, timeoutSeconds: 1, successThreshold: 1, failureThreshold: 3}"
	)
	for name, c := range map[string]struct {
		applied, stored []string
		want            string
	}{
		"a port for both protocols": {
			withSpec("ports: [{containerPort: 53}, {containerPort: 53, protocol: UDP}]", ""),
			withSpec("ports: [{containerPort: 53, protocol: TCP}, {containerPort: 53, protocol: UDP}]", ""), "",
		},
		"a downwardAPI volume": {
			withSpec("", "{name: v, downwardAPI: {items: [{path: p, fieldRef: {fieldPath: metadata.name}}]}}"),
			withSpec("", "{name: v, downwardAPI: {defaultMode: 420, items: [{path: p, fieldRef: {apiVersion: v1, fieldPath: metadata.name}}]}}"), "",
		},
		"a probe that stays":      {withSpec(probe, ""), withSpec(defaulted, ""), ""},
		"a probe that is removed": {withSpec("", ""), withSpec(defaulted, ""), "-app-0 +app-0"},
	} {
		assert.Equal(t, c.want, changesOf(forecast(t, c.applied, c.stored, members(1, pt.Owner("StatefulSet", "app")))), name)
	}
}

func TestAFinishedJobDoesNotRunAgain(t *testing.T) {
	for _, end := range []string{"Complete", "Failed"} {
		stored := `{kind: Job, metadata: {name: app}, spec: {` + template + `}, status: {conditions: [{type: ` + end + `, status: "True"}]}}`
		assert.Empty(t, changesOf(forecast(t, []string{manifestOf("Job", template)}, []string{stored}, nil)), end)
	}
}

func TestAnImmutableObjectStaysAsItIs(t *testing.T) {
	const (
		class = `{kind: PriorityClass, metadata: {name: usual}, value: %d}`
		pod   = `{kind: Pod, metadata: {name: p}, spec: {priorityClassName: usual, containers: [{name: c}]}}`
	)
	f := forecast(t, []string{fmt.Sprintf(class, 20), pod}, []string{fmt.Sprintf(class, 10)}, nil)
	require.Len(t, f.Pods, 1)
	assert.EqualValues(t, 10, *f.Pods[0].Spec.Priority)
	assert.Contains(t, strings.Join(f.Notes, " "), "PriorityClass/usual exists with another value")
}

func TestAStatefulSetRollsByItsMaxUnavailable(t *testing.T) {
	set := func(template string) []string {
		return []string{manifestOf("StatefulSet", "replicas: 4, updateStrategy: {rollingUpdate: {maxUnavailable: 3}}, "+template)}
	}
	f := forecast(t, set(changed), set(template), members(4, pt.Owner("StatefulSet", "app")))
	require.Len(t, f.Rollouts, 1)
	assert.Equal(t, 1, f.Rollouts[0].MinAvailable)
}

func TestClaimsDecideWhereAPodFits(t *testing.T) {
	const (
		claimSpec = `spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}`
		inZoneB   = `allowedTopologies: [{matchLabelExpressions: [{key: zone, values: [b]}]}]`
	)
	class := func(fields string) string {
		return `{kind: StorageClass, metadata: {name: disk, annotations: {storageclass.kubernetes.io/is-default-class: "true"}}, provisioner: disk.example.com, ` + fields + "}"
	}
	users := []string{
		manifestOf("StatefulSet", "volumeClaimTemplates: [{metadata: {name: data}, "+claimSpec+"}], "+template),
		manifestOf("Pod", "containers: [{name: c}], volumes: [{name: data, ephemeral: {volumeClaimTemplate: {"+claimSpec+"}}}]"),
	}
	for name, c := range map[string]struct{ storage, want []string }{
		"no class":                   {nil, nil},
		"a class that binds at once": {[]string{class(inZoneB)}, []string{"b"}},
		"a class that waits":         {[]string{class("volumeBindingMode: WaitForFirstConsumer, " + inZoneB)}, []string{"b"}},
		"a volume of no class": {[]string{`{kind: PersistentVolume, metadata: {name: v}, spec: {accessModes: [ReadWriteOnce], capacity: {storage: 2Gi},
  nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: zone, operator: In, values: [a]}]}]}}}}`}, []string{"a"}},
	} {
		for _, user := range users {
			f := forecast(t, append(slices.Clone(c.storage), user), nil, nil)
			pods := f.Pods
			for _, rollout := range f.Rollouts {
				pods = append(pods, rollout.New...)
			}
			require.Len(t, pods, 1)
			var nodes []string
			for node := range f.Cluster.Check(pods[0]).Nodes(fit.Fits) {
				nodes = append(nodes, node.Name)
			}
			assert.Equal(t, c.want, nodes, "%s: %s", name, user)
		}
	}
}
