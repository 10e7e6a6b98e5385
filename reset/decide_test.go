package reset

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unschedwatch/unschedwatch/conditions"
	"github.com/unschedwatch/unschedwatch/internal/base/record"
	pt "github.com/unschedwatch/unschedwatch/internal/testing/podtest"
)

func second(n int) time.Time { return time.Unix(1_000_000+int64(n), 0) }

// decideByRecord judges pod by the record that it carries.
func (r rules) decideByRecord(pod *v1.Pod, now time.Time) decision {
	return r.decide(pod, record.Of(pod), now)
}

func TestDecide(t *testing.T) {
	r := rules{policy: OlderThan(300 * time.Second), restoreAfter: time.Minute, cooldown: 300 * time.Second}
	restored := func(count int) pt.Option {
		return pt.Record(record.Record{ResetAt: metav1.NewTime(second(300)), RestoredAt: metav1.NewTime(second(360)), Count: count})
	}
	old, outstanding := pt.Verdict(second(0)), pt.Outstanding(second(0), second(300))
	const never = -1
	for name, c := range map[string]struct {
		options []pt.Option
		want    action
		from    int
	}{
		"by age":                   {[]pt.Option{old}, resetVerdict, 300},
		"null time":                {[]pt.Option{pt.Created(second(100)), pt.Verdict(time.Time{})}, resetVerdict, 400},
		"malformed record":         {[]pt.Option{old, pt.Annotation("{")}, resetVerdict, 300},
		"cooldown from restore":    {[]pt.Option{old, restored(1)}, resetVerdict, 660},
		"cooldown from the answer": {[]pt.Option{pt.Verdict(second(400)), restored(2)}, resetVerdict, 400 + 2*300},
		"cooldown at its limit":    {[]pt.Option{old, restored(math.MaxInt)}, resetVerdict, 360 + 12*300},
		"outstanding":              {[]pt.Option{outstanding}, restoreVerdict, 360},
		"outstanding, new reason":  {[]pt.Option{outstanding, pt.Condition(v1.ConditionUnknown, v1.PodReasonSchedulerError, second(300))}, restoreVerdict, 360},
		"someone else's Unknown":   {[]pt.Option{outstanding, pt.Condition(v1.ConditionUnknown, v1.PodReasonUnschedulable, second(301))}, leave, never},
		"later release":            {[]pt.Option{old, pt.Annotation(`{"v":2}`)}, leave, never},
		"nominated":                {[]pt.Option{old, pt.Nominated}, leave, never},
		"bound while outstanding":  {[]pt.Option{outstanding, pt.Bound}, leave, never},
	} {
		pod := pt.Pod("pod", c.options...)
		if c.from == never {
			assert.Equal(t, leave, r.decideByRecord(pod, second(1e6)).action, name)
			continue
		}
		early := r.decideByRecord(pod, second(c.from).Add(-time.Millisecond))
		assert.Equal(t, leave, early.action, name)
		assert.WithinDuration(t, second(c.from), early.recheck, 0, name)
		assert.Equal(t, c.want, r.decideByRecord(pod, second(c.from)).action, name)
	}
	assert.Equal(t, leave, r.decideByRecord(pt.Pod("pod", outstanding), second(240)).action)
	assert.Equal(t, restoreVerdict, r.decideByRecord(pt.Pod("pod", outstanding), second(239)).action, "dated too far ahead")
	assert.Positive(t, cooldownAfter(9, math.MaxInt64))
}

// TestRandomLives plays pods through random histories, and checks each decision
// against what the history says, not against what the record says.
func TestRandomLives(t *testing.T) {
	resets, restores := 0, 0
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		seconds := func(limit int) time.Duration { return time.Duration(random.IntN(limit)) * time.Second }
		age := seconds(20)
		r := rules{policy: OlderThan(age), restoreAfter: seconds(8), cooldown: seconds(6)}
		now := second(0)
		pod := pt.Pod("pod", pt.Verdict(now))
		verdict, judged, ended, resetAt, count := now, now, time.Time{}, time.Time{}, 0

		for range 150 {
			now = now.Add(seconds(4))
			if !resetAt.IsZero() && random.IntN(8) == 0 { // The scheduler answers.
				pod, verdict, judged, ended, resetAt = pt.With(pod, pt.Verdict(now)), now, now, now, time.Time{}
			}
			want := leave
			if !resetAt.IsZero() && r.restoreAfter > 0 && now.Sub(resetAt) >= r.restoreAfter {
				want = restoreVerdict
			}
			rested := count == 0 || now.Sub(ended) >= r.cooldown*time.Duration(min(12, math.Pow(2, float64(count-1))))
			if resetAt.IsZero() && now.Sub(judged) >= age && rested {
				want = resetVerdict
			}
			d := r.decideByRecord(pod, now)
			require.Equal(t, want, d.action, "seed %d", seed)
			require.True(t, d.recheck.IsZero() || d.recheck.After(now), "seed %d", seed)
			for _, untouchable := range []pt.Option{pt.Bound, pt.Terminating, pt.Phase(v1.PodFailed)} {
				require.Equal(t, leave, r.decideByRecord(pt.With(pod, untouchable), now).action, "seed %d", seed)
			}

			switch w := newWrite(want, pod, record.Of(pod), now); want {
			case resetVerdict:
				pod = pt.With(pod, pt.Record(w.record), pt.Condition(v1.ConditionUnknown, v1.PodReasonUnschedulable, w.record.ResetAt.Time))
				resetAt, judged, count, resets = now, now, count+1, resets+1
			case restoreVerdict:
				require.WithinDuration(t, verdict, w.record.VerdictAt.Time, 0, "seed %d", seed)
				pod = pt.With(pod, pt.Record(w.record), pt.Verdict(verdict))
				resetAt, ended, restores = time.Time{}, now, restores+1
			}
			require.WithinDuration(t, second(0), conditions.Since(pod), 0, "seed %d", seed)
		}
	}
	assert.Greater(t, min(resets, restores), 1000)
}

func TestOneThresholdResetsOnceEvenWithinItsSecond(t *testing.T) {
	policy := Before(second(10).Add(time.Millisecond))
	pod := pt.Pod("pod", pt.Verdict(second(10)))
	assert.True(t, IsStale(policy, pod, second(10)))
	assert.False(t, IsStale(policy, pt.With(pod, pt.Outstanding(second(10), second(10)), pt.Verdict(second(10))), second(10)))
}

func TestPatchHasNothingElse(t *testing.T) {
	body, err := newWrite(resetVerdict, pt.Pod("pod", pt.Verdict(second(0))), record.Record{}, second(60)).encode()
	require.NoError(t, err)
	assert.JSONEq(t, `{
		"metadata": {"resourceVersion": "1", "annotations": {"unschedwatch.io/reset":
			"{\"v\":1,\"uid\":\"uid-pod\",\"resetAt\":\"1970-01-12T13:47:40Z\",\"verdictAt\":\"1970-01-12T13:46:40Z\",\"since\":\"1970-01-12T13:46:40Z\",\"count\":1}"}},
		"status": {"conditions": [{"type": "PodScheduled", "status": "Unknown", "lastTransitionTime": "1970-01-12T13:47:40Z"}]}}`, string(body))
}

func BenchmarkDecide(b *testing.B) {
	r, pod := rules{policy: OlderThan(time.Minute), cooldown: time.Minute}, pt.Pod("pod", pt.Outstanding(second(0), second(1)), pt.Verdict(second(0)))
	for b.Loop() {
		r.decideByRecord(pod, second(600))
	}
}
