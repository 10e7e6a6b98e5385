package reset

import (
	"time"

	"github.com/unschedwatch/unschedwatch/internal/podset"
	"github.com/unschedwatch/unschedwatch/internal/record"
)

// The methods in this file need the engine's lock.

// follow notes the end of en's outstanding reset, and the start of a new one.
func (e *engine) follow(en *entry, now time.Time) {
	rec := record.Of(en.pod)
	outstanding := !en.deleted && isOutstanding(en.pod, rec)
	if was := en.followed; was != nil && (!outstanding || !rec.SameReset(*was)) {
		end := Ending{Pod: en.pod, Outcome: Gone, After: max(0, now.Sub(was.ResetAt.Time))}
		if !en.deleted {
			end.Outcome = howEnded(en.pod, *was)
		}
		e.hooks.end(end)
		en.followed = nil
		e.forgive(en)
	}
	if outstanding && en.followed == nil {
		en.followed = new(rec)
		e.forgive(en) // A restore does not wait out the backoff of a reset.
	}
}

// next is the rules' decision, less what this engine will not do.
func (e *engine) next(en *entry, now time.Time) decision {
	if en.deleted || en.rehearsed == en.pod || (en.followed == nil && (!e.resetting || en.left)) {
		return decision{}
	}
	d := e.rules.decide(en.pod, now)
	if d.action == resetVerdict && en.noResetBefore.After(now) {
		return decision{recheck: en.noResetBefore}
	}
	return d
}

// plan arranges for whatever en needs next.
func (e *engine) plan(en *entry, now time.Time) {
	if en.pod == nil || en.busy {
		return
	}
	if e.isDoneWith(en) {
		e.forget(en)
		return
	}
	d := e.next(en, now)
	backingOff := en.notBefore.After(now)
	wantsReset := d.action == resetVerdict && !backingOff
	en.admitted = en.admitted && (wantsReset || en.outdated)
	e.setSlot(en, en.admitted || en.followed != nil || en.inDoubt())
	e.setPlace(en, wantsReset && !en.admitted && !en.outdated)

	switch {
	case backingOff:
		e.timers.AddAfter(en, en.notBefore.Sub(now))
	case en.outdated, d.action == restoreVerdict, en.admitted:
		en.urgent.Store(en.outdated || d.action == restoreVerdict)
		e.work.Add(en)
	case !d.recheck.IsZero():
		e.timers.AddAfter(en, d.recheck.Sub(now))
	}
}

func (e *engine) isDoneWith(en *entry) bool {
	switch {
	case e.finishing && e.DryRun, e.rules.restoreNow && e.RestoreAfter == 0:
		return true
	case en.followed != nil || en.inDoubt():
		return false
	default:
		// Even a pod known to be bound or deleted stays until the cache has
		// caught up, or its older versions would be taken for news.
		return e.finishing || en.left
	}
}

func (e *engine) setSlot(en *entry, held bool) {
	switch {
	case held && !en.slot:
		e.slots++
	case !held && en.slot:
		e.slots--
	}
	en.slot = held
}

func (e *engine) setPlace(en *entry, inLine bool) {
	var place podset.Key
	if inLine {
		place = podset.KeyOf(en.pod, verdictTime(en.pod))
	}
	if en.place != nil && *en.place != place {
		e.line.Delete(en)
		en.place = nil
	}
	if inLine && en.place == nil {
		en.place = new(place)
		e.line.Insert(en)
	}
}

// forgive clears en's failures and backoff.
func (e *engine) forgive(en *entry) {
	en.conflicts, en.failures, en.lastErr = 0, 0, nil
	en.notBefore, en.noResetBefore = time.Time{}, time.Time{}
	e.resetBackoff.Forget(en)
	e.requestBackoff.Forget(en)
}

// forget drops en. A queue may still hold it, so it lets go of the pod.
func (e *engine) forget(en *entry) {
	e.setSlot(en, false)
	e.setPlace(en, false)
	e.forgive(en)
	delete(e.entries, keyOf(en.pod))
	en.target, en.rehearsed = target{}, nil
}
