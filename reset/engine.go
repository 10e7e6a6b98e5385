package reset

import (
	"context"
	"errors"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/workqueue"

	"github.com/unschedwatch/unschedwatch/internal/podset"
	"github.com/unschedwatch/unschedwatch/lister"
)

// engine is a running loop. Every event, whether a change to a pod, a due time,
// a new node or a reply, updates an entry and then calls plan for it. plan puts
// the entry on a timer, in the line for a slot, or in the work queue.
type engine struct {
	*writer
	requests context.Context
	hooks    *outbox

	timers         workqueue.TypedDelayingInterface[*entry]
	work           *workqueue.Typed[*entry]
	resetBackoff   workqueue.TypedRateLimiter[*entry]
	requestBackoff workqueue.TypedRateLimiter[*entry]
	goroutines     sync.WaitGroup
	// idle is closed when a finishing engine has no reset left to follow.
	idle     chan struct{}
	markIdle func()

	mu      sync.Mutex
	rules   rules
	entries map[podKey]*entry
	line    podset.Ordered[*entry] // Due for a reset, waiting for a slot.
	slots   int
	// resetting is set while the engine makes resets of its own.
	resetting bool
	// finishing is set once it takes on no more pods and gives up on failures.
	finishing bool
	abandoned []Result
}

func newEngine(requests context.Context, w *writer, hooks Options) *engine {
	idle := make(chan struct{})
	e := &engine{
		writer: w, requests: requests, rules: w.rules, hooks: newOutbox(hooks),
		timers:       workqueue.NewTypedDelayingQueueWithConfig(workqueue.TypedDelayingQueueConfig[*entry]{Clock: w.Clock}),
		work:         newWorkQueue(),
		resetBackoff: resetBackoff(), requestBackoff: requestBackoff(w.RestoreAfter),
		idle: idle, markIdle: sync.OnceFunc(func() { close(idle) }),
		entries: map[podKey]*entry{},
	}
	e.goroutines.Go(e.runTimers)
	return e
}

// update runs change under the lock, and then hands out any free slots.
func (e *engine) update(change func(now time.Time)) {
	e.mu.Lock()
	defer e.mu.Unlock()
	now := e.Clock.Now()
	change(now)
	for len(e.line) > 0 && (e.MaxOutstanding == 0 || e.slots < e.MaxOutstanding) {
		en := e.line.Pop()
		en.place, en.admitted = nil, true
		e.plan(en, now)
	}
	if e.finishing && len(e.entries) == 0 {
		e.markIdle()
	}
}

func (e *engine) planAll(now time.Time) {
	for _, en := range e.entries {
		e.plan(en, now)
	}
}

func (e *engine) observe(change lister.Change) {
	e.update(func(now time.Time) {
		en := e.entries[keyOf(change.Pod)]
		switch {
		case en == nil && (e.finishing || change.Departure != ""):
			return
		case en == nil:
			en = &entry{target: target{pod: change.Pod}}
			e.entries[keyOf(change.Pod)] = en
		case en.busy:
			en.held = &change
			return
		default:
			en.take(change)
		}
		e.follow(en, now)
		e.plan(en, now)
	})
}

func (e *engine) runTimers() {
	for {
		en, shutdown := e.timers.Get()
		if shutdown {
			return
		}
		e.update(func(now time.Time) { e.plan(en, now) })
		e.timers.Done(en)
	}
}

// startResetting is called once all pods are known, so that the oldest go first.
func (e *engine) startResetting() {
	var newNodes <-chan struct{}
	if e.rules.nodes != nil {
		newNodes = e.rules.nodes.Changed()
		select {
		case <-newNodes: // The scan below covers the nodes so far.
		default:
		}
	}
	e.update(func(now time.Time) {
		e.resetting = true
		e.planAll(now)
	})
	e.goroutines.Go(func() {
		for {
			select {
			case <-newNodes:
				e.update(e.planAll)
			case <-e.requests.Done():
				return
			}
		}
	})
}

// finish lets the engine go idle when the outstanding resets have ended.
func (e *engine) finish() {
	e.update(func(now time.Time) {
		e.resetting, e.finishing = false, true
		e.planAll(now)
	})
}

// drain is like finish, but restores without waiting for due times or backoff.
func (e *engine) drain() {
	e.update(func(now time.Time) {
		e.resetting, e.finishing, e.rules.restoreNow = false, true, true
		for _, en := range e.entries {
			e.forgive(en)
		}
		e.planAll(now)
	})
}

// stop waits for every goroutine, and reports the resets that it leaves behind.
// The context for requests must have ended.
func (e *engine) stop() error {
	e.timers.ShutDown()
	e.work.ShutDown()
	e.goroutines.Wait()
	e.hooks.close()

	left := e.abandoned
	for _, en := range e.entries {
		if (en.followed != nil || en.inDoubt()) && e.RestoreAfter > 0 && !e.DryRun {
			left = append(left, failed(en.pod, errors.Join(errOutOfTime, en.lastErr), en.failures))
		}
	}
	return failure(left)
}

var errOutOfTime = errors.New("not restored within " + stopGrace.String() + " of stopping")

func (e *engine) snapshot() []*v1.Pod {
	e.mu.Lock()
	defer e.mu.Unlock()
	pods := make([]*v1.Pod, 0, len(e.entries))
	for _, en := range e.entries {
		pods = append(pods, en.pod)
	}
	return pods
}
