package reset

import (
	"math"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/unschedwatch/unschedwatch/conditions"
	"github.com/unschedwatch/unschedwatch/internal/base/record"
)

const maxCooldownFactor = 12

// action is what is done to a pod. The rules choose among the first three.
type action int

const (
	leave action = iota
	resetVerdict
	restoreVerdict
	readPod
	setNomination
	clearNomination
)

// cleansUp reports whether a deals with an earlier write. It comes before a
// reset of the pod, and does not call that off.
func (a action) cleansUp() bool { return a == readPod || a == clearNomination }

func (a action) outcome() Outcome {
	if a == restoreVerdict {
		return Restored
	}
	return Reset
}

// decision is what to do with one version of a pod at one moment.
type decision struct {
	action action
	// When action is leave, why says so in words, and recheck, if set, is when
	// time alone could change the decision.
	why     string
	recheck time.Time
	// stale is set for a stale verdict, even if a brake holds its reset back.
	stale bool
	// refreshing is set from when a reset is in prospect until it has ended.
	refreshing bool
}

// rules say when a pod is reset and restored. They do no I/O.
type rules struct {
	policy       Policy
	nodes        *NodeTracker  // Set under the nodes policy.
	restoreAfter time.Duration // Zero is never.
	cooldown     time.Duration
	// restoreNow brings every restore forward, for a process about to stop.
	restoreNow bool
}

// decide judges pod by rec, its latest known record.
func (r rules) decide(pod *v1.Pod, rec record.Record, now time.Time) decision {
	state := conditions.StateOf(pod)
	switch {
	case state == conditions.None && pod.Spec.NodeName != "":
		return decision{why: "the pod has been scheduled"}
	case state == conditions.None:
		return decision{why: "the pod is terminating or has finished"}
	case isOutstanding(pod, rec):
		return r.decideRestore(pod, rec, now)
	case state != conditions.Unschedulable:
		return decision{why: "the pod's state is now " + string(state)}
	default:
		return r.decideReset(pod, rec, now)
	}
}

func (r rules) decideRestore(pod *v1.Pod, rec record.Record, now time.Time) decision {
	d := decision{why: "the pod is already reset", refreshing: true}
	if r.restoreAfter == 0 {
		return d
	}
	due := rec.ResetAt.Add(r.restoreAfter)
	misdated := rec.ResetAt.After(now.Add(r.restoreAfter)) // By a writer whose clock is ahead.
	unrecorded := !record.Of(pod).SameReset(rec)           // No successor could restore it.
	if r.restoreNow || misdated || unrecorded || !due.After(now) {
		return decision{action: restoreVerdict, refreshing: true}
	}
	d.recheck = due
	return d
}

func (r rules) decideReset(pod *v1.Pod, rec record.Record, now time.Time) decision {
	const fresh = "the verdict is no longer stale"
	verdict := verdictTime(pod, rec)
	staleAt, ever := r.policy.StaleAt(pod, verdict)
	switch {
	case !ever:
		return decision{why: fresh}
	case staleAt.After(now):
		inProspect := r.nodes != nil && r.nodes.tracker.IsSuspect(pod) && !rec.FromLaterRelease() && !r.cooledDownAt(verdict, rec).After(now)
		return decision{why: fresh, recheck: staleAt, refreshing: inProspect}
	case rec.FromLaterRelease():
		return decision{stale: true, why: "a later release of unschedwatch keeps this pod's record"}
	}
	if until := r.cooledDownAt(verdict, rec); until.After(now) {
		return decision{stale: true, why: "in cooldown until " + until.UTC().Format(time.RFC3339), recheck: until}
	}
	if r.nodes != nil {
		if until := r.nodes.tracker.SettledAt(pod, staleAt); until.After(now) {
			return decision{stale: true, refreshing: true, why: "giving the scheduler time to settle", recheck: until}
		}
	}
	return decision{action: resetVerdict, stale: true, refreshing: true}
}

// cooledDownAt counts from the end of the last reset: its restore, or the scheduler's new verdict.
func (r rules) cooledDownAt(verdict time.Time, rec record.Record) time.Time {
	if !rec.Valid() || r.cooldown == 0 {
		return time.Time{}
	}
	return later(verdict, rec.RestoredAt.Time).Add(cooldownAfter(rec.Count, r.cooldown))
}

// cooldownAfter returns the cooldown that follows a pod's nth reset.
func cooldownAfter(n int, base time.Duration) time.Duration {
	factor := min(time.Duration(1)<<min(n-1, maxCooldownFactor), maxCooldownFactor)
	return min(base, math.MaxInt64/factor) * factor
}

// isOutstanding reports whether pod still shows the reset that rec describes.
// Any other Unknown is someone else's.
func isOutstanding(pod *v1.Pod, rec record.Record) bool {
	c, _ := conditions.Get(pod, v1.PodScheduled)
	return rec.Valid() && c.Status == v1.ConditionUnknown && c.LastTransitionTime.Equal(&rec.ResetAt) &&
		conditions.StateOf(pod) != conditions.None
}

// latestRecord returns pod's record, or known if the annotation has been removed
// or has gone back to an earlier state, as it does with kubectl replace.
func latestRecord(pod *v1.Pod, known record.Record) record.Record {
	stored := record.Of(pod)
	isNews := stored.Count > known.Count || stored.SameReset(known) && stored.Restored()
	if isNews || isOutstanding(pod, stored) && !stored.SameReset(known) || stored.FromLaterRelease() {
		return stored
	}
	return known
}

// howEnded classifies pod, which no longer shows the reset that was followed.
// rec is its latest record.
func howEnded(pod *v1.Pod, rec, followed record.Record) Outcome {
	switch {
	case pod.Spec.NodeName != "":
		return Scheduled
	case conditions.StateOf(pod) == conditions.None:
		return Gone
	case rec.SameReset(followed) && rec.Restored():
		return Restored
	default:
		return Confirmed
	}
}
