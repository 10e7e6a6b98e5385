package reset

import (
	"errors"
	"fmt"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/unschedwatch/unschedwatch/internal/base/record"
)

// Outcome is what was done to a pod, or how its reset ended.
type Outcome string

// What is done to a pod.
const (
	// Reset means that the condition was set to Unknown.
	Reset Outcome = "reset"
	// Restored means that the verdict was put back. It also ends a reset.
	Restored Outcome = "restored"
	// Skipped means that a stale or overdue pod was not written.
	Skipped Outcome = "skipped"
	// Failed means that a write failed, or that its fate is unknown.
	Failed Outcome = "failed"
)

// The other ways in which a reset ends.
const (
	// Scheduled means that the pod was bound to a node.
	Scheduled Outcome = "scheduled"
	// Confirmed means that the scheduler wrote the condition anew.
	Confirmed Outcome = "confirmed"
	// Gone means that the pod was deleted, is terminating or has finished.
	Gone Outcome = "gone"
)

// ErrWriteFailed is wrapped, together with the first cause, by the error of a
// pass in which some pod failed, and of a loop that stopped without having
// restored every reset.
var ErrWriteFailed = errors.New("write failed")

// ErrRecordDropped is the [Result.Err] of a pod whose reset was stored without
// its annotation. That reset has ended, and the pass or Loop makes no other.
var ErrRecordDropped = errors.New("the annotation " + record.Annotation +
	" did not stay on the pod, so the reset was undone; look for an admission webhook or policy that removes it")

// ErrHalted is wrapped by the error of a [Loop.RunOnce] that [Loop.Halt] cut short.
var ErrHalted = errors.New("the reset loop was halted")

// Result is what was done to one pod.
type Result struct {
	// Pod is the latest known version. It must not be modified.
	Pod     *v1.Pod
	Outcome Outcome
	// Detail says why a pod was skipped or failed. Its wording may change.
	Detail string
	// Err is set if Outcome is [Failed].
	Err error
	// Failures is how many tries in a row have failed for this pod.
	Failures int
}

// Ending is how one reset ended.
type Ending struct {
	// Pod is the latest known version. It must not be modified.
	Pod *v1.Pod
	// Outcome is [Scheduled], [Confirmed], [Restored] or [Gone].
	Outcome Outcome
	// After is the time from the reset's whole second until its end was seen.
	After time.Duration
}

func skipped(pod *v1.Pod, why string) Result { return Result{Pod: pod, Outcome: Skipped, Detail: why} }

func failed(pod *v1.Pod, err error, failures int) Result {
	return Result{Pod: pod, Outcome: Failed, Detail: err.Error(), Err: err, Failures: failures}
}

// failure sums up the failed results, or returns nil if there are none.
func failure(results []Result) error {
	var first Result
	count := 0
	for _, r := range results {
		if r.Outcome == Failed {
			if count++; count == 1 {
				first = r
			}
		}
	}
	if count == 0 {
		return nil
	}
	return fmt.Errorf("%w for %d pod(s), first %s/%s: %w", ErrWriteFailed, count, first.Pod.Namespace, first.Pod.Name, first.Err)
}
