package scenario_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/unschedwatch/unschedwatch/fit"
	pt "github.com/unschedwatch/unschedwatch/internal/testing/podtest"
	"github.com/unschedwatch/unschedwatch/scenario"
)

// The package e2e compares scenarios with a real kubectl, controllers and scheduler. These builders are for the tests that need no cluster.

const namespace = metav1.NamespaceDefault

func named(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: namespace, Name: name} }

func node(name, cpu, zone string, options ...func(*v1.Node)) *v1.Node {
	return pt.Node(name, cpu, time.Time{}, append(options, pt.NodeLabel(v1.LabelTopologyZone, zone))...)
}

// nodes returns a, b and so on, each its own zone and with some cpu.
func nodes(cpus ...string) (objects []runtime.Object) {
	for i, cpu := range cpus {
		name := string(rune('a' + i))
		objects = append(objects, node(name, cpu, "zone-"+name))
	}
	return objects
}

// on returns a node for each letter.
func on(letters string) []string { return strings.Split(letters, "") }

// pods returns the running pods name-0, name-1 and so on, and the template that they are of.
func pods(name string, homes []string, options ...pt.Option) (objects []runtime.Object, template v1.PodTemplateSpec) {
	sample := pt.Pod(name, slices.Concat([]pt.Option{pt.Label("app", name), pt.CPU("1"), pt.Phase(v1.PodRunning)}, options)...)
	for i, home := range homes {
		pod := pt.With(sample, pt.On(home))
		pod.Name = fmt.Sprint(name, "-", i)
		objects = append(objects, pod)
	}
	return objects, v1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Namespace: sample.Namespace, Labels: map[string]string{"app": name}}, Spec: sample.Spec}
}

// deployment returns its pods, and then itself.
func deployment(name string, homes []string, options ...pt.Option) []runtime.Object {
	objects, template := pods(name, homes, append(options, pt.Owner("ReplicaSet", name+"-v1"), pt.Label(appsv1.DefaultDeploymentUniqueLabelKey, "v1"))...)
	return append(objects, &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Namespace: template.Namespace, Name: name},
		Spec:       appsv1.DeploymentSpec{Replicas: new(int32(len(homes))), Template: template},
	})
}

// statefulSet is like deployment, and is called db. With a key, each pod has a volume that is tied to its node's value of that label.
func statefulSet(homes []string, key string, options ...pt.Option) []runtime.Object {
	const name = "db"
	objects, template := pods(name, homes, append(options, pt.Owner("StatefulSet", name))...)
	set := &appsv1.StatefulSet{ObjectMeta: named(name), Spec: appsv1.StatefulSetSpec{Replicas: new(int32(len(homes))), Template: template}}
	for i := 0; i < len(homes) && key != ""; i++ {
		claim, value := fmt.Sprint("data-", name, "-", i), map[string]string{v1.LabelHostname: homes[i], v1.LabelTopologyZone: "zone-" + homes[i]}[key]
		pt.Claims(claim)(objects[i].(*v1.Pod))
		objects = append(objects, pt.Claim(claim, "disk", pt.BoundTo(claim)), pt.Volume(claim, "disk", "1Gi", pt.TiedTo(key, value)))
		set.Spec.VolumeClaimTemplates = []v1.PersistentVolumeClaim{*pt.Claim("data", "disk")}
	}
	return append(objects, set)
}

// edited changes the object at a position, which counts from the end if it is negative.
func edited[T runtime.Object](objects []runtime.Object, position int, edit func(T)) []runtime.Object {
	edit(objects[(position+len(objects))%len(objects)].(T))
	return objects
}

func unready(pod *v1.Pod) {
	pod.Status.Conditions = []v1.PodCondition{{Type: v1.PodReady, Status: v1.ConditionFalse}}
}

func budget(app, field, value string) *policyv1.PodDisruptionBudget {
	pdb := &policyv1.PodDisruptionBudget{ObjectMeta: named(app)}
	pdb.Spec.Selector = &metav1.LabelSelector{MatchLabels: map[string]string{"app": app}}
	if field == "minAvailable" {
		pdb.Spec.MinAvailable = new(intstr.Parse(value))
	} else {
		pdb.Spec.MaxUnavailable = new(intstr.Parse(value))
	}
	return pdb
}

func also(objects ...runtime.Object) []runtime.Object { return objects }

func modelOf(kinds []fit.Kind, objects ...runtime.Object) *fit.Cluster {
	cluster := fit.New(fit.Options{KeepSpecs: true})
	for _, object := range objects {
		cluster.Set(object)
	}
	cluster.MarkComplete(kinds...)
	return cluster
}

func model(objects ...runtime.Object) *fit.Cluster { return modelOf(scenario.Kinds(), objects...) }

func play(t *testing.T, s scenario.Scenario, parts ...[]runtime.Object) *scenario.Outcome {
	t.Helper()
	outcome, err := scenario.New(model(slices.Concat(parts...)...), scenario.Options{}).Play(t.Context(), s)
	require.NoError(t, err)
	return outcome
}

func drain(targets ...string) scenario.Scenario { return scenario.Scenario{Drain: targets} }

func web() scenario.Workload {
	return scenario.Workload{Namespace: namespace, Kind: "Deployment", Name: "web"}
}

// inBrief writes an outcome on one line. A question mark follows what is only at risk.
func inBrief(o *scenario.Outcome) string {
	mark := map[bool]string{true: "?"}
	parts := []string{string(o.Verdict)}
	for _, b := range o.Blocked {
		parts = append(parts, fmt.Sprintf("%s blocks %s: %s%s", b.Name, b.Node, b.Code, mark[b.AtRisk]))
	}
	for _, s := range o.Shortages {
		parts = append(parts, fmt.Sprintf("%s lacks %d, has %d: %s%s", s.Name, s.Count, s.Running, s.RootCause.Code, mark[s.AtRisk]))
	}
	for _, p := range o.Preempted {
		parts = append(parts, fmt.Sprintf("%s preempts %d of %s", p.By.Name, p.Count, p.Name))
	}
	for _, loss := range o.Lost {
		parts = append(parts, fmt.Sprint(loss.Name, " loses ", loss.EmptyDirs))
	}
	added := 0
	for _, add := range o.Add {
		added += add.Count
	}
	if added > 0 {
		parts = append(parts, fmt.Sprint("add ", added))
	}
	return strings.Join(parts, "; ")
}
