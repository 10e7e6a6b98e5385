package manifest

import (
	"cmp"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/unschedwatch/unschedwatch/demand"
	"github.com/unschedwatch/unschedwatch/fit"
)

// newRevision stands for the hash of a template that has changed.
const newRevision = "new"

func (f *forecaster) addDeployment(w workload, d *appsv1.Deployment, replicas int) {
	old, stored := crowdedFirst(f.running[w.Key]), f.stored(w.Key)
	if d.Spec.Paused {
		f.notef("%s is paused, so its template makes no pods.", w)
	}
	switch {
	case len(old) == 0 && d.Spec.Paused:
	case len(old) == 0:
		f.Pods = append(f.Pods, f.replicasOfRevision(w, newRevision, replicas)...)
	case d.Spec.Paused || (!f.rollsOut(w) && isRolledOut(stored)): // A rollout that is under way is played again from its start.
		kept := min(len(old), replicas)
		f.Pods = append(f.Pods, f.replicasOfRevision(*cmp.Or(stored, &w), revisionOf(old[0]), replicas-kept)...)
		f.remove(old[:len(old)-kept])
	case d.Spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType:
		f.replace(demand.Rollout{Old: namesOf(old), New: f.replicasOfRevision(w, newRevision, replicas)})
	default:
		placed, waiting := f.scaleUpOld(w, old, replicas)
		f.replace(demand.Rollout{
			Old: append(placed, namesOf(old)...), OldWaiting: waiting,
			New: f.replicasOfRevision(w, newRevision, replicas), MinAvailable: replicas - maxUnavailable(d, replicas),
		})
	}
}

// replicasOfRevision returns none if they would be refused.
func (f *forecaster) replicasOfRevision(w workload, revision string, count int) []*v1.Pod {
	pod := w.newReplica(revision)
	if !f.admitted(w, pod, count) {
		return nil
	}
	return f.copiesOf(pod, w.Name+"-"+revision, count)
}

func (w workload) newReplica(revision string) *v1.Pod {
	pod := w.newPod()
	metav1.SetMetaDataLabel(&pod.ObjectMeta, appsv1.DefaultDeploymentUniqueLabelKey, revision)
	pod.OwnerReferences[0].Kind, pod.OwnerReferences[0].Name = "ReplicaSet", w.Name+"-"+revision
	return pod
}

func revisionOf(o fit.Occupant) string { return o.Labels[appsv1.DefaultDeploymentUniqueLabelKey] }

// scaleUpOld places what it can of the pods that a Deployment adds to its old revision, and returns the
// rest as waiting. If the number of replicas changes along with the template, the controller scales first.
func (f *forecaster) scaleUpOld(w workload, old []fit.Occupant, replicas int) (placed []types.NamespacedName, waiting []*v1.Pod) {
	stored := f.stored(w.Key)
	if stored == nil || !isRolledOut(stored) || replicas <= len(old) {
		return nil, slices.DeleteFunc(slices.Clone(f.waiting[w.Key]), func(pod *v1.Pod) bool {
			return !slices.ContainsFunc(old, func(o fit.Occupant) bool { return revisionOf(o) == pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey] })
		})
	}
	pod := stored.newReplica(revisionOf(old[0]))
	if f.admit(pod) != nil {
		return nil, nil
	}
	var nodes []string
	for _, node := range f.Cluster.Nodes() {
		nodes = append(nodes, node.Name)
	}
	extras := f.copiesOf(pod, pod.OwnerReferences[0].Name, replicas-len(old))
	for _, extra := range extras {
		i := f.Cluster.FirstFit(extra, nodes)
		if i < 0 || f.Cluster.Place(extra, nodes[i]) != nil {
			break
		}
		placed = append(placed, types.NamespacedName{Namespace: extra.Namespace, Name: extra.Name})
	}
	return placed, extras[len(placed):]
}

// isRolledOut reports whether a stored Deployment has no pod of an earlier template.
func isRolledOut(stored *workload) bool {
	status := stored.object.(*appsv1.Deployment).Status // Its key has that kind.
	return status.UpdatedReplicas >= status.Replicas
}

func checkRollingUpdate(d *appsv1.Deployment) error {
	if update := d.Spec.Strategy.RollingUpdate; update != nil {
		for _, value := range []*intstr.IntOrString{update.MaxSurge, update.MaxUnavailable} {
			if n, err := intstr.GetScaledValueFromIntOrPercent(value, 100, true); value != nil && (err != nil || n < 0) {
				return fmt.Errorf("its rolling update has %q, where a number or a percentage belongs", value)
			}
		}
	}
	return nil
}

// maxUnavailable is all that decides whether a rolling update can end. A surge pod that has
// no room waits for an old pod to go, and if none may, for a node.
func maxUnavailable(d *appsv1.Deployment, replicas int) int {
	update, quarter := cmp.Or(d.Spec.Strategy.RollingUpdate, &appsv1.RollingUpdateDeployment{}), intstr.FromString("25%")
	// Both values were checked when the Deployment was added.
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
