package reset_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"

	"github.com/unschedwatch/unschedwatch/conditions"
	"github.com/unschedwatch/unschedwatch/internal/base/record"
	pt "github.com/unschedwatch/unschedwatch/internal/testing/podtest"
	"github.com/unschedwatch/unschedwatch/lister"
	"github.com/unschedwatch/unschedwatch/reset"
)

// The name is spelled out, because every later release must recognise it.
func nudged(pod *v1.Pod) { pod.Status.NominatedNodeName = "nudge.unschedwatch.invalid" }

func priority(value int32) pt.Option { return func(pod *v1.Pod) { pod.Spec.Priority = &value } }

func (r request) isNomination() bool { return r.patch != nil && record.IsNudged(r.patch) }

func (r request) isClear() bool {
	return r.patch != nil && len(r.patch.Status.Conditions) == 0 && !r.isNomination()
}

// nudges returns the pods that were given our nomination.
func (h *harness) nudges() (names []string) {
	for _, pod := range h.server.writes() {
		if record.IsNudged(pod) {
			names = append(names, pod.Name)
		}
	}
	return names
}

func (h *harness) nudgeOnce(options reset.Options, names ...string) []string {
	var pods []*v1.Pod
	for _, name := range names {
		pods = append(pods, h.get(name))
	}
	options.Nudge = true
	results, err := reset.Once(h.t.Context(), h.server, pods, options)
	require.NoError(h.t, err)
	return outcomes(results)
}

func TestOneNudgeFollowsABatchOnItsHighestPriority(t *testing.T) {
	bubble(t, func(h *harness) {
		h.withFaults(serve)
		h.add(stale("a", priority(1)), stale("b", priority(5)), stale("c"), stale("tainted", priority(9), pt.Message("untolerated taint")))
		assert.Equal(t, []string{"a reset", "b reset", "c reset", "tainted reset"}, h.nudgeOnce(reset.Options{WriteQPS: 1}, "a", "b", "c", "tainted"))
		assert.Equal(t, []string{"a", "b", "c", "tainted", "b", "b"}, pt.Names(h.server.writes()))
		assert.Equal(t, []string{"b"}, h.nudges())
		before, after := h.server.writes()[1], h.get("b")
		assert.Equal(t, before.Status, after.Status)
		assert.Equal(t, before.Annotations, after.Annotations)
	})
}

func TestNoNudgeWhereItCannotHelp(t *testing.T) {
	for name, option := range map[string]pt.Option{
		"not short of resources": pt.Message("0/1 nodes are available: 1 node(s) didn't match Pod's node affinity/selector."),
		"another scheduler":      func(pod *v1.Pod) { pod.Spec.SchedulerName = "volcano" },
		"another process's":      pt.Outstanding(time.Unix(1, 0), time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)),
	} {
		bubble(t, func(h *harness) {
			h.withFaults(serve)
			h.add(stale("pod", option))
			h.run(reset.Options{Nudge: true})
			assert.Contains(t, h.after(2*time.Minute), "1m0s pod restored", name)
			assert.Empty(t, h.nudges(), name)
		})
	}
}

func TestNudgeNeverTouchesARealNomination(t *testing.T) {
	for _, before := range []func(request) bool{request.isNomination, request.isClear} {
		bubble(t, func(h *harness) {
			h.withFaults(first(before, func(r request) (*v1.Pod, error) {
				h.store("pod", pt.Nominated)
				return r.serve()
			}))
			h.add(stale("pod"))
			assert.Equal(t, []string{"pod reset"}, h.nudgeOnce(reset.Options{}, "pod"))
			assert.Equal(t, "node", h.get("pod").Status.NominatedNodeName)
		})
	}
}

func TestNudgeGetsThroughFaultsAndLeavesNothing(t *testing.T) {
	for name, c := range map[string]struct {
		fault  func(*harness) func(request) (*v1.Pod, error)
		nudges int
	}{
		"lost reply to the set":   {func(*harness) func(request) (*v1.Pod, error) { return first(request.isNomination, loseReply) }, 1},
		"lost reply to the clear": {func(*harness) func(request) (*v1.Pod, error) { return first(request.isClear, loseReply) }, 1},
		"refused": {func(*harness) func(request) (*v1.Pod, error) {
			return first(request.isNomination, func(request) (*v1.Pod, error) { return nil, errForbidden })
		}, 0},
		"changed before the set": {func(h *harness) func(request) (*v1.Pod, error) {
			return first(request.isNomination, func(r request) (*v1.Pod, error) { h.store("pod", pt.Label("a", "b")); return r.serve() })
		}, 1},
		"bound before the clear": {func(h *harness) func(request) (*v1.Pod, error) {
			return first(request.isClear, func(r request) (*v1.Pod, error) { h.store("pod", pt.Bound); return r.serve() })
		}, 1},
	} {
		bubble(t, func(h *harness) {
			h.withFaults(c.fault(h))
			h.add(stale("pod"))
			assert.Equal(t, []string{"pod reset"}, h.nudgeOnce(reset.Options{}, "pod"), name)
			assert.Len(t, h.nudges(), c.nudges, name)
			assert.Empty(t, h.get("pod").Status.NominatedNodeName, name)
		})
	}
}

func TestLoopSpacesOutItsNudges(t *testing.T) {
	bubble(t, func(h *harness) {
		h.withFaults(serve)
		for i := range 25 {
			h.add(pt.Pod(fmt.Sprint(i), pt.Verdict(ago(5*time.Minute-time.Duration(i)*time.Second))))
		}
		h.run(reset.Options{Nudge: true})
		h.after(time.Second / 2)
		assert.Len(t, h.nudges(), 1)
		h.after(50 * time.Second)
		assert.Len(t, h.nudges(), 4, "at 0, 10, 20 and 30 seconds")
	})
}

func TestLongBatchIsNudgedBeforeItsFirstDeadline(t *testing.T) {
	bubble(t, func(h *harness) {
		h.withFaults(serve)
		for i := range 90 {
			h.add(stale(fmt.Sprint(i)))
		}
		h.run(reset.Options{Nudge: true, WriteQPS: 1})
		h.after(30 * time.Second)
		assert.Len(t, h.nudges(), 1)
	})
}

func TestLaterPassOrLoopClearsWhatACrashLeft(t *testing.T) {
	for name, left := range map[string]pt.Option{"outstanding": pt.Outstanding(time.Unix(1, 0), time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)), "answered": pt.Verdict(time.Unix(1, 0))} {
		never := reset.Options{Policy: reset.Before(time.Time{})}
		for _, clean := range []func(*harness){
			func(h *harness) { h.run(never) },
			func(h *harness) {
				pods, err := lister.Fetch(h.t.Context(), h.client, lister.Options{}, conditions.Unschedulable, conditions.Reset)
				require.NoError(t, err)
				results, err := reset.Once(h.t.Context(), h.server, pods, never)
				require.NoError(t, err)
				assert.Empty(t, results)
			},
		} {
			bubble(t, func(h *harness) {
				h.withFaults(serve)
				h.add(stale("pod", left, nudged))
				clean(h)
				assert.Empty(t, h.get("pod").Status.NominatedNodeName, name)
			})
		}
	}
}

func TestDryRunNeitherNudgesNorClears(t *testing.T) {
	bubble(t, func(h *harness) {
		h.withFaults(serve)
		h.add(stale("a"), stale("b", nudged))
		assert.Equal(t, []string{"a reset", "b reset"}, h.nudgeOnce(reset.Options{DryRun: true}, "a", "b"))
		assert.Empty(t, h.server.writes())
	})
}

func TestRefusedClearIsRetriedAndDelaysNoRestore(t *testing.T) {
	bubble(t, func(h *harness) {
		h.withFaults(func(r request) (*v1.Pod, error) {
			if r.isClear() && time.Since(h.start) < 5*time.Minute {
				return nil, errForbidden
			}
			return r.serve()
		})
		h.add(stale("pod"))
		got, err := h.runOnce(reset.Options{Nudge: true}, time.Hour)
		require.NoError(t, err)
		assert.Equal(t, []string{"pod restored"}, got)
		assert.Contains(t, h.after(0), "1m0s pod restored")
		assert.Empty(t, h.get("pod").Status.NominatedNodeName)
	})
}
