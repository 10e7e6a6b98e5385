package sim

import (
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/kube/catalog"
	"github.com/unschedwatch/unschedwatch/internal/kube/workload"
)

// WaitingOfOldRevisions returns the waiting pods of a workload that were made from an earlier
// template than the one that it has now. It returns none if the workload was not read.
func (w *World) WaitingOfOldRevisions(key workload.Key) []*v1.Pod {
	stored := w.Stored(key)
	if stored == nil || !key.CanRollOut() {
		return nil
	}
	latest := latestRevision(stored, w.Occupants(key), w.waiting[key])
	return slices.DeleteFunc(slices.Clone(w.waiting[key]), func(pod *v1.Pod) bool { return latest.has(pod.Labels) })
}

// latestRevision goes by a workload's status, since its ReplicaSets and ControllerRevisions are not read.
func latestRevision(stored catalog.Object, running []fit.Occupant, waiting []*v1.Pod) revision {
	labels := make([]map[string]string, 0, len(waiting)+len(running)) // Those that wait come first, as the likeliest to be new.
	for _, pod := range waiting {
		labels = append(labels, pod.Labels)
	}
	for _, o := range running {
		labels = append(labels, o.Labels)
	}
	if slices.ContainsFunc(labels, func(l map[string]string) bool { return workload.Revision(l) == newRevision }) {
		return revision{hash: newRevision} // The world is the end of an earlier forecast.
	}
	switch o := stored.(type) {
	case *appsv1.Deployment:
		if hash := hashInProgress(o); hash != "" {
			return revision{hash: hash}
		}
		return revisionByCount(labels, o.Status.UpdatedReplicas, o.Status.Replicas)
	case *appsv1.StatefulSet:
		if o.Status.UpdateRevision != "" {
			return revision{hash: o.Status.UpdateRevision}
		}
	case *appsv1.DaemonSet:
		generation := o.Annotations[appsv1.DeprecatedTemplateGeneration]
		if i := slices.IndexFunc(labels, func(l map[string]string) bool { return generation != "" && l["pod-template-generation"] == generation }); i >= 0 {
			return revision{hash: workload.Revision(labels[i])}
		}
		return revisionByCount(labels, o.Status.UpdatedNumberScheduled, o.Status.CurrentNumberScheduled)
	}
	return revisionByCount(labels, 0, 0)
}

// hashInProgress returns that of the ReplicaSet which a Deployment's condition names, or "".
func hashInProgress(d *appsv1.Deployment) string {
	for _, c := range d.Status.Conditions {
		if _, rest, isNamed := strings.Cut(c.Message, `"`+d.Name+"-"); isNamed && c.Type == appsv1.DeploymentProgressing {
			hash, _, _ := strings.Cut(rest, `"`)
			return hash
		}
	}
	return ""
}

// revisionByCount returns the revision of which there are as many pods as a status says are up to date.
func revisionByCount(labels []map[string]string, updated, all int32) revision {
	if len(labels) == 0 {
		return revision{isOnlyOne: true}
	}
	if updated >= all {
		return revision{hash: workload.Revision(labels[0]), isOnlyOne: true}
	}
	counts := map[string]int32{}
	for _, l := range labels {
		counts[workload.Revision(l)]++
	}
	for _, l := range labels {
		if hash := workload.Revision(l); counts[hash] == updated {
			return revision{hash: hash}
		}
	}
	return revision{hash: newRevision}
}
