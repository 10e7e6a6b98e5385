package demand

import (
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/unschedwatch/unschedwatch/fit"
)

// Reason says why a [Filter] drops a pod, or why a [Plan] has no place for it.
// Later releases may add reasons.
type Reason string

// The reasons.
const (
	// FitsNow means that the nodes which exist have room for the pod, or that the
	// scheduler is making room for it. Only a Filter gives it.
	FitsNow Reason = "FitsNow"
	// Held means that a group has been grown twice for pods like this one, and its new nodes refuse them. Only a Filter gives it.
	Held Reason = "Held"
	// Gated means that the pod has a scheduling gate, and so does not ask for a node yet.
	Gated Reason = "Gated"
	// NoNodeHelps means that no new node of any kind would take the pod.
	NoNodeHelps Reason = "NoNodeHelps"
	// NoKindFits means that none of the kinds on offer would take the pod. Only a Plan gives it.
	NoKindFits Reason = "NoKindFits"
	// CannotGrow means that the autoscaler can add no node for the pod, as when it is at a limit. Only a Plan gives it.
	CannotGrow Reason = "CannotGrow"
	// Unknown means that something which applies to the pod could not be checked.
	// Only a Plan gives it: a Filter keeps such a pod.
	Unknown Reason = "Unknown"
)

// Omission is a pod that was left out, and why.
type Omission struct {
	Pod    *v1.Pod
	Reason Reason
	// Detail says it for people. Its wording may change.
	Detail string
}

func gated(pod *v1.Pod) Omission {
	return Omission{pod, Gated, "it is held by a scheduling gate"}
}

func describeBlockers(blockers []fit.Blocker) string {
	phrases := make([]string, len(blockers))
	for i, blocker := range blockers {
		phrases[i] = blocker.String()
	}
	return strings.Join(phrases, "; ")
}
