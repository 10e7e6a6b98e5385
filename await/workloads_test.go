package await_test

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/kubernetes/scheme"
	clienttesting "k8s.io/client-go/testing"

	"github.com/unschedwatch/unschedwatch/await"
	"github.com/unschedwatch/unschedwatch/explain"
	pt "github.com/unschedwatch/unschedwatch/internal/testing/podtest"
)

const overQuota = `pods "x" is forbidden: exceeded quota: tight, requested: pods=1, used: pods=1, limited: pods=1`

// hourBefore is when the trouble began that a wait finds.
var hourBefore = bubbleStart.Add(-time.Hour)

// An object's UID is its name.
func objectMeta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: "default", Name: name, UID: types.UID(name), Generation: 1}
}

func ownedBy(kind, name string) []metav1.OwnerReference {
	return []metav1.OwnerReference{{Kind: kind, Name: name, UID: types.UID(name), Controller: new(true)}}
}

func withImage(image string) v1.PodTemplateSpec {
	return v1.PodTemplateSpec{Spec: v1.PodSpec{Containers: []v1.Container{{Image: image}}}}
}

// web wants two pods of the image b. An image is also the hash of its ReplicaSet.
func web(updated, available int32) *appsv1.Deployment {
	return &appsv1.Deployment{
		ObjectMeta: objectMeta("web"), Spec: appsv1.DeploymentSpec{Replicas: new(int32(2)), Template: withImage("b")},
		Status: appsv1.DeploymentStatus{ObservedGeneration: 1, Replicas: 2, UpdatedReplicas: updated, AvailableReplicas: available},
	}
}

func webSet(image string, isRefused bool) *appsv1.ReplicaSet {
	set := &appsv1.ReplicaSet{ObjectMeta: objectMeta("web-" + image), Spec: appsv1.ReplicaSetSpec{Replicas: new(int32(2)), Template: withImage(image)}}
	set.OwnerReferences, set.Spec.Template.Labels = ownedBy("Deployment", "web"), map[string]string{appsv1.DefaultDeploymentUniqueLabelKey: image}
	if isRefused {
		set.Status.Conditions = []appsv1.ReplicaSetCondition{{
			Type: appsv1.ReplicaSetReplicaFailure, Status: v1.ConditionTrue, Reason: "FailedCreate", Message: overQuota, LastTransitionTime: metav1.NewTime(hourBefore),
		}}
	}
	return set
}

func podOf(kind, owner string, options ...pt.Option) *v1.Pod {
	pod := pt.Pod(owner+"-pod", append([]pt.Option{pt.Created(hourBefore)}, options...)...)
	pod.OwnerReferences = ownedBy(kind, owner)
	return pod
}

func webPod(image string, options ...pt.Option) *v1.Pod {
	return podOf("ReplicaSet", "web-"+image, append(options, pt.Label(appsv1.DefaultDeploymentUniqueLabelKey, image))...)
}

func second(pod *v1.Pod) *v1.Pod { return pt.With(pod, func(p *v1.Pod) { p.Name = "second" }) }

func db(ready int32) *appsv1.StatefulSet {
	return &appsv1.StatefulSet{ObjectMeta: objectMeta("web"), Status: appsv1.StatefulSetStatus{ObservedGeneration: 1, ReadyReplicas: ready, CurrentRevision: "b", UpdateRevision: "b"}}
}

func jobThat(condition batchv1.JobConditionType) *batchv1.Job {
	j := &batchv1.Job{ObjectMeta: objectMeta("web")}
	if condition != "" {
		j.Status.Conditions = []batchv1.JobCondition{{Type: condition, Status: v1.ConditionTrue}}
	}
	return j
}

func refusalAt(at time.Time) *v1.Event {
	return &v1.Event{
		ObjectMeta: objectMeta("refusal"), InvolvedObject: v1.ObjectReference{Kind: "Job", Name: "web", UID: "web"},
		Reason: "FailedCreate", Message: overQuota, LastTimestamp: metav1.NewTime(at),
	}
}

// gone stands for the deletion of an object.
type gone struct{ runtime.Object }

func store(t *testing.T, client *fake.Clientset, object runtime.Object) {
	deletion, isDeletion := object.(gone)
	if isDeletion {
		object = deletion.Object
	}
	kinds, _, err := scheme.Scheme.ObjectKinds(object)
	assert.NoError(t, err)
	resource, _ := meta.UnsafeGuessKindToResource(kinds[0])
	switch {
	case isDeletion:
		assert.NoError(t, client.Tracker().Delete(resource, "default", object.(metav1.Object).GetName()))
	case client.Tracker().Update(resource, object, "default") != nil:
		assert.NoError(t, client.Tracker().Add(object))
	}
}

func TestWorkloads(t *testing.T) {
	type objects = []runtime.Object
	const limit, settle = 2 * time.Minute, 5 * time.Second
	stuck, recently := pt.Verdict(hourBefore), bubbleStart.Add(-time.Minute)
	for name, c := range map[string]struct {
		kind    string
		atFirst objects
		// later is stored after four minutes.
		later objects
		took  time.Duration
		err   error
		says  string
	}{
		"ready pods that are old": {"Deployment", objects{web(0, 2), webSet("a", false), webPod("a", ready)}, nil, 10 * time.Minute, await.ErrTimeout, "0 of 2 pods are updated"},
		"a stuck new pod":         {"Deployment", objects{web(1, 2), webSet("b", false), webPod("b", stuck)}, nil, settle, await.ErrUnschedulable, "web-b-pod: Unschedulable"},
		"the trouble is the old revision's": {
			"Deployment", objects{web(1, 1), webSet("a", true), webPod("a", stuck), webSet("b", false)}, objects{web(2, 2)}, 4 * time.Minute, nil, "",
		},
		"refused": {"Deployment", objects{web(0, 2), webSet("b", true)}, nil, settle, await.ErrUnschedulable, "exceeded quota: tight"},
		"refused while a pod starts": {
			"Deployment", objects{web(1, 1), webSet("b", true), webPod("b", pt.Bound)}, objects{webPod("b", ready)}, 4*time.Minute + limit, await.ErrUnschedulable, "exceeded quota",
		},
		"stuck while a pod starts": {
			"Deployment", objects{web(1, 1), webSet("b", false), webPod("b", pt.Bound), second(webPod("b", stuck))},
			objects{webPod("b", ready)}, 4*time.Minute + limit, await.ErrUnschedulable, "second: Unschedulable",
		},
		"stuck while an old pod ends": {
			"Deployment", objects{web(2, 1), webSet("b", false), webPod("a", pt.Bound, pt.Terminating), webPod("b", stuck)}, objects{web(2, 2)}, 4 * time.Minute, nil, "",
		},
		"a start that frees nothing": {"Deployment", objects{web(2, 0), webSet("b", false), webPod("b", pt.Bound), second(webPod("b", stuck))}, nil, settle, await.ErrUnschedulable, ""},
		"nor does a crash":           {"Deployment", objects{web(1, 1), webSet("b", false), webPod("b", crashing), second(webPod("b", stuck))}, nil, settle, await.ErrUnschedulable, ""},
		"deleted":                    {"Deployment", objects{web(1, 1)}, objects{gone{web(1, 1)}}, 4 * time.Minute, await.ErrImpossible, "it was deleted"},
		"absent":                     {"Deployment", objects{db(1)}, nil, 0, await.ErrNotFound, "Deployment/web"},
		"a stuck old pod":            {"StatefulSet", objects{db(0), podOf("StatefulSet", "web", stuck)}, nil, limit, await.ErrUnschedulable, "web-pod is of an older revision"},
		"complete, then removed":     {"Job", objects{jobThat("")}, objects{jobThat(batchv1.JobComplete), gone{jobThat("")}}, 4 * time.Minute, nil, ""},
		"bound to fail":              {"Job", objects{jobThat(batchv1.JobFailureTarget), podOf("Job", "web", crashing)}, nil, 0, await.ErrImpossible, "CrashLoopBackOff"},
		"refused in an Event":        {"Job", objects{jobThat(""), refusalAt(recently)}, nil, time.Minute, await.ErrUnschedulable, "exceeded quota"},
		"a pod came after it": {
			"Job", objects{jobThat(""), refusalAt(recently), podOf("Job", "web", pt.Created(bubbleStart), pt.Bound, pt.Phase(v1.PodFailed))},
			nil, 10 * time.Minute, await.ErrTimeout, "web-pod: failed",
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				client := fake.NewClientset(append(c.atFirst, tightQuota("1", "1"))...)
				defer time.AfterFunc(4*time.Minute, func() {
					for _, object := range c.later {
						store(t, client, object)
					}
				}).Stop()
				var last []await.WorkloadStatus
				statuses, err := await.Workloads(t.Context(), client, await.WorkloadOptions{
					Namespace: "default", Workloads: []explain.Workload{{Kind: c.kind, Name: "web"}}, FailUnschedulableAfter: limit,
					OnChange: func(statuses []await.WorkloadStatus) { last = statuses },
				})
				assert.Equal(t, c.took, time.Since(bubbleStart))
				assert.Equal(t, statuses, last)
				require.ErrorIs(t, err, c.err)
				if err != nil {
					assert.ErrorContains(t, err, c.says)
					assert.NotContains(t, err.Error(), "out of date")
				}
			})
		})
	}
}

// tightQuota has one pod, with one cpu.
func tightQuota(pods, cpu string) *v1.ResourceQuota {
	quota := &v1.ResourceQuota{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "tight"}}
	quota.Spec.Hard = v1.ResourceList{v1.ResourcePods: resource.MustParse(pods), v1.ResourceCPU: resource.MustParse(cpu)}
	quota.Status.Used = v1.ResourceList{v1.ResourcePods: resource.MustParse("1"), v1.ResourceCPU: resource.MustParse("1")}
	return quota
}

func TestARefusalIsToldFromTheQuotaAsItIsNow(t *testing.T) {
	for _, timeout := range []time.Duration{await.CheckOnce, time.Minute} {
		synctest.Test(t, func(t *testing.T) {
			d, set := web(0, 2), webSet("b", true)
			d.Spec.Template.Spec = pt.Pod("", pt.CPU("1")).Spec
			set.Spec.Template.Spec = d.Spec.Template.Spec
			client := fake.NewClientset(d, set, tightQuota("5", "1"))
			_, err := await.Workloads(t.Context(), client, await.WorkloadOptions{Namespace: "default", Workloads: []explain.Workload{{Kind: "Deployment", Name: "web"}}, Timeout: timeout})
			require.ErrorContains(t, err, "short of cpu")
			assert.NotContains(t, err.Error(), "pods=1")
		})
	}
}

func TestWorkloadsAllHaveToGetThereWithoutTheirPods(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := fake.NewClientset(web(2, 2), jobThat(""))
		client.PrependReactor("list", "pods", func(clienttesting.Action) (bool, runtime.Object, error) { return true, nil, errors.New("down") })
		time.AfterFunc(time.Minute, func() { store(t, client, jobThat(batchv1.JobComplete)) })
		both := []explain.Workload{{Kind: "Job", Name: "web"}, {Kind: "Deployment", Name: "web"}}
		statuses, err := await.Workloads(t.Context(), client, await.WorkloadOptions{Namespace: "default", Workloads: both})
		require.NoError(t, err)
		assert.Equal(t, time.Minute, time.Since(bubbleStart))
		assert.Equal(t, []await.WorkloadStatus{{Namespace: "default", Workload: both[0], Reached: true}, {Namespace: "default", Workload: both[1], Reached: true}}, statuses)
	})
}

func TestInvalidWorkloadOptions(t *testing.T) {
	one := func(kind, name string) []explain.Workload { return []explain.Workload{{Kind: kind, Name: name}} }
	for i, options := range []await.WorkloadOptions{
		{Namespace: "n"}, {Workloads: one("Job", "a")}, {Namespace: "n", Workloads: one("CronJob", "a")},
		{Namespace: "n", Workloads: one("Job", "a,b")}, {Namespace: "n", Workloads: one("Job", "a"), Timeout: -1},
	} {
		_, err := await.Workloads(t.Context(), fake.NewClientset(), options)
		assert.ErrorIs(t, err, await.ErrInvalidOptions, "case %d", i)
	}
}
