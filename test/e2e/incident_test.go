package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/util/retry"
	ctrlclient "sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/unschedwatch/unschedwatch/conditions"
	"github.com/unschedwatch/unschedwatch/explain"
	"github.com/unschedwatch/unschedwatch/internal/testing/clustergen"
	"github.com/unschedwatch/unschedwatch/internal/testing/podtest"
	"github.com/unschedwatch/unschedwatch/lister"
	"github.com/unschedwatch/unschedwatch/test/remedy"
)

// incident is a namespace on a cluster whose nodes and storage it has to itself. Its workload is called app.
type incident struct {
	*env
	objects ctrlclient.Client
	// alsoSaved has the arguments of further kubectl commands that its dump needs.
	alsoSaved [][]string
}

func (e *env) incident() *incident {
	return &incident{env: e, objects: must(ctrlclient.New(e.Config, ctrlclient.Options{}))(e.t)}
}

// clear removes all that would affect the next incident.
func (in *incident) clear() {
	in.kubectl("delete", "deployments,replicasets,statefulsets,daemonsets,cronjobs,jobs,events", "--all", "--wait=false", "-n", in.ns)
	for _, kind := range []ctrlclient.Object{&v1.Node{}, &v1.PersistentVolume{}, &storagev1.StorageClass{}, &storagev1.CSINode{}} {
		require.NoError(in.t, in.objects.DeleteAllOf(in.ctx, kind))
	}
	in.until("its pods are gone", func() bool {
		require.NoError(in.t, in.objects.DeleteAllOf(in.ctx, &v1.Pod{}, ctrlclient.InNamespace(in.ns), ctrlclient.GracePeriodSeconds(0)))
		return len(in.pods()) == 0
	})
}

func (in *incident) create(objects ...ctrlclient.Object) {
	in.t.Helper()
	for _, object := range objects {
		object = unsaved(object)
		if must(in.objects.IsObjectNamespaced(object))(in.t) {
			object.SetNamespace(in.ns)
		}
		require.NoError(in.t, in.objects.Create(in.ctx, object))
	}
}

// update changes the object of that name, in the namespace if its kind has one.
func update[T ctrlclient.Object](in *incident, object T, name string, change func(T)) {
	in.t.Helper()
	require.NoError(in.t, retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		if err := in.objects.Get(in.ctx, ctrlclient.ObjectKey{Namespace: in.ns, Name: name}, object); err != nil {
			return err
		}
		change(object)
		return in.objects.Update(in.ctx, object)
	}))
}

func (in *incident) pods() []v1.Pod {
	return must(in.Client.CoreV1().Pods(in.ns).List(in.ctx, metav1.ListOptions{}))(in.t).Items
}

func (in *incident) fill(node, cpu string, options ...podtest.Option) {
	in.pod("on-"+node, append(options, podtest.On(node), podtest.CPU(cpu))...)
}

func template(options ...podtest.Option) v1.PodTemplateSpec {
	pod := podtest.Pod("", append([]podtest.Option{podtest.Label("app", "app")}, options...)...)
	pod.Spec.TerminationGracePeriodSeconds = new(int64(0)) // No kubelet would end it.
	return v1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: pod.Labels}, Spec: pod.Spec}
}

func appSelector() *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{"app": "app"}}
}

func named(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Name: name} }

func (in *incident) deploy(replicas int32, options ...podtest.Option) {
	in.create(&appsv1.Deployment{ObjectMeta: named("app"), Spec: appsv1.DeploymentSpec{Replicas: &replicas, Selector: appSelector(), Template: template(options...)}})
}

// placed returns the names of the workload's pods that have a node.
func (in *incident) placed() (names []string) {
	for _, pod := range in.pods() {
		if pod.Labels["app"] == "app" && pod.Spec.NodeName != "" {
			names = append(names, pod.Name)
		}
	}
	return names
}

func (in *incident) untilPlaced(count int) {
	in.until(fmt.Sprint(count, " pods are placed"), func() bool { return len(in.placed()) == count })
}

// groups explains the namespace as an embedder would, with whole pods.
func (in *incident) groups() []explain.Group {
	pods := must(lister.Fetch(in.ctx, in.Client, lister.Options{Namespace: in.ns}, conditions.States()...))(in.t)
	related, unreadRelated, err := lister.FetchRelated(in.ctx, in.Client, pods, lister.RelatedOptions{Namespaces: []string{in.ns}})
	require.NoError(in.t, err)
	require.Empty(in.t, unreadRelated)
	cluster, unread, err := lister.FetchCluster(in.ctx, in.Client, pods, lister.ClusterOptions{Fit: clustergen.FitOptions()})
	require.NoError(in.t, err)
	require.Empty(in.t, unread)
	return explain.GroupsIn(cluster, pods, explain.Options{Related: related})
}

// untilExplained waits for the controllers and the scheduler to bring about the wanted answer.
func (in *incident) untilExplained(want string) (g explain.Group) {
	var got string
	defer func() { in.t.Log(got, g.RootCause.Text, g.NextStep) }()
	in.until("the answer is "+want, func() bool {
		groups := in.groups()
		if len(groups) == 0 {
			return false
		}
		g = groups[0]
		got = fmt.Sprint(g.Workload.Kind, " ", g.RootCause, " ", g.NewNodeHelps, " ", g.Fixes[0].Actions)
		return got == want
	})
	return g
}

// expectFromTheCommand wants the same answer from the command: live, from a snapshot, and from kubectl's dump.
func (in *incident) expectFromTheCommand(g explain.Group) {
	in.expectTheSameFromASnapshot([]string{"explain", "-n", in.ns}, []string{"plan", "-n", in.ns})

	saved := in.kubectlGet()
	for _, args := range in.alsoSaved {
		saved += in.kubectl(append(args, "-A", "-o", "json")...)
	}
	dump := filepath.Join(in.t.TempDir(), "dump.json")
	require.NoError(in.t, os.WriteFile(dump, []byte(saved), 0o600))

	args := []string{"explain", "-n", in.ns, g.Workload.String(), "-o", "json"}
	for _, p := range []*process{in.start(args...), in.start(append(args, "-f", dump)...)} {
		r := in.succeeds(p.result())
		assert.Empty(in.t, r.stderr)
		var output struct {
			Items []struct {
				RootCause    explain.RootCause
				NewNodeHelps explain.Answer
				Fixes        []explain.Fix
				Autoscaler   struct{ Text string }
			}
		}
		require.NoError(in.t, json.Unmarshal([]byte(r.stdout), &output))
		require.NotEmpty(in.t, output.Items)
		got := output.Items[0]
		assert.Equal(in.t, g.RootCause.String(), got.RootCause.String())
		assert.Equal(in.t, g.NewNodeHelps, got.NewNodeHelps)
		assert.Equal(in.t, g.Fixes[0].Actions, got.Fixes[0].Actions)
		if len(g.Pods) > 0 { // For no pods, FetchCluster reads no model.
			assert.Equal(in.t, g.Fixes[0].Verified, got.Fixes[0].Verified)
		}
		if g.Autoscaler != nil {
			assert.Equal(in.t, g.Autoscaler.Text, got.Autoscaler.Text)
		}
	}
}

// apply does what a fix says, as its reader would.
func (in *incident) apply(fix explain.Fix) {
	if slices.Equal(fix.Actions, []explain.Action{explain.ChangeRollout}) {
		update(in, &appsv1.Deployment{}, "app", func(d *appsv1.Deployment) {
			d.Spec.Strategy.RollingUpdate = &appsv1.RollingUpdateDeployment{MaxUnavailable: new(intstr.FromInt32(1)), MaxSurge: new(intstr.FromInt32(0))}
		})
		return
	}
	if pod := fix.Change.Pod; pod != nil {
		update(in, &appsv1.Deployment{}, "app", func(d *appsv1.Deployment) { d.Spec.Template.Spec = pod.Spec })
		in.until("the new revision has a pod", func() bool {
			return slices.ContainsFunc(in.pods(), func(p v1.Pod) bool {
				hash := p.Labels[appsv1.DefaultDeploymentUniqueLabelKey]
				return hash != "" && hash != pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey]
			})
		})
	}
	for _, object := range fix.Change.Delete {
		in.delete(object.(*v1.Pod).Name)
	}
	for _, object := range fix.Change.Set {
		switch o := object.(type) {
		case *v1.Node:
			update(in, &v1.Node{}, o.Name, func(node *v1.Node) { node.Spec = o.Spec })
		case *v1.PersistentVolumeClaim:
			in.kubectl("delete", "pvc", o.Name, "-n", in.ns)
			in.create(&v1.PersistentVolumeClaim{ObjectMeta: named(o.Name), Spec: o.Spec})
		}
	}
	if fix.Like != "" {
		in.addNodeLike(fix.Like)
	}
}

func (in *incident) addNodeLike(name string) {
	like := []runtime.Object{must(in.Client.CoreV1().Nodes().Get(in.ctx, name, metav1.GetOptions{}))(in.t)}
	for _, csiNode := range must(in.Client.StorageV1().CSINodes().List(in.ctx, metav1.ListOptions{}))(in.t).Items {
		like = append(like, &csiNode)
	}
	for _, object := range remedy.NewNodeLike(like, name, "added") {
		in.create(object.(ctrlclient.Object))
	}
}

// event writes one on the pod that waits, through the core API.
func (in *incident) event(component, reason, message string) {
	in.untilCount(conditions.Unschedulable, 1)
	pod := in.inState(conditions.Unschedulable)[0]
	in.create(&v1.Event{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "event-"}, InvolvedObject: v1.ObjectReference{Kind: "Pod", Namespace: in.ns, Name: pod.Name, UID: pod.UID},
		Source: v1.EventSource{Component: component}, Reason: reason, Message: message, LastTimestamp: metav1.NewTime(time.Now()),
	})
}
