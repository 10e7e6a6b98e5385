package sim

import (
	"math"
	"slices"

	v1 "k8s.io/api/core/v1"
	corev1helper "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/utils/ptr"

	"github.com/unschedwatch/unschedwatch/conditions"
	"github.com/unschedwatch/unschedwatch/internal/kube/devices"
	"github.com/unschedwatch/unschedwatch/internal/kube/needs"
	"github.com/unschedwatch/unschedwatch/internal/kube/store"
	"github.com/unschedwatch/unschedwatch/internal/kube/taints"
	"github.com/unschedwatch/unschedwatch/internal/kube/workload"
)

const (
	// maxRivals bounds the pods of other workloads that are played along with a goal.
	maxRivals = 100
	// maxContested bounds the nodes that those are tried on.
	maxContested = 8
)

// rival is a workload that has pods waiting, which would take any room that suits them.
type rival struct {
	workload.Key
	needs    *needs.Pod
	priority int32
}

func (w *World) listRivals() (rivals []rival) {
	objects := (*store.Store)(w.cluster.Objects())
	for key, pods := range w.waiting {
		if pod := pods[0]; conditions.StateOf(pod) != conditions.Gated {
			asks := needs.Of(pod)
			for _, claim := range devices.ExtendedClaims(objects, pod, asks.Requests) {
				asks.Ignore(claim.Resource)
			}
			rivals = append(rivals, rival{key, asks, corev1helper.PodPriority(pod)})
		}
	}
	slices.SortFunc(rivals, func(a, b rival) int { return a.Compare(b.Key) })
	return rivals
}

// rivalsFor returns the workloads that could take the room which the goal has found, and how many of their pods wait.
// Those of a lower priority may get there first, but cannot keep it from a pod that preempts. It stops counting once there are too many.
func (p *player) rivalsFor(outcome Outcome) (keys []workload.Key, pods int) {
	contested := p.contestedNodes(outcome)
	if len(contested) == 0 {
		return nil, 0
	}
	least := int32(math.MinInt32)
	if own := p.waiting[p.Workloads[0]]; len(own) > 0 && ptr.Deref(own[0].Spec.PreemptionPolicy, "") != v1.PreemptNever {
		least = corev1helper.PodPriority(own[0])
	}
	for _, r := range p.rivals() {
		if r.priority < least || slices.Contains(p.Workloads, r.Key) || !slices.ContainsFunc(contested, r.needs.Fits) {
			continue
		}
		keys = append(keys, r.Key)
		if pods += len(p.waiting[r.Key]); pods > maxRivals {
			break
		}
	}
	return keys, pods
}

// contestedNodes returns some of the nodes on which there is room that was not there before.
func (p *player) contestedNodes(outcome Outcome) []*v1.Node {
	nodes := slices.Clone(p.Contested)
	for _, added := range outcome.Add {
		nodes = append(nodes, added.Kind.NewNode("new node"))
	}
	names := slices.Clone(p.forecast.changedNodes)
	for _, r := range p.forecast.Rollouts {
		for _, name := range r.Old[:min(len(r.Old), maxContested)] {
			old, _ := p.cluster.Pod(name)
			names = append(names, old.Node)
		}
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if node := p.room().Node(name); node != nil && len(nodes) < maxContested {
			nodes = append(nodes, withoutPassingStates(node))
		}
	}
	return nodes
}

// withoutPassingStates stands for a node that the change may have repaired.
func withoutPassingStates(node *v1.Node) *v1.Node {
	healthy := *node
	healthy.Spec.Taints = slices.DeleteFunc(slices.Clone(node.Spec.Taints), taints.IsPassing)
	return &healthy
}
