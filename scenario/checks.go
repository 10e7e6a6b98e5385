package scenario

import (
	"fmt"
	"maps"
	"slices"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/unschedwatch/unschedwatch/explain"
	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/kube/catalog"
	"github.com/unschedwatch/unschedwatch/internal/kube/kubectl"
	"github.com/unschedwatch/unschedwatch/internal/kube/nodeset"
	"github.com/unschedwatch/unschedwatch/internal/kube/store"
	"github.com/unschedwatch/unschedwatch/internal/kube/workload"
	"github.com/unschedwatch/unschedwatch/internal/sim"
)

// This file has the scenarios of each check. One that is proved to be safe is not run.

func only(s *subject) map[workload.Key]*subject { return map[workload.Key]*subject{s.Key: s} }

// runningPods returns those of a workload that have a node, and are not terminating.
func (c *checker) runningPods(s *subject) []fit.Occupant {
	return slices.DeleteFunc(slices.Clone(c.world.Occupants(s.Key)), func(o fit.Occupant) bool { return o.Nominated || o.Terminating })
}

// checkRestarts leaves out Jobs, whose authors choose how many failures they survive.
// It tries only one pod of a DaemonSet, since each goes back to its own node.
func (c *checker) checkRestarts() {
	for _, s := range c.inOrder(Restart) {
		if s.Kind == workload.Pod || s.Kind == workload.Job || s.hasFreeRoomFor(1) {
			continue
		}
		pods := c.runningPods(s)
		if s.Kind == workload.DaemonSet {
			pods = pods[:min(1, len(pods))]
		}
		for _, o := range pods {
			if c.ctx.Err() != nil || (!o.IsPerNode() && c.slack.ProvesReplacement(o)) {
				continue
			}
			scenario := sim.Scenario{Killed: []types.NamespacedName{o.NamespacedName}, Rivals: c.world.RivalsForRoomOf([]fit.Occupant{o})}
			c.ask(Restart, o.Node, scenario, 1, only(s))
		}
	}
}

func (c *checker) checkRollouts() {
	for _, s := range c.inOrder(Rollout) {
		isSafe := s.hasFreeRoomFor(s.replicas) && !c.world.Server().HasQuota(s.Namespace) // A quota may count ReplicaSets.
		hasFailed := c.failures[question{Rollout, s.Key}] != nil
		if s.stored == nil || whyNoRollout(s.stored) != "" || isSafe || hasFailed || c.ctx.Err() != nil {
			continue
		}
		scenario := sim.Scenario{Change: sim.Change{Restarted: []workload.Key{s.Key}}, Rivals: c.world.RivalsForRoomOf(c.runningPods(s))}
		c.ask(Rollout, "", scenario, c.runs, only(s))
	}
}

func (c *checker) checkAutoscalers() {
	for _, s := range c.subjects {
		c.gaps.need(c.world, s.Namespace, catalog.HorizontalPodAutoscalers)
	}
	scalers := slices.DeleteFunc(store.Sorted[*autoscalingv2.HorizontalPodAutoscaler](c.world.Objects()), func(h *autoscalingv2.HorizontalPodAutoscaler) bool {
		return c.subjects[targetOf(h)] == nil
	})
	if len(scalers) == 0 && !c.gaps.kinds.Has(catalog.HorizontalPodAutoscalers) {
		c.report.Skipped[Autoscale] = "no workload has a HorizontalPodAutoscaler"
	}
	for _, scaler := range scalers {
		s, most := c.subjects[targetOf(scaler)], int(scaler.Spec.MaxReplicas)
		switch {
		case s.skips.Has(Autoscale), c.ctx.Err() != nil:
		case workload.Replicas(s.stored) == nil:
			c.gaps.others.Insert(fmt.Sprintf("the pods that an autoscaler would add to %s in %s are not known", s.Key, s.Namespace))
		case most > s.replicas && !s.hasFreeRoomFor(most-s.replicas):
			c.ask(Autoscale, "", sim.Scenario{Change: sim.Change{Scaled: map[workload.Key]int{s.Key: most}}}, c.runs, only(s))
		}
	}
}

// offerLowerMaximum adds the fix that needs no room.
func (c *checker) offerLowerMaximum(advice *adviser, item *Item) {
	for scaler := range store.All[*autoscalingv2.HorizontalPodAutoscaler](c.world.Objects()) {
		if targetOf(scaler) != item.key() || item.RootCause.Code == NotChecked || item.Running < int(ptr.Deref(scaler.Spec.MinReplicas, 1)) {
			continue
		}
		lowered := scaler.DeepCopy()
		lowered.Spec.MaxReplicas = int32(item.Running)
		order := fmt.Sprintf("lower the maxReplicas of the HorizontalPodAutoscaler %s from %d to %d", scaler.Name, scaler.Spec.MaxReplicas, item.Running)
		fix := byHand(explain.ChangeReplicas, order)
		if command, err := kubectl.Patch(scaler, lowered); err == nil {
			fix.Manual, fix.Commands = []string{}, [][]string{advice.commandsFor().Direct(command)}
		}
		item.Fixes = append(slices.Clip(item.Fixes[:min(len(item.Fixes), 2)]), fix)
	}
}

// checkDrains leaves out the nodes that are unreachable, whose pods are leaving as it is.
func (c *checker) checkDrains() {
	nodes := slices.DeleteFunc(c.world.Cluster().Nodes(), sim.IsUnreachable)
	if len(nodes) < 2 {
		c.report.Skipped[Drain] = "the cluster has no second node"
		return
	}
	for _, s := range c.inOrder(Drain) {
		c.gaps.need(c.world, s.Namespace, catalog.PodDisruptionBudgets)
	}
	for _, node := range nodes {
		if c.ctx.Err() == nil && !c.slack.ProvesDrain(node) {
			c.ask(Drain, node.Name, sim.Scenario{Drained: []*v1.Node{node}}, c.runs, c.subjects)
		}
	}
}

func (c *checker) checkZones() {
	zones := map[string][]*v1.Node{}
	for _, node := range c.world.Cluster().Nodes() {
		if zone := nodeset.Zone(node); zone != "" {
			zones[zone] = append(zones[zone], node)
		}
	}
	if len(zones) < 2 {
		c.report.Skipped[ZoneLoss] = "the cluster has no second zone"
		return
	}
	for _, zone := range slices.Sorted(maps.Keys(zones)) {
		c.ask(ZoneLoss, zone, sim.Scenario{Lost: zones[zone]}, c.runs, c.subjects)
	}
}
