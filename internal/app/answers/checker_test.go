package answers

import (
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"

	"github.com/unschedwatch/unschedwatch/fit"
	pt "github.com/unschedwatch/unschedwatch/internal/testing/podtest"
	"github.com/unschedwatch/unschedwatch/scenario"
)

// startChecker has a cluster of two nodes, where the pod of the workload db has no second place.
func startChecker(t *testing.T, rules ...fit.Rule) (fixture, *Checker) {
	hourAgo := time.Now().Add(-time.Hour)
	f := start(t, &fit.Options{KeepSpecs: true, Rules: rules},
		pt.Node("large", "4", hourAgo), pt.Node("small", "1", hourAgo), pt.Pod("db-0", pt.On("large"), pt.CPU("3"), pt.Owner("Cluster", "db")))
	c := NewChecker(f.Keeper, f.Pods, nil)
	go c.Run(t.Context())
	return f, c
}

func (f fixture) risksAfter(c *Checker, d time.Duration) *Risks {
	f.after(d)
	risks, err := c.Latest()
	require.NoError(f.t, err)
	return risks
}

func TestChecksAndDrainsFollowTheClusterAtTheirPace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, c := startChecker(t)
		first := f.risksAfter(c, 5*time.Second)
		require.Len(t, first.Items, 1)
		assert.Equal(t, []string{"large"}, first.Items[0].Where)
		drain, err := c.Drain(t.Context(), "large")
		require.NoError(t, err)
		assert.Equal(t, scenario.Unsafe, drain.Verdict)

		f.create(pt.Node("new", "4", time.Now()))
		assert.Same(t, first, f.risksAfter(c, 2*time.Second))
		again, _ := c.Drain(t.Context(), "large")
		assert.Same(t, drain, again)
		assert.Empty(t, f.risksAfter(c, shortestCheckPause).Items)
		again, _ = c.Drain(t.Context(), "large")
		assert.Equal(t, scenario.Safe, again.Verdict)
		assert.Contains(t, strings.Join(again.Assumed, " "), "Expect downtime for Cluster/db")
		_, err = c.Drain(t.Context(), "absent")
		assert.ErrorIs(t, err, errNoNode)
	})
}

// slowFor is a rule that takes a minute for each of some pods, while that is switched on.
func slowFor(isOn *atomic.Bool, calls *atomic.Int64, isMeant func(*v1.Pod) bool) fit.Rule {
	return fit.RuleFunc(func(pod *v1.Pod) fit.NodeCheck {
		if isMeant(pod) {
			calls.Add(1)
			if isOn.CompareAndSwap(true, false) {
				time.Sleep(time.Minute)
			}
		}
		return nil
	})
}

func isOfDB(pod *v1.Pod) bool { return len(pod.OwnerReferences) > 0 }

func TestSlowCheckDelaysNoAnswer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var isSlow atomic.Bool
		isSlow.Store(true)
		f, c := startChecker(t, slowFor(&isSlow, new(atomic.Int64), isOfDB))
		f.after(5 * time.Second)
		_, err := c.Latest()
		require.ErrorIs(t, err, errNoCheckYet)

		f.create(pt.Pod("stuck", pt.CPU("9"), pt.Verdict(time.Now())))
		assert.Len(t, f.after(2*time.Second).Groups, 1)
		first := f.risksAfter(c, time.Minute)
		assert.Same(t, first, f.risksAfter(c, 49*time.Minute), "a check of a minute is followed by a pause of 50")
		assert.NotSame(t, first, f.risksAfter(c, time.Minute))
	})
}

func TestCheckStandsStillDuringAPass(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var isSlow atomic.Bool
		var simulated atomic.Int64
		isStuckPod := func(pod *v1.Pod) bool { return pod.Name == "stuck" }
		f, c := startChecker(t, slowFor(&isSlow, new(atomic.Int64), isStuckPod), slowFor(new(atomic.Bool), &simulated, isOfDB))
		first := f.risksAfter(c, 5*time.Second)

		isSlow.Store(true)
		f.create(pt.Pod("stuck", pt.CPU("9"), pt.Verdict(time.Now())))
		before := simulated.Load()
		assert.Same(t, first, f.risksAfter(c, 55*time.Second))
		assert.Equal(t, before, simulated.Load())
		assert.NotSame(t, first, f.risksAfter(c, 10*time.Second))
	})
}

func TestOutageKeepsTheLastAnswersAndCallsNoDrainSafe(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, c := startChecker(t)
		risks, answers := f.risksAfter(c, 5*time.Second), f.after(0)
		f.lostAt.Store(new(time.Now()))
		f.create(pt.Pod("stuck", pt.CPU("9"), pt.Verdict(time.Now())))
		assert.Same(t, risks, f.risksAfter(c, time.Hour))
		assert.Same(t, answers, f.after(0))
		assert.Equal(t, Outdated, f.Freshness())
		_, err := c.Drain(t.Context(), "small")
		assert.ErrorIs(t, err, errOutage)

		f.lostAt.Store(&time.Time{})
		assert.NotSame(t, risks, f.risksAfter(c, 2*time.Second))
		assert.Len(t, f.after(0).Groups, 1)
		assert.Equal(t, UpToDate, f.Freshness())
	})
}
