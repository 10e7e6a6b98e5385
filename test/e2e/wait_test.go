package e2e

import (
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/unschedwatch/unschedwatch/await"
	"github.com/unschedwatch/unschedwatch/internal/testing/podtest"
	"github.com/unschedwatch/unschedwatch/test/controlplane"
)

func kubeletSays(phase v1.PodPhase, condition v1.PodConditionType) podtest.Option {
	return func(p *v1.Pod) {
		p.Status.Phase = phase
		p.Status.Conditions = []v1.PodCondition{{Type: condition, Status: v1.ConditionTrue, LastTransitionTime: metav1.Now()}}
	}
}

func TestWaitForEachStage(t *testing.T) {
	e := onShared(t)
	for _, step := range []struct {
		stage   string
		advance func()
	}{
		{"judged", func() { e.stalePod("pod") }},
		{"scheduled", func() { require.NoError(t, e.Bind(e.ctx, e.get("pod"), "node")) }},
		{"initialized", func() { e.setStatus("pod", kubeletSays(v1.PodPending, v1.PodInitialized)) }},
		{"started", func() { e.setStatus("pod", podtest.Phase(v1.PodRunning)) }},
		{"ready", func() { e.setStatus("pod", kubeletSays(v1.PodRunning, v1.PodReady)) }},
		{"succeeded", func() { e.setStatus("pod", podtest.Phase(v1.PodSucceeded)) }},
	} {
		assert.Equal(t, 3, e.run("wait", "pod", "--for", step.stage, "--timeout=0").code, step.stage)
		waiting := e.start("wait", "pod", "--for", step.stage, "-o", "json")
		waiting.untilLogs(e.ns + "/pod: ")
		step.advance()
		assert.Equal(t, step.stage, e.items(e.succeeds(waiting.result()).stdout)["pod"].Stage)
		e.succeeds(e.run("wait", "pod/pod", "--for", step.stage, "--timeout=0"))
	}
}

func TestWaitEndsEarlyAndSaysWhy(t *testing.T) {
	e := onShared(t)
	e.stalePod("stuck")
	e.pod("pulling", podtest.Bound)
	e.setStatus("pulling", func(p *v1.Pod) {
		p.Status.ContainerStatuses = []v1.ContainerStatus{{Name: "main", State: v1.ContainerState{
			Waiting: &v1.ContainerStateWaiting{Reason: "ImagePullBackOff", Message: "no such \x1b[2Jimage"},
		}}}
	})
	fails := func(r result, reasons ...string) {
		t.Helper()
		assert.Equal(t, 3, r.code, r.stderr)
		assert.NotContains(t, r.stdout+r.stderr, "\x1b")
		for _, reason := range reasons {
			assert.Contains(t, r.stderr[max(0, strings.Index(r.stderr, "Error: ")):], reason)
		}
	}
	fails(e.run("wait", "stuck", "pulling", "absent", "--timeout=5s"), "timed out", "InsufficientResource(cpu)", "ImagePullBackOff", "does not exist yet")

	e.json("reset")
	fails(e.run("wait", "stuck", "--fail-unschedulable-after=30m"), "unschedulable for too long")

	for says, end := range map[string]func(*process){
		"canceled": func(p *process) { p.Signal(syscall.SIGINT) },
		"deleted":  func(*process) { e.delete("deleted") },
		"failed":   func(*process) { e.setStatus("failed", podtest.Phase(v1.PodFailed)) },
	} {
		e.pod(says)
		waiting := e.start("wait", says)
		waiting.untilLogs("Unjudged")
		end(waiting)
		fails(waiting.result(), says)
	}
}

func TestWaitBySelector(t *testing.T) {
	e := onShared(t)
	web := podtest.Label("app", "web")
	e.pod("a", web)
	all, first := e.start("wait", "-l", "app=web", "--count=3", "--for=scheduled", "-o", "name"), e.start("wait", "-l", "app=web", "--any", "--for=scheduled", "-o", "name")
	all.untilLogs("/a: ")
	e.pod("b", web, podtest.Bound)
	assert.Equal(t, e.ns+"/b\n", e.succeeds(first.result()).stdout)
	require.NoError(t, e.Bind(e.ctx, e.get("a"), "node"))
	all.untilLogs("/a: scheduled")
	e.pod("c", web, podtest.Bound)
	assert.Len(t, strings.Fields(e.succeeds(all.result()).stdout), 3)

	e.setStatus("c", kubeletSays(v1.PodRunning, v1.PodReady))
	assert.Contains(t, e.run("wait", "c", "--min-ready", time.Hour.String(), "--timeout=0").stderr, "not yet for 1h")
	e.succeeds(e.run("wait", "c", "--min-ready=2s"))
}

func TestWaitTimesOutWithoutBlamingTheServer(t *testing.T) {
	e := onShared(t)
	e.stalePod("stuck")
	for range 20 {
		clk := clocktesting.NewFakeClock(time.Now())
		_, err := await.Pods(e.ctx, e.Client, await.Options{
			Namespace: e.ns, Names: []string{"stuck"}, Clock: clk,
			OnChange: func([]await.Status) { clk.Step(await.DefaultTimeout) },
		})
		require.ErrorIs(t, err, await.ErrTimeout)
		require.NotContains(t, err.Error(), "out of date")
	}
}

func TestWaitStartedDuringARestart(t *testing.T) {
	e := onOwnCluster(t)
	e.pod("pod", podtest.Bound)
	e.incident().create(deploymentOf(0, nil))
	reader := e.kubeconfig(e.user("reader", controlplane.LeastRules()[0]))
	e.KillAPIServer()
	forPod, forWorkload := e.start("wait", "pod", "--for=condition=Ready", reader), e.start("wait", "deploy/app")
	forPod.untilLogs("Trying again")
	forWorkload.untilLogs("Trying again")

	require.NoError(t, e.StartAPIServer(e.ctx))
	require.NoError(t, e.StartControllers(e.ctx))
	e.setStatus("pod", kubeletSays(v1.PodRunning, v1.PodReady))
	e.succeeds(forPod.result())
	e.succeeds(forWorkload.result())
}
