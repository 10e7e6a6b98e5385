package demand

import (
	"cmp"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/unschedwatch/unschedwatch/conditions"
	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/kube/nodeset"
	"github.com/unschedwatch/unschedwatch/internal/kube/podset"
)

// PlanOptions configure [NewPlan]. The zero value is valid.
type PlanOptions struct {
	// Kinds may be added, in any number. Of two that are as good, the first is chosen.
	// Nil means those of [Kinds]. [fit.Cluster.KindLike] makes one from a template.
	Kinds []fit.NodeKind
	// Rollouts are played after the other pods have taken what room they can.
	Rollouts []Rollout
}

// Plan is a packing that exists. It may not be the tightest, nor the one that the scheduler finds.
// Each pod that waits is in exactly one of FitNow, Add and Unplaced.
type Plan struct {
	// FitNow has the pods that need no new node.
	FitNow []Placement
	// Add has an item for each kind that is needed, the most nodes first.
	Add []Addition
	// Unplaced is in the order in which the pods were given.
	Unplaced []Omission
	// AtRisk estimates how many of the pods of Add the scheduler may strand, spare nodes and all, if the
	// nodes come at one moment and it tries the pods in a bad order. A second plan then covers them.
	AtRisk int
	// Cluster is the model with the plan carried out, but for the spare nodes.
	Cluster *fit.Cluster
}

// Placement is a pod and its node. A new node has a name that no real one can.
type Placement struct {
	Pod  *v1.Pod
	Node string
}

// Addition is some new nodes of one kind.
type Addition struct {
	Kind  fit.NodeKind
	Count int
	// Spare is how many of Count the packing does not need. They allow for the scheduler,
	// which spreads pods, and so wastes room where sizes are mixed. An autoscaler that
	// will look again soon can leave them out.
	Spare int
	// Pods get a place thanks to these nodes. That is mostly on them, but a new node
	// can also open an old one to a spread or a rollout.
	Pods []Placement
}

// Kinds returns the cluster's kinds of node that are worth adding to, the most numerous
// first. It leaves out those of which no node works, and nodes that are made for one pod.
func Kinds(cluster *fit.Cluster) []fit.NodeKind { return worthCopying(cluster.NodeKinds()) }

func worthCopying(kinds []fit.NodeKind) []fit.NodeKind {
	return slices.DeleteFunc(append([]fit.NodeKind{}, kinds...), func(k fit.NodeKind) bool { return !slices.ContainsFunc(k.Nodes, nodeset.IsWorthCopying) })
}

// NewPlan packs pods, by priority, into the room that cluster has, and the rest into new
// nodes. The pods need no verdict, nor names of their own. Those that are bound, terminating
// or finished are ignored. No pod is preempted, unless the scheduler has begun to.
func NewPlan(cluster *fit.Cluster, pods []*v1.Pod, options PlanOptions) *Plan {
	p, omitted := pack(cluster, pods, options)
	plan := p.plan()
	plan.Unplaced = inOrderOf(pods, omitted)
	return plan
}

func pack(cluster *fit.Cluster, pods []*v1.Pod, options PlanOptions) (*packer, []Omission) {
	cluster = cluster.Clone() // Informers may be changing it.
	present := cluster.NodeKinds()
	kinds := slices.DeleteFunc(slices.Clone(options.Kinds), func(k fit.NodeKind) bool { return len(k.Nodes) == 0 })
	if options.Kinds == nil {
		kinds = worthCopying(present)
	}
	p := newPacker(cluster, slices.Concat(present, kinds))
	judged, omitted := setAside(pods)
	p.load(judged)
	var rollouts []*rollout
	for _, r := range options.Rollouts {
		rollouts = append(rollouts, p.newRollout(r))
	}
	p.fillRoom()
	p.roll(rollouts)

	ties := p.ties()
	isBlind := !cluster.IsComplete(fit.Nodes) || !cluster.IsComplete(fit.Pods)
	p.growth = newGrowth(p.scale, kinds, p.classes, func(c *class) bool { return isBlind || len(ties[c]) > 0 })
	p.roll(rollouts)
	p.addNodes()
	return p, append(omitted, p.leftOver(cluster, rollouts)...)
}

// setAside parts the pods that can be packed from those that wait and cannot be.
func setAside(pods []*v1.Pod) (judged []*v1.Pod, omitted []Omission) {
	causes := uncheckedCauses{}
	for _, pod := range podset.WithoutNil(pods) {
		switch state, cause := conditions.StateOf(pod), causes.of(pod); {
		case state == conditions.None:
		case state == conditions.Gated:
			omitted = append(omitted, gated(pod))
		case cause != "":
			omitted = append(omitted, Omission{pod, Unknown, "the scheduler's cause " + cause + " is not among the rules that are checked"})
		default:
			judged = append(judged, pod)
		}
	}
	return judged, omitted
}

// ties returns what would keep the waiting pods of each class off any new node.
func (p *packer) ties() map[*class][]fit.Blocker {
	ties := map[*class][]fit.Blocker{}
	for _, c := range p.classes {
		if !c.isPlaced() {
			ties[c] = p.cluster.Check(c.waiting[0].named).OnAnyNewNode()
		}
	}
	return ties
}

func (p *packer) plan() *Plan {
	spare, atRisk := p.spareNodes()
	plan := &Plan{AtRisk: atRisk, Cluster: p.cluster}
	additions := map[*offer]*Addition{}
	for _, o := range p.growth.offers {
		additions[o] = &Addition{Kind: o.kind, Count: spare[o], Spare: spare[o]}
	}
	for _, b := range p.bins[p.existing:] {
		additions[b.offer].Count++
	}
	for _, placed := range p.placed {
		if placement := (Placement{placed.pod, placed.bin.name}); placed.thanksTo == nil {
			plan.FitNow = append(plan.FitNow, placement)
		} else {
			additions[placed.thanksTo].Pods = append(additions[placed.thanksTo].Pods, placement)
		}
	}
	for _, o := range p.growth.offers {
		if additions[o].Count > 0 {
			plan.Add = append(plan.Add, *additions[o])
		}
	}
	slices.SortStableFunc(plan.Add, func(a, b Addition) int { return cmp.Compare(b.Count, a.Count) })
	return plan
}

// inOrderOf sorts omissions as their pods are in pods. Others come last.
func inOrderOf(pods []*v1.Pod, omissions []Omission) []Omission {
	position := map[*v1.Pod]int{}
	for i, pod := range pods {
		position[pod] = i - len(pods)
	}
	slices.SortStableFunc(omissions, func(a, b Omission) int { return position[a.Pod] - position[b.Pod] })
	return omissions
}
