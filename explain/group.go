package explain

import (
	"cmp"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/unschedwatch/unschedwatch/conditions"
	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/nodeset"
)

// Answer says whether a new node would help.
type Answer string

// The answers.
const (
	// Yes means that one more node, like those that the pods may use, would
	// remove the main cause.
	Yes Answer = "yes"
	// No means that something else has to change.
	No Answer = "no"
	// Unknown means that it depends on the node, or that the facts do not tell.
	Unknown Answer = "unknown"
)

// Group is the pods of one workload that wait for the same main reason.
type Group struct {
	Namespace string
	Workload  Workload
	// State is the pods' state. Reset pods are grouped as Unschedulable.
	State conditions.State
	// Pods are in the order given.
	Pods []*v1.Pod
	// Since is when the oldest pod began to wait.
	Since time.Time
	// Message and Causes are the oldest pod's. All of the pods share the code
	// and detail of the first cause. Pods without a verdict have no causes.
	Message string
	Causes  []Cause
	// Requests is the total of all the pods.
	Requests     v1.ResourceList
	NewNodeHelps Answer
	// Findings are facts about the oldest pod that its message leaves out, and
	// NextStep is one line of advice. Their wording may change.
	Findings []string
	NextStep string
	// Fit is set by [GroupsIn] only.
	Fit *Fit
}

// Groups groups the pods that wait for a node, largest group first. [GroupsIn]
// does so with a model of the cluster, and says more.
//
// nodes adds findings. It must be all of the cluster's nodes, or nil if they are
// not known. An empty slice that is not nil means that there are none.
func Groups(pods []*v1.Pod, nodes []*v1.Node) []Group {
	return groupsOf(pods, nodes, func(*Group, *v1.Pod) {})
}

// GroupsIn is like [Groups], and also checks each group's oldest pod against cluster.
func GroupsIn(cluster *fit.Cluster, pods []*v1.Pod, options Options) []Group {
	cluster = cluster.Clone() // All groups are to see the same state.
	var nodes []*v1.Node
	if cluster.IsComplete(fit.Nodes) {
		nodes = append([]*v1.Node{}, cluster.Nodes()...)
	}
	return groupsOf(pods, nodes, func(g *Group, oldest *v1.Pod) { checkFit(g, oldest, cluster, nodes, options) })
}

func groupsOf(pods []*v1.Pod, nodes []*v1.Node, finish func(g *Group, oldest *v1.Pod)) []Group {
	type key struct {
		namespace string
		workload  Workload
		state     conditions.State
		main      Cause
	}
	var groups []Group
	var oldest []*v1.Pod
	index := map[key]int{}
	parsed := map[string][]Cause{} // Thousands of pods share a few messages.
	for _, pod := range pods {
		state := conditions.StateOf(pod)
		if state == conditions.None {
			continue
		}
		if state == conditions.Reset {
			state = conditions.Unschedulable
		}
		k := key{namespace: pod.Namespace, workload: WorkloadOf(pod), state: state}
		var causes []Cause
		if state == conditions.Unschedulable || state == conditions.Nominated {
			if causes = parsed[message(pod)]; causes == nil {
				causes = Causes(pod)
				parsed[message(pod)] = causes
			}
			k.main = Cause{Code: causes[0].Code, Detail: causes[0].Detail}
		}
		i, seen := index[k]
		if !seen {
			i, index[k] = len(groups), len(groups)
			groups, oldest = append(groups, Group{Namespace: k.namespace, Workload: k.workload, State: state}), append(oldest, nil)
		}
		g := &groups[i]
		g.Pods = append(g.Pods, pod)
		if since := conditions.Since(pod); !seen || since.Before(g.Since) {
			g.Since, g.Message, g.Causes, oldest[i] = since, message(pod), causes, pod
		}
	}
	var known *nodeset.Index
	if nodes != nil {
		known = nodeset.NewIndex(nodes)
	}
	for i := range groups {
		g := &groups[i]
		g.Causes, g.Requests = slices.Clone(g.Causes), Requests(g.Pods)
		advise(g, oldest[i], known)
		finish(g, oldest[i])
	}
	slices.SortStableFunc(groups, func(a, b Group) int {
		return cmp.Or(cmp.Compare(len(b.Pods), len(a.Pods)), a.Since.Compare(b.Since),
			cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Workload.Name, b.Workload.Name))
	})
	return groups
}
