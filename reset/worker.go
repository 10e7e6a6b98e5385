package reset

import (
	"context"
	"time"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// freeConflicts is how many conflicts in a row are routine. More are failures.
const freeConflicts = 2

func (e *engine) startWorkers() {
	for range e.Workers {
		e.goroutines.Go(func() {
			for {
				en, shutdown := e.work.Get()
				if shutdown {
					return
				}
				e.process(en)
				e.work.Done(en)
			}
		})
	}
}

// process makes at most one request for en.
func (e *engine) process(en *entry) {
	// The pod is judged again after the wait for the pace, which can be long.
	t, a, ok := e.claim(en, false)
	if ok && t == nil && e.limiter.Wait(e.requests) == nil {
		t, a, _ = e.claim(en, true)
	}
	if t == nil {
		return
	}
	done, err := e.step(e.requests, t, a)
	e.update(func(now time.Time) {
		en.target = *t
		switch {
		case err != nil:
			e.fail(en, err, now)
		case done != leave:
			e.hooks.result(Result{Pod: t.pod, Outcome: done.outcome()})
			e.forgive(en)
			en.admitted = false
			if e.DryRun {
				en.rehearsed = en.pod
			}
		case en.admitted && t.deleted:
			e.hooks.result(skipped(t.pod, whyDeleted))
		case en.admitted:
			if d := e.rules.decide(t.pod, now); d.action != resetVerdict {
				e.hooks.result(skipped(t.pod, d.whyNot()))
			}
		}
		e.release(en, now)
	})
}

// claim marks en busy and returns a copy of its target, if it needs a request.
// Unless paced is true, it returns no target, but true, where that is a write.
func (e *engine) claim(en *entry, paced bool) (t *target, a action, needed bool) {
	e.update(func(now time.Time) {
		if en.pod == nil || en.busy || e.requests.Err() != nil {
			return
		}
		a = e.next(en, now).action
		needed = !en.notBefore.After(now) && (en.outdated || a == restoreVerdict || (a == resetVerdict && en.admitted))
		switch {
		case !needed:
			e.plan(en, now)
		case paced || e.mustRead(&en.target, a):
			en.busy, t = true, new(en.target)
		}
	})
	return t, a, needed
}

// release takes in the reply to en's request, and then what the watch has brought.
func (e *engine) release(en *entry, now time.Time) {
	en.busy = false
	e.follow(en, now)
	if change := en.held; change != nil {
		en.held = nil
		en.take(*change)
		e.follow(en, now)
	}
	if e.finishing && en.lastErr != nil && (en.failures >= maxTries || !isTransient(en.lastErr)) {
		if en.followed != nil || en.inDoubt() {
			e.abandoned = append(e.abandoned, failed(en.pod, en.lastErr, en.failures))
		}
		e.forget(en)
	}
	e.plan(en, now)
}

func (e *engine) fail(en *entry, err error, now time.Time) {
	if apierrors.IsConflict(err) && en.conflicts < freeConflicts {
		en.conflicts++
		return
	}
	en.failures, en.lastErr = en.failures+1, err
	e.hooks.result(failed(en.pod, err, en.failures))
	en.notBefore = now.Add(e.requestBackoff.When(en))
	if en.followed == nil {
		en.admitted, en.noResetBefore = false, now.Add(e.resetBackoff.When(en))
	}
}

// lend lets a pass work on pod, and has the engine follow what comes of it.
func (e *engine) lend(ctx context.Context, pod *v1.Pod, a action) Result {
	var en *entry
	t := target{pod: pod}
	e.update(func(time.Time) {
		if found := e.entries[keyOf(pod)]; found != nil && !found.busy {
			en, t, found.busy = found, found.target, true
		}
	})
	if en == nil {
		r := skipped(pod, "the pod has left, or another writer got there first")
		e.hooks.result(r)
		return r
	}
	r := e.attempt(ctx, e.requests, &t, a)
	e.update(func(now time.Time) {
		en.target = t
		e.hooks.result(r)
		e.release(en, now)
	})
	return r
}
