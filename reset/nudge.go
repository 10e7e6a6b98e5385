package reset

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	utilversion "k8s.io/apimachinery/pkg/util/version"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/kubernetes"
	corev1helper "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/klog/v2"

	"github.com/unschedwatch/unschedwatch/conditions"
)

// nudgeInterval is the least time between a loop's nudges, each of which makes
// the scheduler retry many pods.
const nudgeInterval = 10 * time.Second

var errNudgeUnsupported = errors.New("the scheduler does not react to a nudge before Kubernetes 1.33")

// nudge is the state of [Options.Nudge], in real time. Clearing a nomination
// needs no state: plan does that for any pod that has ours.
type nudge struct {
	// wantedSince is the time of the first reset that no nudge has followed, or zero.
	wantedSince time.Time
	// last is when the previous batch was closed, with or without a nudge.
	last time.Time
}

// nudgeHelps reports whether a nudge makes the scheduler retry pod, and pod can
// carry one. Only kube-scheduler is known to react.
func nudgeHelps(pod *v1.Pod) bool {
	c, _ := conditions.Get(pod, v1.PodScheduled)
	return pod.Status.NominatedNodeName == "" &&
		cmp.Or(pod.Spec.SchedulerName, v1.DefaultSchedulerName) == v1.DefaultSchedulerName &&
		(strings.Contains(c.Message, "Insufficient ") || strings.Contains(c.Message, "Too many pods"))
}

// podToNudge returns the pod to nominate now, if any. That is the one of highest
// priority, because the scheduler retries only pods of that priority or lower.
func (e *engine) podToNudge(now time.Time) (best *entry) {
	if e.nudge.wantedSince.IsZero() {
		return nil
	}
	interval := min(nudgeInterval, cmp.Or(e.RestoreAfter, DefaultRestoreAfter)/4)
	var due time.Time
	switch {
	case e.nextToReset() != nil || e.requestsInFlight > 0:
		due = e.nudge.wantedSince.Add(2 * interval) // A long batch must not outlast its first resets.
	case e.mode == looping:
		due = e.nudge.last.Add(interval)
	}
	if wait := time.Until(due); wait > 0 {
		e.pauses.AddAfter(podKey{}, wait)
		return nil
	}
	for en := range e.slots {
		if en.phase == outstanding && en.resetBy == thisRun && nudgeHelps(en.pod) &&
			(best == nil || corev1helper.PodPriority(en.pod) > corev1helper.PodPriority(best.pod)) {
			best = en
		}
	}
	if best == nil {
		e.closeNudge(now)
	}
	return best
}

// closeNudge notes that no nudge is wanted any more. On a fixed set, that lets
// the pods finish that were kept as its possible carriers.
func (e *engine) closeNudge(now time.Time) {
	e.nudge = nudge{last: time.Now()}
	if !e.live {
		e.planAll(now)
	}
}

// nudgeFailed tries again after a routine conflict. Otherwise it leaves the batch
// to its restores, which is no failure of any pod.
func (e *engine) nudgeFailed(en *entry, err error) {
	if en.backoff.isRoutine() && e.mode != stopping {
		e.nudge = nudge{wantedSince: time.Now()}
		return
	}
	en.clearBackoff()
	e.hooks.Add(new(func() { klog.FromContext(e.callerCtx).Info("Giving up on a nudge", "reason", err) }))
}

// serverIgnoresNudges reports whether the cluster is known to be too old.
func serverIgnoresNudges(ctx context.Context, client kubernetes.Interface) bool {
	server := client.Discovery().RESTClient()
	if server == nil { // A fake clientset has none.
		return false
	}
	var info version.Info
	body, err := server.Get().AbsPath("/version").DoRaw(ctx)
	if err != nil || json.Unmarshal(body, &info) != nil {
		return false
	}
	release, err := utilversion.ParseGeneric(info.GitVersion)
	return err == nil && release.LessThan(utilversion.MajorMinor(1, 33))
}
