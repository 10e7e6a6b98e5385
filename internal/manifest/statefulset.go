package manifest

import (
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

// addStatefulSet creates the missing ordinals, and replaces the others one by one, the highest first.
func (f *forecaster) addStatefulSet(w workload, set *appsv1.StatefulSet, replicas int) {
	start, partition := 0, 0
	if set.Spec.Ordinals != nil {
		start = int(set.Spec.Ordinals.Start)
	}
	if update := set.Spec.UpdateStrategy.RollingUpdate; update != nil {
		partition = int(ptr.Deref(update.Partition, 0))
	}
	replaces := set.Spec.UpdateStrategy.Type != appsv1.OnDeleteStatefulSetStrategyType && f.rollsOut(w)

	condemned := slices.Clone(f.running[w.Key])
	var missing, replaced []int
	for i := range replicas {
		at := slices.IndexFunc(condemned, func(o fit.Occupant) bool { return o.Name == fmt.Sprint(w.Name, "-", start+i) })
		if at < 0 {
			missing = append(missing, start+i)
			continue
		}
		if condemned = slices.Delete(condemned, at, at+1); replaces && i >= partition {
			replaced = append(replaced, start+i)
		}
	}

	pod := w.newPod()
	metav1.SetMetaDataLabel(&pod.ObjectMeta, appsv1.ControllerRevisionHashLabelKey, newRevision)
	if old := f.running[w.Key]; len(old) > 0 && len(replaced) == 0 {
		pod.Labels[appsv1.ControllerRevisionHashLabelKey] = old[0].Labels[appsv1.ControllerRevisionHashLabelKey]
	}
	if !f.admitted(w, pod, len(missing)+len(replaced)) {
		return
	}
	for _, ordinal := range missing {
		f.Pods = append(f.Pods, f.memberOf(set, pod, ordinal))
	}
	rollout := demand.Rollout{Old: namesOf(condemned), MinAvailable: len(replaced) - 1}
	for _, ordinal := range slices.Backward(replaced) {
		member := f.memberOf(set, pod, ordinal)
		rollout.Old = append(rollout.Old, types.NamespacedName{Namespace: w.Namespace, Name: member.Name})
		rollout.New = append(rollout.New, member)
	}
	if len(rollout.Old) > 0 {
		f.Rollouts = append(f.Rollouts, rollout)
	}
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
