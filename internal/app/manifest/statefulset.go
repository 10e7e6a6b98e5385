package manifest

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/unschedwatch/unschedwatch/demand"
	"github.com/unschedwatch/unschedwatch/fit"
)

// addStatefulSet creates the missing ordinals. Once they all have a place, it removes
// those beyond the last, and replaces the others one by one, the highest first.
func (f *forecaster) addStatefulSet(w workload, set *appsv1.StatefulSet, replicas int) {
	start, partition := 0, 0
	if set.Spec.Ordinals != nil {
		start = int(set.Spec.Ordinals.Start)
	}
	if update := set.Spec.UpdateStrategy.RollingUpdate; update != nil {
		partition = int(ptr.Deref(update.Partition, 0))
	}
	isChanged, isOrdered := f.rollsOut(w), set.Spec.PodManagementPolicy != appsv1.ParallelPodManagement
	replaces := isChanged && set.Spec.UpdateStrategy.Type != appsv1.OnDeleteStatefulSetStrategyType
	current := *cmp.Or(f.stored(w.Key), &w)
	updated, unchanged := f.newMember(w, isChanged), f.newMember(current, false)
	if !f.admitted(w, updated, replicas) || !f.admitted(w, unchanged, replicas) {
		return
	}

	condemned, waiting := map[string]fit.Occupant{}, map[string]*v1.Pod{}
	for _, o := range f.running[w.Key] {
		condemned[o.Name] = o
	}
	for _, pod := range f.waiting[w.Key] {
		waiting[pod.Name] = pod
	}
	var missing, replacing []*v1.Pod
	for i := range replicas {
		name, like := fmt.Sprint(w.Name, "-", start+i), updated
		if i < partition {
			like = unchanged
		}
		_, isRunning := condemned[name]
		delete(condemned, name)
		switch {
		case isRunning && replaces && i >= partition:
			replacing = append(replacing, f.memberOf(set, like, start+i))
		case isRunning:
		case waiting[name] != nil && (isOrdered || !replaces):
			missing = append(missing, waiting[name])
			if isChanged {
				f.notef("The pod %s waits with an old template, and %s does not replace it until it is ready. Delete it after applying.", name, w)
			}
		default:
			missing = append(missing, f.memberOf(set, like, start+i))
		}
	}

	// The room of the condemned pods is of no use to missing ones that they have to wait for.
	if len(missing) == 0 || !isOrdered {
		f.remove(slices.SortedFunc(maps.Values(condemned), byName))
	}
	if len(replacing) == 0 {
		f.Pods = append(f.Pods, missing...)
		return
	}
	slices.Reverse(replacing)
	var old []types.NamespacedName
	for _, pod := range replacing {
		old = append(old, types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name})
	}
	f.replace(demand.Rollout{Old: old, New: slices.Concat(missing, replacing), MinAvailable: len(missing) + len(replacing) - 1})
}

// newMember returns a pod that has no ordinal yet.
func (f *forecaster) newMember(w workload, isChanged bool) *v1.Pod {
	pod, revision := w.newPod(), newRevision
	if old := f.running[w.Key]; len(old) > 0 && !isChanged {
		revision = old[0].Labels[appsv1.ControllerRevisionHashLabelKey]
	}
	metav1.SetMetaDataLabel(&pod.ObjectMeta, appsv1.ControllerRevisionHashLabelKey, revision)
	return pod
}

// memberOf returns the pod with an ordinal, and creates those of its claims that do not exist.
func (f *forecaster) memberOf(set *appsv1.StatefulSet, like *v1.Pod, ordinal int) *v1.Pod {
	pod := f.copyOf(like, fmt.Sprint(like.Name, "-", ordinal))
	pod.Labels, pod.Spec.Volumes = maps.Clone(like.Labels), slices.Clone(like.Spec.Volumes)
	pod.Labels[appsv1.StatefulSetPodNameLabel], pod.Labels[appsv1.PodIndexLabel] = pod.Name, fmt.Sprint(ordinal)
	for _, template := range set.Spec.VolumeClaimTemplates {
		claim := template.DeepCopy()
		claim.Namespace, claim.Name = pod.Namespace, template.Name+"-"+pod.Name
		f.createClaim(claim)
		pod.Spec.Volumes = append(slices.DeleteFunc(pod.Spec.Volumes, func(v v1.Volume) bool { return v.Name == template.Name }),
			v1.Volume{Name: template.Name, VolumeSource: v1.VolumeSource{PersistentVolumeClaim: &v1.PersistentVolumeClaimVolumeSource{ClaimName: claim.Name}}})
	}
	return pod
}
