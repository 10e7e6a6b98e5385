package conditions_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"

	"github.com/unschedwatch/unschedwatch/conditions"
	pt "github.com/unschedwatch/unschedwatch/internal/testing/podtest"
)

var noon = time.Date(2026, 1, 2, 12, 0, 0, 0, time.UTC)

func TestStateOf(t *testing.T) {
	verdict := pt.Verdict(noon)
	for want, cases := range map[conditions.State][][]pt.Option{
		conditions.None:           {{verdict, pt.Bound}, {verdict, pt.Terminating}, {pt.Gated, pt.Phase(v1.PodFailed)}, {verdict, pt.Phase(v1.PodSucceeded)}},
		conditions.Gated:          {{pt.Gated}, {verdict, pt.Nominated, pt.Gated}, {pt.Condition(v1.ConditionFalse, v1.PodReasonSchedulingGated, noon)}},
		conditions.Nominated:      {{verdict, pt.Nominated}},
		conditions.Unschedulable:  {{verdict}, {pt.Verdict(time.Time{})}},
		conditions.Reset:          {{pt.Outstanding(noon, noon)}, {pt.Condition(v1.ConditionUnknown, v1.PodReasonUnschedulable, noon), pt.Nominated}},
		conditions.SchedulerError: {{pt.Condition(v1.ConditionFalse, v1.PodReasonSchedulerError, noon)}},
		conditions.Unjudged:       {{}, {pt.Nominated}},
		conditions.Other: {
			{pt.Condition(v1.ConditionFalse, "Waiting", noon)}, {pt.Condition(v1.ConditionTrue, v1.PodReasonUnschedulable, noon)},
			{pt.Condition(v1.ConditionUnknown, v1.PodReasonSchedulerError, noon)},
		},
	} {
		for i, options := range cases {
			assert.Equal(t, want, conditions.StateOf(pt.Pod("pod", options...)), "case %d", i)
		}
	}
	assert.Equal(t, conditions.None, conditions.StateOf(nil))
}

func TestSetMovesTheTimeOnlyWithTheStatus(t *testing.T) {
	pod := pt.Pod("pod")
	c := v1.PodCondition{Type: v1.PodScheduled, Status: v1.ConditionFalse}
	for i, step := range []struct {
		change  func()
		changed bool
		movedAt int
	}{
		{func() {}, true, 0},
		{func() {}, false, 0},
		{func() { c.Message = "new" }, true, 0},
		{func() { c.LastProbeTime.Time = noon }, true, 0},
		{func() { c.LastProbeTime.Time = noon.In(time.FixedZone("", 3600)) }, false, 0},
		{func() { c.Status = v1.ConditionUnknown }, true, 5},
	} {
		step.change()
		assert.Equal(t, step.changed, conditions.Set(pod, c, noon.Add(time.Duration(i)*time.Hour+time.Millisecond)), "step %d", i)
		assert.Equal(t, noon.Add(time.Duration(step.movedAt)*time.Hour), conditions.TransitionTime(pod), "step %d", i)
	}
	assert.Len(t, pod.Status.Conditions, 1)
	_, found := conditions.Get(pod, v1.PodReady)
	assert.False(t, found)
}

func TestSince(t *testing.T) {
	later := noon.Add(time.Hour)
	reset := pt.Pod("pod", pt.Outstanding(noon, later))
	assert.WithinDuration(t, noon, conditions.Since(reset), 0)
	assert.WithinDuration(t, noon, conditions.Since(pt.With(reset, pt.Verdict(later))), 0)
	assert.Equal(t, later, conditions.Since(pt.With(reset, func(p *v1.Pod) { p.UID = "a copy" })))
	assert.Equal(t, noon, conditions.Since(pt.Pod("pod", pt.Created(noon), pt.Verdict(time.Time{}))))
}

func TestSliceIsAnOrderedPartition(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	moment := func() time.Time { return noon.Add(time.Duration(random.IntN(5)) * time.Second) }
	for range 1000 {
		var pods, wantFresh, wantStale []*v1.Pod
		threshold := moment().Add(time.Duration(random.IntN(2)) * time.Millisecond)
		for i := range random.IntN(10) {
			at, kind := moment(), random.IntN(3)
			pod := pt.Pod(fmt.Sprint(i), [][]pt.Option{{}, {pt.Created(moment()), pt.Verdict(at)}, {pt.Created(at), pt.Verdict(time.Time{})}}[kind]...)
			pods = append(pods, pod)
			if kind != 0 && at.Unix() > threshold.Unix() {
				wantFresh = append(wantFresh, pod)
			} else if kind != 0 {
				wantStale = append(wantStale, pod)
			}
		}
		given := slices.Clone(pods)
		fresh, stale := conditions.Slice(pods, threshold)
		require.Equal(t, wantFresh, fresh)
		require.Equal(t, wantStale, stale)
		require.Equal(t, given, pods)
	}
}

func TestCount(t *testing.T) {
	scheduled, unscheduled := conditions.Count([]*v1.Pod{
		pt.Pod("a", pt.Bound, pt.Verdict(noon)), pt.Pod("b"), pt.Pod("c", pt.Gated), pt.Pod("d", pt.Terminating), nil,
	})
	assert.Equal(t, []int{1, 2}, []int{scheduled, unscheduled})
}
