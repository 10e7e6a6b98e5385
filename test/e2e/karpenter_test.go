package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/unschedwatch/unschedwatch/conditions"
	"github.com/unschedwatch/unschedwatch/explain"
	"github.com/unschedwatch/unschedwatch/internal/app/report"
	"github.com/unschedwatch/unschedwatch/internal/kube/custom"
	"github.com/unschedwatch/unschedwatch/internal/testing/answerkey"
	"github.com/unschedwatch/unschedwatch/internal/testing/podtest"
)

func needKarpenter(t *testing.T) {
	t.Helper()
	if *karpenter == "" {
		t.Skip("make karpenter runs this")
	}
	requireOnlyLoopback(t)
}

// slowBoot is long enough to take a snapshot while a node is on its way.
const slowBoot = "40s"

const (
	gpuTaint     = "{key: " + gpu + ", effect: NoSchedule}"
	warmingTaint = "{key: " + warming + ", effect: NoSchedule}"
	refusesPod   = "Failed to schedule pod"
)

type karpenterState = stagedState[*karpenterSite]

func asksForGPU(pod *v1.Pod) {
	pod.Spec.Containers[0].Resources.Limits = v1.ResourceList{gpu: resource.MustParse("1")}
}

func toleratesGPU(pod *v1.Pod) {
	pod.Spec.Tolerations = []v1.Toleration{{Key: gpu, Operator: v1.TolerationOpExists}}
}

// refused is like stuck, and also waits for Karpenter to refuse it.
func (k *karpenterSite) refused(replicas int32, options ...podtest.Option) {
	k.stuck(replicas, options...)
	k.untilEvent(refusesPod)
}

// withFullNode makes the pool default, with one node of 4 cpu that has 400m free.
func (k *karpenterSite) withFullNode(p poolSpec) {
	k.pool("default", p)
	k.fill("3")
	k.untilShows("nodepool/default", "{.status.resources.cpu}", "4")
}

func (k *karpenterSite) untilLaunched(count int) {
	k.until(fmt.Sprint(count, " NodeClaims are launched"), func() bool {
		return strings.Count(k.kubectl("get", "nodeclaims", "-o", `jsonpath={.items[*].status.conditions[?(@.type=="Launched")].status}`), "True") == count
	})
}

func (k *karpenterSite) repair() { k.broken.Store(new("")) }

func (k *karpenterSite) setClassReady(status, message string) {
	k.kubectl("patch", "kwoknodeclass/default", "--subresource=status", "--type=merge", "--patch", fmt.Sprintf(
		`{"status": {"conditions": [{"type": "Ready", "status": %q, "reason": "Subnets", "message": %q, "lastTransitionTime": %q}]}}`, status, message, time.Now().UTC().Format(time.RFC3339)))
}

// statesOfPools are those in which a pool cannot grow.
func statesOfPools() []karpenterState {
	notScaling := func(patterns ...string) answerkey.Key {
		return answerkey.Key{State: explain.NotScalingUp, Action: explain.FixAutoscaler, Says: patterns}
	}
	failed := func(patterns ...string) answerkey.Key {
		return answerkey.Key{State: explain.ScaleUpFailed, Action: explain.FixAutoscaler, Says: patterns}
	}
	return []karpenterState{
		{"no pool", func(k *karpenterSite) { k.stuck(1, podtest.CPU("1")) }, notScaling("no NodePool exists"), func(k *karpenterSite) { k.pool("default", poolSpec{}) }},
		{"class not ready", func(k *karpenterSite) {
			k.withFullNode(poolSpec{})
			k.setClassReady("False", "no subnet matches")
			k.untilShows("nodepool/default", "{.status.conditions}", "no subnet")
			k.stuck(1, podtest.CPU("6"))
		}, answerkey.Key{State: explain.ScaleUpFailed, Action: explain.FixAutoscaler, Says: says("no subnet matches", "KWOKNodeClass default"), SaysNot: says("Lower")},
			func(k *karpenterSite) { k.setClassReady("True", "") }},
		{"class missing", func(k *karpenterSite) {
			k.pool("default", poolSpec{})
			k.kubectl("delete", "kwoknodeclass/default")
			k.untilShows("nodepool/default", "{.status.conditions}", "NodeClassNotFound")
			k.stuck(1, podtest.CPU("1"))
		}, failed("NodeClass not found"), func(k *karpenterSite) { k.class("0s") }},
		{"limit reached", func(k *karpenterSite) {
			k.withFullNode(poolSpec{limits: "cpu: 4"})
			k.refused(3, podtest.CPU("3"))
		}, notScaling("used 4 of its limit of 4 cpu", "from 4 to 16"), nil},
		{"limit leaves small types", func(k *karpenterSite) {
			k.withFullNode(poolSpec{limits: "cpu: 6"})
			k.refused(1, podtest.CPU("3"))
		}, notScaling("used 4 of its limit of 6 cpu"), nil},
		{"limit between two sizes", func(k *karpenterSite) {
			k.pool("default", poolSpec{limits: "cpu: 7"})
			k.refused(1, podtest.CPU("5"))
		}, notScaling("limit of 7 cpu"), nil},
		{"limit of memory", func(k *karpenterSite) {
			k.withFullNode(poolSpec{limits: "cpu: 100, memory: 20Gi"})
			k.refused(1, podtest.CPU("1"))
		}, notScaling("limit of 20Gi memory"), nil},
		{"limit of nodes", func(k *karpenterSite) {
			k.withFullNode(poolSpec{limits: "nodes: 1"})
			k.refused(1, podtest.CPU("1"))
		}, notScaling("nodes from 1 to 2"), nil},
		{"limit cuts a scale-up short", func(k *karpenterSite) {
			k.class(slowBoot)
			k.pool("default", poolSpec{types: "m.xlarge", limits: "cpu: 8"})
			k.refused(4, podtest.CPU("3"))
			k.untilLaunched(2)
		}, answerkey.Key{State: explain.NotScalingUp, Action: explain.FixAutoscaler, Says: says("2 of the 4 pods", "Raise the limits"), Coming: 2}, nil},
		{"limit of another pool", func(k *karpenterSite) {
			k.pool("gpu", poolSpec{types: "g.xlarge", taints: gpuTaint, limits: "cpu: 0"})
			k.withFullNode(poolSpec{types: "m.large, m.xlarge"})
			k.refused(1, podtest.CPU("6"))
		}, answerkey.Key{State: explain.NotScalingUp, Action: explain.FixAutoscaler, Says: says("enough resources"), SaysNot: says("(?i)limit")},
			func(k *karpenterSite) { k.pool("default", poolSpec{}) }},
		{"launch denied", func(k *karpenterSite) {
			k.withFullNode(poolSpec{})
			k.denyLaunches()
			k.stuck(1, podtest.CPU("3"))
			k.untilClaimSays("LaunchFailed")
		}, failed("cannot be launched.*instance type"), (*karpenterSite).allowLaunches},
		{"launch denied in another pool", func(k *karpenterSite) {
			k.withFullNode(poolSpec{})
			k.pool("gpu", poolSpec{types: "g.xlarge", taints: gpuTaint})
			k.denyLaunches()
			k.pod("train", asksForGPU, toleratesGPU)
			k.untilClaimSays("LaunchFailed")
			k.stuck(1, podtest.CPU("3"))
		}, failed("launches no other"), (*karpenterSite).allowLaunches},
		{"no capacity", func(k *karpenterSite) {
			k.withFullNode(poolSpec{})
			k.claimPatch.Store(new(`[{"op": "replace", "path": "/spec/nodeClassRef/name", "value": "sold-out"}]`))
			k.stuck(1, podtest.CPU("3"))
			k.untilEvent("sold-out")
		}, failed("could not launch.*sold-out"), func(k *karpenterSite) { k.claimPatch.Store(nil) }},
		{"Karpenter has stopped", func(k *karpenterSite) {
			k.withFullNode(poolSpec{})
			k.process.Signal(syscall.SIGSTOP)
			k.stuck(1, podtest.CPU("3"))
		}, answerkey.Key{Later: 3 * time.Minute, State: explain.NotScalingUp, Action: explain.FixAutoscaler, Says: says("Karpenter is running"), Add: 1},
			func(k *karpenterSite) { k.process.Signal(syscall.SIGCONT) }},
	}
}

func (k *karpenterSite) denyLaunches() {
	k.claimPatch.Store(new(`[{"op": "replace", "path": "/spec/requirements", "value": [{"key": "` + zone + `", "operator": "Exists"}]}]`))
}

// allowLaunches does not wait the 5 minutes after which Karpenter would give up the NodeClaim.
func (k *karpenterSite) allowLaunches() {
	k.claimPatch.Store(nil)
	k.kubectl("delete", "nodeclaims", "-l", "!"+v1.LabelInstanceTypeStable)
}

// statesOfPods are those in which no pool is for the pod.
func statesOfPods() []karpenterState {
	key := func(action explain.Action, patterns ...string) answerkey.Key {
		return answerkey.Key{State: explain.NotScalingUp, Action: action, Says: patterns}
	}
	withGPUPool := func(k *karpenterSite) {
		k.withFullNode(poolSpec{})
		k.pool("gpu", poolSpec{types: "g.xlarge", labels: "team: learning", taints: gpuTaint})
	}
	return []karpenterState{
		{"taint of an empty pool", func(k *karpenterSite) {
			withGPUPool(k)
			k.refused(1, podtest.CPU("1"), podtest.Selects("team", "learning"))
		}, key(explain.AddToleration, "taint nvidia.com/gpu:NoSchedule of the NodePool gpu"), nil},
		{"device behind the taint of an empty pool", func(k *karpenterSite) {
			withGPUPool(k)
			k.refused(1, podtest.CPU("1"), asksForGPU)
		}, key(explain.AddToleration, "NodePool gpu"), nil},
		{"slip towards the label of an empty pool", func(k *karpenterSite) {
			withGPUPool(k)
			k.refused(1, podtest.CPU("1"), podtest.Selects("team", "lerning"))
		}, key(explain.ChangeSelector, "did you mean team=learning"), nil},
		{"taint of a pool with a node", func(k *karpenterSite) {
			k.pool("batch", poolSpec{labels: "team: batch", taints: "{key: batch, value: only, effect: NoSchedule}"})
			k.fill("3", podtest.Tolerates("batch", "only"))
			k.refused(2, podtest.CPU("2"), podtest.Selects("team", "batch"))
		}, key(explain.AddToleration, `\[verified\]`), nil},
		{"taint of a pool at its limit", func(k *karpenterSite) {
			k.pool("batch", poolSpec{labels: "team: batch", taints: "{key: batch, value: only, effect: NoSchedule}", limits: "cpu: 4"})
			k.fill("3", podtest.Tolerates("batch", "only"))
			k.untilShows("nodepool/batch", "{.status.resources.cpu}", "4")
			k.refused(1, podtest.CPU("2"), podtest.Selects("team", "batch"))
		}, key(explain.AddToleration, "Raise the limits.*toleration"), nil},
		{"architecture to allow", func(k *karpenterSite) {
			k.withFullNode(poolSpec{requirements: "{key: " + v1.LabelArchStable + ", operator: In, values: [amd64]}"})
			k.refused(1, podtest.CPU("1"), podtest.Selects(v1.LabelArchStable, "arm64"))
		}, key(explain.FixAutoscaler, "Widen the requirement kubernetes.io/arch of the NodePool default"), func(k *karpenterSite) {
			k.pool("default", poolSpec{requirements: "{key: " + v1.LabelArchStable + ", operator: In, values: [amd64, arm64]}"})
		}},
		{"zone of a volume", func(k *karpenterSite) {
			k.withFullNode(poolSpec{})
			volume := podtest.Volume("data", diskClass, "1Gi", podtest.TiedTo(zone, "c"))
			volume.Spec.CSI = &v1.CSIPersistentVolumeSource{Driver: "disk.example.com", VolumeHandle: "data"}
			k.create(volume, podtest.Claim("data", diskClass, func(claim *v1.PersistentVolumeClaim) { claim.Spec.VolumeName = "data" }))
			k.untilShows("persistentvolumeclaims", "{.items[*].status.phase}", "Bound")
			k.refused(1, podtest.CPU("1"), podtest.Claims("data"))
		}, key(explain.FixAutoscaler, "Widen the requirement topology.kubernetes.io/zone", "claim data"), func(k *karpenterSite) { k.pool("default", poolSpec{zones: "a, b, c"}) }},
		{"zone that only another pool allows", func(k *karpenterSite) {
			k.pool("default", poolSpec{types: "m.xlarge"})
			k.pool("gpu", poolSpec{types: "g.xlarge", zones: "c", taints: gpuTaint})
			k.refused(4, podtest.CPU("3"), podtest.Spreads("app", zone))
			k.until("two pods run", func() bool { return k.readyPods()["app"] == 2 })
		}, key(explain.FixAutoscaler, "zone=c too", "Widen the requirement topology.kubernetes.io/zone"), func(k *karpenterSite) { k.pool("default", poolSpec{types: "m.xlarge", zones: "a, b, c"}) }},
		{"anti-affinity over too few zones", func(k *karpenterSite) {
			k.pool("default", poolSpec{})
			k.deploy(1, podtest.CPU("1"), podtest.Avoids("app", zone))
			for _, replicas := range []string{"2", "3"} { // Given several at once, it refuses all but one for a while.
				k.until("the pods run", func() bool { return k.runsWhole(k.app()) })
				k.kubectl("scale", "deployment/app", "--replicas="+replicas)
			}
			k.untilEvent(refusesPod)
		}, key(explain.FixAutoscaler, "another value of topology.kubernetes.io/zone"), func(k *karpenterSite) { k.pool("default", poolSpec{zones: "a, b, c"}) }},
		{"capacity type that is not on offer", func(k *karpenterSite) {
			k.withFullNode(poolSpec{})
			k.refused(1, podtest.CPU("1"), podtest.Selects("karpenter.sh/capacity-type", "spot"))
		}, key(explain.FixAutoscaler, "had a required offering", "on offer with the labels"), func(k *karpenterSite) {
			k.process.terminate()
			k.start("spot")
		}},
		{"pool that was tainted later", func(k *karpenterSite) {
			k.withFullNode(poolSpec{})
			k.pool("default", poolSpec{taints: "{key: batch, value: only, effect: NoSchedule}"})
			k.refused(2, podtest.CPU("2"))
		}, key(explain.FixAutoscaler, "has the taint batch", "Add the toleration"), func(k *karpenterSite) { k.pool("open", poolSpec{}) }},
		{"label that no pool sets", func(k *karpenterSite) {
			k.withFullNode(poolSpec{})
			k.refused(1, podtest.CPU("1"), podtest.Selects("disk", "ssd"))
		}, key(explain.FixAutoscaler, "does not set the label disk"), func(k *karpenterSite) { k.pool("ssd", poolSpec{labels: "disk: ssd"}) }},
		{"label that was put on a node by hand", func(k *karpenterSite) {
			k.withFullNode(poolSpec{})
			k.kubectl("label", "nodes", "-l", "karpenter.sh/nodepool", "disk=ssd")
			k.refused(1, podtest.CPU("1"), podtest.Selects("disk", "ssd"))
		}, key(explain.FixAutoscaler, "does not set the label disk"), func(k *karpenterSite) { k.pool("ssd", poolSpec{labels: "disk: ssd"}) }},
	}
}

// statesOfClaims are those in which a node has been asked for.
func statesOfClaims() []karpenterState {
	stalls := func(what, reason string, p poolSpec, options ...podtest.Option) func(*karpenterSite) {
		return func(k *karpenterSite) {
			k.pool("default", p)
			k.broken.Store(&what)
			k.stuck(1, append(options, podtest.CPU("1"))...)
			k.untilClaimSays(reason)
		}
	}
	stalled := func(action explain.Action, pattern string) answerkey.Key {
		return answerkey.Key{Later: 7 * time.Minute, State: explain.ScaleUpFailed, Action: action, Says: says(pattern), SaysNot: says("dd the toleration")}
	}
	coming := func(nodes int) answerkey.Key {
		return answerkey.Key{State: explain.ScalingUp, Action: explain.Wait, SaysNot: says("Lower", "dd the toleration", "Add "), Coming: nodes}
	}
	neverRegisters := func(k *karpenterSite) {
		k.class("24h")
		k.pool("default", poolSpec{})
		k.stuck(1, podtest.CPU("1"))
		k.untilLaunched(1)
	}
	letRegister := func(k *karpenterSite) {
		k.class("0s")
		k.kubectl("delete", "nodeclaims", "--all")
	}
	return []karpenterState{
		{"larger than any node so far", func(k *karpenterSite) {
			k.withFullNode(poolSpec{})
			k.class(slowBoot)
			k.stuck(1, podtest.CPU("6"))
			k.untilLaunched(2)
		}, coming(1), nil},
		{"larger than any node, and not seen yet", func(k *karpenterSite) {
			k.withFullNode(poolSpec{})
			k.process.Signal(syscall.SIGSTOP)
			k.stuck(1, podtest.CPU("6"))
		}, answerkey.Key{Later: time.Second, State: explain.MayScaleUp, Action: explain.Wait, Says: says("cannot be known"), SaysNot: says("Lower")},
			func(k *karpenterSite) { k.process.Signal(syscall.SIGCONT) }},
		{"another pool has room", func(k *karpenterSite) {
			k.withFullNode(poolSpec{limits: "cpu: 4", more: "weight: 10"})
			k.pool("fallback", poolSpec{})
			k.process.Signal(syscall.SIGSTOP)
			k.stuck(2, podtest.CPU("3"))
		}, answerkey.Key{Later: time.Second, State: explain.MayScaleUp, Action: explain.Wait, Says: says("NodePool fallback can make"), SaysNot: says("Add 2 nodes")},
			func(k *karpenterSite) { k.process.Signal(syscall.SIGCONT) }},
		{"burst of 30", func(k *karpenterSite) {
			k.class(slowBoot)
			k.deploy(30, podtest.CPU("1"))
			k.untilCount(conditions.Unschedulable, 30)
			k.pool("default", poolSpec{types: "m.2xlarge"})
			k.untilLaunched(5)
		}, coming(5), nil},
		{"start-up taint, for now", stalls(warming, "StartupTaintsExist", poolSpec{startupTaints: warmingTaint}), coming(1), (*karpenterSite).repair},
		{"start-up taint stays", stalls(warming, "StartupTaintsExist", poolSpec{startupTaints: warmingTaint}), stalled(explain.FixNode, "lift example.com/warming"), (*karpenterSite).repair},
		{"kubelet is never ready", stalls("kubelet", "NodeNotReady", poolSpec{}), stalled(explain.FixNode, "not initialized"), (*karpenterSite).repair},
		{"device plugin, for now", stalls("device plugin", "ResourceNotRegistered", poolSpec{types: "g.xlarge"}, asksForGPU), coming(1), (*karpenterSite).repair},
		{"device is never advertised", stalls("device plugin", "ResourceNotRegistered", poolSpec{types: "g.xlarge"}, asksForGPU), stalled(explain.FixDevice, "not registered"), (*karpenterSite).repair},
		{"node does not register", neverRegisters, answerkey.Key{Later: 12 * time.Minute, State: explain.ScaleUpFailed, Action: explain.FixAutoscaler, Says: says("has not registered")}, letRegister},
		{"nodes never register", func(k *karpenterSite) {
			neverRegisters(k)
			k.until("the pool says so", func() bool {
				k.ageClaims()
				return strings.Contains(k.kubectl("get", "nodepool/default", "-o", "jsonpath={.status.conditions}"), "RegistrationFailed")
			})
			k.untilLaunched(1)
		}, answerkey.Key{State: explain.ScaleUpFailed, Action: explain.FixAutoscaler, Says: says("do not register")}, letRegister},
	}
}

// ageClaims has Karpenter give up on each NodeClaim that has been launched, as it would after 15 minutes.
func (k *karpenterSite) ageClaims() {
	var claims custom.List[custom.NodeClaim]
	require.NoError(k.t, json.Unmarshal([]byte(k.kubectl("get", "nodeclaims", "-o", "json")), &claims))
	for _, claim := range claims.Items {
		i := slices.IndexFunc(claim.Status.Conditions, func(c custom.Condition) bool { return c.Type == custom.Registered && c.Reason == "NodeNotFound" })
		if i >= 0 && claim.Status.Conditions.Get(custom.Launched).IsTrue() {
			patch := fmt.Sprintf(`[{"op": "replace", "path": "/status/conditions/%d/lastTransitionTime", "value": %q}]`, i, longAgo.UTC().Format(time.RFC3339))
			k.tryKubectl("patch", "nodeclaim/"+claim.Name, "--subresource=status", "--type=json", "--patch", patch) // It may have gone.
		}
	}
}

func TestKarpenterStates(t *testing.T) {
	needKarpenter(t)
	playStates(t, "karpenter", withKarpenter, slices.Concat(statesOfPools(), statesOfPods(), statesOfClaims()))
}

// Each case drains a node with three pods, and judges the word of plan and of check by what Karpenter then does.
func TestKarpenterSuppliesADrain(t *testing.T) {
	needKarpenter(t)
	for name, c := range map[string]struct {
		change func(*karpenterSite)
		want   explain.AutoscalerState
	}{
		"room in the limits": {func(*karpenterSite) {}, explain.CanScaleUp},
		"at its limit":       {func(k *karpenterSite) { k.pool("default", poolSpec{types: "m.xlarge", limits: "cpu: 4"}) }, explain.NotScalingUp},
		"class not ready": {func(k *karpenterSite) {
			k.setClassReady("False", "no subnet matches")
			k.untilShows("nodepool/default", "{.status.conditions}", "no subnet")
		}, explain.ScaleUpFailed},
	} {
		t.Run(name, func(t *testing.T) {
			k := withKarpenter(withKubelets(t))
			k.pool("default", poolSpec{types: "m.xlarge"})
			k.deploy(3, podtest.CPU("1"))
			k.until("it runs", func() bool { return k.runsWhole(k.app()) })
			k.untilShows("nodepool/default", "{.status.resources.cpu}", "4")
			c.change(k)

			var plan report.Scenario
			var check report.Check
			require.NoError(t, json.Unmarshal([]byte(k.succeeds(k.run("plan", "--drain", "karpenter.sh/nodepool=default", "-o", "json")).stdout), &plan))
			require.NoError(t, json.Unmarshal([]byte(k.succeeds(k.run("check", "--only", "Drain", "-o", "json")).stdout), &check))
			t.Log(k.run("plan", "--drain", "karpenter.sh/nodepool=default").stdout, k.run("check", "--only", "Drain").stdout)
			require.NotNil(t, plan.Explained[0].Autoscaler)
			require.NotNil(t, check.Items[0].Autoscaler)
			assert.Equal(t, c.want, plan.Explained[0].Autoscaler.State)
			assert.Equal(t, c.want, check.Items[0].Autoscaler.State)
			assert.Equal(t, c.want == explain.CanScaleUp, len(plan.Add) > 0)

			k.kubectl("taint", "nodes", "-l", "karpenter.sh/nodepool=default", v1.TaintNodeUnschedulable+":NoSchedule") // The controller that would is not run.
			k.kubectl("drain", "-l", "karpenter.sh/nodepool=default", "--ignore-daemonsets")
			assert.Equal(t, c.want == explain.CanScaleUp, k.within(30*time.Second, func() bool { return k.readyPods()["app"] == 3 }))
		})
	}
}
