// Package manifest works out which pods some manifests would make, if they were applied to a
// cluster. It stands in for the controllers and for admission, in what decides where a pod may run.
package manifest

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
)

// Key names a workload.
type Key struct{ Kind, Namespace, Name string }

func (k Key) String() string { return k.Kind + "/" + k.Name }

// workload is an object that makes pods.
type workload struct {
	Key
	object   runtime.Object
	template *v1.PodTemplateSpec
}

// Objects is some manifests, or what a cluster has that bears on them. Of two namesakes, the last counts.
type Objects struct {
	// namespace is for the objects that name none.
	namespace string

	workloads []workload
	// minReplicas has the floors of HorizontalPodAutoscalers.
	minReplicas     map[Key]int32
	limitRanges     []*v1.LimitRange
	runtimeClasses  map[string]*nodev1.RuntimeClass
	priorityClasses map[string]*schedulingv1.PriorityClass
	claims          []*v1.PersistentVolumeClaim
	// modelled has the other objects that the package fit takes.
	modelled []runtime.Object
	// complete has the kinds of which an absent object is known not to exist.
	complete sets.Set[string]
}

// NewObjects returns an empty set, in which objects that name no namespace get this one.
func NewObjects(namespace string) *Objects {
	return &Objects{
		namespace: namespace, minReplicas: map[Key]int32{}, complete: sets.New[string](),
		runtimeClasses: map[string]*nodev1.RuntimeClass{}, priorityClasses: map[string]*schedulingv1.PriorityClass{},
	}
}

// MarkComplete says that o has been given all objects of a kind that could bear on the manifests.
func (o *Objects) MarkComplete(kind string) { o.complete.Insert(kind) }

// Add takes over object, or ignores it if it has no bearing on pods.
func (o *Objects) Add(object runtime.Object) error {
	switch typed := object.(type) {
	case *v1.Pod:
		return o.addWorkload("Pod", typed, &typed.ObjectMeta, &v1.PodTemplateSpec{ObjectMeta: typed.ObjectMeta, Spec: typed.Spec})
	case *appsv1.Deployment:
		if err := checkRollingUpdate(typed); err != nil {
			return fmt.Errorf("%s: %w", Key{Kind: "Deployment", Name: typed.Name}, err)
		}
		return o.addWorkload("Deployment", typed, &typed.ObjectMeta, &typed.Spec.Template, typed.Spec.Replicas)
	case *appsv1.ReplicaSet:
		return o.addWorkload("ReplicaSet", typed, &typed.ObjectMeta, &typed.Spec.Template, typed.Spec.Replicas)
	case *appsv1.StatefulSet:
		return o.addWorkload("StatefulSet", typed, &typed.ObjectMeta, &typed.Spec.Template, typed.Spec.Replicas)
	case *appsv1.DaemonSet:
		return o.addWorkload("DaemonSet", typed, &typed.ObjectMeta, &typed.Spec.Template)
	case *batchv1.Job:
		return o.addWorkload("Job", typed, &typed.ObjectMeta, &typed.Spec.Template, typed.Spec.Parallelism)
	case *batchv1.CronJob:
		job := &typed.Spec.JobTemplate.Spec
		return o.addWorkload("CronJob", typed, &typed.ObjectMeta, &job.Template, job.Parallelism)
	case *autoscalingv1.HorizontalPodAutoscaler:
		o.minReplicas[Key{typed.Spec.ScaleTargetRef.Kind, o.namespaceOf(typed), typed.Spec.ScaleTargetRef.Name}] = ptr.Deref(typed.Spec.MinReplicas, 1)
	case *autoscalingv2.HorizontalPodAutoscaler:
		o.minReplicas[Key{typed.Spec.ScaleTargetRef.Kind, o.namespaceOf(typed), typed.Spec.ScaleTargetRef.Name}] = ptr.Deref(typed.Spec.MinReplicas, 1)
	case *v1.LimitRange:
		typed.Namespace = o.namespaceOf(typed)
		o.limitRanges = append(slices.DeleteFunc(o.limitRanges, func(r *v1.LimitRange) bool { return areNamesakes(r, typed) }), typed)
	case *nodev1.RuntimeClass:
		o.runtimeClasses[typed.Name] = typed
	case *schedulingv1.PriorityClass:
		o.priorityClasses[typed.Name] = typed
	case *v1.PersistentVolumeClaim:
		typed.Namespace = o.namespaceOf(typed)
		o.claims = append(slices.DeleteFunc(o.claims, func(c *v1.PersistentVolumeClaim) bool { return areNamesakes(c, typed) }), typed)
	case *v1.PersistentVolume, *storagev1.StorageClass, *storagev1.CSIDriver, *v1.Namespace:
		o.modelled = append(o.modelled, typed)
	}
	return nil
}

// maxPods bounds the pods of all manifests together. It is as many as Kubernetes supports in a cluster.
const maxPods = 150_000

func (o *Objects) addWorkload(kind string, object runtime.Object, meta *metav1.ObjectMeta, template *v1.PodTemplateSpec, replicas ...*int32) error {
	w := workload{Key{kind, o.namespaceOf(meta), meta.Name}, object, template}
	if w.Name == "" && meta.GenerateName != "" {
		w.Name = fmt.Sprint(meta.GenerateName, len(o.workloads))
	}
	switch {
	case w.Name == "":
		return fmt.Errorf("the %s that starts here has no name", kind)
	case len(template.Spec.Containers) == 0:
		return fmt.Errorf("%s has no containers; give whole manifests, not patches", w)
	case slices.ContainsFunc(replicas, func(n *int32) bool { return n != nil && *n < 0 }):
		return fmt.Errorf("%s asks for a negative number of pods", w)
	case slices.ContainsFunc(containersOf(&template.Spec), hasNegativeAmount):
		return fmt.Errorf("%s has a negative request or limit", w)
	}
	o.workloads = append(slices.DeleteFunc(o.workloads, func(other workload) bool { return other.Key == w.Key }), w)
	return nil
}

func hasNegativeAmount(c *v1.Container) bool {
	amounts := slices.AppendSeq(slices.Collect(maps.Values(c.Resources.Requests)), maps.Values(c.Resources.Limits))
	return slices.ContainsFunc(amounts, func(amount resource.Quantity) bool { return amount.Sign() < 0 })
}

func (o *Objects) namespaceOf(object metav1.Object) string {
	return cmp.Or(object.GetNamespace(), o.namespace)
}

func areNamesakes(a, b metav1.Object) bool {
	return a.GetNamespace() == b.GetNamespace() && a.GetName() == b.GetName()
}

// Workloads returns the workloads, in the order in which they were added.
func (o *Objects) Workloads() (keys []Key) {
	for _, w := range o.workloads {
		keys = append(keys, w.Key)
	}
	return keys
}

// Has reports whether o has a workload.
func (o *Objects) Has(key Key) bool { return o.find(key) != nil }

func (o *Objects) find(key Key) *workload {
	if i := slices.IndexFunc(o.workloads, func(w workload) bool { return w.Key == key }); i >= 0 {
		return &o.workloads[i]
	}
	return nil
}

// Samples returns a pod like those of each workload, so that a reader can tell what a model will need.
func (o *Objects) Samples() (pods []*v1.Pod, useClaims bool) {
	for _, w := range o.workloads {
		pods = append(pods, w.newPod())
		set, isSet := w.object.(*appsv1.StatefulSet)
		useClaims = useClaims || (isSet && len(set.Spec.VolumeClaimTemplates) > 0) ||
			slices.ContainsFunc(w.template.Spec.Volumes, func(v v1.Volume) bool { return v.PersistentVolumeClaim != nil || v.Ephemeral != nil })
	}
	return pods, useClaims
}

// newPod returns a pod that shares no memory with the template, and has yet to be admitted.
func (w workload) newPod() *v1.Pod {
	template := w.template.DeepCopy()
	pod := &v1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: w.Namespace, Name: w.Name, Labels: template.Labels}, Spec: template.Spec}
	if w.Kind != "Pod" {
		pod.OwnerReferences = []metav1.OwnerReference{{Kind: w.Kind, Name: w.Name, Controller: new(true)}}
	}
	return pod
}
