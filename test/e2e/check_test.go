package e2e

import (
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	v1 "k8s.io/api/core/v1"
	ctrlclient "sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/kube/workload"
	"github.com/unschedwatch/unschedwatch/internal/sim"
)

var checks = flag.Int("checks", 1, "generated clusters in which the items of check are brought about")

// maxTries is how often a scenario is played again for an item that is only at risk.
const maxTries = 4

type printedItem struct {
	Check          string
	Workload       struct{ Kind, Name string }
	Where          []string
	Count, Running int
	AtRisk         bool
	Code, Reason   string
}

type printedCheck struct {
	Items []printedItem
	Room  []struct {
		Workload       struct{ Kind, Name string }
		Replicas, More int
	}
	Unknown []string
}

// event is one scenario of a check. A drain and a lost zone befall all workloads, so theirs name none.
type event struct{ check, where, app string }

func eventsOf(items []printedItem) map[event][]printedItem {
	events := map[event][]printedItem{}
	for _, item := range items {
		e := event{check: item.Check, app: item.Workload.Name}
		if item.Check == "Drain" || item.Check == "ZoneLoss" {
			e.app = ""
		}
		if len(item.Where) > 0 {
			e.where = item.Where[0]
		}
		events[e] = append(events[e], item)
	}
	return events
}

func (e *estate) service(name string) service {
	return e.bystanders[slices.IndexFunc(e.bystanders, func(v service) bool { return v.name == name })]
}

func (s *site) scale(v service, replicas int) {
	s.deleteAll(&autoscalingv2.HorizontalPodAutoscaler{}) // It would scale back.
	s.kubectl("scale", v.kind+"/"+v.name, fmt.Sprint("--replicas=", replicas))
}

// bringAbout returns the workloads that end up short, or that block the drain. A drain or a loss begins with the course, if there is one.
func (s *site) bringAbout(e *estate, before layout, what event, c course) (troubled []string) {
	without := e.nodesOutOfUse(what)
	switch what.check {
	case "Restart":
		s.kubectl("delete", "pods", "--wait=false", s.podOn(what.where, what.app))
		s.within(shortWhile, func() bool { return false })
		if !s.withinBackoff(shortWhile, func() bool { return s.started()[what.app] == len(before[what.app]) }) {
			return []string{what.app}
		}
	case "Rollout":
		v := e.service(what.app)
		s.kubectl("rollout", "restart", v.kind+"/"+v.name)
		if !s.within(2*shortWhile, func() bool { return s.runsWhole(v.object()) }) {
			return []string{what.app}
		}
	case "Autoscale":
		i := slices.IndexFunc(e.policies, func(o ctrlclient.Object) bool {
			_, isScaler := o.(*autoscalingv2.HorizontalPodAutoscaler)
			return isScaler && o.GetName() == what.app
		})
		most := int(e.policies[i].(*autoscalingv2.HorizontalPodAutoscaler).Spec.MaxReplicas)
		s.scale(e.service(what.app), most)
		before = layout{what.app: make([]string, most)}
	case "Drain":
		s.kubectl("taint", "node", "--overwrite", what.where, cordonTaint)
		s.steer(c, without, s.evict)
		s.drain(without, "--force")
	default:
		s.kubectl(slices.Concat([]string{"taint", "node"}, without, []string{v1.TaintNodeUnreachable + ":NoSchedule"})...)
		s.steer(c, without, s.deletePod)
		s.lose(without...)
	}
	s.recovers(before, without...)
	return slices.Collect(maps.Keys(s.lacking(before, without...)))
}

func (e *estate) nodesOutOfUse(what event) []string {
	return map[string][]string{"Drain": {what.where}, "ZoneLoss": e.nodesIn(what.where)}[what.check]
}

// coursesTo returns those that lead to an item of a drain or a loss. For any other check it has one, which is empty.
func (s *site) coursesTo(item printedItem, e *estate, what event, cluster *fit.Cluster) []course {
	nodes := slices.DeleteFunc(cluster.Nodes(), func(node *v1.Node) bool { return !slices.Contains(e.nodesOutOfUse(what), node.Name) })
	played, canSteer := map[string]sim.Scenario{"Drain": {Drained: nodes}, "ZoneLoss": {Lost: nodes}}[what.check]
	if !canSteer {
		return []course{nil}
	}
	courses := s.coursesThatHurt(workload.Key{Kind: item.Workload.Kind, Namespace: s.ns, Name: item.Workload.Name}, cluster, played)
	require.NotEmpty(s.t, courses)
	return courses
}

func (s *site) podOn(node, app string) string {
	pods := s.sortedPods()
	return pods[slices.IndexFunc(pods, func(pod v1.Pod) bool { return pod.Spec.NodeName == node && pod.Labels["app"] == app })].Name
}

// Each scenario gets the cluster as it was checked. If an item that is at risk does not happen by itself, the scheduler is steered.
func TestItemsOfCheckCanBeBroughtAbout(t *testing.T) {
	t.Parallel()
	var outcomes tally
	inParallel(t, *checks, func(s *site, seed int) {
		e, before := s.settle(seed)
		var report printedCheck
		require.NoError(s.t, json.Unmarshal([]byte(s.succeeds(s.run("check", "-o", "json")).stdout), &report))
		require.Empty(s.t, report.Unknown)
		cluster, isFresh := s.modelForScenarios(), true
		afresh := func() {
			if !isFresh {
				s.rebuild(e, before)
			}
			isFresh = false
		}
		describe := func(text string, args ...any) {
			s.t.Errorf("%s, in %s %v\n%s", fmt.Sprintf(text, args...), e, before, s.kubectl("get", "pods,poddisruptionbudgets", "-o", "wide"))
		}

		for what, items := range eventsOf(report.Items) {
			afresh()
			troubled := map[string]string{} // It says how each came to be.
			play := func(how string, c course) {
				for _, app := range s.bringAbout(e, before, what, c) {
					troubled[app] = cmp.Or(troubled[app], how)
				}
			}
			play("by itself", nil)
			for _, item := range items {
				app := item.Workload.Name
				for try := 0; item.AtRisk && troubled[app] == "" && try < maxTries; try++ {
					courses := s.coursesTo(item, e, what, cluster)
					afresh()
					play("steered", courses[try%len(courses)])
				}
				outcomes.add(fmt.Sprintf("%s, at risk: %t, happened %s", item.Check, item.AtRisk, cmp.Or(troubled[app], "never")))
				if troubled[app] == "" || (!item.AtRisk && troubled[app] != "by itself") {
					describe("%+v did not happen", item)
				}
			}
		}
		for _, room := range report.Room {
			afresh()
			app, wanted := room.Workload.Name, room.Replicas+room.More
			s.scale(e.service(app), wanted+2)
			all := layout{app: make([]string, wanted+2)}
			s.recovers(all)
			placed := wanted + 2 - s.lacking(all)[app]
			outcomes.add(fmt.Sprint("more is exact: ", placed == wanted))
			if placed != wanted {
				describe("%s has room for %d, and got %d", app, wanted, placed)
			}
		}
	})
	outcomes.log(t)
	assert.NotEmpty(t, outcomes.counts)
}
