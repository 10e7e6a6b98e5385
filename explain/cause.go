// Package explain says why pods are not scheduled. It parses the scheduler's
// messages into causes, and groups pods by workload with a next step for each.
//
// The package does no I/O. Its results can quote text from the cluster, which
// the caller must escape for wherever it shows them.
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

// Causes returns the causes of pod's verdict, main one first. A pod that is not
// Unschedulable, Nominated or Reset has none. A verdict with no message has the
// one cause [Other].
func Causes(pod *v1.Pod) []Cause {
	if state := conditions.StateOf(pod); !state.IsDemand() && state != conditions.Nominated {
		return nil
	}
	if causes := Parse(message(pod)); len(causes) > 0 {
		return causes
	}
	return []Cause{{Code: Other}}
}

func message(pod *v1.Pod) string {
	c, _ := conditions.Get(pod, v1.PodScheduled)
	return c.Message
}
