package reset

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"k8s.io/client-go/kubernetes"
	"k8s.io/klog/v2"

	"github.com/unschedwatch/unschedwatch/lister"
)

// slowSync is how long a Loop waits for its lister before it logs why.
const slowSync = 10 * time.Second

var errNeverStarted = errors.New("the reset loop could not start")

// Loop resets stale verdicts as they come due, follows each reset to its end,
// and restores the ones that get no answer. It never polls, and lists pods
// only as [OnNewNodes] says. A Loop runs once.
type Loop struct {
	pods    *lister.Lister
	config  *config
	started atomic.Bool
	engine  atomic.Pointer[engine] // Set while running.
	halted  context.Context
	halt    context.CancelCauseFunc
	// synced is closed once the start has succeeded, or has failed with startErr.
	synced   chan struct{}
	startErr error
}

// NewLoop returns a Loop over the pods in a lister, which the caller runs.
// client needs get on pods, and patch on pods/status.
func NewLoop(client kubernetes.Interface, pods *lister.Lister, options Options) (*Loop, error) {
	if client == nil || pods == nil {
		return nil, fmt.Errorf("%w: a client and a lister are required", ErrInvalidOptions)
	}
	c, err := newConfig(client, options)
	if err != nil {
		return nil, err
	}
	l := &Loop{pods: pods, config: c, synced: make(chan struct{})}
	l.halted, l.halt = context.WithCancelCause(context.Background())
	return l, nil
}

// Run works until ctx ends. It then restores every outstanding reset, unpaced and
// for at most ten seconds, unless restoring is off. No goroutine outlives it.
//
// Failed writes are retried with backoff and reported to [Options.OnResult].
// Run itself fails only if the first list of pods or nodes is denied, or, with
// [ErrWriteFailed], if it had to leave a reset outstanding.
func (l *Loop) Run(ctx context.Context) error {
	results, err := l.run(ctx, looping)
	if len(results) > 0 { // Neither a skip nor a reset that has been undone leaves anything behind.
		err = failure(slices.DeleteFunc(results, func(r Result) bool { return errors.Is(r.Err, ErrRecordDropped) }))
	}
	if errors.Is(err, ErrHalted) || errors.Is(err, errNeverStarted) && ctx.Err() != nil {
		return nil //nolint:nilerr // A stop that was asked for is no failure.
	}
	return err
}

// RunOnce makes one pass over the lister's pods, as [Once] does, and then stays
// until every outstanding reset among them has ended. The result of such a reset
// is how it ended.
//
// It never gives up on restoring a reset that it made, and reports each failure
// to [Options.OnResult]. If ctx ends first, it restores as [Loop.Run] does.
func (l *Loop) RunOnce(ctx context.Context) ([]Result, error) { return l.run(ctx, passing) }

// WaitForSync blocks until Run knows the pods and nodes, and so until
// [Loop.Demand] answers. It fails with [lister.ErrNotSynced] and the cause if ctx
// ends first, or if the Loop could not start.
func (l *Loop) WaitForSync(ctx context.Context) error {
	var err error
	select {
	case <-l.synced:
		err = l.startErr
	case <-ctx.Done():
		err = errors.Join(context.Cause(ctx), l.pods.Err())
	}
	if err != nil && !errors.Is(err, lister.ErrNotSynced) {
		return fmt.Errorf("%w: %w", lister.ErrNotSynced, err)
	}
	return err
}

// Halt makes Run or RunOnce return at once, cutting off requests in flight and
// restoring nothing. It is for a leader that has lost its lease: the next leader
// finds the outstanding resets on the pods. Run then returns nil. RunOnce returns
// [ErrHalted] if it had to leave a pod out.
func (l *Loop) Halt() {
	l.halt(ErrHalted)
	if e := l.engine.Load(); e != nil {
		e.exit(ErrHalted)
	}
}

func (l *Loop) run(ctx context.Context, m mode) ([]Result, error) {
	if l.started.Swap(true) {
		return nil, errors.New("the reset loop has already been run")
	}
	stopFollowing, err := l.waitForPodsAndNodes(ctx, m)
	if err != nil {
		l.startErr = fmt.Errorf("%w: %w", errNeverStarted, err)
		close(l.synced)
		return nil, l.startErr
	}
	defer stopFollowing()

	e := newEngine(ctx, l.config, true)
	defer l.pods.Subscribe(e.observe)()
	l.engine.Store(e)
	defer l.engine.Store(nil)
	close(l.synced)
	if l.halted.Err() != nil { // Halt came before there was an engine to tell.
		e.exit(ErrHalted)
	}
	return e.run(m)
}

func (l *Loop) waitForPodsAndNodes(ctx context.Context, m mode) (stopFollowing func(), err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(l.halted, func() { cancel(ErrHalted) })()
	complaint := time.AfterFunc(slowSync, func() {
		klog.FromContext(ctx).Error(l.pods.Err(), "The reset loop is still waiting for its lister")
	})
	err = l.pods.WaitForSync(ctx)
	complaint.Stop()
	stopFollowing = func() {}
	if err == nil && l.config.onNewNodes != nil {
		stopFollowing, err = l.config.onNewNodes.follow(ctx, l.config, l.pods)
	}
	if err != nil {
		return nil, err
	}
	if err := l.verify(ctx, m); err != nil {
		stopFollowing()
		return nil, err
	}
	return stopFollowing, nil
}

// verify has the pods checked now, unless the tracker will get to them in its own time.
// A pass cannot wait for that, since it decides at its start which verdicts are stale.
func (l *Loop) verify(ctx context.Context, m mode) error {
	nodes := l.config.Nodes
	if nodes == nil {
		return nil
	}
	if nodes.tracker.Lend(l.config.client) && m == looping {
		return nil
	}
	pods, err := l.pods.List()
	if err != nil {
		return err
	}
	return nodes.verify(ctx, l.config.client, pods)
}
