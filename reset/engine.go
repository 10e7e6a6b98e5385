package reset

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/flowcontrol"
	"k8s.io/client-go/util/workqueue"

	"github.com/unschedwatch/unschedwatch/internal/kube/podset"
	"github.com/unschedwatch/unschedwatch/lister"
)

// stopGrace is how long work may go on after the caller's context has ended.
const stopGrace = 10 * time.Second

var errOutOfTime = errors.New("not done within " + stopGrace.String() + " of stopping")

// mode is what the engine does with a stale verdict. It goes from loading to
// either looping or passing, and from there to stopping.
type mode int

const (
	loading  mode = iota // Nothing yet: all pods must be known, so that the oldest go first.
	looping              // Reset it when it comes due.
	passing              // Reset it if it was stale when the pass began.
	stopping             // Leave it. On a live set, restore every reset now.
)

// engine does the work of [Once], [Loop.Run] and [Loop.RunOnce].
//
// Each event goes through update: a change to a pod, a due time, a new node, a
// reply or the stop. It changes an entry, plan gives that entry its next phase,
// and dispatch starts what requests it can. Between events:
//
//   - a pod is in one [phase], and has at most one request in flight;
//   - a pod holds a slot while a reset of it is, or may be, outstanding, and no
//     reset starts while [Options.MaxOutstanding] slots are taken.
//
// Locks are taken in the order lister, engine, node tracker. Requests and hooks
// run under none.
type engine struct {
	*config
	// live is set if a lister keeps the pods current, so that a reset can be
	// followed to its end. Otherwise the set of pods is fixed.
	live bool
	// callerCtx ends when the engine is asked to stop. requestCtx ends, through
	// exit, when it has: its work is done, the grace is over, or it was halted.
	callerCtx, requestCtx context.Context
	exit                  context.CancelCauseFunc

	// Deadlines are by the Clock. Pauses, for the pace and after a failure, are
	// in real time, so that Once returns under a clock that nobody advances.
	deadlines, pauses workqueue.TypedDelayingInterface[podKey]
	hooks             *workqueue.Typed[*func()]
	goroutines        sync.WaitGroup
	pace              flowcontrol.RateLimiter
	// retryPace holds a loop's retries of resets to ten a second, over all pods.
	retryPace workqueue.TypedRateLimiter[podKey]

	mu      sync.Mutex
	mode    mode
	rules   rules
	entries map[podKey]*entry
	queues  map[phase]*podset.Ordered[*entry]
	slots   sets.Set[*entry]
	// spentSlots counts the resets of this pass that have ended. A pass uses a
	// slot once, so that its size does not depend on how fast answers come.
	spentSlots       int
	requestsInFlight int
	nudge            nudge
	// owedResults counts the entries that are owed a result.
	owedResults int
	results     []*Result
	// lastWrite is in real time. paceDebt counts the writes that client-go has
	// sent again by itself, which the pace has yet to be charged for.
	lastWrite time.Time
	paceDebt  int
}

func newEngine(ctx context.Context, c *config, live bool) *engine {
	e := &engine{
		config:    c,
		live:      live,
		callerCtx: ctx,
		deadlines: workqueue.NewTypedDelayingQueueWithConfig(workqueue.TypedDelayingQueueConfig[podKey]{Clock: c.Clock}),
		pauses:    workqueue.NewTypedDelayingQueueWithConfig(workqueue.TypedDelayingQueueConfig[podKey]{}),
		hooks:     workqueue.NewTyped[*func()](),
		pace:      flowcontrol.NewTokenBucketRateLimiter(c.WriteQPS, max(1, int(min(c.WriteQPS/10, 1000)))),
		retryPace: workqueue.DefaultTypedControllerRateLimiter[podKey](),
		rules:     rules{policy: c.Policy, nodes: c.Nodes, restoreAfter: c.RestoreAfter, cooldown: c.Cooldown},
		entries:   map[podKey]*entry{},
		queues:    map[phase]*podset.Ordered[*entry]{queued: {}, urgent: {}},
		slots:     sets.New[*entry](),
	}
	e.requestCtx, e.exit = context.WithCancelCause(context.WithoutCancel(ctx))
	return e
}

// run works on the pods that have been observed, and on any that follow. It
// returns when every goroutine has ended and every hook has been called.
func (e *engine) run(m mode) ([]Result, error) {
	var calling sync.WaitGroup
	calling.Go(func() { consume(e.hooks, func(call *func()) { (*call)() }) })
	e.goroutines.Go(func() { consume(e.deadlines, e.wake) })
	e.goroutines.Go(func() { consume(e.pauses, e.wake) })

	newNodes := e.Nodes.changed()
	e.update(func(now time.Time) { e.begin(m, now) })
	for e.callerCtx.Err() == nil && e.requestCtx.Err() == nil {
		select {
		case <-newNodes:
			newNodes = e.Nodes.changed()
			e.update(e.planAll)
		case <-e.callerCtx.Done():
		case <-e.requestCtx.Done():
		}
	}
	grace := e.Clock.NewTimer(stopGrace)
	defer grace.Stop()
	e.update(func(time.Time) {}) // Any event sets off the stop.
	select {
	case <-grace.C():
	case <-time.After(stopGrace): // In case the Clock stands still.
	case <-e.requestCtx.Done():
	}
	e.update(func(time.Time) { e.exit(errOutOfTime) }) // An earlier cause stays.

	e.deadlines.ShutDown()
	e.pauses.ShutDown()
	e.goroutines.Wait()
	e.hooks.ShutDown()
	calling.Wait()
	return e.finalResults()
}

// consume handles the items of queue, one at a time, until it is shut down and empty.
func consume[T comparable](queue workqueue.TypedInterface[T], handle func(T)) {
	for item, closed := queue.Get(); !closed; item, closed = queue.Get() {
		handle(item)
		queue.Done(item)
	}
}

// update handles one event.
func (e *engine) update(event func(now time.Time)) {
	e.mu.Lock()
	defer e.mu.Unlock()
	now := e.Clock.Now()
	event(now)
	if e.mode == loading || e.requestCtx.Err() != nil {
		return
	}
	if e.mode != stopping && e.callerCtx.Err() != nil {
		e.stop(now)
	}
	e.dispatch(now)
	if e.mode != looping && len(e.entries) == 0 {
		e.exit(nil)
	}
}

// observe is the event of a pod that arrives, changes or departs.
func (e *engine) observe(change lister.Change) {
	e.update(func(now time.Time) {
		en := e.entries[keyOf(change.Pod)]
		switch {
		case en != nil && en.phase == inFlight:
			en.deferred = &change
			if isOlder(en.pod, change.Pod) { // A write has landed, or no longer can.
				time.AfterFunc(replyPatience, en.cancel)
			}
			return
		case en != nil:
			en.applyChange(change)
		case change.Departure == "" && (e.mode == loading || e.mode == looping):
			en = &entry{pod: change.Pod}
			e.entries[keyOf(en.pod)] = en
		default:
			return
		}
		e.follow(en, now)
		e.plan(en, now)
	})
}

// wake is the event of a timer. The zero key is for one that belongs to no pod.
func (e *engine) wake(key podKey) {
	e.update(func(now time.Time) {
		if en := e.entries[key]; en != nil {
			e.plan(en, now)
		}
	})
}

// begin leaves the mode loading. A pass fixes here which pods it owes a result,
// and their order: the overdue and then the stale, oldest first.
func (e *engine) begin(m mode, now time.Time) {
	e.mode = m
	entries := slices.SortedFunc(maps.Values(e.entries), func(a, b *entry) int { return a.byAge().Compare(b.byAge()) })
	for _, en := range entries {
		if m == passing && e.rules.decide(en.pod, en.record, now).action == restoreVerdict {
			e.owe(en, restoreVerdict)
		}
	}
	for _, en := range entries {
		if m == passing && e.rules.decide(en.pod, en.record, now).stale {
			e.owe(en, resetVerdict)
		}
		e.plan(en, now)
	}
}

func (e *engine) stop(now time.Time) {
	e.mode = stopping
	e.rules.restoreNow = e.live && !e.DryRun
	e.nudge.wantedSince = time.Time{}
	for _, en := range e.entries {
		// A request that hangs is made again in time. A reset is left to run,
		// because one that is cut off could still land after we have gone.
		if en.phase == inFlight && en.owed != resetVerdict {
			time.AfterFunc(replyPatience, en.cancel)
		}
		en.clearBackoff()
		e.plan(en, now)
	}
}
