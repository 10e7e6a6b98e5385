package e2e

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/unschedwatch/unschedwatch/conditions"
	"github.com/unschedwatch/unschedwatch/demand"
	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/testing/clustergen"
	"github.com/unschedwatch/unschedwatch/internal/testing/podtest"
	"github.com/unschedwatch/unschedwatch/lister"
)

var preemptions = flag.Int("preemptions", 20, "generated pods that fit no node, which a real scheduler may let in by preemption")

// The pods wait behind a gate, and go to the scheduler one at a time. Of most that fit no node,
// preemption is out of the question, so every other case is one that the plan expects to get in.
func TestSchedulerPreemptsAsPlanned(t *testing.T) {
	if shared.Minor < 34 {
		t.Skip("preemption is compared with schedulers from 1.34")
	}
	const casesPerCluster = 20
	var outcomes tally
	t.Parallel()
	t.Run("clusters", func(t *testing.T) {
		for i := range (*preemptions + casesPerCluster - 1) / casesPerCluster {
			seed := uint64(*firstSeed + i)
			t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
				e := onOwnCluster(t)
				generated := clustergen.New(clustergen.Options{Seed: seed, Nodes: 12, Running: 84, Waiting: 400, Minor: e.Minor, IsQueued: true, Preempts: true})
				for _, pod := range generated.Waiting {
					podtest.Gated(pod)
				}
				e.createGenerated(generated)
				// The scheduler may miss that a victim has gone, as 1.34 does if only that one's anti-affinity was in the way.
				require.NoError(t, e.StartScheduler(e.ctx, "--pod-max-in-unschedulable-pods-duration=5s"))
				for n := range casesPerCluster {
					pod, plan := e.nextBlockedPod(n%2 == 0)
					isPlanned, getsIn := len(plan.FitNow) > 0, e.getsIn(pod)
					assert.Equal(t, isPlanned, getsIn, "%s, with the victims %v", pod.Name, plan.Preempted)
					outcomes.add("cases", fmt.Sprintf("planned to get in: %t, got in: %t", isPlanned, getsIn))
				}
			})
		}
	})
	outcomes.log(t)
}

// nextBlockedPod returns a gated pod that fits no node, and whose plan has the wanted outcome. It passes
// over those with a claim to bind, for which this cluster has no controller, and those that are unknown.
func (e *env) nextBlockedPod(isPlaced bool) (*v1.Pod, *demand.Plan) {
	pods := must(lister.Fetch(e.ctx, e.Client, lister.Options{}, conditions.Gated))(e.t)
	model, unread, err := lister.FetchCluster(e.ctx, e.Client, pods, lister.ClusterOptions{Fit: clustergen.FitOptions()})
	require.NoError(e.t, err)
	require.Empty(e.t, unread)
	bound := map[string]bool{}
	for _, claim := range must(e.Client.CoreV1().PersistentVolumeClaims("").List(e.ctx, metav1.ListOptions{}))(e.t).Items {
		bound[claim.Name] = claim.Spec.VolumeName != ""
	}
	for _, pod := range pods {
		pod.Spec.SchedulingGates, pod.Status.Conditions = nil, nil
		mustBind := slices.ContainsFunc(pod.Spec.Volumes, func(v v1.Volume) bool {
			return v.Ephemeral != nil || (v.PersistentVolumeClaim != nil && !bound[v.PersistentVolumeClaim.ClaimName])
		})
		if result := model.Check(pod); mustBind || result.State() != fit.Blocked || len(result.Unchecked()) > 0 {
			continue
		}
		plan := demand.NewPlan(model, []*v1.Pod{pod}, demand.PlanOptions{Kinds: []fit.NodeKind{}, Preempt: true})
		if isPlaced == (len(plan.FitNow) > 0) {
			return pod, plan
		}
	}
	require.FailNow(e.t, "no generated pod is left for this case")
	return nil, nil
}

// getsIn lifts a pod's gate, and ends its victims as their kubelet would. The pod stays if it gets a node.
func (e *env) getsIn(pod *v1.Pod) bool {
	pods := e.Client.CoreV1().Pods(pod.Namespace)
	must(pods.Patch(e.ctx, pod.Name, types.MergePatchType, []byte(`{"spec": {"schedulingGates": null}}`), metav1.PatchOptions{}))(e.t)
	hasPreempted := false
	e.until(pod.Name+" is bound, or refused with no nomination", func() bool {
		pod = must(pods.Get(e.ctx, pod.Name, metav1.GetOptions{}))(e.t)
		verdict, _ := conditions.Get(pod, v1.PodScheduled)
		isRefused := verdict.Reason == v1.PodReasonUnschedulable
		if node := pod.Status.NominatedNodeName; isRefused && node != "" {
			hasPreempted = true
			e.endTerminatingPods(node)
			return false
		}
		return isRefused || pod.Spec.NodeName != ""
	})
	if pod.Spec.NodeName == "" {
		require.NoError(e.t, pods.Delete(e.ctx, pod.Name, *metav1.NewDeleteOptions(0)))
		return false
	}
	assert.True(e.t, hasPreempted, "%s has fitted without preemption", pod.Name)
	return true
}

func (e *env) endTerminatingPods(node string) {
	for _, pod := range must(e.Client.CoreV1().Pods("").List(e.ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=" + node}))(e.t).Items {
		if pod.DeletionTimestamp != nil {
			require.NoError(e.t, e.Client.CoreV1().Pods(pod.Namespace).Delete(e.ctx, pod.Name, *metav1.NewDeleteOptions(0)))
		}
	}
}

// The scheduler's Event gives the preemptor in other ways from one version to the next.
func TestAWorkloadIsToldWhoPreemptedIt(t *testing.T) {
	in := withControllers(t).incident()
	in.node("a", "4")
	in.deploy(1, podtest.CPU("3"))
	in.untilPlaced(1)
	in.pod("urgent", podtest.CPU("3"), func(p *v1.Pod) { p.Spec.PriorityClassName = "system-cluster-critical" })
	in.until("explain names the preemptor", func() bool {
		return strings.Contains(in.succeeds(in.run("explain", "deploy/app")).stdout, "by Pod/urgent in "+in.ns)
	})
	in.expectTheSameFromASnapshot([]string{"explain", "-n", in.ns})
}
