package demand

import (
	"math"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/unschedwatch/unschedwatch/conditions"
	"github.com/unschedwatch/unschedwatch/explain"
	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/kube/needs"
)

// uncheckedCauses finds the causes in verdicts that the model has no rule for.
type uncheckedCauses struct {
	byMessage map[string]string
	cluster   *fit.Cluster
}

// of returns such a cause of pod's, or "". Where there is one, no place can be promised.
func (known uncheckedCauses) of(pod *v1.Pod) string {
	verdict, _ := conditions.Get(pod, v1.PodScheduled)
	// The nodes that a pinned pod does not name have a clause that is no cause.
	if !strings.HasPrefix(verdict.Message, "0/") || len(needs.NamedNodes(pod)) > 0 {
		return ""
	}
	if rule := needs.AddedByScheduler(pod, verdict.Message); rule != "" {
		return "(" + rule + ")"
	}
	cause, seen := known.byMessage[verdict.Message]
	if !seen {
		for _, c := range explain.Parse(verdict.Message) {
			if !known.hasRuleFor(pod, c.Code) {
				cause = c.String()
			}
		}
		known.byMessage[verdict.Message] = cause
	}
	return cause
}

func (known uncheckedCauses) hasRuleFor(pod *v1.Pod, code explain.Code) bool {
	switch code {
	case explain.Other, explain.Gang, explain.Quota:
		return false
	case explain.DeviceClaim:
		return known.cluster.IsComplete(fit.ResourceSlices)
	case explain.NodeFeature: // Its rule is one that the host may have left out.
		return slices.ContainsFunc(known.cluster.Check(pod).Closest(math.MaxInt), func(node fit.NodeResult) bool {
			return slices.ContainsFunc(node.Blockers, func(b fit.Blocker) bool { return b.Code == fit.NodeFeature })
		})
	default:
		return true
	}
}
