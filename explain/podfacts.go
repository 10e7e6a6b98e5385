package explain

import (
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/kube/workload"
)

// podFacts is what is known about a group's oldest pod, and about its place in the cluster.
// Its methods answer questions. They record neither causes nor fixes.
type podFacts struct {
	view   *clusterView
	group  *Group
	pod    *v1.Pod
	target *target
	// clauses are the reasons in the scheduler's message, and result is the model's own answer.
	clauses []clause
	result  *fit.Result
	// eligible has, by name, the nodes that suit the pod best, whether or not they are healthy
	// and have room. They are those of [fit.Result.MeantFor], once the pod's typos are corrected.
	// Nodes that are withdrawn are among them only if all are.
	eligible []*v1.Node
	// partners has the answers of partnersFor, by term.
	partners map[string]partners
}

// newPodFacts takes over the memory of the facts that were last made from the same view.
func newPodFacts(s *clusterView, g *Group, pod *v1.Pod, clauses []clause) *podFacts {
	f := &podFacts{view: s, group: g, pod: pod, target: newTarget(s, g, workload.Of(pod)), clauses: withCapacityApart(clauses), result: s.cluster.Check(pod)}
	f.setEligible(f.result)
	return f
}

func (f *podFacts) setEligible(result *fit.Result) {
	f.eligible = slices.AppendSeq(f.view.eligibleBuffer[:0], result.MeantFor())
	isWithdrawn := func(node *v1.Node) bool { return f.view.withdrawn.Has(node.Name) }
	if len(f.view.withdrawn) > 0 && slices.ContainsFunc(f.eligible, func(node *v1.Node) bool { return !isWithdrawn(node) }) {
		f.eligible = slices.DeleteFunc(f.eligible, isWithdrawn)
	}
}

func (f *podFacts) isEligible(node *v1.Node) bool {
	_, found := slices.BinarySearchFunc(f.eligible, node, func(a, b *v1.Node) int { return strings.Compare(a.Name, b.Name) })
	return found
}

// isBlockedEverywhere reports whether the model has nodes, and refuses the pod on all of them.
func (f *podFacts) isBlockedEverywhere() bool {
	return len(f.view.nodes) > 0 && f.result.State() == fit.Blocked
}

// newTrial returns a trial with no steps, on no node.
func (f *podFacts) newTrial() trial {
	return trial{cluster: f.view.cluster, pod: f.pod, original: f.pod}
}
