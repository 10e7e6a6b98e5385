package explain

import (
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/unschedwatch/unschedwatch/internal/kube/workload"
)

// workloadStatus is what the kinds of workload have in common.
type workloadStatus struct {
	uid   types.UID
	owner Workload
	// missing is how many more pods it wants than it has. labels and scheduler are
	// its template's, and are kept only if it wants more.
	missing   int32
	labels    map[string]string
	scheduler string
	// refusal is from the condition that only Deployments and ReplicaSets have.
	refusal *event
	// maxUnavailable is for a rolling update, in pods. progress is a Deployment's latest
	// word on its rollout, which names the newest ReplicaSet.
	maxUnavailable int
	progress       string
	// currentRevision and updateRevision are a StatefulSet's: what it rolls from, and to.
	currentRevision, updateRevision string
}

func (r *Related) statusOf(namespace string, w Workload) *workloadStatus {
	_, status := workloadStatusOf(r.get(objectKey{w.Kind, namespace, w.Name}))
	return status
}

// workloadsShortOfPods returns the workloads that want more pods than they have, or whose pods are refused.
func (r *Related) workloadsShortOfPods() (keys []objectKey) {
	for _, kind := range []string{deployment, replicaSet, statefulSet, daemonSet, job} {
		for object := range r.objects().All(kindNamed(kind)) {
			if key, status := workloadStatusOf(object); status.missing > 0 || status.refusal != nil {
				keys = append(keys, key)
			}
		}
	}
	return keys
}

// mayBeRollingTo reports whether a revision may be the newest.
func (w *workloadStatus) mayBeRollingTo(revision string) bool {
	return !strings.Contains(w.progress, `"`) || strings.Contains(w.progress, "-"+revision+`"`)
}

// workloadStatusOf returns nil for an object that is no workload.
func workloadStatusOf(object runtime.Object) (objectKey, *workloadStatus) {
	switch o := object.(type) {
	case *appsv1.Deployment:
		return deploymentStatus(o)
	case *appsv1.ReplicaSet:
		key, w := newWorkloadStatus(replicaSet, o, ptr.Deref(o.Spec.Replicas, 1)-o.Status.Replicas, o.Spec.Template)
		for _, c := range o.Status.Conditions {
			if c.Type == appsv1.ReplicaSetReplicaFailure && c.Status == v1.ConditionTrue && c.Reason == failedCreate {
				w.refusal = &event{message: c.Message, first: c.LastTransitionTime.Time}
			}
		}
		return key, w
	case *appsv1.StatefulSet:
		key, w := newWorkloadStatus(statefulSet, o, ptr.Deref(o.Spec.Replicas, 1)-o.Status.Replicas, o.Spec.Template)
		w.currentRevision, w.updateRevision = o.Status.CurrentRevision, o.Status.UpdateRevision
		return key, w
	case *appsv1.DaemonSet:
		missing := o.Status.DesiredNumberScheduled - o.Status.CurrentNumberScheduled
		if o.Status.ObservedGeneration == 0 { // Its controller has failed before it wrote any status.
			missing = max(missing, 1)
		}
		key, w := newWorkloadStatus(daemonSet, o, missing, o.Spec.Template)
		w.maxUnavailable = workload.PaceOf(o, int(o.Status.DesiredNumberScheduled)).Unavailable
		return key, w
	case *batchv1.Job:
		return newWorkloadStatus(job, o, int32(workload.PodsOfJob(o))-o.Status.Active, o.Spec.Template)
	default:
		return objectKey{}, nil
	}
}

func newWorkloadStatus(kind string, object metav1.Object, missing int32, template v1.PodTemplateSpec) (objectKey, *workloadStatus) {
	w := &workloadStatus{uid: object.GetUID()}
	if owner := metav1.GetControllerOfNoCopy(object); owner != nil {
		w.owner = Workload{owner.Kind, owner.Name}
	}
	if missing > 0 && object.GetDeletionTimestamp() == nil {
		w.missing, w.labels, w.scheduler = missing, template.Labels, template.Spec.SchedulerName
	}
	return objectKey{kind, object.GetNamespace(), object.GetName()}, w
}

func deploymentStatus(o *appsv1.Deployment) (objectKey, *workloadStatus) {
	var refusal *event
	var progress string
	replicas := ptr.Deref(o.Spec.Replicas, 1)
	missing := replicas - o.Status.Replicas
	for _, c := range o.Status.Conditions {
		switch {
		case c.Type == appsv1.DeploymentProgressing:
			progress = c.Message
		case c.Type == appsv1.DeploymentReplicaFailure && c.Status == v1.ConditionTrue && c.Reason == failedCreate && replicas > 0:
			refusal = &event{message: c.Message, first: c.LastTransitionTime.Time}
			missing = max(missing, 1) // In a rollout it has its number of pods, and lacks the surge pod.
		}
	}
	if c := workload.ReplicaSetRefusal(o); c != nil && replicas > 0 {
		refusal = &event{message: c.Message, first: c.LastTransitionTime.Time}
		missing = replicas
	}
	key, w := newWorkloadStatus(deployment, o, missing, o.Spec.Template)
	w.refusal, w.progress = refusal, progress
	w.maxUnavailable = workload.PaceOf(o, int(replicas)).Unavailable
	return key, w
}
