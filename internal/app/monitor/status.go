package monitor

import (
	"context"
	"iter"
	"runtime"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/app/answers"
	"github.com/unschedwatch/unschedwatch/internal/app/report"
	"github.com/unschedwatch/unschedwatch/internal/app/web"
)

// status is the monitor as a [web.Source].
type status struct {
	*monitor
	list *sharedPodList
}

func (s status) Ready() error { return s.health.ready() }

func (s status) Answers(ctx context.Context) (*answers.Answers, error) { return s.answers.Latest(ctx) }

func (s status) Risks() (*answers.Risks, error) { return s.checker.Latest() }

func (s status) Drain(ctx context.Context, node string) (*answers.Drain, error) {
	return s.checker.Drain(ctx, node)
}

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
	o := web.Overview{
		Now: s.clock.Now(), Version: s.Version, Mode: s.mode(), Selection: s.answers.Selection, HasFit: s.mirror != nil,
		Synced: s.health.isSynced(), Outage: s.health.outage(), Freshness: s.answers.Freshness(), Writes: s.Write, Recent: s.recent.list(),
	}
	o.Census = s.countAndSample(o.Now)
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
