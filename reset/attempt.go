package reset

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	whyInterrupted = "interrupted"
	whyDeleted     = "the pod has been deleted"
)

// attempt is a pass's work on one pod: it does a to t if that is still called
// for, and retries transient errors. No write starts once ctx has ended.
// Requests are made with their own, longer, context.
func (w *writer) attempt(ctx, requests context.Context, t *target, a action) Result {
	backoff := wait.Backoff{Duration: firstBackoff, Factor: 2, Jitter: 0.1, Steps: maxTries}
	var lastErr error
	for failures := 0; ; {
		// An outdated pod is read even after the last try or an interruption,
		// because only that can tell whether a write landed.
		if !t.outdated {
			switch d := w.rules.decide(t.pod, w.Clock.Now()); {
			case t.deleted:
				return skipped(t.pod, whyDeleted)
			case d.action != a:
				return skipped(t.pod, d.whyNot())
			case failures >= maxTries:
				return failed(t.pod, lastErr, failures)
			case ctx.Err() != nil, !w.mustRead(t, a) && w.limiter.Wait(ctx) != nil:
				return skipped(t.pod, whyInterrupted)
			}
		}
		done, err := w.step(requests, t, a)
		if done == a {
			return Result{Pod: t.pod, Outcome: a.outcome()}
		}
		if err == nil {
			continue
		}
		if failures, lastErr = failures+1, err; !isTransient(err) || failures > maxTries {
			return failed(t.pod, err, failures)
		}
		if !apierrors.IsConflict(err) {
			// Like the pace, this is in real time: under a fake clock that
			// nobody advances, Once must still return.
			select {
			case <-ctx.Done():
			case <-time.After(backoff.Step()):
			}
		}
	}
}
