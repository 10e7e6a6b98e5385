package sim

import (
	"cmp"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/kube/catalog"
	"github.com/unschedwatch/unschedwatch/internal/kube/workload"
)

// playDeployment scales the current revision, and rolls out of any other.
func (f *forecaster) playDeployment(s *subject, d *appsv1.Deployment) {
	if d.Spec.Paused {
		f.notef("%s is paused, so its template makes no pods.", s.Key)
		if len(s.running)+len(s.waiting) == 0 {
			s.wanted, s.isInDoubt = 0, true
		}
		s.object, s.isChanged, s.latest.isOnlyOne = cmp.Or(s.stored, s.object), false, true
	}
	stored, _ := s.stored.(*appsv1.Deployment)
	if !d.Spec.Paused && (s.isChanged || stored == nil || lacksReplicaSet(stored)) {
		s.refusal = cmp.Or(s.refusal, f.createObject(s, catalog.ReplicaSets))
	}
	if s.isChanged && stored != nil && lacksReplicaSet(stored) && s.quotaRole == raisesQuota {
		// The one that was refused may be made between the raise and the change of template.
		s.refusal = cmp.Or(s.refusal, f.createObject(s, catalog.ReplicaSets))
	}

	q := &sequence{subject: s}
	var current []fit.Occupant
	for _, o := range crowdedFirst(s.running) {
		if s.isCurrent(o.Labels) {
			current = append(current, o)
		} else {
			q.old = append(q.old, o)
		}
	}
	s.kept = min(len(current), s.wanted)
	f.remove(s, current[:len(current)-s.kept])
	for _, pod := range s.waiting {
		switch {
		case !s.isCurrent(pod.Labels):
			q.oldWaiting = append(q.oldWaiting, pod)
		case s.kept+len(q.pods) < s.wanted:
			q.pods = append(q.pods, pod)
		default:
			f.releaseWaiting(s, pod)
		}
	}
	q.pods = append(q.pods, f.newReplicas(s, s.Name+"-"+s.revision(), s.wanted-s.kept-len(q.pods))...)

	if q.isRollout() && d.Spec.Strategy.Type != appsv1.RecreateDeploymentStrategyType {
		pace := workload.PaceOf(d, s.wanted)
		q.minAvailable = s.wanted - pace.Unavailable - s.kept
		q.leeway = pace.Unavailable + pace.Surge
		q.oldWaiting = append(q.oldWaiting, f.scaleUpOld(s, stored)...)
	}
	f.sequences = append(f.sequences, q)
}

func (f *forecaster) newReplicas(s *subject, prefix string, count int) []*v1.Pod {
	if count <= 0 {
		return nil
	}
	return f.copiesOf(f.prototype(s), prefix, count)
}

// scaleUpOld returns the pods that a Deployment adds to its old revision, as far as they are
// admitted. If the number of replicas changes along with the template, the controller scales first.
func (f *forecaster) scaleUpOld(s *subject, stored *appsv1.Deployment) (added []*v1.Pod) {
	if stored == nil || !s.isChanged || stored.Status.UpdatedReplicas < stored.Status.Replicas {
		return nil
	}
	old := &subject{Key: s.Key, stored: stored, object: stored, latest: s.latest, storedPod: s.storedPod, sample: s.sample}
	for _, pod := range f.newReplicas(old, s.Name+"-old", s.wanted-len(s.running)-len(s.waiting)) {
		if f.create(old, pod) != nil {
			break
		}
		added = append(added, pod)
	}
	return added
}

// lacksReplicaSet reports whether the API server has refused the ReplicaSet of a Deployment's template.
func lacksReplicaSet(d *appsv1.Deployment) bool { return workload.ReplicaSetRefusal(d) != nil }

// crowdedFirst orders pods as a ReplicaSet removes those that are ready: from the nodes that have most of them.
func crowdedFirst(pods []fit.Occupant) []fit.Occupant {
	count := map[string]int{}
	for _, o := range pods {
		count[o.Node]++
	}
	return slices.SortedStableFunc(slices.Values(pods), func(a, b fit.Occupant) int { return count[b.Node] - count[a.Node] })
}
