package monitor

import (
	"context"
	"iter"
	"runtime"

	"github.com/unschedwatch/unschedwatch/conditions"
	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/app/answers"
	"github.com/unschedwatch/unschedwatch/internal/app/report"
	"github.com/unschedwatch/unschedwatch/internal/app/web"
	"github.com/unschedwatch/unschedwatch/reset"
)

// status is the monitor as a [web.Source].
type status struct {
	*monitor
	list *sharedPodList
}

func (s status) Ready() error { return s.health.ready() }

func (s status) Answers(ctx context.Context) (*answers.Answers, error) { return s.answers.Latest(ctx) }

func (s status) Cluster() *fit.Cluster {
	if s.mirror == nil || !s.mirror.Status().Phase.HasModel() {
		return nil
	}
	return s.mirror.Cluster()
}

func (s status) Pods() (iter.Seq[report.Pod], error) {
	now := s.clock.Now()
	list, err := s.list.get(s.pods)
	return func(yield func(report.Pod) bool) {
		defer runtime.KeepAlive(list) // For later readers to share.
		for _, pod := range list.pods {
			if !yield(report.NewPod(pod, s.causes, s.Reset.Policy, now)) {
				return
			}
		}
	}, err
}

func (s status) Overview() web.Overview {
	o := web.Overview{Now: s.clock.Now(), Version: s.Version, Mode: s.mode(), AnswersLag: s.answers.Lags(), Writes: s.Write, Recent: s.recent.list()}
	pods, err := s.pods.ListByState(conditions.States()...)
	o.Synced = err == nil
	for _, pod := range pods {
		state := conditions.StateOf(pod)
		if !state.IsDemand() {
			o.Others++
			continue
		}
		o.Stuck++
		if since := conditions.Since(pod); o.Stuck == 1 || since.Before(o.Oldest) {
			o.Oldest = since
		}
		if state == conditions.Reset {
			o.Reset++
		} else if reset.IsStale(s.Reset.Policy, pod, o.Now) {
			o.Stale++
		}
	}
	s.sampleTrend()
	o.Trend = s.trend.lastHour(o.Now)
	return o
}

func (s status) mode() string {
	switch {
	case !s.Write:
		return "read-only"
	case s.Reset.DryRun:
		return "dry run"
	case s.writing.Load():
		return "resetting stale verdicts"
	default:
		return "standing by for the Lease"
	}
}
