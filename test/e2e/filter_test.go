package e2e

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unschedwatch/unschedwatch/conditions"
	"github.com/unschedwatch/unschedwatch/demand"
	"github.com/unschedwatch/unschedwatch/internal/testing/podtest"
)

// watchedFor outlasts two purchases, a hold, and the boot of one more node.
const watchedFor = 3*boot + demand.DefaultHold + 15*time.Second

// purchaseCase is some pods for a group whose nodes take two each.
type purchaseCase struct {
	name string
	// pods come at the start, and as many again at each of the times in later.
	pods  int
	later []time.Duration
	// fault changes the nodes of the group fast as they become ready: the first faulty of them, or for 0 all.
	fault  func(*v1.Node)
	faulty int
	// stage, if set, starts the scheduler, and may make the first pods itself. It returns further flags for the autoscaler.
	stage  func(e *env) []string
	groups []*v1.Node
	// savesHalf is set if the filter must halve the purchases. isAtOdds is set if it cannot both do that and be in time.
	savesHalf, isAtOdds bool
}

// purchaseRun is how one case went.
type purchaseRun struct {
	nodes int
	// placed has the time that it took each pod which got a node, the soonest first.
	placed []time.Duration
}

func (r purchaseRun) String() string {
	if len(r.placed) == 0 {
		return fmt.Sprintf("%d nodes, no pod", r.nodes)
	}
	return fmt.Sprintf("%d nodes, %d pods in %.0f s", r.nodes, len(r.placed), slices.Max(r.placed).Seconds())
}

func purchaseCases() []purchaseCase {
	lacksLabel := func(node *v1.Node) { delete(node.Labels, "pool") }
	wrongZone, tainted := podtest.NodeLabel(zone, "b"), podtest.Taint("surprise", "")
	return []purchaseCase{
		{name: "right nodes", pods: 4},
		{name: "always without the label", pods: 4, fault: lacksLabel, savesHalf: true},
		{name: "always tainted", pods: 4, fault: tainted, savesHalf: true},
		{name: "always in the wrong zone", pods: 4, fault: wrongZone, savesHalf: true},
		{name: "always without the label, one node at a time", pods: 2, fault: lacksLabel, savesHalf: true},
		{name: "always without the label, two batches", pods: 2, later: []time.Duration{6 * time.Second}, fault: lacksLabel, savesHalf: true},
		{name: "the first node without the label", pods: 2, fault: lacksLabel, faulty: 1},
		{name: "the first node in the wrong zone", pods: 2, fault: wrongZone, faulty: 1},
		{name: "the first purchase of two nodes wrong", pods: 4, fault: lacksLabel, faulty: 2},
		{name: "three of the first four nodes wrong", pods: 4, fault: wrongZone, faulty: 3},
		{name: "a wrong group beside a right one", pods: 4, fault: tainted, groups: []*v1.Node{nodeGroup("roomy", "9", 20, podtest.NodeLabel("pool", "fast"))}},
		{name: "an addedAffinity", stage: stageAddedAffinity},
		{name: "a paused scheduler, and room for half", stage: stagePausedScheduler},
		{name: "a start-up taint of its own", pods: 2, later: []time.Duration{boot + 5*time.Second, 2*boot + 10*time.Second}, fault: podtest.Taint(warming, ""), stage: stageStartupTaint},
		// Until the third purchase, this is the same as nodes that are always wrong, and with that purchase no half is saved.
		{name: "the first two purchases wrong", pods: 4, fault: lacksLabel, faulty: 4, isAtOdds: true, stage: func(e *env) []string {
			require.NoError(e.t, e.StartScheduler(e.ctx))
			return []string{"--scale-down-unneeded-time=2m", "--scale-down-delay-after-add=2m"} // They outlast a hold, as the defaults do.
		}},
	}
}

func (e *env) podsForGroup(prefix string, count int) {
	e.manyPods(prefix, count, podtest.CPU("2"), podtest.Owner("ReplicaSet", "web"), podtest.Selects("pool", "fast"), func(pod *v1.Pod) { pod.Spec.NodeSelector[zone] = "a" })
}

// stageAddedAffinity has an empty node that the pods would fit, but for the scheduler's profile.
func stageAddedAffinity(e *env) []string {
	config := e.file(fmt.Sprintf(`---
{apiVersion: kubescheduler.config.k8s.io/v1, kind: KubeSchedulerConfiguration, clientConnection: {kubeconfig: %q}, leaderElection: {leaderElect: false},
  profiles: [{pluginConfig: [{name: NodeAffinity, args: {addedAffinity: {requiredDuringSchedulingIgnoredDuringExecution:
    {nodeSelectorTerms: [{matchExpressions: [{key: pool, operator: In, values: [fast]}]}]}}}}]}]}`, e.Kubeconfig))
	require.NoError(e.t, e.StartScheduler(e.ctx, "--config="+config))
	e.node("kept-back", "16")
	e.manyPods("first", 4, podtest.CPU("2"))
	e.untilCount(conditions.Unschedulable, 4)
	return []string{"--scheduler-config-file=" + config}
}

func stagePausedScheduler(e *env) []string {
	require.NoError(e.t, e.StartScheduler(e.ctx))
	e.podsForGroup("first", 8)
	e.untilCount(conditions.Unschedulable, 8)
	e.PauseScheduler()
	e.node("roomy", "8", podtest.NodeLabel("pool", "fast"), podtest.NodeLabel(zone, "a"))
	resume := time.AfterFunc(2*boot, e.ResumeScheduler)
	e.t.Cleanup(func() { resume.Stop() })
	return nil
}

const warming = "example.com/warming"

// stageStartupTaint has an agent lift the taint two boots after a node has become ready. By then two purchases have come up with it.
func stageStartupTaint(e *env) []string {
	require.NoError(e.t, e.StartScheduler(e.ctx))
	e.everyNode(func(ctx context.Context, node *v1.Node) {
		if len(node.Spec.Taints) > 0 && time.Since(node.CreationTimestamp.Time) > 3*boot {
			node.Spec.Taints = nil
			_, _ = e.Client.CoreV1().Nodes().Update(ctx, node, metav1.UpdateOptions{})
		}
	})
	return []string{"--startup-taint=" + warming}
}

func (c purchaseCase) play(e *env, args ...string) (run purchaseRun) {
	if c.stage == nil {
		require.NoError(e.t, e.StartScheduler(e.ctx))
	} else {
		args = append(args, c.stage(e)...)
	}
	bought := e.bootNodes(func(node *v1.Node, earlier int) {
		if c.fault != nil && node.Annotations[kwokGroup] == "fast" && (c.faulty == 0 || earlier < c.faulty) {
			c.fault(node)
		}
	})
	e.startClusterAutoscaler(append(c.groups, nodeGroup("fast", "4200m", 20)), append(args, "--node-info-cache-expire-time=10s")...)
	start, later, placed := time.Now(), c.later, map[string]bool{}
	e.podsForGroup("first", c.pods)
	for ticker := time.Tick(250 * time.Millisecond); time.Since(start) < watchedFor || (c.isAtOdds && time.Since(start) < 2*watchedFor); <-ticker {
		if len(later) > 0 && time.Since(start) >= later[0] {
			e.podsForGroup(fmt.Sprint("later-", len(later)), c.pods)
			later = later[1:]
		}
		pods := must(e.Client.CoreV1().Pods(e.ns).List(e.ctx, metav1.ListOptions{}))(e.t).Items
		for _, pod := range pods {
			if pod.Spec.NodeName != "" && !placed[pod.Name] {
				placed[pod.Name], run.placed = true, append(run.placed, time.Since(start))
			}
		}
		if len(placed) == len(pods) && len(later) == 0 {
			break
		}
	}
	run.nodes = int(bought.Load())
	return run
}

// The autoscaler keeps real time, so this does too. The pods of a case are alike, and are compared in the order in which they were placed.
func TestFilterInClusterAutoscaler(t *testing.T) {
	needClusterAutoscaler(t)
	cases := purchaseCases()
	without, with := make([]purchaseRun, len(cases)), make([]purchaseRun, len(cases))
	t.Run("runs", func(t *testing.T) {
		for i, c := range cases {
			t.Run(c.name+", without", func(t *testing.T) { without[i] = c.play(onOwnCluster(t), "--unschedwatch-hold=0") })
			t.Run(c.name+", with", func(t *testing.T) { with[i] = c.play(onOwnCluster(t)) })
		}
	})
	for i, c := range cases {
		t.Logf("%-46s without: %-26s with: %s", c.name, without[i], with[i])
		if c.savesHalf {
			assert.LessOrEqual(t, 2*with[i].nodes, without[i].nodes, c.name)
		} else {
			assert.NotEmpty(t, without[i].placed, "%s: the case is not what it claims", c.name)
		}
		if !assert.GreaterOrEqual(t, len(with[i].placed), len(without[i].placed), c.name) || c.isAtOdds {
			continue
		}
		for j, took := range without[i].placed {
			assert.LessOrEqual(t, with[i].placed[j], took+boot, c.name)
		}
	}
}
