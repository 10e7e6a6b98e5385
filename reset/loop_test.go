package reset_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/klog/v2"
	"k8s.io/klog/v2/ktesting"

	"github.com/unschedwatch/unschedwatch/conditions"
	pt "github.com/unschedwatch/unschedwatch/internal/testing/podtest"
	"github.com/unschedwatch/unschedwatch/lister"
	"github.com/unschedwatch/unschedwatch/reset"
)

func TestDefaultsOverAPodsLife(t *testing.T) {
	bubble(t, func(h *harness) {
		h.add(pt.Pod("pod", pt.Verdict(time.Now())))
		h.run(reset.Options{})
		assert.Equal(t, []string{
			"5m0s pod reset", "6m0s pod restored", "11m0s pod reset", "12m0s pod restored", "22m0s pod reset", "23m0s pod restored",
			"43m0s pod reset", "44m0s pod restored", "1h24m0s pod reset", "1h25m0s pod restored", "2h25m0s pod reset",
		}, h.after(145*time.Minute+time.Second))
		assert.Equal(t, 11, h.patches())
		h.change("pod", pt.Verdict(time.Now()))
		assert.Equal(t, []string{"2h25m1s pod confirmed"}, h.after(time.Minute))
	})
}

func TestWholePodFromAReplyIsDroppedOnceTheWatchHasIt(t *testing.T) {
	bubble(t, func(h *harness) {
		h.add(stale("pod", func(pod *v1.Pod) { pod.Spec.Hostname = "not kept by Trim" }))
		h.newLoop(lister.Options{Trim: true}, reset.Options{})
		h.runLoop()
		require.Equal(t, []string{"0s pod reset", "1m0s pod restored"}, h.after(2*time.Minute))
		pods, err := h.Demand()
		require.NoError(t, err)
		require.Len(t, pods, 1)
		assert.Empty(t, pods[0].Spec.Hostname)
	})
}

func TestCapGivesEachPodItsTurnOldestFirst(t *testing.T) {
	bubble(t, func(h *harness) {
		for i, name := range []string{"c", "b", "a"} {
			h.add(pt.Pod(name, pt.Verdict(ago(time.Duration(i+1)*time.Hour))))
		}
		h.run(reset.Options{MaxOutstanding: 1, Cooldown: reset.Off, Policy: reset.OlderThan(0)})
		assert.Equal(t, []string{
			"0s a reset", "1m0s a restored", "1m0s b reset", "2m0s b restored", "2m0s c reset", "3m0s c restored", "3m0s a reset",
		}, h.after(3*time.Minute+time.Second))
	})
}

func TestRestoresGoBeforeResetsAndWritesArePaced(t *testing.T) {
	bubble(t, func(h *harness) {
		h.add(stale("a"), stale("b"), stale("c"), stale("d"), pt.Pod("due", pt.Outstanding(ago(time.Hour), ago(59*time.Second))))
		h.run(reset.Options{WriteQPS: 0.5, Workers: 1})
		assert.Equal(t, []string{"0s a reset", "2s due restored", "4s b reset", "6s c reset", "8s d reset"}, h.after(10*time.Second))
	})
}

func TestFailingPodBacksOffAndGivesUpItsSlot(t *testing.T) {
	for _, cause := range []error{errForbidden, apierrors.NewInternalError(fmt.Errorf("webhook"))} {
		bubble(t, func(h *harness) {
			var healed atomic.Bool
			h.failWrites(func(name string) error {
				if name == "bad" && !healed.Load() {
					return cause
				}
				return nil
			})
			h.add(stale("bad"), stale("good"))
			h.run(reset.Options{MaxOutstanding: 1, RestoreAfter: time.Second, Cooldown: 24 * time.Hour})
			assert.Regexp(t, `[ \[][0-2]s good reset`, fmt.Sprint(h.after(time.Hour)))
			assert.Less(t, h.patches(), 25)
			healed.Store(true)
			assert.Len(t, h.after(16*time.Minute), 2)
		})
	}
}

func TestFailedRestoreIsRetriedSoon(t *testing.T) {
	bubble(t, func(h *harness) {
		h.add(pt.Pod("pod", pt.Outstanding(ago(time.Hour), time.Now())))
		outageEnds := time.Now().Add(time.Hour)
		h.failWrites(func(string) error {
			if time.Now().Before(outageEnds) {
				return errForbidden
			}
			return nil
		})
		h.run(reset.Options{Cooldown: time.Hour})
		h.after(time.Hour + 30*time.Second)
		assert.Equal(t, conditions.Unschedulable, conditions.StateOf(h.get("pod")))
	})
}

func TestLaggingCacheIsNotJudged(t *testing.T) {
	bubble(t, func(h *harness) {
		pod, events := stale("pod"), watch.NewFake()
		h.add(pod)
		h.client.PrependWatchReactor("pods", clienttesting.DefaultWatchReactor(events, nil))
		version := func(v string) pt.Option { return func(p *v1.Pod) { p.ResourceVersion = v } }
		h.client.PrependReactor("patch", "pods", func(clienttesting.Action) (bool, runtime.Object, error) {
			return true, pt.With(pod, pt.Outstanding(ago(time.Hour), time.Now()), version("10")), nil
		})
		h.run(reset.Options{RestoreAfter: reset.Off})
		events.Modify(pt.With(pod, version("9")))
		assert.Equal(t, []string{"0s pod reset"}, h.after(time.Minute))
		events.Modify(pt.With(pod, version("11"), pt.Verdict(time.Now())))
		assert.Equal(t, []string{"1m0s pod confirmed"}, h.after(0))
	})
}

func TestStop(t *testing.T) {
	for name, c := range map[string]struct {
		options reset.Options
		prepare func(*harness)
		state   conditions.State
		failed  bool
	}{
		"restores":       {reset.Options{}, func(*harness) {}, conditions.Unschedulable, false},
		"restore is off": {reset.Options{RestoreAfter: reset.Off}, func(*harness) {}, conditions.Reset, false},
		"halted":         {reset.Options{}, func(h *harness) { h.Halt(); h.after(0) }, conditions.Reset, false},
		"forbidden":      {reset.Options{}, func(h *harness) { h.failWrites(func(string) error { return errForbidden }) }, conditions.Reset, true},
		"slow pace":      {reset.Options{WriteQPS: 0.01}, func(*harness) {}, conditions.Unschedulable, false},
		"out of time":    {reset.Options{}, func(h *harness) { h.failWrites(func(string) error { return errUnavailable }) }, conditions.Reset, true},
	} {
		bubble(t, func(h *harness) {
			h.add(stale("pod"))
			stop := h.run(c.options)
			c.prepare(h)
			if err := stop(); c.failed {
				assert.ErrorIs(t, err, reset.ErrWriteFailed, name)
			} else {
				assert.NoError(t, err, name)
			}
			assert.LessOrEqual(t, time.Since(h.start), 10*time.Second, name)
			assert.Equal(t, c.state, conditions.StateOf(h.get("pod")), name)
			assert.Error(t, h.Run(h.t.Context()), "a loop runs once")
		})
	}
}

func TestDryRunLoopReportsOnceAndWritesNothing(t *testing.T) {
	bubble(t, func(h *harness) {
		h.add(stale("pod"), pt.Pod("due", pt.Outstanding(ago(time.Hour), ago(time.Hour))))
		stop := h.run(reset.Options{DryRun: true})
		assert.Equal(t, []string{"0s pod reset"}, h.after(time.Hour))
		require.NoError(t, stop())
		assert.Zero(t, h.patches())
	})
}

func TestRunOnceStaysForTheEndings(t *testing.T) {
	bubble(t, func(h *harness) {
		h.add(stale("a"), stale("b"), stale("over-cap"), pt.Pod("later", pt.Verdict(ago(290*time.Second))),
			pt.Pod("due", pt.Outstanding(ago(time.Hour), ago(time.Hour))), pt.Pod("earlier", pt.Outstanding(ago(time.Hour), ago(time.Second))))
		h.newLoop(lister.Options{}, reset.Options{MaxOutstanding: 3, Cooldown: reset.Off})
		time.AfterFunc(time.Second, func() { h.change("a", pt.Bound) })
		results, err := h.RunOnce(h.t.Context())
		require.NoError(t, err)
		assert.Equal(t, []string{"due restored", "a scheduled", "b restored", "over-cap skipped", "earlier restored"}, outcomes(results))
		assert.Equal(t, time.Minute, time.Since(h.start))
	})
}

func TestNewNodeWaitsForTheSchedulerToSettle(t *testing.T) {
	bubble(t, func(h *harness) {
		old := pt.Node("old", "4", ago(2*time.Hour))
		h.add(old, stale("fits", pt.CPU("1"), pt.Written(ago(time.Hour))), stale("large", pt.CPU("9")), stale("other", pt.CPU("9")))
		h.run(reset.Options{Policy: reset.OnNewNodes(reset.NodesOptions{})})
		assert.Empty(t, h.after(time.Minute))

		h.add(pt.Node("new", "4", time.Now()))
		assert.Empty(t, h.after(9*time.Second))
		h.change("other", pt.Message("the scheduler is at work"))
		assert.Equal(t, []string{"1m19s fits reset", "2m19s fits restored"}, h.after(24*time.Hour))
	})
}

func TestPassLeavesARunningLoopsViewOfNodes(t *testing.T) {
	bubble(t, func(h *harness) {
		policy, pod := reset.OnNewNodes(reset.NodesOptions{Settle: time.Hour}), stale("pod")
		h.add(pod)
		h.run(reset.Options{Policy: policy})
		_, err := reset.Once(h.t.Context(), h.client, nil, reset.Options{Policy: policy})
		require.NoError(t, err)
		_, err = reset.Once(h.t.Context(), h.client, nil, reset.Options{Policy: policy, Workers: -1})
		require.ErrorIs(t, err, reset.ErrInvalidOptions)

		h.add(pt.Node("new", "4", time.Now()))
		_, inDoubt := policy.StaleAt(pod, conditions.TransitionTime(pod))
		assert.True(t, inDoubt)
	})
}

func TestLoopLogsThatItsListerWasNeverRun(t *testing.T) {
	bubble(t, func(h *harness) {
		pods, err := lister.New(h.client, lister.Options{})
		require.NoError(t, err)
		loop, err := reset.NewLoop(h.client, pods, reset.Options{})
		require.NoError(t, err)
		logger := ktesting.NewLogger(ktesting.NopTL{}, ktesting.NewConfig(ktesting.BufferLogs(true)))
		ctx, cancel := context.WithTimeout(klog.NewContext(h.t.Context(), logger), time.Minute)
		defer cancel()
		require.NoError(t, loop.Run(ctx))
		assert.Contains(t, logger.GetSink().(ktesting.Underlier).GetBuffer().String(), "the lister has not been run")
	})
}
