package explain

import (
	"fmt"

	v1 "k8s.io/api/core/v1"

	"github.com/unschedwatch/unschedwatch/conditions"
)

// Code names a kind of cause. Later releases may add codes. Those of the package
// fit are among them, and convert to this type.
type Code string

// The codes. docs/causes.md gives a remedy for each.
const (
	InsufficientResource Code = "InsufficientResource" // Detail is the resource, if given.
	TooManyPods          Code = "TooManyPods"
	UntoleratedTaint     Code = "UntoleratedTaint" // Detail is the taint's key, if given.
	NodeAffinity         Code = "NodeAffinity"
	NodeFeature          Code = "NodeFeature"
	PodAffinity          Code = "PodAffinity" // Also the old, combined "affinity/anti-affinity".
	PodAntiAffinity      Code = "PodAntiAffinity"
	TopologySpread       Code = "TopologySpread"
	HostPort             Code = "HostPort"
	NodeUnschedulable    Code = "NodeUnschedulable"
	NodeNotReady         Code = "NodeNotReady"
	NodePressure         Code = "NodePressure"
	VolumeUnbound        Code = "VolumeUnbound"
	VolumeTopology       Code = "VolumeTopology"
	VolumeLimit          Code = "VolumeLimit"
	DeviceClaim          Code = "DeviceClaim"
	Gang                 Code = "Gang"
	Quota                Code = "Quota"
	NoNodes              Code = "NoNodes"
	Other                Code = "Other" // Detail is the text that was not understood.
)

// These codes are root causes only. No message of the scheduler's has them.
const (
	VolumeCapacity  Code = "VolumeCapacity"  // Detail is the claim. Among [Causes], it is a VolumeLimit.
	SchedulingGate  Code = "SchedulingGate"  // Detail is the gate.
	SchedulerSilent Code = "SchedulerSilent" // Detail is the scheduler's name.
	SchedulerError  Code = "SchedulerError"
	Nomination      Code = "Nomination" // Detail is the node that the pod is on its way to.
	Outdated        Code = "Outdated"   // Detail is a node that the pod fits now.
	Admission       Code = "Admission"  // The API server refuses to create the pods.
	Queued          Code = "Queued"     // Kueue has not admitted the workload, which has no pods. Detail is the LocalQueue.
)

// Cause is one reason that the scheduler gave.
type Cause struct {
	Code Code `json:"code"`
	// Nodes is how many nodes the reason ruled out, or 0 if the message gives
	// no count. A node can count under several causes.
	Nodes  int    `json:"nodes,omitempty"`
	Detail string `json:"detail"`
}

// String returns the code with its detail, as in "InsufficientResource(cpu)".
func (c Cause) String() string {
	if c.Detail == "" {
		return string(c.Code)
	}
	return fmt.Sprintf("%s(%s)", c.Code, c.Detail)
}

// Causes returns the causes of pod's verdict, main one first. A verdict with no
// message has the one cause [Other]. A pod that is not Unschedulable, Nominated or
// Reset has none, unless Volcano holds it for the rest of its gang. Nor has a nil pod.
func Causes(pod *v1.Pod) []Cause {
	if pod == nil {
		return nil
	}
	return causesIn(clausesOf(pod))
}

func clausesOf(pod *v1.Pod) []clause {
	switch state := conditions.StateOf(pod); {
	case isHeldForGang(pod):
		return []clause{{Cause{Code: Gang}, group, message(pod)}}
	case !state.IsDemand() && state != conditions.Nominated:
		return nil
	}
	if clauses := parse(message(pod)); len(clauses) > 0 {
		return clauses
	}
	return []clause{{Cause{Code: Other}, unknown, ""}}
}

// isHeldForGang reports whether Volcano has found room for pod, but does not bind it yet.
func isHeldForGang(pod *v1.Pod) bool {
	c, _ := conditions.Get(pod, v1.PodScheduled)
	return c.Reason == "Schedulable" && c.Status == v1.ConditionFalse && conditions.StateOf(pod) == conditions.Other
}

func message(pod *v1.Pod) string {
	c, _ := conditions.Get(pod, v1.PodScheduled)
	return c.Message
}
