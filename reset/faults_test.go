package reset_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/watch"
	clienttesting "k8s.io/client-go/testing"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/unschedwatch/unschedwatch/conditions"
	"github.com/unschedwatch/unschedwatch/internal/base/record"
	pt "github.com/unschedwatch/unschedwatch/internal/testing/podtest"
	"github.com/unschedwatch/unschedwatch/lister"
	"github.com/unschedwatch/unschedwatch/reset"
)

func serve(r request) (*v1.Pod, error) { return r.serve() }

func noRecord(pod *v1.Pod) { delete(pod.Annotations, record.Annotation) }

// first applies fault to the first request that matches.
func first(matches func(request) bool, fault func(request) (*v1.Pod, error)) func(request) (*v1.Pod, error) {
	var struck atomic.Bool
	return func(r request) (*v1.Pod, error) {
		if matches(r) && !struck.Swap(true) {
			return fault(r)
		}
		return r.serve()
	}
}

func loseReply(r request) (*v1.Pod, error) {
	_, _ = r.serve()
	return nil, errLostReply
}

// silenceWatch leaves the engine with only its own requests to learn from.
func (h *harness) silenceWatch() {
	h.client.PrependWatchReactor("pods", func(clienttesting.Action) (bool, watch.Interface, error) { return true, watch.NewFake(), nil })
}

// runOnce runs a pass that is stopped after limit.
func (h *harness) runOnce(options reset.Options, limit time.Duration) ([]string, error) {
	h.newLoop(lister.Options{}, options)
	ctx, cancel := context.WithCancel(h.t.Context())
	defer cancel()
	defer time.AfterFunc(limit, cancel).Stop()
	results, err := h.RunOnce(ctx)
	return outcomes(results), err
}

func (h *harness) state(name string) conditions.State { return conditions.StateOf(h.get(name)) }

func TestRunOnceOutlastsAnOutageAcrossTheDeadline(t *testing.T) {
	notFoundAtAProxy := apierrors.NewGenericServerResponse(404, "patch", v1.Resource("pods"), "pod", "no backend", 0, true)
	for _, cause := range []error{errUnavailable, errLostReply, errForbidden, notFoundAtAProxy} {
		bubble(t, func(h *harness) {
			h.withFaults(func(r request) (*v1.Pod, error) {
				if since := time.Since(h.start); since > time.Second && since < time.Hour {
					return nil, cause
				}
				return r.serve()
			})
			h.add(stale("pod"))
			got, err := h.runOnce(reset.Options{}, 2*time.Hour)
			assert.NoError(t, err)
			assert.Equal(t, []string{"pod restored"}, got, cause)
			assert.WithinRange(t, time.Now(), h.start.Add(time.Hour), h.start.Add(time.Hour+31*time.Second))
		})
	}
}

func TestRunOnceWithNoRightToWriteDoesNotWait(t *testing.T) {
	bubble(t, func(h *harness) {
		h.failWrites(func(string) error { return errForbidden })
		h.add(stale("pod"), pt.Pod("due", pt.Outstanding(ago(time.Hour), ago(time.Hour))))
		got, err := h.runOnce(reset.Options{}, time.Hour)
		assert.ErrorIs(t, err, errForbidden)
		assert.Equal(t, []string{"due failed", "pod failed"}, got)
		assert.Zero(t, time.Since(h.start))
	})
}

func TestStopIsNotPaced(t *testing.T) {
	bubble(t, func(h *harness) {
		h.silenceWatch()
		h.withFaults(func(r request) (*v1.Pod, error) {
			time.Sleep(300 * time.Millisecond)
			return r.serve()
		})
		for i := range reset.DefaultMaxOutstanding {
			h.add(pt.Pod(fmt.Sprint(i), pt.Outstanding(ago(time.Hour), time.Now())))
		}
		require.NoError(t, h.run(reset.Options{WriteQPS: 20})())
		assert.Len(t, h.server.writes(), reset.DefaultMaxOutstanding)
	})
}

func TestStopRestoresDespiteAWriteThatHangs(t *testing.T) {
	for name, c := range map[string]struct {
		matches func(request) bool
		lands   bool
		want    string
	}{
		"a reset":                   {request.isReset, false, "c failed"},
		"a reset that has landed":   {request.isReset, true, "c restored"},
		"a restore":                 {request.isRestore, false, "c restored"},
		"a restore that has landed": {request.isRestore, true, "c restored"},
	} {
		bubble(t, func(h *harness) {
			h.withFaults(first(func(r request) bool { return r.name == "c" && c.matches(r) }, func(r request) (*v1.Pod, error) {
				if c.lands {
					_, _ = r.serve()
				}
				return r.hang()
			}))
			h.add(stale("a"), stale("b"), stale("c"))
			// The stop comes while c's write hangs, and before any time-out.
			stopAt := 2 * time.Second
			if c.matches(request{patch: stale("")}) {
				stopAt += time.Minute
			}
			got, err := h.runOnce(reset.Options{Workers: 1}, stopAt)
			assert.Equal(t, c.want == "c failed", errors.Is(err, reset.ErrWriteFailed), name)
			assert.Equal(t, []string{"a restored", "b restored", c.want}, got, name)
			assert.Equal(t, conditions.Unschedulable, h.state("c"), name)
		})
	}
}

func TestLostReplyIsRecoveredByARead(t *testing.T) {
	resent := func(r request) (*v1.Pod, error) {
		_, _ = r.serve()
		return r.serve()
	}
	neverArrived := func(request) (*v1.Pod, error) { return nil, errLostReply }
	for name, fault := range map[string]func(request) (*v1.Pod, error){"landed": loseReply, "resent": resent, "never arrived": neverArrived} {
		for _, matches := range []func(request) bool{request.isReset, request.isRestore} {
			bubble(t, func(h *harness) {
				h.withFaults(first(matches, fault))
				h.add(stale("pod"))
				for _, want := range []reset.Outcome{reset.Reset, reset.Restored} {
					results, err := reset.Once(h.t.Context(), h.server, []*v1.Pod{h.get("pod")}, reset.Options{})
					require.NoError(t, err, name)
					assert.Equal(t, []string{"pod " + string(want)}, outcomes(results), name)
					time.Sleep(time.Minute)
				}
				assert.Len(t, h.server.writes(), 2, name)
			})
		}
	}
}

func TestResetInDoubtHoldsItsSlotAndIsRestored(t *testing.T) {
	bubble(t, func(h *harness) {
		h.silenceWatch()
		losing := first(request.isReset, loseReply)
		h.withFaults(func(r request) (*v1.Pod, error) {
			if r.patch == nil && time.Since(h.start) < 10*time.Second {
				return nil, errUnavailable
			}
			return losing(r)
		})
		h.add(stale("a"), stale("b"))
		h.run(reset.Options{MaxOutstanding: 1})
		h.after(59 * time.Second)
		assert.Equal(t, []string{"a"}, pt.Names(h.server.writes()))
		assert.Equal(t, []string{"1m0s a restored", "1m0s b reset"}, h.after(2*time.Second))
	})
}

func TestResetThatLandsLateIsRecognised(t *testing.T) {
	bubble(t, func(h *harness) {
		var late atomic.Pointer[request]
		h.withFaults(func(r request) (*v1.Pod, error) {
			if r.isReset() && late.CompareAndSwap(nil, &r) {
				time.Sleep(2 * time.Second)
				return nil, errLostReply
			}
			if r.isReset() { // The first lands after the read that did not find it.
				_, _ = late.Load().serve()
			}
			return r.serve()
		})
		h.add(stale("pod"))
		results, err := reset.Once(h.t.Context(), h.server, []*v1.Pod{h.get("pod")}, reset.Options{})
		require.NoError(t, err)
		assert.Equal(t, []string{"pod reset"}, outcomes(results))
		assert.WithinDuration(t, h.start, record.Of(results[0].Pod).ResetAt.Time, 0)
	})
}

func TestResetIsRestoredFromMemory(t *testing.T) {
	earlier := pt.Record(record.Record{ResetAt: metav1.Unix(1, 0), Count: 1})
	for name, replace := range map[string]pt.Option{"removed": noRecord, "garbled": pt.Annotation("{"), "rolled back": earlier} {
		bubble(t, func(h *harness) {
			h.withFaults(serve)
			h.add(stale("pod", earlier))
			time.AfterFunc(time.Second, func() { h.change("pod", replace) })
			got, err := h.runOnce(reset.Options{}, time.Hour)
			require.NoError(t, err)
			assert.Equal(t, []string{"pod restored"}, got, name)
			assert.Equal(t, conditions.Unschedulable, h.state("pod"), name)
			assert.WithinDuration(t, h.start.Add(-time.Hour), conditions.TransitionTime(h.get("pod")), 0)
			assert.Equal(t, 2, record.Of(h.get("pod")).Count, name)
		})
	}
}

func TestCooldownOutlastsTheAnnotation(t *testing.T) {
	bubble(t, func(h *harness) {
		h.withFaults(serve)
		h.add(stale("pod"))
		h.run(reset.Options{})
		h.after(2 * time.Minute)
		h.change("pod", noRecord)
		assert.Equal(t, []string{"6m0s pod reset"}, h.after(270*time.Second))
	})
}

func TestRecordThatDoesNotStickIsUndoneAndNotRepeated(t *testing.T) {
	for name, run := range map[string]func(*harness){
		"Once": func(h *harness) {
			results, err := reset.Once(h.t.Context(), h.server, []*v1.Pod{h.get("pod")}, reset.Options{})
			assert.ErrorContains(t, err, "did not stay on the pod")
			assert.Equal(t, []string{"pod failed"}, outcomes(results))
		},
		"RunOnce": func(h *harness) {
			got, err := h.runOnce(reset.Options{RestoreAfter: reset.Off}, time.Hour)
			assert.ErrorIs(t, err, reset.ErrWriteFailed)
			assert.Equal(t, []string{"pod failed"}, got)
		},
		"Run": func(h *harness) {
			h.run(reset.Options{Cooldown: reset.Off})
			assert.Equal(t, []string{"0s pod failed"}, h.after(3*time.Hour))
		},
	} {
		bubble(t, func(h *harness) {
			h.withFaults(serve)
			h.server.admit = noRecord
			h.add(stale("pod"))
			want := h.get("pod").Status.Conditions[0].LastTransitionTime.Time
			run(h)
			assert.Equal(t, conditions.Unschedulable, h.state("pod"), name)
			assert.WithinDuration(t, want, conditions.TransitionTime(h.get("pod")), 0)
			assert.Len(t, h.server.writes(), 2, name)
		})
	}
}

func TestNoRoomForAnnotationsStrandsNoPod(t *testing.T) {
	seen := map[string]int{}
	for room := 100; room <= 220; room += 10 {
		bubble(t, func(h *harness) {
			h.withFaults(serve)
			h.add(stale("pod", func(pod *v1.Pod) {
				pod.Annotations = map[string]string{"a": strings.Repeat("x", apivalidation.TotalAnnotationSizeLimitB-1-room)}
			}))
			got, _ := h.runOnce(reset.Options{}, time.Hour)
			assert.Equal(t, conditions.Unschedulable, h.state("pod"), "%d bytes of room", room)
			seen[fmt.Sprint(got, record.Of(h.get("pod")).Restored())]++
		})
	}
	assert.Equal(t, map[string]int{"[pod failed] false": 6, "[pod restored] false": 3, "[pod restored] true": 4}, seen)
}

func TestPodThatLeavesTheSelectionFreesItsSlotWithRestoreOff(t *testing.T) {
	bubble(t, func(h *harness) {
		h.add(stale("a", pt.Label("app", "web")), stale("b", pt.Label("app", "web")))
		h.newLoop(lister.Options{Selector: labels.Set{"app": "web"}.AsSelector()}, reset.Options{MaxOutstanding: 1, RestoreAfter: reset.Off})
		h.runLoop()
		require.Equal(t, []string{"0s a reset"}, h.after(time.Second))
		h.change("a", pt.Label("app", "other"))
		assert.Equal(t, []string{"1s b reset"}, h.after(time.Minute))
	})
}

func TestHaltedRunOnceClaimsNoDeadline(t *testing.T) {
	bubble(t, func(h *harness) {
		h.add(stale("a"), stale("b"))
		h.newLoop(lister.Options{}, reset.Options{WriteQPS: 0.1})
		time.AfterFunc(time.Second, h.Halt)
		results, err := h.RunOnce(h.t.Context())
		assert.Equal(t, []string{"a reset", "b skipped"}, outcomes(results))
		assert.NotErrorIs(t, err, context.DeadlineExceeded)
		assert.ErrorContains(t, err, "halted")
		assert.Equal(t, time.Second, time.Since(h.start))
	})
}

func TestDryRunLoopKeepsToTheCap(t *testing.T) {
	bubble(t, func(h *harness) {
		h.add(stale("a"), stale("b"), stale("c"))
		h.run(reset.Options{DryRun: true, MaxOutstanding: 2, Workers: 1})
		assert.Equal(t, []string{"0s a reset", "0s b reset", "1m0s c reset"}, h.after(time.Hour))
	})
}

func TestPassUsesEachSlotOnceHoweverFastTheAnswers(t *testing.T) {
	bubble(t, func(h *harness) {
		h.add(stale("a"), stale("b"), stale("c"))
		time.AfterFunc(time.Second/2, func() { h.change("a", pt.Bound) })
		got, err := h.runOnce(reset.Options{MaxOutstanding: 2, WriteQPS: 1}, time.Hour)
		require.NoError(t, err)
		assert.Equal(t, []string{"a scheduled", "b restored", "c skipped"}, got)
	})
}

func TestHookThatBlocksDelaysNoRestore(t *testing.T) {
	bubble(t, func(h *harness) {
		h.add(stale("a"), stale("b"))
		h.newLoop(lister.Options{}, reset.Options{})
		h.blocked = make(chan struct{})
		h.runLoop()
		time.Sleep(61 * time.Second)
		assert.Equal(t, 4, h.patches())
		close(h.blocked)
	})
}

func TestStopWaitsForASlowServer(t *testing.T) {
	for name, isSlow := range map[string]func(request) bool{"reset": request.isReset, "restore": request.isRestore} {
		bubble(t, func(h *harness) {
			h.withFaults(func(r request) (*v1.Pod, error) {
				if isSlow(r) {
					time.Sleep(8 * time.Second)
					assert.NoError(t, r.ctx.Err(), name)
				}
				return r.serve()
			})
			h.add(stale("pod"))
			require.NoError(t, h.run(reset.Options{})(), name)
			assert.Len(t, h.server.writes(), 2, name)
		})
	}
}

func TestStopEndsUnderAClockThatStandsStill(t *testing.T) {
	bubble(t, func(h *harness) {
		h.add(stale("pod"))
		stop := h.run(reset.Options{Clock: clocktesting.NewFakeClock(time.Now())})
		h.failWrites(func(string) error { return errForbidden })
		assert.ErrorIs(t, stop(), errForbidden)
	})
}

func TestRunOnceThatReachesNoServerReportsOnceAndDoesNotWait(t *testing.T) {
	for _, fault := range []func(request) (*v1.Pod, error){
		func(request) (*v1.Pod, error) { return nil, &net.OpError{Op: "dial", Err: syscall.ECONNREFUSED} },
		func(r request) (*v1.Pod, error) {
			if r.patch != nil {
				return nil, errUnavailable
			}
			return r.serve()
		},
	} {
		bubble(t, func(h *harness) {
			h.withFaults(fault)
			h.add(stale("pod"))
			_, err := h.runOnce(reset.Options{}, time.Hour)
			assert.ErrorIs(t, err, reset.ErrWriteFailed)
			assert.Len(t, h.after(0), 1)
			assert.Less(t, time.Since(h.start), 5*time.Second)
		})
	}
}

func TestSlowRepliesDoNotSlowThePace(t *testing.T) {
	bubble(t, func(h *harness) {
		h.withFaults(func(r request) (*v1.Pod, error) {
			time.Sleep(900 * time.Millisecond)
			return r.serve()
		})
		h.add(stale("a"), stale("b"), stale("c"))
		h.run(reset.Options{Workers: 1, WriteQPS: 1})
		assert.Equal(t, []string{"0s a reset", "1s b reset", "2s c reset"}, h.after(10*time.Second))
	})
}
