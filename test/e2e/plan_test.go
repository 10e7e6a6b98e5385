package e2e

import (
	"encoding/json"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	ctrlclient "sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/unschedwatch/unschedwatch/conditions"
	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/testing/podtest"
	"github.com/unschedwatch/unschedwatch/lister"
	"github.com/unschedwatch/unschedwatch/test/remedy"
)

var (
	mixes  = flag.Int("mixes", 3, "mixes of pod sizes that a plan is tried on")
	atOnce = flag.Bool("at-once", false, "add the nodes for each mix at one moment")
)

type planned struct {
	FitNow, Short, AtRisk int
	Add                   []struct {
		Like               string
		Count, Spare, Pods int
	}
	Unplaced []struct {
		Count        int
		Code, Reason string
	}
	Explained []struct{ RootCause struct{ Code string } }
}

func (p planned) nodes() (count int) {
	for _, add := range p.Add {
		count += add.Count
	}
	return count
}

func (in *incident) plan(args ...string) (p planned) {
	in.t.Helper()
	r := in.succeeds(in.run(append([]string{"plan", "-n", in.ns, "-o", "json"}, args...)...))
	require.NoError(in.t, json.Unmarshal([]byte(r.stdout), &p))
	return p
}

// planLiveAndSaved wants the same plan from a dump.
func (in *incident) planLiveAndSaved(args ...string) planned {
	in.t.Helper()
	live := in.plan(args...)
	assert.Equal(in.t, live, in.plan(append(args, "-f", in.file(in.kubectlGet()))...))
	return live
}

func (e *env) file(content string) string {
	path := filepath.Join(e.t.TempDir(), "file")
	require.NoError(e.t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// carryOut adds a plan's nodes, with their DaemonSet pods, and calls afterEach after each.
func (in *incident) carryOut(p planned, afterEach func()) {
	var objects []runtime.Object
	for _, node := range must(in.Client.CoreV1().Nodes().List(in.ctx, metav1.ListOptions{}))(in.t).Items {
		objects = append(objects, &node)
	}
	for _, pod := range in.pods() {
		objects = append(objects, &pod)
	}
	for _, add := range p.Add {
		for i := range add.Count {
			for _, object := range slices.Backward(remedy.NewNodeLike(objects, add.Like, fmt.Sprint(add.Like, "-", i))) { // The node comes last.
				in.create(object.(ctrlclient.Object))
			}
			afterEach()
		}
	}
}

// carryOutAtOnce gives the scheduler all of the nodes to choose from, which is when it packs worst.
func (in *incident) carryOutAtOnce(p planned) {
	in.PauseScheduler()
	defer in.ResumeScheduler()
	in.carryOut(p, func() {})
}

// untilNoPodHasRoom waits for the scheduler to do what it can.
func (in *incident) untilNoPodHasRoom() {
	in.until("no pod that waits has room", func() bool {
		pods := in.inState(conditions.States()...)
		model, _, err := lister.FetchCluster(in.ctx, in.Client, pods, lister.ClusterOptions{})
		require.NoError(in.t, err)
		return !slices.ContainsFunc(pods, func(pod *v1.Pod) bool { return model.Check(pod).State() == fit.Fits })
	})
}

// fullNode has 8 cpu and 32Gi, of which a DaemonSet's pod takes 500m and 1Gi.
func (in *incident) fullNode(name string, options ...func(*v1.Node)) {
	in.node(name, "8", append(options, podtest.Allocatable(v1.ResourceMemory, "32Gi"))...)
	in.pod("agent-"+name, podtest.On(name), sized(500, 1024), podtest.Owner("DaemonSet", "agent"))
	in.fill(name, "7500m")
}

func sized(milliCPU, mebibytes int64) podtest.Option {
	return func(pod *v1.Pod) {
		pod.Spec.Containers[0].Resources.Requests = v1.ResourceList{
			v1.ResourceCPU: *resource.NewMilliQuantity(milliCPU, resource.DecimalSI), v1.ResourceMemory: *resource.NewQuantity(mebibytes<<20, resource.BinarySI),
		}
	}
}

func TestPlanAddsTheFewestNodesForPodsThatAreAlike(t *testing.T) {
	in := withScheduler(t).incident()
	pool := func(name string) func(*v1.Node) { return podtest.NodeLabel("pool", name) }
	for _, zone := range []string{"a", "b", "c"} {
		in.fullNode("web-"+zone, pool("web"), podtest.NodeLabel(v1.LabelTopologyZone, zone))
	}
	in.fullNode("batch", pool("batch"), podtest.Taint("batch", "yes"))
	in.fullNode("db", pool("db"))
	in.manyPods("web", 18, podtest.CPU("2"), podtest.Label("app", "web"), podtest.Selects("pool", "web"), podtest.Spreads("web", v1.LabelTopologyZone))
	in.manyPods("batch", 25, sized(500, 10<<10), podtest.Selects("pool", "batch"), podtest.Tolerates("batch", "yes"))
	in.manyPods("db", 3, podtest.CPU("1"), podtest.Label("app", "db"), podtest.Selects("pool", "db"), podtest.Avoids("db", v1.LabelHostname))
	in.pod("huge", podtest.CPU("8"))
	in.untilCount(conditions.Unschedulable, 47)

	p := in.planLiveAndSaved()
	assert.Equal(t, "[{batch 9 0 25} {db 3 0 3} {web-a 2 0 6} {web-b 2 0 6} {web-c 2 0 6}]", fmt.Sprint(p.Add))
	require.Len(t, p.Unplaced, 1)
	assert.Contains(t, p.Unplaced[0].Reason, "500m short")
	assert.Equal(t, 3, in.run("plan", "--fail-if-short").code)

	in.carryOutAtOnce(p)
	in.until("only the huge pod waits", func() bool { return slices.Equal(podtest.Names(in.inState(conditions.States()...)), []string{"huge"}) })
}

// TestPlanForMixedSizes creates the pods workload by workload. Every third mix has the
// smallest first, which is the worst order for a scheduler that spreads.
func TestPlanForMixedSizes(t *testing.T) {
	cluster := withScheduler(t).Cluster
	for mix := range *mixes {
		in, random := inNamespace(t, cluster).incident(), rand.New(rand.NewPCG(uint64(mix), 0))
		in.fullNode("node")
		type workload struct{ milliCPU, mebibytes, replicas int64 }
		workloads := make([]workload, 20)
		for i := range workloads {
			milliCPU := []int64{100, 250, 500, 500, 750, 1000, 1000, 1500, 2000, 3000}[random.IntN(10)]
			workloads[i] = workload{milliCPU, milliCPU * []int64{1, 2, 4, 4, 8}[random.IntN(5)], 1 + random.Int64N(15)}
		}
		if mix%3 == 2 {
			slices.SortStableFunc(workloads, func(a, b workload) int { return int(a.milliCPU - b.milliCPU) })
		}
		var pods int
		var milliCPU, mebibytes float64
		for i, w := range workloads {
			in.manyPods(fmt.Sprint("app", i), int(w.replicas), sized(w.milliCPU, w.mebibytes))
			pods, milliCPU, mebibytes = pods+int(w.replicas), milliCPU+float64(w.milliCPU*w.replicas), mebibytes+float64(w.mebibytes*w.replicas)
		}
		in.untilCount(conditions.Unschedulable, pods)
		lowerBound := math.Ceil(max(milliCPU/7500, mebibytes/(31<<10)))

		p := in.plan()
		require.Len(t, p.Add, 1)
		require.Equal(t, pods, p.Add[0].Pods)
		promised := pods
		if *atOnce {
			// On nodes that come at one moment, a plan does not promise the pods that it calls at risk.
			promised -= p.AtRisk
			in.carryOutAtOnce(p)
		} else {
			in.carryOut(p, in.untilNoPodHasRoom)
		}
		in.untilNoPodHasRoom()
		placed := pods - len(in.inState(conditions.States()...))
		t.Logf("mix %d: %d of %d pods (%.1f%%) on %d nodes, of which %d spare, over a bound of %.0f (%.2f); %d were said to be at risk",
			mix, placed, pods, 100*float64(placed)/float64(pods), p.nodes(), p.Add[0].Spare, lowerBound, float64(p.nodes())/lowerBound, p.AtRisk)
		assert.GreaterOrEqual(t, float64(placed), 0.95*float64(promised), "mix %d", mix)
		assert.LessOrEqual(t, float64(p.nodes()), 1.15*lowerBound, "mix %d", mix)
		in.clear()
	}
}
