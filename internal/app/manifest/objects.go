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
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"

	"github.com/unschedwatch/unschedwatch/internal/kube/catalog"
	"github.com/unschedwatch/unschedwatch/internal/kube/store"
)

// Key names a workload.
type Key struct{ Kind, Namespace, Name string }

func (k Key) String() string { return k.Kind + "/" + k.Name }

// CanRollOut reports whether applying the workload may replace the pods that it has.
func (k Key) CanRollOut() bool {
	return k.Kind == "Deployment" || k.Kind == "StatefulSet" || k.Kind == "DaemonSet"
}

// workload is an object that makes pods.
type workload struct {
	Key
	object   catalog.Object
	template *v1.PodTemplateSpec
	// replicas is the number that it states, if any: of a Job, its parallelism.
	replicas *int32
}

// Objects is some manifests. Of two namesakes, the last counts.
type Objects struct {
	// namespace is for the objects that name none.
	namespace string
	// workloads is in the order given. others has the rest.
	workloads []workload
	others    store.Store
}

// NewObjects returns an empty set, in which objects that name no namespace get this one.
func NewObjects(namespace string) *Objects { return &Objects{namespace: namespace} }

// Add takes over an object from [Decode].
func (o *Objects) Add(object runtime.Object) error {
	if old, isOld := object.(*autoscalingv1.HorizontalPodAutoscaler); isOld {
		object = &autoscalingv2.HorizontalPodAutoscaler{ObjectMeta: old.ObjectMeta, Spec: autoscalingv2.HorizontalPodAutoscalerSpec{
			ScaleTargetRef: autoscalingv2.CrossVersionObjectReference(old.Spec.ScaleTargetRef), MinReplicas: old.Spec.MinReplicas, MaxReplicas: old.Spec.MaxReplicas,
		}}
	}
	entry, typed := catalog.Of(object)
	if entry == nil || entry.Kind == catalog.Nodes {
		return nil
	}
	typed.SetNamespace(entry.Scope(cmp.Or(typed.GetNamespace(), o.namespace)))
	if w := workloadOf(typed); w != nil {
		return o.addWorkload(*w, typed.GetGenerateName())
	}
	o.others.Set(typed)
	return nil
}

// workloadOf returns nil for an object that makes no pods.
func workloadOf(object catalog.Object) *workload {
	entry, _ := catalog.Of(object)
	if entry == nil {
		return nil
	}
	w := &workload{Key: Key{entry.Name(), object.GetNamespace(), object.GetName()}, object: object}
	switch typed := object.(type) {
	case *v1.Pod:
		w.template = &v1.PodTemplateSpec{ObjectMeta: typed.ObjectMeta, Spec: typed.Spec}
	case *appsv1.Deployment:
		w.template, w.replicas = &typed.Spec.Template, typed.Spec.Replicas
	case *appsv1.ReplicaSet:
		w.template, w.replicas = &typed.Spec.Template, typed.Spec.Replicas
	case *appsv1.StatefulSet:
		w.template, w.replicas = &typed.Spec.Template, typed.Spec.Replicas
	case *appsv1.DaemonSet:
		w.template = &typed.Spec.Template
	case *batchv1.Job:
		w.template, w.replicas = &typed.Spec.Template, typed.Spec.Parallelism
	case *batchv1.CronJob:
		w.template, w.replicas = &typed.Spec.JobTemplate.Spec.Template, typed.Spec.JobTemplate.Spec.Parallelism
	default:
		return nil
	}
	return w
}

// maxPods bounds the pods of all manifests together. It is as many as Kubernetes supports in a cluster.
const maxPods = 150_000

func (o *Objects) addWorkload(w workload, generateName string) error {
	if w.Name == "" && generateName != "" {
		w.Name = fmt.Sprint(generateName, len(o.workloads))
	}
	if d, isDeployment := w.object.(*appsv1.Deployment); isDeployment {
		if err := checkRollingUpdate(d); err != nil {
			return fmt.Errorf("%s: %w", w, err)
		}
	}
	switch {
	case w.Name == "":
		return fmt.Errorf("the %s that starts here has no name", w.Kind)
	case len(w.template.Spec.Containers) == 0:
		return fmt.Errorf("%s has no containers; give whole manifests, not patches", w)
	case ptr.Deref(w.replicas, 0) < 0:
		return fmt.Errorf("%s asks for a negative number of pods", w)
	case slices.ContainsFunc(containersOf(&w.template.Spec), hasNegativeAmount):
		return fmt.Errorf("%s has a negative request or limit", w)
	}
	o.workloads = append(slices.DeleteFunc(o.workloads, func(other workload) bool { return other.Key == w.Key }), w)
	return nil
}

func hasNegativeAmount(c *v1.Container) bool {
	amounts := slices.AppendSeq(slices.Collect(maps.Values(c.Resources.Requests)), maps.Values(c.Resources.Limits))
	return slices.ContainsFunc(amounts, func(amount resource.Quantity) bool { return amount.Sign() < 0 })
}

// minReplicas returns the floor that a HorizontalPodAutoscaler of the manifests gives a workload, or 0.
func (o *Objects) minReplicas(key Key) (floor int32) {
	for scaler := range store.All[*autoscalingv2.HorizontalPodAutoscaler](&o.others) {
		if target := scaler.Spec.ScaleTargetRef; key == (Key{target.Kind, scaler.Namespace, target.Name}) {
			floor = max(floor, ptr.Deref(scaler.Spec.MinReplicas, 1))
		}
	}
	return floor
}

// Workloads returns the workloads, in the order in which they were added.
func (o *Objects) Workloads() (keys []Key) {
	for _, w := range o.workloads {
		keys = append(keys, w.Key)
	}
	return keys
}

// Has reports whether o has a workload.
func (o *Objects) Has(key Key) bool {
	return slices.ContainsFunc(o.workloads, func(w workload) bool { return w.Key == key })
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
