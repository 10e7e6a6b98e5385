package conditions

import (
	v1 "k8s.io/api/core/v1"

	"github.com/unschedwatch/unschedwatch/internal/base/record"
)

// State says why a pod has no node yet.
type State string

// The states. Where several apply to a pod, the first one listed wins.
const (
	// None is the state of a pod that does not wait for a node: it is bound,
	// terminating or finished, whatever its condition says.
	None State = ""
	// Gated pods have scheduling gates, or the reason SchedulingGated.
	Gated State = "Gated"
	// Nominated pods have a verdict, and a node that preemption is clearing. The
	// nomination that the package reset sets as a nudge does not count.
	Nominated State = "Nominated"
	// Unschedulable pods have a verdict.
	Unschedulable State = "Unschedulable"
	// Reset pods have status Unknown with reason Unschedulable.
	Reset State = "Reset"
	// SchedulerError pods have status False with reason SchedulerError.
	SchedulerError State = "SchedulerError"
	// Unjudged pods have no PodScheduled condition.
	Unjudged State = "Unjudged"
	// Other covers the rest, such as another scheduler's own reason.
	Other State = "Other"
)

// States returns every state but [None].
func States() []State {
	return []State{Gated, Nominated, Unschedulable, Reset, SchedulerError, Unjudged, Other}
}

// StateOf classifies pod.
func StateOf(pod *v1.Pod) State {
	if pod == nil || isBound(pod) || isTerminating(pod) || isFinished(pod) {
		return None
	}
	c := find(pod, v1.PodScheduled)
	switch {
	case len(pod.Spec.SchedulingGates) > 0, c != nil && c.Reason == v1.PodReasonSchedulingGated:
		return Gated
	case c == nil:
		return Unjudged
	case isVerdict(c) && pod.Status.NominatedNodeName != "" && !record.IsNudged(pod):
		return Nominated
	case isVerdict(c):
		return Unschedulable
	case c.Status == v1.ConditionUnknown && c.Reason == v1.PodReasonUnschedulable:
		return Reset
	case c.Status == v1.ConditionFalse && c.Reason == v1.PodReasonSchedulerError:
		return SchedulerError
	default:
		return Other
	}
}

// IsDemand reports whether pods in this state need more room than the cluster
// has. It includes [Reset], so that a figure built on it does not dip at a reset.
func (s State) IsDemand() bool { return s == Unschedulable || s == Reset }

// Count returns how many pods are bound to a node and how many wait for one.
// A pod that is terminating or finished without ever having had a node is in
// neither count.
func Count(pods []*v1.Pod) (scheduled, unscheduled int) {
	for _, pod := range pods {
		switch {
		case StateOf(pod) != None:
			unscheduled++
		case pod != nil && isBound(pod):
			scheduled++
		}
	}
	return scheduled, unscheduled
}

func isBound(pod *v1.Pod) bool { return pod.Spec.NodeName != "" }

func isTerminating(pod *v1.Pod) bool { return pod.DeletionTimestamp != nil }

func isFinished(pod *v1.Pod) bool {
	return pod.Status.Phase == v1.PodSucceeded || pod.Status.Phase == v1.PodFailed
}

func isVerdict(c *v1.PodCondition) bool {
	return c.Status == v1.ConditionFalse && c.Reason == v1.PodReasonUnschedulable
}
