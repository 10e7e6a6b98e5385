package sim

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/kube/workload"
)

// playStatefulSet creates the missing ordinals. Once they all have a place, it removes
// those beyond the last, and replaces the old ones, the highest first.
func (f *forecaster) playStatefulSet(s *subject, set *appsv1.StatefulSet) {
	start, partition := firstOrdinal(set), 0
	if update := set.Spec.UpdateStrategy.RollingUpdate; update != nil {
		partition = int(ptr.Deref(update.Partition, 0))
	}
	isOrdered := set.Spec.PodManagementPolicy != appsv1.ParallelPodManagement
	rolls := set.Spec.UpdateStrategy.Type != appsv1.OnDeleteStatefulSetStrategyType
	updated := sync.OnceValue(func() *v1.Pod { return f.prototype(s) })

	condemned, waiting := map[string]fit.Occupant{}, map[string]*v1.Pod{}
	for _, o := range s.running {
		condemned[o.Name] = o
	}
	for _, pod := range s.waiting {
		waiting[pod.Name] = pod
	}
	q := &sequence{subject: s, isOrdered: isOrdered}
	var replacements []*v1.Pod
	for i := range s.wanted {
		name := fmt.Sprint(s.Name, "-", start+i)
		isDue := func(labels map[string]string) bool { return rolls && i >= partition && !s.isCurrent(labels) }
		running, isRunning := condemned[name]
		delete(condemned, name)
		switch pod := waiting[name]; {
		case isRunning && isDue(running.Labels):
			q.old = append(q.old, running)
			replacements = append(replacements, f.memberOf(set, updated(), start+i))
		case isRunning:
			s.kept++
		case pod != nil && isDue(pod.Labels) && !isOrdered:
			f.releaseWaiting(s, pod)
			q.pods = append(q.pods, f.memberOf(set, updated(), start+i))
		case pod != nil:
			q.pods = append(q.pods, pod)
			if !s.isCurrent(pod.Labels) && i >= partition {
				s.isInDoubt = true
				f.notef("The pod %s waits with an old template, and %s does not replace it until it is ready. Delete it after applying.", name, s.Key)
			}
		case i < partition && s.storedPod != nil:
			q.pods = append(q.pods, f.memberOf(set, s.storedPod, start+i))
			s.isInDoubt = s.isInDoubt || set.Status.CurrentRevision != set.Status.UpdateRevision // It gets a template that was not read.
		default:
			q.pods = append(q.pods, f.memberOf(set, updated(), start+i))
		}
	}

	// The room of the condemned pods is of no use to missing ones that they have to wait for.
	if len(q.pods) == 0 || !isOrdered {
		f.remove(s, slices.SortedFunc(maps.Values(condemned), func(a, b fit.Occupant) int { return cmp.Compare(a.Name, b.Name) }))
	}
	slices.Reverse(q.old)
	slices.Reverse(replacements)
	q.pods = append(q.pods, replacements...)
	if q.isRollout() {
		q.minAvailable = len(q.pods) - f.maxUnavailable(s, set)
	}
	f.sequences = append(f.sequences, q)
}

// maxUnavailable is 1 where the API server drops the field, as it does by default before 1.37.
func (f *forecaster) maxUnavailable(s *subject, set *appsv1.StatefulSet) int {
	stored, _ := s.stored.(*appsv1.StatefulSet)
	isKept := stored != nil && stored.Spec.UpdateStrategy.RollingUpdate != nil && stored.Spec.UpdateStrategy.RollingUpdate.MaxUnavailable != nil
	if !isKept && f.world.traits().IsBefore(37) {
		return 1
	}
	return workload.PaceOf(set, s.wanted).Unavailable
}

// memberOf returns the pod with an ordinal, and creates those of its claims that do not exist.
func (f *forecaster) memberOf(set *appsv1.StatefulSet, prototype *v1.Pod, ordinal int) *v1.Pod {
	pod := f.copyOf(prototype, fmt.Sprint(set.Name, "-", ordinal))
	pod.Labels = labels.Merge(prototype.Labels, labels.Set{appsv1.StatefulSetPodNameLabel: pod.Name, appsv1.PodIndexLabel: strconv.Itoa(ordinal)})
	pod.Spec.Volumes = slices.Clone(prototype.Spec.Volumes)
	for _, claim := range set.Spec.VolumeClaimTemplates {
		name := claim.Name
		claim.Namespace, claim.Name = pod.Namespace, name+"-"+pod.Name
		f.claimFor(pod, &claim)
		source := v1.VolumeSource{PersistentVolumeClaim: &v1.PersistentVolumeClaimVolumeSource{ClaimName: claim.Name}}
		pod.Spec.Volumes = slices.DeleteFunc(pod.Spec.Volumes, func(v v1.Volume) bool { return v.Name == name })
		pod.Spec.Volumes = append(pod.Spec.Volumes, v1.Volume{Name: name, VolumeSource: source})
	}
	return pod
}
