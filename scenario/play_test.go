package scenario_test

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/unschedwatch/unschedwatch/explain"
	"github.com/unschedwatch/unschedwatch/fit"
	pt "github.com/unschedwatch/unschedwatch/internal/testing/podtest"
	"github.com/unschedwatch/unschedwatch/scenario"
)

type objects = []runtime.Object

// sceneCase is a cluster, and what a scenario leads to there.
type sceneCase struct {
	want  string
	parts []objects
}

func given(want string, parts ...objects) sceneCase { return sceneCase{want, parts} }

func expect(t *testing.T, s scenario.Scenario, cases map[string]sceneCase) {
	for name, c := range cases {
		t.Run(name, func(t *testing.T) { assert.Equal(t, c.want, inBrief(play(t, s, c.parts...))) })
	}
}

func quota(cpu, used string) *v1.ResourceQuota {
	return &v1.ResourceQuota{
		ObjectMeta: named("team"),
		Spec:       v1.ResourceQuotaSpec{Hard: v1.ResourceList{v1.ResourceRequestsCPU: resource.MustParse(cpu)}},
		Status:     v1.ResourceQuotaStatus{Used: v1.ResourceList{v1.ResourceRequestsCPU: resource.MustParse(used)}},
	}
}

func job(homes []string, spec batchv1.JobSpec) objects {
	const name = "web"
	running, template := pods(name, homes, pt.Owner("Job", name))
	spec.Template, spec.Parallelism = template, new(int32(len(homes)))
	return append(running, &batchv1.Job{ObjectMeta: named(name), Spec: spec})
}

func podsOnly(name string, homes []string, options ...pt.Option) objects {
	running, _ := pods(name, homes, options...)
	return running
}

func TestBudgets(t *testing.T) {
	one := also(budget("web", "maxUnavailable", "1"))
	changed := func(pdb *policyv1.PodDisruptionBudget, edit func(*policyv1.PodDisruptionBudget)) objects {
		return edited(also(pdb), 0, edit)
	}
	alwaysAllow := func(pdb *policyv1.PodDisruptionBudget) {
		pdb.Spec.UnhealthyPodEvictionPolicy = new(policyv1.AlwaysAllow)
	}
	expect(t, drain("a"), map[string]sceneCase{
		"three go one after another": given("safe", nodes("4", "4"), deployment("web", on("aaa")), one),
		"the third waits for the second": given("unsafe; web blocks a: BudgetUsedUp; web lacks 1, has 2: InsufficientResource; add 1",
			nodes("4", "1"), deployment("web", on("aaa")), one),
		"the last needs no budget": given("unsafe; web lacks 1, has 2: InsufficientResource; add 1", nodes("4", "2"), deployment("web", on("aaa")), one),
		"none allowed":             given("unsafe; web blocks a: BudgetAllowsNone", nodes("4", "4"), deployment("web", on("ab")), also(budget("web", "minAvailable", "2"))),
		"a percentage rounds up":   given("unsafe; web blocks a: BudgetAllowsNone", nodes("4", "4"), deployment("web", on("abb")), also(budget("web", "minAvailable", "70%"))),
		"two budgets, one with an empty selector": given("unsafe; web blocks a: SeveralBudgets", nodes("4", "4"), deployment("web", on("ab")), one,
			changed(budget("all", "minAvailable", "0"), func(pdb *policyv1.PodDisruptionBudget) { pdb.Spec.Selector = &metav1.LabelSelector{} })),
		"another pod is unready": given("unsafe; web blocks a: BudgetUnhealthy", nodes("4", "4"), edited(deployment("web", on("ab")), 1, unready), one),
		"the controller counts fewer": given("unsafe; web blocks a: BudgetUnhealthy", nodes("4", "4"), deployment("web", on("ab")),
			changed(budget("web", "maxUnavailable", "1"), func(pdb *policyv1.PodDisruptionBudget) { pdb.Status.ExpectedPods, pdb.Status.CurrentHealthy = 2, 1 })),
		"an unready pod goes if the budget is met": given("safe", nodes("4", "4"), edited(deployment("web", on("ab")), 0, unready), one),
		"and its replacement may be unready too":   given("atRisk; web blocks a: BudgetUnhealthy?", nodes("4", "4"), edited(deployment("web", on("aab")), 0, unready), one),
		"all are unready":                          given("unsafe; web blocks a: BudgetUnhealthy", nodes("4", "4"), deployment("web", on("ab"), unready), one),
		"unless the policy lets them go":           given("safe", nodes("4", "4"), deployment("web", on("ab"), unready), changed(budget("web", "maxUnavailable", "1"), alwaysAllow)),
		"a pending pod needs no budget": given("safe", nodes("4", "4"), edited(deployment("web", on("a")), 0, func(pod *v1.Pod) { pod.Status.Phase = v1.PodPending }),
			also(budget("web", "minAvailable", "1"))),
		"a Job has no scale": given("unsafe; web blocks a: BudgetAllowsNone", nodes("4", "4"), job(on("abb"), batchv1.JobSpec{}), one),
	})
}

func TestReplacements(t *testing.T) {
	sidecar := func(pod *v1.Pod) {
		pod.Spec.Containers = append(pod.Spec.Containers, v1.Container{Name: "proxy", Resources: pod.Spec.Containers[0].Resources})
	}
	shrunk := func(pod *v1.Pod) { pt.CPU("100m")(pod) }
	scaledDown := func(pod *v1.Pod) {
		shrunk(pod)
		pod.Annotations = map[string]string{"vpaObservedContainers": "main"}
	}
	midRollout := func(d *appsv1.Deployment) {
		d.Spec.Template.Spec.NodeSelector = map[string]string{"pool": "none"}
		d.Status.Replicas = 1
	}
	emptyDir := func(pod *v1.Pod) {
		pod.Spec.Volumes = []v1.Volume{{Name: "cache", VolumeSource: v1.VolumeSource{EmptyDir: &v1.EmptyDirVolumeSource{}}}}
	}
	ignoresEvictions := &batchv1.PodFailurePolicy{Rules: []batchv1.PodFailurePolicyRule{
		{Action: batchv1.PodFailurePolicyActionIgnore, OnPodConditions: []batchv1.PodFailurePolicyOnPodConditionsPattern{{Type: v1.DisruptionTarget}}},
	}}
	const lacksRoom = "unsafe; web lacks 1, has 0: InsufficientResource; add 1"
	expect(t, drain("a"), map[string]sceneCase{
		"as it is":                     given("safe", nodes("4", "1"), deployment("web", on("a"))),
		"with an injected sidecar":     given(lacksRoom, nodes("4", "1"), edited(deployment("web", on("a")), 0, sidecar)),
		"with an injected selector":    given("unsafe; web lacks 1, has 0: NodeAffinity; add 1", nodes("4", "4"), edited(deployment("web", on("a")), 0, pt.Selects(v1.LabelTopologyZone, "zone-a"))),
		"without a resize":             given(lacksRoom, nodes("4", "500m"), edited(deployment("web", on("a")), 0, shrunk)),
		"with a vertical autoscaler's": given("safe", nodes("4", "500m"), edited(deployment("web", on("a")), 0, scaledDown)),
		"from its own ReplicaSet":      given("safe", nodes("4", "4"), edited(deployment("web", on("a")), -1, midRollout)),
		"a label has gone":             given("unsafe; web lacks 1, has 0: NodeAffinity", nodes("4", "4"), deployment("web", on("a"), pt.Selects("disk", "ssd"))),
		"a priority class has gone":    given("unsafe; web lacks 1, has 0: Admission", nodes("4", "4"), deployment("web", on("a"), pt.Priority(10, v1.PreemptNever))),
		"a full quota":                 given("safe", nodes("4", "4"), deployment("web", on("aab")), also(quota("3", "3"))),
		"a lowered quota":              given("unsafe; web lacks 1, has 2: Quota", nodes("4", "4"), deployment("web", on("aab")), also(quota("2", "3"))),
		"no controller":                given("unsafe; web-0 blocks a: NoController; web-0 lacks 1, has 0: NoController; web-0 loses []", nodes("4", "4"), podsOnly("web", on("a"))),
		"emptyDir":                     given("safe; web loses [cache]", nodes("4", "4"), deployment("web", on("a"), emptyDir)),
		"pods of the node's own":       given("safe", nodes("4", "1m"), podsOnly("agent", on("a"), pt.Owner("DaemonSet", "agent")), podsOnly("etcd", on("a"), pt.Owner("Node", "a"))),
		"an operator's": given("unsafe; web lacks 1, has 1: PodAntiAffinity; add 1", nodes("4", "4"),
			podsOnly("web", on("ab"), pt.Owner("Cluster", "web"), pt.Avoids("web", v1.LabelHostname))),
		"a Job with retries":      given("safe", nodes("4", "4"), job(on("a"), batchv1.JobSpec{})),
		"a Job with none":         given("unsafe; web lacks 1, has 0: NotReplaced", nodes("4", "4"), job(on("a"), batchv1.JobSpec{BackoffLimit: new(int32(0))})),
		"one that ignores drains": given("safe", nodes("4", "4"), job(on("a"), batchv1.JobSpec{BackoffLimit: new(int32(0)), PodFailurePolicy: ignoresEvictions})),
		"after an unready member": given("unsafe; db lacks 1, has 1: NotReplaced", nodes("4", "4"), edited(statefulSet(on("ba"), ""), 0, unready)),
		"members in order":        given("safe", nodes("4", "4"), statefulSet(on("aaa"), "")),
	})
}

func TestPlacement(t *testing.T) {
	high := also(pt.PriorityClass(10, v1.PreemptLowerPriority), pt.PriorityClass(-5, v1.PreemptLowerPriority))
	urgent := deployment("web", on("a"), pt.CPU("2"), pt.Priority(10, v1.PreemptLowerPriority))
	honorsTaints := func(pod *v1.Pod) {
		pod.Spec.TopologySpreadConstraints[0].NodeTaintsPolicy = new(v1.NodeInclusionPolicyHonor)
	}
	spread := pt.Spreads("web", v1.LabelTopologyZone)
	expect(t, drain("a"), map[string]sceneCase{
		"a zonal volume":                 given("unsafe; db lacks 1, has 0: VolumeTopology; add 1", nodes("4", "4"), statefulSet(on("a"), v1.LabelTopologyZone)),
		"with another node in its zone":  given("safe", nodes("4"), also(node("a2", "4", "zone-a")), statefulSet(on("a"), v1.LabelTopologyZone)),
		"a local volume":                 given("unsafe; db lacks 1, has 0: VolumeTopology", nodes("4", "4"), statefulSet(on("a"), v1.LabelHostname)),
		"a spread over a cordoned zone":  given("unsafe; web lacks 1, has 1: TopologySpread; add 1", nodes("4", "4"), deployment("web", on("ab"), spread)),
		"one that honours the cordon":    given("safe", nodes("4", "4"), deployment("web", on("ab"), spread, honorsTaints)),
		"a victim that moves":            given("safe; web preempts 1 of batch", nodes("4", "2", "1"), high, urgent, deployment("batch", on("b"))),
		"a victim that does not":         given("unsafe; batch lacks 1, has 0: InsufficientResource; web preempts 1 of batch; add 1", nodes("4", "2"), high, urgent, deployment("batch", on("b"))),
		"a victim that only holds room":  given("safe; web preempts 1 of spare", nodes("4", "2"), high, urgent, deployment("spare", on("b"), pt.Priority(-5, v1.PreemptLowerPriority))),
		"the small pod may take the gap": given("atRisk; big lacks 1, has 0: InsufficientResource?; add 1", nodes("4", "2", "1"), deployment("big", on("a"), pt.CPU("2")), deployment("small", on("a"))),
		"another scheduler":              given("unknown; web lacks 1, has 0: Unknown", nodes("4", "4"), deployment("web", on("a"), func(pod *v1.Pod) { pod.Spec.SchedulerName = "volcano" })),
	})
}

func TestLoss(t *testing.T) {
	forever := func(pod *v1.Pod) { pod.Spec.Tolerations = []v1.Toleration{{Operator: v1.TolerationOpExists}} }
	twoInOneZone := also(node("a", "4", "one"), node("b", "4", "one"))
	expect(t, scenario.Scenario{Lose: []string{"a"}}, map[string]sceneCase{
		"no budget holds":        given("safe", nodes("4", "4"), deployment("web", on("aa")), also(budget("web", "minAvailable", "2"))),
		"a dead zone's spread":   given("unsafe; web lacks 1, has 1: TopologySpread", nodes("4", "4"), deployment("web", on("ab"), pt.Spreads("web", v1.LabelTopologyZone))),
		"a zonal volume":         given("unsafe; db lacks 1, has 0: VolumeTopology", nodes("4", "4"), statefulSet(on("a"), v1.LabelTopologyZone)),
		"a StatefulSet waits":    given("unsafe; db lacks 1, has 0: NotReplaced", nodes("4", "4"), statefulSet(on("a"), "")),
		"a pod is never evicted": given("unsafe; web lacks 1, has 0: NotReplaced", nodes("4", "4"), deployment("web", on("a"), forever)),
		"the old pod still repels": given("unsafe; web lacks 1, has 0: PodAntiAffinity", twoInOneZone,
			deployment("web", on("a"), pt.Avoids("web", v1.LabelTopologyZone))),
	})
	outcome := play(t, scenario.Scenario{Lose: []string{"a"}}, nodes("8", "1"), deployment("web", on("aa")))
	require.Len(t, outcome.Add, 1)
	assert.Equal(t, "b", outcome.Add[0].Kind.Nodes[0].Name, "a node in the dead zone would be lost too")
}

func TestUpgrade(t *testing.T) {
	all := scenario.Scenario{Drain: []string{v1.LabelHostname}, OneAtATime: true}
	expect(t, all, map[string]sceneCase{
		"room for one node's pods": given("safe", nodes("3", "3", "3"), deployment("web", on("aabbcc")), also(budget("web", "maxUnavailable", "1"))),
		"none":                     given("unsafe; web lacks 2, has 4: InsufficientResource; add 1", nodes("2", "2", "2"), deployment("web", on("aabbcc"))),
	})
	outcome := play(t, all, nodes("4", "4", "4"), statefulSet(on("b"), v1.LabelHostname))
	require.Len(t, outcome.Shortages, 1)
	assert.Equal(t, []string{"b"}, outcome.Shortages[0].Nodes)
	assert.Zero(t, outcome.Shortages[0].Lasting, "it runs again once its node is back")

	all.OneAtATime = false
	assert.Equal(t, scenario.Unsafe, play(t, all, nodes("3", "3", "3"), deployment("web", on("aabbcc"))).Verdict)
}

func TestScaleAndRestart(t *testing.T) {
	expect(t, scenario.Scenario{Scale: map[scenario.Workload]int{web(): 6}}, map[string]sceneCase{
		"room":    given("safe", nodes("4", "2"), deployment("web", on("ab"))),
		"no room": given("unsafe; web lacks 2, has 4: InsufficientResource; add 1", nodes("2", "2"), deployment("web", on("ab"))),
		"a quota": given("unsafe; web lacks 3, has 3: Quota", nodes("4", "4"), deployment("web", on("ab")), also(quota("3", "2"))),
	})
	expect(t, scenario.Scenario{Restart: []scenario.Workload{web()}}, map[string]sceneCase{
		"room to surge": given("safe", nodes("2", "1"), deployment("web", on("ab"))),
		"none":          given("unsafe; web lacks 2, has 2: InsufficientResource; add 1", nodes("1", "1"), deployment("web", on("ab"))),
	})
	expect(t, scenario.Scenario{Scale: map[scenario.Workload]int{web(): 2}, Drain: []string{"a"}}, map[string]sceneCase{
		"a further replica frees the budget": given("safe", nodes("4", "4"), deployment("web", on("a")), also(budget("web", "minAvailable", "1"))),
	})
}

func TestFixesOfABlockedDrainAreVerified(t *testing.T) {
	fixes := play(t, drain("a"), nodes("4", "4"), deployment("web", on("a")), also(budget("web", "minAvailable", "1"))).Blocked[0].Fixes
	require.Len(t, fixes, 2)
	assert.Equal(t, [][]string{{"kubectl", "--namespace=default", "patch", "deployment/web", "--patch", `{"spec":{"replicas":2}}`}}, fixes[0].Commands)
	assert.JSONEq(t, `{"spec":{"maxUnavailable":1,"minAvailable":null}}`, fixes[1].Commands[0][5])
	assert.True(t, fixes[0].Verified && fixes[1].Verified)

	withoutRoom := play(t, drain("a"), nodes("4", "1m"), deployment("web", on("a")), also(budget("web", "minAvailable", "1")))
	assert.False(t, slices.ContainsFunc(withoutRoom.Blocked[0].Fixes, func(fix explain.Fix) bool { return fix.Verified }))
	assert.Len(t, withoutRoom.Add, 1, "the pod needs room once it may go")
}

// The pods of a StatefulSet have their real names, and still run when the fix is made.
func TestNoFixUsesADrainedNodeOrDeletesAPod(t *testing.T) {
	outcome := play(t, drain("a"), nodes("4", "1500m"), statefulSet(on("a"), "", pt.CPU("2")))
	require.Greater(t, len(outcome.Shortages[0].Fixes), 1)
	for _, fix := range outcome.Shortages[0].Fixes {
		assert.NotContains(t, slices.Concat(fix.Commands...), "delete")
		assert.NotContains(t, slices.Concat(fix.Commands...), "uncordon")
	}
}

func TestNewNodesAllowForThePodsThatWait(t *testing.T) {
	waiting := []*v1.Pod{pt.Pod("first", pt.CPU("2"), pt.Verdict(metav1.Now().Time), pt.Created(metav1.Now().Time))}
	cluster := model(slices.Concat(nodes("2", "1m"), deployment("web", on("a"), pt.CPU("2")))...)
	outcome, err := scenario.New(cluster, scenario.Options{Waiting: waiting}).Play(t.Context(), drain("a"))
	require.NoError(t, err)
	assert.Equal(t, "unsafe; web lacks 1, has 0: InsufficientResource; add 2", inBrief(outcome))
	assert.Equal(t, 1, outcome.Short)
}

func TestWhatWasNotReadIsNeverSafe(t *testing.T) {
	all := slices.Concat(nodes("4"), also(node("a2", "8", "zone-a"), pt.PriorityClass(10, v1.PreemptNever)),
		deployment("web", on("a"), pt.Priority(10, v1.PreemptNever)), statefulSet(on("a"), v1.LabelTopologyZone))
	verdictWith := func(cluster *fit.Cluster) scenario.Verdict {
		outcome, err := scenario.New(cluster, scenario.Options{}).Play(t.Context(), drain("a"))
		require.NoError(t, err)
		return outcome.Verdict
	}
	require.Equal(t, scenario.Safe, verdictWith(model(all...)))
	for kind, example := range map[fit.Kind]string{
		fit.Pods: "", fit.PersistentVolumeClaims: "*v1.PersistentVolumeClaim", fit.PersistentVolumes: "*v1.PersistentVolume", "deployments": "*v1.Deployment",
		"statefulsets": "*v1.StatefulSet", "poddisruptionbudgets": "", "limitranges": "", "resourcequotas": "", "priorityclasses": "*v1.PriorityClass",
	} {
		read := slices.DeleteFunc(slices.Clone(all), func(o runtime.Object) bool { return fmt.Sprintf("%T", o) == example })
		kinds := slices.DeleteFunc(scenario.Kinds(), func(k fit.Kind) bool { return k == kind })
		assert.Equal(t, scenario.Unknown, verdictWith(modelOf(kinds, read...)), kind)
	}

	withoutSpecs := fit.New(fit.Options{})
	for _, object := range all {
		withoutSpecs.Set(object)
	}
	withoutSpecs.MarkComplete(scenario.Kinds()...)
	assert.Equal(t, scenario.Unknown, verdictWith(withoutSpecs))
}

func TestWhatIsAssumedIsSaid(t *testing.T) {
	outcome := play(t, drain("a"), nodes("4", "4"), podsOnly("pg", on("a"), pt.Owner("Cluster", "pg")),
		deployment("web", on("a"), func(pod *v1.Pod) { pod.Spec.Tolerations = []v1.Toleration{{Operator: v1.TolerationOpExists}} }))
	assert.Equal(t, scenario.Safe, outcome.Verdict)
	require.Len(t, outcome.Assumed, 3)
	assert.Contains(t, outcome.Assumed[0], "Cluster/pg are assumed to come back as they are")
	assert.Contains(t, outcome.Assumed[1], "Expect downtime for Cluster/pg and Deployment/web")
	assert.Contains(t, outcome.Assumed[2], "Deployment/web tolerate a cordon")
}

func TestInvalidScenarios(t *testing.T) {
	paused := edited(deployment("web", on("a")), -1, func(d *appsv1.Deployment) { d.Spec.Paused = true })
	simulator := scenario.New(model(slices.Concat(nodes("4"), also(node("worker-1", "4", "z")), paused)...), scenario.Options{})
	for says, s := range map[string]scenario.Scenario{
		"did you mean worker-1":      drain("wroker-1"),
		"no node matches":            drain("pool=none"),
		"neither the name":           drain(""),
		"both drained and lost":      {Drain: []string{"a"}, Lose: []string{"node/a"}},
		"only in a drain":            {OneAtATime: true, Lose: []string{"a"}},
		"there is no Deployment/api": {Restart: []scenario.Workload{{Kind: "Deployment", Name: "api"}}},
		"is paused":                  {Restart: []scenario.Workload{web()}},
		"must be from 0":             {Scale: map[scenario.Workload]int{web(): -1}},
	} {
		_, err := simulator.Play(t.Context(), s)
		assert.ErrorIs(t, err, scenario.ErrInvalid, says)
		assert.ErrorContains(t, err, says)
	}

	_, err := scenario.New(nil, scenario.Options{}).Play(t.Context(), drain("a"))
	assert.ErrorIs(t, err, scenario.ErrUnread)
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = simulator.Play(ended, drain("a"))
	assert.ErrorIs(t, err, context.Canceled)
}

// Only b takes picky, and has no room for both. The emptier c would get web, but for what the scheduler weighs more.
func TestTheSchedulersPreferencesDecideWhatIsAtRisk(t *testing.T) {
	prefers := func(pod *v1.Pod) {
		pod.Spec.Affinity = &v1.Affinity{NodeAffinity: &v1.NodeAffinity{PreferredDuringSchedulingIgnoredDuringExecution: []v1.PreferredSchedulingTerm{{Weight: 1}}}}
	}
	pool := pt.NodeLabel("pool", "picky")
	cluster := also(node("a", "4", "zone-a", pool), node("b", "2", "zone-b", pool), node("c", "16", "zone-c"))
	picky := deployment("picky", on("a"), pt.CPU("2"), func(pod *v1.Pod) { pod.Spec.NodeSelector = map[string]string{"pool": "picky"} })

	assert.Equal(t, scenario.Safe, play(t, drain("a"), cluster, picky, deployment("web", on("a"))).Verdict)
	assert.Equal(t, scenario.AtRisk, play(t, drain("a"), cluster, picky, deployment("web", on("ac"))).Verdict, "replicas are spread")
	assert.Equal(t, scenario.AtRisk, play(t, drain("a"), cluster, picky, deployment("web", on("a"), prefers)).Verdict, "a preference may be for any node")
}

func TestPodsOnALostNodeHoldTheirQuota(t *testing.T) {
	expect(t, scenario.Scenario{Lose: []string{"a"}}, map[string]sceneCase{
		"full":      given("unsafe; web lacks 1, has 1: Quota", nodes("4", "4"), deployment("web", on("ab")), also(quota("2", "2"))),
		"with room": given("safe", nodes("4", "4"), deployment("web", on("ab")), also(quota("3", "2"))),
	})
}
