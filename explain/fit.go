package explain

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/unschedwatch/unschedwatch/conditions"
	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/record"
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

// Options configure [GroupsIn]. The zero value is valid.
type Options struct {
	// AllNodes puts every node in [Fit.Nodes], and not only the closest three.
	AllNodes bool
}

// checkFit fills in g.Fit, and says so if that is at odds with pod's verdict.
func checkFit(g *Group, pod *v1.Pod, cluster *fit.Cluster, nodes []*v1.Node, options Options) {
	count := closestNodes
	if options.AllNodes {
		count = math.MaxInt
	}
	result := cluster.Check(pod)
	g.Fit = &Fit{Pod: pod.Name, State: result.State(), Unchecked: append([]string{}, result.Unchecked()...), Nodes: result.Closest(count)}
	if g.State == conditions.Unschedulable && result.State() == fit.Fits {
		g.Findings = append(g.Findings, describeDisagreement(g, pod, result, nodes))
	}
}

// describeDisagreement is for a pod that has a verdict and yet fits some node.
func describeDisagreement(g *Group, pod *v1.Pod, result *fit.Result, nodes []*v1.Node) string {
	if i := slices.IndexFunc(g.Causes, isBeyondFit); i >= 0 {
		return fmt.Sprintf("the scheduler's cause %s is not among the rules that were checked, so the pod may not really fit", g.Causes[i].Code)
	}
	if name := nodeAfterVerdict(pod, result, nodes); name != "" {
		return fmt.Sprintf("the verdict is outdated: the node %s joined after it, and fits the pod", name)
	}
	return "the scheduler and this check disagree: room may have come free since the verdict, " +
		"a dump may lack running pods, or the scheduler may have plugins of its own"
}

func isBeyondFit(c Cause) bool {
	return c.Code == Gang || c.Code == Quota || c.Code == DeviceClaim || c.Code == Other
}

// nodeAfterVerdict returns the first of the nodes that fit, if the scheduler cannot
// have seen any of them. If it saw one, it refused a node that fits.
func nodeAfterVerdict(pod *v1.Pod, result *fit.Result, nodes []*v1.Node) (name string) {
	judgedAt, exact := record.VerdictWrittenAt(pod)
	if !exact {
		judgedAt = conditions.TransitionTime(pod)
	}
	for node := range result.Nodes(fit.Fits) {
		if !node.CreationTimestamp.After(judgedAt) {
			return ""
		}
		name = cmp.Or(name, node.Name)
	}
	// The condition's own time is that of the first failure, and the scheduler may have
	// tried since. It has seen no later node if its message counts none.
	if !exact && !countsOnlyOlderNodes(pod, judgedAt, nodes) {
		return ""
	}
	return name
}

func countsOnlyOlderNodes(pod *v1.Pod, at time.Time, nodes []*v1.Node) bool {
	var counted int
	if _, err := fmt.Sscanf(message(pod), "0/%d nodes", &counted); err != nil {
		return Causes(pod)[0].Code == NoNodes
	}
	for _, node := range nodes {
		if !node.CreationTimestamp.After(at) {
			counted--
		}
	}
	return counted <= 0
}
