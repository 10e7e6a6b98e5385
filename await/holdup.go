package await

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unschedwatch/unschedwatch/explain"
	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/kube/workload"
)

// ownerOfNewPods returns the workload or, of a Deployment, the ReplicaSet that has its template, or nil.
// Like the controller, it takes the oldest of several.
func (r *rollout) ownerOfNewPods() workloadObject {
	d, isDeployment := r.object.(*appsv1.Deployment)
	if !isDeployment {
		return r.object
	}
	byAge := func(a, b *appsv1.ReplicaSet) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	}
	for _, set := range slices.SortedFunc(maps.Values(r.replicaSets), byAge) {
		if equality.Semantic.DeepEqual(withoutHash(set.Spec.Template), withoutHash(d.Spec.Template)) {
			return set
		}
	}
	return nil
}

func withoutHash(template v1.PodTemplateSpec) v1.PodTemplateSpec {
	template.Labels = maps.Clone(template.Labels)
	delete(template.Labels, appsv1.DefaultDeploymentUniqueLabelKey)
	return template
}

// heldPods returns the pods that the rollout waits for.
func (r *rollout) heldPods(owner workloadObject) (held []*tracked) {
	for _, p := range r.pods.ordered {
		pod := p.status.Pod
		switch {
		case !p.reached.IsZero(), r.pods.isReplaced(p):
		case owner != nil && metav1.IsControlledBy(pod, owner):
			held = append(held, p)
		case owner == nil && p.slot.workload == r.workload && (pod.DeletionTimestamp != nil || r.details.setsErr != nil):
			held = append(held, p) // With the strategy Recreate, the old pods must be gone before there is a new ReplicaSet.
		}
	}
	// A Job that runs out of time deletes its pods, which then no longer show why.
	if gone := r.abandoned; gone != nil && r.workload.Kind == job && r.progress.phase == failed && metav1.IsControlledBy(gone.status.Pod, owner) {
		held = append(slices.DeleteFunc(held, func(p *tracked) bool { return p.key == gone.key }), gone)
		slices.SortFunc(held, func(a, b *tracked) int { return a.key.Compare(b.key) })
	}
	return held
}

// refusal returns why the API server refuses to create the pods of owner, or nil.
func (r *rollout) refusal(owner workloadObject, quotas *quotas, now time.Time) *explain.Group {
	if d, isDeployment := r.object.(*appsv1.Deployment); isDeployment && owner == nil && workload.ReplicaSetRefusal(d) != nil {
		owner = d
	}
	if owner == nil {
		return nil
	}
	var related explain.Related
	if set, isReplicaSet := owner.(*appsv1.ReplicaSet); isReplicaSet {
		owner = withoutOwner(set)
	}
	related.Set(owner)
	quotas.addTo(&related)
	for _, event := range r.events {
		if !event.LastTimestamp.Time.Before(r.newestPod) {
			related.Set(event)
		}
	}
	related.MarkComplete(r.workload.Kind)
	if groups := explain.GroupsIn(fit.New(fit.Options{}), nil, explain.Options{Related: &related, Now: now}); len(groups) > 0 {
		return &groups[0]
	}
	return nil
}

// withoutOwner returns a ReplicaSet that stands for itself, since little is kept of one that is a Deployment's.
func withoutOwner(set *appsv1.ReplicaSet) *appsv1.ReplicaSet {
	set = new(*set)
	set.OwnerReferences = nil
	return set
}

func (r *rollout) isOfOldRevision(pod *v1.Pod) bool {
	switch o := r.object.(type) {
	case *appsv1.StatefulSet:
		return pod.Labels[appsv1.ControllerRevisionHashLabelKey] != o.Status.UpdateRevision
	case *appsv1.DaemonSet:
		return pod.Labels["pod-template-generation"] != o.Annotations[appsv1.DeprecatedTemplateGeneration]
	default:
		return false
	}
}

func (r *rollout) describe(held []*tracked, refusal *explain.Group) string {
	parts := []string{r.progress.text}
	if refusal != nil {
		parts = append(parts, refusal.RootCause.Text)
	}
	if r.progress.keepsOldPods && (refusal != nil || slices.ContainsFunc(held, func(p *tracked) bool { return !p.unschedulable.IsZero() })) {
		parts = append(parts, "no old pod may go first, as maxUnavailable comes to 0")
	}
	for _, p := range held {
		if pod := p.status.Pod; r.workload.Kind == statefulSet && r.isOfOldRevision(pod) && (isInTrouble(pod) || !p.unschedulable.IsZero()) {
			parts = append(parts, pod.Name+" is of an older revision, and may have to be deleted to get the new one")
			break
		}
	}
	const unseen = "a refusal to create its pods would go unseen, without the right to list and watch "
	switch {
	case r.details.podsErr != nil:
		parts = append(parts, fmt.Sprintf("its pods are not known: %v", r.details.podsErr))
	case r.details.setsErr != nil:
		parts = append(parts, unseen+"replicasets")
	case r.eventsDenied:
		parts = append(parts, unseen+"events")
	}
	return strings.Join(parts, "; ")
}
