// Package workload says what the objects that make pods have in common: which one a pod
// belongs to, where its template is, and how fast it may roll.
package workload

import (
	"cmp"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"
)

// The kinds of workload whose controllers are known. A Pod is its own workload if it has no controller.
const (
	Pod         = "Pod"
	Deployment  = "Deployment"
	ReplicaSet  = "ReplicaSet"
	StatefulSet = "StatefulSet"
	DaemonSet   = "DaemonSet"
	Job         = "Job"
	CronJob     = "CronJob"
)

const (
	// SkipChecksAnnotation lists the checks whose risk a workload accepts. It is on that, or on its pods.
	SkipChecksAnnotation = "unschedwatch.io/skip-checks"
	// VerticalScalerAnnotation is on the pods whose requests a VerticalPodAutoscaler sets.
	VerticalScalerAnnotation = "vpaObservedContainers"
)

// Key names a workload.
type Key struct{ Kind, Namespace, Name string }

func (k Key) String() string { return k.Kind + "/" + k.Name }

// Compare orders keys by namespace, kind and name.
func (k Key) Compare(other Key) int {
	return cmp.Or(cmp.Compare(k.Namespace, other.Namespace), cmp.Compare(k.Kind, other.Kind), cmp.Compare(k.Name, other.Name))
}

// CanRollOut reports whether a change to the workload's template replaces the pods that it has.
func (k Key) CanRollOut() bool {
	return k.Kind == Deployment || k.Kind == StatefulSet || k.Kind == DaemonSet
}

// Of returns pod's controller, or the pod itself if it has none.
func Of(pod *v1.Pod) Key {
	owner := metav1.GetControllerOfNoCopy(pod)
	if owner == nil {
		return Key{Pod, pod.Namespace, pod.Name}
	}
	return Owning(Key{owner.Kind, pod.Namespace, owner.Name}, pod.Labels)
}

// Owning is given a pod's controller and its labels. A ReplicaSet whose name
// ends in the pod's template hash stands for its Deployment.
func Owning(controller Key, labels map[string]string) Key {
	if hash := labels[appsv1.DefaultDeploymentUniqueLabelKey]; controller.Kind == ReplicaSet && hash != "" {
		if name, ok := strings.CutSuffix(controller.Name, "-"+hash); ok {
			return Key{Deployment, controller.Namespace, name}
		}
	}
	return controller
}

// Revision returns the hash of the template that a pod was made from, if its labels have one.
func Revision(labels map[string]string) string {
	return cmp.Or(labels[appsv1.DefaultDeploymentUniqueLabelKey], labels[appsv1.ControllerRevisionHashLabelKey])
}

// Template returns the template within an object, or nil if the object makes no pods. That of a Pod is a shallow copy.
func Template(object runtime.Object) *v1.PodTemplateSpec {
	switch o := object.(type) {
	case *v1.Pod:
		return &v1.PodTemplateSpec{ObjectMeta: o.ObjectMeta, Spec: o.Spec}
	case *appsv1.Deployment:
		return &o.Spec.Template
	case *appsv1.ReplicaSet:
		return &o.Spec.Template
	case *appsv1.StatefulSet:
		return &o.Spec.Template
	case *appsv1.DaemonSet:
		return &o.Spec.Template
	case *batchv1.Job:
		return &o.Spec.Template
	case *batchv1.CronJob:
		return &o.Spec.JobTemplate.Spec.Template
	default:
		return nil
	}
}

// HasTemplate is false for an object that makes no pods, and for one that was saved without its template.
func HasTemplate(object runtime.Object) bool {
	template := Template(object)
	return template != nil && len(template.Spec.Containers) > 0
}

// Replicas returns the field spec.replicas of an object, or nil if its kind has none.
func Replicas(object runtime.Object) **int32 {
	switch o := object.(type) {
	case *appsv1.Deployment:
		return &o.Spec.Replicas
	case *appsv1.ReplicaSet:
		return &o.Spec.Replicas
	case *appsv1.StatefulSet:
		return &o.Spec.Replicas
	default:
		return nil
	}
}

// IsSuspended reports whether a Job is kept from making pods.
func IsSuspended(job *batchv1.Job) bool { return ptr.Deref(job.Spec.Suspend, false) }

// HasEnded reports whether a Job is complete or has failed, or is about to be one of those.
func HasEnded(job *batchv1.Job) bool {
	return slices.ContainsFunc(job.Status.Conditions, func(c batchv1.JobCondition) bool {
		return c.Status == v1.ConditionTrue && c.Type != batchv1.JobSuspended
	})
}

// PodsOfJob returns how many pods a Job wants to have running now.
func PodsOfJob(job *batchv1.Job) int {
	wanted := ptr.Deref(job.Spec.Parallelism, 1)
	switch {
	case IsSuspended(job), HasEnded(job):
		return 0
	case job.Spec.Completions != nil:
		wanted = min(wanted, *job.Spec.Completions-job.Status.Succeeded)
	case job.Status.Succeeded > 0: // One success ends a work queue, though its other pods may finish.
		wanted = job.Status.Active
	}
	return max(0, int(wanted))
}

// Containers returns the init containers of spec, and then the others.
func Containers(spec *v1.PodSpec) (containers []*v1.Container) {
	for _, list := range [][]v1.Container{spec.InitContainers, spec.Containers} {
		for i := range list {
			containers = append(containers, &list[i])
		}
	}
	return containers
}

// Container returns the container or init container of spec that has a name, or nil.
func Container(spec *v1.PodSpec, name string) *v1.Container {
	for _, c := range Containers(spec) {
		if c.Name == name {
			return c
		}
	}
	return nil
}

// ReplicaSetRefusal returns the condition that says that a Deployment could not create its new ReplicaSet, or nil.
func ReplicaSetRefusal(d *appsv1.Deployment) *appsv1.DeploymentCondition {
	for i, c := range d.Status.Conditions {
		if c.Type == appsv1.DeploymentProgressing && c.Reason == "ReplicaSetCreateError" {
			return &d.Status.Conditions[i]
		}
	}
	return nil
}

// UsesClaims reports whether an object is a claim, or makes pods that have one.
func UsesClaims(object runtime.Object) bool {
	if _, isClaim := object.(*v1.PersistentVolumeClaim); isClaim {
		return true
	}
	if set, isSet := object.(*appsv1.StatefulSet); isSet && len(set.Spec.VolumeClaimTemplates) > 0 {
		return true
	}
	template := Template(object)
	return template != nil && slices.ContainsFunc(template.Spec.Volumes, func(v v1.Volume) bool { return v.PersistentVolumeClaim != nil || v.Ephemeral != nil })
}

// IsRefused reports whether a Deployment says that it fails to create its pods, or the ReplicaSet for them.
func IsRefused(d *appsv1.Deployment) bool {
	return ReplicaSetRefusal(d) != nil ||
		slices.ContainsFunc(d.Status.Conditions, func(c appsv1.DeploymentCondition) bool { return c.Type == appsv1.DeploymentReplicaFailure })
}
