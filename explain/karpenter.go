package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/unschedwatch/unschedwatch/internal/base/units"
	"github.com/unschedwatch/unschedwatch/internal/kube/autoscaler"
	"github.com/unschedwatch/unschedwatch/internal/kube/custom"
	"github.com/unschedwatch/unschedwatch/internal/kube/needs"
	"github.com/unschedwatch/unschedwatch/internal/kube/nodeset"
)

// readKarpenter goes by Events alone, for when the NodePools were not read, or have nothing to say.
func (a autoscalerReader) readKarpenter(events []event, last *event) scaleUp {
	switch last.reason {
	case autoscaler.InsufficientCapacity:
		return launchFailure(last)
	case autoscaler.Nominated:
		return a.readNomination(events, last)
	}
	var pools []string
	for _, node := range a.facts.eligible {
		if pool := node.Labels[custom.NodePoolLabel]; pool != "" && !slices.Contains(pools, pool) {
			pools = append(pools, pool)
		}
	}
	clauses, areOwn := ownClauses(last.message, pools)
	s := scaleUp{state: NotScalingUp, text: "no node will come: " + quoteClauses(clauses)}
	switch isAboutLimits := slices.ContainsFunc(clauses, autoscaler.IsAboutLimits); {
	case isAboutLimits && areOwn:
		s.isAtUnknownLimit = true
		s.remedy = new(newStep(FixAutoscaler, costAddNode-1, "raise the limits of the NodePool that the pod can use"))
	case isAboutLimits:
		s.text += ", where the limits may be those of a NodePool that the pod cannot use"
	case a.kindFits:
		s.remedy = new(newStep(FixAutoscaler, costAddNode-1, "let a NodePool make the kind of node that the pod needs, and see that its limits leave room for one"))
	}
	return s
}

// ownClauses returns those of a FailedScheduling Event that are about some pools. If none names one, it returns
// those that may be, and areOwn is false unless there is no other.
func ownClauses(message string, pools []string) (clauses []string, areOwn bool) {
	all := autoscaler.Clauses(message)
	own := slices.DeleteFunc(slices.Clone(all), func(clause string) bool {
		return !slices.ContainsFunc(pools, func(pool string) bool { return autoscaler.IsAboutPool(clause, pool) })
	})
	if len(own) > 0 {
		return own, true
	}
	if rest := slices.DeleteFunc(slices.Clone(all), autoscaler.IsAboutMismatch); len(rest) > 0 {
		return rest, len(rest) == 1
	}
	return all, len(all) == 1
}

func quoteClauses(clauses []string) string {
	var short []string
	for _, clause := range clauses {
		if clause = autoscaler.WithoutRequirements(clause); !slices.Contains(short, clause) {
			short = append(short, clause)
		}
	}
	return units.Quote(strings.Join(short, "; "))
}

func (a autoscalerReader) readNomination(events []event, e *event) scaleUp {
	claim, name := autoscaler.Nomination(e.message)
	about := slices.DeleteFunc(slices.Clone(a.facts.view.related.events[objectKey{kind: autoscaler.Karpenter}]), func(other event) bool { return other.name != claim })
	if failure := latest(about, autoscaler.InsufficientCapacity, autoscaler.NodeClassNotReady); failure != nil {
		return launchFailure(failure)
	}

	var came []*v1.Node
	if node := a.facts.view.byName[name]; node != nil {
		if s, isOld := a.readOldNode(node); isOld {
			return s
		}
		came = append(came, node)
	} else {
		came = slices.DeleteFunc(a.nodesSince(e.first), func(node *v1.Node) bool { return !nodeset.IsStarting(node) })
	}
	if arrival, arrived := a.readArrival(came); arrived {
		return arrival
	}
	// Karpenter repeats the Event, and replaces a NodeClaim that does not join. So the wait
	// counts from its first nomination, unless a node that the pod selects has come into use since.
	asked := e.first
	hasWorked := func(node *v1.Node) bool { return nodeset.IsWorthCopying(node) && needs.Of(a.facts.pod).MayUse(node) }
	for _, earlier := range events {
		if earlier.reason == autoscaler.Nominated && earlier.first.Before(asked) && !slices.ContainsFunc(a.nodesSince(earlier.first), hasWorked) {
			asked = earlier.first
		}
	}
	return a.awaited("the node "+cmp.Or(claim, name), asked, came, false)
}

// readOldNode is for a node that Karpenter has nominated. It returns false unless that was in use before the pod began to wait.
func (a autoscalerReader) readOldNode(node *v1.Node) (_ scaleUp, isOld bool) {
	s := scaleUp{state: NotScalingUp, text: fmt.Sprintf("it expects the pod to fit the node %s, which was there already, and so adds none", node.Name)}
	return s, !node.CreationTimestamp.After(a.facts.group.Since) && !isUnavailable(node)
}

func launchFailure(e *event) scaleUp {
	remedy := "allow the NodePool more instance types, zones or capacity types"
	if e.reason == autoscaler.NodeClassNotReady {
		remedy = "repair the NodePool's NodeClass"
	}
	return failedScaleUp("it could not launch a node: "+units.Quote(e.message), remedy)
}
