package monitor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes/scheme"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/record"
	"k8s.io/klog/v2"

	"github.com/unschedwatch/unschedwatch/conditions"
	"github.com/unschedwatch/unschedwatch/internal/app/report"
	"github.com/unschedwatch/unschedwatch/internal/app/web"
	"github.com/unschedwatch/unschedwatch/internal/base/escape"
	"github.com/unschedwatch/unschedwatch/lister"
	"github.com/unschedwatch/unschedwatch/reset"
)

const (
	// failuresBeforeEvent is when a write counts as one that keeps failing.
	failuresBeforeEvent = 3
	maxEventLength      = 1000
	maxRecent           = 30
	cleanUpTimeout      = 10 * time.Second
	cleanUpRetry        = 500 * time.Millisecond
)

// lead runs the reset loop. When ctx ends it restores and returns. If term
// ends first it stops at once, and leaves the resets to the next leader.
func (m *monitor) lead(ctx, term context.Context) error {
	logger := klog.FromContext(ctx)
	broadcaster := record.NewBroadcaster(record.WithContext(term))
	defer broadcaster.Shutdown()
	if !m.Reset.DryRun {
		broadcaster.StartRecordingToSink(&typedcorev1.EventSinkImpl{Interface: m.client.CoreV1().Events("")})
	}
	events := broadcaster.NewRecorder(scheme.Scheme, v1.EventSource{Component: "unschedwatch"})

	options := m.Reset
	options.OnResult = func(r reset.Result) { m.onResult(logger, events, r) }
	options.OnEnd = func(end reset.Ending) { m.onEnd(logger, end) }
	loop, err := reset.NewLoop(m.client, m.pods, options)
	if err != nil {
		return err
	}
	defer context.AfterFunc(term, func() {
		if ctx.Err() == nil {
			loop.Halt()
		}
	})()
	m.writing.Store(!m.Reset.DryRun)
	defer m.writing.Store(false)
	logger.Info("Running the reset loop", "dryRun", m.Reset.DryRun)
	return loop.Run(ctx)
}

// cleanUp restores every outstanding reset and clears any nudge. It resets nothing.
func (m *monitor) cleanUp(ctx context.Context) (err error) {
	options := reset.Options{
		Policy:       reset.PolicyFunc(func(*v1.Pod, time.Time) (time.Time, bool) { return time.Time{}, false }),
		RestoreAfter: time.Nanosecond,
		WriteQPS:     reset.Off,
		Workers:      m.Reset.Workers,
	}
	if m.Reset.RestoreAfter == reset.Off {
		options.RestoreAfter = reset.Off
	}
	// If the time runs out, the last try's error says more than that.
	_ = wait.PollUntilContextTimeout(context.WithoutCancel(ctx), cleanUpRetry, cleanUpTimeout, true, func(ctx context.Context) (bool, error) {
		var pods []*v1.Pod // Not from the cache: what cost us the Lease may have cut that off.
		if pods, err = lister.Fetch(ctx, m.client, m.Pods, conditions.States()...); err == nil {
			_, err = reset.Once(ctx, m.client, pods, options)
		}
		return err == nil, nil
	})
	if err != nil {
		return fmt.Errorf("restore the resets of a lost term as leader: %w", err)
	}
	return nil
}

func (m *monitor) onResult(logger klog.Logger, events record.EventRecorder, r reset.Result) {
	pod := klog.KObj(r.Pod)
	switch {
	case r.Outcome == reset.Skipped:
		logger.V(2).Info("Skipped a reset", "pod", pod, "why", r.Detail)
	case r.Outcome == reset.Failed:
		m.metrics.writeFailures.Inc()
		switch {
		case errors.Is(r.Err, reset.ErrRecordDropped):
			logger.Error(r.Err, "Will not reset this pod again", "pod", pod)
		case r.Failures == failuresBeforeEvent:
			logger.Error(nil, "Write keeps failing and will be retried", "pod", pod, "err", escape.Line(r.Detail))
		default:
			logger.V(2).Info("Write failed", "pod", pod, "failures", r.Failures, "err", escape.Line(r.Detail))
			return
		}
		events.Event(r.Pod, v1.EventTypeWarning, "ResetFailed", report.Shorten("Cannot write the PodScheduled condition: "+r.Detail, maxEventLength))
		m.recent.add(web.RecentReset{At: m.clock.Now(), Pod: pod.String(), Outcome: r.Outcome, Detail: r.Detail})
	case m.Reset.DryRun:
		logger.Info("Dry run", "pod", pod, "outcome", r.Outcome)
	case r.Outcome == reset.Reset:
		m.metrics.resets.Inc()
		logger.Info("Reset a stale verdict", "pod", pod)
		m.recent.add(web.RecentReset{At: m.clock.Now(), Pod: pod.String(), Outcome: r.Outcome})
	}
}

func (m *monitor) onEnd(logger klog.Logger, end reset.Ending) {
	after := end.After.Round(100 * time.Millisecond)
	logger.Info("Reset ended", "pod", klog.KObj(end.Pod), "outcome", end.Outcome, "after", after)
	if m.Reset.DryRun { // The reset was another process's, which counts it.
		return
	}
	m.metrics.outcomes.WithLabelValues(string(end.Outcome)).Inc()
	if end.Outcome == reset.Scheduled || end.Outcome == reset.Confirmed {
		m.metrics.answer.Observe(end.After.Seconds())
	}
	m.recent.add(web.RecentReset{At: m.clock.Now(), Pod: klog.KObj(end.Pod).String(), Outcome: end.Outcome, Detail: "after " + after.String()})
}

// recent is the latest few things that the loop did, newest first.
type recent struct {
	mu    sync.Mutex
	items []web.RecentReset
}

func (r *recent) add(item web.RecentReset) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.items = slices.Insert(r.items[:min(len(r.items), maxRecent-1)], 0, item)
}

func (r *recent) list() []web.RecentReset {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.items)
}
