package reset

import (
	"cmp"
	"fmt"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/unschedwatch/unschedwatch/conditions"
	"github.com/unschedwatch/unschedwatch/internal/kube/podset"
	"github.com/unschedwatch/unschedwatch/lister"
)

// Demand returns the pods that an autoscaler should add nodes for, longest
// waiting first: those that are Unschedulable or Reset, less those whose stale
// verdict is being refreshed. The pods must not be modified.
//
// No pod starves. From the first call that leaves a pod out, it is left out for
// at most Settle plus RestoreAfter, and once it is back it stays for at least
// one Cooldown. Where RestoreAfter or Cooldown is off, its default counts here.
// This holds even if writes fail, the cap is full or nodes keep arriving. The
// count is kept in memory, so it starts over with a new Loop.
//
// A pod can come back through time alone, so call Demand on a timer as well as
// on [lister.Lister.Changed]. Unless [Loop.Run] is at work and synced, Demand
// returns an error that wraps [lister.ErrNotSynced]: see [Loop.WaitForSync].
func (l *Loop) Demand() ([]*v1.Pod, error) {
	if e := l.engine.Load(); e != nil {
		if pods, known := e.demand(); known {
			podset.Sort(pods, conditions.Since)
			return pods, nil
		}
	}
	return nil, fmt.Errorf("the reset loop is not running: %w", lister.ErrNotSynced)
}

// demand is known only while the engine keeps an entry for every pod.
func (e *engine) demand() (pods []*v1.Pod, known bool) {
	limit, rest := cmp.Or(e.RestoreAfter, DefaultRestoreAfter), cmp.Or(e.Cooldown, DefaultCooldown)
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.Nodes != nil {
		limit += e.Nodes.tracker.Settle()
	}
	now := e.Clock.Now()
	for _, en := range e.entries {
		if en.departed || en.source == deleted || !conditions.StateOf(en.pod).IsDemand() {
			continue
		}
		if !en.withholding.withholds(e.rules.decide(en.pod, en.record, now).refreshing, now, limit, rest) {
			pods = append(pods, en.pod)
		}
	}
	return pods, e.mode == loading || e.mode == looping
}

// withholding is one pod's turn out of the demand, or its rest after a turn.
type withholding struct {
	withheld bool
	until    time.Time
}

// withholds advances w to now, and reports whether the pod is to be left out.
func (w *withholding) withholds(refreshing bool, now time.Time, limit, rest time.Duration) bool {
	switch expired := !w.until.After(now); {
	case w.withheld && (expired || !refreshing):
		*w = withholding{until: now.Add(rest)}
	case !w.withheld && expired && refreshing:
		*w = withholding{withheld: true, until: now.Add(limit)}
	}
	return w.withheld
}
