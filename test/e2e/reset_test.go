package e2e

import (
	"fmt"
	"net/http"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/unschedwatch/unschedwatch/conditions"
	"github.com/unschedwatch/unschedwatch/internal/base/record"
	"github.com/unschedwatch/unschedwatch/internal/testing/podtest"
	"github.com/unschedwatch/unschedwatch/reset"
	"github.com/unschedwatch/unschedwatch/test/controlplane"
	"github.com/unschedwatch/unschedwatch/test/proxy"
)

// passAt makes one pass over the namespace, by a clock that shows now.
func (e *env) passAt(now time.Time, options reset.Options) map[string]reset.Outcome {
	e.t.Helper()
	options.Clock = clocktesting.NewFakeClock(now)
	outcomes := map[string]reset.Outcome{}
	for _, r := range must(reset.Once(e.ctx, e.Client, e.inState(conditions.States()...), options))(e.t) {
		outcomes[r.Pod.Name] = r.Outcome
	}
	return outcomes
}

func TestThresholdEqualToTheVerdict(t *testing.T) {
	e := onShared(t)
	e.stalePod("equal")
	e.pod("after", podtest.Verdict(longAgo.Add(time.Second)))
	before := "--before=" + longAgo.Format(time.RFC3339)
	assert.Equal(t, map[string]item{"equal": {Name: "equal", Outcome: "reset"}}, e.json("reset", before))

	e.passAt(time.Now().Add(time.Minute), reset.Options{Policy: reset.Before(longAgo)})
	assert.Len(t, e.inState(conditions.Unschedulable), 2)
	assert.Empty(t, e.json("reset", before, "--cooldown=0"), "one threshold resets a pod once")
}

func TestOneRequestPerResetWithLeastRights(t *testing.T) {
	e := onShared(t)
	e.manyPods("pod", 20, podtest.Verdict(longAgo))
	p := e.proxy(e.user("least", controlplane.LeastRules()...))
	r := e.succeeds(e.run("reset", e.kubeconfig(p.Config())))

	requests := map[string]int{}
	for _, request := range p.Requests("") {
		requests[request.What]++
	}
	assert.Equal(t, map[string]int{"/version": 1, "list pods": 1, proxy.Write: 20}, requests)
	assert.Len(t, e.inState(conditions.Reset), 20)
	assert.Contains(t, r.stderr, "Cluster Autoscaler ignores the 20 pods left Unknown")
}

func TestResetAndRestoreChangeNothingElse(t *testing.T) {
	for name, at := range map[string]time.Time{"dated": longAgo, "null": {}} {
		t.Run(name, func(t *testing.T) {
			e := onShared(t)
			original := e.pod("pod", podtest.Verdict(at), podtest.Message("\"}]} $patch \x1b[2J <b>"), podtest.Label("a", "b"), func(p *v1.Pod) {
				p.Annotations = map[string]string{"keep": "me"}
				p.Status.Message = "kept"
				p.Status.Conditions[0].LastProbeTime = metav1.NewTime(longAgo)
				p.Status.Conditions = []v1.PodCondition{{Type: "example.com/z", Status: "True"}, p.Status.Conditions[0], {Type: "example.com/a", Status: "False"}}
			})
			bare := func(p *v1.Pod) {
				p.ResourceVersion, p.ManagedFields = "", nil
				delete(p.Annotations, record.Annotation)
			}
			now := time.Now().Add(time.Hour).Truncate(time.Second)

			require.Equal(t, reset.Reset, e.passAt(now, reset.Options{})["pod"])
			assert.Equal(t, podtest.With(original, bare, func(p *v1.Pod) {
				p.Status.Conditions[1].Status, p.Status.Conditions[1].LastTransitionTime = v1.ConditionUnknown, metav1.NewTime(now)
			}), podtest.With(e.get("pod"), bare))

			assert.Empty(t, e.passAt(now.Add(59*time.Second), reset.Options{}))
			require.Equal(t, reset.Restored, e.passAt(now.Add(time.Minute), reset.Options{Cooldown: reset.Off, Policy: reset.OlderThan(0)})["pod"])
			assert.Equal(t, podtest.With(original, bare), podtest.With(e.get("pod"), bare))
		})
	}
}

func TestPodThatChangesDuringAPassIsUnharmed(t *testing.T) {
	for name, change := range map[string]func(*env, *v1.Pod){
		"bound":     func(e *env, pod *v1.Pod) { require.NoError(e.t, e.Bind(e.ctx, pod, "node")) },
		"re-judged": func(e *env, _ *v1.Pod) { e.setStatus("pod", podtest.Verdict(time.Now())) },
		"deleted":   func(e *env, _ *v1.Pod) { e.delete("pod") },
		"recreated": func(e *env, _ *v1.Pod) { e.delete("pod"); e.stalePod("pod") },
	} {
		t.Run(name, func(t *testing.T) {
			e := onShared(t)
			judged := e.stalePod("pod")
			change(e, judged)
			all := func() []v1.Pod { return must(e.Client.CoreV1().Pods(e.ns).List(e.ctx, metav1.ListOptions{}))(t).Items }
			want := all()

			results := must(reset.Once(e.ctx, e.Client, []*v1.Pod{judged}, reset.Options{}))(t)
			require.Len(t, results, 1)
			assert.Equal(t, reset.Skipped, results[0].Outcome)
			assert.Equal(t, want, all())
		})
	}
}

func TestPassGetsThroughFaults(t *testing.T) {
	for name, fault := range map[string]func(*env) proxy.Fault{
		"lost reply": func(*env) proxy.Fault { return proxy.LoseReply },
		"resent":     func(*env) proxy.Fault { return proxy.AskToRetry },
		"500":        func(*env) proxy.Fault { return proxy.Status(http.StatusInternalServerError) },
		"429":        func(*env) proxy.Fault { return proxy.Status(http.StatusTooManyRequests) },
		"hang":       func(*env) proxy.Fault { return proxy.Hang },
		"conflict": func(e *env) proxy.Fault {
			return proxy.Before(func(*http.Request) { e.setStatus("pod", podtest.Verdict(longAgo), podtest.Message("new")) })
		},
	} {
		t.Run(name, func(t *testing.T) {
			e := onShared(t)
			e.stalePod("pod")
			p := e.proxy(e.Config)
			p.Set(proxy.On(proxy.Write, proxy.First(1, fault(e))))
			assert.Equal(t, "reset", e.json("reset", e.kubeconfig(p.Config()), "--request-timeout=5s")["pod"].Outcome)
			assert.Equal(t, 1, record.Of(e.get("pod")).Count)
		})
	}
}

func TestPodWithoutAVersionIsReadFirst(t *testing.T) {
	e := onShared(t)
	pod := e.stalePod("pod")
	require.NoError(t, e.Bind(e.ctx, pod, "node"))
	pod.ResourceVersion = ""
	assert.Equal(t, reset.Skipped, must(reset.Once(e.ctx, e.Client, []*v1.Pod{pod}, reset.Options{}))(t)[0].Outcome)
	assert.Empty(t, e.get("pod").Annotations)
}

func TestTwoPassesAtOnceResetAPodOnce(t *testing.T) {
	e := onShared(t)
	e.manyPods("pod", 30, podtest.Verdict(longAgo))
	pods := e.inState(conditions.Unschedulable)
	done := make(chan []reset.Result)
	for range 2 {
		go func() {
			results, err := reset.Once(e.ctx, e.Client, pods, reset.Options{})
			assert.NoError(t, err)
			done <- results
		}()
	}
	outcomes := map[reset.Outcome]int{}
	for _, r := range append(<-done, <-done...) {
		outcomes[r.Outcome]++
		assert.Equal(t, 1, record.Of(r.Pod).Count)
	}
	assert.Equal(t, map[reset.Outcome]int{reset.Reset: 30, reset.Skipped: 30}, outcomes)
}

func TestEachPodGetsItsTurnUnderTheCap(t *testing.T) {
	e := onShared(t)
	for i := range 6 {
		e.pod(fmt.Sprint("pod-", i), podtest.Verdict(longAgo.Add(-time.Duration(i)*time.Minute)))
	}
	options := reset.Options{MaxOutstanding: 2, Cooldown: reset.Off, Policy: reset.OlderThan(time.Second)}
	for turn, want := range [][]string{{"pod-4", "pod-5"}, {"pod-2", "pod-3"}, {"pod-0", "pod-1"}, {"pod-4", "pod-5"}} {
		e.passAt(time.Now().Add(time.Duration(turn)*2*time.Minute), options)
		assert.Equal(t, want, podtest.Names(e.inState(conditions.Reset)))
	}
}

func TestNewProcessRestoresAfterKill(t *testing.T) {
	e := onShared(t)
	e.manyPods("pod", 60, podtest.Verdict(longAgo))
	victim := e.start("monitor", "-n", e.ns, "--reset", "--write-qps=10", "--metrics-address=", "--status-address=")
	e.until("resets are under way", func() bool { return len(e.inState(conditions.Reset)) >= 5 })
	victim.Kill()

	items := e.json("reset", "--wait", "--restore-after=2s", "--older-than=24h")
	assert.GreaterOrEqual(t, len(items), 5)
	for _, it := range items {
		assert.Equal(t, "restored", it.Outcome)
	}
	pods := e.inState(conditions.Unschedulable)
	assert.Len(t, pods, 60)
	for _, pod := range pods {
		assert.WithinDuration(t, longAgo, conditions.TransitionTime(pod), 0)
	}
}

func TestInterruptRestoresAndReports(t *testing.T) {
	e := onShared(t)
	e.manyPods("pod", 5, podtest.Verdict(longAgo))
	waiting := e.start("reset", "--wait", "--restore-after=1h", "-o", "json", e.kubeconfig(e.user("least", controlplane.LeastRules()...)))
	e.untilCount(conditions.Reset, 5)
	waiting.Signal(syscall.SIGINT)
	items := e.items(e.succeeds(waiting.result()).stdout)
	assert.Len(t, items, 5)
	assert.Equal(t, "restored", items["pod-0000"].Outcome)
	assert.Empty(t, e.inState(conditions.Reset))

	slow := e.start("reset", "--older-than=0", "--cooldown=0", "--write-qps=0.01", "-o", "json")
	e.untilCount(conditions.Reset, 1)
	slow.Signal(syscall.SIGINT)
	r := slow.result()
	assert.Equal(t, 1, r.code)
	assert.Contains(t, r.stderr, "1 reset, 4 skipped")
	assert.Len(t, e.items(r.stdout), 5)
}

func TestResentWritesCountAgainstThePace(t *testing.T) {
	e := onShared(t)
	e.manyPods("pod", 2, podtest.Verdict(longAgo))
	p := e.proxy(e.Config)
	p.Set(proxy.On(proxy.Write, proxy.First(1, proxy.AskToRetry)))
	e.succeeds(e.run("reset", "--write-qps=0.25", "--workers=1", e.kubeconfig(p.Config())))
	writes := p.Requests(proxy.Write)
	require.Len(t, writes, 3)
	assert.Greater(t, writes[2].At.Sub(writes[0].At), 6*time.Second, "two intervals of 4s, and not one")
}
