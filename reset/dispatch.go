package reset

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"time"
)

// stopWorkers are added to [Options.Workers] at a stop, so that neither requests
// that hang nor a slow link keep the restores from fitting into the grace.
const stopWorkers = 32

// dispatch starts requests for as long as the workers, the cap and the pace
// allow: the urgent ones, then a nudge, then resets, oldest first.
func (e *engine) dispatch(now time.Time) {
	workers := e.Workers
	if e.mode == stopping {
		workers += stopWorkers
	}
	for e.requestsInFlight < workers {
		e.skipBeyondCap(now)
		en := e.first(urgent)
		if en == nil {
			en = cmp.Or(e.podToNudge(now), e.nextToReset())
		}
		if en == nil {
			return
		}
		// The pod may have waited long, so it is judged again.
		was := en.phase
		a := e.plan(en, now)
		if was == outstanding { // Only podToNudge picks from this phase.
			a = setNomination
		}
		if en.phase == was && !e.start(en, a, now) {
			e.pauses.AddAfter(podKey{}, e.untilNextToken())
			return
		}
	}
}

func (e *engine) first(p phase) *entry {
	if queue := *e.queues[p]; len(queue) > 0 {
		return queue[0]
	}
	return nil
}

func (e *engine) nextToReset() *entry {
	if e.MaxOutstanding > 0 && e.slots.Len()+e.spentSlots >= e.MaxOutstanding {
		return nil
	}
	return e.first(queued)
}

// skipBeyondCap ends a pass's resets when the cap is full, and no pod that is
// still being worked on could give its slot back.
func (e *engine) skipBeyondCap(now time.Time) {
	for e.mode == passing && e.first(queued) != nil && e.nextToReset() == nil && e.owedResults == len(*e.queues[queued]) {
		en := e.first(queued)
		e.report(en, skipped(en.pod, fmt.Sprintf("the cap of %d outstanding resets is reached", e.MaxOutstanding)))
		e.plan(en, now)
	}
}

// start makes one request towards a: the write, or a read that must precede it.
// It returns false if the pace does not allow that yet.
func (e *engine) start(en *entry, a action, now time.Time) bool {
	if e.DryRun && a != readPod {
		en.dryRunUntil = now
		if a == resetVerdict {
			en.dryRunUntil = now.Add(cmp.Or(e.RestoreAfter, math.MaxInt64))
		}
		e.report(en, Result{Pod: en.pod, Outcome: a.outcome()})
		e.plan(en, now)
		return true
	}
	pod := en.pod
	w := write{action: readPod}
	if !e.mustRead(en, a) {
		if !e.takeToken() {
			return false
		}
		w = newWrite(a, pod, en.record, now)
	}
	e.setPhase(en, inFlight)
	e.requestsInFlight++
	switch a {
	case resetVerdict:
		e.owe(en, a)
		e.slots.Insert(en)
	case setNomination:
		e.closeNudge(now)
	}
	ctx, cancel := context.WithTimeout(e.requestCtx, requestTimeout)
	en.cancel = cancel
	e.goroutines.Go(func() {
		defer cancel()
		r := e.request(ctx, pod, w)
		e.update(func(now time.Time) { e.applyReply(en, r, now) })
	})
	return true
}

// takeToken reports whether the pace allows a write now, and if so counts it.
func (e *engine) takeToken() bool {
	for e.paceDebt > 0 && e.pace.TryAccept() {
		e.paceDebt--
	}
	if e.WriteQPS > 0 && e.mode != stopping && (e.paceDebt > 0 || !e.pace.TryAccept()) {
		return false
	}
	e.lastWrite = time.Now()
	return true
}

// untilNextToken estimates what the limiter does not tell: a token comes at each
// whole interval after the last write.
func (e *engine) untilNextToken() time.Duration {
	interval := time.Duration(min(float64(time.Second)/float64(e.WriteQPS), math.MaxInt64/2))
	return max(interval-time.Since(e.lastWrite)%max(interval, 1), time.Millisecond)
}
