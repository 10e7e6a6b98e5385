package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/base/units"
	"github.com/unschedwatch/unschedwatch/internal/kube/needs"
	"github.com/unschedwatch/unschedwatch/internal/kube/nodeset"
	"github.com/unschedwatch/unschedwatch/internal/kube/taints"
)

// isNodeProblem reports whether a blocker is a state of the node that should pass. Such a
// taint is never to be tolerated.
func isNodeProblem(b fit.Blocker) bool { return meaningOf(b) >= taints.Cordoned }

func meaningOf(b fit.Blocker) taints.Meaning {
	switch b.Code {
	case fit.NodeUnschedulable:
		return taints.Cordoned
	case fit.UntoleratedTaint:
		return taints.MeaningOf(v1.Taint{Key: b.Detail, Value: b.Subject.Taint.Value})
	default:
		return taints.Reserved
	}
}

func isUnavailable(node *v1.Node) bool {
	return node.Spec.Unschedulable || slices.ContainsFunc(node.Spec.Taints, taints.IsPassing)
}

func isLeaving(node *v1.Node) bool {
	return node.DeletionTimestamp != nil || slices.ContainsFunc(node.Spec.Taints, tellsOfLeaving)
}

func tellsOfLeaving(taint v1.Taint) bool { return taints.MeaningOf(taint) == taints.Leaving }

// isBooting reports whether a node's problems are those of one that has only just
// joined. Where all nodes are that young, only one that came after the pod counts,
// since a cluster's first nodes may well be waiting for someone to act.
func (f *podFacts) isBooting(node *v1.Node) bool {
	return nodeset.MayBeBooting(node, f.view.clock.hasPassed) && (node.CreationTimestamp.After(f.group.Since) || nodeset.JoinedLater(node, f.view.nodes))
}

// awaitsBoot reports whether a proposal is only to wait for a node that is booting.
func awaitsBoot(facts *podFacts, p proposal) bool {
	return p.isOnly(Wait) && p.origin != nil && facts.isBooting(p.origin)
}

// conditionMessage returns the node's own words for the condition behind a taint.
func conditionMessage(node *v1.Node, taintKey string) string {
	kind := map[string]v1.NodeConditionType{
		v1.TaintNodeNotReady: v1.NodeReady, v1.TaintNodeUnreachable: v1.NodeReady, v1.TaintNodeNetworkUnavailable: v1.NodeNetworkUnavailable,
		v1.TaintNodeDiskPressure: v1.NodeDiskPressure, v1.TaintNodeMemoryPressure: v1.NodeMemoryPressure, v1.TaintNodePIDPressure: v1.NodePIDPressure,
	}[taintKey]
	for _, c := range node.Status.Conditions {
		if c.Type == kind && !nodeset.IsHealthy(c) {
			return cmp.Or(c.Message, c.Reason)
		}
	}
	return ""
}

func lacksNetworkPlugin(node *v1.Node) bool {
	message := strings.ToLower(conditionMessage(node, v1.TaintNodeNotReady))
	return strings.Contains(message, "networkpluginnotready") || strings.Contains(message, "cni ")
}

// nodeProblem describes a passing state that keeps pods off a node, such as a cordon.
type nodeProblem struct {
	code Code
	// state completes "the node ...", and remedy is a step's text.
	state, remedy string
	// isOfCluster is whether its cause lies outside the node, so that a new node would have it too.
	isOfCluster bool
}

// nodeProblemOf describes the state behind b. Its remedy speaks of the node as name.
func nodeProblemOf(node *v1.Node, name string, b fit.Blocker) nodeProblem {
	key := b.Detail
	switch meaning := meaningOf(b); {
	case meaning == taints.Cordoned:
		return nodeProblem{NodeUnschedulable, "is cordoned", "uncordon " + name + ", if the maintenance is over", false}
	case meaning == taints.Leaving:
		return nodeProblem{NodeUnschedulable, "is being removed (" + key + ")", "wait for " + name + " to be replaced", false}
	case meaning == taints.Suspended:
		return nodeProblem{NodeUnschedulable, "has been taken out of use for now (" + key + ")",
			"wait for the work on " + name + " to end, or see why " + key + " has not been lifted, and do not tolerate it", false}
	case meaning == taints.Pressure:
		what := strings.TrimSuffix(strings.TrimPrefix(key, "node.kubernetes.io/"), "-pressure")
		return nodeProblem{NodePressure, "is under " + what + " pressure", "relieve the " + what + " pressure on " + name, false}
	case key == taints.CloudUninitialized:
		return nodeProblem{NodeNotReady, "has not been initialized by the cloud controller manager (" + key + ")",
			"get the cloud controller manager to run and initialize " + name + ", and do not tolerate the taint", true}
	case meaning == taints.Starting:
		return nodeProblem{NodeNotReady, "still has the start-up taint " + key, "repair the agent that should lift " + key + " from " + name, true}
	case key == v1.TaintNodeUnreachable:
		return nodeProblem{NodeNotReady, "is unreachable", "bring " + name + " and its kubelet back, or replace it", false}
	case key == v1.TaintNodeNetworkUnavailable:
		return nodeProblem{NodeNotReady, "has no network", "repair the network plugin or the routes of " + name, true}
	case lacksNetworkPlugin(node):
		return nodeProblem{NodeNotReady, "is not ready", "install or repair the network (CNI) plugin, which " + name + " needs to become ready", true}
	default:
		return nodeProblem{NodeNotReady, "is not ready", "repair the kubelet or the container runtime of " + name, false}
	}
}

func describeNodeProblem(facts *podFacts, rep *report, t trial, b fit.Blocker) {
	node := t.origin
	if meaningOf(b) == taints.Cordoned && slices.ContainsFunc(needs.Of(t.pod).Untolerated(node), tellsOfLeaving) {
		return // The cordon is part of the removal, which has a taint of its own.
	}
	a, alike := nodeProblemOf(node, node.Name, b), facts.taintedAlike(b.Detail)
	if meaningOf(b) == taints.Cordoned {
		alike = slices.DeleteFunc(slices.Clone(facts.eligible), func(other *v1.Node) bool { return !other.Spec.Unschedulable })
	}
	text := oneAndOthers(node.Name, len(alike)) + " " + a.state
	if message := conditionMessage(node, b.Detail); message != "" {
		text += ": " + units.Quote(message)
	}
	switch {
	case facts.isBooting(node):
		text = fmt.Sprintf("%s, having joined only at %s", text, units.ClockTime(node.CreationTimestamp.Time))
	case a.isOfCluster && len(alike) == len(facts.eligible):
		rep.newNode.ruleOutSameKind()
	case a.isOfCluster: // Older nodes work, but the next may fare as this one has.
		rep.newNode.doubt()
	}
	rep.found(a.code, "", text)
}
