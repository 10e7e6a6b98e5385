package reset

import (
	"cmp"
	"errors"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/unschedwatch/unschedwatch/internal/base/record"
)

var errNoEffect = errors.New("the API server accepted the write but did not store it; check its admission webhooks")

// applyReply takes in the reply to en's request, and then what the watch has
// brought meanwhile.
func (e *engine) applyReply(en *entry, r reply, now time.Time) {
	e.requestsInFlight--
	e.paceDebt += r.resends
	en.cancel = nil
	e.setPhase(en, idle)
	if r.mayHaveLanded {
		en.unconfirmed = append(en.unconfirmed[max(0, len(en.unconfirmed)-maxTries):], r.write)
	}
	switch {
	case isDeletion(r.err), r.err == nil && r.pod.UID != en.pod.UID:
		en.source = deleted
	case r.err == nil:
		en.pod, en.source = r.pod, fromServer
		if r.write.action != readPod && !r.write.landedOn(r.pod) {
			e.fail(en, r.write.action, errNoEffect)
		}
	default:
		if r.mayHaveLanded || apierrors.IsConflict(r.err) {
			en.source = outdated
		}
		e.fail(en, r.write.action, r.err)
	}
	e.follow(en, now)
	if change := en.deferred; change != nil {
		en.deferred = nil
		en.applyChange(*change)
		e.follow(en, now)
	}
	e.plan(en, now)
}

// follow reads from the latest version of en's pod whether a write of ours has
// landed, and whether a reset has ended or begun.
func (e *engine) follow(en *entry, now time.Time) {
	if i := slices.IndexFunc(en.unconfirmed, func(w write) bool { return w.landedOn(en.pod) }); i >= 0 {
		e.landed(en, en.unconfirmed[i])
	}
	// The guard keeps a write for an earlier version from ever landing.
	en.unconfirmed = slices.DeleteFunc(en.unconfirmed, func(w write) bool { return w.resourceVersion != en.pod.ResourceVersion })

	followed := en.record
	en.record = latestRecord(en.pod, followed)
	isReset := en.source != deleted && isOutstanding(en.pod, en.record)
	if en.resetBy != nobody && (!isReset || !en.record.SameReset(followed)) {
		e.ended(en, followed, now)
	}
	if en.resetBy == nobody && isReset {
		en.resetBy = anotherRun
		en.clearBackoff()
	}
}

func (e *engine) landed(en *entry, w write) {
	en.unconfirmed = nil
	en.clearBackoff()
	switch w.action {
	case resetVerdict:
		en.record, en.resetBy = w.record, thisRun
		en.dropsRecord = !record.Of(en.pod).SameReset(w.record)
		if !en.dropsRecord {
			e.report(en, Result{Pod: en.pod, Outcome: Reset})
		}
		if e.Nudge && e.mode != stopping && nudgeHelps(en.pod) {
			e.nudge.wantedSince = cmp.Or(e.nudge.wantedSince, time.Now())
		}
	case restoreVerdict:
		en.record = w.record
		if !en.dropsRecord {
			e.report(en, Result{Pod: en.pod, Outcome: Restored})
		}
	}
}

func (e *engine) ended(en *entry, followed record.Record, now time.Time) {
	if e.mode == passing && en.resetBy == thisRun {
		e.spentSlots++
	}
	en.resetBy = nobody
	en.clearBackoff()
	end := Ending{Pod: en.pod, Outcome: Gone, After: max(0, now.Sub(followed.ResetAt.Time))}
	if en.source != deleted {
		end.Outcome = howEnded(en.pod, en.record, followed)
	}
	switch {
	case en.dropsRecord:
		e.report(en, failed(en.pod, ErrRecordDropped, 1))
	case e.live:
		e.setResult(en, Result{Pod: en.pod, Outcome: end.Outcome})
		e.hooks.Add(new(func() { e.OnEnd(end) }))
	}
}
