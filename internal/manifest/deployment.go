package manifest

import (
	"cmp"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/unschedwatch/unschedwatch/demand"
	"github.com/unschedwatch/unschedwatch/fit"
)

// newRevision stands for the hash of a template that has changed.
const newRevision = "new"

func (f *forecaster) addDeployment(w workload, d *appsv1.Deployment, replicas int) {
	old := crowdedFirst(f.running[w.Key])
	revision, kept := newRevision, 0
	// A rollout that is under way is played again from its start.
	if !f.rollsOut(w) && len(old) > 0 && isRolledOut(f.existing.find(w.Key)) {
		revision, kept = old[0].Labels[appsv1.DefaultDeploymentUniqueLabelKey], min(len(old), replicas)
		old = old[:len(old)-kept]
	}
	pod := w.newPod()
	metav1.SetMetaDataLabel(&pod.ObjectMeta, appsv1.DefaultDeploymentUniqueLabelKey, revision)
	pod.OwnerReferences[0].Kind, pod.OwnerReferences[0].Name = "ReplicaSet", w.Name+"-"+revision
	if !f.admitted(w, pod, replicas-kept) {
		return
	}
	pods := f.copiesOf(pod, w.Name+"-"+revision, replicas-kept)

	// The pods beyond the old ones' number are made at once.
	replacing := min(len(pods), len(old))
	rollout := demand.Rollout{Old: namesOf(old), New: pods[:replacing]}
	if d.Spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType && len(old) > 0 {
		rollout.New = pods
	} else {
		rollout.MinAvailable = replacing - maxUnavailable(d, replicas)
	}
	f.Pods = append(f.Pods, pods[len(rollout.New):]...)
	if len(old) > 0 {
		f.Rollouts = append(f.Rollouts, rollout)
	}
}

// isRolledOut reports whether a stored Deployment has no pod of an earlier template.
func isRolledOut(stored *workload) bool {
	status := stored.object.(*appsv1.Deployment).Status // Its key has that kind.
	return status.UpdatedReplicas >= status.Replicas
}

// maxUnavailable is all that decides whether a rolling update can end. A surge pod that has
// no room waits for an old pod to go, and if none may, for a node.
func maxUnavailable(d *appsv1.Deployment, replicas int) int {
	update, quarter := cmp.Or(d.Spec.Strategy.RollingUpdate, &appsv1.RollingUpdateDeployment{}), intstr.FromString("25%")
	// A value that is no number counts as 0.
	surge, _ := intstr.GetScaledValueFromIntOrPercent(cmp.Or(update.MaxSurge, &quarter), replicas, true)
	unavailable, _ := intstr.GetScaledValueFromIntOrPercent(cmp.Or(update.MaxUnavailable, &quarter), replicas, false)
	if surge == 0 {
		return max(1, unavailable)
	}
	return unavailable
}

// crowdedFirst orders pods as a ReplicaSet removes those that are ready: from the nodes that have most of them.
func crowdedFirst(pods []fit.Occupant) []fit.Occupant {
	count := map[string]int{}
	for _, o := range pods {
		count[o.Node]++
	}
	return slices.SortedStableFunc(slices.Values(pods), func(a, b fit.Occupant) int { return count[b.Node] - count[a.Node] })
}
