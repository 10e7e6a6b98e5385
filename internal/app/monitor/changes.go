package monitor

import (
	"sync/atomic"

	"k8s.io/klog/v2"

	"github.com/unschedwatch/unschedwatch/conditions"
	"github.com/unschedwatch/unschedwatch/explain"
	"github.com/unschedwatch/unschedwatch/internal/base/escape"
	"github.com/unschedwatch/unschedwatch/lister"
)

// followChanges logs changes of state and times placements, until it is stopped.
func (m *monitor) followChanges(logger klog.Logger) (stop func()) {
	// Of the pods that are there at the start, only so many get a line.
	const loggedAtStart = 100
	var live atomic.Bool
	var atStart atomic.Int64
	stop = m.pods.Subscribe(func(change lister.Change) {
		before := conditions.StateOf(change.Previous)
		if change.Departure == lister.Placed && (before.IsDemand() || before == conditions.Nominated) {
			m.metrics.timeToSchedule.Observe(max(0, m.clock.Since(conditions.Since(change.Previous)).Seconds()))
		}
		if live.Load() || atStart.Add(1) <= loggedAtStart {
			logChange(logger, change)
		}
	})
	live.Store(true)
	logger.Info("Watching pods", "waiting", atStart.Load())
	return stop
}

func logChange(logger klog.Logger, change lister.Change) {
	from, to := conditions.StateOf(change.Previous), conditions.StateOf(change.Pod)
	if change.Departure != "" {
		to = conditions.None
	}
	if from == to {
		return
	}
	if routine := func(s conditions.State) bool { return s == conditions.None || s == conditions.Unjudged }; routine(from) && routine(to) {
		logger = logger.V(2) // Every pod that is placed at once passes this way.
	}
	switch causes := explain.Causes(change.Pod); {
	case change.Departure != "":
		logger.Info("Pod no longer waits", "pod", klog.KObj(change.Pod), "from", from, "departure", change.Departure)
	case len(causes) > 0:
		logger.Info("Pod changed state", "pod", klog.KObj(change.Pod), "from", from, "to", to, "cause", escape.Line(causes[0].String()))
	default:
		logger.Info("Pod changed state", "pod", klog.KObj(change.Pod), "from", from, "to", to)
	}
}
