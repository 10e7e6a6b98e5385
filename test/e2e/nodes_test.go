package e2e

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/cache"

	"github.com/unschedwatch/unschedwatch/conditions"
	"github.com/unschedwatch/unschedwatch/explain"
	"github.com/unschedwatch/unschedwatch/internal/podtest"
	"github.com/unschedwatch/unschedwatch/internal/record"
	"github.com/unschedwatch/unschedwatch/lister"
	"github.com/unschedwatch/unschedwatch/reset"
	"github.com/unschedwatch/unschedwatch/test/controlplane"
	"github.com/unschedwatch/unschedwatch/test/proxy"
)

// nodesLoop starts a loop under the nodes policy, on its own watches or on
// informers that drop managedFields, as Cluster Autoscaler's do.
func (e *env) nodesLoop(client kubernetes.Interface, hosted bool, settle time.Duration, options reset.Options) *running {
	from, nodes := lister.Options{Trim: true}, reset.NodesOptions{Settle: settle}
	if hosted {
		host := informers.NewSharedInformerFactoryWithOptions(e.Client, 0, informers.WithTransform(cache.TransformStripManagedFields()))
		from, nodes.Informer = lister.Options{Informer: host.Core().V1().Pods().Informer()}, host.Core().V1().Nodes().Informer()
		host.Start(e.ctx.Done())
		e.t.Cleanup(host.Shutdown)
	}
	options.Policy = reset.OnNewNodes(nodes)
	return e.loop(client, from, options)
}

func (e *env) liftTaints(node string) {
	must(e.Client.CoreV1().Nodes().Patch(e.ctx, node, types.MergePatchType, []byte(`{"spec":{"taints":null}}`), metav1.PatchOptions{}))(e.t)
}

// untilRewritten waits until the scheduler has written all n verdicts since a moment.
func (e *env) untilRewritten(n int, since time.Time) {
	e.t.Helper()
	e.until("the scheduler is through", func() bool {
		pods := e.inState(conditions.Unschedulable, conditions.Reset)
		for _, pod := range pods {
			if at, _ := record.VerdictWrittenAt(pod); at.Before(since.Truncate(time.Second)) {
				return false
			}
		}
		return len(pods) == n
	})
}

func TestNewNodeCausesNoWriteWhileTheSchedulerWorks(t *testing.T) {
	e := withScheduler(t)
	const pending = 1200
	e.node("first", "4")
	e.manyPods("pod", pending+1, podtest.CPU("3"))
	e.untilCount(conditions.Unschedulable, pending)
	p := e.proxy(e.Config)
	loops := []*running{
		e.nodesLoop(e.client(p.Config()), false, 0, reset.Options{}),
		e.nodesLoop(e.client(p.Config()), true, 0, reset.Options{}),
	}

	nextSecond()
	arrived := time.Now()
	e.node("plain", "4")
	e.untilRewritten(pending-1, arrived)
	t.Logf("the scheduler took %v to work through %d pods", time.Since(arrived).Round(time.Second), pending)

	e.node("tainted", "4", podtest.Tainted)
	nextSecond()
	arrived = time.Now()
	e.liftTaints("tainted")
	e.untilRewritten(pending-2, arrived)

	// To show that the loops have settled, and would write, give them one pod
	// that the scheduler will never answer.
	e.stalePod("canary", podtest.CPU("1"), podtest.Selects(v1.LabelHostname, "last"), func(p *v1.Pod) { p.Spec.SchedulerName = "none" })
	nextSecond()
	e.node("last", "1")
	e.until("the canary is reset", func() bool { return len(loops[0].with(reset.Reset))+len(loops[1].with(reset.Reset)) > 0 })
	assert.Equal(t, []string{"canary"}, e.everReset())
	assert.LessOrEqual(t, len(p.Requests(proxy.Write)), len(loops))
}

func TestNewNodeResetsOnlyWhatFitsWhileTheSchedulerIsStopped(t *testing.T) {
	for _, hosted := range []bool{false, true} {
		t.Run(fmt.Sprint("hosted=", hosted), func(t *testing.T) {
			e := withScheduler(t)
			e.node("first", "1")
			e.pod("fits", podtest.CPU("3"))
			e.pod("fits-tainted", podtest.CPU("6"))
			e.pod("too-large", podtest.CPU("9"))
			e.pod("selects-other", podtest.Selects("gpu", "yes"))
			e.untilCount(conditions.Unschedulable, 4)
			e.PauseScheduler()
			loop := e.nodesLoop(e.Client, hosted, time.Second, reset.Options{RestoreAfter: time.Hour})

			nextSecond()
			e.node("tainted", "8", podtest.Tainted)
			e.node("plain", "4")
			e.untilCount(conditions.Reset, 1)
			assert.Equal(t, []string{"fits"}, e.everReset())
			e.liftTaints("tainted")
			e.untilCount(conditions.Reset, 2)
			require.NoError(t, loop.stop())
			assert.Equal(t, []string{"fits", "fits-tainted"}, loop.with(reset.Reset))
		})
	}
}

func TestNodesPolicyInOnePassAndWithoutHistory(t *testing.T) {
	e := onOwnCluster(t)
	e.stalePod("unanswered", podtest.CPU("1"))
	e.stalePod("answered", podtest.CPU("1"))
	nextSecond()
	e.node("new", "4")
	e.setStatus("answered", podtest.Verdict(longAgo), podtest.Message("0/2 nodes are available: 2 Insufficient cpu."))

	listed := e.json("list", "--on-new-nodes")
	assert.True(t, listed["unanswered"].Stale)
	assert.False(t, listed["answered"].Stale)
	assert.Contains(t, e.json("reset", "--on-new-nodes", "--settle=1h")["unanswered"].Detail, "settle")
	assert.Equal(t, map[string]item{"unanswered": {Name: "unanswered", Outcome: "reset"}}, e.json("reset", "--on-new-nodes", "--settle=0", "--dry-run"))

	// This loop saw neither write, and its cache cannot tell. Only a read can.
	loop := e.nodesLoop(e.Client, true, reset.Off, reset.Options{})
	e.until("both are judged", func() bool { return len(loop.with(reset.Reset))+len(loop.with(reset.Skipped)) == 2 })
	assert.Equal(t, []string{"unanswered"}, e.everReset())
}

func TestExampleAutoscaler(t *testing.T) {
	autoscaler := must(controlplane.Build(t.Context(), shared.Dir, "examples/autoscaler", "-race"))(t)
	t.Parallel()
	for _, plainList := range []bool{false, true} {
		t.Run(fmt.Sprint("plain-list=", plainList), func(t *testing.T) {
			e := withScheduler(t)
			e.manyPods("pod", 6, podtest.CPU("2")) // Three nodes' worth.
			e.untilCount(conditions.Unschedulable, 6)
			e.PauseScheduler()
			nextSecond()
			bought := func() int { return len(must(e.Client.CoreV1().Nodes().List(e.ctx, metav1.ListOptions{}))(t).Items) }

			p := e.spawn(autoscaler, "-interval=2s", "-settle=6s", "-max-nodes=9", fmt.Sprint("-plain-list=", plainList))
			e.untilCount(conditions.Reset, 6) // By now it has decided several times.
			if plainList {
				assert.Greater(t, bought(), 3)
				return
			}
			e.ResumeScheduler()
			e.until("all are placed", func() bool { return len(e.inState(conditions.States()...)) == 0 })
			e.succeeds(p.terminate())
			assert.Equal(t, 3, bought())
		})
	}
}

func TestNoPodStarves(t *testing.T) {
	e := onOwnCluster(t)
	for name, fault := range map[string]proxy.Fault{"writes forbidden": proxy.On(proxy.Write, proxy.Status(http.StatusForbidden)), "writes work": nil} {
		e := inNamespace(t, e.Cluster)
		e.stalePod("pod", podtest.CPU("1"))
		p := e.proxy(e.Config)
		p.Set(fault)
		nextSecond()
		e.node(e.ns, "4")
		loop := e.nodesLoop(e.client(p.Config()), false, time.Second, reset.Options{RestoreAfter: 4 * time.Second, Cooldown: time.Hour})
		require.Empty(t, must(loop.Demand())(t), name)

		nodes := 0
		offeredDespiteANewNode := func() bool {
			nodes++
			e.node(fmt.Sprint(e.ns, "-", nodes), "4")
			return len(must(loop.Demand())(t)) == 1
		}
		e.until("the pod is offered", offeredDespiteANewNode)
		for range 3 {
			nextSecond()
			require.True(t, offeredDespiteANewNode(), name)
		}
		assert.Equal(t, explain.InsufficientResource, explain.Causes(must(loop.Demand())(t)[0])[0].Code)
		assert.Equal(t, fault != nil, len(loop.with(reset.Failed)) > 0, name)
	}
}
