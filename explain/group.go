package explain

import (
	"cmp"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/unschedwatch/unschedwatch/conditions"
	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/kube/nodeset"
	"github.com/unschedwatch/unschedwatch/internal/kube/workload"
	"github.com/unschedwatch/unschedwatch/internal/sim"
)

// Answer says whether a new node would help.
type Answer string

// The answers.
const (
	// Yes means that a new node of a kind that the cluster has, with its DaemonSet
	// pods, would take the group's oldest pod.
	Yes Answer = "yes"
	// No means that something else has to change, or that the pod needs no new node.
	No Answer = "no"
	// Unknown means that it depends on the node, or that the facts do not tell.
	Unknown Answer = "unknown"
)

// Group is the pods of one workload that ask for the same and wait for the same main reason.
type Group struct {
	Namespace string
	// Workload is a CronJob for the pods of its Jobs.
	Workload Workload
	// Revision is the hash of the oldest pod's template, if its workload has such.
	Revision string
	// State is the pods' state, or [NotCreated]. Reset pods are grouped as Unschedulable.
	State conditions.State
	// Pods are in the order given.
	Pods []*v1.Pod
	// Missing and Template are set only in the state [NotCreated]. Missing is the least
	// number of pods that are refused. Template has their namespace and, if the workload
	// was read, their labels and spec. A model needs what [fit.Cluster.Lacks] for that, to verify a fix.
	Missing  int
	Template *v1.Pod
	// Since is when the oldest pod began to wait.
	Since time.Time
	// Message and Causes are the oldest pod's. All of the pods share the code
	// and detail of the first cause. Pods without a verdict have no causes.
	Message string
	Causes  []Cause
	// Requests is the total of all the pods.
	Requests v1.ResourceList

	// The root cause is that of the oldest pod. The fixes are for the whole workload.

	RootCause    RootCause
	NewNodeHelps Answer
	// Fixes has one to three, the best first. NextStep is the first one's text.
	Fixes    []Fix
	NextStep string
	// Findings are the facts that its message leaves out, which may include the texts
	// of the root causes. Their wording may change.
	Findings []string
	// Autoscaler is nil if none is known to have a say about the pods.
	Autoscaler *Autoscaler
	// Fit is set by [GroupsIn] only.
	Fit *Fit
	// ValidUntil is when to explain the pods again even if no object has changed, as when a
	// new node has had its time to boot. It is the same for all the groups of one call, and
	// is zero if time alone changes none of them.
	ValidUntil time.Time
}

// Options configure [GroupsIn]. The zero value is valid.
type Options struct {
	// AllNodes puts every node in [Fit.Nodes], and not only the closest three.
	AllNodes bool
	// Related, if set, adds what the autoscalers and workloads say. Each of its
	// workloads whose pods are refused, or that Kueue holds, gets a group, whichever pods are given.
	Related *Related
	// Now is the time against which Events and nodes are aged. The default is the present.
	Now time.Time
	// AsIfRefused explains a pod that has no verdict, and that fits no node, as if the
	// scheduler had refused it. It is for pods that have yet to be created.
	AsIfRefused bool
	// Preventive, with AsIfRefused, asks for fixes that can be made before the pods are stuck.
	// None then waits, scales the workload down, or moves or deletes a pod.
	Preventive bool
	// Withdrawn names nodes that are out of use on purpose, as for a drain. A cause says why the other nodes will not do, and no fix uses these.
	// It is a pointer, which may be nil, so that options can be compared.
	Withdrawn *[]string
	// Kubeconfig and Context, if set, are named in [Fix.Commands].
	Kubeconfig, Context string
}

// Groups groups the pods that wait for a node, largest group first, and explains each as
// far as the nodes alone allow. [GroupsIn] does so with a model of the cluster, and says more.
//
// nodes must be all of the cluster's nodes, or nil if they are not known. An empty
// slice that is not nil means that there are none. A node that states no limit on
// its pods is taken to have the kubelet's default. Nil pods and nodes are skipped.
func Groups(pods []*v1.Pod, nodes []*v1.Node) []Group {
	cluster := fit.New(fit.Options{})
	for _, node := range nodes {
		if node != nil {
			cluster.Set(nodeset.WithPodLimit(node))
		}
	}
	if nodes != nil {
		cluster.MarkComplete(fit.Nodes)
	}
	groups := GroupsIn(cluster, pods, Options{})
	for i := range groups {
		groups[i].Fit = nil
	}
	return groups
}

// GroupsIn is like [Groups], but checks each group's oldest pod against cluster, and tries the fixes there.
// A nil cluster is one of which nothing is known.
func GroupsIn(cluster *fit.Cluster, pods []*v1.Pod, options Options) []Group {
	if cluster == nil {
		cluster = fit.New(fit.Options{})
	}
	pods = slices.DeleteFunc(slices.Clone(pods), func(pod *v1.Pod) bool { return pod == nil })
	s := newClusterView(cluster, pods, options)
	var groups []Group
	divisions := splitByVolumes(s, divide(pods, options.Related))
	s.budgetPerGroup = callBudget / sim.Budget(max(1, len(divisions)+len(s.refusals)))
	slices.SortStableFunc(divisions, func(a, b *division) int { return largestFirst(a.Group, b.Group) })
	simulated := max(minSimulatedGroups, simulatedNodes/max(1, len(s.nodes)))
	for i, g := range divisions {
		g.Revision, g.Message = workload.Revision(g.oldest.Labels), message(g.oldest)
		g.Causes, g.Requests = causesIn(g.clauses), Requests(g.Pods)
		facts := newPodFacts(s, &g.Group, g.oldest, g.clauses)
		facts.target.isLeftOut = i >= simulated
		explainGroup(&g.Group, facts)
		g.Fit = newFit(g.oldest, facts.result, options.AllNodes)
		groups = append(groups, g.Group)
	}
	for i := range s.refusals {
		explainRefusalToCreate(s, &s.refusals[i])
		groups = append(groups, s.refusals[i].Group)
	}
	groups = append(groups, queuedGroups(s)...)
	for i := range groups {
		groups[i].ValidUntil = s.clock.validUntil
	}
	slices.SortStableFunc(groups, largestFirst)
	return groups
}

func largestFirst(a, b Group) int {
	return cmp.Or(cmp.Compare(len(b.Pods)+b.Missing, len(a.Pods)+a.Missing), a.Since.Compare(b.Since),
		cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Workload.Name, b.Workload.Name))
}
