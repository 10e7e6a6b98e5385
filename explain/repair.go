package explain

import (
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/kube/kubectl"
	"github.com/unschedwatch/unschedwatch/internal/kube/taints"
)

// repair is a node as it would be without its problems, and a model that has it so.
type repair struct {
	node    *v1.Node
	cluster *fit.Cluster
}

// repairOf is kept for all groups, because a model with a changed node is slow to check at first.
func (view *clusterView) repairOf(node *v1.Node) repair {
	r, ok := view.repairs[node]
	if !ok {
		r = repair{repairedCopy(node), view.cluster.Clone()}
		r.cluster.Set(r.node)
		view.repairs[node] = r
	}
	return r
}

func repairedCopy(node *v1.Node) *v1.Node {
	node = node.DeepCopy()
	node.Spec.Unschedulable = false
	node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, taints.IsPassing)
	return node
}

// onRepairedNode returns base on a node that has been repaired, if it has a problem that can be.
func onRepairedNode(facts *podFacts, newNode newNodeVerdict, base trial, answer fit.NodeResult) (trial, bool) {
	node := facts.view.byName[answer.Name]
	if !slices.ContainsFunc(answer.Blockers, isNodeProblem) || isLeaving(node) {
		return base, false
	}
	r := facts.view.repairOf(node)
	t := base.at(r.cluster, node.Name, node)
	t.change.Set = append(slices.Clip(t.change.Set), r.node)
	work := &repairs{
		nodes:     []*v1.Node{node},
		problems:  slices.DeleteFunc(slices.Clone(answer.Blockers), func(b fit.Blocker) bool { return !isNodeProblem(b) }),
		isBooting: facts.isBooting(node) && !hasFailedScaleUp(facts, newNode),
	}
	for _, other := range facts.view.unavailable {
		if other != node && facts.isEligible(other) && haveSameProblems(node, other) && (!work.isBooting || facts.isBooting(other)) {
			work.alike = append(work.alike, other)
		}
	}
	return t.taking(work.steps()...), true
}

func haveSameProblems(a, b *v1.Node) bool {
	has := func(node, of *v1.Node) bool {
		return !slices.ContainsFunc(of.Spec.Taints, func(taint v1.Taint) bool {
			return taints.IsPassing(taint) && !slices.ContainsFunc(node.Spec.Taints, func(other v1.Taint) bool { return other.Key == taint.Key })
		})
	}
	return a.Spec.Unschedulable == b.Spec.Unschedulable && has(a, b) && has(b, a) && !isLeaving(b)
}

// repairs is the work on some nodes that have the same problems. alike has further such nodes.
type repairs struct {
	nodes, alike []*v1.Node
	problems     []fit.Blocker
	isBooting    bool
}

// widened takes in the alike nodes. A workload has no use for many more of them than it has pods.
func (r *repairs) widened(pods int) *repairs {
	count := min(len(r.alike), max(pods, maxExamined))
	return &repairs{nodes: slices.Concat(r.nodes, r.alike[:count]), problems: r.problems, isBooting: r.isBooting}
}

func (r *repairs) steps() (steps []step) {
	var names []string
	uncordon := kubectl.Command("", "uncordon")
	for _, node := range r.nodes {
		names = append(names, node.Name)
		uncordon = append(uncordon, "node/"+node.Name)
	}
	if r.isBooting {
		return []step{{action: Wait, cost: costWait, text: "wait for " + listOf(names) + " to finish booting", means: byWaiting, repaired: r}}
	}
	for _, b := range r.problems {
		// A repair costs the same however many taints tell of the one trouble.
		s := newStep(FixNode, costRepair/cost(len(r.problems)), nodeProblemOf(r.nodes[0], listOf(names), b).remedy)
		s.repaired = r
		switch {
		case meaningOf(b) != taints.Cordoned:
		case slices.ContainsFunc(steps, func(earlier step) bool { return earlier.text == s.text }):
			s = s.running()
		default:
			s = s.running(uncordon)
		}
		steps = append(steps, s)
	}
	return steps
}
