package e2e

import (
	"errors"
	"net/http"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/unschedwatch/unschedwatch/conditions"
	"github.com/unschedwatch/unschedwatch/internal/base/record"
	"github.com/unschedwatch/unschedwatch/internal/testing/podtest"
	"github.com/unschedwatch/unschedwatch/lister"
	"github.com/unschedwatch/unschedwatch/reset"
	"github.com/unschedwatch/unschedwatch/test/controlplane"
	"github.com/unschedwatch/unschedwatch/test/proxy"
)

func TestLoopFollowsEachResetToItsEnd(t *testing.T) {
	e := onShared(t)
	want := map[string]reset.Outcome{
		"bound": reset.Scheduled, "answered": reset.Confirmed, "deleted": reset.Gone, "failed": reset.Gone,
		"unanswered": reset.Restored, "relabelled": reset.Restored, "reworded": reset.Restored,
	}
	for name := range want {
		e.stalePod(name, podtest.Label("app", "a"))
	}
	p := e.proxy(e.user("least", controlplane.LeastRules()...))
	loop := e.loop(e.client(p.Config()), lister.Options{Selector: labels.Set{"app": "a"}.AsSelector()}, reset.Options{RestoreAfter: time.Hour})
	e.untilCount(conditions.Reset, len(want))
	assert.Len(t, p.Requests(proxy.Write), len(want))
	assert.Empty(t, p.Requests("get pods"))

	must(e.Client.CoreV1().Pods(e.ns).Patch(e.ctx, "relabelled", types.MergePatchType, []byte(`{"metadata":{"labels":null}}`), metav1.PatchOptions{}))(t)
	must(e.Client.CoreV1().Pods(e.ns).Patch(e.ctx, "reworded", types.StrategicMergePatchType,
		[]byte(`{"status":{"conditions":[{"type":"PodScheduled","message":"new words"}]}}`), metav1.PatchOptions{}, "status"))(t)
	require.NoError(t, e.Bind(e.ctx, e.get("bound"), "node"))
	e.setStatus("answered", podtest.Verdict(time.Now()))
	e.setStatus("failed", podtest.Phase(v1.PodFailed))
	e.delete("deleted")
	e.until("the loop has heard", func() bool {
		return loop.ending("deleted") != "" && loop.ending("failed") != "" && loop.ending("bound") != ""
	})
	require.NoError(t, loop.stop())

	assert.Equal(t, want, loop.endings)
	reworded, _ := conditions.Get(e.get("reworded"), v1.PodScheduled)
	assert.Equal(t, v1.ConditionFalse, reworded.Status)
	assert.Equal(t, "new words", reworded.Message)
}

func TestLoopGetsThroughFaults(t *testing.T) {
	e := onShared(t)
	e.manyPods("pod", 10, podtest.Verdict(longAgo))
	p := e.proxy(e.Config)
	p.Set(proxy.On(proxy.Write, proxy.First(15, proxy.LoseReply)))
	loop := e.loop(e.client(p.Config()), lister.Options{}, reset.Options{RestoreAfter: 3 * time.Second})
	e.until("all are restored", func() bool { return len(loop.with(reset.Restored)) == 10 })
	assert.Len(t, loop.with(reset.Reset), 10)
	assert.Len(t, p.Requests(proxy.Write), 20, "a write whose reply was lost is not sent again")
	for _, pod := range e.inState(conditions.States()...) {
		assert.Equal(t, 1, record.Of(pod).Count)
	}
}

func TestLoopReportsWhatItCouldNotRestore(t *testing.T) {
	e := onShared(t)
	e.stalePod("pod")
	p := e.proxy(e.Config)
	loop := e.loop(e.client(p.Config()), lister.Options{}, reset.Options{})
	e.untilCount(conditions.Reset, 1)
	p.Set(proxy.On(proxy.Write, proxy.Status(http.StatusForbidden)))
	assert.ErrorIs(t, loop.stop(), reset.ErrWriteFailed)
}

// Not parallel, since it looks at every goroutine.
func TestNoGoroutineOutlivesRun(t *testing.T) {
	e := inNamespace(t, shared)
	e.stalePod("pod")
	// The client's idle connections belong to its owner.
	ignore := []goleak.Option{goleak.IgnoreCurrent(), goleak.IgnoreAnyFunction("net/http.(*persistConn).readLoop"), goleak.IgnoreAnyFunction("net/http.(*persistConn).writeLoop")}

	loop := e.loop(e.Client, lister.Options{}, reset.Options{})
	e.untilCount(conditions.Reset, 1)
	require.NoError(t, loop.stop())
	require.NoError(t, e.loop(e.Client, lister.Options{}, reset.Options{Policy: reset.OnNewNodes(reset.NodesOptions{})}).stop())

	refused := must(lister.New(e.client(&rest.Config{Host: "http://" + must(controlplane.FreeAddress(e.ctx))(t)}), lister.Options{}))(t)
	stop := e.background(refused.Run)
	e.until("it has been refused", func() bool { return errors.Is(refused.Err(), syscall.ECONNREFUSED) })
	require.NoError(t, stop())
	goleak.VerifyNone(t, ignore...)
}

func TestLoopAsAControllerRuntimeRunnable(t *testing.T) {
	e := onShared(t)
	e.stalePod("pod")
	mgr := must(manager.New(e.Config, manager.Options{Metrics: metricsserver.Options{BindAddress: "0"}}))(t)
	pods := must(lister.New(nil, lister.Options{Namespace: e.ns, Informer: must(mgr.GetCache().GetInformer(e.ctx, &v1.Pod{}))(t)}))(t)
	loop := must(reset.NewLoop(e.Client, pods, reset.Options{}))(t)
	require.NoError(t, mgr.Add(manager.RunnableFunc(loop.Run)))

	stop := e.background(mgr.Start)
	e.untilCount(conditions.Reset, 1)
	require.NoError(t, stop())
	assert.Len(t, e.inState(conditions.Unschedulable), 1, "restored when the manager stops")
}
