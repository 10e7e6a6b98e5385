package await

import (
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/unschedwatch/unschedwatch/conditions"
	"github.com/unschedwatch/unschedwatch/explain"
	"github.com/unschedwatch/unschedwatch/internal/kube/podset"
)

// clockSkew allows for a node's clock being ahead of the API server's.
const clockSkew = 5 * time.Second

// podTable keeps pods in the order of their names, so that a change sorts nothing.
type podTable struct {
	byName  map[types.NamespacedName]*tracked
	ordered podset.Ordered[*tracked]
	// newest has the time at which the latest pod of each slot was created.
	newest map[slot]time.Time
}

// slot is shared by the pods that can replace one another. A pod with no controller has the zero slot.
type slot struct {
	namespace string
	workload  explain.Workload
	// index is that of an Indexed Job.
	index string
}

// tracked is a pod, with what one version of it cannot show. All that takes
// parsing is kept too, so that a change costs one pod's parsing.
type tracked struct {
	// status has no Pod for a named pod that does not exist yet. Its Reached is not set.
	status  Status
	key     podset.Key
	slot    slot
	deleted bool
	// reached is when the pod got to the stage, or zero while it is not there.
	reached time.Time
	// unschedulable is when the pod became so, or zero while it is not.
	unschedulable time.Time
	// ungated is when a gate was seen to be lifted. The condition keeps the
	// gate's time, which is not time spent unschedulable.
	ungated time.Time
}

func (p *tracked) SortKey() podset.Key { return p.key }

func newPodTable() podTable {
	return podTable{byName: map[types.NamespacedName]*tracked{}, newest: map[slot]time.Time{}}
}

func nameOf(pod *v1.Pod) types.NamespacedName {
	return types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name}
}

// expect adds a pod that does not exist yet.
func (t *podTable) expect(name types.NamespacedName) *tracked {
	p := &tracked{
		status: Status{Namespace: name.Namespace, Name: name.Name, Reason: "does not exist yet"},
		key:    podset.KeyOf(&v1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: name.Namespace, Name: name.Name}}, time.Time{}),
	}
	t.byName[name] = p
	t.ordered.Insert(p)
	return p
}

func (t *podTable) remove(name types.NamespacedName) {
	if p := t.byName[name]; p != nil {
		delete(t.byName, name)
		t.ordered.Delete(p)
	}
}

// set takes in a version of a pod. It forgets an earlier pod of the same name.
func (t *podTable) set(pod *v1.Pod, goal Stage, now time.Time) *tracked {
	p := t.byName[nameOf(pod)]
	if p == nil || p.isOtherThan(pod) {
		t.remove(nameOf(pod))
		p = t.expect(nameOf(pod))
	}
	p.update(pod, goal, now)
	if p.slot != (slot{}) {
		t.newest[p.slot] = later(t.newest[p.slot], pod.CreationTimestamp.Time)
	}
	return p
}

// isReplaced reports whether p has failed, and its controller has made another pod since.
func (t *podTable) isReplaced(p *tracked) bool {
	pod := p.status.Pod
	if pod == nil || pod.Status.Phase != v1.PodFailed {
		return false
	}
	newest := t.newest[p.slot]
	return newest.After(pod.CreationTimestamp.Time) && !newest.Before(failedAt(pod).Add(-clockSkew))
}

// failedAt returns the time of the last thing that is known to have happened to a failed pod.
func failedAt(pod *v1.Pod) (at time.Time) {
	for _, c := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if c.State.Terminated != nil {
			at = later(at, c.State.Terminated.FinishedAt.Time)
		}
	}
	if !at.IsZero() {
		return at
	}
	ready, _ := conditions.Get(pod, v1.PodReady)
	return ready.LastTransitionTime.Time
}

func (p *tracked) isOtherThan(pod *v1.Pod) bool {
	return p.status.Pod != nil && p.status.Pod.UID != pod.UID
}

func (p *tracked) update(pod *v1.Pod, goal Stage, now time.Time) {
	before, state := p.status.Pod, conditions.StateOf(pod)
	p.status.Pod, p.status.Stage, p.status.Reason = pod, furthest(pod), holdUp(pod)
	if p.slot = (slot{}); metav1.GetControllerOfNoCopy(pod) != nil {
		p.slot = slot{pod.Namespace, explain.WorkloadOf(pod), pod.Annotations[batchv1.JobCompletionIndexAnnotation]}
	}
	if conditions.StateOf(before) == conditions.Gated && state != conditions.Gated {
		p.ungated = now
	}
	if p.unschedulable = (time.Time{}); state.IsDemand() {
		p.unschedulable = later(conditions.Since(pod), p.ungated, time.Unix(0, 0))
	}
	ready, _ := conditions.Get(pod, v1.PodReady)
	wasReady, _ := conditions.Get(before, v1.PodReady)
	switch {
	case goal == Started && !p.reached.IsZero(): // An eviction can erase the signs that it had.
	case !goal.reachedBy(pod):
		p.reached = time.Time{}
	case before == nil && !ready.LastTransitionTime.IsZero() && ready.LastTransitionTime.Time.Before(now):
		p.reached = ready.LastTransitionTime.Time
	case p.reached.IsZero(), !ready.LastTransitionTime.Equal(&wasReady.LastTransitionTime):
		p.reached = now
	}
}

func later(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }
