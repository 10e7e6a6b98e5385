package explain

import (
	"cmp"
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/unschedwatch/unschedwatch/internal/kube/autoscaler"
	"github.com/unschedwatch/unschedwatch/internal/kube/custom"
	"github.com/unschedwatch/unschedwatch/internal/kube/needs"
	"github.com/unschedwatch/unschedwatch/internal/sim"
	"github.com/unschedwatch/unschedwatch/internal/sim/fleet"
)

// outlook returns what the autoscalers' objects say of the group's pods.
func (f *podFacts) outlook() fleet.Outlook {
	if f.view.forecast == nil {
		return fleet.Outlook{}
	}
	return f.view.forecast().Outlook(f.group.Pods)
}

// fromOutlook goes by the autoscalers' objects alone.
func (a autoscalerReader) fromOutlook(o fleet.Outlook) scaleUp {
	s := scaleUp{text: o.Text, mayBeLarger: len(o.Pools)+len(o.AtZero) > 0}
	switch {
	case o.Prospect == fleet.Coming, o.Prospect == fleet.Can && len(o.Coming) > 0:
		s.state, s.isEnough = ScalingUp, o.Prospect == fleet.Coming
	case o.Prospect == fleet.Can:
		s.state, s.isImminent = CanScaleUp, a.mayYetAct(o)
	case o.Prospect == fleet.May:
		s.state, s.isImminent, s.remedy = MayScaleUp, a.mayYetAct(o), a.remedyIfNoneComes(o)
	case o.Obstacle.Trouble == fleet.Broken, o.Obstacle.Trouble == fleet.Stalled, o.Obstacle.Trouble == fleet.LacksDevice:
		s.state, s.remedy = ScaleUpFailed, remedyFor(o.Obstacle)
	default:
		s.state, s.remedy = NotScalingUp, remedyFor(o.Obstacle)
		if len(o.Coming) == 0 {
			s.text = "no node will come: " + s.text
		}
		if len(o.Pools) == 0 && o.Obstacle.Trouble == fleet.Unsuited && a.isForOtherNodes() {
			s.remedy = nil
		}
	}
	return s
}

// mayYetAct reports whether the autoscaler has not had its time to act on the pods.
func (a autoscalerReader) mayYetAct(o fleet.Outlook) bool {
	clock := a.facts.view.clock
	return a.facts.view.asIfRefused || !clock.hasPassed(fleet.AnswerTime, a.facts.group.Since) ||
		slices.ContainsFunc(o.Pools, func(p *fleet.Pool) bool { return !clock.hasPassed(fleet.AnswerTime, p.LastActivity()) })
}

// isForOtherNodes reports whether the pod asks for a pool of nodes that exists, and is not Karpenter's.
func (a autoscalerReader) isForOtherNodes() bool {
	if len(a.facts.eligible) == 0 {
		return false
	}
	node := a.facts.eligible[0]
	return selectsPool(a.facts.pod) && needs.Of(a.facts.pod).Selects(node) && node.Labels[custom.NodePoolLabel] == ""
}

// remedyFor returns the step that removes an obstacle.
func remedyFor(o *fleet.Obstacle) *step {
	s := newStep(FixAutoscaler, costAddNode-1, o.Remedy)
	switch o.Trouble {
	case fleet.Broken:
		s.cost = costTypo + 1
	case fleet.Stalled:
		s.action, s.cost = FixNode, costRepair+1 // The search may know which agent that is.
	case fleet.LacksDevice:
		s.action, s.cost = FixDevice, costRepair
	case fleet.Expendable:
		s.action = ChangePriority
	}
	if o.Command != nil {
		s = s.running(o.Command)
	}
	return &s
}

// remedyIfNoneComes is for pods whose fate depends on machine types that are not known.
func (a autoscalerReader) remedyIfNoneComes(o fleet.Outlook) *step {
	if o.Obstacle != nil {
		return remedyFor(o.Obstacle)
	}
	supplier := cmp.Or(o.Candidate, "a node group")
	return new(newStep(FixAutoscaler, costAddNode-1, fmt.Sprintf("see that %s can make a node that takes the pod, with %s to spare", supplier, describeRequests(needs.Requests(a.facts.pod)))))
}

// readUnreadPools is for a pod that is larger than the nodes which Karpenter has made so far. It returns false for any other.
func (a autoscalerReader) readUnreadPools() (scaleUp, bool) {
	asks := needs.Of(a.facts.pod)
	i := slices.IndexFunc(a.facts.eligible, func(node *v1.Node) bool { return node.Labels[custom.NodePoolLabel] != "" && asks.MayUse(node) })
	if i < 0 || a.facts.view.fleet.HasAutoscaler() || slices.ContainsFunc(a.facts.eligible, asks.HasRoom) || len(a.facts.result.OnAnyNewNode()) > 0 {
		return scaleUp{}, false
	}
	pool := a.facts.eligible[i].Labels[custom.NodePoolLabel]
	return scaleUp{
		source: autoscaler.Karpenter, state: MayScaleUp, isImminent: a.mayYetAct(fleet.Outlook{}),
		text:   "the NodePool " + pool + " was not read, and may have larger instance types than its nodes are",
		remedy: new(newStep(FixAutoscaler, costAddNode-1, fmt.Sprintf("see that the NodePool %s can make a node with %s to spare", pool, describeRequests(asks.Requests)))),
	}, true
}

// withinSupply has a proposal first remove what keeps an autoscaler from adding its nodes. It
// returns false if there is such an obstacle, since what follows from its removal is not simulated.
func (c *completer) withinSupply(p proposal, additions []sim.Addition) (_ proposal, canCome bool) {
	obstacle := c.view.fleet.Obstacle(additions)
	if pod := p.change.Pod; obstacle == nil && pod != nil {
		obstacle = c.view.fleet.ObstacleFor(pod, additions)
	}
	if obstacle != nil && !p.onlyAddsNode() { // For nodes alone, the remedy is a fix of its own.
		p.steps = slices.Insert(slices.Clip(p.steps), 0, *remedyFor(obstacle))
	}
	return p, obstacle == nil
}
