package explain

import (
	"cmp"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/unschedwatch/unschedwatch/internal/kube/autoscaler"
	"github.com/unschedwatch/unschedwatch/internal/kube/nodeset"
)

func (a autoscalerReader) readKarpenter(events []event, last *event) scaleUp {
	switch last.reason {
	case autoscaler.InsufficientCapacity:
		return launchFailure(last)
	case autoscaler.Nominated:
		return a.readNomination(events, last)
	}
	s := scaleUp{state: NotScalingUp, text: "no node will come: " + quoted(strings.TrimPrefix(last.message, "Failed to schedule pod, "))}
	switch {
	case strings.Contains(last.message, "exceed limits"):
		s.remedy = "raise the limits of the NodePool that the pod can use"
	case a.kindFits:
		s.remedy = "let a NodePool make the kind of node that the pod needs"
	}
	return s
}

func (a autoscalerReader) readNomination(events []event, e *event) scaleUp {
	claim, name := autoscaler.Nomination(e.message)
	// A launch that fails is told of on the NodeClaim, whose name the message repeats.
	about := slices.DeleteFunc(slices.Clone(a.facts.view.related.events[objectKey{kind: autoscaler.Karpenter}]), func(other event) bool {
		return !strings.Contains(other.message, " "+claim+" ")
	})
	if failure := latest(about, autoscaler.InsufficientCapacity, autoscaler.NodeClassNotReady); failure != nil && claim != "" {
		return launchFailure(failure)
	}

	var came []*v1.Node
	if node := a.facts.view.byName[name]; node != nil {
		if !node.CreationTimestamp.After(a.facts.group.Since) && !isUnavailable(node) {
			return scaleUp{state: NotScalingUp, text: "it expects the pod to fit the node " + name + ", which was there already, and so adds none"}
		}
		came = append(came, node)
	} else {
		came = slices.DeleteFunc(a.nodesSince(e.first), func(node *v1.Node) bool { return !isStarting(node) })
	}
	if arrival, arrived := a.readArrival(came); arrived {
		return arrival
	}
	// Karpenter repeats the Event, and replaces a NodeClaim that does not join. So the wait
	// counts from its first nomination, unless some node has come into use since.
	asked := e.first
	for _, earlier := range events {
		if earlier.reason == autoscaler.Nominated && earlier.first.Before(asked) && !slices.ContainsFunc(a.nodesSince(earlier.first), nodeset.IsWorthCopying) {
			asked = earlier.first
		}
	}
	return a.awaited("the node "+cmp.Or(claim, name), asked, came, false)
}

func launchFailure(e *event) scaleUp {
	s := scaleUp{state: ScaleUpFailed, text: "it could not launch a node: " + quoted(e.message), remedy: "allow the NodePool more instance types, zones or capacity types"}
	if e.reason == autoscaler.NodeClassNotReady {
		s.remedy = "repair the NodePool's NodeClass"
	}
	return s
}
