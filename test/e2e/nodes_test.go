package e2e

import (
	"flag"
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/cache"

	"github.com/unschedwatch/unschedwatch/conditions"
	"github.com/unschedwatch/unschedwatch/explain"
	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/base/record"
	"github.com/unschedwatch/unschedwatch/internal/testing/clustergen"
	"github.com/unschedwatch/unschedwatch/internal/testing/podtest"
	"github.com/unschedwatch/unschedwatch/lister"
	"github.com/unschedwatch/unschedwatch/recent"
	"github.com/unschedwatch/unschedwatch/reset"
	"github.com/unschedwatch/unschedwatch/test/controlplane"
	"github.com/unschedwatch/unschedwatch/test/proxy"
)

var seed = flag.Uint64("seed", 1, "seed of the cluster to which nodes arrive")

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

// nodeChosenFor returns the node on which pod waits for a volume to be provisioned, if it does.
func (e *env) nodeChosenFor(pod *v1.Pod) string {
	for _, v := range pod.Spec.Volumes {
		name := pod.Name + "-" + v.Name // That of an ephemeral volume's claim.
		if v.PersistentVolumeClaim != nil {
			name = v.PersistentVolumeClaim.ClaimName
		}
		claim, err := e.Client.CoreV1().PersistentVolumeClaims(pod.Namespace).Get(e.ctx, name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			continue
		}
		require.NoError(e.t, err)
		if node := claim.Annotations["volume.kubernetes.io/selected-node"]; node != "" && claim.Spec.VolumeName == "" {
			return node
		}
	}
	return ""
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
	// that the scheduler will not answer.
	e.PauseScheduler()
	e.stalePod("canary", podtest.CPU("1"), podtest.Selects(v1.LabelHostname, "last"))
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

// TestHealthySchedulerCausesNoWriteHoweverANodeArrives has pods that use every rule.
func TestHealthySchedulerCausesNoWriteHoweverANodeArrives(t *testing.T) {
	e := onOwnCluster(t)
	generated := clustergen.New(clustergen.Options{Seed: *seed, Nodes: 6, Running: 30, Waiting: 120, Minor: e.Minor})
	for _, pod := range generated.Waiting {
		pod.Status = v1.PodStatus{Phase: v1.PodPending}
		pod.Spec.ResourceClaims = nil // No controller runs that would make them, and without them a pod gets no verdict.
	}
	e.createGenerated(generated)
	require.NoError(t, e.StartScheduler(e.ctx))
	require.NoError(t, e.StartControllers(e.ctx, "persistentvolume-binder"))
	e.ns = metav1.NamespaceAll
	e.until("the scheduler is through", func() bool {
		return len(e.inState(conditions.Unschedulable)) > 30 && len(e.inState(conditions.Unjudged)) < 15
	})

	// The longest backoff is 10 s, and the scheduler looks for its end once a second.
	settle := 15 * time.Second
	if e.Minor >= 33 { // An idle scheduler no longer waits out a pod's backoff.
		settle = 3 * time.Second
	}
	p := e.proxy(e.Config)
	// during runs a loop from before a change until it has judged every pod. Each change
	// gets a new loop, whose first reads are not paced.
	during := func(change func()) (stale []string) {
		client, nodes := e.client(p.Config()), must(reset.NewNodeTracker(reset.NodesOptions{Settle: settle, Fit: &fit.Options{Rules: recent.Rules()}}, nil))(t)
		loop := e.loop(client, lister.Options{Trim: true}, reset.Options{Policy: nodes, RestoreAfter: time.Hour})
		defer must(nodes.Follow(e.ctx, client, loop.pods))(t)()
		nextSecond()
		change()
		nextSecond()
		e.until("no verdict is in doubt", func() bool {
			return !slices.ContainsFunc(must(loop.pods.List())(t), func(pod *v1.Pod) bool {
				_, inDoubt := nodes.StaleAt(pod, conditions.TransitionTime(pod))
				return inDoubt && conditions.StateOf(pod) == conditions.Unschedulable
			})
		})
		require.NoError(t, loop.stop())
		return loop.with(reset.Reset)
	}
	edit := func(name string, change func(*v1.Node)) {
		node := must(e.Client.CoreV1().Nodes().Get(e.ctx, name, metav1.GetOptions{}))(t)
		change(node)
		status := node.Status
		node = must(e.Client.CoreV1().Nodes().Update(e.ctx, node, metav1.UpdateOptions{}))(t)
		node.Status = status
		must(e.Client.CoreV1().Nodes().UpdateStatus(e.ctx, node, metav1.UpdateOptions{}))(t)
	}
	becomeReady := func(node *v1.Node) {
		node.Spec.Taints, node.Status.Conditions = nil, podtest.Node("", "1", time.Now()).Status.Conditions
	}
	zoned := podtest.NodeLabel(v1.LabelTopologyZone, "b")
	for _, step := range []struct {
		name   string
		change func()
	}{
		{"with no zone", func() { e.node("bare", "8") }},
		{"cordoned and back", func() { e.kubectl("cordon", "bare"); e.kubectl("uncordon", "bare") }},
		{"unready and back", func() { edit("bare", podtest.NotReady("gone")); edit("bare", becomeReady) }},
		{"labelled later", func() { edit("bare", zoned) }},
		{"tainted at first", func() { e.node("tainted", "4", zoned, podtest.Tainted); nextSecond(); e.liftTaints("tainted") }},
		{"unready at first", func() {
			e.node("slow", "4", zoned, podtest.NotReady("booting"))
			nextSecond()
			edit("slow", becomeReady)
		}},
		{"grown", func() { edit("slow", podtest.Allocatable(v1.ResourceCPU, "8")) }},
	} {
		assert.Empty(t, during(step.change), step.name)
	}
	assert.Empty(t, p.Requests(proxy.Write))

	e.PauseScheduler()
	waiting := e.inState(conditions.Unschedulable)
	stale := during(func() {
		e.node("last", "32", podtest.NodeLabel(v1.LabelTopologyZone, "c"), podtest.NodeLabel("pool", "general"))
	})
	model, _, err := lister.FetchCluster(e.ctx, e.Client, waiting, lister.ClusterOptions{Fit: fit.Options{Rules: recent.Rules()}})
	require.NoError(t, err)
	for _, pod := range e.inState(conditions.States()...) {
		if node := e.nodeChosenFor(pod); node != "" { // The scheduler counts it there, where it may repel others.
			require.NoError(t, model.Place(pod, node))
		}
	}
	fitting := slices.DeleteFunc(slices.Clone(waiting), func(pod *v1.Pod) bool {
		answer, _ := model.Check(pod).Node("last")
		return answer.State != fit.Fits
	})
	t.Logf("%d pods wait, and %d fit the last node", len(waiting), len(fitting))
	require.NotEmpty(t, fitting)
	assert.ElementsMatch(t, podtest.Names(fitting), stale)
}

func TestNodesPolicyWithARoleAlone(t *testing.T) {
	e := onOwnCluster(t)
	e.stalePod("pod")
	nextSecond()
	e.node("new", "4")
	user := e.kubeconfig(e.user("narrow", controlplane.LeastRules()...))
	e.kubectl("create", "clusterrole", "nodes", "--verb=list,watch", "--resource=nodes")
	e.kubectl("create", "clusterrolebinding", "nodes", "--clusterrole=nodes", "--serviceaccount="+e.ns+":narrow")
	var r result
	e.until("RBAC applies", func() bool { r = e.run("reset", "--on-new-nodes", "--settle=0", user); return r.code == 0 })
	assert.Contains(t, r.stderr, "pods (no right to list them in all namespaces)")
	e.monitor("monitor", "--reset", "--on-new-nodes", "--settle=0", "-n", e.ns, user).untilLogs("no right to list them in all namespaces")
	assert.Empty(t, e.everReset())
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
