package reset

import (
	"cmp"
	"context"
	"errors"
)

// Why a pod is skipped, where the rules do not say.
const (
	whyInterrupted = "interrupted"
	whyOvertaken   = "another writer got there first"
)

// owe promises en a result for a, and gives it its place among the results.
func (e *engine) owe(en *entry, a action) {
	e.setResult(en, Result{})
	en.owed = a
	e.owedResults++
}

// report settles what was done to en, and tells [Options.OnResult].
func (e *engine) report(en *entry, r Result) {
	e.setResult(en, r)
	e.hooks.Add(new(func() { e.OnResult(r) }))
}

// setResult keeps the last word on en. A loop keeps none until it stops.
func (e *engine) setResult(en *entry, r Result) {
	if en.owed != leave {
		en.owed = leave
		e.owedResults--
	}
	if e.mode == looping {
		return
	}
	if en.result == nil {
		en.result = &Result{}
		e.results = append(e.results, en.result)
	}
	*en.result = r
}

// finalResults also accounts for the work that the grace or a halt has cut off.
func (e *engine) finalResults() (results []Result, err error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	cause := context.Cause(e.requestCtx)
	for _, en := range e.entries {
		if en.inDoubt() || errors.Is(cause, errOutOfTime) {
			e.setResult(en, failed(en.pod, errors.Join(cause, en.backoff.err), en.backoff.failures))
		} else if en.owed != leave {
			e.setResult(en, skipped(en.pod, whyInterrupted))
		}
	}
	for _, r := range e.results {
		results = append(results, *r)
		if r.Detail == whyInterrupted {
			err = cmp.Or(e.callerCtx.Err(), cause)
		}
	}
	return results, errors.Join(failure(results), err)
}
