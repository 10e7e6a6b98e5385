package e2e

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unschedwatch/unschedwatch/conditions"
	"github.com/unschedwatch/unschedwatch/explain"
	"github.com/unschedwatch/unschedwatch/internal/base/record"
	"github.com/unschedwatch/unschedwatch/internal/testing/podtest"
)

func TestSchedulerAnswersAReset(t *testing.T) {
	e := withScheduler(t)
	e.node("small", "1")
	e.pod("pod", podtest.CPU("2"))
	e.untilCause(explain.InsufficientResource)
	since := e.json("list")["pod"].Since
	nextSecond()

	// Up to 1.31 the patch's annotation makes the scheduler retry.
	want, limit := "restored", "--restore-after=8s"
	if e.Minor <= 31 {
		want, limit = "confirmed", "--restore-after=30s"
	}
	assert.Equal(t, want, e.json("reset", "--older-than=1s", "--wait", limit)["pod"].Outcome)
	assert.Equal(t, since, e.json("list")["pod"].Since)

	// Unknown does not keep a pod from being placed.
	assert.Equal(t, "reset", e.json("reset", "--older-than=0", "--cooldown=0")["pod"].Outcome)
	e.node("large", "8")
	e.until("the pod is placed", func() bool { return e.get("pod").Spec.NodeName == "large" })
}

func TestSinceSurvivesTheSchedulersAnswer(t *testing.T) {
	e := withScheduler(t)
	e.pod("pod", podtest.CPU("2")) // With no nodes, no plugin rejects it, so every version answers.
	e.untilCause(explain.NoNodes)
	since := e.json("list")["pod"].Since
	nextSecond()
	assert.Equal(t, "confirmed", e.json("reset", "--older-than=1s", "--wait")["pod"].Outcome)

	after := e.json("list")["pod"]
	assert.Equal(t, since, after.Since)
	assert.True(t, after.LastTransitionTime.After(since))
}

func TestSchedulerKeepsTheTransitionTimeButNotTheWriteTime(t *testing.T) {
	e := withScheduler(t)
	e.pod("pod", podtest.CPU("2"))
	e.untilCause(explain.NoNodes)
	first := e.get("pod")
	nextSecond()
	e.node("large", "8", podtest.Cordoned) // 1.25 retries a pod only for a node that is large enough.
	e.untilCause(explain.NodeUnschedulable)

	second := e.get("pod")
	assert.Equal(t, conditions.TransitionTime(first), conditions.TransitionTime(second))
	before, known := record.VerdictWrittenAt(first)
	require.True(t, known)
	after, _ := record.VerdictWrittenAt(second)
	assert.Greater(t, after.Sub(before), time.Duration(0))
}

func (e *env) untilCause(code explain.Code) {
	e.t.Helper()
	var c v1.PodCondition
	defer func() { e.t.Log(c.Message) }()
	e.until("the pod has the cause "+string(code), func() bool {
		pod := must(e.Client.CoreV1().Pods(e.ns).Get(e.ctx, "pod", metav1.GetOptions{}))(e.t)
		c, _ = conditions.Get(pod, v1.PodScheduled)
		causes := explain.Causes(pod)
		return len(causes) > 0 && causes[0].Code == code
	})
}
