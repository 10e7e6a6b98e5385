package reset

import (
	"cmp"
	"time"

	"github.com/unschedwatch/unschedwatch/internal/base/record"
)

func (e *engine) planAll(now time.Time) {
	for _, en := range e.entries {
		e.plan(en, now)
	}
}

// plan puts en in the phase for what it needs next, and returns that action.
func (e *engine) plan(en *entry, now time.Time) action {
	if e.mode == loading || en.phase == inFlight {
		return leave
	}
	d := e.next(en, now)
	if en.owed != leave && en.owed != d.action && !d.action.cleansUp() && !en.dropsRecord {
		e.report(en, skipped(en.pod, cmp.Or(d.why, whyOvertaken)))
	}
	pause := time.Until(en.backoff.endFor(d.action))

	switch {
	case d.action == leave && !e.isKept(en):
		e.setPhase(en, finished)
	case d.action == leave && en.resetBy != nobody:
		e.setPhase(en, outstanding)
	case d.action == leave:
		e.setPhase(en, idle)
	case e.givesUp(en, d.action):
		e.report(en, failed(en.pod, en.backoff.err, en.backoff.failures))
		e.setPhase(en, finished)
	case pause > 0:
		e.setPhase(en, backingOff)
		e.pauses.AddAfter(keyOf(en.pod), pause)
	case d.action == resetVerdict:
		e.setPhase(en, queued)
	default:
		e.setPhase(en, urgent)
	}
	if !d.recheck.IsZero() {
		e.deadlines.AddAfter(keyOf(en.pod), d.recheck.Sub(now))
	}
	if e.holdsSlot(en, now) {
		e.slots.Insert(en)
	} else {
		e.slots.Delete(en)
	}
	return d.action
}

// next is the rules' decision, with what this run owes the pod put first, and
// what its mode does not allow taken out.
func (e *engine) next(en *entry, now time.Time) decision {
	d := e.rules.decide(en.pod, en.record, now)
	nudged := record.IsNudged(en.pod) && !e.DryRun
	switch {
	case en.source == deleted:
		return decision{why: "the pod has been deleted"}
	case en.inDoubt(), en.source == outdated && (en.resetBy != nobody || nudged):
		return decision{action: readPod}
	case en.dropsRecord && en.resetBy != nobody:
		return decision{action: restoreVerdict}
	case en.dryRunUntil.After(now) && e.RestoreAfter > 0:
		return decision{recheck: en.dryRunUntil}
	case !en.dryRunUntil.IsZero():
		return decision{}
	case d.action == restoreVerdict && (e.live || e.mode == passing && en.owed == restoreVerdict):
		return d
	case nudged:
		return decision{action: clearNomination, recheck: d.recheck}
	case d.action == leave:
		return d
	case e.mode == stopping:
		return decision{why: whyInterrupted}
	case en.departed:
		return decision{why: "the pod no longer waits, or is no longer selected"}
	case d.action == resetVerdict && !en.dropsRecord && (e.mode == looping || en.owed == resetVerdict):
		return d
	default:
		return decision{}
	}
}

// isKept reports whether the engine stays with a pod that needs nothing now.
func (e *engine) isKept(en *entry) bool {
	switch {
	case en.resetBy == thisRun && !e.nudge.wantedSince.IsZero() && !e.live:
		return true // It may yet carry the nudge.
	case e.mode == looping && !en.departed:
		// That includes a pod known to be bound or deleted, whose older versions
		// the lister may still bring.
		return true
	case !e.live || e.DryRun || en.resetBy == nobody:
		return false
	default: // Its reset will end, by our restore or by an answer that we will see.
		return e.RestoreAfter > 0 || e.mode == passing && !en.departed
	}
}

func (e *engine) holdsSlot(en *entry, now time.Time) bool {
	switch {
	case en.phase == finished && e.mode == looping:
		return false
	case !en.dryRunUntil.IsZero():
		return en.dryRunUntil.After(now)
	case en.phase == backingOff && e.mode == passing && en.owed == resetVerdict:
		return true // A pass retries briefly, so the pod keeps its turn.
	default:
		return en.resetBy != nobody || en.inDoubt()
	}
}

// setPhase also moves en between the queues.
func (e *engine) setPhase(en *entry, to phase) {
	place := en.byAge()
	if en.phase == to && en.place == place {
		return
	}
	if queue := e.queues[en.phase]; queue != nil {
		queue.Delete(en)
	}
	en.phase, en.place = to, place
	if queue := e.queues[to]; queue != nil {
		queue.Insert(en)
	}
	if to == finished {
		delete(e.entries, keyOf(en.pod))
	}
}
