package reset

import (
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/unschedwatch/unschedwatch/internal/base/record"
)

const (
	// maxTries bounds the failed requests for one pod, where they are bounded.
	maxTries = 5
	// freeConflicts is how many conflicts in a row are routine. More are failures.
	freeConflicts = 2
	// firstBackoff is the pause after a first failure. It then doubles.
	firstBackoff = 100 * time.Millisecond
	// maxResetBackoff is long, because a reset can wait.
	maxResetBackoff = 15 * time.Minute
)

// backoff is a pod's failures in a row, and the pause that follows the last.
type backoff struct {
	failures int
	// action and err are those of the last failure.
	action action
	err    error
	// The pause is short for a read or a restore, so that a verdict comes back
	// soon after an outage. The cap on outstanding resets bounds that cost.
	end, endForReset time.Time
}

func (b backoff) endFor(a action) time.Time {
	switch {
	case a == resetVerdict:
		return later(b.end, b.endForReset)
	case a == restoreVerdict && b.action == clearNomination:
		return time.Time{} // A nudge that will not clear must not delay the restore.
	default:
		return b.end
	}
}

// isRoutine reports whether the last failure calls for a read at once, and no report.
func (b backoff) isRoutine() bool { return apierrors.IsConflict(b.err) && b.failures <= freeConflicts }

func (en *entry) clearBackoff() { en.backoff = backoff{} }

// fail notes that a request for en has failed.
func (e *engine) fail(en *entry, a action, err error) {
	b := &en.backoff
	b.failures++
	b.action, b.err = a, err
	if a == setNomination {
		e.nudgeFailed(en, err)
	}
	if a == setNomination || b.isRoutine() {
		return
	}
	pause, longest := firstBackoff<<min(b.failures-1, 20), time.Second
	if e.mode != stopping {
		longest = min(max(e.RestoreAfter/2, time.Second), 30*time.Second)
	}
	b.end = time.Now().Add(min(pause, longest))
	if e.mode == looping && a == resetVerdict {
		b.endForReset = time.Now().Add(min(max(pause, e.retryPace.When(podKey{})), maxResetBackoff))
		e.retryPace.Forget(podKey{}) // Only its limit over all pods is wanted.
	}
	// A pass reports a reset once, when it is through with it.
	if e.retriesUntilStopped(en) && (e.mode == looping || a != resetVerdict) && e.requestCtx.Err() == nil {
		r := failed(en.pod, err, b.failures)
		e.hooks.Add(new(func() { e.OnResult(r) }))
	}
}

// retriesUntilStopped reports whether no number of failures makes the engine
// give up on en. On a live set it never gives up on undoing a write that it made
// or may have made, even if refused: a server that has just restarted answers 403.
func (e *engine) retriesUntilStopped(en *entry) bool {
	switch {
	case e.mode == looping:
		return true
	case en.resetBy == thisRun, en.inDoubt(), record.IsNudged(en.pod) && !e.nudge.last.IsZero():
		return e.live
	default: // Undoing another process's write outlasts an outage, but not a refusal.
		return e.live && en.owed != resetVerdict && isTransient(en.backoff.err)
	}
}

// givesUp reports whether en has failed too often for a to be tried.
func (e *engine) givesUp(en *entry, a action) bool {
	if en.backoff.err == nil || e.retriesUntilStopped(en) {
		return false
	}
	tries := 1
	if isTransient(en.backoff.err) {
		tries = maxTries
	}
	if a == readPod {
		tries++ // Only a read can tell whether the last try landed.
	}
	return en.backoff.failures >= tries
}

// isTransient reports whether trying again soon could cure err.
func isTransient(err error) bool {
	return !isRefusal(err) || apierrors.IsConflict(err) || apierrors.IsTooManyRequests(err)
}
