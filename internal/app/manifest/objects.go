// Package manifest decodes and checks the objects that are about to be applied to a cluster.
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
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/unschedwatch/unschedwatch/internal/kube/catalog"
	"github.com/unschedwatch/unschedwatch/internal/kube/workload"
	"github.com/unschedwatch/unschedwatch/internal/sim"
)

// Objects is some manifests. Of two namesakes, the last counts.
type Objects struct {
	// namespace is for the objects that name none.
	namespace string
	// all is in the order given.
	all      []catalog.Object
	position map[workload.Key]int
	// others counts the objects of all other kinds, by namespace and by their name in a quota.
	others map[types.NamespacedName]int
}

// NewObjects returns an empty set, in which objects that name no namespace get this one.
func NewObjects(namespace string) *Objects {
	return &Objects{namespace: namespace, position: map[workload.Key]int{}, others: map[types.NamespacedName]int{}}
}

// Add takes over an object from [Decode].
func (o *Objects) Add(object runtime.Object) error {
	if old, isOld := object.(*autoscalingv1.HorizontalPodAutoscaler); isOld {
		object = &autoscalingv2.HorizontalPodAutoscaler{ObjectMeta: old.ObjectMeta, Spec: autoscalingv2.HorizontalPodAutoscalerSpec{
			ScaleTargetRef: autoscalingv2.CrossVersionObjectReference(old.Spec.ScaleTargetRef), MinReplicas: old.Spec.MinReplicas, MaxReplicas: old.Spec.MaxReplicas,
		}}
	}
	if other, isOther := object.(*metav1.PartialObjectMetadata); isOther {
		o.count(other)
	}
	entry, typed := catalog.Of(object)
	if entry == nil || entry.Kind == catalog.Nodes {
		return nil
	}
	typed.SetNamespace(entry.Scope(cmp.Or(typed.GetNamespace(), o.namespace)))
	if workload.Template(typed) != nil {
		if typed.GetName() == "" && typed.GetGenerateName() != "" {
			typed.SetName(fmt.Sprint(typed.GetGenerateName(), len(o.all)))
		}
		if err := checkWorkload(typed); err != nil {
			return err
		}
	}
	key := sim.KeyOfObject(typed)
	if i, isRepeated := o.position[key]; isRepeated {
		o.all[i] = typed
		return nil
	}
	o.position[key] = len(o.all)
	o.all = append(o.all, typed)
	return nil
}

// checkWorkload finds what the API server would refuse, and no forecast could make sense of.
func checkWorkload(object catalog.Object) error {
	key := sim.KeyOfObject(object)
	if err := workload.CheckPace(object); err != nil {
		return fmt.Errorf("%s: %w", key, err)
	}
	switch {
	case key.Name == "":
		return fmt.Errorf("the %s that starts here has no name", key.Kind)
	case !workload.HasTemplate(object):
		return fmt.Errorf("%s has no containers; give whole manifests, not patches", key)
	case slices.ContainsFunc(countsIn(object), func(count *int32) bool { return ptr.Deref(count, 0) < 0 }):
		return fmt.Errorf("%s asks for a negative number of pods", key)
	case slices.ContainsFunc(workload.Containers(&workload.Template(object).Spec), hasNegativeAmount):
		return fmt.Errorf("%s has a negative request or limit", key)
	default:
		return nil
	}
}

// countsIn returns the fields of a workload that count pods.
func countsIn(object catalog.Object) []*int32 {
	switch o := object.(type) {
	case *batchv1.Job:
		return []*int32{o.Spec.Parallelism, o.Spec.Completions}
	case *batchv1.CronJob:
		return []*int32{o.Spec.JobTemplate.Spec.Parallelism, o.Spec.JobTemplate.Spec.Completions}
	case *appsv1.StatefulSet:
		update := cmp.Or(o.Spec.UpdateStrategy.RollingUpdate, &appsv1.RollingUpdateStatefulSetStrategy{})
		return []*int32{o.Spec.Replicas, update.Partition, &cmp.Or(o.Spec.Ordinals, &appsv1.StatefulSetOrdinals{}).Start}
	case *appsv1.Deployment:
		return []*int32{o.Spec.Replicas}
	case *appsv1.ReplicaSet:
		return []*int32{o.Spec.Replicas}
	default:
		return nil
	}
}

func hasNegativeAmount(c *v1.Container) bool {
	amounts := slices.AppendSeq(slices.Collect(maps.Values(c.Resources.Requests)), maps.Values(c.Resources.Limits))
	return slices.ContainsFunc(amounts, func(amount resource.Quantity) bool { return amount.Sign() < 0 })
}

// All returns the objects, in the order in which they were added.
func (o *Objects) All() []catalog.Object { return o.all }

// Workloads returns the workloads, in the order in which they were added.
func (o *Objects) Workloads() (keys []workload.Key) {
	for _, object := range o.all {
		if workload.Template(object) != nil {
			keys = append(keys, sim.KeyOfObject(object))
		}
	}
	return keys
}

// Samples returns a pod like those of each workload, so that a reader can tell what a model will need.
func (o *Objects) Samples() (pods []*v1.Pod, useClaims bool) {
	for _, object := range o.all {
		if workload.Template(object) != nil {
			pods = append(pods, sim.SampleOf(object))
		}
		useClaims = useClaims || workload.UsesClaims(object)
	}
	return pods, useClaims
}

// Has reports whether o has an object.
func (o *Objects) Has(key workload.Key) bool {
	_, has := o.position[key]
	return has
}

func (o *Objects) count(object *metav1.PartialObjectMetadata) {
	plural, _ := meta.UnsafeGuessKindToResource(object.GroupVersionKind())
	namespace := cmp.Or(object.Namespace, o.namespace)
	o.others[types.NamespacedName{Namespace: namespace, Name: "count/" + plural.GroupResource().String()}]++
	if plural.Group == "" { // The oldest kinds are also counted under their bare names.
		o.others[types.NamespacedName{Namespace: namespace, Name: plural.Resource}]++
	}
}

// CountedAs returns how many of the objects that have no bearing on pods a quota counts under a name, such as "count/secrets".
func (o *Objects) CountedAs(namespace string, name v1.ResourceName) int {
	return o.others[types.NamespacedName{Namespace: namespace, Name: string(name)}]
}
