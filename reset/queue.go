package reset

import (
	"time"

	"k8s.io/client-go/util/workqueue"
)

// urgentFirst is a workqueue's storage that hands out restores, and the reads
// that they depend on, before any reset.
type urgentFirst struct{ urgent, rest workqueue.Queue[*entry] }

func newWorkQueue() *workqueue.Typed[*entry] {
	return workqueue.NewTypedWithConfig(workqueue.TypedQueueConfig[*entry]{
		Queue: &urgentFirst{workqueue.DefaultQueue[*entry](), workqueue.DefaultQueue[*entry]()},
	})
}

func (q *urgentFirst) Touch(*entry) {}

func (q *urgentFirst) Len() int { return q.urgent.Len() + q.rest.Len() }

func (q *urgentFirst) Push(en *entry) {
	if en.urgent.Load() {
		q.urgent.Push(en)
	} else {
		q.rest.Push(en)
	}
}

func (q *urgentFirst) Pop() *entry {
	if q.urgent.Len() > 0 {
		return q.urgent.Pop()
	}
	return q.rest.Pop()
}

// resetBackoff spaces out a pod's failed resets, and adds client-go's limit of
// ten retries a second over all pods. A reset can wait.
func resetBackoff() workqueue.TypedRateLimiter[*entry] {
	const longest = 15 * time.Minute
	return workqueue.NewTypedWithMaxWaitRateLimiter(workqueue.NewTypedMaxOfRateLimiter(
		workqueue.DefaultTypedControllerRateLimiter[*entry](),
		workqueue.NewTypedItemExponentialFailureRateLimiter[*entry](firstBackoff, longest),
	), longest)
}

// requestBackoff stays short, so that a verdict comes back soon after an
// outage. The cap on outstanding resets bounds its cost.
func requestBackoff(restoreAfter time.Duration) workqueue.TypedRateLimiter[*entry] {
	longest := min(max(restoreAfter/2, time.Second), 30*time.Second)
	return workqueue.NewTypedItemExponentialFailureRateLimiter[*entry](firstBackoff, longest)
}
