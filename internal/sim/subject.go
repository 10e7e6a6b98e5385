package sim

import (
	"cmp"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/kube/catalog"
	"github.com/unschedwatch/unschedwatch/internal/kube/workload"
)

// newRevision stands for the hash of a template that no pod has been made from.
const newRevision = "new"

// subject is a workload that is played.
type subject struct {
	workload.Key
	// stored is its object before the change, and object that after it. Each is nil if its template is not known.
	stored, object catalog.Object
	// running and waiting are the pods that the change leaves it. ranBefore counts those that ran before.
	running   []fit.Occupant
	waiting   []*v1.Pod
	ranBefore int
	// latest is the revision of the stored template. isChanged is set if the change replaces that template.
	latest    revision
	isChanged bool
	// storedPod is what the stored template makes now, and sample a pod that was made from it. Each may be nil.
	storedPod, sample *v1.Pod
	quotaRole         quotaRole
	// avoids has the nodes that its new pods may not use.
	avoids []string

	// wanted is how many pods it wants, and kept how many of those run and need no change.
	wanted, kept int
	// leaving has those of running that its controller deletes, if it gets that far.
	leaving []types.NamespacedName
	// refusal is set if none of its new pods can be made.
	refusal error
	// isInDoubt is set if it may want more than the simulator can tell.
	isInDoubt bool
}

// revision tells the pods of one template from those of others.
type revision struct {
	hash string
	// isOnlyOne is set if all pods count as of it, whatever their hash.
	isOnlyOne bool
}

func (r revision) has(labels map[string]string) bool {
	return r.isOnlyOne || workload.Revision(labels) == r.hash
}

// newSubject takes the object that the change applies, if any.
func (f *forecaster) newSubject(key workload.Key, applied catalog.Object) *subject {
	s := &subject{Key: key, stored: f.world.Stored(key), quotaRole: f.quotaRoles[key]}
	s.object = cmp.Or(applied, s.stored)
	s.running = slices.DeleteFunc(slices.Clone(f.world.Occupants(key)), func(o fit.Occupant) bool {
		if o.Nominated || o.Terminating {
			f.removeAtOnce(o)
		}
		return o.Nominated || o.Terminating
	})
	s.waiting = slices.Clone(f.world.waiting[key])
	s.ranBefore = len(s.running)
	s.latest = latestRevision(s.stored, s.running, s.waiting)
	s.isChanged = slices.Contains(f.change.Restarted, key) || (applied != nil && key.CanRollOut() && f.changesTemplate(s))
	s.wanted = f.wantedOf(s)
	if f.change.RaisesQuotas {
		s.quotaRole = raisesQuota
	}
	if s.stored != nil {
		s.storedPod = newPod(key, s.stored, s.latest.hash)
		_ = f.world.server().AdmitPod(s.storedPod) // One that would be refused still shows what admission adds.
		if i := slices.IndexFunc(s.waiting, func(pod *v1.Pod) bool { return s.latest.has(pod.Labels) }); i >= 0 {
			s.sample = s.waiting[i]
		} else if i := slices.IndexFunc(s.running, func(o fit.Occupant) bool { return s.latest.has(o.Labels) }); i >= 0 {
			s.sample = sampleFrom(s.running[i], &workload.Template(s.stored).Spec)
		}
	}
	f.dropGonePods(s)
	return s
}

func (f *forecaster) dropGonePods(s *subject) {
	if len(f.gone) == 0 {
		return
	}
	s.running = slices.DeleteFunc(s.running, func(o fit.Occupant) bool {
		if slices.Contains(f.change.Evicted, o.NamespacedName) {
			s.avoids = append(s.avoids, o.Node)
		}
		if f.gone.Has(o.NamespacedName) {
			f.release(s, o.Labels, o.Requests)
		}
		return f.gone.Has(o.NamespacedName)
	})
	s.waiting = slices.DeleteFunc(s.waiting, func(pod *v1.Pod) bool {
		if f.gone.Has(nameOf(pod)) {
			f.releaseWaiting(s, pod)
		}
		return f.gone.Has(nameOf(pod))
	})
}

// isCurrent reports whether a pod with these labels is of the template that the subject has after the change.
func (s *subject) isCurrent(labels map[string]string) bool {
	return !s.isChanged && s.latest.has(labels)
}

// revision returns the hash for its new pods.
func (s *subject) revision() string {
	if s.isChanged {
		return newRevision
	}
	return cmp.Or(s.latest.hash, newRevision)
}

// wantedOf returns how many pods s has at a time. A DaemonSet's controller counts them itself.
func (f *forecaster) wantedOf(s *subject) int {
	if replicas, isScaled := f.change.Scaled[s.Key]; isScaled {
		return replicas
	}
	switch object := s.object.(type) {
	case nil:
		return len(s.running) + len(s.waiting)
	case *v1.Pod:
		return 1
	case *appsv1.DaemonSet:
		return 0
	case *batchv1.CronJob:
		if ptr.Deref(object.Spec.Suspend, false) {
			return 0
		}
		return workload.PodsOfJob(&batchv1.Job{Spec: object.Spec.JobTemplate.Spec})
	case *batchv1.Job:
		job := batchv1.Job{Spec: object.Spec}
		if stored, exists := s.stored.(*batchv1.Job); exists && !isHook(object) {
			job.Status = stored.Status
		}
		return workload.PodsOfJob(&job)
	}
	// Where none is stated, applying leaves the number as it is.
	present := int32(max(1, len(s.running)))
	if s.stored != nil {
		present = ptr.Deref(*workload.Replicas(s.stored), 1)
	}
	replicas := ptr.Deref(*workload.Replicas(s.object), present)
	if replicas <= 0 { // An autoscaler leaves that alone.
		return 0
	}
	return int(max(replicas, f.minReplicas(s.Key)))
}

// isHook reports whether Helm makes a Job afresh for each release.
func isHook(job *batchv1.Job) bool { return metav1.HasAnnotation(job.ObjectMeta, "helm.sh/hook") }

// minReplicas returns the floor that a HorizontalPodAutoscaler of the change gives a workload, or 0.
func (f *forecaster) minReplicas(key workload.Key) (floor int32) {
	for _, object := range f.change.Applied {
		scaler, isScaler := object.(*autoscalingv2.HorizontalPodAutoscaler)
		if isScaler && key == (workload.Key{Kind: scaler.Spec.ScaleTargetRef.Kind, Namespace: scaler.Namespace, Name: scaler.Spec.ScaleTargetRef.Name}) {
			floor = max(floor, ptr.Deref(scaler.Spec.MinReplicas, 1))
		}
	}
	return floor
}
