package reset

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	v1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/unschedwatch/unschedwatch/lister"
)

// Loop resets stale verdicts as they come due, follows each reset to its end,
// and restores the ones that get no answer. It never polls, and never lists pods
// itself. A Loop runs once.
type Loop struct {
	pods    *lister.Lister
	writer  *writer
	started atomic.Bool
	engine  atomic.Pointer[engine] // Set while running.
	halted  chan struct{}
	halt    func()
}

// NewLoop returns a Loop over the pods in a lister, which the caller runs.
// client needs get on pods, and patch on pods/status.
func NewLoop(client kubernetes.Interface, pods *lister.Lister, options Options) (*Loop, error) {
	if client == nil || pods == nil {
		return nil, fmt.Errorf("%w: a client and a lister are required", ErrInvalidOptions)
	}
	w, err := newWriter(client, options)
	if err != nil {
		return nil, err
	}
	halted := make(chan struct{})
	return &Loop{pods: pods, writer: w, halted: halted, halt: sync.OnceFunc(func() { close(halted) })}, nil
}

// Run works until ctx ends. It then restores every outstanding reset, for at
// most ten seconds, unless restoring is off. No goroutine outlives it.
//
// Failed writes are retried with backoff and reported to [Options.OnResult].
// Run itself fails only if the first list of pods or nodes is denied, or, with
// [ErrWriteFailed], if it had to leave a reset outstanding.
func (l *Loop) Run(ctx context.Context) error {
	err := l.run(ctx, l.writer.Options, func(_ context.Context, e *engine) {
		e.startResetting()
		e.startWorkers()
	})
	if errors.Is(err, errNeverStarted) && (ctx.Err() != nil || l.isHalted()) {
		return nil //nolint:nilerr // A stop that was asked for is no failure.
	}
	return err
}

// RunOnce makes one pass over the lister's pods, as [Once] does, and then stays
// until every outstanding reset among them has ended. If ctx ends first, it
// restores them as [Loop.Run] does. The result of such a reset is how it ended.
func (l *Loop) RunOnce(ctx context.Context) ([]Result, error) {
	var p *pass
	var latest summary
	hooks := l.writer.Options
	hooks.OnResult = func(r Result) { latest.put(r); l.writer.OnResult(r) }
	hooks.OnEnd = func(end Ending) { latest.put(Result{Pod: end.Pod, Outcome: end.Outcome}); l.writer.OnEnd(end) }

	err := l.run(ctx, hooks, func(running context.Context, e *engine) {
		p = newPass(l.writer, e.snapshot(), func(pod *v1.Pod, a action) Result { return e.lend(running, pod, a) }, e.hooks.result)
		p.restore(running)
		e.startWorkers()
		p.reset(running)
		e.finish()
	})
	if p == nil {
		return nil, err
	}
	results := latest.inOrderOf(p.results)
	if failures := failure(results); failures != nil {
		err = failures
	}
	return results, errors.Join(err, p.interruption(ctx))
}

// Halt makes Run or RunOnce return at once, cutting off requests in flight and
// restoring nothing. It is for a leader that has lost its lease: the next leader
// finds the outstanding resets on the pods.
func (l *Loop) Halt() { l.halt() }

func (l *Loop) isHalted() bool {
	select {
	case <-l.halted:
		return true
	default:
		return false
	}
}

var errNeverStarted = errors.New("the reset loop could not start")

// run brackets begin with the start and the stop of an engine.
func (l *Loop) run(ctx context.Context, hooks Options, begin func(context.Context, *engine)) error {
	if l.started.Swap(true) {
		return errors.New("the reset loop has already been run")
	}
	running, stopRunning := context.WithCancel(ctx)
	requests, stopRequests := l.writer.outlive(running)
	var watchdog sync.WaitGroup
	watchdog.Go(func() {
		select {
		case <-l.halted:
			stopRequests()
			stopRunning()
		case <-requests.Done():
		}
	})
	defer watchdog.Wait()
	defer stopRunning()
	defer stopRequests()

	if err := l.pods.WaitForSync(running); err != nil {
		return fmt.Errorf("%w: %w", errNeverStarted, err)
	}
	if options := l.writer.unfed; options != nil {
		nodes, err := l.writer.rules.nodes.Follow(running, l.writer.client, options.Informer, l.pods)
		if err != nil {
			return fmt.Errorf("%w: %w", errNeverStarted, err)
		}
		defer nodes.Stop()
	}
	if l.isHalted() {
		return nil
	}

	e := newEngine(requests, l.writer, hooks)
	unsubscribe := l.pods.Subscribe(e.observe)
	l.engine.Store(e)
	begin(running, e)
	select {
	case <-e.idle:
	case <-running.Done():
		e.drain()
		select {
		case <-e.idle:
		case <-requests.Done():
		}
	}
	l.engine.Store(nil)
	unsubscribe()
	stopRequests()
	if err := e.stop(); !l.isHalted() {
		return err
	}
	return nil
}
