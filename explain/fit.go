package explain

import (
	"math"

	v1 "k8s.io/api/core/v1"

	"github.com/unschedwatch/unschedwatch/fit"
)

// closestNodes is how many nodes a [Fit] has, unless all are asked for.
const closestNodes = 3

// Fit is how a group's oldest pod fares on the nodes. Its slices are never nil.
type Fit struct {
	// Pod is that pod's name. The others may differ, as a DaemonSet's and a StatefulSet's do.
	Pod   string    `json:"pod"`
	State fit.State `json:"state"`
	// Unchecked names what applies to the pod but was not checked.
	Unchecked []string `json:"unchecked"`
	// Nodes has the closest nodes, the closest first.
	Nodes []fit.NodeResult `json:"nodes"`
}

func newFit(pod *v1.Pod, result *fit.Result, allNodes bool) *Fit {
	count := closestNodes
	if allNodes {
		count = math.MaxInt
	}
	return &Fit{Pod: pod.Name, State: result.State(), Unchecked: append([]string{}, result.Unchecked()...), Nodes: result.Closest(count)}
}
