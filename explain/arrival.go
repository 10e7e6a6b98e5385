package explain

import (
	"fmt"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/base/units"
	"github.com/unschedwatch/unschedwatch/internal/kube/nodeset"
)

// readArrival says what became of the nodes that came for the pod. It returns false if none is in use yet.
func (a autoscalerReader) readArrival(came []*v1.Node) (scaleUp, bool) {
	var refusing, full []string
	var reason fit.Blocker
	for _, node := range came {
		since, usable := nodeset.UsableSince(node)
		if !usable || isUnavailable(node) {
			continue
		}
		answer, _ := a.facts.result.Node(node.Name)
		switch i := slices.IndexFunc(answer.Blockers, func(b fit.Blocker) bool { return a.blockedFromStart(node, b) }); {
		case answer.State == fit.Unknown && !a.facts.view.knows(fit.Pods) && a.facts.view.clock.hasPassed(time.Minute, since): // The scheduler has had time to try it.
			full = append(full, node.Name)
		case answer.State != fit.Blocked:
			return scaleUp{state: ScalingUp, text: "the node " + node.Name + " has come, and nothing that was checked keeps the pod off it"}, true
		case i < 0:
			full = append(full, node.Name)
		case lacksResource(node, answer.Blockers[i]) && !a.facts.view.clock.hasPassed(nodeset.AgentTime, node.CreationTimestamp.Time):
			// Its device plugin may still be starting.
		default:
			if len(refusing) == 0 {
				reason = answer.Blockers[i]
			}
			refusing = append(refusing, node.Name)
		}
	}
	switch {
	case len(refusing) > 0:
		return scaleUp{
			state: ScaleUpFailed, refusedBy: refusing[0],
			text: fmt.Sprintf("%s came after it asked for a node, and is Ready, but still refuses the pod: %s", oneAndOthers(refusing[0], len(refusing)), reason),
			remedy: new(newStep(FixAutoscaler, costUnblock+1,
				"correct the node group of "+refusing[0]+", or the autoscaler's template of it, since it may keep buying nodes that refuse the pod")),
		}, true
	case len(full) > 0:
		return scaleUp{state: NotScalingUp, text: oneAndOthers(full[0], len(full)) + " came, and other pods seem to have taken the room; it has not asked for more"}, true
	default:
		return scaleUp{}, false
	}
}

// blockedFromStart reports whether a node had a blocker before any pod but its DaemonSets' came to it.
func (a autoscalerReader) blockedFromStart(node *v1.Node, b fit.Blocker) bool {
	if b.Code == fit.NodeAffinity || b.Code == fit.UntoleratedTaint || b.Code == fit.VolumeTopology || lacksResource(node, b) {
		return true
	}
	return a.facts.view.isIdle(node)
}

// nodesSince returns the nodes that joined after the pod began to wait, and not long before a time.
func (a autoscalerReader) nodesSince(asked time.Time) []*v1.Node {
	const eventDelay = 30 * time.Second
	return slices.DeleteFunc(slices.Clone(a.facts.view.nodes), func(node *v1.Node) bool {
		return !node.CreationTimestamp.After(a.facts.group.Since) || asked.Sub(node.CreationTimestamp.Time) > eventDelay
	})
}

// awaited is for a node that was asked for, and is not in use. isUnderWay is the autoscaler's own word, if it has given it.
func (a autoscalerReader) awaited(what string, asked time.Time, came []*v1.Node, isUnderWay bool) scaleUp {
	if i := slices.IndexFunc(came, a.facts.isBooting); i >= 0 {
		return scaleUp{state: ScalingUp, text: fmt.Sprintf("it has asked for %s; %s has joined, and is booting", what, came[i].Name)}
	}
	if i := slices.IndexFunc(came, nodeset.IsStarting); i >= 0 { // The remedy is that node's own.
		return scaleUp{state: ScaleUpFailed, text: fmt.Sprintf("it asked for %s; %s joined at %s, but has not come into use", what, came[i].Name, units.ClockTime(came[i].CreationTimestamp.Time))}
	}
	if !isUnderWay && a.facts.view.clock.hasPassed(nodeset.BootTime, asked) {
		text := fmt.Sprintf("it has asked for %s, but none has come into use for the pod since it first asked, at %s", what, units.ClockTime(asked))
		return failedScaleUp(text, "read the autoscaler's log, and see in the cloud why its nodes do not join")
	}
	return scaleUp{state: ScalingUp, text: "it has asked for " + what + ", which is on its way"}
}
