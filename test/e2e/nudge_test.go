package e2e

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unschedwatch/unschedwatch/conditions"
	"github.com/unschedwatch/unschedwatch/internal/testing/podtest"
	"github.com/unschedwatch/unschedwatch/test/controlplane"
	"github.com/unschedwatch/unschedwatch/test/proxy"
)

func (e *env) nominated() (names []string) {
	for _, pod := range e.inState(conditions.States()...) {
		if pod.Status.NominatedNodeName != "" {
			names = append(names, pod.Name)
		}
	}
	return names
}

func TestSchedulerAnswersANudge(t *testing.T) {
	e := withScheduler(t)
	e.node("small", "1")
	must(e.Client.SchedulingV1().PriorityClasses().Create(e.ctx, &schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: "high"}, Value: 10}, metav1.CreateOptions{}))(t)
	const pods = 21
	e.manyPods("pod", pods-1, podtest.CPU("2"))
	e.pod("important", podtest.CPU("2"), func(pod *v1.Pod) { pod.Spec.PriorityClassName = "high" })
	e.untilCount(conditions.Unschedulable, pods)
	nextSecond()

	want, writes, limit := "confirmed", pods+2, "--restore-after=1m"
	switch {
	case e.Minor <= 31: // The reset itself is answered.
		writes = pods
	case e.Minor == 32:
		want, writes, limit = "restored", 2*pods, "--restore-after=8s"
	}
	p := e.proxy(e.user("least", controlplane.LeastRules()...))
	items := e.json("reset", "--older-than=1s", "--wait", "--nudge", limit, e.kubeconfig(p.Config()))
	require.Len(t, items, pods)
	for name, it := range items {
		assert.Equal(t, want, it.Outcome, name)
	}
	assert.Len(t, p.Requests(proxy.Write), writes)
	assert.Empty(t, e.nominated())
	if e.Minor < 33 {
		return
	}

	m := e.monitor("monitor", "--reset", "--nudge", "--older-than=1s", "--cooldown=2s", "--restore-after=1h")
	e.until("the loop's resets are answered", func() bool { return m.metric(`reset_outcomes_total{outcome="confirmed"}`) >= pods })
	e.succeeds(m.terminate())
	assert.Empty(t, e.nominated())
}

func TestLaterPassClearsTheNudgeOfAKilledProcess(t *testing.T) {
	if shared.Minor < 33 {
		t.Skip("no nudge is made before Kubernetes 1.33")
	}
	e := onShared(t)
	e.stalePod("pod")
	e.stalePod("preempting", podtest.Nominated)
	p := e.proxy(e.Config)
	clearing := make(chan struct{})
	p.Set(proxy.Containing(proxy.ClearNudge, func(w http.ResponseWriter, r *http.Request, upstream http.Handler) {
		close(clearing)
		proxy.Hang(w, r, upstream)
	}))
	victim := e.start("reset", "--nudge", e.kubeconfig(p.Config()))
	select {
	case <-clearing:
	case <-victim.Exited():
	}
	victim.Kill()
	require.ElementsMatch(t, []string{"pod", "preempting"}, e.nominated())

	e.succeeds(e.run("reset"))
	assert.Equal(t, []string{"preempting"}, e.nominated())
}
