package explain_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/unschedwatch/unschedwatch/explain"
	pt "github.com/unschedwatch/unschedwatch/internal/testing/podtest"
)

// event makes one that was last seen some minutes after noon.
func event(kind, name, reason, message string, minutes time.Duration) *v1.Event {
	return &v1.Event{
		ObjectMeta: meta(name + "." + reason), InvolvedObject: v1.ObjectReference{Kind: kind, Namespace: "default", Name: name},
		Reason: reason, Message: message, LastTimestamp: metav1.NewTime(noon.Add(minutes * time.Minute)),
	}
}

func TestAutoscalers(t *testing.T) {
	web := pt.NodeLabel("pool", "web")
	full := func(more ...runtime.Object) []runtime.Object {
		return append(more, node("a", web), filler("a", "4"), stuck("p", pt.CPU("1"), pt.Selects("pool", "web"), pt.Created(noon.Add(-time.Hour))))
	}
	status := func(text string) *v1.ConfigMap {
		return &v1.ConfigMap{ObjectMeta: meta("cluster-autoscaler-status"), Data: map[string]string{"status": text}}
	}
	group := func(fields string) *v1.ConfigMap { return status("nodeGroups:\n- {name: eks-web-1f, " + fields + "}") }
	triggeredAt := func(minutes time.Duration) *v1.Event {
		return event("Pod", "p", "TriggeredScaleUp", "pod triggered scale-up: [{eks-web-1f 1->2 (max: 5)}]", minutes)
	}
	triggered := triggeredAt(1)
	declined := event("Pod", "p", "NotTriggerScaleUp", "pod didn't trigger scale-up: 1 max node group size reached, 1 in backoff after failed scale-up", 2)
	karpenter := func(e *v1.Event) *eventsv1.Event {
		return &eventsv1.Event{ObjectMeta: e.ObjectMeta, Regarding: e.InvolvedObject, Reason: e.Reason, Note: e.Message, ReportingController: "karpenter", EventTime: metav1.MicroTime(e.LastTimestamp)}
	}
	nominated := karpenter(event("Pod", "p", "Nominated", "Pod should schedule on: nodeclaim/web-x2k8p", 1))
	earlier := triggeredAt(1)
	earlier.InvolvedObject.UID = "an earlier pod of that name"
	const lacksCPU = "InsufficientResource(cpu) "
	play(t, map[string]scene{
		"on its way":          {full(triggered), lacksCPU + "yes [Wait]", sayings("cluster-autoscaler ScalingUp", "eks-web-1f", "!AddNode")},
		"it never came":       {full(triggeredAt(-6)), lacksCPU + "yes [FixAutoscaler]", sayings("ScaleUpFailed")},
		"slow, but under way": {full(triggeredAt(-6), group("scaleUp: {status: InProgress}")), lacksCPU + "yes [Wait]", sayings("ScalingUp")},
		"only the status tells": {
			full(triggered, group("scaleUp: {status: Backoff, backoffInfo: {errorMessage: out of capacity}}")), lacksCPU + "yes [FixAutoscaler]", sayings("ScaleUpFailed", "out of capacity"),
		},
		"a trigger in other words": {
			full(event("Pod", "p", "TriggeredScaleUp", "scaling", 1), group("scaleUp: {status: Backoff}")), lacksCPU + "yes [FixAutoscaler]", sayings("ScaleUpFailed"),
		},
		"only its Event tells": {
			full(triggered, event("ConfigMap", "cluster-autoscaler-status", "ScaleUpTimedOut", "Nodes added to group eks-web-1f failed to register within 5m", 6)),
			lacksCPU + "yes [FixAutoscaler]", sayings("ScaleUpFailed", "timed out"),
		},
		"another group has failed": {
			full(triggered, event("ConfigMap", "cluster-autoscaler-status", "FailedToScaleUpGroup", "Scale-up failed for group eks-web-1f0: no", 6)), lacksCPU + "yes [Wait]", nil,
		},
		"its group is at its maximum": {full(declined, group("health: {cloudProviderTarget: 1, maxSize: 1}")), lacksCPU + "yes [FixAutoscaler]", sayings("NotScalingUp", "eks-web-1f is at its maximum of 1 node")},
		"a status from before 1.30": {
			full(declined, status("NodeGroups:\n  Name:        eks-web-1f\n  Health:      Healthy (ready=1 cloudProviderTarget=1 (minSize=0, maxSize=1))\n     LastProbeTime: 1\n  ScaleUp:     NoActivity (ready=1)\n")),
			lacksCPU + "yes [FixAutoscaler]", sayings("maximum of 1 node"),
		},
		"the maximum is another group's": {
			objects(node("a", web), declined, group("health: {cloudProviderTarget: 1, maxSize: 1}"), stuck("p", pt.CPU("6"))), lacksCPU + "unknown [ChangeRequest] verified", sayings("NotScalingUp", "!FixAutoscaler"),
		},
		"its pool is at zero": {objects(node("a"), triggered, stuck("p", pt.Selects("pool", "web"))), "NodeAffinity(pool=web) unknown [Wait]", sayings("!AddNode")},
		"the node came with a taint": {
			objects(triggered, pt.Node("b", "4", noon.Add(2*time.Minute), web, pt.Taint("surprise", "")), stuck("p", pt.Selects("pool", "web"))),
			"UntoleratedTaint(surprise) no [FixAutoscaler]", sayings("ScaleUpFailed", "b came", "still refuses the pod: untolerated taint surprise"),
		},
		"the node came, and was filled": {full(triggered, pt.Node("b", "4", noon.Add(2*time.Minute), web), filler("b", "4")), lacksCPU + "yes [AddNode] verified", sayings("NotScalingUp", "taken the room")},
		"a node came for another group": {
			objects(triggered, event("Pod", "q", "TriggeredScaleUp", "pod triggered scale-up: [{gpu 0->1 (max: 1)}]", 1), pt.Node("b", "4", noon.Add(2*time.Minute)), stuck("p", pt.Selects("pool", "web"))),
			"NodeAffinity(pool=web) unknown [Wait]", sayings("ScalingUp"),
		},
		"an earlier pod's Event": {full(earlier), lacksCPU + "yes [AddNode] verified", sayings("!cluster-autoscaler")},
		"Karpenter launches":     {full(nominated), lacksCPU + "yes [Wait]", sayings("karpenter ScalingUp", "web-x2k8p")},
		"Karpenter finds no capacity": {
			full(nominated, karpenter(event("NodeClaim", "web-x2k8p", "InsufficientCapacityError", "NodeClaim web-x2k8p event: all sold out", 2))), lacksCPU + "yes [FixAutoscaler]", sayings("ScaleUpFailed", "sold out"),
		},
		"Karpenter is at its limit": {
			full(karpenter(event("Pod", "p", "FailedScheduling", `Failed to schedule pod, all available instance types exceed limits for nodepool "web"`, 1))), lacksCPU + "yes [FixAutoscaler]", sayings("NotScalingUp", "limits of the NodePool"),
		},
		"GKE tells the pod": {full(triggered, event("Pod", "p", "FailedScaleUp", "GCE out of resources", 2)), lacksCPU + "yes [FixAutoscaler]", sayings("ScaleUpFailed", "out of resources")},
		"Karpenter's nodes never join": {
			full(nominated, karpenter(event("Pod", "p", "Nominated", "Pod should schedule on: nodeclaim/web-first", -20))), lacksCPU + "yes [FixAutoscaler]", sayings("ScaleUpFailed", "11:40:00"),
		},
		"the node came, and its agent is stuck": {
			full(triggered, pt.Node("b", "4", noon.Add(2*time.Minute), web, pt.Taint("node.cilium.io/agent-not-ready", ""))),
			"NodeNotReady, " + lacksCPU + "unknown [FixNode] verified", sayings("ScaleUpFailed", "b joined at", "!booting"),
		},
		"the scheduler is no autoscaler": {full(event("Pod", "p", "FailedScheduling", pt.NoCPU, 1)), lacksCPU + "yes [AddNode] verified", sayings("!ScalingUp")},
	})
}

func TestAnswersHoldUntilValidUntil(t *testing.T) {
	triggered := event("Pod", "p", "TriggeredScaleUp", "pod triggered scale-up: [{web 1->2 (max: 5)}]", 1)
	s := scene{objects: objects(triggered, node("a"), filler("a", "4"), stuck("p", pt.CPU("1")))}
	first := s.explain()
	end := first[0].ValidUntil
	assert.Equal(t, noon.Add(16*time.Minute), end, "a node has 15 minutes to come")
	assert.Equal(t, words(first), words(s.explainAt(end)))

	later := s.explainAt(end.Add(time.Second))[0]
	assert.Equal(t, explain.ScaleUpFailed, later.Autoscaler.State)
	assert.Zero(t, later.ValidUntil)
}

func TestOnlyANodeThatCameAndIsAtFaultRefuses(t *testing.T) {
	triggered := event("Pod", "p", "TriggeredScaleUp", "pod triggered scale-up: [{web 0->1 (max: 5)}]", 1)
	refusedBy := func(more ...runtime.Object) string {
		return scene{objects: append(more, triggered, stuck("p", pt.CPU("1")))}.explain()[0].Autoscaler.RefusedBy
	}
	came := noon.Add(2 * time.Minute)
	assert.Equal(t, "new", refusedBy(pt.Node("new", "4", came, pt.Taint("surprise", ""))))
	assert.Empty(t, refusedBy(pt.Node("new", "4", came), filler("new", "4")), "other pods have filled it")
	assert.Empty(t, refusedBy(node("old", pt.Taint("surprise", ""))), "it was there before")
}

func TestPodsThatWereNeverMade(t *testing.T) {
	const overQuota = `pods "db-1" is forbidden: exceeded quota: team, requested: pods=1,requests.cpu=2, used: pods=4,requests.cpu=7, limited: pods=4,requests.cpu=8`
	refused := func(message string) *appsv1.Deployment {
		d := &appsv1.Deployment{ObjectMeta: meta("web")}
		d.Status.Conditions = []appsv1.DeploymentCondition{{Type: appsv1.DeploymentReplicaFailure, Status: v1.ConditionTrue, Reason: "FailedCreate", Message: message}}
		return d
	}
	db := func(replicas int32) *appsv1.StatefulSet {
		return &appsv1.StatefulSet{ObjectMeta: meta("db"), Spec: appsv1.StatefulSetSpec{Replicas: new(int32(3))}, Status: appsv1.StatefulSetStatus{Replicas: replicas}}
	}
	failure := event("StatefulSet", "db", "FailedCreate", "create Pod db-1 in StatefulSet db failed error: "+overQuota, 1)
	report := &batchv1.Job{ObjectMeta: meta("manual")}
	report.OwnerReferences = []metav1.OwnerReference{{Kind: "CronJob", Name: "report", Controller: new(true)}}
	play(t, map[string]scene{
		"over a quota": {objects(db(1), failure), "Quota(team) no [RaiseQuota]", sayings("pods from 4 to 6 and requests.cpu from 8 to 11", "!forbidden")},
		"no requests":  {objects(refused(`pods "w" is forbidden: failed quota: team: must specify limits.cpu for: app`)), "Quota(team) no [ChangeRequest]", sayings("limits.cpu for: app")},
		"a LimitRange": {objects(refused(`pods "w" is forbidden: maximum cpu usage per Container is 1, but limit is 2`)), "Admission no [ChangeRequest]", nil},
		"a CronJob's": {
			objects(report, event("Job", "manual", "FailedCreate", `Error creating: admission webhook "a.example.com" denied the request: no`, 1)), "Admission no [Other]", sayings("CronJob/report", `: "admission webhook`),
		},
	})

	assert.Len(t, scene{objects: objects(refused(overQuota), event("ReplicaSet", "web-abc", "FailedCreate", overQuota, 1))}.explain(), 1, "the ReplicaSet is the Deployment")
	for why, all := range map[string][]runtime.Object{
		"it has its pods now":   {db(3), failure},
		"it is gone":            {failure},
		"the Event is old":      {db(1), event("StatefulSet", "db", "FailedCreate", overQuota, -30)},
		"a pod was made since":  {db(2), failure, stuck("db-1", pt.Owner("StatefulSet", "db"), pt.Created(noon.Add(2*time.Minute)))},
		"the condition is gone": {&appsv1.Deployment{ObjectMeta: meta("web")}, event("ReplicaSet", "web-abc", "FailedCreate", overQuota, 1)},
	} {
		assert.False(t, slices.ContainsFunc(scene{objects: all}.explain(), func(g explain.Group) bool { return g.State == explain.NotCreated }), why)
	}
}
