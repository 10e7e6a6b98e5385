package scenario_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	pt "github.com/unschedwatch/unschedwatch/internal/testing/podtest"
	"github.com/unschedwatch/unschedwatch/scenario"
)

func check(t *testing.T, options scenario.CheckOptions, parts ...objects) *scenario.Report {
	t.Helper()
	report, err := scenario.New(model(slices.Concat(parts...)...), scenario.Options{}).Check(t.Context(), options)
	require.NoError(t, err)
	return report
}

func itemsOf(report *scenario.Report) (lines []string) {
	for _, item := range report.Items {
		line := fmt.Sprintf("%s %s %v: lacks %d, has %d: %s", item.Name, item.Check, item.Where, item.Count, item.Running, item.RootCause.Code)
		lines = append(lines, line+map[bool]string{true: "?"}[item.AtRisk])
	}
	return lines
}

func autoscaler(most int32) *autoscalingv2.HorizontalPodAutoscaler {
	return &autoscalingv2.HorizontalPodAutoscaler{ObjectMeta: named("web"), Spec: autoscalingv2.HorizontalPodAutoscalerSpec{
		ScaleTargetRef: autoscalingv2.CrossVersionObjectReference{Kind: "Deployment", Name: "web"}, MaxReplicas: most,
	}}
}

func TestCheckListsTheWorstFirstEachWithAFix(t *testing.T) {
	report := check(t, scenario.CheckOptions{}, nodes("4", "4", "4"),
		deployment("web", on("abc"), pt.Avoids("web", v1.LabelHostname)), also(autoscaler(4)),
		deployment("api", on("bc")), also(budget("api", "minAvailable", "2")),
		deployment("old", on("c"), pt.Priority(5, v1.PreemptNever)))
	assert.Equal(t, []string{
		"old Restart [c]: lacks 1, has 0: Admission",
		"old Drain [c]: lacks 1, has 0: Admission",
		"old ZoneLoss [zone-c]: lacks 1, has 0: Admission",
		"web Rollout []: lacks 3, has 3: PodAntiAffinity",
		"old Rollout []: lacks 1, has 1: Admission",
		"web Drain [a b c]: lacks 1, has 2: PodAntiAffinity",
		"web ZoneLoss [zone-a zone-b zone-c]: lacks 1, has 2: PodAntiAffinity",
		"web Autoscale []: lacks 1, has 3: PodAntiAffinity",
		"api Drain [b c]: lacks 0, has 2: BudgetAllowsNone",
	}, itemsOf(report))
	for _, item := range report.Items {
		assert.NotEmpty(t, item.Fixes[0].Text)
	}
	assert.Empty(t, report.Skipped)
	assert.Empty(t, report.Unknown)
}

func TestChecksThatMeanNothingAreLeftOut(t *testing.T) {
	report := check(t, scenario.CheckOptions{}, nodes("4"), deployment("web", on("a")))
	assert.Empty(t, report.Items)
	assert.Equal(t, map[scenario.Check]string{
		scenario.Autoscale: "no workload has a HorizontalPodAutoscaler", scenario.Drain: "the cluster has no second node", scenario.ZoneLoss: "the cluster has no second zone",
	}, report.Skipped)
}

func TestSelectionAndAcceptedRisks(t *testing.T) {
	full := func(annotation string) []objects {
		skipping := edited(deployment("web", on("a")), -1, func(d *appsv1.Deployment) {
			d.Annotations = map[string]string{"unschedwatch.io/skip-checks": annotation}
		})
		return []objects{nodes("1", "1"), skipping, deployment("api", on("b"), pt.In("other"))}
	}
	assert.Len(t, check(t, scenario.CheckOptions{}, full("")...).Items, 6)
	assert.Len(t, check(t, scenario.CheckOptions{Namespace: "other"}, full("")...).Items, 3)
	assert.Len(t, check(t, scenario.CheckOptions{Selector: labels.Set{"app": "web"}.AsSelector(), Only: []scenario.Check{scenario.Drain}}, full("")...).Items, 1)

	report := check(t, scenario.CheckOptions{Namespace: namespace}, full("drain, ZoneLoss,Rolout")...)
	assert.Equal(t, []string{"web Rollout []: lacks 1, has 1: InsufficientResource"}, itemsOf(report))
	assert.Equal(t, []string{`Warning: Deployment/web in default skips "Rolout", which is no check.`}, report.Assumed)
}

func TestAWaitingPodMayTakeTheRoomOfOneThatDies(t *testing.T) {
	waiting := []*v1.Pod{pt.Pod("rival", pt.CPU("1"), pt.Verdict(time.Now()), pt.Created(time.Now()))}
	report, err := scenario.New(model(slices.Concat(nodes("1"), deployment("web", on("a")))...), scenario.Options{Waiting: waiting}).
		Check(t.Context(), scenario.CheckOptions{Only: []scenario.Check{scenario.Restart}})
	require.NoError(t, err)
	assert.Equal(t, []string{"web Restart [a]: lacks 1, has 0: InsufficientResource?"}, itemsOf(report))
}

func TestRoom(t *testing.T) {
	for name, c := range map[string]struct {
		more, preempting int
		parts            []objects
	}{
		"by sums":          {5, 0, []objects{deployment("web", on("ab"))}},
		"one to a node":    {1, 0, []objects{deployment("web", on("a"), pt.Avoids("web", v1.LabelHostname))}},
		"within the skew":  {3, 0, []objects{deployment("web", on("ab"), pt.Spreads("web", v1.LabelTopologyZone))}},
		"within a quota":   {2, 0, []objects{deployment("web", on("ab")), also(quota("4500m", "2"))}},
		"over other pods":  {6, 2, []objects{deployment("web", on("a"), pt.Priority(9, v1.PreemptLowerPriority)), also(pt.PriorityClass(9, v1.PreemptLowerPriority)), podsOnly("low", on("bb"))}},
		"if none is valid": {0, 0, []objects{deployment("web", on("a"), pt.Priority(9, v1.PreemptLowerPriority))}},
	} {
		report := check(t, scenario.CheckOptions{}, append(c.parts, nodes("5500m", "2"))...)
		require.Len(t, report.Room, 1, name)
		assert.Equal(t, []int{c.more, c.preempting}, []int{report.Room[0].More, report.Room[0].Preempting}, name)
	}
}

func TestCheckOfManifests(t *testing.T) {
	manifest := deployment("web", make([]string, 10))[10:]
	only := []scenario.Check{scenario.Rollout, scenario.Autoscale}
	cluster := []objects{nodes("12", "12"), deployment("other", on("a"), pt.Selects("disk", "none"))}

	report := check(t, scenario.CheckOptions{Only: only, Apply: append(manifest, autoscaler(40))}, cluster...)
	assert.Equal(t, []string{"web Autoscale []: lacks 17, has 23: InsufficientResource"}, itemsOf(report))
	assert.Contains(t, report.Items[0].Fixes[len(report.Items[0].Fixes)-1].Text, "from 40 to 23")
	assert.Equal(t, []scenario.Room{{Workload: web(), Replicas: 10, More: 13}}, report.Room)

	tooMany := deployment("web", make([]string, 30))[30:]
	assert.Equal(t, []string{"web Rollout []: lacks 7, has 23: InsufficientResource"}, itemsOf(check(t, scenario.CheckOptions{Only: only, Apply: tooMany}, cluster...)))

	protected := scenario.CheckOptions{Only: []scenario.Check{scenario.Drain}, Apply: also(budget("web", "maxUnavailable", "0"))}
	assert.Equal(t, []string{"web Drain [a]: lacks 0, has 1: BudgetAllowsNone"}, itemsOf(check(t, protected, nodes("4", "4"), deployment("web", on("a")))))
}

// Check passes over the drains that it can prove safe. A drain that also scales a workload to the size that it has is always run.
func TestCheckMissesNoDrainThatPlayFindsUnsafe(t *testing.T) {
	passed := 0
	for seed := range uint64(60) {
		random := rand.New(rand.NewPCG(seed, 0))
		var names []string
		all := deployment("idle", nil)
		for i := range 6 + random.IntN(9) {
			names = append(names, fmt.Sprint("n", i))
			all = append(all, node(names[i], fmt.Sprint(2+random.IntN(3)), fmt.Sprint("zone-", i%2)))
		}
		for i := range 4 {
			name, homes := fmt.Sprint("app-", i), make([]string, 1+random.IntN(4))
			for j := range homes {
				homes[j] = names[random.IntN(len(names))]
			}
			rule := []pt.Option{pt.CPU("1"), pt.CPU("3"), pt.Avoids(name, v1.LabelHostname), pt.Avoids(name, v1.LabelTopologyZone), pt.Spreads(name, v1.LabelTopologyZone), pt.HostPort(80)}[random.IntN(6)]
			all = append(append(all, deployment(name, homes, rule)...), budget(name, "minAvailable", fmt.Sprint(random.IntN(2))))
		}
		simulator := scenario.New(model(all...), scenario.Options{NoAdvice: true})
		report, err := simulator.Check(t.Context(), scenario.CheckOptions{Only: []scenario.Check{scenario.Drain}})
		require.NoError(t, err)
		for _, name := range names {
			if slices.ContainsFunc(report.Items, func(item scenario.Item) bool { return slices.Contains(item.Where, name) }) {
				continue
			}
			outcome, err := simulator.Play(t.Context(), scenario.Scenario{Drain: []string{name}, Scale: map[scenario.Workload]int{{Kind: "Deployment", Name: "idle"}: 0}})
			require.NoError(t, err)
			assert.Equal(t, "safe", inBrief(outcome), "seed %d, node %s", seed, name)
			passed++
		}
	}
	assert.Greater(t, passed, 100)
}
