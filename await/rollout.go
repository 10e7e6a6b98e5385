package await

import (
	"cmp"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/clock"

	"github.com/unschedwatch/unschedwatch/explain"
	"github.com/unschedwatch/unschedwatch/internal/kube/catalog"
)

// settleTime is allowed for a controller to act on a change, and for the watches to catch up
// with one another. Without it, the trouble that a change has mended would fail the wait.
const settleTime = 5 * time.Second

type workloadObject interface {
	runtime.Object
	metav1.Object
}

// rollout is what is known of one workload.
type rollout struct {
	namespace string
	workload  explain.Workload
	clock     clock.Clock

	// object and progress stay as they are once the rollout has finished or failed.
	object   workloadObject
	progress progress
	// changed is when the object's generation was first seen.
	changed time.Time

	// details is nil until the pods and ReplicaSets have been read, or could not be.
	details      *details
	pods         podTable
	replicaSets  map[string]*appsv1.ReplicaSet
	events       map[string]*v1.Event
	eventsDenied bool
	// newestPod is when the latest pod was created.
	newestPod time.Time
	// While isBusy, and until busyUntil, room is about to be freed.
	isBusy    bool
	busyUntil time.Time
	// abandoned is the last pod to be deleted while it was unschedulable, as it was before.
	abandoned *tracked
}

type details struct{ setsErr, podsErr error }

func newRollout(namespace string, w explain.Workload, clk clock.Clock) *rollout {
	return &rollout{
		namespace: namespace, workload: w, clock: clk,
		pods: newPodTable(), replicaSets: map[string]*appsv1.ReplicaSet{}, events: map[string]*v1.Event{},
	}
}

func (r *rollout) observe(message catalog.Object, deleted bool) {
	object, ok := message.(workloadObject)
	if !ok || object.GetName() != r.workload.Name || r.progress.phase != underWay {
		return
	}
	isReplaced := r.object != nil && r.object.GetUID() != object.GetUID()
	if !isReplaced {
		if r.object == nil || r.object.GetGeneration() != object.GetGeneration() {
			r.changed = r.clock.Now()
		}
		r.object, r.progress = object, progressOf(object)
	}
	if r.progress.phase == underWay && (deleted || isReplaced || object.GetDeletionTimestamp() != nil) {
		r.progress.phase, r.progress.text = failed, "it was deleted"
	}
}

func (r *rollout) observePod(pod *v1.Pod, deleted bool) {
	if p := r.pods.byName[nameOf(pod)]; p != nil && !p.unschedulable.IsZero() && pod.DeletionTimestamp != nil {
		r.abandoned = new(*p)
	}
	if deleted {
		r.pods.remove(nameOf(pod))
		return
	}
	goal := Ready
	if r.workload.Kind == job {
		goal = Succeeded
	}
	if r.pods.set(pod, goal, r.clock.Now()).slot.workload == r.workload {
		r.newestPod = later(r.newestPod, pod.CreationTimestamp.Time)
	}
}

func (r *rollout) observeReplicaSet(set *appsv1.ReplicaSet, deleted bool) {
	if r.replicaSets[set.Name] = set; deleted || !metav1.IsControlledBy(set, r.object) {
		delete(r.replicaSets, set.Name)
	}
}

func (r *rollout) observeEvent(event *v1.Event, deleted bool) {
	if r.events[event.Name] = event; deleted {
		delete(r.events, event.Name)
	}
}

// judge returns an error if there is no point in waiting for r. A limit of 0 is none.
func (r *rollout) judge(limit time.Duration, quotas *quotas, j *judgement, now time.Time) (WorkloadStatus, error) {
	status := WorkloadStatus{Namespace: r.namespace, Workload: r.workload, Reached: r.progress.phase == finished, Reason: r.progress.text}
	switch {
	case status.Reached:
		return status, nil
	case r.details == nil && r.progress.phase == failed && j.hasPassed(r.changed.Add(settleTime), now):
		return status, ErrImpossible
	case r.details == nil: // A failure comes with its pods, unless they take long to read.
		return status, nil
	}

	owner := r.ownerOfNewPods()
	held := r.heldPods(owner)
	refusal := r.refusal(owner, quotas, now)
	quotas.noteRefusal(refusal)
	r.noteBusy(held, now)
	for _, p := range held {
		status.Pods = append(status.Pods, p.status)
	}
	status.Reason, status.Refused = r.describe(held, refusal), refusal != nil

	unread := cmp.Or(r.details.podsErr, r.details.setsErr)
	switch {
	case r.progress.phase == failed:
		return status, ErrImpossible
	case limit > 0 && unread != nil:
		return status, unread
	case limit == 0, r.isBusy:
		return status, nil
	}
	hasLasted := func(since time.Time) bool {
		return j.hasPassed(later(since.Add(limit), r.busyUntil.Add(limit), r.changed.Add(min(limit, settleTime))), now)
	}
	if refusal != nil && hasLasted(later(refusal.Since, r.newestPod)) {
		return status, refusedError{}
	}
	for _, p := range held {
		since := p.unschedulable
		if r.isOfOldRevision(p.status.Pod) { // Its controller may be about to replace it.
			since = later(since, r.changed)
		}
		if !p.unschedulable.IsZero() && hasLasted(since) {
			return status, ErrUnschedulable
		}
	}
	return status, nil
}

// noteBusy notes whether a pod is on its way to freeing room. On a full cluster, or under a
// tight quota, a rollout goes on a pod at a time while the others wait, and is not stuck.
func (r *rollout) noteBusy(held []*tracked, now time.Time) {
	if r.isBusy {
		r.busyUntil = later(r.busyUntil, now.Add(r.progress.minReady))
	}
	takesRoom := func(pod *v1.Pod) bool { return pod.Spec.NodeName != "" && !hasFinished(pod) }
	isStarting := func(p *tracked) bool { return takesRoom(p.status.Pod) && !isInTrouble(p.status.Pod) }
	isLeaving := func(p *tracked) bool {
		return p.status.Pod.DeletionTimestamp != nil && p.slot.workload == r.workload && takesRoom(p.status.Pod)
	}
	r.isBusy = (r.progress.freesRoom && slices.ContainsFunc(held, isStarting)) || slices.ContainsFunc(r.pods.ordered, isLeaving)
}
