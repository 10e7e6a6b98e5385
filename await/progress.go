package await

import (
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"

	"github.com/unschedwatch/unschedwatch/internal/kube/workload"
)

type phase int

const (
	underWay phase = iota
	finished
	failed
)

// progress is what a workload's own object says. A rollout finishes or fails on the
// same fields as in "kubectl rollout status".
type progress struct {
	phase phase
	// text says what is left to do, or why it failed.
	text     string
	selector *metav1.LabelSelector
	// freesRoom is set if a pod that gets to its goal lets room go: that of an old pod, or in a Job its own.
	// It does so once it has been ready for minReady.
	freesRoom bool
	minReady  time.Duration
	// keepsOldPods is set while old pods are left, none of which may go before a new one is available.
	keepsOldPods bool
}

const (
	notObserved = "its controller has not finished acting on the latest change"
	onDelete    = "its update strategy is OnDelete, so the old pods stay until they are deleted"
)

func progressOf(object runtime.Object) (p progress) {
	switch o := object.(type) {
	case *appsv1.Deployment:
		p.phase, p.text = judgeDeployment(o)
		p.selector = o.Spec.Selector
		p.freesRoom, p.minReady = o.Status.Replicas > o.Status.UpdatedReplicas, time.Duration(o.Spec.MinReadySeconds)*time.Second
		p.keepsOldPods = p.freesRoom && workload.PaceOf(o, int(ptr.Deref(o.Spec.Replicas, 1))).Unavailable == 0
		if o.Spec.Paused && p.phase == underWay {
			p.text += ", and it is paused"
		}
	case *appsv1.StatefulSet:
		p.phase, p.text = judgeStatefulSet(o)
		p.selector = o.Spec.Selector
	case *appsv1.DaemonSet:
		p.phase, p.text = judgeDaemonSet(o)
		p.selector = o.Spec.Selector
		p.freesRoom, p.minReady = o.Status.CurrentNumberScheduled > o.Status.UpdatedNumberScheduled, time.Duration(o.Spec.MinReadySeconds)*time.Second
		p.keepsOldPods = p.freesRoom && workload.PaceOf(o, int(o.Status.DesiredNumberScheduled)).Unavailable == 0
	case *batchv1.Job:
		p.phase, p.text = judgeJob(o)
		p.selector, p.freesRoom = o.Spec.Selector, true
	}
	return p
}

func counted(have, want int32, state string) (phase, string) {
	return underWay, fmt.Sprintf("%d of %d pods are %s", have, want, state)
}

func judgeDeployment(o *appsv1.Deployment) (phase, string) {
	status, replicas := o.Status, ptr.Deref(o.Spec.Replicas, 1)
	if status.ObservedGeneration < o.Generation {
		return underWay, notObserved
	}
	for _, c := range status.Conditions {
		if c.Type == appsv1.DeploymentProgressing && c.Reason == "ProgressDeadlineExceeded" {
			return failed, fmt.Sprintf("it passed its progress deadline, with %d of %d pods updated", status.UpdatedReplicas, replicas)
		}
	}
	switch {
	case status.UpdatedReplicas < replicas:
		return counted(status.UpdatedReplicas, replicas, "updated")
	case status.Replicas > status.UpdatedReplicas:
		return counted(status.Replicas-status.UpdatedReplicas, status.Replicas, "old, and have yet to go")
	case status.AvailableReplicas < status.UpdatedReplicas:
		return counted(status.AvailableReplicas, status.UpdatedReplicas, "available")
	}
	return finished, ""
}

func judgeStatefulSet(o *appsv1.StatefulSet) (phase, string) {
	status, replicas, strategy := o.Status, ptr.Deref(o.Spec.Replicas, 1), o.Spec.UpdateStrategy
	isManual := strategy.Type == appsv1.OnDeleteStatefulSetStrategyType
	switch rolling := strategy.RollingUpdate; {
	case status.ObservedGeneration == 0, status.ObservedGeneration < o.Generation:
		return underWay, notObserved
	case isManual && status.UpdateRevision != status.CurrentRevision && status.CurrentReplicas > 0:
		return failed, onDelete
	case status.ReadyReplicas < replicas:
		return counted(status.ReadyReplicas, replicas, "ready")
	case rolling != nil && rolling.Partition != nil && status.UpdatedReplicas < replicas-*rolling.Partition:
		return counted(status.UpdatedReplicas, replicas-*rolling.Partition, "updated")
	case isManual && status.UpdatedReplicas < replicas, !isManual && rolling == nil && status.UpdateRevision != status.CurrentRevision:
		return counted(status.UpdatedReplicas, replicas, "updated")
	}
	return finished, ""
}

func judgeDaemonSet(o *appsv1.DaemonSet) (phase, string) {
	switch status := o.Status; {
	case status.ObservedGeneration < o.Generation:
		return underWay, notObserved
	case o.Spec.UpdateStrategy.Type == appsv1.OnDeleteDaemonSetStrategyType && status.UpdatedNumberScheduled < status.CurrentNumberScheduled:
		return failed, onDelete
	case status.UpdatedNumberScheduled < status.DesiredNumberScheduled:
		return counted(status.UpdatedNumberScheduled, status.DesiredNumberScheduled, "updated")
	case status.NumberAvailable < status.DesiredNumberScheduled:
		return counted(status.NumberAvailable, status.DesiredNumberScheduled, "available")
	}
	return finished, ""
}

func judgeJob(o *batchv1.Job) (phase, string) {
	for _, c := range o.Status.Conditions {
		switch {
		case c.Status != v1.ConditionTrue:
		case c.Type == batchv1.JobComplete:
			return finished, ""
		case c.Type == batchv1.JobFailed, c.Type == batchv1.JobFailureTarget: // The second comes while its last pods end.
			return failed, joinNonEmpty("it failed", c.Reason, c.Message)
		}
	}
	_, text := counted(o.Status.Succeeded, ptr.Deref(o.Spec.Completions, ptr.Deref(o.Spec.Parallelism, 1)), "complete")
	if o.Status.Failed > 0 {
		text += fmt.Sprintf(", and %d failed", o.Status.Failed)
	}
	if ptr.Deref(o.Spec.Suspend, false) {
		text += ", and it is suspended"
	}
	return underWay, text
}
